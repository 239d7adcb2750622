//! One layer of a BERT encoder.

use anyhow::Result;
use candle_core::Tensor;

use crate::attention::Attention;
use crate::backend::Backend;
use crate::host;
use crate::linear::{Linear, PreOp};
use crate::weights::Weights;

const NORM_EPSILON: f32 = 1e-12;

pub struct EncoderLayer {
    qkv: Linear,
    out: Linear,
    out_norm: LayerNorm,
    up: Linear,
    down: Linear,
    down_norm: LayerNorm,
}

impl EncoderLayer {
    pub fn new(weights: &Weights, index: usize) -> Result<Self> {
        let name = |part: &str| format!("layers.{index}.{part}");
        Ok(Self {
            qkv: weights.linear(&name("qkv"), PreOp::None)?,
            out: weights.linear(&name("out"), PreOp::None)?,
            out_norm: LayerNorm::new(weights, &name("out_norm"))?,
            up: weights.linear(&name("up"), PreOp::None)?,
            down: weights.linear(&name("down"), PreOp::Gelu)?,
            down_norm: LayerNorm::new(weights, &name("down_norm"))?,
        })
    }

    pub fn forward(
        &self,
        hidden: &Tensor,
        attention: &Attention,
        backend: &Backend,
    ) -> Result<Tensor> {
        let width = hidden.dim(1)?;
        let qkv = self.qkv.forward(hidden)?;
        let queries = qkv.narrow(1, 0, width)?;
        let keys_and_values = qkv.narrow(1, width, 2 * width)?;

        let attended = attention.apply(&queries, &[&keys_and_values])?;
        let hidden = self.out.forward_and_add(&attended, hidden)?;
        let hidden = self.out_norm.forward(hidden, backend)?;

        let expanded = self.up.forward(&hidden)?;
        let hidden = self.down.forward_and_add(&expanded, &hidden)?;
        self.down_norm.forward(hidden, backend)
    }
}

pub struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
}

impl LayerNorm {
    pub fn new(weights: &Weights, name: &str) -> Result<Self> {
        Ok(Self {
            weight: weights.float(&format!("{name}.weight"))?,
            bias: weights.float(&format!("{name}.bias"))?,
        })
    }

    pub fn forward(&self, rows: Tensor, backend: &Backend) -> Result<Tensor> {
        if let Backend::Candle(_) = backend {
            let normed = candle_nn::ops::layer_norm(&rows, &self.weight, &self.bias, NORM_EPSILON)?;
            return Ok(normed);
        }

        let weights = self.weight.to_vec1::<f32>()?;
        let biases = self.bias.to_vec1::<f32>()?;
        let normalise = |_, row: &mut [f32]| {
            let width = row.len() as f32;
            let mean = host::sum_of(row, |value| value) / width;
            let variance = host::sum_of(row, |value| (value - mean) * (value - mean)) / width;
            let scale = (variance + NORM_EPSILON).sqrt().recip();
            for ((value, weight), bias) in row.iter_mut().zip(&weights).zip(&biases) {
                *value = (*value - mean) * scale * weight + bias;
            }
        };
        Ok(host::update_rows(rows, normalise)?)
    }
}
