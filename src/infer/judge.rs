//! The judge: the first layers of SmolLM2-360M-Instruct, tuned to say whether a condition holds.
//!
//! One pass reads the moment as a trunk and every condition as a branch that sees the trunk and
//! itself. Nothing is generated: a head turns each branch into a logit.

use std::collections::VecDeque;

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use tokenizers::Tokenizer;

use super::decoder::{KeyValues, Layer, NORM_EPSILON, Placement, WIDTH};
use super::kernel::Kernel;
use super::weights::{Layout, Weights};
use crate::moment::Prefix;

/// The depths that have a head. The last gives the verdict; the others can end a hopeless branch.
pub const EXITS: [usize; 3] = [12, 16, 22];
pub const LAYERS: usize = EXITS[EXITS.len() - 1];
/// For each early head, the logit under which a branch ends there.
pub type Cuts = [f32; EXITS.len() - 1];
pub const NO_CUTS: Cuts = [f32::MIN; EXITS.len() - 1];

const START_TOKEN: u32 = 1;
/// Ordinary text stays well under these; they bound the time spent on base64 or Chinese.
const MAX_PART_TOKENS: usize = 320;
const MAX_CONDITION_TOKENS: usize = 160;
const CACHED_REQUESTS: usize = 4;

pub struct Judge {
    weights: Weights,
    tokenizer: Tokenizer,
    layers: Vec<Layer>,
    heads: Vec<Head>,
    /// The latest requests' tokens, with their keys and values in each layer. Newest first.
    requests: VecDeque<(Vec<u32>, Vec<KeyValues>)>,
}

struct Head {
    weight: Tensor,
    bias: f32,
}

impl Judge {
    pub(super) fn layout() -> Layout {
        let mut layout = Layout { words: "model.embed_tokens.weight", ..Layout::default() };
        (0..LAYERS).for_each(|n| Layer::add_to(&mut layout, n));
        for depth in EXITS {
            layout.floats.extend(["weight", "bias"].map(|kind| (format!("heads.{depth}.{kind}"), Vec::new())));
        }
        layout
    }

    pub(super) fn new(weights: Weights, kernel: Kernel) -> Result<Self> {
        let head = |depth: &usize| -> Result<Head> {
            let bias = weights.float(&format!("heads.{depth}.bias"))?.squeeze(0)?.to_scalar()?;
            Ok(Head { weight: weights.float(&format!("heads.{depth}.weight"))?, bias })
        };
        Ok(Self {
            tokenizer: weights.tokenizer()?,
            layers: (0..LAYERS).map(|n| Layer::new(&weights, n, kernel)).collect::<Result<_>>()?,
            heads: EXITS.iter().map(head).collect::<Result<_>>()?,
            requests: VecDeque::new(),
            weights,
        })
    }

    /// For each condition, the logit of each head that it reached.
    pub fn judge(&mut self, prefix: &Prefix, conditions: &[&str], cuts: Cuts) -> Result<Vec<Vec<f32>>> {
        let request = [vec![START_TOKEN], self.encode(&prefix.request, MAX_PART_TOKENS)?].concat();
        self.remember(request)?;
        let branches = conditions.iter().map(|condition| self.branch(condition)).collect::<Result<Vec<_>>>()?;
        self.pass(self.requests.front(), &self.encode(&prefix.event, MAX_PART_TOKENS)?, &branches, cuts)
    }

    /// One whole pass over given tokens, with nothing cached.
    pub fn judge_tokens(&self, trunk: &[u32], branches: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        self.pass(None, trunk, branches, NO_CUTS)
    }

    /// The text's tokens, less its middle if there are more than `most`.
    pub(super) fn encode(&self, text: &str, most: usize) -> Result<Vec<u32>> {
        let mut ids = self.tokenizer.encode_fast(text, false).map_err(anyhow::Error::msg)?.get_ids().to_vec();
        if ids.len() > most {
            ids.drain(most / 2..ids.len() - most / 2);
        }
        Ok(ids)
    }

