//! Our int8 weights in candle's Q8_0 format, which any device can multiply.

use anyhow::Result;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{DType, Device, Module, Tensor};
use oncue_kernels::{BLOCK, QuantizedWeights};

const FORMAT: GgmlDType = GgmlDType::Q8_0;

pub struct Q8Matrix {
    weights: QMatMul,
    /// The weights are stored rotated, so their inputs must be rotated too.
    rotation: Tensor,
}

impl Q8Matrix {
    /// The blocks are built from bytes, because quantizing on a GPU leaves unset the padding that
    /// CUDA reads at a width of 960.
    pub fn new(weights: &QuantizedWeights, device: &Device) -> Result<Self> {
        let outputs = weights.scales.len();
        let inputs = weights.inputs()?;

        let scales = Tensor::new(weights.scales.as_slice(), &Device::Cpu)?.to_dtype(DType::F16)?;
        let mut scale_bytes = Vec::new();
        scales.write_bytes(&mut scale_bytes)?;
        let scales = scale_bytes.chunks(DType::F16.size_in_bytes());

        // Each Q8_0 block starts with a scale, which here is that of its whole row.
        let block_count = weights.bytes.len() / FORMAT.block_size();
        let mut bytes = Vec::with_capacity(block_count * FORMAT.type_size());
        for (row, scale) in weights.bytes.chunks(inputs).zip(scales) {
            for block in row.chunks(FORMAT.block_size()) {
                bytes.extend_from_slice(scale);
                bytes.extend_from_slice(block);
            }
        }

        let tensor = qtensor_from_ggml(FORMAT, &bytes, vec![outputs, inputs], device)?;
        Ok(Self {
            weights: QMatMul::from_qtensor(tensor)?,
            rotation: hadamard_matrix(device)?,
        })
    }

    pub fn multiply(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        let rotated = rows.reshape(((), BLOCK))?.matmul(&self.rotation)?;
        self.weights.forward(&rotated.reshape(rows.shape())?)
    }
}

/// Returns the orthonormal Hadamard matrix of one block.
fn hadamard_matrix(device: &Device) -> Result<Tensor> {
    let magnitude = (BLOCK as f32).sqrt().recip();
    let mut values = Vec::with_capacity(BLOCK * BLOCK);
    for row in 0..BLOCK {
        for column in 0..BLOCK {
            let is_positive = (row & column).count_ones().is_multiple_of(2);
            values.push(if is_positive { magnitude } else { -magnitude });
        }
    }
    Ok(Tensor::from_vec(values, (BLOCK, BLOCK), device)?)
}
