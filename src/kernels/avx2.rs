//! The int8 product for CPUs that have AVX2 but no dot-product instruction.
//!
//! The usual kernel widens every product to 32 bits, which takes a second multiply. This one sums
//! a whole block in 16 bits and widens once. The sums may wrap on the way, but `quantize` bounds
//! each one's true value, so the result is exact.

use std::arch::asm;
use std::arch::x86_64::{
    __m256i, _MM_HINT_T1, _mm_prefetch, _mm256_add_epi32, _mm256_madd_epi16, _mm256_set1_epi16,
    _mm256_setzero_si256,
};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::output::Output;
use crate::quantize::{BLOCK, ZERO_POINT};
use crate::{CACHE_LINE, TILE_ROWS};

/// The registers hold the sums of this many rows and columns.
const ROWS: usize = 6;
const COLUMNS: usize = 16;
/// One instruction multiplies this many inputs for each output.
const STEP: usize = 4;

pub struct Packed {
    /// These are the blocks of the first `COLUMNS` outputs, then those of the next, and so on.
    blocks: Vec<WeightBlock>,
    inputs: usize,
}

/// The weights between one block of inputs and `COLUMNS` outputs.
#[derive(Clone)]
#[repr(C, align(64))]
struct WeightBlock {
    /// Each lane's sum starts from a value that cancels the activations' zero point.
    initial_sums: [[i16; 2]; COLUMNS],
    steps: [[[i8; STEP]; COLUMNS]; BLOCK / STEP],
}

impl Packed {
    /// `weights` holds a row of `inputs` values for each output.
    pub fn new(weights: &[i8], inputs: usize) -> Result<Self> {
        ensure!(is_x86_feature_detected!("avx2"), "this CPU has no AVX2");

        let blocks_per_row = inputs / BLOCK;
        let pack = |index: usize| {
            let first_output = index / blocks_per_row * COLUMNS;
            let first_input = index % blocks_per_row * BLOCK;
            WeightBlock::new(&weights[first_output * inputs + first_input..], inputs)
        };
        let count = weights.len() / (BLOCK * COLUMNS);
        let blocks = (0..count).into_par_iter().map(pack).collect();
        Ok(Self { blocks, inputs })
    }

    /// Writes every element of `out`. `tiles` holds the activations, in tiles of `TILE_ROWS` rows.
    pub fn multiply(&self, tiles: &[u8], out: &mut Output) {
        let padded_rows = out.rows().next_multiple_of(TILE_ROWS);
        assert_eq!(tiles.len(), padded_rows * self.inputs);

        let panels = self.blocks.par_chunks(self.inputs / BLOCK).enumerate();
        panels.for_each(|(panel, blocks)| {
            // SAFETY: `new` found AVX2, and the length of `tiles` was checked above. `out` is
            // borrowed exclusively, and panels share no column.
            unsafe { multiply_panel(tiles, blocks, panel * COLUMNS, out) }
        });
    }
}

impl WeightBlock {
    /// Packs the first block of each of the first `COLUMNS` rows, which are `stride` apart.
    fn new(weights: &[i8], stride: usize) -> Self {
        let mut block = Self {
            initial_sums: [[0; 2]; COLUMNS],
            steps: [[[0; STEP]; COLUMNS]; BLOCK / STEP],
        };
        for column in 0..COLUMNS {
            let (groups, _) = weights[column * stride..][..BLOCK].as_chunks::<STEP>();
            let mut lane_sums = [0i16; 2];
            for (step, group) in block.steps.iter_mut().zip(groups) {
                step[column] = *group;
                let [a, b, c, d] = group.map(i16::from);
                lane_sums[0] += a + b;
                lane_sums[1] += c + d;
            }
            block.initial_sums[column] =
                lane_sums.map(|sum| sum.wrapping_mul(-i16::from(ZERO_POINT)));
        }
        block
    }
}

