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

use rayon::prelude::*;

use super::TILE_ROWS;
use super::output::Output;
use super::quantize::{BLOCK, ZERO_POINT};

/// The sums that fit in the registers.
const ROWS: usize = 6;
const TILE_COLUMNS: usize = 16;
/// Inputs multiplied by one instruction, for each output.
const STEP: usize = 4;

/// The weights between one block of inputs and one tile of outputs.
#[derive(Clone)]
#[repr(C, align(64))]
struct Block {
    /// What each lane's sum starts from, to cancel the activations' zero point.
    starts: [[i16; 2]; TILE_COLUMNS],
    steps: [[[i8; STEP]; TILE_COLUMNS]; BLOCK / STEP],
}

pub struct Packed {
    blocks: Vec<Block>,
    inputs: usize,
}

impl Packed {
    /// None on a CPU without AVX2. `weights` holds a row of `inputs` for each output.
    pub fn new(weights: &[i8], inputs: usize) -> Option<Self> {
        if !is_x86_feature_detected!("avx2") {
            return None;
        }
        let pack = |number: usize| {
            let (panel, first) = (number / (inputs / BLOCK), number % (inputs / BLOCK) * BLOCK);
            let mut block = Block {
                starts: [[0; 2]; TILE_COLUMNS],
                steps: [[[0; STEP]; TILE_COLUMNS]; BLOCK / STEP],
            };
            for column in 0..TILE_COLUMNS {
                let row = &weights[(panel * TILE_COLUMNS + column) * inputs + first..][..BLOCK];
                let mut sums = [0i16; 2];
                for (step, four) in block.steps.iter_mut().zip(row.as_chunks::<STEP>().0) {
                    step[column] = *four;
                    let [a, b, c, d] = four.map(i16::from);
                    sums = [sums[0] + a + b, sums[1] + c + d];
                }
                block.starts[column] = sums.map(|sum| sum.wrapping_mul(-i16::from(ZERO_POINT)));
            }
            block
        };
        let blocks = (0..weights.len() / (BLOCK * TILE_COLUMNS))
            .into_par_iter()
            .map(pack)
            .collect();
        Some(Self { blocks, inputs })
    }

    /// Puts every place of `out`. `tiles` holds the activations, laid out as `Int8Matrix` does.
    pub fn multiply(&self, tiles: &[u8], out: &Output) {
        assert_eq!(
            tiles.len(),
            out.rows().next_multiple_of(TILE_ROWS) * self.inputs
        );
        self.blocks
            .par_chunks(self.inputs / BLOCK)
            .enumerate()
            .for_each(|(panel, blocks)| {
                // SAFETY: `new` found AVX2, the shapes were checked above, and panels share no column.
                unsafe { multiply_panel(tiles, blocks, panel * TILE_COLUMNS, out) }
            });
    }
}

/// Fills one tile's width of columns, from `first` on, in every row of `out`. Meanwhile it fetches the next panel.
#[target_feature(enable = "avx2")]
unsafe fn multiply_panel(tiles: &[u8], blocks: &[Block], first: usize, out: &Output) {
    let ones = _mm256_set1_epi16(1);
    let mut ahead = blocks.as_ptr_range().end.cast::<i8>();
    let lines = size_of::<Block>().div_ceil(64 * out.rows().div_ceil(ROWS).max(1));
    for top in (0..out.rows()).step_by(ROWS) {
        let tile =
            &tiles[top / TILE_ROWS * TILE_ROWS * blocks.len() * BLOCK + top % TILE_ROWS * BLOCK..];
        let mut sums = [_mm256_setzero_si256(); 2 * ROWS];
        for (number, block) in blocks.iter().enumerate() {
            for _ in 0..lines {
                _mm_prefetch::<_MM_HINT_T1>(ahead);
                ahead = ahead.wrapping_add(64);
            }
            // SAFETY: the tile holds six rows' blocks of inputs at this offset.
            let lanes = unsafe {
                multiply_block(tile.as_ptr().add(number * TILE_ROWS * BLOCK), BLOCK, block)
            };
            for (sum, lanes) in sums.iter_mut().zip(lanes) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(lanes, ones));
            }
        }
        // SAFETY: the caller owns these columns.
        unsafe { out.put::<TILE_COLUMNS, ROWS>(top, first, bytemuck::cast_ref(&sums)) };
    }
}

/// The 16-bit lane sums of six rows, `stride` apart, with one block: two registers for each row.
/// In assembly because it needs all sixteen registers, which leaves a compiler no room to reorder.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn multiply_block(rows: *const u8, stride: usize, block: &Block) -> [__m256i; 2 * ROWS] {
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
    // SAFETY: any bytes are a valid pair of vectors, and the loop reads one block of each operand.
    unsafe {
        let starts: [__m256i; 2] = std::mem::transmute(block.starts);
        let mut sums: [__m256i; 2 * ROWS] = std::array::from_fn(|n| starts[n % 2]);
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
            inout("ymm0") sums[0], inout("ymm1") sums[1], inout("ymm2") sums[2], inout("ymm3") sums[3],
            inout("ymm4") sums[4], inout("ymm5") sums[5], inout("ymm6") sums[6], inout("ymm7") sums[7],
            inout("ymm8") sums[8], inout("ymm9") sums[9], inout("ymm10") sums[10], inout("ymm11") sums[11],
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(readonly, nostack),
        );
        sums
    }
}
