//! Attention over tokens that are packed into one sequence, where each sees only some others.

use candle_core::{Device, Result, Tensor};
use oncue_kernels::attention::{AttentionSpan, attend};

use crate::backend::Backend;
use crate::host;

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

    fn apply_in_candle(
        &self,
        queries: &Tensor,
        keys_and_values: &Tensor,
        mask: &Tensor,
    ) -> Result<Tensor> {
        let (query_count, width) = queries.dims2()?;
        let key_count = keys_and_values.dim(0)?;
        let key_width = keys_and_values.dim(1)? / 2;
        let key_heads = key_width / self.head_width;

        let keys = self.split_heads(&keys_and_values.narrow(1, 0, key_width)?)?;
        let values = self.split_heads(&keys_and_values.narrow(1, key_width, key_width)?)?;
        // The query heads that share a key head are stacked, so that the keys need no copies.
        let queries = self.split_heads(queries)?;
        let queries = queries.reshape((key_heads, (), self.head_width))?;

        let scores = (queries.matmul(&keys.t()?)? / (self.head_width as f64).sqrt())?;
        let scores = scores.reshape(((), query_count, key_count))?;
        let weights = candle_nn::ops::softmax_last_dim(&scores.broadcast_add(mask)?)?;

        weights
            .reshape((key_heads, (), key_count))?
            .matmul(&values)?
            .reshape(((), query_count, self.head_width))?
            .transpose(0, 1)?
            .reshape((query_count, width))
    }

    /// Turns `(tokens, width)` into `(heads, tokens, head_width)`.
    fn split_heads(&self, rows: &Tensor) -> Result<Tensor> {
        let heads = rows.reshape((rows.dim(0)?, (), self.head_width))?;
        heads.transpose(0, 1)?.contiguous()
    }
}

/// Returns what is added to each query's score for each key.
fn additive_mask(spans: &[AttentionSpan], device: &Device) -> Result<Tensor> {
    let key_count = spans.last().map_or(0, |span| span.own.end);
    let mut mask = Vec::with_capacity(spans.len() * key_count);
    for span in spans {
        mask.extend((0..key_count).map(|key| if span.contains(key) { 0.0 } else { f32::MIN }));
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
        let old = noise(random, cached, 4)?;
        let new = noise(random, spans.len(), 4)?;
        let apply = |backend| {
            Attention::new(&backend, HEAD_WIDTH, spans.to_vec())?.apply(&queries, &[&old, &new])
        };

        let difference = (apply(Backend::cpu())? - apply(Backend::candle_on_cpu())?)?;
        let error = difference.abs()?.max_all()?.to_scalar::<f32>()?;
        assert!(error < 1e-4, "{error} for {spans:?}");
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
