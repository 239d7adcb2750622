//! The embedder: all-MiniLM-L6-v2, tuned so that a condition lies near the moments where it holds.

use anyhow::Result;
use candle_core::{Device, Tensor};
use tokenizers::{Tokenizer, TruncationParams};

use super::attention::{Attention, Sight};
use super::kernel::Kernel;
use super::ops::{Backend, Linear, unit_rows};
use super::weights::{Layout, Weights};

pub const DIMENSIONS: usize = 384;
const LAYERS: usize = 6;
const HEAD_WIDTH: usize = 32;
const MAX_TOKENS: usize = 192;
/// Texts are packed into passes of about so many tokens, which keeps a pass inside the CPU's cache.
const PASS_TOKENS: usize = 384;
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
    qkv: Dense,
    out: Dense,
    out_norm: Norm,
    up: Dense,
    down: Dense,
    down_norm: Norm,
}

struct Dense {
    linear: Linear,
    bias: Tensor,
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
}

impl Embedder {
    pub(super) fn layout() -> Layout {
        let mut layout = Layout { words: "embeddings.word_embeddings.weight", ..Layout::default() };
        let mut norms = vec![("norm".to_owned(), "embeddings.LayerNorm".to_owned())];
        for n in 0..LAYERS {
            let qkv = ["attention.self.query", "attention.self.key", "attention.self.value"];
            let denses: [(&str, &[&str]); 4] = [
                ("qkv", &qkv),
                ("out", &["attention.output.dense"]),
                ("up", &["intermediate.dense"]),
                ("down", &["output.dense"]),
            ];
            for (name, sources) in denses {
                let named = |kind| sources.iter().map(|source| format!("encoder.layer.{n}.{source}.{kind}")).collect();
                layout.matrices.insert(format!("layers.{n}.{name}"), named("weight"));
                layout.floats.insert(format!("layers.{n}.{name}.bias"), named("bias"));
            }
            norms.push((format!("layers.{n}.out_norm"), format!("encoder.layer.{n}.attention.output.LayerNorm")));
            norms.push((format!("layers.{n}.down_norm"), format!("encoder.layer.{n}.output.LayerNorm")));
        }
        for (name, source) in norms {
            layout
                .floats
                .extend(["weight", "bias"].map(|kind| (format!("{name}.{kind}"), vec![format!("{source}.{kind}")])));
        }
        let tables = ["position", "token_type"];
        layout
            .floats
            .extend(tables.map(|name| (name.to_owned(), vec![format!("embeddings.{name}_embeddings.weight")])));
        layout
    }

    pub(super) fn new(weights: Weights, kernel: Kernel) -> Result<Self> {
        let norm = |name: &str| -> Result<Norm> {
            Ok(Norm {
                weight: weights.float(&format!("{name}.weight"))?,
                bias: weights.float(&format!("{name}.bias"))?,
            })
        };
        let dense = |name: &str| -> Result<Dense> {
            Ok(Dense { linear: weights.linear(name, kernel)?, bias: weights.float(&format!("{name}.bias"))? })
        };
        let layer = |n: usize| -> Result<Layer> {
            let name = |part: &str| format!("layers.{n}.{part}");
            Ok(Layer {
                qkv: dense(&name("qkv"))?,
                out: dense(&name("out"))?,
                out_norm: norm(&name("out_norm"))?,
                up: dense(&name("up"))?,
                down: dense(&name("down"))?,
                down_norm: norm(&name("down_norm"))?,
            })
        };
        let mut tokenizer = weights.tokenizer()?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() };
        tokenizer.with_truncation(Some(truncation)).map_err(anyhow::Error::msg)?;
        Ok(Self {
            tokenizer,
            positions: weights.float("position")?.broadcast_add(&weights.float("token_type")?.get(0)?)?,
            norm: norm("norm")?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
            weights,
        })
    }

    /// A unit vector for each text. One that the model cannot read gets zeros, and so matches nothing.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let encoded = texts.iter().map(|text| self.encode(text)).collect::<Result<Vec<_>>>()?;
        let mut vectors = Vec::with_capacity(texts.len());
        let mut rest = encoded.as_slice();
        while !rest.is_empty() {
            let mut tokens = 0;
            let fitting = rest.iter().take_while(|ids| {
                tokens += ids.len();
                tokens <= PASS_TOKENS
            });
            let (pass, later) = rest.split_at(fitting.count());
            vectors.extend(self.forward(pass)?.to_vec2::<f32>()?);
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
        Ok(self.tokenizer.encode_fast(text, true).map_err(anyhow::Error::msg)?.get_ids().to_vec())
    }

    fn forward(&self, texts: &[Vec<u32>]) -> Result<Tensor> {
        let (mut sights, mut spans, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        for ids in texts {
            let own = sights.len()..sights.len() + ids.len();
            sights.resize(own.end, Sight { shared: 0, own: own.clone() });
            positions.extend(0..ids.len() as u32);
            spans.push(own);
        }
        let positions = self.positions.index_select(&Tensor::new(positions, &Device::Cpu)?, 0)?;
        let mut hidden = self.norm.forward(&(self.weights.words(&texts.concat())? + positions)?)?;
        let attention = Attention { head_width: HEAD_WIDTH, sights: &sights };
        for layer in &self.layers {
            hidden = layer.forward(&hidden, &attention, self.weights.backend())?;
        }
        let sums = spans.iter().map(|span| hidden.narrow(0, span.start, span.len())?.sum(0));
        Ok(unit_rows(&Tensor::stack(&sums.collect::<Result<Vec<_>, _>>()?, 0)?)?)
    }
}

impl Layer {
    fn forward(&self, hidden: &Tensor, attention: &Attention, backend: Backend) -> candle_core::Result<Tensor> {
        let qkv = self.qkv.forward(hidden)?;
        let third = |n: usize| qkv.narrow(1, n * DIMENSIONS, DIMENSIONS);
        let mixed = attention.apply(backend, &third(0)?, &third(1)?, &third(2)?)?;
        let hidden = self.out_norm.forward(&(hidden + self.out.forward(&mixed)?)?)?;
        let wide = backend.biased_gelu(&self.up.linear.forward(&hidden)?, &self.up.bias)?;
        self.down_norm.forward(&(hidden + self.down.forward(&wide)?)?)
    }
}

impl Dense {
    fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        self.linear.forward(rows)?.broadcast_add(&self.bias)
    }
}

impl Norm {
    fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        candle_nn::ops::layer_norm(rows, &self.weight, &self.bias, 1e-12)
    }
}
