//! A weight matrix that is laid out for one kernel, and its product with rows of floats.

use anyhow::Result;

use crate::chunks::fill_in_parallel;
use crate::output::{Addends, Output, PostOp};
use crate::quantize::{ACTIVATIONS, BLOCK, QuantizedWeights, quantize};
use crate::{GATE_GROUP, Kernel, TILE_ROWS, library};
#[cfg(target_arch = "x86_64")]
use crate::{avx2, vnni};

pub struct Int8Matrix {
    packed: Packed,
    /// The scale of each row of weights.
    scales: Vec<f32>,
    inputs: usize,
    is_gated: bool,
}

enum Packed {
    Library(library::Packed),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Packed),
    #[cfg(target_arch = "x86_64")]
    Vnni(vnni::Packed),
}

/// Rounded activations, in the order in which the kernel reads them.
struct Activations {
    bytes: Vec<u8>,
    /// The scale of each row.
    scales: Vec<f32>,
}

impl Int8Matrix {
    pub fn new(weights: QuantizedWeights, kernel: Kernel) -> Result<Self> {
        let inputs = weights.inputs()?;
        let signed: &[i8] = bytemuck::cast_slice(&weights.bytes);
        let packed = match kernel {
            Kernel::Library => Packed::Library(library::Packed::new(signed, inputs)),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => Packed::Avx2(avx2::Packed::new(signed, inputs)?),
            #[cfg(target_arch = "x86_64")]
            Kernel::Vnni(flavour) => Packed::Vnni(vnni::Packed::new(signed, inputs, flavour)?),
        };

        Ok(Self {
            packed,
            scales: weights.scales,
            inputs,
            is_gated: false,
        })
    }

    /// Makes a matrix whose outputs are `silu(gate) * value`, and take no addends. The first half
    /// of the rows of `weights` are the gates', and the second half are the values'.
    pub fn gated(mut weights: QuantizedWeights, kernel: Kernel) -> Result<Self> {
        let inputs = weights.inputs()?;
        // The assignment frees the old order before packing makes another copy.
        weights.bytes = interleave_halves(&weights.bytes, GATE_GROUP * inputs);
        weights.scales = interleave_halves(&weights.scales, GATE_GROUP);

        Ok(Self {
            is_gated: true,
            ..Self::new(weights, kernel)?
        })
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        if self.is_gated {
            self.scales.len() / 2
        } else {
            self.scales.len()
        }
    }

    /// Returns a row of outputs, plus its `addends`, for each of `rows` rows of inputs.
    ///
    /// `input` is given a row's index and a buffer. It either returns the row, or writes the row
    /// into the buffer and returns `None`.
    pub fn multiply<'a>(
        &self,
        rows: usize,
        input: impl Fn(usize, &mut [f32]) -> Option<&'a [f32]> + Sync,
        addends: impl Fn(usize) -> Addends<'a>,
    ) -> Result<Vec<f32>> {
        if rows == 0 {
            return Ok(Vec::new());
        }
        let activations = self.quantize_activations(rows, input);
        let post_op = if self.is_gated {
            PostOp::Gate
        } else {
            PostOp::Add((0..rows).map(addends).collect())
        };

        let mut out = Output::new(&activations.scales, &self.scales, post_op);
        match &self.packed {
            Packed::Library(packed) => packed.multiply(&activations.bytes, &mut out)?,
            #[cfg(target_arch = "x86_64")]
            Packed::Avx2(packed) => packed.multiply(&activations.bytes, &mut out),
            #[cfg(target_arch = "x86_64")]
            Packed::Vnni(packed) => packed.multiply(&activations.bytes, &mut out),
        }
        // SAFETY: Each kernel writes every row, and it has a column for each of `self.scales`.
        Ok(unsafe { out.into_values() })
    }

    fn quantize_activations<'a>(
        &self,
        rows: usize,
        input: impl Fn(usize, &mut [f32]) -> Option<&'a [f32]> + Sync,
    ) -> Activations {
        let is_tiled = !matches!(self.packed, Packed::Library(_));
        let tile_rows = if is_tiled { TILE_ROWS } else { 1 };
        let block_stride = tile_rows * BLOCK;

        let new_scratch = || vec![0.0; 2 * self.inputs];
        let fill_tile = |tile_index: usize, tile: &mut [u8], scratch: &mut Vec<f32>| {
            let (buffer, rotated) = scratch.split_at_mut(self.inputs);
            let first_row = tile_index * tile_rows;
            let mut scales = Vec::with_capacity(tile_rows);
            for row_in_tile in 0..tile_rows.min(rows - first_row) {
                let row = input(first_row + row_in_tile, buffer).unwrap_or(buffer);
                let out = &mut tile[row_in_tile * BLOCK..];
                scales.push(quantize(row, rotated, ACTIVATIONS, out, block_stride));
            }
            scales
        };

        let length = rows.next_multiple_of(tile_rows) * self.inputs;
        let (bytes, scales) =
            fill_in_parallel(length, tile_rows * self.inputs, new_scratch, fill_tile);
        Activations {
            bytes,
            scales: scales.concat(),
        }
    }
}

/// Takes `group` values from the first half, then as many from the second half, and so on.
fn interleave_halves<T: Copy>(values: &[T], group: usize) -> Vec<T> {
    let (first_half, second_half) = values.split_at(values.len() / 2);
    let mut interleaved = Vec::with_capacity(values.len());
    for (first, second) in first_half.chunks(group).zip(second_half.chunks(group)) {
        interleaved.extend_from_slice(first);
        interleaved.extend_from_slice(second);
    }
    interleaved
}
