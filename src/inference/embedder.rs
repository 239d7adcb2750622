//! The embedder: all-MiniLM-L6-v2, tuned so that a condition lies near the moments where it holds.

use anyhow::{Error, Result};
use candle_core::Tensor;
use oncue_base::text::is_latin;
use oncue_kernels::attention::AttentionSpan;
use tokenizers::{Tokenizer, TruncationParams};

use crate::attention::Attention;
use crate::encoder::{EncoderLayer, LayerNorm};
use crate::models::EmbedderShape;
use crate::weights::Weights;

/// Every vector has this length.
pub const DIMENSIONS: usize = 384;
const MAX_TEXT_TOKENS: usize = 192;
/// Texts are packed into passes of up to this many tokens, which stay inside the CPU's cache.
const MAX_PASS_TOKENS: usize = 384;
const UNKNOWN_TOKEN: u32 = 100;
/// A shorter vector is not scaled up to length 1, so that zeros stay zeros.
const MIN_VECTOR_LENGTH: f32 = 1e-6;

pub struct Embedder {
    shape: &'static EmbedderShape,
    weights: Weights,
    tokenizer: Tokenizer,
    /// Each row is a position's embedding, plus that of the one token type that is used.
    position_embeddings: Tensor,
    norm: LayerNorm,
    layers: Vec<EncoderLayer>,
}

impl Embedder {
    pub(crate) fn new(shape: &'static EmbedderShape, weights: Weights) -> Result<Self> {
        let mut tokenizer = weights.tokenizer()?;
        let truncation = TruncationParams {
            max_length: MAX_TEXT_TOKENS,
            ..TruncationParams::default()
        };
        tokenizer
            .with_truncation(Some(truncation))
            .map_err(Error::msg)?;

        let token_type = weights.float("token_type")?.get(0)?;
        Ok(Self {
            shape,
            tokenizer,
            position_embeddings: weights.float("position")?.broadcast_add(&token_type)?,
            norm: LayerNorm::new(&weights, "norm")?,
            layers: weights
                .load_layers(shape.layers, |index| EncoderLayer::new(&weights, index))?,
            weights,
        })
    }

    /// Returns a unit vector for each text. A text that the model cannot read gets zeros, and so
    /// matches nothing.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let encoded = texts
            .iter()
            .map(|text| self.encode(&readable_part(text)))
            .collect::<Result<Vec<_>>>()?;

        let mut vectors = Vec::with_capacity(texts.len());
        while vectors.len() < encoded.len() {
            let batch = next_batch(&encoded[vectors.len()..]);
            vectors.extend(self.weights.backend.run(|| self.forward(batch))?);
        }

        for (vector, tokens) in vectors.iter_mut().zip(&encoded) {
            if is_mostly_unknown(tokens) {
                vector.fill(0.0);
            }
        }
        Ok(vectors)
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, true).map_err(Error::msg)?;
        Ok(encoding.get_ids().to_vec())
    }

    /// Runs the texts as one sequence, in which each sees only itself.
    fn forward(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let mut text_rows = Vec::new();
        let mut spans = Vec::new();
        let mut positions = Vec::new();
        for tokens in texts {
            let own = spans.len()..spans.len() + tokens.len();
            text_rows.push(own.clone());
            spans.resize(own.end, AttentionSpan { shared: 0, own });
            positions.extend(0..tokens.len() as u32);
        }
        let backend = &self.weights.backend;
        let attention = Attention::new(backend, self.shape.head_width, spans)?;

        let positions = Tensor::new(positions, backend.device())?;
        let of_positions = self.position_embeddings.index_select(&positions, 0)?;
        let of_tokens = self.weights.token_embeddings(&texts.concat())?;
        let mut hidden = self.norm.forward((of_tokens + of_positions)?, backend)?;
        for layer in &self.layers {
            hidden = layer.forward(&hidden, &attention, backend)?;
        }

        let states = hidden.to_vec2::<f32>()?;
        let vectors = text_rows
            .into_iter()
            .map(|rows| direction(states[rows].iter().map(Vec::as_slice)));
        Ok(vectors.collect())
    }
}

/// Returns the sum of the vectors, scaled to length 1.
pub fn direction<'a>(vectors: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut sums = vec![0.0; DIMENSIONS];
    for vector in vectors {
        for (sum, value) in sums.iter_mut().zip(vector) {
            *sum += value;
        }
    }

    let squared_length: f32 = sums.iter().map(|sum| sum * sum).sum();
    let length = squared_length.sqrt().max(MIN_VECTOR_LENGTH);
    sums.into_iter().map(|sum| sum / length).collect()
}

/// Returns as many of the first texts as fit in one pass.
fn next_batch(texts: &[Vec<u32>]) -> &[Vec<u32>] {
    const { assert!(MAX_TEXT_TOKENS <= MAX_PASS_TOKENS) };
    let mut tokens = 0;
    for (index, text) in texts.iter().enumerate() {
        tokens += text.len();
        if tokens > MAX_PASS_TOKENS {
            return &texts[..index];
        }
    }
    texts
}

/// Drops the letters of scripts other than Latin. The model spells those out one by one, which
/// would make any two texts in such a script alike.
fn readable_part(text: &str) -> String {
    let is_readable = |&character: &char| !character.is_alphabetic() || is_latin(character);
    let readable: String = text.chars().filter(is_readable).collect();

    let lost_letters = readable.len() < text.len();
    if lost_letters && !readable.contains(char::is_alphabetic) {
        return String::new();
    }
    readable
}

/// Returns true if at least half of the tokens between the start and end markers are unknown.
fn is_mostly_unknown(tokens: &[u32]) -> bool {
    let inner = &tokens[1..tokens.len() - 1];
    let unknown = inner.iter().filter(|&&id| id == UNKNOWN_TOKEN).count();
    2 * unknown >= inner.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_latin_letters_are_read() {
        assert_eq!(readable_part("café, 404"), "café, 404");
        assert_eq!(readable_part("404!"), "404!");
        assert_eq!(readable_part("запусти cargo"), " cargo");
        assert_eq!(readable_part("ошибка 404!"), "");
    }

    #[test]
    fn a_batch_takes_the_texts_that_fit() {
        let texts = vec![vec![0; MAX_PASS_TOKENS / 2]; 3];
        assert_eq!(next_batch(&texts).len(), 2);
        assert_eq!(next_batch(&texts[2..]).len(), 1);
    }
}
