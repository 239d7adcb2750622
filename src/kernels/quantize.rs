//! Rounds rows of floats to bytes, with one scale for each row.
//!
//! Rows are first rotated by Hadamard blocks, which leaves dot products alone and spreads the few
//! huge values that a language model's activations have. Every CPU gets the same bytes, and so the
//! same products: activations take seven bits, which no kernel can saturate on.

pub const BLOCK: usize = 64;
/// Added to activations, which the CPUs' instructions want unsigned.
pub const ZERO_POINT: u8 = 64;

type Block = [f32; BLOCK];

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

pub const WEIGHTS: Limits = Limits {
    value: 127.0,
    lane_length: 253.0,
    offset: 0.0,
};
pub const ACTIVATIONS: Limits = Limits {
    value: 63.0,
    lane_length: 125.0,
    offset: ZERO_POINT as f32,
};

/// Adding 1.5 × 2²³ leaves the rounded integer in a float's low bits.
const ROUNDER: f32 = 12_582_912.0;

impl Limits {
    /// The distance between two rounded values, from the squares of a row's largest value and longest lane.
    fn step(self, peak: f32, longest: f32) -> f32 {
        (peak.sqrt() / self.value)
            .max(longest.sqrt() / self.lane_length)
            .max(1e-30)
    }
}

/// Rotates `row` into `room`, rounds it into `out` with its blocks `stride` apart, and returns its scale.
pub fn quantize(
    row: &[f32],
    room: &mut [f32],
    limits: Limits,
    out: &mut [u8],
    stride: usize,
) -> f32 {
    assert_eq!(row.len(), room.len());
    let (row, blocks) = (row.as_chunks().0, room.as_chunks_mut().0);
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has AVX2.
        return unsafe { with_avx2(row, blocks, limits, out, stride) } / (BLOCK as f32).sqrt();
    }
    plainly(row, blocks, limits, out, stride) / (BLOCK as f32).sqrt()
}

/// Returns the step.
fn plainly(
    row: &[Block],
    blocks: &mut [Block],
    limits: Limits,
    out: &mut [u8],
    stride: usize,
) -> f32 {
    let (mut peaks, mut longest) = ([0f32; 8], 0f32);
    for (source, block) in row.iter().zip(blocks.iter_mut()) {
        *block = hadamard(*source);
        let mut squares = [0f32; 8];
        for eight in block.as_chunks::<8>().0 {
            for n in 0..8 {
                let square = eight[n] * eight[n];
                squares[n] += square;
                peaks[n] = peaks[n].max(square);
            }
        }
        let [a, b, c, d, e, f, g, h] = squares;
        longest = longest.max((a + b) + (e + f)).max((c + d) + (g + h));
    }
    let step = limits.step(peaks.into_iter().fold(0.0, f32::max), longest);
    let (inverse, shift) = (1.0 / step, ROUNDER + limits.offset);
    for (out, block) in out.chunks_mut(stride).zip(blocks) {
        for (byte, value) in out[..BLOCK].iter_mut().zip(block) {
            *byte = (*value * inverse + shift).to_bits() as u8;
        }
    }
    step
}

/// The same arithmetic, spelled out: left to itself the compiler vectorises across blocks, with slow gathers.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(
    row: &[Block],
    blocks: &mut [Block],
    limits: Limits,
    out: &mut [u8],
    stride: usize,
) -> f32 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    let signs = |span: usize| {
        cast::<_, __m256>(std::array::from_fn::<f32, 8, _>(|n| {
            if n & span == 0 { 0.0 } else { -0.0 }
        }))
    };
    let (mut peaks, mut longest) = (_mm256_setzero_ps(), _mm256_setzero_ps());
    for (source, block) in row.iter().zip(blocks.iter_mut()) {
        let mut eights: [__m256; 8] = cast(*source);
        for eight in &mut eights {
            *eight = _mm256_add_ps(
                _mm256_permute_ps::<0b10_11_00_01>(*eight),
                _mm256_xor_ps(*eight, signs(1)),
            );
            *eight = _mm256_add_ps(
                _mm256_permute_ps::<0b01_00_11_10>(*eight),
                _mm256_xor_ps(*eight, signs(2)),
            );
            *eight = _mm256_add_ps(
                _mm256_permute2f128_ps::<1>(*eight, *eight),
                _mm256_xor_ps(*eight, signs(4)),
            );
        }
        for (span, lows) in [(1, [0, 2, 4, 6]), (2, [0, 1, 4, 5]), (4, [0, 1, 2, 3])] {
            for n in lows {
                let (low, high) = (eights[n], eights[n + span]);
                (eights[n], eights[n + span]) =
                    (_mm256_add_ps(low, high), _mm256_sub_ps(low, high));
            }
        }
        *block = cast(eights);
        let mut squares = _mm256_setzero_ps();
        for eight in eights {
            let square = _mm256_mul_ps(eight, eight);
            (squares, peaks) = (_mm256_add_ps(squares, square), _mm256_max_ps(square, peaks));
        }
        let pairs = _mm256_hadd_ps(squares, squares);
        longest = _mm256_max_ps(
            _mm256_add_ps(pairs, _mm256_permute2f128_ps::<1>(pairs, pairs)),
            longest,
        );
    }
    let largest = |values: __m256| cast::<_, [f32; 8]>(values).into_iter().fold(0.0, f32::max);
    let step = limits.step(largest(peaks), largest(longest));
    let (inverse, shift) = (
        _mm256_set1_ps(1.0 / step),
        _mm256_set1_ps(ROUNDER + limits.offset),
    );
    let round = |eight: __m256| {
        _mm256_and_si256(
            _mm256_castps_si256(_mm256_add_ps(_mm256_mul_ps(eight, inverse), shift)),
            _mm256_set1_epi32(0xff),
        )
    };
    for (out, block) in out.chunks_mut(stride).zip(blocks) {
        for (out, [a, b, c, d]) in out[..BLOCK].as_chunks_mut::<32>().0.iter_mut().zip(cast::<
            _,
            [[__m256; 4]; 2],
        >(
            *block
        )) {
            let bytes = _mm256_packus_epi16(
                _mm256_packus_epi32(round(a), round(b)),
                _mm256_packus_epi32(round(c), round(d)),
            );
            *out = cast(_mm256_permutevar8x32_epi32(
                bytes,
                _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7),
            ));
        }
    }
    step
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
    stage::<32>(stage::<16>(stage::<8>(stage::<4>(stage::<2>(stage::<1>(
        block,
    ))))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cpu_gets_the_same_bytes() {
        let mut random = fastrand::Rng::with_seed(0);
        for limits in [WEIGHTS, ACTIVATIONS].repeat(100) {
            let row: Vec<f32> = (0..3 * BLOCK)
                .map(|_| (random.f32() - 0.5) / (random.f32() + 0.01))
                .collect();
            let (mut plain, mut fast, mut room) =
                ([0; 3 * BLOCK], [0; 3 * BLOCK], [0.0; 3 * BLOCK]);
            let step = plainly(
                row.as_chunks().0,
                room.as_chunks_mut().0,
                limits,
                &mut plain,
                BLOCK,
            );
            assert_eq!(
                (quantize(&row, &mut room, limits, &mut fast, BLOCK), fast),
                (step / 8.0, plain)
            );
        }
    }
}
