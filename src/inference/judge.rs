//! The judge: the first layers of SmolLM2-360M-Instruct, tuned to say whether a condition holds.
//!
//! One pass reads the moment as a trunk and every condition as a branch that sees the trunk and
//! itself. Nothing is generated: a head turns each branch into a logit.

use std::collections::VecDeque;

use anyhow::Result;
use candle_core::Tensor;
use tokenizers::Tokenizer;

use super::decoder::{Layer, Placement, WIDTH};
use super::linear::inverse_rms;
use super::weights::{Layout, Weights};

/// The depths that have a head. The last gives the verdict; the others can end a hopeless branch.
pub const EXITS: [usize; 3] = [12, 16, 22];
pub const LAYERS: usize = EXITS[EXITS.len() - 1];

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
    /// The latest requests, newest first.
    requests: VecDeque<Request>,
    /// How many tokens have gone through a layer, summed over layers.
    token_layers: usize,
}

/// The start of a trunk, which many events share. It is read only as deep as some branch has needed.
struct Request {
    ids: Vec<u32>,
    hidden: Tensor,
    /// Its keys and values in each layer so far.
    memories: Vec<Tensor>,
}

struct Head {
    weight: Vec<f32>,
    bias: f32,
}

impl Judge {
    pub(super) fn layout() -> Layout {
        let mut layout = Layout {
            words: "model.embed_tokens.weight",
            ..Layout::default()
        };
        (0..LAYERS).for_each(|n| Layer::add_to(&mut layout, n));
        for depth in EXITS {
            layout.floats.extend(
                ["weight", "bias"].map(|kind| (format!("heads.{depth}.{kind}"), Vec::new())),
            );
        }
        layout
    }

    pub(super) fn new(weights: Weights) -> Result<Self> {
        let head = |depth: &usize| -> Result<Head> {
            let floats = |kind: &str| {
                anyhow::Ok(
                    weights
                        .float(&format!("heads.{depth}.{kind}"))?
                        .to_vec1::<f32>()?,
                )
            };
            Ok(Head {
                weight: floats("weight")?,
                bias: floats("bias")?.iter().sum(),
            })
        };
        let (tokenizer, layers) = rayon::join(
            || weights.tokenizer(),
            || weights.layers(LAYERS, |n| Layer::new(&weights, n)),
        );
        let heads = EXITS.iter().map(head).collect::<Result<_>>()?;
        Ok(Self {
            tokenizer: tokenizer?,
            layers: layers?,
            heads,
            requests: VecDeque::new(),
            token_layers: 0,
            weights,
        })
    }

    /// The last head's logit for each condition.
    pub fn verdicts<const N: usize>(
        &mut self,
        request: &str,
        event: &str,
        conditions: [&str; N],
    ) -> Result<[f32; N]> {
        let logits = self.judge(request, event, &conditions, &[[]; N])?;
        Ok(std::array::from_fn(|n| logits[n][EXITS.len() - 1]))
    }

    /// For each condition, the logit of each head that it reached before its own cuts ended it.
    pub fn judge(
        &mut self,
        request: &str,
        event: &str,
        conditions: &[&str],
        min_logits: &[impl AsRef<[f32]>],
    ) -> Result<Vec<Vec<f32>>> {
        let cuts: &[&[f32]] = &min_logits.iter().map(AsRef::as_ref).collect::<Vec<_>>();
        let ids = [vec![START_TOKEN], self.encode(request, MAX_PART_TOKENS)?].concat();
        let trunk = self.encode(event, MAX_PART_TOKENS)?;
        let branches = conditions
            .iter()
            .map(|condition| self.branch(condition))
            .collect::<Result<Vec<_>>>()?;
        self.weights.backend.clone().run(|| {
            let known = self.requests.iter().position(|request| request.ids == ids);
            let mut request = match known.and_then(|at| self.requests.remove(at)) {
                Some(request) => request,
                None => Request {
                    hidden: self.weights.words(&ids)?,
                    ids,
                    memories: Vec::new(),
                },
            };
            let logits = self.pass(Some(&mut request), &trunk, &branches, cuts)?;
            self.requests.truncate(CACHED_REQUESTS - 1);
            self.requests.push_front(request);
            Ok(logits)
        })
    }

    /// One whole pass over given tokens, with nothing cached.
    pub fn judge_tokens(&mut self, trunk: &[u32], branches: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        self.weights
            .backend
            .clone()
            .run(|| self.pass(None, trunk, branches, &vec![[].as_slice(); branches.len()]))
    }

    /// What a head would read of `branch` after `trunk`, for heads other than these.
    pub fn read(&self, trunk: &str, branch: &str) -> Result<Vec<f32>> {
        let trunk = [vec![START_TOKEN], self.encode(trunk, MAX_PART_TOKENS)?].concat();
        let ids = [trunk.as_slice(), &self.encode(branch, MAX_PART_TOKENS)?].concat();
        Ok(summary(
            &self
                .weights
                .backend
                .run(|| self.hidden_states(&ids))?
                .to_vec2::<f32>()?[trunk.len()..],
        ))
    }

