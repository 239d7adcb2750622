//! The int8 matrix product, on the best kernel that the CPU has.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub mod chunks;
mod output;
pub mod quantize;
#[cfg(target_arch = "x86_64")]
mod vnni;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_tensor::Matrix;

use chunks::in_chunks;
use output::{Addends, Finish, Output};
use quantize::{ACTIVATIONS, BLOCK, WEIGHTS, ZERO_POINT, quantize};
#[cfg(target_arch = "x86_64")]
use vnni::Flavour;

/// Our kernels read activations in tiles of so many rows: each row's first block, then each row's second.
const TILE_ROWS: usize = 12;
/// Outputs come in multiples of so many.
const PANEL: usize = 32;
/// A gated matrix has so many gates and then their values, in turns, so that every kernel's tile holds both.
const GATES: usize = 8;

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
        kernels
            .into_iter()
            .filter(|kernel| kernel.is_available())
            .collect()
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
        let scales = rows
            .map(|(row, out)| quantize(row, &mut vec![0.0; inputs], WEIGHTS, out, BLOCK))
            .collect();
        Self { bytes, scales }
    }

    /// Fails on a shape that the kernels do not take.
    fn inputs(&self) -> Result<usize> {
        let outputs = self.scales.len();
        let inputs = self
            .bytes
            .len()
            .checked_div(outputs)
            .context("a weight matrix is empty")?;
        let fits = inputs > 0 && inputs.is_multiple_of(BLOCK) && outputs.is_multiple_of(PANEL);
        ensure!(
            fits && self.bytes.len() == outputs * inputs,
            "no kernel takes {outputs} × {inputs} weights"
        );
        Ok(inputs)
    }
}

