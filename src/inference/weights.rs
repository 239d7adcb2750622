//! A tuned model's weights. They are either merged from its base and our adapter as they are read,
//! or were prepared from those as int8.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use candle_core::{DType, Device, Tensor};
use indicatif::ProgressBar;
use oncue_kernels::{Int8Matrix, PackedWeights, QuantizedWeights};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use crate::backend::Backend;
use crate::layout::Layout;
use crate::linear::{Linear, PostOp, PreOp, WeightMatrix};
use crate::models::{Model, Models, TOKENIZER, WEIGHTS};
use crate::q8::Q8Matrix;
use crate::tensor_file::{TensorFile, TensorWriter};

type Adapter = HashMap<String, Tensor>;

pub struct Weights {
    pub backend: Backend,
    folder: PathBuf,
    file: TensorFile,
    layout: Layout,
    /// This is present when `file` is the base model.
    adapter: Option<Adapter>,
}

impl Weights {
    pub fn prepared(models: &Models, model: Model, backend: Backend) -> Result<Self> {
        Self::open(models.prepared_dir(model), model, backend)
    }

    /// Opens the base model, whose weights then come as f32 on the CPU, with the adapter added.
    pub fn merged(models: &Models, model: Model) -> Result<Self> {
        let adapter = candle_core::safetensors::load_buffer(model.adapter(), &Device::Cpu)?;
        let base = Self::open(models.base_dir(model), model, Backend::candle_on_cpu())?;
        Ok(Self {
            adapter: Some(adapter),
            ..base
        })
    }