    pub(super) fn branch(&self, condition: &str) -> Result<Vec<u32>> {
        Ok([self.encode(&format!(" {condition}"), MAX_CONDITION_TOKENS)?, self.encode("?", 2)?].concat())
    }

    /// Brings the request to the front of the cache, reading it first if it is new.
    fn remember(&mut self, request: Vec<u32>) -> Result<()> {
        if let Some(at) = self.requests.iter().position(|(known, _)| *known == request) {
            self.requests.make_contiguous()[..=at].rotate_right(1);
            return Ok(());
        }
        let placement = Placement::of_tree(0, request.len(), std::iter::empty())?;
        let (mut hidden, mut layers) = (self.weights.words(&request)?, Vec::new());
        for (depth, layer) in (1..).zip(&self.layers) {
            let skip = if depth == LAYERS { request.len() - 1 } else { 0 };
            let (next, key_values) = layer.forward(&hidden, &placement, None, skip)?;
            hidden = next;
            layers.push(key_values);
        }
        self.requests.truncate(CACHED_REQUESTS - 1);
        self.requests.push_front((request, layers));
        Ok(())
    }

    fn pass(
        &self,
        request: Option<&(Vec<u32>, Vec<KeyValues>)>,
        trunk: &[u32],
        branches: &[Vec<u32>],
        cuts: Cuts,
    ) -> Result<Vec<Vec<f32>>> {
        let mut logits = vec![Vec::new(); branches.len()];
        let mut alive: Vec<usize> = (0..branches.len()).collect();
        let mut hidden = self.weights.words(&[trunk, &branches.concat()].concat())?;
        let (cached, mut depth) = (request.map_or(0, |(ids, _)| ids.len()), 0);
        for (stage, (exit, head)) in EXITS.into_iter().zip(&self.heads).enumerate() {
            if alive.is_empty() {
                break;
            }
            let placement = Placement::of_tree(cached, trunk.len(), alive.iter().map(|&n| branches[n].len()))?;
            // Of the trunk, the last layer needs only the keys and values.
            let skipped = |depth| if depth == LAYERS { trunk.len() } else { 0 };
            for n in depth..exit {
                let past = request.map(|(_, layers)| &layers[n]);
                hidden = self.layers[n].forward(&hidden, &placement, past, skipped(n + 1))?.0;
            }
            depth = exit;
            let mut row = trunk.len() - skipped(depth);
            let mut kept = vec![hidden.narrow(0, 0, row)?];
            for n in std::mem::take(&mut alive) {
                let states = hidden.narrow(0, row, branches[n].len())?;
                row += branches[n].len();
                let logit = head.logit(&states)?;
                logits[n].push(logit);
                if cuts.get(stage).is_some_and(|&cut| logit >= cut) {
                    alive.push(n);
                    kept.push(states);
                }
            }
            hidden = Tensor::cat(&kept, 0)?;
        }
        Ok(logits)
    }

    #[cfg(test)]
    pub(super) fn last_hidden_state(&self, ids: &[u32]) -> Result<Tensor> {
        let placement = Placement::of_tree(0, ids.len(), std::iter::empty())?;
        let step = |hidden: Tensor, layer: &Layer| layer.forward(&hidden, &placement, None, 0).map(|(next, _)| next);
        Ok(self.layers.iter().try_fold(self.weights.words(ids)?, step)?.get(ids.len() - 1)?)
    }
}

impl Head {
    /// Reads a branch's last hidden state and its mean one.
    fn logit(&self, states: &Tensor) -> candle_core::Result<f32> {
        let normal = candle_nn::ops::rms_norm(states, &Tensor::ones(WIDTH, DType::F32, &Device::Cpu)?, NORM_EPSILON)?;
        let features = Tensor::cat(&[normal.get(normal.dim(0)? - 1)?, normal.mean(0)?], 0)?;
        Ok((features * &self.weight)?.sum_all()?.to_scalar::<f32>()? + self.bias)
    }
}
