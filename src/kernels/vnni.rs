//! The int8 product for x86 CPUs that have a dot-product instruction (VNNI), in 512 or 256 bits.

use std::arch::x86_64::{
    __m256i, __m512i, _MM_HINT_T1, _mm_prefetch, _mm256_dpbusd_avx_epi32, _mm256_set1_epi32,
    _mm512_dpbusd_epi32, _mm512_set1_epi32,
};
use std::mem::{transmute, transmute_copy};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::output::Output;
use crate::quantize::{BLOCK, ZERO_POINT};
use crate::{CACHE_LINE, PANEL, TILE_ROWS};

/// One instruction multiplies this many inputs for each output.
const STEP: usize = 4;

pub struct Packed {
    flavour: Flavour,
    /// These are the first panel's steps, then the second panel's, and so on.
    steps: Vec<WeightStep>,
    /// Each output's sum starts from a value that cancels the activations' zero point.
    initial_sums: Vec<[i32; PANEL]>,
}

/// The weights between `STEP` inputs and one panel of outputs.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct WeightStep([[i8; STEP]; PANEL]);

/// The instruction set that has the dot product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Avx512,
    /// Intel's laptops since 2021 have this, and no AVX-512.
    Avx,
    /// These run the code of `Avx512` and `Avx` with a dot product in software, so that any x86
    /// CPU can test it.
    #[cfg(test)]
    EmulatedAvx512,
    #[cfg(test)]
    EmulatedAvx,
}

impl Flavour {
    pub(crate) fn is_available(self) -> bool {
        match self {
            Self::Avx512 => {
                is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512vl")
            }
            Self::Avx => is_x86_feature_detected!("avxvnni"),
            #[cfg(test)]
            Self::EmulatedAvx512 | Self::EmulatedAvx => true,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512-vnni",
            Self::Avx => "avx-vnni",
            #[cfg(test)]
            Self::EmulatedAvx512 => "emulated-avx512-vnni",
            #[cfg(test)]
            Self::EmulatedAvx => "emulated-avx-vnni",
        }
    }
}

impl Packed {
    /// `weights` holds a row of `inputs` values for each output.
    pub fn new(weights: &[i8], inputs: usize, flavour: Flavour) -> Result<Self> {
        ensure!(flavour.is_available(), "this CPU has no {}", flavour.name());

        let (groups, _) = weights.as_chunks::<STEP>();
        let steps_per_panel = inputs / STEP;
        let mut steps = Vec::with_capacity(groups.len() / PANEL);
        for panel in groups.chunks_exact(PANEL * steps_per_panel) {
            let gather = |step: usize| {
                WeightStep(std::array::from_fn(|row| {
                    panel[row * steps_per_panel + step]
                }))
            };
            steps.extend((0..steps_per_panel).map(gather));
        }

        let initial_sums: Vec<i32> = weights.chunks_exact(inputs).map(initial_sum).collect();
        Ok(Self {
            flavour,
            steps,
            initial_sums: initial_sums.as_chunks().0.to_vec(),
        })
    }

    /// Writes every element of `out`. `tiles` holds the activations, in tiles of `TILE_ROWS` rows.
    pub fn multiply(&self, tiles: &[u8], out: &mut Output) {
        let steps_per_panel = self.steps.len() / self.initial_sums.len();
        let padded_rows = out.rows().next_multiple_of(TILE_ROWS);
        assert_eq!(tiles.len(), padded_rows * steps_per_panel * STEP);

        let multiply_panel = match self.flavour {
            Flavour::Avx512 => multiply_panel_avx512,
            Flavour::Avx => multiply_panel_avx,
            #[cfg(test)]
            Flavour::EmulatedAvx512 => emulate_panel_avx512,
            #[cfg(test)]
            Flavour::EmulatedAvx => emulate_panel_avx,
        };
        let panels = self
            .steps
            .par_chunks(steps_per_panel)
            .zip(&self.initial_sums);
        panels.enumerate().for_each(|(panel, (steps, sums))| {
            // SAFETY: `new` found the instructions, and the length of `tiles` was checked above.
            // `out` is borrowed exclusively, and panels share no column.
            unsafe { multiply_panel(tiles, steps, sums, panel * PANEL, out) }
        });
    }
}

/// Returns minus the zero point times the sum of a row of weights.
fn initial_sum(row: &[i8]) -> i32 {
    // Unsigned bytes sum much faster than signed ones, so each weight is first raised by 128.
    let raise = |weight: &i8| i32::from(weight.cast_unsigned() ^ 0x80);
    let raised_sum: i32 = row.iter().map(raise).sum();
    (128 * row.len() as i32 - raised_sum) * i32::from(ZERO_POINT)
}

/// Walks through the next panel's weights, a little at each step of the present panel.
struct Prefetcher {
    address: *const i8,
    bytes_per_step: usize,
}