/// A weight matrix, laid out for one kernel.
pub struct Int8Matrix {
    packed: Packed,
    scales: Vec<f32>,
    inputs: usize,
    is_gated: bool,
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
        let (outputs, inputs) = (weights.scales.len(), weights.inputs()?);
        let signed: &[i8] = bytemuck::cast_slice(&weights.bytes);
        let packed = match kernel {
            Kernel::Library => {
                let matrix = Matrix::from_data([outputs, inputs], signed);
                Packed::Library(Library::new().prepack_b(matrix.transposed()))
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => {
                Packed::Avx2(avx2::Packed::new(signed, inputs).context("this CPU has no AVX2")?)
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Vnni(flavour) => Packed::Vnni(
                vnni::Packed::new(signed, inputs, flavour).context("this CPU has no VNNI")?,
            ),
        };
        Ok(Self {
            packed,
            scales: weights.scales,
            inputs,
            is_gated: false,
        })
    }

    /// From the gates' rows and then the values'. Its outputs are `silu(gate) * value`, and take no addends.
    pub fn gated(weights: Rows, kernel: Kernel) -> Result<Self> {
        fn in_turns<T: Copy>(both: &[T], size: usize) -> Vec<T> {
            let (gates, values) = both.split_at(both.len() / 2);
            gates
                .chunks(size)
                .zip(values.chunks(size))
                .flat_map(<[_; 2]>::from)
                .collect::<Vec<_>>()
                .concat()
        }
        let inputs = weights.inputs()?;
        let weights = Rows {
            bytes: in_turns(&weights.bytes, GATES * inputs),
            scales: in_turns(&weights.scales, GATES),
        };
        Ok(Self {
            is_gated: true,
            ..Self::new(weights, kernel)?
        })
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.scales.len() / if self.is_gated { 2 } else { 1 }
    }

    /// A row of outputs, plus its `addends`, for each of `count` rows of inputs. `input` gives a row where it
    /// lies, or writes it into the room that it is given and returns None.
    pub fn multiply<'a>(
        &self,
        count: usize,
        input: impl Fn(usize, &mut [f32]) -> Option<&'a [f32]> + Sync,
        addends: impl Fn(usize) -> Addends<'a>,
    ) -> Result<Vec<f32>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let tile_rows = if matches!(self.packed, Packed::Library(_)) {
            1
        } else {
            TILE_ROWS
        };
        let round = |number: usize, tile: &mut [u8], room: &mut Vec<f32>| -> Vec<f32> {
            let (written, rotated) = room.split_at_mut(self.inputs);
            let rows = (number * tile_rows..count).take(tile_rows).enumerate();
            rows.map(|(n, number)| {
                let row = input(number, written).unwrap_or(written);
                quantize(
                    row,
                    rotated,
                    ACTIVATIONS,
                    &mut tile[n * BLOCK..],
                    tile_rows * BLOCK,
                )
            })
            .collect()
        };
        let length = count.next_multiple_of(tile_rows) * self.inputs;
        let (tiles, scales) = in_chunks(
            length,
            tile_rows * self.inputs,
            || vec![0.0; 2 * self.inputs],
            round,
        );
        let scales = scales.concat();
        let finish = if self.is_gated {
            Finish::Gate
        } else {
            Finish::Add((0..count).map(addends).collect())
        };
        // SAFETY: each of the kernels puts every place.
        let collect = |kernel: &dyn Fn(&Output)| unsafe {
            Output::collect(&scales, &self.scales, finish, kernel)
        };
        Ok(match &self.packed {
            Packed::Library(packed) => {
                let sums = self.sums_from_library(&tiles, packed)?;
                collect(&|out| {
                    sums.par_chunks(self.scales.len())
                        .enumerate()
                        .for_each(|(row, sums)| {
                            let panels = sums.as_chunks::<PANEL>().0.iter().enumerate();
                            // SAFETY: each thread has rows of its own.
                            panels.for_each(|(panel, sums)| unsafe {
                                out.put(row, panel * PANEL, &[*sums])
                            });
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
        let options = GemmOptions {
            a_quant: Some(QuantParams {
                zero_point: &zero_point,
            }),
            ..GemmOptions::default()
        };
        let (rows, mut sums) = (
            Matrix::from_data([count, self.inputs], rows),
            vec![0; count * self.scales.len()],
        );
        Library::new().gemm(
            &mut sums,
            GemmInputA::Unpacked(rows),
            GemmInputB::Packed(packed),
            options,
        )?;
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
            let input = |row: usize, _: &mut [f32]| values.chunks(INPUTS).nth(row);
            matrix
                .multiply(values.len() / INPUTS, input, |_| [None, None])
                .unwrap()
        };
        let product = multiply(Kernel::Library);
        for kernel in Kernel::available() {
            assert_eq!(multiply(kernel), product, "{}", kernel.name());
        }
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let pairs = values
            .chunks(INPUTS)
            .flat_map(|row| weights.chunks(INPUTS).map(move |column| (row, column)));
        assert_eq!(pairs.clone().count(), product.len());
        for ((row, column), got) in pairs.zip(product) {
            let size = (dot(row, row) * dot(column, column)).sqrt();
            assert!(
                (got - dot(row, column)).abs() <= 0.03 * size,
                "{got} for {}",
                dot(row, column)
            );
        }
    }

    #[test]
    fn kernels_agree_on_any_number_of_rows() {
        println!(
            "{:?}",
            Kernel::available()
                .into_iter()
                .map(Kernel::name)
                .collect::<Vec<_>>()
        );
        for rows in 1..=26 {
            check(&noise(1, 64), &noise(2, rows));
        }
    }

    #[test]
    fn a_gated_matrix_gives_each_value_times_its_gates_silu() {
        let (weights, values) = (noise(4, 96), noise(5, 17));
        let input = |row: usize, _: &mut [f32]| values.chunks(INPUTS).nth(row);
        for kernel in Kernel::available() {
            let [both, gated] = [Int8Matrix::new, Int8Matrix::gated]
                .map(|pack| pack(Rows::of_weights(&weights, INPUTS), kernel).unwrap())
                .map(|matrix| matrix.multiply(17, input, |_| [None, None]).unwrap());
            assert_eq!(gated.len(), 17 * 48);
            for ((gate, value), got) in both
                .chunks(96)
                .flat_map(|row| row.iter().zip(&row[48..]))
                .zip(gated)
            {
                assert!(
                    (got - gate / (1.0 + (-gate).exp()) * value).abs() < 1e-5,
                    "{}",
                    kernel.name()
                );
            }
        }
    }

    #[test]
    fn no_kernel_overflows_where_sums_are_largest() {
        // A row times itself meets the Cauchy-Schwarz bound, and a spike rotates into equal values.
        let mut rows = noise(3, 32);
        for (number, row) in rows.chunks_mut(INPUTS).enumerate().take(8) {
            row.fill(0.0);
            row.iter_mut()
                .skip(number / 2)
                .step_by(BLOCK)
                .for_each(|value| *value = [1e4, -1e4][number % 2]);
        }
        check(&rows, &rows);
        check(&rows, &[0.0; INPUTS]);
    }
}
