//! A projection, together with the norm or activation before it and the bias, residual or gate after it.
//!
//! On the int8 path all of that is one operation, which reads each row once and writes it once.

use candle_core::quantized::{GgmlDType, QMatMul, ggml_file::qtensor_from_ggml};
use candle_core::{DType, Device, Module, Result, Tensor, bail};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, SumSquare};

use super::host;
use oncue_kernels::quantize::BLOCK;
use oncue_kernels::{Int8Matrix, Rows};

pub const RMS_EPSILON: f32 = 1e-5;

/// What happens to each row before it is multiplied.
pub enum Intake {
    Plain,
    /// With these weights.
    RmsNorm(Tensor),
    Gelu,
}

pub enum Product {
    Int8(Int8Matrix),
    Blocks(Blocks),
    Float(Tensor),
}

pub struct Linear {
    pub intake: Intake,
    pub product: Product,
    pub bias: Option<Tensor>,
    /// The outputs are gates and then values, and become `silu(gate) * value`, with no bias or residual.
    pub is_gated: bool,
}

impl Linear {
    pub fn forward(&self, rows: &Tensor) -> Result<Tensor> {
        self.apply(rows, None)
    }

    pub fn add_to(&self, residual: &Tensor, rows: &Tensor) -> Result<Tensor> {
        self.apply(rows, Some(residual))
    }

    fn apply(&self, rows: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let product = match &self.product {
            Product::Int8(matrix) => return self.fused(matrix, rows, residual),
            Product::Blocks(blocks) => blocks.multiply(&self.intake.in_candle(rows)?)?,
            Product::Float(weight) => self.intake.in_candle(rows)?.matmul(&weight.t()?)?,
        };
        if self.is_gated {
            let half = product.dim(1)? / 2;
            return product.narrow(1, 0, half)?.contiguous()?.silu()?
                * product.narrow(1, half, half)?;
        }
        self.bias
            .iter()
            .chain(residual)
            .try_fold(product, |sum, term| sum.broadcast_add(term))
    }

    fn fused(
        &self,
        matrix: &Int8Matrix,
        rows: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let bias = self.bias.as_ref().map(Tensor::to_vec1::<f32>).transpose()?;
        let norm = if let Intake::RmsNorm(weight) = &self.intake {
            weight.to_vec1::<f32>()?
        } else {
            Vec::new()
        };
        let tensors: Vec<&Tensor> = std::iter::once(rows).chain(residual).collect();
        host::read(&tensors, |matrices| {
            let (rows, residual) = (matrices[0], matrices.get(1));
            if rows.width != matrix.inputs() {
                bail!(
                    "rows of {} do not fit weights with {} inputs",
                    rows.width,
                    matrix.inputs()
                );
            }
            let product = matrix.multiply(
                rows.rows,
                |number, out| self.intake.apply(rows.row(number), &norm, out),
                |number| {
                    [
                        bias.as_deref(),
                        residual.map(|residual| residual.row(number)),
                    ]
                },
            );
            Tensor::from_vec(
                product.map_err(candle_core::Error::msg)?,
                (rows.rows, matrix.outputs()),
                &Device::Cpu,
            )
        })
    }
}

impl Intake {
    fn in_candle(&self, rows: &Tensor) -> Result<Tensor> {
        match self {
            Self::Plain => Ok(rows.clone()),
            Self::RmsNorm(weight) => {
                candle_nn::ops::rms_norm(&rows.contiguous()?, weight, RMS_EPSILON)
            }
            Self::Gelu => rows.gelu_erf(),
        }
    }

    /// The row if it stays as it is, and otherwise None, with the changed row in `out`.
    fn apply<'a>(&self, row: &'a [f32], norm: &[f32], out: &mut [f32]) -> Option<&'a [f32]> {
        match self {
            Self::Plain => return Some(row),
            Self::RmsNorm(_) => {
                let scale = inverse_rms(row);
                out.iter_mut()
                    .zip(row)
                    .zip(norm)
                    .for_each(|((out, value), weight)| *out = value * (scale * weight));
            }
            Self::Gelu => {
                out.copy_from_slice(row);
                Gelu {}.map_mut(out);
            }
        }
        None
    }
}

pub fn inverse_rms(row: &[f32]) -> f32 {
    (SumSquare::new(row).dispatch() / row.len() as f32 + RMS_EPSILON)
        .sqrt()
        .recip()
}

/// The same int8 weights as candle's Q8_0 blocks, on any device.
pub struct Blocks {
    weights: QMatMul,
    /// The weights are stored rotated, so their inputs must be too.
    rotation: Tensor,
}

impl Blocks {
    /// Built from bytes, because quantizing on a GPU leaves unset the padding that CUDA reads at width 960.
    pub fn new(rows: &Rows, device: &Device) -> Result<Self> {
        let (outputs, inputs) = (rows.scales.len(), rows.bytes.len() / rows.scales.len());
        let scales = Tensor::new(rows.scales.as_slice(), &Device::Cpu)?.to_dtype(DType::F16)?;
        let mut halves = Vec::new();
        scales.write_bytes(&mut halves)?;
        let mut bytes = Vec::with_capacity(rows.bytes.len() * 17 / 16);
        for (row, scale) in rows.bytes.chunks(inputs).zip(halves.chunks(2)) {
            for block in row.chunks(GgmlDType::Q8_0.block_size()) {
                bytes.extend_from_slice(scale);
                bytes.extend_from_slice(block);
            }
        }
        let weights = QMatMul::from_qtensor(qtensor_from_ggml(
            GgmlDType::Q8_0,
            &bytes,
            vec![outputs, inputs],
            device,
        )?)?;
        let sign = |n: usize| {
            if ((n / BLOCK) & (n % BLOCK)).count_ones().is_multiple_of(2) {
                1.0
            } else {
                -1.0
            }
        };
        let rotation = (0..BLOCK * BLOCK)
            .map(|n| sign(n) / (BLOCK as f32).sqrt())
            .collect();
        Ok(Self {
            weights,
            rotation: Tensor::from_vec(rotation, (BLOCK, BLOCK), device)?,
        })
    }

    pub fn multiply(&self, rows: &Tensor) -> Result<Tensor> {
        self.weights.forward(
            &rows
                .reshape(((), BLOCK))?
                .matmul(&self.rotation)?
                .reshape(rows.shape())?,
        )
    }
}
