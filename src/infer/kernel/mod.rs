//! The int8 matrix product, on the best kernel that the CPU has.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod output;
pub mod quantize;
#[cfg(target_arch = "x86_64")]
mod vnni;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_tensor::Matrix;

use output::{Addends, Output};
use quantize::{ACTIVATIONS, BLOCK, WEIGHTS, ZERO_POINT, quantize};
#[cfg(target_arch = "x86_64")]
use vnni::Flavour;

/// Our kernels read activations in tiles of so many rows: each row's first block, then each row's second.
const TILE_ROWS: usize = 12;
/// Outputs come in multiples of so many.
const PANEL: usize = 32;

type Library = GemmExecutor<u8, i8, i32>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// What `rten-gemm` picks: Arm's dot product, AVX-512 VNNI, AVX2 or plain code.
    Library,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Vnni(Flavour),
}

impl Kernel {
    /// Those that this CPU can run. The first is the fastest.
    pub fn available() -> Vec<Self> {
        let kernels = [
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(Flavour::Avx512),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(Flavour::Avx),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(Flavour::Avx512Narrow),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2,
            Self::Library,
        ];
        kernels.into_iter().filter(|kernel| kernel.is_available()).collect()
    }

    fn is_available(self) -> bool {
        match self {
            Self::Library => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2"),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(flavour) => flavour.is_available(),
        }
    }

    pub fn best() -> Self {
        Self::available()[0]
    }

    pub fn name(self) -> String {
        match self {
            Self::Library => format!("rten-{}", Library::new().kernel_name()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => "oncue-avx2".to_owned(),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(Flavour::Avx512) => "oncue-avx512-vnni".to_owned(),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(Flavour::Avx) => "oncue-avx-vnni".to_owned(),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(Flavour::Avx512Narrow) => "oncue-avx512-vnni-256".to_owned(),
        }
    }
}

/// The portable form of a weight matrix: a rotated row of signed bytes for each output, with its scale.
pub struct Rows {
    pub bytes: Vec<u8>,
    pub scales: Vec<f32>,
}

impl Rows {
    pub fn of_weights(values: &[f32], inputs: usize) -> Self {
        let mut bytes = vec![0; values.len()];
        let rows = values.par_chunks(inputs).zip(bytes.par_chunks_mut(inputs));
        let scales = rows.map(|(row, out)| quantize(&mut row.to_vec(), WEIGHTS, out, BLOCK)).collect();
        Self { bytes, scales }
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
    #[cfg(target_arch = "x86_64")]
    Vnni(vnni::Packed),
}

impl Int8Matrix {
    pub fn new(weights: Rows, kernel: Kernel) -> Result<Self> {
        let outputs = weights.scales.len();
        let inputs = weights.bytes.len().checked_div(outputs).context("a weight matrix is empty")?;
        let fits = inputs > 0 && inputs.is_multiple_of(BLOCK) && outputs.is_multiple_of(PANEL);
        ensure!(fits && weights.bytes.len() == outputs * inputs, "no kernel takes {outputs} × {inputs} weights");
        let signed: &[i8] = bytemuck::cast_slice(&weights.bytes);
        let packed = match kernel {
            Kernel::Library => {
                let matrix = Matrix::from_data([outputs, inputs], signed);
                Packed::Library(Library::new().prepack_b(matrix.transposed()))
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => Packed::Avx2(avx2::Packed::new(signed, inputs).context("this CPU has no AVX2")?),
            #[cfg(target_arch = "x86_64")]
            Kernel::Vnni(flavour) => {
                Packed::Vnni(vnni::Packed::new(signed, inputs, flavour).context("this CPU has no VNNI")?)
            }
        };
        Ok(Self { packed, scales: weights.scales, inputs })
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.scales.len()
    }

    /// A row of outputs, plus its `addends`, for each of `count` rows of inputs that `fill` writes.
    pub fn multiply<'a>(
        &'a self,
        count: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
        addends: impl Fn(usize) -> Addends<'a>,
    ) -> Result<Vec<f32>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let tile_rows = if matches!(self.packed, Packed::Library(_)) { 1 } else { TILE_ROWS };
        let (mut tiles, mut scales) = (vec![0; count.next_multiple_of(tile_rows) * self.inputs], vec![0.0; count]);
        tiles.par_chunks_mut(tile_rows * self.inputs).zip(scales.par_chunks_mut(tile_rows)).enumerate().for_each_init(
            || vec![0.0; self.inputs],
            |row, (number, (tile, scales))| {
                for (n, scale) in scales.iter_mut().enumerate() {
                    fill(number * tile_rows + n, row);
                    *scale = quantize(row, ACTIVATIONS, &mut tile[n * BLOCK..], tile_rows * BLOCK);
                }
            },
        );
        let addends = (0..count).map(addends).collect();
        // SAFETY: each of the kernels puts every place.
        let collect = |kernel: &dyn Fn(&Output)| unsafe { Output::collect(&scales, &self.scales, addends, kernel) };
        Ok(match &self.packed {
            Packed::Library(packed) => {
                let sums = self.sums_from_library(&tiles, packed)?;
                collect(&|out| {
                    sums.par_chunks(self.outputs()).enumerate().for_each(|(row, sums)| {
                        let panels = sums.as_chunks::<PANEL>().0.iter().enumerate();
                        // SAFETY: each thread has rows of its own.
                        panels.for_each(|(panel, sums)| unsafe { out.put(row, panel * PANEL, sums) });
                    });
                })
            }
            #[cfg(target_arch = "x86_64")]
            Packed::Avx2(packed) => collect(&|out| packed.multiply(&tiles, out)),
            #[cfg(target_arch = "x86_64")]
            Packed::Vnni(packed) => collect(&|out| packed.multiply(&tiles, out)),
        })
    }

    fn sums_from_library(&self, rows: &[u8], packed: &PackedBMatrix<i8>) -> Result<Vec<i32>> {
        let count = rows.len() / self.inputs;
        let zero_point = vec![ZERO_POINT; count];
        let options = GemmOptions { a_quant: Some(QuantParams { zero_point: &zero_point }), ..GemmOptions::default() };
        let (rows, mut sums) = (Matrix::from_data([count, self.inputs], rows), vec![0; count * self.outputs()]);
        Library::new().gemm(&mut sums, GemmInputA::Unpacked(rows), GemmInputB::Packed(packed), options)?;
        Ok(sums)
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
        let multiply = |kernel| {
            let matrix = Int8Matrix::new(Rows::of_weights(weights, INPUTS), kernel).unwrap();
            let fill = |row: usize, out: &mut [f32]| out.copy_from_slice(&values[row * INPUTS..][..INPUTS]);
            matrix.multiply(values.len() / INPUTS, fill, |_| [None, None]).unwrap()
        };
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
        println!("{:?}", Kernel::available().into_iter().map(Kernel::name).collect::<Vec<_>>());
        for rows in 1..=26 {
            check(&noise(1, 64), &noise(2, rows));
        }
    }

    #[test]
    fn no_kernel_overflows_where_sums_are_largest() {
        // A row times itself meets the Cauchy-Schwarz bound, and a spike rotates into equal values.
        let mut rows = noise(3, 32);
        for (number, row) in rows.chunks_mut(INPUTS).enumerate().take(8) {
            row.fill(0.0);
            row.iter_mut().skip(number / 2).step_by(BLOCK).for_each(|value| *value = [1e4, -1e4][number % 2]);
        }
        check(&rows, &rows);
        check(&rows, &[0.0; INPUTS]);
    }
}
