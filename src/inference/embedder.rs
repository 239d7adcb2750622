//! The embedder: all-MiniLM-L6-v2, tuned so that a condition lies near the moments where it holds.

use anyhow::Result;
use candle_core::Tensor;
use rten_simd::SimdOp;
use rten_vecmath::{Sum, SumSquareSub};
use tokenizers::{Tokenizer, TruncationParams};

use super::attention::{Attention, Sight};
use super::backend::Backend;
use super::host;
use super::linear::{Intake, Linear};
use super::weights::{Layout, Weights};
use oncue_base::text::is_latin;

pub const DIMENSIONS: usize = 384;
const LAYERS: usize = 6;
const HEAD_WIDTH: usize = 32;
const MAX_TOKENS: usize = 192;
/// Texts are packed into passes of about so many tokens, which keeps a pass inside the CPU's cache.
const PASS_TOKENS: usize = 384;
const NORM_EPSILON: f32 = 1e-12;
const UNKNOWN_TOKEN: u32 = 100;

pub struct Embedder {
    weights: Weights,
    tokenizer: Tokenizer,
    /// For each position, its vector plus that of the one token type.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    qkv: Linear,
    out: Linear,
    out_norm: Norm,
    up: Linear,
    down: Linear,
    down_norm: Norm,
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
}

impl Embedder {
    pub(super) fn layout() -> Layout {
        let mut layout = Layout {
            words: "embeddings.word_embeddings.weight",
            ..Layout::default()
        };
        let mut norms = vec![("norm".to_owned(), "embeddings.LayerNorm".to_owned())];
        for n in 0..LAYERS {
            let qkv = [
                "attention.self.query",
                "attention.self.key",
                "attention.self.value",
            ];
            let denses: [(&str, &[&str]); 4] = [
                ("qkv", &qkv),
                ("out", &["attention.output.dense"]),
                ("up", &["intermediate.dense"]),
                ("down", &["output.dense"]),
            ];
            for (name, sources) in denses {
                let named = |kind| {
                    sources
                        .iter()
                        .map(|source| format!("encoder.layer.{n}.{source}.{kind}"))
                        .collect()
                };
                layout
                    .matrices
                    .insert(format!("layers.{n}.{name}"), named("weight"));
                layout
                    .floats
                    .insert(format!("layers.{n}.{name}.bias"), named("bias"));
            }
            norms.push((
                format!("layers.{n}.out_norm"),
                format!("encoder.layer.{n}.attention.output.LayerNorm"),
            ));
            norms.push((
                format!("layers.{n}.down_norm"),
                format!("encoder.layer.{n}.output.LayerNorm"),
            ));
        }
        for (name, source) in norms {
            layout.floats.extend(
                ["weight", "bias"]
                    .map(|kind| (format!("{name}.{kind}"), vec![format!("{source}.{kind}")])),
            );
        }
        let tables = ["position", "token_type"];
        layout.floats.extend(tables.map(|name| {
            (
                name.to_owned(),
                vec![format!("embeddings.{name}_embeddings.weight")],
            )
        }));
        layout
    }

    pub(super) fn new(weights: Weights) -> Result<Self> {
        let norm = |name: &str| -> Result<Norm> {
            Ok(Norm {
                weight: weights.float(&format!("{name}.weight"))?,
                bias: weights.float(&format!("{name}.bias"))?,
            })
        };
        let layer = |n: usize| -> Result<Layer> {
            let name = |part: &str| format!("layers.{n}.{part}");
            Ok(Layer {
                qkv: weights.linear(&name("qkv"), Intake::Plain)?,
                out: weights.linear(&name("out"), Intake::Plain)?,
                out_norm: norm(&name("out_norm"))?,
                up: weights.linear(&name("up"), Intake::Plain)?,
                down: weights.linear(&name("down"), Intake::Gelu)?,
                down_norm: norm(&name("down_norm"))?,
            })
        };
        let mut tokenizer = weights.tokenizer()?;
        let truncation = TruncationParams {
            max_length: MAX_TOKENS,
            ..TruncationParams::default()
        };
        tokenizer
            .with_truncation(Some(truncation))
            .map_err(anyhow::Error::msg)?;
        Ok(Self {
            tokenizer,
            positions: weights
                .float("position")?
                .broadcast_add(&weights.float("token_type")?.get(0)?)?,
            norm: norm("norm")?,
            layers: weights.layers(LAYERS, layer)?,
            weights,
        })
    }

