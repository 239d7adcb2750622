//! One layer of SmolLM2-360M, over tokens at any positions and with any mask.

use candle_core::{Device, Result, Tensor};
use candle_nn::ops::rms_norm;

use super::attention::{Attention, Sight};
use super::kernel::Kernel;
use super::ops::{Backend, Linear};
use super::weights::{Layout, Weights};

pub const WIDTH: usize = 960;
const KEY_WIDTH: usize = 320;
const HEAD_WIDTH: usize = 64;
const ROPE_THETA: f32 = 100_000.0;
pub const NORM_EPSILON: f32 = 1e-5;

pub struct Layer {
    attention_norm: Tensor,
    qkv: Linear,
    out: Linear,
    mlp_norm: Tensor,
    up: Linear,
    down: Linear,
    backend: Backend,
}

/// What later tokens need of earlier ones in one layer.
pub struct KeyValues {
    keys: Tensor,
    values: Tensor,
}

/// Where a pass's tokens stand, and what each may see.
pub struct Placement {
    cos: Tensor,
    sin: Tensor,
    sights: Vec<Sight>,
}

impl Placement {
    /// A trunk that continues `cached` tokens, then branches that each continue the trunk.
    pub fn of_tree(cached: usize, trunk: usize, branches: impl Iterator<Item = usize>) -> Result<Self> {
        let shared = cached + trunk;
        let mut positions: Vec<usize> = (cached..shared).collect();
        let mut sights: Vec<Sight> = (cached..shared).map(|at| Sight { shared: 0, own: 0..at + 1 }).collect();
        for length in branches {
            let start = cached + sights.len();
            positions.extend(shared..shared + length);
            sights.extend((start..start + length).map(|at| Sight { shared, own: start..at + 1 }));
        }
        let speeds: Vec<f32> =
            (0..HEAD_WIDTH).step_by(2).map(|n| ROPE_THETA.powf(-(n as f32) / HEAD_WIDTH as f32)).collect();
        let angles = positions.iter().flat_map(|&at| speeds.iter().map(move |speed| at as f32 * speed));
        let angles = Tensor::from_vec(angles.collect(), (positions.len(), speeds.len()), &Device::Cpu)?;
        Ok(Self { cos: angles.cos()?, sin: angles.sin()?, sights })
    }
}

impl Layer {
    pub fn add_to(layout: &mut Layout, n: usize) {
        let named = |name: &str, sources: &[&str]| {
            (
                format!("layers.{n}.{name}"),
                sources.iter().map(|source| format!("model.layers.{n}.{source}.weight")).collect(),
            )
        };
        layout
            .floats
            .extend([named("attention_norm", &["input_layernorm"]), named("mlp_norm", &["post_attention_layernorm"])]);
        layout.matrices.extend([
            named("qkv", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
            named("out", &["self_attn.o_proj"]),
            named("up", &["mlp.gate_proj", "mlp.up_proj"]),
            named("down", &["mlp.down_proj"]),
        ]);
    }

    pub fn new(weights: &Weights, n: usize, kernel: Kernel) -> anyhow::Result<Self> {
        let linear = |name: &str| weights.linear(&format!("layers.{n}.{name}"), kernel);
        Ok(Self {
            attention_norm: weights.float(&format!("layers.{n}.attention_norm"))?,
            qkv: linear("qkv")?,
            out: linear("out")?,
            mlp_norm: weights.float(&format!("layers.{n}.mlp_norm"))?,
            up: linear("up")?,
            down: linear("down")?,
            backend: weights.backend(),
        })
    }

    /// The hidden states of all but the first `skip` tokens, and the keys and values of all.
    pub fn forward(
        &self,
        hidden: &Tensor,
        placement: &Placement,
        past: Option<&KeyValues>,
        skip: usize,
    ) -> Result<(Tensor, KeyValues)> {
        let tokens = hidden.dim(0)?;
        let qkv = self.qkv.forward(&rms_norm(hidden, &self.attention_norm, NORM_EPSILON)?)?;
        let heads = qkv.narrow(1, 0, WIDTH + KEY_WIDTH)?.contiguous()?.reshape((1, tokens, (), HEAD_WIDTH))?;
        let turned = candle_nn::rotary_emb::rope_thd(&heads, &placement.cos, &placement.sin)?.reshape((tokens, ()))?;
        let mut keys = turned.narrow(1, WIDTH, KEY_WIDTH)?.force_contiguous()?;
        let mut values = qkv.narrow(1, WIDTH + KEY_WIDTH, KEY_WIDTH)?.force_contiguous()?;
        if let Some(past) = past {
            keys = Tensor::cat(&[&past.keys, &keys], 0)?;
            values = Tensor::cat(&[&past.values, &values], 0)?;
        }
        let hidden = hidden.narrow(0, skip, tokens - skip)?;
        let query = turned.narrow(1, 0, WIDTH)?.narrow(0, skip, tokens - skip)?;
        let attention = Attention { head_width: HEAD_WIDTH, sights: &placement.sights[skip..] };
        let hidden = (hidden + self.out.forward(&attention.apply(self.backend, &query, &keys, &values)?)?)?;
        let wide = self.up.forward(&rms_norm(&hidden, &self.mlp_norm, NORM_EPSILON)?)?;
        let change = self.down.forward(&self.backend.swiglu(&wide)?)?;
        Ok(((hidden + change)?, KeyValues { keys, values }))
    }
}
