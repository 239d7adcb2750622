//! A judge: the first layers of a language model, tuned to say whether a condition holds.
//!
//! One pass reads the moment as a prefix, and each condition as a branch that sees only the prefix
//! and itself. Nothing is generated: a classification head turns each branch into a logit.

mod head;
mod pass;
mod prefix;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Instant;

use anyhow::{Error, Result, ensure};
use tokenizers::Tokenizer;

use crate::backend::Backend;
use crate::decoder::DecoderLayer;
use crate::models::JudgeShape;
use crate::weights::Weights;
use head::ClassificationHead;
use pass::{Branch, Pass, PassOutput};
use prefix::{PrefixCache, Segment};

const START_TOKEN: u32 = 1;
/// Ordinary text stays well under these limits. They bound the time spent on base64 or Chinese.
const MAX_PART_TOKENS: usize = 320;
const MAX_CONDITION_TOKENS: usize = 160;

pub struct Judge {
    shape: &'static JudgeShape,
    weights: Weights,
    tokenizer: Arc<Tokenizer>,
    /// This is empty while the judge rests.
    layers: OnceLock<Vec<DecoderLayer>>,
    heads: Vec<ClassificationHead>,
    prefixes: PrefixCache,
    /// This counts one for each token in each layer that it has gone through.
    token_layers: AtomicUsize,
    last_used: Mutex<Instant>,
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
        let (tokenizer, layers) = rayon::join(
            || shared_tokenizer(&weights),
            || load_layers(shape, &weights),
        );
        let load_head = |&depth| ClassificationHead::new(shape, &weights, depth);
        let heads = shape.head_depths.iter().map(load_head);

        Ok(Self {
            shape,
            tokenizer: tokenizer?,
            layers: layers?.into(),
            heads: heads.collect::<Result<_>>()?,
            weights,
            prefixes: PrefixCache::new(shape),
            token_layers: AtomicUsize::new(0),
            last_used: Mutex::new(Instant::now()),
            should_stop: Box::new(|| false),
        })
    }

    /// From now on, a pass ends with [`Interrupted`] at any layer before which `should_stop` holds.
    pub fn interrupt_when(&mut self, should_stop: impl Fn() -> bool + Send + Sync + 'static) {
        self.should_stop = Box::new(should_stop);
    }

    /// Returns when a pass last began, unless there is no memory that [`Judge::rest`] would free.
    pub fn last_used(&self) -> Option<Instant> {
        let holds_memory =
            matches!(self.weights.backend, Backend::Int8(_)) && self.layers.get().is_some();
        let last_used = self.last_used.lock().ok()?;
        holds_memory.then_some(*last_used)
    }

    /// Frees the layers and the cached prefixes. The next pass loads the layers again.
    pub fn rest(&mut self) {
        self.layers.take();
        self.prefixes = PrefixCache::new(self.shape);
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

        let mut prefix = self.prefixes.take(request_tokens, event_tokens);
        let output = self.run_pass(&mut prefix, &branches);
        self.prefixes.put_back(prefix);
        Ok(output?.logits)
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
        Ok(self.whole_pass(prefix.to_vec(), branches.to_vec())?.logits)
    }

    /// Returns what the last head would read of `branch` after `prefix`, for other classifiers.
    pub fn read(&self, prefix: &str, branch: &str) -> Result<Vec<f32>> {
        let branches = vec![self.encode_part(branch)?];
        let mut output = self.whole_pass(self.encode_start(prefix)?, branches)?;
        Ok(output.states.remove(0))
    }

    /// Returns what the last head would read of each condition after `event`, for other heads.
    pub fn states(&self, event: &str, conditions: &[String]) -> Result<Vec<Vec<f32>>> {
        let encode = |condition: &String| self.encode_condition(condition);
        let branches = conditions.iter().map(encode).collect::<Result<_>>()?;
        Ok(self.whole_pass(self.encode_start(event)?, branches)?.states)
    }

    /// A condition that no early head ends gets this many logits. The last is the verdict.
    pub fn head_count(&self) -> usize {
        self.heads.len()
    }

    /// Returns the work done so far. A token that went through half of the layers counts as half.
    pub fn tokens_read(&self) -> f64 {
        self.token_layers.load(Ordering::Relaxed) as f64 / self.shape.layers as f64
    }

    /// Returns the last layer's state of each token of an ordinary text.
    #[cfg(test)]
    pub(crate) fn hidden_states(&self, tokens: &[u32]) -> Result<candle_core::Tensor> {
        let tree = crate::decoder::TokenTree::sequence(tokens.len());
        let geometry = tree.geometry(&self.weights.backend, self.shape)?;

        let mut hidden = self.weights.token_embeddings(tokens)?;
        for layer in self.layers()? {
            hidden = layer.forward(&hidden, &geometry, &[], 0)?.hidden;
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

    fn whole_pass(&self, prefix: Vec<u32>, branches: Vec<Vec<u32>>) -> Result<PassOutput> {
        let to_branch = |tokens| Branch {
            tokens,
            min_logits: &[],
        };
        let branches: Vec<Branch> = branches.into_iter().map(to_branch).collect();
        self.run_pass(&mut [Segment::new(prefix)], &branches)
    }

    fn run_pass(&self, prefix: &mut [Segment], branches: &[Branch]) -> Result<PassOutput> {
        *self
            .last_used
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Instant::now();
        let pass = || Pass::new(self, prefix, branches)?.run();
        let output = self.weights.backend.run(pass)?;
        self.token_layers
            .fetch_add(output.token_layers, Ordering::Relaxed);
        Ok(output)
    }

    fn layers(&self) -> Result<&[DecoderLayer]> {
        if let Some(layers) = self.layers.get() {
            return Ok(layers);
        }
        let layers = load_layers(self.shape, &self.weights)?;
        Ok(self.layers.get_or_init(|| layers))
    }
}

/// All judges have the same tokenizer, so those that are loaded at one time share it.
fn shared_tokenizer(weights: &Weights) -> Result<Arc<Tokenizer>> {
    static SHARED: Mutex<Weak<Tokenizer>> = Mutex::new(Weak::new());
    let shared = || SHARED.lock().unwrap_or_else(PoisonError::into_inner);

    if let Some(tokenizer) = shared().upgrade() {
        return Ok(tokenizer);
    }
    let tokenizer = Arc::new(weights.tokenizer()?);
    *shared() = Arc::downgrade(&tokenizer);
    Ok(tokenizer)
}

fn load_layers(shape: &'static JudgeShape, weights: &Weights) -> Result<Vec<DecoderLayer>> {
    weights.load_layers(shape.layers, |index| {
        DecoderLayer::new(shape, weights, index)
    })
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
