//! Attention over tokens packed into one sequence, where each sees only some of the others.

use std::ops::Range;

use candle_core::{CpuStorage, CustomOp3, Error, Layout, Result, Shape, Tensor};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::Softmax;

use super::ops::Backend;

/// Queries are taken so many at a time, each lot against only the keys that some of them see.
const LOT: usize = 48;

/// The keys that one query sees: the first `shared`, and its `own` after those.
#[derive(Clone, Debug)]
pub struct Sight {
    pub shared: usize,
    pub own: Range<usize>,
}

pub struct Attention<'a> {
    pub head_width: usize,
    /// One for each query.
    pub sights: &'a [Sight],
}

impl Attention<'_> {
    /// Each tensor has a row for each token, with its heads side by side. Keys and values may have
    /// fewer heads than queries.
    pub fn apply(&self, backend: Backend, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        match backend {
            Backend::Int8 => query.apply_op3_no_bwd(key, value, self),
            Backend::Float => self.in_candle(query, key, value),
        }
    }

    fn in_candle(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        let ((queries, width), keys) = (query.dims2()?, key.dim(0)?);
        let heads = |rows: &Tensor| rows.reshape((rows.dim(0)?, (), self.head_width))?.transpose(0, 1)?.contiguous();
        let hidden = |sight: &Sight, key| key >= sight.shared && !sight.own.contains(&key);
        let mask = self
            .sights
            .iter()
            .flat_map(|sight| (0..keys).map(move |key| if hidden(sight, key) { f32::MIN } else { 0.0 }));
        let mask = Tensor::from_vec(mask.collect(), (queries, keys), query.device())?;
        let (key, value) = (heads(key)?, heads(value)?);
        let grouped = heads(query)?.reshape((key.dim(0)?, (), self.head_width))?;
        let scores = (grouped.matmul(&key.t()?)? * f64::from(self.scale()))?;
        let scores = scores.reshape(((), queries, keys))?.broadcast_add(&mask)?;
        let shares = candle_nn::ops::softmax_last_dim(&scores)?.reshape((key.dim(0)?, (), keys))?;
        shares.matmul(&value)?.reshape(((), queries, self.head_width))?.transpose(0, 1)?.reshape((queries, width))
    }

    fn scale(&self) -> f32 {
        (self.head_width as f32).sqrt().recip()
    }

    /// One head's output for one lot of queries.
    fn attend(&self, [query, key, value]: &[Heads; 3], head: usize, lot: Range<usize>) -> Result<Vec<f32>> {
        let sights = &self.sights[lot.clone()];
        let first = sights.iter().map(|sight| if sight.shared > 0 { 0 } else { sight.own.start }).min().unwrap_or(0);
        let keys = first..sights.iter().map(|sight| sight.own.end).max().unwrap_or(0);
        let key_head = head / (query.width / key.width);
        let gemm = GemmExecutor::<f32>::new();
        let multiply = |out: &mut [f32], a: Matrix, b: Matrix, alpha| {
            let options = GemmOptions { alpha, ..GemmOptions::default() };
            gemm.gemm(out, GemmInputA::Unpacked(a), GemmInputB::Unpacked(b), options).map_err(Error::msg)
        };
        let mut scores = vec![0.0; lot.len() * keys.len()];
        let seen = key.head(key_head, self.head_width, &keys)?;
        multiply(&mut scores, query.head(head, self.head_width, &lot)?, seen.transposed(), self.scale())?;
        for (row, sight) in scores.chunks_mut(keys.len()).zip(sights) {
            let (visible, later) = row.split_at_mut(sight.own.end - first);
            visible[sight.shared..sight.own.start - first].fill(f32::NEG_INFINITY);
            Softmax::new_mut(visible).dispatch();
            later.fill(0.0);
        }
        let mut mixed = vec![0.0; lot.len() * self.head_width];
        let shares = Matrix::from_data([lot.len(), keys.len()], scores.as_slice());
        multiply(&mut mixed, shares, value.head(key_head, self.head_width, &keys)?, 1.0)?;
        Ok(mixed)
    }
}

impl CustomOp3 for Attention<'_> {
    fn name(&self) -> &'static str {
        "packed-attention"
    }

    fn cpu_fwd(
        &self,
        query: &CpuStorage,
        query_layout: &Layout,
        key: &CpuStorage,
        key_layout: &Layout,
        value: &CpuStorage,
        value_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let inputs = [Heads::new(query, query_layout)?, Heads::new(key, key_layout)?, Heads::new(value, value_layout)?];
        let (queries, width) = query_layout.shape().dims2()?;
        let mut out = vec![0.0; queries * width];
        out.par_chunks_mut(LOT * width).enumerate().try_for_each(|(number, out)| -> Result<()> {
            let lot = number * LOT..number * LOT + out.len() / width;
            let heads =
                (0..width / self.head_width).into_par_iter().map(|head| self.attend(&inputs, head, lot.clone()));
            for (head, mixed) in heads.collect::<Result<Vec<_>>>()?.iter().enumerate() {
                for (row, piece) in out.chunks_mut(width).zip(mixed.chunks(self.head_width)) {
                    row[head * self.head_width..][..self.head_width].copy_from_slice(piece);
                }
            }
            Ok(())
        })?;
        Ok((CpuStorage::F32(out), (queries, width).into()))
    }
}

/// A tensor's rows where they lie, which may be some columns of a wider tensor.
struct Heads<'a> {
    values: &'a [f32],
    strides: [usize; 2],
    width: usize,
}

impl<'a> Heads<'a> {
    fn new(storage: &'a CpuStorage, layout: &Layout) -> Result<Self> {
        let (_, width) = layout.shape().dims2()?;
        let values = &storage.as_slice::<f32>()?[layout.start_offset()..];
        Ok(Self { values, strides: [layout.stride()[0], layout.stride()[1]], width })
    }

    fn head(&self, head: usize, width: usize, rows: &Range<usize>) -> Result<Matrix<'a>> {
        let values = &self.values[rows.start * self.strides[0] + head * width * self.strides[1]..];
        Matrix::from_slice_with_strides([rows.len(), width], values, self.strides).map_err(Error::msg)
    }
}