    /// A unit vector for each text. One that the model cannot read gets zeros, and so matches nothing.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let encoded = texts
            .iter()
            .map(|text| self.encode(&readable_part(text)))
            .collect::<Result<Vec<_>>>()?;
        let mut vectors = Vec::with_capacity(texts.len());
        let mut rest = encoded.as_slice();
        while !rest.is_empty() {
            let mut tokens = 0;
            let fitting = rest.iter().take_while(|ids| {
                tokens += ids.len();
                tokens <= PASS_TOKENS
            });
            let (pass, later) = rest.split_at(fitting.count());
            vectors.extend(self.weights.backend.run(|| self.forward(pass))?);
            rest = later;
        }
        for (vector, ids) in vectors.iter_mut().zip(&encoded) {
            let words = &ids[1..ids.len() - 1];
            if 2 * words.iter().filter(|&&id| id == UNKNOWN_TOKEN).count() >= words.len() {
                vector.fill(0.0);
            }
        }
        Ok(vectors)
    }

    pub(super) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self
            .tokenizer
            .encode_fast(text, true)
            .map_err(anyhow::Error::msg)?
            .get_ids()
            .to_vec())
    }

    fn forward(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let (mut sights, mut spans, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        for ids in texts {
            let own = sights.len()..sights.len() + ids.len();
            sights.resize(
                own.end,
                Sight {
                    shared: 0,
                    own: own.clone(),
                },
            );
            positions.extend(0..ids.len() as u32);
            spans.push(own);
        }
        let backend = &self.weights.backend;
        let positions = self
            .positions
            .index_select(&Tensor::new(positions, backend.device())?, 0)?;
        let mut hidden = self
            .norm
            .forward((self.weights.words(&texts.concat())? + positions)?, backend)?;
        let attention = Attention::new(backend, HEAD_WIDTH, sights)?;
        for layer in &self.layers {
            hidden = layer.forward(&hidden, &attention, backend)?;
        }
        let states = hidden.to_vec2::<f32>()?;
        Ok(spans
            .into_iter()
            .map(|span| direction(states[span].iter().map(Vec::as_slice)))
            .collect())
    }
}

/// The model spells other scripts out letter by letter, which would make any two texts in one of them alike.
fn readable_part(text: &str) -> String {
    let readable: String = text
        .chars()
        .filter(|&letter| !letter.is_alphabetic() || is_latin(letter))
        .collect();
    if readable.len() == text.len() || readable.contains(char::is_alphabetic) {
        readable
    } else {
        String::new()
    }
}

/// The vectors' sum, scaled to length 1.
pub fn direction<'a>(vectors: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut sum = vec![0.0; DIMENSIONS];
    vectors.for_each(|vector| {
        sum.iter_mut()
            .zip(vector)
            .for_each(|(sum, value)| *sum += value)
    });
    let length = sum
        .iter()
        .map(|value| value * value)
        .sum::<f32>()
        .sqrt()
        .max(1e-6);
    sum.into_iter().map(|value| value / length).collect()
}

impl Layer {
    fn forward(
        &self,
        hidden: &Tensor,
        attention: &Attention,
        backend: &Backend,
    ) -> candle_core::Result<Tensor> {
        let qkv = self.qkv.forward(hidden)?;
        let mixed = attention.apply(
            &qkv.narrow(1, 0, DIMENSIONS)?,
            &[&qkv.narrow(1, DIMENSIONS, 2 * DIMENSIONS)?],
        )?;
        let hidden = self
            .out_norm
            .forward(self.out.add_to(hidden, &mixed)?, backend)?;
        self.down_norm.forward(
            self.down.add_to(&hidden, &self.up.forward(&hidden)?)?,
            backend,
        )
    }
}

impl Norm {
    fn forward(&self, rows: Tensor, backend: &Backend) -> candle_core::Result<Tensor> {
        if let Backend::Candle(_) = backend {
            return candle_nn::ops::layer_norm(&rows, &self.weight, &self.bias, NORM_EPSILON);
        }
        let (weight, bias) = (self.weight.to_vec1::<f32>()?, self.bias.to_vec1::<f32>()?);
        host::change_rows(rows, |_, row| {
            let mean = Sum::new(row).dispatch() / DIMENSIONS as f32;
            let scale = (SumSquareSub::new(row, mean).dispatch() / DIMENSIONS as f32
                + NORM_EPSILON)
                .sqrt()
                .recip();
            for ((value, weight), bias) in row.iter_mut().zip(&weight).zip(&bias) {
                *value = (*value - mean) * scale * weight + bias;
            }
        })
    }
}