    /// Returns the tokenizer, without whatever padding and truncation its file asks for.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let path = self.folder.join(TOKENIZER);
        let mut tokenizer = Tokenizer::from_file(&path)
            .map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
        tokenizer.with_padding(None);
        tokenizer.with_truncation(None).map_err(Error::msg)?;
        // A text that spells out a special token is still only text.
        tokenizer.set_encode_special_tokens(true);
        Ok(tokenizer)
    }

    /// Reads the tokens' embeddings. The table stays on disk, because a pass needs little of it.
    pub fn token_embeddings(&self, tokens: &[u32]) -> Result<Tensor> {
        let rows = self.file.rows(self.layout.token_embeddings, tokens)?;
        Ok(rows.to_device(self.backend.device())?)
    }

    /// Loads a tensor that is not quantized.
    pub fn float(&self, name: &str) -> Result<Tensor> {
        let Some(adapter) = &self.adapter else {
            return Ok(self.file.tensor(name)?.to_device(self.backend.device())?);
        };
        let sources = self.layout.floats.get(name);
        let sources = sources.with_context(|| format!("the model has no tensor named {name}"))?;
        if sources.is_empty() {
            return adapter_tensor(adapter, name);
        }
        self.stack(sources)
    }

    /// Loads a projection, with its bias if it has one.
    pub fn linear(&self, name: &str, pre_op: PreOp) -> Result<Linear> {
        let bias = format!("{name}.bias");
        let post_op = if self.layout.floats.contains_key(&bias) {
            PostOp::Bias(self.float(&bias)?)
        } else {
            PostOp::None
        };
        self.projection(name, pre_op, post_op)
    }

    pub fn gated_linear(&self, name: &str, pre_op: PreOp) -> Result<Linear> {
        self.projection(name, pre_op, PostOp::Gate)
    }

    /// Calls `load` with each index up to `count`. The int8 backend does so on all threads.
    pub fn load_layers<T: Send>(
        &self,
        count: usize,
        load: impl Fn(usize) -> Result<T> + Send + Sync,
    ) -> Result<Vec<T>> {
        match self.backend {
            Backend::Int8(_) => (0..count).into_par_iter().map(load).collect(),
            Backend::Candle(_) => self.backend.load(|| (0..count).map(load).collect()),
        }
    }

    /// Writes merged weights into `folder`, in the form that `prepared` reads on any CPU.
    /// It holds only one matrix at a time, and `bar` counts them.
    pub fn quantize_into(&self, folder: &Path, bar: &ProgressBar) -> Result<()> {
        let adapter = self
            .adapter
            .as_ref()
            .context("the weights are prepared already")?;
        let mut writer = TensorWriter::create(&folder.join(WEIGHTS))?;
        bar.set_length(self.layout.matrices.len() as u64);

        // The matrices come first, so that each starts at the start of a cache line.
        for (name, matrix) in &self.layout.matrices {
            let [outputs, inputs] = matrix.dimensions;
            let values = self
                .merged_matrix(adapter, name)?
                .flatten_all()?
                .to_vec1()?;
            let quantized = QuantizedWeights::from_floats(&values, inputs);
            let PackedWeights { bytes, scales, .. } =
                PackedWeights::pack(&quantized, matrix.order)?;

            writer.add(
                name,
                &Tensor::from_vec(bytes, (outputs, inputs), &Device::Cpu)?,
            )?;
            writer.add(&scales_name(name), &Tensor::new(scales, &Device::Cpu)?)?;
            bar.inc(1);
        }
        for name in self.layout.floats.keys() {
            writer.add(name, &self.float(name)?)?;
        }
        let embeddings_name = self.layout.token_embeddings;
        let embeddings = self.file.tensor(embeddings_name)?.to_dtype(DType::F16)?;
        writer.add(embeddings_name, &embeddings)?;
        writer.finish()?;

        std::fs::copy(self.folder.join(TOKENIZER), folder.join(TOKENIZER))?;
        Ok(())
    }

    fn open(folder: PathBuf, model: Model, backend: Backend) -> Result<Self> {
        Ok(Self {
            backend,
            file: TensorFile::open(&folder.join(WEIGHTS))?,
            folder,
            layout: Layout::of(model.shape()),
            adapter: None,
        })
    }

    fn projection(&self, name: &str, pre_op: PreOp, post_op: PostOp) -> Result<Linear> {
        let matrix = match &self.adapter {
            Some(adapter) => WeightMatrix::Float(self.merged_matrix(adapter, name)?),
            None => self.quantized_matrix(name)?,
        };
        Ok(Linear {
            pre_op,
            matrix,
            post_op,
        })
    }

    fn quantized_matrix(&self, name: &str) -> Result<WeightMatrix> {
        let scales = self.file.tensor(&scales_name(name))?.to_vec1()?;
        let order = self.layout.matrix(name)?.order;
        let weights = self.file.map_matrix(name, scales, order)?;
        Ok(match &self.backend {
            Backend::Int8(kernel) => WeightMatrix::Int8(Int8Matrix::new(weights, *kernel)?),
            Backend::Candle(device) => {
                WeightMatrix::Q8(Q8Matrix::new(&weights.unpack(), device.raw())?)
            }
        })
    }

    fn merged_matrix(&self, adapter: &Adapter, name: &str) -> Result<Tensor> {
        let layout = self.layout.matrix(name)?;
        let base = self.stack(&layout.sources)?;
        ensure!(
            base.dims() == layout.dimensions,
            "{name} has the shape {:?}, but the manifest says {:?}",
            base.dims(),
            layout.dimensions
        );

        let up_name = format!("{name}.up");
        if !adapter.contains_key(&up_name) {
            return Ok(base);
        }
        let up = adapter_tensor(adapter, &up_name)?;
        let down = adapter_tensor(adapter, &format!("{name}.down"))?;
        Ok((base + up.matmul(&down)?)?)
    }

    /// Returns the base tensors as one f32 tensor, with the rows of each in turn.
    fn stack(&self, sources: &[String]) -> Result<Tensor> {
        let parts = sources.iter().map(|source| self.file.tensor(source));
        let stacked = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
        Ok(stacked.to_dtype(DType::F32)?)
    }
}

fn adapter_tensor(adapter: &Adapter, name: &str) -> Result<Tensor> {
    let tensor = adapter.get(name);
    let tensor = tensor.with_context(|| format!("the adapter has no tensor named {name}"))?;
    Ok(tensor.to_dtype(DType::F32)?)
}

fn scales_name(matrix: &str) -> String {
    format!("{matrix}.scales")
}
