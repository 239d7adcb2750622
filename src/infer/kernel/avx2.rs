//! The int8 product for CPUs that have AVX2 but no dot-product instruction.
//!
//! The usual kernel widens every product to 32 bits, which takes a second multiply. This one sums
//! a whole block in 16 bits and widens once. The sums may wrap on the way, but `quantize` bounds
//! each one's true value, so the result is exact.

use std::arch::asm;
use std::arch::x86_64::{
    __m256i, _mm256_add_epi32, _mm256_cvtepi32_ps, _mm256_loadu_ps, _mm256_madd_epi16, _mm256_mul_ps,
    _mm256_set1_epi16, _mm256_set1_ps, _mm256_setzero_si256, _mm256_storeu_ps,
};

use rayon::prelude::*;

use super::Rows;
use super::quantize::{BLOCK, ZERO_POINT};

pub const TILE_ROWS: usize = 6;
pub const TILE_COLUMNS: usize = 16;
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
            let mut block = Block { starts: [[0; 2]; TILE_COLUMNS], steps: [[[0; STEP]; TILE_COLUMNS]; BLOCK / STEP] };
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
        let blocks = (0..weights.len() / (BLOCK * TILE_COLUMNS)).into_par_iter().map(pack).collect();
        Some(Self { blocks, inputs })
    }

    pub fn multiply(&self, rows: &Rows, scales: &[f32]) -> Vec<f32> {
        assert_eq!(rows.bytes.len(), rows.scales.len().next_multiple_of(TILE_ROWS) * self.inputs);
        assert_eq!(scales.len() * self.inputs, self.blocks.len() * BLOCK * TILE_COLUMNS);
        let length = rows.scales.len() * scales.len();
        let mut product = Vec::with_capacity(length);
        let out = Output(product.as_mut_ptr());
        self.blocks.par_chunks(self.inputs / BLOCK).enumerate().for_each(|(panel, blocks)| {
            // SAFETY: `new` found AVX2, the shapes were checked above, and panels share no column.
            unsafe { multiply_panel(rows, blocks, scales, panel * TILE_COLUMNS, &out) }
        });
        // SAFETY: the panels together have written every column of every row.
        unsafe { product.set_len(length) };
        product
    }
}

struct Output(*mut f32);

// SAFETY: threads write to it in disjoint columns.
unsafe impl Sync for Output {}

/// Fills one tile's width of columns, from `first` on, in every row of `out`.
#[target_feature(enable = "avx2")]
unsafe fn multiply_panel(rows: &Rows, blocks: &[Block], scales: &[f32], first: usize, out: &Output) {
    let inputs = blocks.len() * BLOCK;
    let ones = _mm256_set1_epi16(1);
    for (tile, bytes) in rows.bytes.chunks_exact(TILE_ROWS * inputs).enumerate() {
        let mut sums = [_mm256_setzero_si256(); 2 * TILE_ROWS];
        for (number, block) in blocks.iter().enumerate() {
            // SAFETY: `bytes` holds six rows, each with a block of inputs at this offset.
            let lanes = unsafe { multiply_block(bytes.as_ptr().add(number * BLOCK), inputs, block) };
            for (sum, lanes) in sums.iter_mut().zip(lanes) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(lanes, ones));
            }
        }
        for (row, halves) in (tile * TILE_ROWS..rows.scales.len()).zip(sums.as_chunks::<2>().0) {
            for (column, sum) in [first, first + 8].into_iter().zip(halves) {
                let scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(*sum), _mm256_set1_ps(rows.scales[row]));
                // SAFETY: the eight columns from `column` are inside `scales` and the output's row.
                unsafe {
                    let scaled = _mm256_mul_ps(scaled, _mm256_loadu_ps(scales.as_ptr().add(column)));
                    _mm256_storeu_ps(out.0.add(row * scales.len() + column), scaled);
                }
            }
        }
    }
}

/// The 16-bit lane sums of six rows, `stride` apart, with one block: two registers for each row.
/// In assembly because it needs all sixteen registers, which leaves a compiler no room to reorder.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn multiply_block(rows: *const u8, stride: usize, block: &Block) -> [__m256i; 2 * TILE_ROWS] {
    macro_rules! row {
        ($address:literal, $left:literal, $right:literal) => {
            concat!(
                "vpbroadcastd ymm14, dword ptr [",
                $address,
                "]\n",
                "vpmaddubsw ymm15, ymm14, ymm12\n",
                "vpmaddubsw ymm14, ymm14, ymm13\n",
                "vpaddw ",
                $left,
                ", ",
                $left,
                ", ymm15\n",
                "vpaddw ",
                $right,
                ", ",
                $right,
                ", ymm14",
            )
        };
    }
    // SAFETY: any bytes are a valid pair of vectors, and the loop reads one block of each operand.
    unsafe {
        let starts: [__m256i; 2] = std::mem::transmute(block.starts);
        let mut sums: [__m256i; 2 * TILE_ROWS] = std::array::from_fn(|n| starts[n % 2]);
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
