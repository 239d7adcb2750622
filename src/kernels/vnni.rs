//! The int8 product for x86 CPUs that have a dot-product instruction (VNNI), in 512 or 256 bits.

use std::arch::x86_64::{
    __m256i, __m512i, _MM_HINT_T1, _mm_prefetch, _mm256_dpbusd_avx_epi32, _mm256_set1_epi32,
    _mm512_dpbusd_epi32, _mm512_set1_epi32,
};
use std::mem::{transmute_copy, zeroed};
use std::ops::Range;

use rayon::prelude::*;

use crate::activations::Activations;
use crate::output::Output;
use crate::packed::{PackedWeights, WeightStep, ZERO_POINT};
use crate::quantize::BLOCK;
use crate::{CACHE_LINE, PANEL, STEP, STRIP};

/// The widest registers hold the sums of this many rows with one panel.
pub const TILE_ROWS: usize = 12;
/// Each band of rows reads all the weights, and a shorter one would have to wait for them.
const LEAST_BAND_ROWS: usize = 4 * TILE_ROWS;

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

/// Writes every element of `out`.
///
/// # Safety
/// The CPU must have the flavour's instructions.
pub unsafe fn multiply(
    weights: &PackedWeights,
    flavour: Flavour,
    activations: &Activations,
    out: &mut Output,
) {
    let inputs = weights.inputs();
    let tiles = &activations.bytes;
    assert_eq!(tiles.len(), out.rows().next_multiple_of(TILE_ROWS) * inputs);
    let initial_sums = initial_sums(activations, inputs);

    let multiply_panel = match flavour {
        Flavour::Avx512 => multiply_panel_avx512,
        Flavour::Avx => multiply_panel_avx,
        #[cfg(test)]
        Flavour::EmulatedAvx512 => emulate_panel_avx512,
        #[cfg(test)]
        Flavour::EmulatedAvx => emulate_panel_avx,
    };
    bands(out.rows()).for_each(|band| {
        let panels = weights.steps().par_chunks(PANEL / STRIP * inputs / STEP);
        panels.enumerate().for_each(|(panel, steps)| {
            let column = panel * PANEL;
            // SAFETY: The CPU has the instructions, and the length of `tiles` was checked above.
            // `out` is borrowed exclusively. Bands share no tile, and panels share no column.
            unsafe { multiply_panel(tiles, &initial_sums, band.clone(), steps, column, out) }
        });
    });
}

/// Cuts the rows into bands of whole tiles, at most one for each thread.
///
/// A thread then mostly keeps the same rows from one operation to the next, and finds them in its
/// own cache. One that is done early still takes panels from the others.
fn bands(rows: usize) -> impl ParallelIterator<Item = Range<usize>> {
    let count = (rows / LEAST_BAND_ROWS).clamp(1, rayon::current_num_threads());
    let length = rows.div_ceil(count).next_multiple_of(TILE_ROWS);
    let tops = (0..rows).into_par_iter().step_by(length);
    tops.map(move |top| top..rows.min(top + length))
}

/// Returns for each row the value that cancels the weights' zero point.
fn initial_sums(activations: &Activations, inputs: usize) -> Vec<i32> {
    let (blocks, _) = activations.lane_sums.as_chunks::<TILE_ROWS>();
    let mut initial_sums = Vec::new();
    for tile in blocks.chunks(inputs / BLOCK) {
        let mut sums = [0; TILE_ROWS];
        for block in tile {
            for (sum, [first, second]) in sums.iter_mut().zip(block) {
                *sum += i32::from(first + second);
            }
        }
        initial_sums.extend(sums.map(|sum| -i32::from(ZERO_POINT) * sum));
    }
    initial_sums
}

/// Walks through the next panel's weights, a little at each step of the present panel.
struct Prefetcher {
    address: *const i8,
    bytes_per_step: usize,
}

