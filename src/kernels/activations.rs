//! A product's rounded inputs, in the order in which its kernel reads them.

use crate::STEP;
use crate::chunks::fill_in_parallel;
use crate::quantize::{ACTIVATIONS, BLOCK, quantize};

/// Rows of signed bytes, in tiles. A tile holds each of its rows' first block, then each row's
/// second block, and so on. The last tile is filled up with rows of zeros.
pub struct Activations {
    pub bytes: Vec<u8>,
    /// Each row has a scale.
    pub scales: Vec<f32>,
    /// Each block of `bytes` has the sums of its two lanes. With these, a kernel cancels the
    /// weights' zero point. Only our own kernels, which are for x86-64, need them.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub lane_sums: Vec<[i16; 2]>,
}

impl Activations {
    /// `input` is as for `Int8Matrix::multiply`.
    pub fn new<'a>(
        rows: usize,
        inputs: usize,
        tile_rows: usize,
        input: impl Fn(usize, &mut [f32]) -> Option<&'a [f32]> + Sync,
    ) -> Self {
        let new_scratch = || vec![0.0; 2 * inputs];
        let fill_tile = |tile_index: usize, tile: &mut [u8], scratch: &mut Vec<f32>| {
            let (buffer, rotated) = scratch.split_at_mut(inputs);
            let first_row = tile_index * tile_rows;
            let mut scales = Vec::with_capacity(tile_rows);
            for row_in_tile in 0..tile_rows.min(rows - first_row) {
                let row = input(first_row + row_in_tile, buffer).unwrap_or(buffer);
                let out = &mut tile[row_in_tile * BLOCK..];
                scales.push(quantize(row, rotated, ACTIVATIONS, out, tile_rows * BLOCK));
            }
            let lane_sums: Vec<_> = tile.as_chunks().0.iter().map(lane_sums).collect();
            (scales, lane_sums)
        };

        let length = rows.next_multiple_of(tile_rows) * inputs;
        let (bytes, tiles) = fill_in_parallel(length, tile_rows * inputs, new_scratch, fill_tile);
        let (scales, lane_sums): (Vec<_>, Vec<_>) = tiles.into_iter().unzip();
        Self {
            bytes,
            scales: scales.concat(),
            lane_sums: lane_sums.concat(),
        }
    }
}

/// One lane takes the first two of every four values, and the other takes the rest.
///
/// Both are summed at once, in the halves of a word. The values are first made unsigned, so that
/// neither half borrows from the other. It is not inlined, so that it is vectorised on its own.
#[inline(never)]
fn lane_sums(block: &[u8; BLOCK]) -> [i16; 2] {
    const SIGN_BITS: u32 = 0x8080_8080;
    const EVEN_BYTES: u32 = 0x00ff_00ff;
    const RAISED_BY: i16 = 128 * BLOCK as i16 / 2;

    let mut sums = 0;
    for step in block.as_chunks::<STEP>().0 {
        let raised = u32::from_le_bytes(*step) ^ SIGN_BITS;
        sums += (raised & EVEN_BYTES) + (raised >> 8 & EVEN_BYTES);
    }
    [sums, sums >> 16].map(|half| half as i16 - RAISED_BY)
}
