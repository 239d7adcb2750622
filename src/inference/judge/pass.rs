//! One forward pass of a judge. It runs the layers up to each head in turn, and there drops the
//! branches that score too low.

use anyhow::{Result, ensure};
use candle_core::Tensor;

use super::head::{ClassificationHead, pool};
use super::{Interrupted, Judge};
use crate::decoder::{TokenTree, TreeGeometry};

pub struct Pass<'a> {
    judge: &'a Judge,
    request: Option<&'a mut CachedRequest>,
    branches: &'a [Branch<'a>],
    /// These are the indexes of the branches that no head has ended.
    live_branches: Vec<usize>,
    /// This has the rows of the prefix, and then those of each live branch.
    hidden: Tensor,
    prefix_rows: usize,
    /// `hidden` has gone through this many layers.
    depth: usize,
    output: PassOutput,
}

/// One condition of a pass.
pub struct Branch<'a> {
    pub tokens: Vec<u32>,
    /// The branch ends at the first early head whose logit is under the one given here.
    pub min_logits: &'a [f32],
}

/// The start of a prefix, which many events share. It is read only as deep as a pass has needed.
pub struct CachedRequest {
    pub tokens: Vec<u32>,
    /// These are its states after the layers that have read it.
    pub hidden: Tensor,
    /// These are its keys and values in each of those layers.
    pub kv_cache: Vec<Tensor>,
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
    /// `prefix` holds the tokens between the request and the branches.
    pub fn new(
        judge: &'a Judge,
        request: Option<&'a mut CachedRequest>,
        prefix: &[u32],
        branches: &'a [Branch<'a>],
    ) -> Result<Self> {
        let mut tokens = prefix.to_vec();
        for branch in branches {
            tokens.extend(&branch.tokens);
        }

        Ok(Self {
            judge,
            request,
            branches,
            live_branches: (0..branches.len()).collect(),
            hidden: judge.weights.token_embeddings(&tokens)?,
            prefix_rows: prefix.len(),
            depth: 0,
            output: PassOutput {
                logits: vec![Vec::new(); branches.len()],
                states: vec![Vec::new(); branches.len()],
                token_layers: 0,
            },
        })
    }

    pub fn run(mut self) -> Result<PassOutput> {
        for (head_index, head) in self.judge.heads.iter().enumerate() {
            self.run_layers_up_to(head.depth)?;
            self.score_branches(head)?;
            if self.depth == self.judge.layers.len() {
                break;
            }

            self.drop_low_branches(head_index)?;
            if self.live_branches.is_empty() {
                break;
            }
        }
        Ok(self.output)
    }

    fn run_layers_up_to(&mut self, depth: usize) -> Result<()> {
        let geometry = self.geometry(&self.tree())?;
        let request_geometry = match &self.request {
            Some(request) if request.kv_cache.len() < depth => {
                Some(self.geometry(&TokenTree::sequence(request.tokens.len()))?)
            }
            _ => None,
        };

        while self.depth < depth {
            ensure!(!(self.judge.should_stop)(), Interrupted);
            // The request goes just ahead of the rest, while the layer is in the CPU's cache.
            if let Some(request_geometry) = &request_geometry {
                self.run_layer_on_request(request_geometry)?;
            }
            self.run_layer(&geometry)?;
            self.depth += 1;
        }
        Ok(())
    }

    fn run_layer_on_request(&mut self, geometry: &TreeGeometry) -> Result<()> {
        let is_last_layer = self.is_at_last_layer();
        let Some(request) = &mut self.request else {
            return Ok(());
        };
        // Nothing reads the request's last states, but a layer must compute at least one.
        let tokens = request.tokens.len();
        let skipped = if is_last_layer { tokens - 1 } else { 0 };

        let layer = &self.judge.layers[self.depth];
        let output = layer.forward(&request.hidden, geometry, None, skipped)?;
        request.hidden = output.hidden;
        request.kv_cache.push(output.keys_and_values.contiguous()?);
        self.output.token_layers += tokens;
        Ok(())
    }

    fn run_layer(&mut self, geometry: &TreeGeometry) -> Result<()> {
        // Of the prefix, the last layer needs only the keys and values.
        let is_last_layer = self.is_at_last_layer();
        let skipped = if is_last_layer { self.prefix_rows } else { 0 };
        let request = self.request.as_ref();
        let kv_cache = request.map(|request| &request.kv_cache[self.depth]);

        let layer = &self.judge.layers[self.depth];
        let output = layer.forward(&self.hidden, geometry, kv_cache, skipped)?;
        self.output.token_layers += self.hidden.dim(0)?;
        self.hidden = output.hidden;
        self.prefix_rows -= skipped;
        Ok(())
    }

    fn score_branches(&mut self, head: &ClassificationHead) -> Result<()> {
        let branch_rows = self.hidden.dim(0)? - self.prefix_rows;
        let states = self.hidden.narrow(0, self.prefix_rows, branch_rows)?;
        let states = states.to_vec2::<f32>()?;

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
    fn drop_low_branches(&mut self, head_index: usize) -> Result<()> {
        let mut kept_branches = Vec::new();
        let mut kept_rows = vec![self.hidden.narrow(0, 0, self.prefix_rows)?];
        let mut row = self.prefix_rows;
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

        self.live_branches = kept_branches;
        self.hidden = Tensor::cat(&kept_rows, 0)?;
        Ok(())
    }

    fn tree(&self) -> TokenTree {
        let request = self.request.as_ref();
        let length_of = |&index: &usize| self.branches[index].tokens.len();
        TokenTree {
            cached: request.map_or(0, |request| request.tokens.len()),
            prefix: self.prefix_rows,
            branches: self.live_branches.iter().map(length_of).collect(),
        }
    }

    fn geometry(&self, tree: &TokenTree) -> Result<TreeGeometry> {
        tree.geometry(&self.judge.weights.backend, self.judge.shape)
    }

    fn is_at_last_layer(&self) -> bool {
        self.depth + 1 == self.judge.layers.len()
    }
}
