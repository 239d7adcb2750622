//! One layer of a Llama decoder, over a tree of tokens.

use anyhow::Result;
use candle_core::Tensor;
use oncue_kernels::attention::AttentionSpan;

use crate::attention::Attention;
use crate::backend::Backend;
use crate::linear::{Linear, PreOp};
use crate::models::JudgeShape;
use crate::rope::Rope;
use crate::weights::Weights;

pub struct DecoderLayer {
    shape: &'static JudgeShape,
    qkv: Linear,
    out: Linear,
    up: Linear,
    down: Linear,
}

pub struct LayerOutput {
    /// These are the hidden states of the tokens that were not skipped.
    pub hidden: Tensor,
    /// These are the keys and values of all new tokens.
    pub keys_and_values: Tensor,
}

impl DecoderLayer {
    pub fn new(shape: &'static JudgeShape, weights: &Weights, index: usize) -> Result<Self> {
        let name = |part: &str| format!("layers.{index}.{part}");
        let attention_norm = PreOp::RmsNorm(weights.float(&name("attention_norm"))?);
        let mlp_norm = PreOp::RmsNorm(weights.float(&name("mlp_norm"))?);

        Ok(Self {
            shape,
            qkv: weights.linear(&name("qkv"), attention_norm)?,
            out: weights.linear(&name("out"), PreOp::None)?,
            up: weights.gated_linear(&name("up"), mlp_norm)?,
            down: weights.linear(&name("down"), PreOp::None)?,
        })
    }

    /// `kv_caches` have the keys and values of the tokens before those of `hidden`. For the first
    /// `skipped` tokens of `hidden`, only the keys and values are computed.
    pub fn forward(
        &self,
        hidden: &Tensor,
        geometry: &TreeGeometry,
        kv_caches: &[&Tensor],
        skipped: usize,
    ) -> Result<LayerOutput> {
        let width = self.shape.width;
        let kept = hidden.dim(0)? - skipped;

        let qkv = geometry.rope.apply(self.qkv.forward(hidden)?)?;
        let queries = qkv.narrow(1, 0, width)?.narrow(0, skipped, kept)?;
        let keys_and_values = qkv.narrow(1, width, 2 * self.shape.key_width)?;

        let visible = [kv_caches, &[&keys_and_values]].concat();
        let attended = geometry.attention.apply(&queries, &visible)?;
        let residual = hidden.narrow(0, skipped, kept)?;
        let hidden = self.out.forward_and_add(&attended, &residual)?;

        let expanded = self.up.forward(&hidden)?;
        Ok(LayerOutput {
            hidden: self.down.forward_and_add(&expanded, &hidden)?,
            keys_and_values,
        })
    }
}

/// The token counts of one pass. A prefix continues the cached tokens, and each branch continues
/// the prefix as if there were no other branch.
pub struct TokenTree {
    pub cached: usize,
    pub prefix: usize,
    pub branches: Vec<usize>,
}

/// What every layer needs to know of a tree: where each token stands, and what it sees.
pub struct TreeGeometry {
    rope: Rope,
    attention: Attention,
}

impl TokenTree {
    /// Makes the tree of an ordinary text, with no cache and no branches.
    pub fn sequence(tokens: usize) -> Self {
        Self {
            cached: 0,
            prefix: tokens,
            branches: Vec::new(),
        }
    }

    pub fn geometry(&self, backend: &Backend, shape: &'static JudgeShape) -> Result<TreeGeometry> {
        Ok(TreeGeometry {
            rope: Rope::new(backend, shape, &self.positions())?,
            attention: Attention::new(backend, shape.head_width, self.spans())?,
        })
    }

    /// Returns the keys that each new token sees.
    pub fn spans(&self) -> Vec<AttentionSpan> {
        let shared = self.cached + self.prefix;
        let mut spans = Vec::new();
        for token in self.cached..shared {
            let own = 0..token + 1;
            spans.push(AttentionSpan { shared: 0, own });
        }

        for &length in &self.branches {
            let start = self.cached + spans.len();
            for token in start..start + length {
                let own = start..token + 1;
                spans.push(AttentionSpan { shared, own });
            }
        }
        spans
    }

    /// Returns each new token's position in its own text.
    fn positions(&self) -> Vec<usize> {
        let shared = self.cached + self.prefix;
        let mut positions: Vec<usize> = (self.cached..shared).collect();
        for &length in &self.branches {
            positions.extend(shared..shared + length);
        }
        positions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree() -> TokenTree {
        TokenTree {
            cached: 2,
            prefix: 1,
            branches: vec![2, 1],
        }
    }

    #[test]
    fn every_branch_starts_at_the_end_of_the_prefix() {
        assert_eq!(tree().positions(), [2, 3, 4, 3]);
    }

    #[test]
    fn a_branch_sees_the_prefix_and_its_own_past() {
        let keys_of = |span: &AttentionSpan| (0..6).filter(|&key| span.contains(key)).collect();
        let seen: Vec<Vec<usize>> = tree().spans().iter().map(keys_of).collect();

        let expected: [&[usize]; 4] = [&[0, 1, 2], &[0, 1, 2, 3], &[0, 1, 2, 3, 4], &[0, 1, 2, 5]];
        assert_eq!(seen, expected);
    }
}
