//! Int8 matrix products and attention for the CPU, behind a safe interface.
//!
//! A product has three steps. `quantize` rounds each row of activations to bytes, a kernel sums
//! their products with the weights as integers, and `output` turns those sums into floats. The
//! sums are exact, so every kernel gives the same bits.

mod activations;
pub mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod chunks;
mod kernel;
mod library;
mod matrix;
mod output;
mod packed;
mod quantize;
#[cfg(test)]
mod tests;
mod view;
#[cfg(target_arch = "x86_64")]
mod vnni;

pub use kernel::Kernel;
pub use matrix::Int8Matrix;
pub use output::Addends;
pub use packed::{OutputOrder, PackedWeights};
pub use quantize::{BLOCK, QuantizedWeights};
pub use view::MatrixView;

/// One instruction multiplies this many inputs for each output.
const STEP: usize = 4;
/// A matrix's weights are stored in strips of this many outputs.
const STRIP: usize = 16;
/// A matrix's outputs come in panels of two strips.
const PANEL: usize = 2 * STRIP;
/// A gated matrix alternates this many gates with their values, so that every kernel's tile of
/// sums holds both.
const GATE_GROUP: usize = 8;
/// A cache line has this many bytes.
#[cfg(target_arch = "x86_64")]
const CACHE_LINE: usize = 64;
