//! Reads a safetensors file piece by piece. Mapping it would count all of it as our memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};

const MAX_HEADER_BYTES: u64 = 1 << 20;

pub struct TensorFile {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            let file = File::open(path)?;
            let mut length = [0; 8];
            file.read_exact_at(&mut length, 0)?;
            let length = u64::from_le_bytes(length);
            ensure!(length <= MAX_HEADER_BYTES, "it is not a safetensors file");
            let mut header = vec![0; length as usize];
            file.read_exact_at(&mut header, 8)?;
            Ok(Self {
                file,
                header: serde_json::from_slice(&header)?,
                data_start: 8 + length,
            })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let (start, end) = self.info(name)?.data_offsets;
        let mut bytes = vec![0; end - start];
        self.file
            .read_exact_at(&mut bytes, self.data_start + start as u64)?;
        Ok(bytes)
    }

    /// The tensor in the type that it is stored in.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let info = self.info(name)?;
        Ok(Tensor::from_raw_buffer(
            &self.bytes(name)?,
            info.dtype.try_into()?,
            &info.shape,
            &Device::Cpu,
        )?)
    }

    /// Some rows of a table, as f32.
    pub fn rows(&self, name: &str, ids: &[u32]) -> Result<Tensor> {
        let info = self.info(name)?;
        let (dtype, (start, end)): (DType, _) = (info.dtype.try_into()?, info.data_offsets);
        let row_bytes = (end - start) / info.shape[0];
        let mut bytes = vec![0; ids.len() * row_bytes];
        for (row, &id) in bytes.chunks_mut(row_bytes).zip(ids) {
            ensure!(
                (id as usize) < info.shape[0],
                "token {id} is outside the model's vocabulary"
            );
            self.file.read_exact_at(
                row,
                self.data_start + (start + id as usize * row_bytes) as u64,
            )?;
        }
        Ok(
            Tensor::from_raw_buffer(&bytes, dtype, &[ids.len(), info.shape[1]], &Device::Cpu)?
                .to_dtype(DType::F32)?,
        )
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.header
            .info(name)
            .with_context(|| format!("the model has no tensor named {name}"))
    }
}
