//! Reads and writes safetensors files one tensor at a time.
//!
//! A model is never held whole. Only packed matrices are mapped, since a pass reads all of those.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use oncue_kernels::{OutputOrder, PackedWeights};
use safetensors::View;
use safetensors::tensor::{Metadata, TensorInfo};

/// A file starts with the length of its header, in this many bytes.
const LENGTH_BYTES: u64 = 8;
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// The writer leaves this much space for the header, which is enough for about 600 tensors. The
/// data then start at the start of a page.
const RESERVED_HEADER_BYTES: u64 = (1 << 16) - LENGTH_BYTES;

pub struct TensorFile {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read_header(path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn map_matrix(
        &self,
        name: &str,
        scales: Vec<f32>,
        order: OutputOrder,
    ) -> Result<PackedWeights> {
        let (start, end) = self.info(name)?.data_offsets;
        let range = self.data_start + start as u64..self.data_start + end as u64;
        PackedWeights::map(&self.file, range, scales, order)
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let (start, end) = self.info(name)?.data_offsets;
        let mut bytes = vec![0; end - start];
        self.read_data(&mut bytes, start)?;
        Ok(bytes)
    }

    /// Returns the tensor in the type in which it is stored.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let info = self.info(name)?;
        let dtype = info.dtype.try_into()?;
        let bytes = self.bytes(name)?;
        Ok(Tensor::from_raw_buffer(
            &bytes,
            dtype,
            &info.shape,
            &Device::Cpu,
        )?)
    }

    /// Returns the tokens' rows of a table of embeddings, as f32.
    pub fn rows(&self, name: &str, tokens: &[u32]) -> Result<Tensor> {
        let info = self.info(name)?;
        let (start, end) = info.data_offsets;
        let vocabulary = info.shape[0];
        let row_bytes = (end - start) / vocabulary;

        let mut bytes = vec![0; tokens.len() * row_bytes];
        for (row, &token) in bytes.chunks_mut(row_bytes).zip(tokens) {
            let token = token as usize;
            ensure!(
                token < vocabulary,
                "token {token} is outside the model's vocabulary"
            );
            self.read_data(row, start + token * row_bytes)?;
        }

        let shape = [tokens.len(), info.shape[1]];
        let rows = Tensor::from_raw_buffer(&bytes, info.dtype.try_into()?, &shape, &Device::Cpu)?;
        Ok(rows.to_dtype(DType::F32)?)
    }

    fn read_header(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let mut length = [0; LENGTH_BYTES as usize];
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_HEADER_BYTES, "it is not a safetensors file");

        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, LENGTH_BYTES)?;
        Ok(Self {
            file,
            header: serde_json::from_slice(&header)?,
            data_start: LENGTH_BYTES + length,
        })
    }

    fn read_data(&self, buffer: &mut [u8], offset: usize) -> std::io::Result<()> {
        let position = self.data_start + offset as u64;
        self.file.read_exact_at(buffer, position)
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let info = self.header.info(name);
        info.with_context(|| format!("the model has no tensor named {name}"))
    }
}

/// Writes each tensor as it comes, and the header last. The `safetensors` crate's own writer needs
/// all tensors at once.
pub struct TensorWriter {
    file: BufWriter<File>,
    tensors: Vec<(String, TensorInfo)>,
    data_bytes: usize,
}

impl TensorWriter {
    pub fn create(path: &Path) -> Result<Self> {
        let mut file = BufWriter::new(File::create(path)?);
        file.seek(SeekFrom::Start(LENGTH_BYTES + RESERVED_HEADER_BYTES))?;
        Ok(Self {
            file,
            tensors: Vec::new(),
            data_bytes: 0,
        })
    }

    pub fn add(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        let bytes = View::data(tensor);
        self.file.write_all(&bytes)?;

        let info = TensorInfo {
            dtype: View::dtype(tensor),
            shape: tensor.dims().to_vec(),
            data_offsets: (self.data_bytes, self.data_bytes + bytes.len()),
        };
        self.tensors.push((name.to_owned(), info));
        self.data_bytes += bytes.len();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let mut header = serde_json::to_vec(&Metadata::new(None, self.tensors)?)?;
        let reserved = RESERVED_HEADER_BYTES as usize;
        ensure!(header.len() <= reserved, "the model has too many tensors");
        // The format allows spaces after the header's JSON.
        header.resize(reserved, b' ');

        self.file.rewind()?;
        self.file.write_all(&RESERVED_HEADER_BYTES.to_le_bytes())?;
        self.file.write_all(&header)?;
        Ok(self.file.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    const TABLE: [[f32; 2]; 3] = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];

    fn written() -> Result<NamedTempFile> {
        let file = NamedTempFile::new()?;
        let mut writer = TensorWriter::create(file.path())?;
        writer.add("bytes", &Tensor::new(&[7u8, 8, 9, 10], &Device::Cpu)?)?;
        writer.add("table", &Tensor::new(&TABLE, &Device::Cpu)?)?;
        writer.finish()?;
        Ok(file)
    }

    #[test]
    fn candle_reads_what_the_writer_wrote() -> Result<()> {
        let tensors = candle_core::safetensors::load(written()?.path(), &Device::Cpu)?;
        assert_eq!(tensors["table"].to_vec2::<f32>()?, TABLE);
        Ok(())
    }

    #[test]
    fn rows_come_in_the_order_of_their_tokens() -> Result<()> {
        let rows = TensorFile::open(written()?.path())?.rows("table", &[2, 0])?;
        assert_eq!(rows.to_vec2::<f32>()?, [TABLE[2], TABLE[0]]);
        Ok(())
    }

    #[test]
    fn a_token_outside_the_table_is_an_error() -> Result<()> {
        let file = TensorFile::open(written()?.path())?;
        let error = file.rows("table", &[3]).unwrap_err();
        assert!(error.to_string().contains("token 3 is outside"), "{error}");
        Ok(())
    }
}
