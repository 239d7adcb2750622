//! Rounds rows of floats to bytes, with one scale for each row.
//!
//! Each block of a row is first rotated by a Hadamard transform. That leaves dot products alone,
//! and spreads the few huge values that a language model's activations have. Every CPU gets the
//! same bytes, and so the same products: activations take seven bits, on which no kernel saturates.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::PANEL;

/// A row is rotated in blocks of this many values.
pub const BLOCK: usize = 64;
/// Up to this length of a row, a sum of 7-bit activations times 8-bit weights fits in an `i32`.
pub const MAX_INPUTS: usize = 1 << 16;
/// Adding 1.5 × 2²³ leaves the rounded integer in a float's low bits.
const ROUNDER: f32 = 12_582_912.0;
/// A row of zeros gets this step, so that nothing is divided by zero.
const MIN_STEP: f32 = 1e-30;

type Block = [f32; BLOCK];

/// A weight matrix that has been rounded, and is not packed yet.
pub struct QuantizedWeights {
    /// Each output has a rotated row of signed bytes.
    pub bytes: Vec<u8>,
    /// Each row has a scale.
    pub scales: Vec<f32>,
}

impl QuantizedWeights {
    /// `values` holds a row of `inputs` weights for each output.
    pub fn from_floats(values: &[f32], inputs: usize) -> Self {
        let mut bytes = vec![0; values.len()];
        let scales = values
            .par_chunks(inputs)
            .zip(bytes.par_chunks_mut(inputs))
            .map(|(row, out)| quantize(row, &mut vec![0.0; inputs], WEIGHTS, out, BLOCK))
            .collect();
        Self { bytes, scales }
    }

    /// Returns the length of a row, or an error if the kernels do not take this shape.
    pub fn inputs(&self) -> Result<usize> {
        checked_inputs(self.bytes.len(), self.scales.len())
    }
}

/// Returns the inputs of a matrix with so many weights, or an error if no kernel takes its shape.
pub fn checked_inputs(weights: usize, outputs: usize) -> Result<usize> {
    ensure!(outputs > 0, "a weight matrix is empty");

    let inputs = weights / outputs;
    let is_supported = weights == outputs * inputs
        && (BLOCK..=MAX_INPUTS).contains(&inputs)
        && inputs.is_multiple_of(BLOCK)
        && outputs.is_multiple_of(PANEL);
    ensure!(is_supported, "no kernel takes {outputs} × {inputs} weights");
    Ok(inputs)
}

/// The bounds on a rounded row.
///
/// A lane is the half of a block that the AVX2 kernel sums in 16 bits. Rounding adds at most
/// √32 / 2 to its Euclidean norm, so by Cauchy-Schwarz no lane's sum passes 255.9 × 127.9 < 2¹⁵.
/// That holds for rows of any length, since each block's sums are widened before the next.
#[derive(Clone, Copy)]
pub struct Limits {
    max_value: f32,
    max_lane_norm: f32,
}

pub const WEIGHTS: Limits = Limits {
    max_value: 127.0,
    max_lane_norm: 253.0,
};
pub const ACTIVATIONS: Limits = Limits {
    max_value: 63.0,
    max_lane_norm: 125.0,
};

impl Limits {
    /// Returns the distance between two rounded values, given the squares of a row's largest
    /// value and of its largest lane norm.
    fn step(self, value_squared: f32, lane_norm_squared: f32) -> f32 {
        let for_values = value_squared.sqrt() / self.max_value;
        let for_lanes = lane_norm_squared.sqrt() / self.max_lane_norm;
        for_values.max(for_lanes).max(MIN_STEP)
    }
}

/// Rotates `row` into `rotated`, rounds that into `out` with its blocks `stride` bytes apart, and
/// returns the row's scale.
pub fn quantize(
    row: &[f32],
    rotated: &mut [f32],
    limits: Limits,
    out: &mut [u8],
    stride: usize,
) -> f32 {
    assert_eq!(row.len(), rotated.len());
    let (row, _) = row.as_chunks();
    let (rotated, _) = rotated.as_chunks_mut();
    // The transform is not normalised, so it lengthens a block by this much.
    let gain = (BLOCK as f32).sqrt();

    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: The CPU has AVX2.
        return unsafe { quantize_avx2(row, rotated, limits, out, stride) } / gain;
    }
    quantize_portable(row, rotated, limits, out, stride) / gain
}

/// Returns the step between two rounded values.
fn quantize_portable(
    row: &[Block],
    rotated: &mut [Block],
    limits: Limits,
    out: &mut [u8],
    stride: usize,
) -> f32 {
    let mut max_squares = [0f32; 8];
    let mut max_lane_sum = 0f32;
    for (source, block) in row.iter().zip(rotated.iter_mut()) {
        *block = hadamard(*source);

        let mut square_sums = [0f32; 8];
        for vector in block.as_chunks::<8>().0 {
            for n in 0..8 {
                let square = vector[n] * vector[n];
                square_sums[n] += square;
                max_squares[n] = max_squares[n].max(square);
            }
        }
        // One lane takes the first two of every four values, and the other takes the rest.
        let [a, b, c, d, e, f, g, h] = square_sums;
        max_lane_sum = max_lane_sum.max((a + b) + (e + f)).max((c + d) + (g + h));
    }

    let step = limits.step(largest(max_squares), max_lane_sum);
    let inverse_step = 1.0 / step;
    for (out, block) in out.chunks_mut(stride).zip(rotated) {
        for (byte, value) in out[..BLOCK].iter_mut().zip(block) {
            *byte = (*value * inverse_step + ROUNDER).to_bits() as u8;
        }
    }
    step
}

