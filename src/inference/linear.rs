//! A projection, with the norm or activation before it and the bias, residual or gate after it.
//!
//! On the int8 backend all of that is one operation, which reads each row once and writes it once.

use candle_core::{Device, Result, Tensor, bail};
use oncue_kernels::{Addends, Int8Matrix};
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use crate::host;
use crate::q8::Q8Matrix;

pub const RMS_EPSILON: f32 = 1e-5;

pub struct Linear {
    pub pre_op: PreOp,
    pub matrix: WeightMatrix,
    pub post_op: PostOp,
}

/// What happens to each row before it is multiplied.
pub enum PreOp {
    None,
    /// The tensor holds the norm's weights.
    RmsNorm(Tensor),
    Gelu,
}

pub enum WeightMatrix {
    Int8(Int8Matrix),
    Q8(Q8Matrix),
    Float(Tensor),
}

/// What happens to each row of the product.
pub enum PostOp {
    None,
    Bias(Tensor),
    /// The first half of a row holds gates, and the second half their values. Each pair becomes
    /// `silu(gate) * value`. Such a projection takes no residual.
    Gate,
}

impl Linear {
    pub fn forward(&self, rows: &Tensor) -> Result<Tensor> {
        self.apply(rows, None)
    }

    /// Returns `residual` plus the projection of `rows`.
    pub fn forward_and_add(&self, rows: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.apply(rows, Some(residual))
    }

    fn apply(&self, rows: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let product = match &self.matrix {
            WeightMatrix::Int8(matrix) => return self.apply_fused(matrix, rows, residual),
            WeightMatrix::Q8(matrix) => matrix.multiply(&self.pre_op.apply(rows)?)?,
            WeightMatrix::Float(matrix) => self.pre_op.apply(rows)?.matmul(&matrix.t()?)?,
        };

        let output = self.post_op.apply(product)?;
        match residual {
            Some(residual) => output + residual,
            None => Ok(output),
        }
    }

    fn apply_fused(
        &self,
        matrix: &Int8Matrix,
        rows: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (row_count, width) = rows.dims2()?;
        let inputs = matrix.inputs();
        if width != inputs {
            bail!("rows of {width} do not fit weights with {inputs} inputs");
        }
        let norm_weights = match &self.pre_op {
            PreOp::RmsNorm(weights) => weights.to_vec1::<f32>()?,
            PreOp::None | PreOp::Gelu => Vec::new(),
        };
        let bias = match &self.post_op {
            PostOp::Bias(bias) => Some(bias.to_vec1::<f32>()?),
            PostOp::None | PostOp::Gate => None,
        };

        let mut tensors = vec![rows];
        tensors.extend(residual);
        let product = host::with_views(&tensors, |views| {
            let rows = views[0];
            let residual = views.get(1);
            let product = matrix.multiply(
                row_count,
                |index, buffer| {
                    self.pre_op
                        .apply_to_row(rows.row(index), &norm_weights, buffer)
                },
                |index| Addends {
                    bias: bias.as_deref(),
                    residual: residual.map(|residual| residual.row(index)),
                },
            );
            product.map_err(candle_core::Error::msg)
        })?;
        Tensor::from_vec(product, (row_count, matrix.outputs()), &Device::Cpu)
    }
}

impl PreOp {
    fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        match self {
            Self::None => Ok(rows.clone()),
            Self::RmsNorm(weights) => {
                candle_nn::ops::rms_norm(&rows.contiguous()?, weights, RMS_EPSILON)
            }
            Self::Gelu => rows.gelu_erf(),
        }
    }

    /// Returns the row if it stays as it is. Otherwise it writes the new row into `buffer`.
    fn apply_to_row<'a>(
        &self,
        row: &'a [f32],
        norm_weights: &[f32],
        buffer: &mut [f32],
    ) -> Option<&'a [f32]> {
        match self {
            Self::None => return Some(row),
            Self::RmsNorm(_) => {
                let scale = inverse_rms(row);
                for ((normed, value), weight) in buffer.iter_mut().zip(row).zip(norm_weights) {
                    *normed = value * (scale * weight);
                }
            }
            Self::Gelu => {
                buffer.copy_from_slice(row);
                Gelu {}.map_mut(buffer);
            }
        }
        None
    }
}

impl PostOp {
    fn apply(&self, product: Tensor) -> Result<Tensor> {
        match self {
            Self::None => Ok(product),
            Self::Bias(bias) => product.broadcast_add(bias),
            Self::Gate => {
                let half = product.dim(1)? / 2;
                let gates = product.narrow(1, 0, half)?;
                let values = product.narrow(1, half, half)?;
                gates.silu()? * values
            }
        }
    }
}

/// Returns the factor that gives the row a root mean square of 1.
pub fn inverse_rms(row: &[f32]) -> f32 {
    let mean_square = host::sum_of(row, |value| value * value) / row.len() as f32;
    (mean_square + RMS_EPSILON).sqrt().recip()
}
