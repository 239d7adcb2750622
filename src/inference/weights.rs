//! A tuned model's weights: merged from its base and our adapter, or prepared from those as int8.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::backend::Backend;
use super::linear::{Blocks, Intake, Linear, Product};
use super::tensor_file::TensorFile;
use crate::models::{Model, TOKENIZER, WEIGHTS};
use oncue_kernels::{Int8Matrix, Rows};

/// Our names for a model's tensors, each with the base tensors that are stacked to make it.
#[derive(Default)]
pub struct Layout {
    /// The table of word vectors, which keeps its name.
    pub words: &'static str,
    /// Quantized, after the adapter's `NAME.up @ NAME.down` is added.
    pub matrices: HashMap<String, Vec<String>>,
    /// Kept as f32. One that names no base tensor is the adapter's own.
    pub floats: HashMap<String, Vec<String>>,
}

pub struct Weights {
    folder: PathBuf,
    file: TensorFile,
    layout: Layout,
    pub backend: Backend,
    /// Present when `file` is the base model, which is then merged as it is read.
    adapter: Option<HashMap<String, Tensor>>,
}

impl Weights {
    pub fn prepared(folder: &Path, layout: Layout, backend: Backend) -> Result<Self> {
        let file = TensorFile::open(&folder.join(WEIGHTS))?;
        Ok(Self {
            folder: folder.to_owned(),
            file,
            layout,
            backend,
            adapter: None,
        })
    }

    pub fn merged(base: &Path, model: Model, layout: Layout) -> Result<Self> {
        let adapter = candle_core::safetensors::load_buffer(model.adapter(), &Device::Cpu)?;
        Ok(Self {
            adapter: Some(adapter),
            ..Self::prepared(base, layout, Backend::Candle(Device::Cpu))?
        })
    }

    /// The tokenizer, without whatever padding and truncation its file asks for.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let path = self.folder.join(TOKENIZER);
        let mut tokenizer = Tokenizer::from_file(&path)
            .map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(anyhow::Error::msg)?;
        // A text that spells out a special token is still only text.
        tokenizer.set_encode_special_tokens(true);
        Ok(tokenizer)
    }

    pub fn words(&self, ids: &[u32]) -> Result<Tensor> {
        Ok(self
            .file
            .rows(self.layout.words, ids)?
            .to_device(self.backend.device())?)
    }

    /// With its bias, if the layout has one.
    pub fn linear(&self, name: &str, intake: Intake) -> Result<Linear> {
        self.projection(name, intake, false)
    }

    pub fn gated(&self, name: &str, intake: Intake) -> Result<Linear> {
        self.projection(name, intake, true)
    }

    fn projection(&self, name: &str, intake: Intake, is_gated: bool) -> Result<Linear> {
        let rows = || -> Result<Rows> {
            Ok(Rows {
                bytes: self.file.bytes(name)?,
                scales: self.file.tensor(&format!("{name}.scales"))?.to_vec1()?,
            })
        };
        let product = match &self.backend {
            _ if self.adapter.is_some() => Product::Float(self.float(name)?),
            Backend::Int8(kernel) if is_gated => {
                Product::Int8(Int8Matrix::gated(rows()?, *kernel)?)
            }
            Backend::Int8(kernel) => Product::Int8(Int8Matrix::new(rows()?, *kernel)?),
            Backend::Candle(device) => Product::Blocks(Blocks::new(&rows()?, device)?),
        };
        let bias =
            Some(format!("{name}.bias")).filter(|bias| self.layout.floats.contains_key(bias));
        Ok(Linear {
            intake,
            product,
            is_gated,
            bias: bias.map(|bias| self.float(&bias)).transpose()?,
        })
    }

    /// Loads `count` layers: on the CPU, on all threads.
    pub fn layers<T: Send>(
        &self,
        count: usize,
        load: impl Fn(usize) -> Result<T> + Send + Sync,
    ) -> Result<Vec<T>> {
        match self.backend {
            Backend::Int8(_) => (0..count).into_par_iter().map(load).collect(),
            Backend::Candle(_) => self.backend.run(|| (0..count).map(load).collect()),
        }
    }

    pub fn float(&self, name: &str) -> Result<Tensor> {
        let Some(adapter) = &self.adapter else {
            return Ok(self.file.tensor(name)?.to_device(self.backend.device())?);
        };
        let tuned = |name: &str| {
            adapter
                .get(name)
                .map(|tensor| tensor.to_dtype(DType::F32))
                .transpose()
        };
        let sources = self
            .layout
            .matrices
            .get(name)
            .or(self.layout.floats.get(name));
        let sources = sources.with_context(|| format!("the model has no tensor named {name}"))?;
        if sources.is_empty() {
            return tuned(name)?.with_context(|| format!("the adapter has no tensor named {name}"));
        }
        let parts = sources
            .iter()
            .map(|source| self.file.tensor(source))
            .collect::<Result<Vec<_>>>()?;
        let base = Tensor::cat(&parts, 0)?.to_dtype(DType::F32)?;
        Ok(
            match (
                tuned(&format!("{name}.up"))?,
                tuned(&format!("{name}.down"))?,
            ) {
                (Some(up), Some(down)) => (base + up.matmul(&down)?)?,
                _ => base,
            },
        )
    }

    /// Writes merged weights into `folder` in the form that `prepared` reads, on any CPU.
    pub fn quantize_into(&self, folder: &Path, progress: &dyn Fn(usize, usize)) -> Result<()> {
        let words = self.layout.words;
        let mut tensors = HashMap::from([(
            words.to_owned(),
            self.file.tensor(words)?.to_dtype(DType::F16)?,
        )]);
        for name in self.layout.floats.keys() {
            tensors.insert(name.clone(), self.float(name)?);
        }
        for (done, name) in self.layout.matrices.keys().enumerate() {
            let matrix = self.float(name)?;
            let rows = Rows::of_weights(&matrix.flatten_all()?.to_vec1()?, matrix.dim(1)?);
            tensors.insert(
                name.clone(),
                Tensor::from_vec(rows.bytes, matrix.shape(), &Device::Cpu)?,
            );
            tensors.insert(
                format!("{name}.scales"),
                Tensor::new(rows.scales, &Device::Cpu)?,
            );
            progress(done + 1, self.layout.matrices.len());
        }
        candle_core::safetensors::save(&tensors, folder.join(WEIGHTS))?;
        std::fs::copy(self.folder.join(TOKENIZER), folder.join(TOKENIZER))?;
        Ok(())
    }
}