/// Does the arithmetic of `quantize_portable` in explicit vectors. Left to itself, the compiler
/// vectorises across blocks, with slow gathers.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn quantize_avx2(
    row: &[Block],
    rotated: &mut [Block],
    limits: Limits,
    out: &mut [u8],
    stride: usize,
) -> f32 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    // This is one stage of the transform inside a vector. `partners` are its values `span` away.
    let butterfly = |vector: __m256, partners: __m256, span: usize| {
        let signs: [f32; 8] = std::array::from_fn(|n| if n & span == 0 { 0.0 } else { -0.0 });
        _mm256_add_ps(partners, _mm256_xor_ps(vector, cast(signs)))
    };

    let mut max_squares = _mm256_setzero_ps();
    let mut max_lane_sums = _mm256_setzero_ps();
    for (source, block) in row.iter().zip(rotated.iter_mut()) {
        let mut vectors: [__m256; 8] = cast(*source);
        for vector in &mut vectors {
            *vector = butterfly(*vector, _mm256_permute_ps::<0b10_11_00_01>(*vector), 1);
            *vector = butterfly(*vector, _mm256_permute_ps::<0b01_00_11_10>(*vector), 2);
            *vector = butterfly(*vector, _mm256_permute2f128_ps::<1>(*vector, *vector), 4);
        }
        // The other three stages pair whole vectors.
        for (span, lows) in [(1, [0, 2, 4, 6]), (2, [0, 1, 4, 5]), (4, [0, 1, 2, 3])] {
            for n in lows {
                let low = vectors[n];
                let high = vectors[n + span];
                vectors[n] = _mm256_add_ps(low, high);
                vectors[n + span] = _mm256_sub_ps(low, high);
            }
        }
        *block = cast(vectors);

        let mut square_sums = _mm256_setzero_ps();
        for vector in vectors {
            let squares = _mm256_mul_ps(vector, vector);
            square_sums = _mm256_add_ps(square_sums, squares);
            max_squares = _mm256_max_ps(squares, max_squares);
        }
        let pair_sums = _mm256_hadd_ps(square_sums, square_sums);
        let swapped_halves = _mm256_permute2f128_ps::<1>(pair_sums, pair_sums);
        max_lane_sums = _mm256_max_ps(_mm256_add_ps(pair_sums, swapped_halves), max_lane_sums);
    }

    let step = limits.step(largest(cast(max_squares)), largest(cast(max_lane_sums)));
    let inverse_step = _mm256_set1_ps(1.0 / step);
    let shift = _mm256_set1_ps(ROUNDER);
    let round = |vector: __m256| {
        let shifted = _mm256_add_ps(_mm256_mul_ps(vector, inverse_step), shift);
        _mm256_and_si256(_mm256_castps_si256(shifted), _mm256_set1_epi32(0xff))
    };
    // Packing works inside each half of a vector, and this permutation restores the order.
    let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    for (out, block) in out.chunks_mut(stride).zip(rotated) {
        let (out_halves, _) = out[..BLOCK].as_chunks_mut::<{ BLOCK / 2 }>();
        let halves: [[__m256; 4]; 2] = cast(*block);
        for (out, [a, b, c, d]) in out_halves.iter_mut().zip(halves) {
            let low = _mm256_packus_epi32(round(a), round(b));
            let high = _mm256_packus_epi32(round(c), round(d));
            let bytes = _mm256_packus_epi16(low, high);
            *out = cast(_mm256_permutevar8x32_epi32(bytes, order));
        }
    }
    step
}

#[inline(always)]
fn largest(values: [f32; 8]) -> f32 {
    values.into_iter().fold(0.0, f32::max)
}

/// Returns the Walsh-Hadamard transform of a block, not normalised.
#[inline(always)]
fn hadamard(block: Block) -> Block {
    let block = hadamard_stage::<1>(block);
    let block = hadamard_stage::<2>(block);
    let block = hadamard_stage::<4>(block);
    let block = hadamard_stage::<8>(block);
    let block = hadamard_stage::<16>(block);
    hadamard_stage::<32>(block)
}

#[inline(always)]
fn hadamard_stage<const SPAN: usize>(values: Block) -> Block {
    let mut next = [0.0; BLOCK];
    for n in 0..BLOCK {
        let own = if n & SPAN == 0 { values[n] } else { -values[n] };
        next[n] = values[n ^ SPAN] + own;
    }
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cpu_gets_the_same_bytes() {
        const LENGTH: usize = 3 * BLOCK;
        let mut random = fastrand::Rng::with_seed(0);
        for limits in [WEIGHTS, ACTIVATIONS].repeat(100) {
            let heavy_tailed = |_| (random.f32() - 0.5) / (random.f32() + 0.01);
            let row: Vec<f32> = (0..LENGTH).map(heavy_tailed).collect();

            let mut expected = [0; LENGTH];
            let mut rotated = [[0.0; BLOCK]; LENGTH / BLOCK];
            let (blocks, _) = row.as_chunks();
            let step = quantize_portable(blocks, &mut rotated, limits, &mut expected, BLOCK);
            let mut bytes = [0; LENGTH];
            let scale = quantize(&row, &mut [0.0; LENGTH], limits, &mut bytes, BLOCK);

            assert_eq!(bytes, expected);
            assert_eq!(scale, step / (BLOCK as f32).sqrt());
        }
    }
}
