//! A weight matrix that is ready for one kernel, and its product with rows of floats.

use anyhow::{Result, ensure};

use crate::activations::Activations;
use crate::output::{Addends, Output, PostOp};
use crate::packed::{OutputOrder, PackedWeights};
use crate::{Kernel, library};
#[cfg(target_arch = "x86_64")]
use crate::{avx2, vnni};

pub struct Int8Matrix {
    product: Product,
    /// The scale of each row of weights.
    scales: Vec<f32>,
    inputs: usize,
    order: OutputOrder,
}

/// A kernel with its weights. Only the library's kernel needs a copy of them.
enum Product {
    Library(library::Packed),
    #[cfg(target_arch = "x86_64")]
    Avx2(PackedWeights),
    #[cfg(target_arch = "x86_64")]
    Vnni(PackedWeights, vnni::Flavour),
}

impl Int8Matrix {
    pub fn new(weights: PackedWeights, kernel: Kernel) -> Result<Self> {
        ensure!(kernel.is_available(), "this CPU has no {}", kernel.name());
        Ok(Self {
            scales: weights.scales.clone(),
            inputs: weights.inputs(),
            order: weights.order,
            product: match kernel {
                Kernel::Library => Product::Library(library::Packed::new(&weights)),
                #[cfg(target_arch = "x86_64")]
                Kernel::Avx2 => Product::Avx2(weights),
                #[cfg(target_arch = "x86_64")]
                Kernel::Vnni(flavour) => Product::Vnni(weights, flavour),
            },
        })
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        match self.order {
            OutputOrder::Plain => self.scales.len(),
            OutputOrder::Gated => self.scales.len() / 2,
        }
    }

    /// Returns a row of outputs for each of `rows` rows of inputs. Unless the matrix is gated, each
    /// gains its `addends`.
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
        let activations = Activations::new(rows, self.inputs, self.product.tile_rows(), input);
        let post_op = match self.order {
            OutputOrder::Plain => PostOp::Add((0..rows).map(addends).collect()),
            OutputOrder::Gated => PostOp::Gate,
        };

        let mut out = Output::new(&activations.scales, &self.scales, post_op);
        self.product.run(&activations, &mut out)?;
        // SAFETY: Each kernel writes every row, and it has a column for each of `self.scales`.
        Ok(unsafe { out.into_values() })
    }
}

impl Product {
    fn tile_rows(&self) -> usize {
        match self {
            Self::Library(_) => 1,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => avx2::TILE_ROWS,
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(..) => vnni::TILE_ROWS,
        }
    }

    /// Writes every element of `out`, unless it fails.
    fn run(&self, activations: &Activations, out: &mut Output) -> Result<()> {
        match self {
            Self::Library(packed) => packed.multiply(&activations.bytes, out)?,
            // SAFETY: `Int8Matrix::new` found the instructions.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(weights) => unsafe { avx2::multiply(weights, activations, out) },
            // SAFETY: `Int8Matrix::new` found the instructions.
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(weights, flavour) => unsafe {
                vnni::multiply(weights, *flavour, activations, out)
            },
        }
        Ok(())
    }
}