/// Fills `COLUMNS` columns in every row of `out`, while it prefetches the next panel's weights.
///
/// # Safety
/// The CPU must have AVX2. `tiles` must hold whole tiles for all rows of `out`, with one block
/// for each of `blocks`. No other thread may write these columns.
#[target_feature(enable = "avx2")]
unsafe fn multiply_panel(tiles: &[u8], blocks: &[WeightBlock], first_column: usize, out: &Output) {
    let ones = _mm256_set1_epi16(1);
    let inputs = blocks.len() * BLOCK;
    let sweeps = out.rows().div_ceil(ROWS).max(1);
    let lines_per_block = size_of::<WeightBlock>().div_ceil(CACHE_LINE * sweeps);
    let mut next_panel = blocks.as_ptr_range().end.cast::<i8>();

    for top in (0..out.rows()).step_by(ROWS) {
        let tile = &tiles[top / TILE_ROWS * TILE_ROWS * inputs + top % TILE_ROWS * BLOCK..];
        let mut sums = [_mm256_setzero_si256(); 2 * ROWS];
        for (index, block) in blocks.iter().enumerate() {
            for _ in 0..lines_per_block {
                _mm_prefetch::<_MM_HINT_T1>(next_panel);
                next_panel = next_panel.wrapping_add(CACHE_LINE);
            }
            // SAFETY: The tile holds a block of each of six rows at this offset.
            let lane_sums = unsafe {
                multiply_block(tile.as_ptr().add(index * TILE_ROWS * BLOCK), BLOCK, block)
            };
            for (sum, lane_sum) in sums.iter_mut().zip(lane_sums) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(lane_sum, ones));
            }
        }
        // SAFETY: The caller owns these columns.
        unsafe { out.write_tile::<COLUMNS, ROWS>(top, first_column, bytemuck::cast_ref(&sums)) };
    }
}

/// Returns the 16-bit lane sums of six rows with one block of weights, in two vectors for each row.
///
/// It is in assembly because it needs all sixteen registers, so a compiler that reorders it spills.
///
/// # Safety
/// The CPU must have AVX2, and `rows` must point to six blocks that are `stride` bytes apart.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn multiply_block(
    rows: *const u8,
    stride: usize,
    block: &WeightBlock,
) -> [__m256i; 2 * ROWS] {
    macro_rules! row {
        ($address:literal, $left:literal, $right:literal) => {
            concat!(
                concat!("vpbroadcastd ymm14, dword ptr [", $address, "]\n"),
                "vpmaddubsw ymm15, ymm14, ymm12\n",
                "vpmaddubsw ymm14, ymm14, ymm13\n",
                concat!("vpaddw ", $left, ", ", $left, ", ymm15\n"),
                concat!("vpaddw ", $right, ", ", $right, ", ymm14"),
            )
        };
    }

    let initial_sums: [__m256i; 2] = bytemuck::cast(block.initial_sums);
    let mut sums: [__m256i; 2 * ROWS] = std::array::from_fn(|n| initial_sums[n % 2]);
    // SAFETY: The loop reads one block of each row, and the aligned steps of `block`.
    unsafe {
        asm!(
            "2:",
            "vmovdqa ymm12, [{weights}]",
            "vmovdqa ymm13, [{weights} + 32]",
            row!("{top}", "ymm0", "ymm1"),
            row!("{top} + {stride}", "ymm2", "ymm3"),
            row!("{top} + 2 * {stride}", "ymm4", "ymm5"),
            row!("{bottom}", "ymm6", "ymm7"),
            row!("{bottom} + {stride}", "ymm8", "ymm9"),
            row!("{bottom} + 2 * {stride}", "ymm10", "ymm11"),
            "add {weights}, 64",
            "add {bottom}, 4",
            "add {top}, 4",
            "cmp {top}, {end}",
            "jne 2b",
            weights = inout(reg) block.steps.as_ptr() => _,
            top = inout(reg) rows => _,
            bottom = inout(reg) rows.add(3 * stride) => _,
            end = in(reg) rows.add(BLOCK),
            stride = in(reg) stride,
            inout("ymm0") sums[0], inout("ymm1") sums[1],
            inout("ymm2") sums[2], inout("ymm3") sums[3],
            inout("ymm4") sums[4], inout("ymm5") sums[5],
            inout("ymm6") sums[6], inout("ymm7") sums[7],
            inout("ymm8") sums[8], inout("ymm9") sums[9],
            inout("ymm10") sums[10], inout("ymm11") sums[11],
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(readonly, nostack),
        );
    }
    sums
}
