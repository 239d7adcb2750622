//! Int8 matrix products and attention for the CPU, behind a safe interface.
//!
//! A product has three steps. `quantize` rounds each row of activations to bytes, a kernel sums
//! their products with the weights as integers, and `output` turns those sums into floats. The
//! sums are exact, so every kernel gives the same bits.

pub mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod chunks;
mod kernel;
mod library;
mod matrix;
mod output;
mod quantize;
#[cfg(test)]
mod tests;
mod view;
#[cfg(target_arch = "x86_64")]
mod vnni;

pub use kernel::Kernel;
pub use matrix::Int8Matrix;
pub use output::Addends;
pub use quantize::{BLOCK, QuantizedWeights};
pub use view::MatrixView;

/// Our kernels read activations in tiles of this many rows. A tile holds each row's first block,
/// then each row's second block, and so on.
const TILE_ROWS: usize = 12;
/// A matrix's outputs come in panels of this many columns.
const PANEL: usize = 32;
/// A gated matrix alternates this many gates with their values, so that every kernel's tile of
/// sums holds both.
const GATE_GROUP: usize = 8;
/// A cache line has this many bytes.
#[cfg(target_arch = "x86_64")]
const CACHE_LINE: usize = 64;
