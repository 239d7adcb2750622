//! The costly steps of a transformer layer, each as plain candle and as a fast CPU operation.

use candle_core::{CpuStorage, CustomOp1, D, Layout, Result, Shape, Tensor, bail};
use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use rten_vecmath::{Gelu, Silu};

use super::kernel::Int8Matrix;

/// How a model computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// Quantized weights and our SIMD operations.
    Int8,
    /// Candle's own f32 operations: what tests and benchmarks compare with.
    Float,
}

pub enum Linear {
    Int8(Int8Matrix),
    Float(Tensor),
}

impl Linear {
    pub fn forward(&self, rows: &Tensor) -> Result<Tensor> {
        match self {
            Self::Int8(matrix) => rows.apply_op1_no_bwd(matrix),
            Self::Float(weight) => rows.matmul(&weight.t()?),
        }
    }
}

impl CustomOp1 for Int8Matrix {
    fn name(&self) -> &'static str {
        "int8-matmul"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (values, rows, width) = matrix(storage, layout)?;
        if width != self.inputs() {
            bail!("rows of {width} do not fit weights with {} inputs", self.inputs());
        }
        let product = self.multiply(values).map_err(candle_core::Error::msg)?;
        Ok((CpuStorage::F32(product), (rows, self.outputs()).into()))
    }
}

impl Backend {
    /// Each row holds gates and then values; the result is `silu(gate) * value`.
    pub fn swiglu(self, rows: &Tensor) -> Result<Tensor> {
        let width = rows.dim(1)? / 2;
        if self == Self::Float {
            return rows.narrow(1, 0, width)?.silu()? * rows.narrow(1, width, width)?;
        }
        map_rows(rows, width, |row, out| {
            out.copy_from_slice(&row[..width]);
            Silu {}.map_mut(out);
            out.iter_mut().zip(&row[width..]).for_each(|(gate, value)| *gate *= value);
        })
    }

    pub fn biased_gelu(self, rows: &Tensor, bias: &Tensor) -> Result<Tensor> {
        if self == Self::Float {
            return rows.broadcast_add(bias)?.gelu_erf();
        }
        let bias = bias.to_vec1::<f32>()?;
        map_rows(rows, bias.len(), |row, out| {
            out.iter_mut().zip(row.iter().zip(&bias)).for_each(|(out, (value, bias))| *out = value + bias);
            Gelu {}.map_mut(out);
        })
    }
}

/// Each row scaled to length 1.
pub fn unit_rows(rows: &Tensor) -> Result<Tensor> {
    rows.broadcast_div(&(rows.sqr()?.sum_keepdim(D::Minus1)?.sqrt()? + 1e-12)?)
}

/// Makes a row of `width` from each row, on all threads.
fn map_rows(rows: &Tensor, width: usize, fill: impl Fn(&[f32], &mut [f32]) + Sync) -> Result<Tensor> {
    struct MapRows<F>(usize, F);

    impl<F: Fn(&[f32], &mut [f32]) + Sync> CustomOp1 for MapRows<F> {
        fn name(&self) -> &'static str {
            "map-rows"
        }

        fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
            let (values, rows, width) = matrix(storage, layout)?;
            let mut out = vec![0.0; rows * self.0];
            let pairs = values.par_chunks(width).zip(out.par_chunks_mut(self.0));
            pairs.with_min_len(16).for_each(|(row, out)| self.1(row, out));
            Ok((CpuStorage::F32(out), (rows, self.0).into()))
        }
    }

    rows.apply_op1_no_bwd(&MapRows(width, fill))
}

fn matrix<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<(&'a [f32], usize, usize)> {
    let (rows, width) = layout.shape().dims2()?;
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the rows are not contiguous") };
    Ok((&storage.as_slice::<f32>()?[start..end], rows, width))
}
