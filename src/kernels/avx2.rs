//! The int8 product for CPUs that have AVX2 but no dot-product instruction.
//!
//! The usual kernel widens every product to 32 bits, which takes a second multiply. This one sums
//! a whole block in 16 bits and widens once. The sums may wrap on the way, but `quantize` bounds
//! each one's true value, so the result is exact.

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

use rayon::prelude::*;

use crate::activations::Activations;
use crate::output::Output;
use crate::packed::{PackedWeights, WeightStep, ZERO_POINT};
use crate::quantize::BLOCK;
use crate::{CACHE_LINE, STEP, STRIP};

/// The registers hold the sums of this many rows with one strip.
pub const TILE_ROWS: usize = 6;

/// The weights between one block of inputs and a strip of outputs.
type WeightBlock = [WeightStep; BLOCK / STEP];
/// One block of each row of a tile.
type InputBlocks = [[u8; BLOCK]; TILE_ROWS];
/// For each of those, the two 16-bit values from which its lanes' sums start.
type InitialSums = [i32; TILE_ROWS];

#[repr(align(64))]
struct TileSums([[i32; STRIP]; TILE_ROWS]);

/// Writes every element of `out`.
///
/// # Safety
/// The CPU must have AVX2.
pub unsafe fn multiply(weights: &PackedWeights, activations: &Activations, out: &mut Output) {
    let cancel = |sum: &i16| sum.wrapping_mul(-i16::from(ZERO_POINT));
    let to_word = |sums: &[i16; 2]| bytemuck::cast(sums.each_ref().map(cancel));
    let initial_sums: Vec<i32> = activations.lane_sums.iter().map(to_word).collect();
    let (initial_sums, _) = initial_sums.as_chunks();
    let inputs: &[InputBlocks] = bytemuck::cast_slice(&activations.bytes);

    let (blocks, _) = weights.steps().as_chunks();
    let blocks_per_strip = weights.inputs() / BLOCK;
    let tiles = out.rows().div_ceil(TILE_ROWS);
    assert_eq!(inputs.len(), tiles * blocks_per_strip);

    let strips = blocks.par_chunks(blocks_per_strip).enumerate();
    strips.for_each(|(strip, blocks)| {
        // SAFETY: The CPU has AVX2. `out` is borrowed exclusively, and strips share no column.
        unsafe { multiply_strip(inputs, initial_sums, blocks, strip * STRIP, out) }
    });
}

/// Fills one strip's columns in every row of `out`, while it prefetches the next strip's weights.
///
/// # Safety
/// The CPU must have AVX2, and no other thread may write these columns.
#[target_feature(enable = "avx2")]
unsafe fn multiply_strip(
    inputs: &[InputBlocks],
    initial_sums: &[InitialSums],
    weights: &[WeightBlock],
    first_column: usize,
    out: &Output,
) {
    let tiles = inputs
        .chunks_exact(weights.len())
        .zip(initial_sums.chunks_exact(weights.len()));
    let lines_per_block = size_of::<WeightBlock>().div_ceil(CACHE_LINE * tiles.len());
    let mut next_strip = weights.as_ptr_range().end.cast::<i8>();

    for (tile, (inputs, initial_sums)) in tiles.enumerate() {
        let mut sums = TileSums([[0; STRIP]; TILE_ROWS]);
        for ((inputs, initial_sums), weights) in inputs.iter().zip(initial_sums).zip(weights) {
            for _ in 0..lines_per_block {
                _mm_prefetch::<_MM_HINT_T1>(next_strip);
                next_strip = next_strip.wrapping_add(CACHE_LINE);
            }
            add_block(&mut sums, inputs, initial_sums, weights);
        }

        // SAFETY: The caller owns these columns.
        unsafe { out.write_tile(tile * TILE_ROWS, first_column, &sums.0) };
    }
}

/// Adds the products of one block of each row to `sums`.
///
/// It is in assembly because it needs all sixteen registers, so a compiler that reorders it spills.
/// The first twelve hold the 16-bit lane sums, two for each row.
#[target_feature(enable = "avx2")]
#[inline]
fn add_block(
    sums: &mut TileSums,
    inputs: &InputBlocks,
    initial_sums: &InitialSums,
    weights: &WeightBlock,
) {
    macro_rules! for_each_row {
        ($row_code:ident) => {
            concat!(
                $row_code!(0, "ymm0", "ymm1"),
                $row_code!(1, "ymm2", "ymm3"),
                $row_code!(2, "ymm4", "ymm5"),
                $row_code!(3, "ymm6", "ymm7"),
                $row_code!(4, "ymm8", "ymm9"),
                $row_code!(5, "ymm10", "ymm11"),
            )
        };
    }
    macro_rules! start {
        ($row:literal, $left:literal, $right:literal) => {
            concat!(
                concat!(
                    "vpbroadcastd ",
                    $left,
                    ", dword ptr [{initial} + 4 * ",
                    $row,
                    "]\n"
                ),
                concat!("vmovdqa ", $right, ", ", $left, "\n"),
            )
        };
    }
    macro_rules! multiply {
        ($row:literal, $left:literal, $right:literal) => {
            concat!(
                "vpbroadcastd ymm14, dword ptr [{inputs} + 4 * \\step + 64 * ",
                concat!($row, "]\n"),
                "vpmaddubsw ymm15, ymm12, ymm14\n",
                "vpmaddubsw ymm14, ymm13, ymm14\n",
                concat!("vpaddw ", $left, ", ", $left, ", ymm15\n"),
                concat!("vpaddw ", $right, ", ", $right, ", ymm14\n"),
            )
        };
    }

    // SAFETY: This reads only its four arguments, and writes only `sums`.
    unsafe {
        asm!(
            for_each_row!(start),
            ".irp step, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
            "vmovdqu ymm12, [{weights} + 64 * \\step]",
            "vmovdqu ymm13, [{weights} + 64 * \\step + 32]",
            for_each_row!(multiply),
            ".endr",
            // A multiplication by ones adds each column's two lanes, and widens them.
            "vmovdqu ymm12, [{ones}]",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
            "vpmaddwd ymm\\n, ymm\\n, ymm12",
            "vpaddd ymm\\n, ymm\\n, [{sums} + 32 * \\n]",
            "vmovdqa [{sums} + 32 * \\n], ymm\\n",
            ".endr",
            sums = in(reg) sums,
            inputs = in(reg) inputs,
            initial = in(reg) initial_sums,
            weights = in(reg) weights,
            ones = in(reg) &[1i16; 16],
            out("ymm0") _, out("ymm1") _, out("ymm2") _, out("ymm3") _,
            out("ymm4") _, out("ymm5") _, out("ymm6") _, out("ymm7") _,
            out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(nostack, preserves_flags),
        );
    }
}