/// Defines the function that fills one panel's columns in every row of `out`.
///
/// It keeps two vectors of sums in registers for each of `rows` rows, or for each of `tail_rows`
/// rows near the end. Both numbers must divide `TILE_ROWS`.
macro_rules! define_multiply_panel {
    (
        name: $name:ident,
        features: $features:literal,
        vector: $vector:ty,
        splat: $splat:path,
        dot: $dot:path,
        rows: $rows:literal,
        tail_rows: $tail_rows:literal,
    ) => {
        /// # Safety
        /// The CPU must have the features. `tiles` must hold whole tiles for all rows of `out`,
        /// with `STEP` inputs for each of `steps`. No other thread may write these columns.
        #[target_feature(enable = $features)]
        unsafe fn $name(
            tiles: &[u8],
            steps: &[WeightStep],
            initial_sums: &[i32; PANEL],
            first_column: usize,
            out: &Output,
        ) {
            const COLUMNS: usize = 2 * size_of::<$vector>() / size_of::<i32>();

            /// Returns the sums of `ROWS` rows with `COLUMNS` of the panel's columns.
            ///
            /// # Safety
            /// `rows` must point into a tile that has `ROWS` rows from there on, and the columns
            /// must be inside the panel.
            #[target_feature(enable = $features)]
            #[inline]
            unsafe fn sum_rows<const ROWS: usize>(
                mut rows: *const u8,
                steps: &[WeightStep],
                column: usize,
                initial_sums: [i32; COLUMNS],
                prefetcher: &mut Prefetcher,
            ) -> [[i32; COLUMNS]; ROWS] {
                // SAFETY: Any bytes are valid vectors, and the tile has a block of each row for
                // each block of steps.
                unsafe {
                    let mut sums = [transmute::<[i32; COLUMNS], [$vector; 2]>(initial_sums); ROWS];
                    for block in steps.as_chunks::<{ BLOCK / STEP }>().0 {
                        for (index, step) in block.iter().enumerate() {
                            let address = prefetcher.address;
                            _mm_prefetch::<_MM_HINT_T1>(address);
                            prefetcher.address = address.wrapping_add(prefetcher.bytes_per_step);

                            let weights = step.0.as_ptr().add(column);
                            let [left, right] = weights.cast::<[$vector; 2]>().read();
                            for row in 0..ROWS {
                                let inputs = rows.add(row * BLOCK + index * STEP);
                                let inputs = $splat(inputs.cast::<i32>().read_unaligned());
                                sums[row][0] = $dot(sums[row][0], inputs, left);
                                sums[row][1] = $dot(sums[row][1], inputs, right);
                            }
                        }
                        rows = rows.wrapping_add(TILE_ROWS * BLOCK);
                    }
                    transmute_copy(&sums)
                }
            }

            let inputs = steps.len() * STEP;
            let sweeps = out.rows().div_ceil($rows) * (PANEL / COLUMNS);
            let prefetcher = &mut Prefetcher {
                address: steps.as_ptr_range().end.cast(),
                bytes_per_step: size_of::<WeightStep>().div_ceil(sweeps).min(CACHE_LINE),
            };

            let mut top = 0;
            while top < out.rows() {
                let offset = top / TILE_ROWS * TILE_ROWS * inputs + top % TILE_ROWS * BLOCK;
                let rows = tiles[offset..].as_ptr();
                let is_tail = out.rows() - top <= $rows - $tail_rows;
                let row_count = if is_tail { $tail_rows } else { $rows };
                for row in top..out.rows().min(top + row_count) {
                    out.prefetch(row, first_column);
                }

                for (part, &initial) in initial_sums.as_chunks::<COLUMNS>().0.iter().enumerate() {
                    let column = part * COLUMNS;
                    // SAFETY: The rows are inside their tile, and the caller owns these columns.
                    unsafe {
                        if is_tail {
                            let sums =
                                sum_rows::<$tail_rows>(rows, steps, column, initial, prefetcher);
                            out.write_tile(top, first_column + column, &sums);
                        } else {
                            let sums = sum_rows::<$rows>(rows, steps, column, initial, prefetcher);
                            out.write_tile(top, first_column + column, &sums);
                        }
                    }
                }
                top += row_count;
            }
        }
    };
}

define_multiply_panel! {
    name: multiply_panel_avx512,
    features: "avx512vnni",
    vector: __m512i,
    splat: _mm512_set1_epi32,
    dot: _mm512_dpbusd_epi32,
    rows: 12,
    tail_rows: 4,
}

define_multiply_panel! {
    name: multiply_panel_avx,
    features: "avxvnni",
    vector: __m256i,
    splat: _mm256_set1_epi32,
    dot: _mm256_dpbusd_avx_epi32,
    rows: 6,
    tail_rows: 3,
}

#[cfg(test)]
define_multiply_panel! {
    name: emulate_panel_avx512,
    features: "sse2",
    vector: [i32; 16],
    splat: std::convert::identity,
    dot: emulated_dot,
    rows: 12,
    tail_rows: 4,
}

#[cfg(test)]
define_multiply_panel! {
    name: emulate_panel_avx,
    features: "sse2",
    vector: [i32; 8],
    splat: std::convert::identity,
    dot: emulated_dot,
    rows: 6,
    tail_rows: 3,
}

/// Adds to each sum the dot product of four unsigned inputs with four signed weights, as the
/// `vpdpbusd` instruction does. It panics where that would overflow.
#[cfg(test)]
fn emulated_dot<const N: usize>(mut sums: [i32; N], inputs: i32, weights: [i32; N]) -> [i32; N] {
    for (sum, weights) in sums.iter_mut().zip(weights) {
        for (input, weight) in inputs.to_le_bytes().into_iter().zip(weights.to_le_bytes()) {
            *sum = sum.strict_add(i32::from(input) * i32::from(weight.cast_signed()));
        }
    }
    sums
}
