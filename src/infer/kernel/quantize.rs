//! Rounds rows of floats to bytes, with one scale for each row.
//!
//! Rows are first rotated by Hadamard blocks, which leaves dot products alone and spreads the few
//! huge values that a language model's activations have. Every CPU gets the same bytes, and so the
//! same products: activations take seven bits, which no kernel can saturate on.

use rten_simd::{Isa, SimdOp};

pub const BLOCK: usize = 64;
/// Added to activations, which the CPUs' instructions want unsigned.
pub const ZERO_POINT: u8 = 64;

/// Bounds on a rounded row.
///
/// A lane is the half of a block that the AVX2 kernel sums in 16 bits. Rounding adds at most
/// √32 / 2 to its length, so by Cauchy-Schwarz no lane's sum passes 255.9 × 127.9 < 2¹⁵.
#[derive(Clone, Copy)]
pub struct Limits {
    value: f32,
    lane_length: f32,
    offset: f32,
}

pub const WEIGHTS: Limits = Limits { value: 127.0, lane_length: 253.0, offset: 0.0 };
pub const ACTIVATIONS: Limits = Limits { value: 63.0, lane_length: 125.0, offset: ZERO_POINT as f32 };

/// Rounds `row` into `out` and returns its scale. `scratch` has the row's length.
pub fn quantize(row: &[f32], limits: Limits, scratch: &mut [f32], out: &mut [u8]) -> f32 {
    Quantize { row, limits, scratch, out }.dispatch()
}

/// Plain loops, which `SimdOp` has compiled once for each instruction set.
struct Quantize<'a> {
    row: &'a [f32],
    limits: Limits,
    scratch: &'a mut [f32],
    out: &'a mut [u8],
}

impl SimdOp for Quantize<'_> {
    type Output = f32;

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> f32 {
        let (mut peaks, mut longest) = ([0f32; 8], 0f32);
        for (block, rotated) in self.row.as_chunks::<BLOCK>().0.iter().zip(self.scratch.as_chunks_mut::<BLOCK>().0) {
            *rotated = hadamard(*block);
            let mut squares = [0f32; 8];
            for eight in rotated.as_chunks::<8>().0 {
                for n in 0..8 {
                    let square = eight[n] * eight[n];
                    squares[n] += square;
                    peaks[n] = if square > peaks[n] { square } else { peaks[n] };
                }
            }
            let [a, b, c, d, e, f, g, h] = squares;
            longest = longest.max((a + b) + (e + f)).max((c + d) + (g + h));
        }
        let peak = peaks.into_iter().fold(0.0, f32::max);
        let step = (peak.sqrt() / self.limits.value).max(longest.sqrt() / self.limits.lane_length).max(1e-30);
        // Adding 1.5 × 2²³ leaves the rounded integer in a float's low bits.
        let (inverse, shift) = (1.0 / step, 12_582_912.0 + self.limits.offset);
        for (byte, value) in self.out.iter_mut().zip(self.scratch.iter()) {
            *byte = (value * inverse + shift).to_bits() as u8;
        }
        step / (BLOCK as f32).sqrt()
    }
}

/// The Walsh-Hadamard transform, not normalised.
#[inline(always)]
fn hadamard(block: [f32; BLOCK]) -> [f32; BLOCK] {
    #[inline(always)]
    fn stage<const SPAN: usize>(values: [f32; BLOCK]) -> [f32; BLOCK] {
        let mut next = [0.0; BLOCK];
        for n in 0..BLOCK {
            next[n] = values[n ^ SPAN] + if n & SPAN == 0 { values[n] } else { -values[n] };
        }
        next
    }
    stage::<32>(stage::<16>(stage::<8>(stage::<4>(stage::<2>(stage::<1>(block))))))
}