/// Defines the function that fills one panel's columns in one band of the rows of `out`.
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
        /// with the inputs of the panel that `steps` holds. The band must start at a tile, and end
        /// at one or with `out`. No other thread may write these columns of it.
        #[target_feature(enable = $features)]
        unsafe fn $name(
            tiles: &[u8],
            initial_sums: &[i32],
            band: Range<usize>,
            steps: &[WeightStep],
            first_column: usize,
            out: &Output,
        ) {
            const LANES: usize = size_of::<$vector>() / size_of::<i32>();
            const COLUMNS: usize = 2 * LANES;

            /// Returns the sums of `ROWS` rows with `COLUMNS` of the panel's columns.
            ///
            /// # Safety
            /// `rows` must point into a tile that has `ROWS` rows from there on, and the columns
            /// must be inside the panel.
            #[target_feature(enable = $features)]
            #[inline]
            unsafe fn sum_rows<const ROWS: usize>(
                mut rows: *const u8,
                initial_sums: &[i32],
                steps: &[WeightStep],
                column: usize,
                prefetcher: &mut Prefetcher,
            ) -> [[i32; COLUMNS]; ROWS] {
                let strip_steps = steps.len() / 2;
                let start_of = |column: usize| {
                    let step = steps[column / STRIP * strip_steps..].as_ptr();
                    step.wrapping_byte_add(column % STRIP * STEP)
                };
                let mut left = start_of(column);
                let mut right = start_of(column + LANES);

                // SAFETY: Any bytes are valid vectors, and the tile has a block of each row for
                // each block of a strip's steps.
                unsafe {
                    // A closure in place of this loop would be a call for each row.
                    let mut sums: [[$vector; 2]; ROWS] = zeroed();
                    for row in 0..ROWS {
                        sums[row] = transmute_copy(&[initial_sums[row]; COLUMNS]);
                    }
                    for _ in 0..strip_steps * STEP / BLOCK {
                        for index in 0..BLOCK / STEP {
                            let address = prefetcher.address;
                            _mm_prefetch::<_MM_HINT_T1>(address);
                            prefetcher.address = address.wrapping_add(prefetcher.bytes_per_step);

                            let left = left.add(index).cast::<$vector>().read_unaligned();
                            let right = right.add(index).cast::<$vector>().read_unaligned();
                            for row in 0..ROWS {
                                let inputs = rows.add(row * BLOCK + index * STEP);
                                let inputs = $splat(inputs.cast::<i32>().read_unaligned());
                                sums[row][0] = $dot(sums[row][0], left, inputs);
                                sums[row][1] = $dot(sums[row][1], right, inputs);
                            }
                        }
                        left = left.wrapping_add(BLOCK / STEP);
                        right = right.wrapping_add(BLOCK / STEP);
                        rows = rows.wrapping_add(TILE_ROWS * BLOCK);
                    }
                    transmute_copy(&sums)
                }
            }

            let inputs = size_of_val(steps) / PANEL;
            let sweeps = band.len().div_ceil($rows) * (PANEL / COLUMNS);
            let prefetcher = &mut Prefetcher {
                address: steps.as_ptr_range().end.cast(),
                bytes_per_step: (STEP * PANEL).div_ceil(sweeps).min(CACHE_LINE),
            };

            let mut top = band.start;
            while top < band.end {
                let offset = top / TILE_ROWS * TILE_ROWS * inputs + top % TILE_ROWS * BLOCK;
                let rows = tiles[offset..].as_ptr();
                let is_tail = band.end - top <= $rows - $tail_rows;
                let row_count = if is_tail { $tail_rows } else { $rows };
                for row in top..band.end.min(top + row_count) {
                    out.prefetch(row, first_column);
                }

                let initial = &initial_sums[top..];
                for column in (0..PANEL).step_by(COLUMNS) {
                    // SAFETY: The rows are inside their tile, and the caller owns these columns.
                    unsafe {
                        if is_tail {
                            let sums =
                                sum_rows::<$tail_rows>(rows, initial, steps, column, prefetcher);
                            out.write_tile(top, first_column + column, &sums);
                        } else {
                            let sums = sum_rows::<$rows>(rows, initial, steps, column, prefetcher);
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

/// Adds to each sum the dot product of four unsigned weights with four signed inputs, as the
/// `vpdpbusd` instruction does. It panics where that would overflow.
#[cfg(test)]
fn emulated_dot<const N: usize>(mut sums: [i32; N], weights: [i32; N], inputs: i32) -> [i32; N] {
    for (sum, weights) in sums.iter_mut().zip(weights) {
        for (input, weight) in inputs.to_le_bytes().into_iter().zip(weights.to_le_bytes()) {
            *sum = sum.strict_add(i32::from(weight) * i32::from(input.cast_signed()));
        }
    }
    sums
}
