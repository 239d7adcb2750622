//! The int8 product for x86 CPUs that have a dot-product instruction, in 512 or 256 bits.

use std::arch::x86_64::{
    __m256i, __m512i, _MM_HINT_T1, _mm_prefetch, _mm256_dpbusd_avx_epi32, _mm256_dpbusd_epi32,
    _mm256_set1_epi32, _mm512_dpbusd_epi32, _mm512_set1_epi32,
};
use std::mem::{transmute, transmute_copy};

use rayon::prelude::*;

use super::output::Output;
use super::quantize::{BLOCK, ZERO_POINT};
use super::{PANEL, TILE_ROWS};

/// Inputs multiplied by one instruction, for each output.
const STEP: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Avx512,
    /// Intel's laptops since 2021, which have no AVX-512.
    Avx,
    /// The same code as `Avx` in AVX-512's encoding, so that CPUs with only that can test it.
    Avx512Narrow,
}

impl Flavour {
    pub fn is_available(self) -> bool {
        match self {
            Self::Avx => is_x86_feature_detected!("avxvnni"),
            _ => is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512vl"),
        }
    }
}

/// The weights between four inputs and one panel of outputs.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Step([[i8; STEP]; PANEL]);

pub struct Packed {
    flavour: Flavour,
    steps: Vec<Step>,
    /// What each output's sum starts from, to cancel the activations' zero point.
    starts: Vec<[i32; PANEL]>,
}

impl Packed {
    /// None on a CPU without the instruction. `weights` holds a row of `inputs` for each output.
    pub fn new(weights: &[i8], inputs: usize, flavour: Flavour) -> Option<Self> {
        let fours = weights.as_chunks::<STEP>().0;
        let depth = inputs / STEP;
        let mut steps = Vec::with_capacity(fours.len() / PANEL);
        for panel in fours.chunks_exact(PANEL * depth) {
            steps.extend(
                (0..depth)
                    .map(|step| Step(std::array::from_fn(|column| panel[column * depth + step]))),
            );
        }
        // Unsigned bytes sum much faster than signed ones.
        let sum = |row: &[i8]| {
            row.iter()
                .map(|&weight| i32::from(weight.cast_unsigned() ^ 0x80))
                .sum::<i32>()
        };
        let start = |row: &[i8]| (128 * inputs as i32 - sum(row)) * i32::from(ZERO_POINT);
        let starts: Vec<i32> = weights.chunks_exact(inputs).map(start).collect();
        flavour.is_available().then(|| Self {
            flavour,
            steps,
            starts: starts.as_chunks().0.to_vec(),
        })
    }

    /// Puts every place of `out`. `tiles` holds the activations, laid out as `Int8Matrix` does.
    pub fn multiply(&self, tiles: &[u8], out: &Output) {
        let depth = self.steps.len() / self.starts.len();
        assert_eq!(
            tiles.len(),
            out.rows().next_multiple_of(TILE_ROWS) * depth * STEP
        );
        self.steps
            .par_chunks(depth)
            .zip(&self.starts)
            .enumerate()
            .for_each(|(panel, (steps, starts))| {
                // SAFETY: `new` found the instruction, the shapes were checked above, and panels share no column.
                unsafe {
                    match self.flavour {
                        Flavour::Avx512 => panel_avx512(tiles, steps, starts, panel * PANEL, out),
                        Flavour::Avx => panel_avx(tiles, steps, starts, panel * PANEL, out),
                        Flavour::Avx512Narrow => {
                            panel_avx512_narrow(tiles, steps, starts, panel * PANEL, out)
                        }
                    }
                }
            });
    }
}

/// Defines the function that fills one panel's columns, from `first` on, in every row. It keeps two vectors of sums
/// for each of `$rows` rows in registers, or for `$few` rows where no more are left.
macro_rules! panel {
    ($name:ident, $features:literal, $vector:ty, $splat:ident, $dot:ident, $rows:literal, $few:literal) => {
        #[target_feature(enable = $features)]
        unsafe fn $name(
            tiles: &[u8],
            steps: &[Step],
            starts: &[i32; PANEL],
            first: usize,
            out: &Output,
        ) {
            const COLUMNS: usize = 2 * size_of::<$vector>() / size_of::<i32>();

            /// Meanwhile it fetches the next panel, from `ahead` on and `pace` bytes for each step.
            #[target_feature(enable = $features)]
            #[inline]
            unsafe fn sums<const ROWS: usize>(
                mut rows: *const u8,
                steps: &[Step],
                column: usize,
                start: [i32; COLUMNS],
                (ahead, pace): (&mut *const i8, usize),
            ) -> [[i32; COLUMNS]; ROWS] {
                // SAFETY: any bytes are valid vectors, and the tile has a block of each row for each block of steps.
                unsafe {
                    let mut sums = [transmute::<[i32; COLUMNS], [$vector; 2]>(start); ROWS];
                    for block in steps.as_chunks::<{ BLOCK / STEP }>().0 {
                        for (number, step) in block.iter().enumerate() {
                            _mm_prefetch::<_MM_HINT_T1>(*ahead);
                            *ahead = ahead.wrapping_add(pace);
                            let [left, right] =
                                step.0.as_ptr().add(column).cast::<[$vector; 2]>().read();
                            for row in 0..ROWS {
                                let four = $splat(
                                    rows.add(row * BLOCK + number * STEP)
                                        .cast::<i32>()
                                        .read_unaligned(),
                                );
                                sums[row] = [
                                    $dot(sums[row][0], four, left),
                                    $dot(sums[row][1], four, right),
                                ];
                            }
                        }
                        rows = rows.wrapping_add(TILE_ROWS * BLOCK);
                    }
                    transmute_copy(&sums)
                }
            }

            let mut ahead = steps.as_ptr_range().end.cast::<i8>();
            let pace = size_of::<Step>()
                .div_ceil(out.rows().div_ceil($rows) * (PANEL / COLUMNS))
                .min(64);
            let mut row = 0;
            while row < out.rows() {
                let tile = &tiles
                    [row / TILE_ROWS * TILE_ROWS * steps.len() * STEP + row % TILE_ROWS * BLOCK..];
                let count = if out.rows() - row > $rows - $few {
                    $rows
                } else {
                    $few
                };
                (row..out.rows())
                    .take(count)
                    .for_each(|row| out.fetch(row, first));
                for (part, start) in starts.as_chunks::<COLUMNS>().0.iter().enumerate() {
                    let (column, fetching) = (part * COLUMNS, (&mut ahead, pace));
                    // SAFETY: the rows are inside their tile, and the caller owns these columns.
                    unsafe {
                        if count == $rows {
                            out.put(
                                row,
                                first + column,
                                &sums::<$rows>(tile.as_ptr(), steps, column, *start, fetching),
                            );
                        } else {
                            out.put(
                                row,
                                first + column,
                                &sums::<$few>(tile.as_ptr(), steps, column, *start, fetching),
                            );
                        }
                    }
                }
                row += count;
            }
        }
    };
}

panel!(
    panel_avx512,
    "avx512vnni",
    __m512i,
    _mm512_set1_epi32,
    _mm512_dpbusd_epi32,
    12,
    4
);
panel!(
    panel_avx,
    "avxvnni",
    __m256i,
    _mm256_set1_epi32,
    _mm256_dpbusd_avx_epi32,
    6,
    3
);
panel!(
    panel_avx512_narrow,
    "avx512vnni,avx512vl",
    __m256i,
    _mm256_set1_epi32,
    _mm256_dpbusd_epi32,
    6,
    3
);
