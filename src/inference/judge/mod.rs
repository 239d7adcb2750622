//! A judge: the first layers of a language model, tuned to say whether a condition holds.
//!
//! One pass reads the moment as a prefix, and each condition as a branch that sees only the prefix
//! and itself. Nothing is generated: a classification head turns each branch into a logit.
//!
//! The prefix has two parts. The request stays the same over many events, so its keys and values
//! are cached. The event follows it.

mod head;
mod pass;

use std::collections::VecDeque;
use std::fmt;

use anyhow::{Error, Result, ensure};
use candle_core::Tensor;
use tokenizers::Tokenizer;

use crate::decoder::{DecoderLayer, TokenTree};
use crate::models::JudgeShape;
use crate::weights::Weights;
use head::{ClassificationHead, pool};
use pass::{Branch, CachedRequest, Pass, PassOutput};

const START_TOKEN: u32 = 1;
/// Ordinary text stays well under these limits. They bound the time spent on base64 or Chinese.
const MAX_PART_TOKENS: usize = 320;
const MAX_CONDITION_TOKENS: usize = 160;
const CACHED_REQUESTS: usize = 4;

pub struct Judge {
    shape: &'static JudgeShape,
    weights: Weights,
    tokenizer: Tokenizer,
    layers: Vec<DecoderLayer>,
    heads: Vec<ClassificationHead>,
    /// The latest requests are kept, the newest first.
    requests: VecDeque<CachedRequest>,
    /// This counts one for each token in each layer that it has gone through.
    token_layers: usize,
    should_stop: Box<dyn Fn() -> bool + Send + Sync>,
}

/// The error of a pass that [`Judge::interrupt_when`] has ended.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the judge made way for more urgent work")
    }
}

impl Judge {
    pub(crate) fn new(shape: &'static JudgeShape, weights: Weights) -> Result<Self> {
        let load_layer = |index| DecoderLayer::new(shape, &weights, index);
        let (tokenizer, layers) = rayon::join(
            || weights.tokenizer(),
            || weights.load_layers(shape.layers, load_layer),
        );
        let load_head = |&depth| ClassificationHead::new(shape, &weights, depth);
        let heads = shape.head_depths.iter().map(load_head);

        Ok(Self {
            shape,
            tokenizer: tokenizer?,
            layers: layers?,
            heads: heads.collect::<Result<_>>()?,
            weights,
            requests: VecDeque::new(),
            token_layers: 0,
            should_stop: Box::new(|| false),
        })
    }

    /// From now on, a pass ends with [`Interrupted`] at any layer before which `should_stop` holds.
    pub fn interrupt_when(&mut self, should_stop: impl Fn() -> bool + Send + Sync + 'static) {
        self.should_stop = Box::new(should_stop);
    }

    /// Returns, for each condition, the logit of each head that it reached.
    ///
    /// `min_logits` has a slice for each condition, with the logit that it needs at each early
    /// head in order to go on. With an empty slice, the condition reaches the last head.
    pub fn judge(
        &mut self,
        request: &str,
        event: &str,
        conditions: &[&str],
        min_logits: &[impl AsRef<[f32]>],
    ) -> Result<Vec<Vec<f32>>> {
        ensure!(
            conditions.len() == min_logits.len(),
            "each condition needs its own early-exit logits"
        );
        let request_tokens = self.encode_start(request)?;
        let event_tokens = self.encode_part(event)?;
        let mut branches = Vec::new();
        for (condition, min_logits) in conditions.iter().zip(min_logits) {
            branches.push(Branch {
                tokens: self.encode_condition(condition)?,
                min_logits: min_logits.as_ref(),
            });
        }

        let backend = self.weights.backend.clone();
        backend.run(|| {
            // The request is out of the cache during the pass, so a failed pass drops it.
            let mut request = self.take_request(request_tokens)?;
            let output = self.run_pass(Some(&mut request), &event_tokens, &branches)?;
            self.requests.truncate(CACHED_REQUESTS - 1);
            self.requests.push_front(request);
            Ok(output.logits)
        })
    }

    /// Returns the last head's logit for each condition.
    pub fn verdicts<const N: usize>(
        &mut self,
        request: &str,
        event: &str,
        conditions: [&str; N],
    ) -> Result<[f32; N]> {
        let logits = self.judge(request, event, &conditions, &[[]; N])?;
        Ok(std::array::from_fn(|n| logits[n][self.head_count() - 1]))
    }

