//! One forward pass of a judge. It runs the layers up to each head in turn, and there drops the
//! branches that score too low.

use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::Tensor;

use super::head::{ClassificationHead, pool};
use super::prefix::{Segment, States};
use super::{Interrupted, Judge};
use crate::decoder::{DecoderLayer, TokenTree, TreeGeometry};

pub struct Pass<'a> {
    judge: &'a Judge,
    layers: &'a [DecoderLayer],
    /// An earlier segment has been read at least as deep as a later one.
    prefix: &'a mut [Segment],
    branches: &'a [Branch<'a>],
    /// These are the indexes of the branches that no head has ended.
    live_branches: Vec<usize>,
    /// This has the rows of each live branch.
    hidden: Tensor,
    output: PassOutput,
}

/// One condition of a pass.
pub struct Branch<'a> {
    pub tokens: Vec<u32>,
    /// The branch ends at the first early head whose logit is under the one given here.
    pub min_logits: &'a [f32],
}

pub struct PassOutput {
    /// Each branch has the logit of each head that it reached.
    pub logits: Vec<Vec<f32>>,
    /// Each branch has the state that the last of those heads read.
    pub states: Vec<Vec<f32>>,
    /// This counts one for each token in each layer that it went through.
    pub token_layers: usize,
}

impl<'a> Pass<'a> {
    pub fn new(
        judge: &'a Judge,
        prefix: &'a mut [Segment],
        branches: &'a [Branch<'a>],
    ) -> Result<Self> {
        let tokens = branches.iter().flat_map(|branch| &branch.tokens);
        let tokens: Vec<u32> = tokens.copied().collect();

        Ok(Self {
            judge,
            layers: judge.layers()?,
            prefix,
            branches,
            live_branches: (0..branches.len()).collect(),
            hidden: judge.weights.token_embeddings(&tokens)?,
            output: PassOutput {
                logits: vec![Vec::new(); branches.len()],
                states: vec![Vec::new(); branches.len()],
                token_layers: 0,
            },
        })
    }

    /// After an error, the prefix is still fit for another pass.
    pub fn run(mut self) -> Result<PassOutput> {
        let mut depth = 0;
        for (head_index, head) in self.judge.heads.iter().enumerate() {
            let is_last = head.depth == self.layers.len();
            let has_minimum = |&index: &usize| head_index < self.branches[index].min_logits.len();
            let may_end = is_last || self.live_branches.iter().all(has_minimum);

            self.run_layers(depth..head.depth, may_end)?;
            self.score_branches(head)?;
            if is_last || !self.drop_low_branches(head_index)? {
                break;
            }
            depth = head.depth;
        }
        Ok(self.output)
    }

    /// Runs the layers on the branches, together with the segments that they have not read yet.
    ///
    /// If the pass `may_end` there, the last layer makes only the keys and values of those
    /// segments. The rest of its work on them is done if they are ever read further.
    fn run_layers(&mut self, depths: Range<usize>, may_end: bool) -> Result<()> {
        let is_cached = |segment: &Segment| segment.layers_read >= depths.end;
        let first_new = self.prefix.partition_point(is_cached);
        let mut rows = Vec::new();
        for index in first_new..self.prefix.len() {
            rows.push(self.states_at(index, depths.start)?);
            self.prefix[index].kv_cache.truncate(depths.start);
        }
        rows.push(self.hidden.clone());
        let mut hidden = Tensor::cat(&rows, 0)?;

        let length_of = |&index: &usize| self.branches[index].tokens.len();
        let tree = TokenTree {
            cached: token_count(&self.prefix[..first_new]),
            prefix: token_count(&self.prefix[first_new..]),
            branches: self.live_branches.iter().map(length_of).collect(),
        };
        let geometry = self.geometry(&tree)?;
        let (cached, new) = self.prefix.split_at_mut(first_new);

        let prefix_depth = depths.end - usize::from(may_end);
        let mut with_prefix = hidden.clone();
        for depth in depths.clone() {
            ensure!(!(self.judge.should_stop)(), Interrupted);
            self.output.token_layers += hidden.dim(0)?;

            let skipped = if depth < prefix_depth { 0 } else { tree.prefix };
            let kv_caches = kv_caches(cached, depth);
            let output = self.layers[depth].forward(&hidden, &geometry, &kv_caches, skipped)?;
            keep_keys_and_values(new, &output.keys_and_values)?;
            hidden = output.hidden;
            if depth < prefix_depth {
                with_prefix = hidden.clone();
            }
        }

        for (hidden, segment) in split_rows(&with_prefix, new)?.into_iter().zip(new) {
            let depth = prefix_depth;
            segment.states = Some(States { hidden, depth });
            segment.layers_read = depths.end;
        }
        let branch_rows = self.hidden.dim(0)?;
        self.hidden = hidden.narrow(0, hidden.dim(0)? - branch_rows, branch_rows)?;
        Ok(())
    }

    /// Returns a segment's states after `depth` layers, which have made its keys and values.
    fn states_at(&self, index: usize, depth: usize) -> Result<Tensor> {
        let segment = &self.prefix[index];
        let Some(states) = &segment.states else {
            return self.judge.weights.token_embeddings(&segment.tokens);
        };
        if states.depth == depth {
            return Ok(states.hidden.clone());
        }

        let earlier = &self.prefix[..index];
        let geometry = self.geometry(&TokenTree {
            cached: token_count(earlier),
            ..TokenTree::sequence(segment.tokens.len())
        })?;
        let kv_caches = kv_caches(earlier, states.depth);
        let output = self.layers[states.depth].forward(&states.hidden, &geometry, &kv_caches, 0)?;
        Ok(output.hidden)
    }

    fn score_branches(&mut self, head: &ClassificationHead) -> Result<()> {
        let states = self.hidden.to_vec2::<f32>()?;
        let mut row = 0;
        for &index in &self.live_branches {
            let length = self.branches[index].tokens.len();
            let pooled = pool(&states[row..][..length], self.judge.shape.width);
            self.output.logits[index].push(head.logit(&pooled));
            self.output.states[index] = pooled;
            row += length;
        }
        Ok(())
    }

    /// Ends the branches whose logit at this head is under their minimum, and removes their rows.
    /// Returns whether any is left.
    fn drop_low_branches(&mut self, head_index: usize) -> Result<bool> {
        let mut kept_branches = Vec::new();
        let mut kept_rows = Vec::new();
        let mut row = 0;
        for &index in &self.live_branches {
            let branch = &self.branches[index];
            let logit = self.output.logits[index][head_index];
            let min_logit = branch.min_logits.get(head_index);
            if min_logit.is_none_or(|&min_logit| logit >= min_logit) {
                kept_branches.push(index);
                kept_rows.push(self.hidden.narrow(0, row, branch.tokens.len())?);
            }
            row += branch.tokens.len();
        }
        if kept_branches.is_empty() {
            return Ok(false);
        }

        self.live_branches = kept_branches;
        self.hidden = Tensor::cat(&kept_rows, 0)?;
        Ok(true)
    }

    fn geometry(&self, tree: &TokenTree) -> Result<TreeGeometry> {
        tree.geometry(&self.judge.weights.backend, self.judge.shape)
    }
}

fn token_count(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.tokens.len()).sum()
}

fn kv_caches(segments: &[Segment], depth: usize) -> Vec<&Tensor> {
    let of_layer = segments.iter().map(|segment| &segment.kv_cache[depth]);
    of_layer.collect()
}

fn keep_keys_and_values(segments: &mut [Segment], keys_and_values: &Tensor) -> Result<()> {
    let pieces = split_rows(keys_and_values, segments)?;
    for (segment, piece) in segments.iter_mut().zip(pieces) {
        if segment.is_kept {
            // A copy lets the rest of the layer's tensor go.
            segment.kv_cache.push(piece.force_contiguous()?);
        }
    }
    Ok(())
}

/// Returns each segment's share of the first rows.
fn split_rows(rows: &Tensor, segments: &[Segment]) -> Result<Vec<Tensor>> {
    let mut pieces = Vec::new();
    let mut row = 0;
    for segment in segments {
        pieces.push(rows.narrow(0, row, segment.tokens.len())?);
        row += segment.tokens.len();
    }
    Ok(pieces)
}
