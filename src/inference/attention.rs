//! Attention over tokens that are packed into one sequence, where each sees only some others.

use candle_core::{Device, Result, Tensor};
use oncue_kernels::attention::{AttentionSpan, attend};

use crate::backend::Backend;
use crate::host;

/// This is added to the score of a key that the query may not see. It must stay finite when Metal
/// scales it, or a block of such keys would give NaN.
const UNSEEN: f32 = -1e9;

pub struct Attention {
    head_width: usize,
    /// Each query has one span.
    spans: Vec<AttentionSpan>,
    /// Candle's operations take the spans as a mask. The int8 backend has none.
    mask: Option<Tensor>,
}

impl Attention {
    pub fn new(backend: &Backend, head_width: usize, spans: Vec<AttentionSpan>) -> Result<Self> {
        let mask = match backend {
            Backend::Int8(_) => None,
            Backend::Candle(device) => Some(additive_mask(&spans, device.raw())?),
        };
        Ok(Self {
            head_width,
            spans,
            mask,
        })
    }

    /// `queries` has a row for each of the last spans, with its heads side by side. The pieces of
    /// `keys_and_values` together have a row for each token: its keys and then its values, which
    /// may have fewer heads.
    pub fn apply(&self, queries: &Tensor, keys_and_values: &[&Tensor]) -> Result<Tensor> {
        let query_count = queries.dim(0)?;
        let first = self.spans.len() - query_count;

        if let Some(mask) = &self.mask {
            let mask = mask.narrow(0, first, query_count)?;
            return self.apply_in_candle(queries, &Tensor::cat(keys_and_values, 0)?, &mask);
        }
        host::with_views(&[&[queries], keys_and_values].concat(), |views| {
            let output = attend(views[0], &views[1..], &self.spans[first..], self.head_width);
            Tensor::from_vec(output, queries.shape(), &Device::Cpu)
        })
    }

    /// Each copy is a launch on a GPU, so the heads are views for as long as they can be.
    fn apply_in_candle(
        &self,
        queries: &Tensor,
        keys_and_values: &Tensor,
        mask: &Tensor,
    ) -> Result<Tensor> {
        let query_heads = self.heads(queries)?;
        let key_and_value_heads = self.heads(keys_and_values)?;
        let scale = (self.head_width as f64).sqrt().recip();

        // For a single query, the fused operation would ignore the mask.
        let attended = if queries.device().is_metal() && queries.dim(0)? > 1 {
            attend_fused(&query_heads, &key_and_value_heads, mask, scale)?
        } else {
            attend_in_steps(&query_heads, &key_and_value_heads, mask, scale)?
        };
        attended.transpose(0, 1)?.reshape(queries.shape())
    }

    /// Views `(tokens, width)` as `(heads, tokens, head_width)`. Unlike `reshape`, `unfold` makes
    /// no copy of rows that have gaps between them.
    fn heads(&self, rows: &Tensor) -> Result<Tensor> {
        let heads = rows.unfold(1, self.head_width, self.head_width)?;
        heads.transpose(0, 1)
    }
}

/// Runs one kernel, which reads the views as they are. Only Metal has it.
fn attend_fused(
    queries: &Tensor,
    keys_and_values: &Tensor,
    mask: &Tensor,
    scale: f64,
) -> Result<Tensor> {
    const IS_CAUSAL: bool = false;
    const NO_SOFT_CAP: f32 = 1.0;

    let queries = queries.unsqueeze(0)?;
    let [keys, values] = halves(keys_and_values)?;
    // The kernel reads the mask from the start of its buffer, whatever the view's offset.
    let mask = match mask.layout().start_offset() {
        0 => mask.clone(),
        _ => mask.force_contiguous()?,
    };
    let mask = mask.broadcast_left((1, queries.dim(1)?))?;

    let attended = candle_nn::ops::sdpa(
        &queries,
        &keys.unsqueeze(0)?,
        &values.unsqueeze(0)?,
        Some(&mask),
        IS_CAUSAL,
        scale as f32,
        NO_SOFT_CAP,
    )?;
    attended.squeeze(0)
}