    /// Runs one whole pass over the given tokens, with nothing cached and no early exit.
    pub fn judge_tokens(&mut self, prefix: &[u32], branches: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let to_branch = |tokens: &Vec<u32>| Branch {
            tokens: tokens.clone(),
            min_logits: &[],
        };
        let branches: Vec<Branch> = branches.iter().map(to_branch).collect();

        let backend = self.weights.backend.clone();
        Ok(backend
            .run(|| self.run_pass(None, prefix, &branches))?
            .logits)
    }

    /// Returns what the last head would read of `branch` after `prefix`, for other classifiers.
    pub fn read(&self, prefix: &str, branch: &str) -> Result<Vec<f32>> {
        let mut tokens = self.encode_start(prefix)?;
        let prefix_length = tokens.len();
        tokens.extend(self.encode_part(branch)?);

        let hidden = self.weights.backend.run(|| self.hidden_states(&tokens))?;
        let states = hidden.to_vec2::<f32>()?;
        Ok(pool(&states[prefix_length..], self.shape.width))
    }

    /// Returns what the last head would read of each condition after `event`, for other heads.
    pub fn states(&mut self, event: &str, conditions: &[String]) -> Result<Vec<Vec<f32>>> {
        let prefix = self.encode_start(event)?;
        let mut branches = Vec::new();
        for condition in conditions {
            branches.push(Branch {
                tokens: self.encode_condition(condition)?,
                min_logits: &[],
            });
        }

        let backend = self.weights.backend.clone();
        Ok(backend
            .run(|| self.run_pass(None, &prefix, &branches))?
            .states)
    }

    /// A condition that no early head ends gets this many logits. The last is the verdict.
    pub fn head_count(&self) -> usize {
        self.heads.len()
    }

    /// Returns the work done so far. A token that went through half of the layers counts as half.
    pub fn tokens_read(&self) -> f64 {
        self.token_layers as f64 / self.layers.len() as f64
    }

    /// Returns the last layer's state of each token of an ordinary text.
    pub(crate) fn hidden_states(&self, tokens: &[u32]) -> Result<Tensor> {
        let tree = TokenTree::sequence(tokens.len());
        let geometry = tree.geometry(&self.weights.backend, self.shape)?;

        let mut hidden = self.weights.token_embeddings(tokens)?;
        for layer in &self.layers {
            hidden = layer.forward(&hidden, &geometry, None, 0)?.hidden;
        }
        Ok(hidden)
    }

    /// Returns the tokens of the text that comes first in a pass.
    pub(crate) fn encode_start(&self, text: &str) -> Result<Vec<u32>> {
        Ok([vec![START_TOKEN], self.encode_part(text)?].concat())
    }

    pub(crate) fn encode_part(&self, text: &str) -> Result<Vec<u32>> {
        Ok(without_middle(self.encode(text)?, MAX_PART_TOKENS))
    }

    pub(crate) fn encode_condition(&self, condition: &str) -> Result<Vec<u32>> {
        let tokens = self.encode(&format!(" {condition}"))?;
        let mut tokens = without_middle(tokens, MAX_CONDITION_TOKENS);
        tokens.extend(self.encode("?")?);
        Ok(tokens)
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, false);
        Ok(encoding.map_err(Error::msg)?.get_ids().to_vec())
    }

    /// Removes the request from the cache, or makes one that no layer has read yet.
    fn take_request(&mut self, tokens: Vec<u32>) -> Result<CachedRequest> {
        let is_same = |request: &CachedRequest| request.tokens == tokens;
        if let Some(index) = self.requests.iter().position(is_same) {
            return Ok(self.requests.remove(index).expect("it was just found"));
        }
        Ok(CachedRequest {
            hidden: self.weights.token_embeddings(&tokens)?,
            tokens,
            kv_cache: Vec::new(),
        })
    }

    fn run_pass(
        &mut self,
        request: Option<&mut CachedRequest>,
        prefix: &[u32],
        branches: &[Branch],
    ) -> Result<PassOutput> {
        let output = Pass::new(self, request, prefix, branches)?.run()?;
        self.token_layers += output.token_layers;
        Ok(output)
    }
}

/// Keeps the start and the end of a text that has more than `limit` tokens.
fn without_middle(mut tokens: Vec<u32>, limit: usize) -> Vec<u32> {
    if tokens.len() > limit {
        tokens.drain(limit / 2..tokens.len() - limit / 2);
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_both_of_its_ends() {
        assert_eq!(without_middle(vec![1, 2, 3, 4], 4), [1, 2, 3, 4]);
        assert_eq!(without_middle(vec![1, 2, 3, 4, 5, 6], 4), [1, 2, 5, 6]);
    }
}