    pub(super) fn hidden_states(&self, ids: &[u32]) -> Result<Tensor> {
        let placement =
            Placement::of_tree(&self.weights.backend, 0, ids.len(), std::iter::empty())?;
        let step = |hidden: Tensor, layer: &Layer| {
            layer
                .forward(&hidden, &placement, None, 0)
                .map(|(next, _)| next)
        };
        Ok(self
            .layers
            .iter()
            .try_fold(self.weights.words(ids)?, step)?)
    }

    /// How many logits a condition gets if no early head ends it. The last is the verdict.
    pub fn head_count(&self) -> usize {
        self.heads.len()
    }

    /// The work done so far, in tokens through all layers.
    pub fn tokens_read(&self) -> f64 {
        self.token_layers as f64 / LAYERS as f64
    }

    /// The text's tokens, less its middle if there are more than `most`.
    pub(super) fn encode(&self, text: &str, most: usize) -> Result<Vec<u32>> {
        let mut ids = self
            .tokenizer
            .encode_fast(text, false)
            .map_err(anyhow::Error::msg)?
            .get_ids()
            .to_vec();
        if ids.len() > most {
            ids.drain(most / 2..ids.len() - most / 2);
        }
        Ok(ids)
    }

    pub(super) fn branch(&self, condition: &str) -> Result<Vec<u32>> {
        Ok([
            self.encode(&format!(" {condition}"), MAX_CONDITION_TOKENS)?,
            self.encode("?", 2)?,
        ]
        .concat())
    }

    fn pass(
        &mut self,
        mut request: Option<&mut Request>,
        trunk: &[u32],
        branches: &[Vec<u32>],
        cuts: &[&[f32]],
    ) -> Result<Vec<Vec<f32>>> {
        let mut logits = vec![Vec::new(); branches.len()];
        let mut alive: Vec<usize> = (0..branches.len()).collect();
        let mut hidden = self.weights.words(&[trunk, &branches.concat()].concat())?;
        let (cached, mut depth) = (request.as_ref().map_or(0, |request| request.ids.len()), 0);
        for (stage, (exit, head)) in EXITS.into_iter().zip(&self.heads).enumerate() {
            let (backend, lengths) = (
                &self.weights.backend,
                alive.iter().map(|&n| branches[n].len()),
            );
            let placement = Placement::of_tree(backend, cached, trunk.len(), lengths)?;
            let behind = request
                .as_ref()
                .is_some_and(|request| request.memories.len() < exit);
            let start = behind
                .then(|| Placement::of_tree(backend, 0, cached, std::iter::empty()))
                .transpose()?;
            // Of what comes before the branches, the last layer needs only the keys and values.
            let skipped = |depth, tokens| if depth == LAYERS { tokens } else { 0 };
            for (n, layer) in self.layers.iter().enumerate().take(exit).skip(depth) {
                if let (Some(request), Some(start)) = (&mut request, &start) {
                    let (next, memory) =
                        layer.forward(&request.hidden, start, None, skipped(n + 1, cached - 1))?;
                    request.hidden = next;
                    request.memories.push(memory.contiguous()?);
                    self.token_layers += cached;
                }
                self.token_layers += hidden.dim(0)?;
                let past = request.as_ref().map(|request| &request.memories[n]);
                hidden = layer
                    .forward(&hidden, &placement, past, skipped(n + 1, trunk.len()))?
                    .0;
            }
            depth = exit;
            let first = trunk.len() - skipped(depth, trunk.len());
            let states = hidden
                .narrow(0, first, hidden.dim(0)? - first)?
                .to_vec2::<f32>()?;
            let (mut kept, mut row) = (vec![hidden.narrow(0, 0, first)?], 0);
            for n in std::mem::take(&mut alive) {
                let logit = head.logit(&states[row..][..branches[n].len()]);
                logits[n].push(logit);
                if exit < LAYERS && cuts[n].get(stage).is_none_or(|&cut| logit >= cut) {
                    alive.push(n);
                    kept.push(hidden.narrow(0, first + row, branches[n].len())?);
                }
                row += branches[n].len();
            }
            if alive.is_empty() {
                break;
            }
            hidden = Tensor::cat(&kept, 0)?;
        }
        Ok(logits)
    }
}

impl Head {
    fn logit(&self, states: &[Vec<f32>]) -> f32 {
        summary(states)
            .iter()
            .zip(&self.weight)
            .map(|(value, weight)| value * weight)
            .sum::<f32>()
            + self.bias
    }
}

/// A branch's last hidden state and its mean one, each state normalised.
fn summary(states: &[Vec<f32>]) -> Vec<f32> {
    let mut both = vec![0.0; 2 * WIDTH];
    let (last, mean) = both.split_at_mut(WIDTH);
    for state in states {
        let scale = inverse_rms(state);
        for ((last, mean), value) in last.iter_mut().zip(mean.iter_mut()).zip(state) {
            *last = value * scale;
            *mean += *last / states.len() as f32;
        }
    }
    both
}
