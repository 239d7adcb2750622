//! The int8 matrix product, on the best kernel that the CPU has.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub mod quantize;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_tensor::Matrix;

use quantize::{ACTIVATIONS, BLOCK, WEIGHTS, ZERO_POINT, quantize};

/// Activations are padded to a multiple of so many rows, and outputs come in multiples of so many.
const TILE: (usize, usize) = (6, 16);
#[cfg(target_arch = "x86_64")]
const _: () = assert!(TILE.0 == avx2::TILE_ROWS && TILE.1 == avx2::TILE_COLUMNS);

type Library = GemmExecutor<u8, i8, i32>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// What `rten-gemm` picks: AVX-512 VNNI, Arm's dot product, AVX2 or plain code.
    Library,
    #[cfg(target_arch = "x86_64")]
    Avx2,
}

impl Kernel {
    /// Those that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        #[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))]
        let mut kernels = vec![Self::Library];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // The library saturates exactly where it has no dot-product instruction to use.
            kernels.insert(usize::from(!Library::new().may_saturate()), Self::Avx2);
        }
        kernels
    }

    pub fn best() -> Self {
        Self::available()[0]
    }

    pub fn name(self) -> String {
        match self {
            Self::Library => format!("rten-{}", Library::new().kernel_name()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => "oncue-avx2".to_owned(),
        }
    }
}

/// Rotated and rounded rows, each with its scale.
pub struct Rows {
    pub bytes: Vec<u8>,
    pub scales: Vec<f32>,
}

impl Rows {
    /// The portable form of a weight matrix, with a row of signed bytes for each output.
    pub fn of_weights(values: &[f32], inputs: usize) -> Self {
        Self::new(values, inputs, WEIGHTS, values.len() / inputs)
    }

    fn of_activations(values: &[f32], inputs: usize) -> Self {
        Self::new(values, inputs, ACTIVATIONS, (values.len() / inputs).next_multiple_of(TILE.0))
    }

    fn new(values: &[f32], inputs: usize, limits: quantize::Limits, padded_rows: usize) -> Self {
        let mut bytes = vec![0; padded_rows * inputs];
        let rows = values.par_chunks(inputs).zip(bytes.par_chunks_mut(inputs)).with_min_len(16);
        let scales = rows.map_init(|| vec![0.0; inputs], |scratch, (row, out)| quantize(row, limits, scratch, out));
        Self { scales: scales.collect(), bytes }
    }
}

/// A weight matrix, laid out for one kernel.
pub struct Int8Matrix {
    packed: Packed,
    scales: Vec<f32>,
    inputs: usize,
}

enum Packed {
    Library(PackedBMatrix<i8>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Packed),
}

impl Int8Matrix {
    pub fn new(weights: Rows, kernel: Kernel) -> Result<Self> {
        let outputs = weights.scales.len();
        let inputs = weights.bytes.len().checked_div(outputs).context("a weight matrix is empty")?;
        ensure!(inputs % BLOCK == 0 && outputs.is_multiple_of(TILE.1), "no kernel takes {outputs} × {inputs} weights");
        let signed: &[i8] = bytemuck::cast_slice(&weights.bytes);
        let packed = match kernel {
            Kernel::Library => {
                let matrix = Matrix::from_data([outputs, inputs], signed);
                Packed::Library(Library::new().prepack_b(matrix.transposed()))
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => Packed::Avx2(avx2::Packed::new(signed, inputs).context("this CPU has no AVX2")?),
        };
        Ok(Self { packed, scales: weights.scales, inputs })
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.scales.len()
    }

    /// A row of outputs for each row of inputs.
    pub fn multiply(&self, values: &[f32]) -> Result<Vec<f32>> {
        let rows = Rows::of_activations(values, self.inputs);
        match &self.packed {
            Packed::Library(packed) => self.multiply_with_library(&rows, packed),
            #[cfg(target_arch = "x86_64")]
            Packed::Avx2(packed) => Ok(packed.multiply(&rows, &self.scales)),
        }
    }

    fn multiply_with_library(&self, rows: &Rows, packed: &PackedBMatrix<i8>) -> Result<Vec<f32>> {
        let count = rows.scales.len();
        let matrix = Matrix::from_data([count, self.inputs], &rows.bytes[..count * self.inputs]);
        let zero_point = vec![ZERO_POINT; count];
        let options = GemmOptions { a_quant: Some(QuantParams { zero_point: &zero_point }), ..GemmOptions::default() };
        let mut sums = vec![0i32; count * self.outputs()];
        Library::new().gemm(&mut sums, GemmInputA::Unpacked(matrix), GemmInputB::Packed(packed), options)?;
        // Each sum becomes its float in place.
        sums.par_chunks_mut(self.outputs()).zip(&rows.scales).with_min_len(16).for_each(|(row, row_scale)| {
            for (sum, scale) in row.iter_mut().zip(&self.scales) {
                *sum = (*sum as f32 * row_scale * scale).to_bits().cast_signed();
            }
        });
        Ok(sums.into_iter().map(|bits| f32::from_bits(bits.cast_unsigned())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUTS: usize = 192;

    fn noise(seed: u64, rows: usize) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..rows * INPUTS).map(|_| random.f32() - 0.5).collect()
    }

    /// Every kernel gives the same bits, and those are close to the float product.
    fn check(weights: &[f32], values: &[f32]) {
        let multiply =
            |kernel| Int8Matrix::new(Rows::of_weights(weights, INPUTS), kernel).unwrap().multiply(values).unwrap();
        let product = multiply(Kernel::Library);
        for kernel in Kernel::available() {
            assert_eq!(multiply(kernel), product, "{}", kernel.name());
        }
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let pairs = values.chunks(INPUTS).flat_map(|row| weights.chunks(INPUTS).map(move |column| (row, column)));
        assert_eq!(pairs.clone().count(), product.len());
        for ((row, column), got) in pairs.zip(product) {
            let size = (dot(row, row) * dot(column, column)).sqrt();
            assert!((got - dot(row, column)).abs() <= 0.03 * size, "{got} for {}", dot(row, column));
        }
    }

    #[test]
    fn kernels_agree_on_any_number_of_rows() {
        for rows in [1, 5, 6, 7, 40] {
            check(&noise(1, 32), &noise(2, rows));
        }
    }

    #[test]
    fn no_kernel_overflows_where_sums_are_largest() {
        // A row times itself meets the Cauchy-Schwarz bound, and a spike rotates into equal values.
        let mut rows = noise(3, 16);
        for (number, row) in rows.chunks_mut(INPUTS).enumerate().take(8) {
            row.fill(0.0);
            row.iter_mut().skip(number / 2).step_by(BLOCK).for_each(|value| *value = [1e4, -1e4][number % 2]);
        }
        check(&rows, &rows);
        check(&rows, &[0.0; INPUTS]);
    }
}
