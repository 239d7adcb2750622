//! Attention over tokens packed into one sequence, where each sees only some of the others.

mod simd;

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

use super::backend::Backend;
use super::host;

/// The keys that one query sees: the first `shared`, and its `own` after those.
#[derive(Clone, Debug)]
pub struct Sight {
    pub shared: usize,
    pub own: Range<usize>,
}

pub struct Attention {
    head_width: usize,
    /// One for each query.
    sights: Vec<Sight>,
    /// The sights as candle's operations want them.
    mask: Option<Tensor>,
}

impl Attention {
    pub fn new(backend: &Backend, head_width: usize, sights: Vec<Sight>) -> Result<Self> {
        let Backend::Candle(device) = backend else {
            return Ok(Self {
                head_width,
                sights,
                mask: None,
            });
        };
        let keys = sights.last().map_or(0, |sight| sight.own.end);
        let level = |sight: &Sight, key| {
            if key < sight.shared || sight.own.contains(&key) {
                0.0
            } else {
                f32::MIN
            }
        };
        let mask = sights
            .iter()
            .flat_map(|sight| (0..keys).map(move |key| level(sight, key)))
            .collect();
        Ok(Self {
            head_width,
            mask: Some(Tensor::from_vec(mask, (sights.len(), keys), device)?),
            sights,
        })
    }

    /// `query` has a row for each of the last so many sights, with its heads side by side. The pieces of `memory`
    /// together have a row for each token: its keys and then its values, which may have fewer heads.
    pub fn apply(&self, query: &Tensor, memory: &[&Tensor]) -> Result<Tensor> {
        let queries = query.dim(0)?;
        let first = self.sights.len() - queries;
        match &self.mask {
            Some(mask) => self.in_candle(
                query,
                &Tensor::cat(memory, 0)?,
                &mask.narrow(0, first, queries)?,
            ),
            None => host::read(&[&[query], memory].concat(), |matrices| {
                let mixed = simd::attend(
                    matrices[0],
                    &matrices[1..],
                    &self.sights[first..],
                    self.head_width,
                );
                Tensor::from_vec(mixed, query.shape(), &Device::Cpu)
            }),
        }
    }

    fn in_candle(&self, query: &Tensor, memory: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let ((queries, width), (keys, both)) = (query.dims2()?, memory.dims2()?);
        let heads = |rows: &Tensor| {
            rows.reshape((rows.dim(0)?, (), self.head_width))?
                .transpose(0, 1)?
                .contiguous()
        };
        let (key, value) = (
            heads(&memory.narrow(1, 0, both / 2)?)?,
            heads(&memory.narrow(1, both / 2, both / 2)?)?,
        );
        let grouped = heads(query)?.reshape((key.dim(0)?, (), self.head_width))?;
        let scores = (grouped.matmul(&key.t()?)? / (self.head_width as f64).sqrt())?;
        let scores = scores.reshape(((), queries, keys))?.broadcast_add(mask)?;
        let shares = candle_nn::ops::softmax_last_dim(&scores)?.reshape((key.dim(0)?, (), keys))?;
        shares
            .matmul(&value)?
            .reshape(((), queries, self.head_width))?
            .transpose(0, 1)?
            .reshape((queries, width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simd_matches_candle_on_random_trees() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..40 {
            let (cached, trunk) = (random.usize(1..40), random.usize(0..40));
            // Without a shared trunk, the branches are the embedder's texts.
            let shared = if trunk == 0 { 0 } else { cached + trunk };
            let mut sights: Vec<_> = (cached..cached + trunk)
                .map(|at| Sight {
                    shared: 0,
                    own: 0..at + 1,
                })
                .collect();
            for _ in 0..random.usize(1..5) {
                let (start, length) = (cached + sights.len(), random.usize(1..20));
                let end = |at: usize| if trunk == 0 { start + length } else { at + 1 };
                sights.extend((start..start + length).map(|at| Sight {
                    shared,
                    own: start..end(at),
                }));
            }
            let queries = random.usize(1..=sights.len());
            let mut noise = |rows: usize, width: usize| {
                Tensor::from_iter(
                    (0..rows * width).map(|_| 4.0 * random.f32() - 2.0),
                    &Device::Cpu,
                )?
                .reshape((rows, width))
            };
            let (query, past, new) = (
                noise(queries, 192)?,
                noise(cached, 128)?,
                noise(sights.len(), 128)?,
            );
            let on = |backend| {
                Attention::new(&backend, 32, sights.clone())?.apply(&query, &[&past, &new])
            };
            let error = (on(Backend::cpu())? - on(Backend::Candle(Device::Cpu))?)?
                .abs()?
                .max_all()?
                .to_scalar::<f32>()?;
            assert!(error < 1e-4, "{error} for {sights:?}");
        }
        Ok(())
    }
}