fn attend_in_steps(
    queries: &Tensor,
    keys_and_values: &Tensor,
    mask: &Tensor,
    scale: f64,
) -> Result<Tensor> {
    let (heads, query_count, head_width) = queries.dims3()?;
    let (_, key_count) = mask.dims2()?;
    let [keys, values] = halves(&keys_and_values.contiguous()?)?;
    let key_heads = keys.dim(0)?;

    // Scaling the queries also makes them contiguous. The heads that share a key head are then
    // stacked, so that the keys need no copies.
    let stacked = (queries * scale)?.reshape((key_heads, (), head_width))?;
    let scores = stacked.matmul(&keys.t()?)?;
    let scores = scores.reshape((heads, query_count, key_count))?;
    let weights = candle_nn::ops::softmax_last_dim(&scores.broadcast_add(mask)?)?;

    let weights = weights.reshape((key_heads, (), key_count))?;
    weights.matmul(&values)?.reshape(queries.shape())
}

/// Returns views of the keys' heads and of the values' heads.
fn halves(keys_and_values: &Tensor) -> Result<[Tensor; 2]> {
    let heads = keys_and_values.dim(0)? / 2;
    let keys = keys_and_values.narrow(0, 0, heads)?;
    let values = keys_and_values.narrow(0, heads, heads)?;
    Ok([keys, values])
}

/// Returns what is added to each query's score for each key.
fn additive_mask(spans: &[AttentionSpan], device: &Device) -> Result<Tensor> {
    let key_count = spans.last().map_or(0, |span| span.own.end);
    let mut mask = Vec::with_capacity(spans.len() * key_count);
    for span in spans {
        mask.extend((0..key_count).map(|key| if span.contains(key) { 0.0 } else { UNSEEN }));
    }
    Tensor::from_vec(mask, (spans.len(), key_count), device)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::decoder::TokenTree;

    const HEAD_WIDTH: usize = 32;

    fn noise(random: &mut Rng, rows: usize, heads: usize) -> Result<Tensor> {
        let values = (0..rows * heads * HEAD_WIDTH).map(|_| 4.0 * random.f32() - 2.0);
        Tensor::from_iter(values, &Device::Cpu)?.reshape((rows, ()))
    }

    fn random_lengths(random: &mut Rng) -> Vec<usize> {
        let count = random.usize(1..5);
        (0..count).map(|_| random.usize(1..20)).collect()
    }

    /// Checks that both backends agree, for spans that follow `cached` tokens.
    fn check(random: &mut Rng, cached: usize, spans: &[AttentionSpan]) -> Result<()> {
        let query_count = random.usize(1..=spans.len());
        let queries = noise(random, query_count, 6)?;
        // The small judge's query heads share their keys, and the other models' do not.
        let key_heads = if random.bool() { 2 } else { 6 };
        let old = noise(random, cached, 2 * key_heads)?;
        let new = noise(random, spans.len(), 2 * key_heads)?;
        let apply = |backend| {
            Attention::new(&backend, HEAD_WIDTH, spans.to_vec())?.apply(&queries, &[&old, &new])
        };

        let difference = (apply(Backend::cpu())? - apply(Backend::candle_on_cpu())?)?;
        let error = difference.abs()?.max_all()?.to_scalar::<f32>()?;
        assert!(error < 1e-4, "{error} for {spans:?}");
        Ok(())
    }

    #[test]
    fn the_heads_of_narrowed_rows_are_a_view() -> Result<()> {
        let attention = Attention::new(&Backend::cpu(), HEAD_WIDTH, Vec::new())?;
        let rows = noise(&mut Rng::with_seed(0), 7, 6)?;

        let heads = attention.heads(&rows.narrow(1, HEAD_WIDTH, 4 * HEAD_WIDTH)?)?;

        assert_eq!(heads.dims(), [4, 7, HEAD_WIDTH]);
        assert_eq!(heads.stride(), [HEAD_WIDTH, 6 * HEAD_WIDTH, 1]);
        Ok(())
    }

    #[test]
    fn the_kernel_matches_candle_on_a_judges_trees() -> Result<()> {
        let mut random = Rng::with_seed(0);
        for _ in 0..40 {
            let tree = TokenTree {
                cached: random.usize(1..40),
                prefix: random.usize(0..40),
                branches: random_lengths(&mut random),
            };
            check(&mut random, tree.cached, &tree.spans())?;
        }
        Ok(())
    }

    #[test]
    fn the_kernel_matches_candle_on_texts_that_see_only_themselves() -> Result<()> {
        let mut random = Rng::with_seed(0);
        for _ in 0..20 {
            let unseen = random.usize(1..40);
            let mut spans = Vec::new();
            for length in random_lengths(&mut random) {
                let start = unseen + spans.len();
                let own = start..start + length;
                spans.extend(vec![AttentionSpan { shared: 0, own }; length]);
            }
            check(&mut random, unseen, &spans)?;
        }
        Ok(())
    }
}
