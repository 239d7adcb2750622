//! The int8 product of the `rten-gemm` crate, which runs on any CPU.

use anyhow::Result;
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_tensor::Matrix;

use crate::PANEL;
use crate::output::Output;
use crate::packed::{OutputOrder, PackedWeights};

/// The library wants activations unsigned. Raised by this much, they stay within seven bits.
const ZERO_POINT: u8 = 64;

type Gemm = GemmExecutor<u8, i8, i32>;

pub struct Packed {
    matrix: PackedBMatrix<i8>,
    inputs: usize,
    outputs: usize,
}

impl Packed {
    pub fn new(weights: &PackedWeights) -> Self {
        let inputs = weights.inputs();
        let outputs = weights.scales.len();
        let rows = weights.to_rows(OutputOrder::Plain);
        let signed: &[i8] = bytemuck::cast_slice(&rows.bytes);
        let matrix = Matrix::from_data([outputs, inputs], signed);
        Self {
            matrix: Gemm::new().prepack_b(matrix.transposed()),
            inputs,
            outputs,
        }
    }

    /// Writes every element of `out`, unless it fails. `activations` holds one row after another.
    pub fn multiply(&self, activations: &[u8], out: &mut Output) -> Result<()> {
        let rows = out.rows();
        let zero_points = vec![ZERO_POINT; rows];
        let options = GemmOptions {
            a_quant: Some(QuantParams {
                zero_point: &zero_points,
            }),
            ..GemmOptions::default()
        };
        let raise = |byte: &u8| byte.wrapping_add(ZERO_POINT);
        let raised: Vec<u8> = activations.iter().map(raise).collect();
        let activations = GemmInputA::Unpacked(Matrix::from_data([rows, self.inputs], &raised[..]));
        let weights = GemmInputB::Packed(&self.matrix);
        let mut sums = vec![0; rows * self.outputs];
        Gemm::new().gemm(&mut sums, activations, weights, options)?;

        let rows_of_sums = sums.par_chunks(self.outputs).enumerate();
        rows_of_sums.for_each(|(row, sums)| {
            for (panel, sums) in sums.as_chunks::<PANEL>().0.iter().enumerate() {
                // SAFETY: `out` is borrowed exclusively, and each thread has rows of its own.
                unsafe { out.write_tile(row, panel * PANEL, &[*sums]) };
            }
        });
        Ok(())
    }
}

pub fn kernel_name() -> String {
    Gemm::new().kernel_name().to_owned()
}
