//! One layer of SmolLM2-360M, over tokens at any positions and with any mask.

use candle_core::{Result, Tensor};

use super::attention::{Attention, Sight};
use super::backend::Backend;
use super::host;
use super::linear::{Intake, Linear};
use super::weights::{Layout, Weights};

pub const WIDTH: usize = 960;
const KEY_WIDTH: usize = 320;
const HEAD_WIDTH: usize = 64;
const ROPE_THETA: f32 = 100_000.0;

pub struct Layer {
    qkv: Linear,
    out: Linear,
    up: Linear,
    down: Linear,
}

/// Where a pass's tokens stand, and what each may see.
pub struct Placement {
    turns: Turns,
    attention: Attention,
}

/// The cosine and sine of each token's rotary angles.
enum Turns {
    Floats(Vec<(f32, f32)>),
    Tensors(Tensor, Tensor),
}

impl Placement {
    /// A trunk that continues `cached` tokens, then branches that each continue the trunk.
    pub fn of_tree(
        backend: &Backend,
        cached: usize,
        trunk: usize,
        branches: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let shared = cached + trunk;
        let mut positions: Vec<usize> = (cached..shared).collect();
        let mut sights: Vec<Sight> = (cached..shared)
            .map(|at| Sight {
                shared: 0,
                own: 0..at + 1,
            })
            .collect();
        for length in branches {
            let start = cached + sights.len();
            positions.extend(shared..shared + length);
            sights.extend((start..start + length).map(|at| Sight {
                shared,
                own: start..at + 1,
            }));
        }
        let speeds: Vec<f32> = (0..HEAD_WIDTH)
            .step_by(2)
            .map(|n| ROPE_THETA.powf(-(n as f32) / HEAD_WIDTH as f32))
            .collect();
        let angles = positions
            .iter()
            .flat_map(|&at| speeds.iter().map(move |speed| at as f32 * speed));
        let turns = match backend {
            Backend::Int8(_) => {
                Turns::Floats(angles.map(|angle| (angle.cos(), angle.sin())).collect())
            }
            Backend::Candle(device) => {
                let angles =
                    Tensor::from_vec(angles.collect(), (positions.len(), speeds.len()), device)?;
                Turns::Tensors(angles.cos()?, angles.sin()?)
            }
        };
        Ok(Self {
            turns,
            attention: Attention::new(backend, HEAD_WIDTH, sights)?,
        })
    }

    /// Turns the queries and keys by their positions, and leaves the values after them alone.
    fn turn(&self, qkv: Tensor) -> Result<Tensor> {
        match &self.turns {
            Turns::Floats(turns) => host::change_rows(qkv, |token, row| {
                let turns = &turns.as_chunks::<{ HEAD_WIDTH / 2 }>().0[token];
                for head in row[..WIDTH + KEY_WIDTH].as_chunks_mut::<HEAD_WIDTH>().0 {
                    let (low, high) = head.split_at_mut(HEAD_WIDTH / 2);
                    for ((low, high), (cos, sin)) in low.iter_mut().zip(high).zip(turns) {
                        (*low, *high) = (*low * cos - *high * sin, *low * sin + *high * cos);
                    }
                }
            }),
            Turns::Tensors(cos, sin) => {
                let tokens = qkv.dim(0)?;
                let heads = qkv
                    .narrow(1, 0, WIDTH + KEY_WIDTH)?
                    .contiguous()?
                    .reshape((1, tokens, (), HEAD_WIDTH))?;
                let turned =
                    candle_nn::rotary_emb::rope_thd(&heads, cos, sin)?.reshape((tokens, ()))?;
                Tensor::cat(
                    &[
                        turned,
                        qkv.narrow(1, WIDTH + KEY_WIDTH, KEY_WIDTH)?.contiguous()?,
                    ],
                    1,
                )
            }
        }
    }
}

impl Layer {
    pub fn add_to(layout: &mut Layout, n: usize) {
        let named = |name: &str, sources: &[&str]| {
            (
                format!("layers.{n}.{name}"),
                sources
                    .iter()
                    .map(|source| format!("model.layers.{n}.{source}.weight"))
                    .collect(),
            )
        };
        layout.floats.extend([
            named("attention_norm", &["input_layernorm"]),
            named("mlp_norm", &["post_attention_layernorm"]),
        ]);
        layout.matrices.extend([
            named(
                "qkv",
                &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
            ),
            named("out", &["self_attn.o_proj"]),
            named("up", &["mlp.gate_proj", "mlp.up_proj"]),
            named("down", &["mlp.down_proj"]),
        ]);
    }

    pub fn new(weights: &Weights, n: usize) -> anyhow::Result<Self> {
        let linear = |name: &str, intake| weights.linear(&format!("layers.{n}.{name}"), intake);
        let norm = |name: &str| {
            weights
                .float(&format!("layers.{n}.{name}"))
                .map(Intake::RmsNorm)
        };
        Ok(Self {
            qkv: linear("qkv", norm("attention_norm")?)?,
            out: linear("out", Intake::Plain)?,
            up: weights.gated(&format!("layers.{n}.up"), norm("mlp_norm")?)?,
            down: linear("down", Intake::Plain)?,
        })
    }

    /// The hidden states of all but the first `skip` tokens, and the keys and values of all.
    /// `past` has the keys and values of the tokens before these.
    pub fn forward(
        &self,
        hidden: &Tensor,
        placement: &Placement,
        past: Option<&Tensor>,
        skip: usize,
    ) -> Result<(Tensor, Tensor)> {
        let kept = hidden.dim(0)? - skip;
        let qkv = placement.turn(self.qkv.forward(hidden)?)?;
        let (query, memory) = (
            qkv.narrow(1, 0, WIDTH)?.narrow(0, skip, kept)?,
            qkv.narrow(1, WIDTH, 2 * KEY_WIDTH)?,
        );
        let mixed = placement.attention.apply(
            &query,
            &past.into_iter().chain([&memory]).collect::<Vec<_>>(),
        )?;
        let hidden = self.out.add_to(&hidden.narrow(0, skip, kept)?, &mixed)?;
        Ok((
            self.down.add_to(&hidden, &self.up.forward(&hidden)?)?,
            memory,
        ))
    }
}
