//! The order in which weights are stored, which is the order in which our kernels read them.
//!
//! So a matrix is used straight from its mapped file. Loading copies nothing, processes share the
//! memory, and the system can take it back.

use std::fs::File;
use std::ops::Range;

use anyhow::{Result, ensure};
use memmap2::{Mmap, MmapOptions};

use crate::quantize::{QuantizedWeights, checked_inputs};
use crate::{GATE_GROUP, STEP, STRIP};

/// This is added to each weight, because the CPUs' instructions want one factor unsigned.
pub const ZERO_POINT: u8 = 128;

/// The weights between `STEP` inputs and a strip of outputs. They fill one cache line.
pub type WeightStep = [[u8; STEP]; STRIP];

/// A weight matrix in its stored order: the first strip's steps, then the second's, and so on.
pub struct PackedWeights<Bytes = Mmap> {
    pub bytes: Bytes,
    /// Each output has a scale.
    pub scales: Vec<f32>,
    pub order: OutputOrder,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OutputOrder {
    Plain,
    /// The first half of the outputs are gates, and the second half are their values. They are
    /// stored in alternating groups, and the matrix gives `silu(gate) * value`.
    Gated,
}

impl PackedWeights<Vec<u8>> {
    pub fn pack(weights: &QuantizedWeights, order: OutputOrder) -> Result<Self> {
        let inputs = weights.inputs()?;
        let outputs = weights.scales.len();
        let mut bytes = vec![0; weights.bytes.len()];
        let mut scales = Vec::with_capacity(outputs);

        let steps: &mut [WeightStep] = bytemuck::cast_slice_mut(&mut bytes);
        for place in 0..outputs {
            let output = order.output_at(place, outputs);
            let (groups, _) = weights.bytes[output * inputs..][..inputs].as_chunks::<STEP>();
            let strip = &mut steps[place / STRIP * groups.len()..];
            for (step, group) in strip.iter_mut().zip(groups) {
                step[place % STRIP] = flip_sign_bits(*group);
            }
            scales.push(weights.scales[output]);
        }
        Ok(Self {
            bytes,
            scales,
            order,
        })
    }
}

impl PackedWeights {
    /// Maps the part of a file that has the bytes of packed weights.
    pub fn map(
        file: &File,
        range: Range<u64>,
        scales: Vec<f32>,
        order: OutputOrder,
    ) -> Result<Self> {
        ensure!(range.end <= file.metadata()?.len(), "the file is too short");
        let length = (range.end - range.start) as usize;
        checked_inputs(length, scales.len())?;

        let mut options = MmapOptions::new();
        options.offset(range.start).len(length);
        // SAFETY: oncue replaces a model's files by renaming, and never writes into one.
        let bytes = unsafe { options.map(file)? };
        Ok(Self {
            bytes,
            scales,
            order,
        })
    }

    pub fn inputs(&self) -> usize {
        self.bytes.len() / self.scales.len()
    }

    /// Returns the weights as they were before they were packed.
    pub fn unpack(&self) -> QuantizedWeights {
        self.to_rows(self.order)
    }

    /// With `OutputOrder::Plain`, the rows stay in the order in which they are stored.
    pub(crate) fn to_rows(&self, order: OutputOrder) -> QuantizedWeights {
        let inputs = self.inputs();
        let outputs = self.scales.len();
        let mut bytes = vec![0; self.bytes.len()];
        let mut scales = vec![0.0; outputs];

        for place in 0..outputs {
            let output = order.output_at(place, outputs);
            let (groups, _) = bytes[output * inputs..][..inputs].as_chunks_mut::<STEP>();
            let strip = &self.steps()[place / STRIP * groups.len()..];
            for (group, step) in groups.iter_mut().zip(strip) {
                *group = flip_sign_bits(step[place % STRIP]);
            }
            scales[output] = self.scales[place];
        }
        QuantizedWeights { bytes, scales }
    }

    pub(crate) fn steps(&self) -> &[WeightStep] {
        bytemuck::cast_slice(&self.bytes)
    }
}

impl OutputOrder {
    /// Returns which of a matrix's outputs is stored at this place.
    fn output_at(self, place: usize, outputs: usize) -> usize {
        if self == Self::Plain {
            return place;
        }
        let group = place / GATE_GROUP;
        let half_start = group % 2 * outputs / 2;
        half_start + group / 2 * GATE_GROUP + place % GATE_GROUP
    }
}

/// Adds the zero point to signed bytes, or takes it off unsigned ones.
fn flip_sign_bits(bytes: [u8; STEP]) -> [u8; STEP] {
    bytes.map(|byte| byte ^ ZERO_POINT)
}
