//! The last step of every kernel. Integer sums become floats, and then either gain their bias and
//! residual or pass through their gates.

use rten_simd::SimdUnaryOp;
use rten_vecmath::Silu;

use crate::GATE_GROUP;

/// A product that several threads fill, each in tiles of its own.
pub struct Output<'a> {
    /// This owns the memory, and stays empty until `into_values`.
    storage: Vec<f32>,
    /// This points to the start of `storage`.
    values: *mut f32,
    width: usize,
    row_scales: &'a [f32],
    column_scales: &'a [f32],
    post_op: PostOp<'a>,
}

// SAFETY: Only `write_tile` writes through a shared reference, and its callers never overlap.
unsafe impl Sync for Output<'_> {}

/// What happens to the product's rows before they are stored.
pub enum PostOp<'a> {
    /// Each row gains its own addends.
    Add(Vec<Addends<'a>>),
    /// The columns alternate between `GATE_GROUP` gates and their values. Each pair becomes
    /// `silu(gate) * value`.
    Gate,
}

/// What is added to one row of a product.
#[derive(Clone, Copy, Default)]
pub struct Addends<'a> {
    pub bias: Option<&'a [f32]>,
    pub residual: Option<&'a [f32]>,
}

impl<'a> Output<'a> {
    pub fn new(row_scales: &'a [f32], column_scales: &'a [f32], post_op: PostOp<'a>) -> Self {
        let width = match post_op {
            PostOp::Add(_) => column_scales.len(),
            PostOp::Gate => column_scales.len() / 2,
        };
        let mut storage = Vec::with_capacity(row_scales.len() * width);
        Self {
            values: storage.as_mut_ptr(),
            storage,
            width,
            row_scales,
            column_scales,
            post_op,
        }
    }

    /// # Safety
    /// `write_tile` must have covered every column of every row.
    pub unsafe fn into_values(mut self) -> Vec<f32> {
        let length = self.rows() * self.width;
        // SAFETY: The storage has this capacity, and the caller has initialised all of it.
        unsafe { self.storage.set_len(length) };
        self.storage
    }

    pub fn rows(&self) -> usize {
        self.row_scales.len()
    }

    /// Starts to bring one panel of a row, and of its residual, into the cache, so that
    /// `write_tile` need not wait for them.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn prefetch(&self, row: usize, column: usize) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

        use crate::PANEL;

        // SAFETY: A prefetch reads nothing, so any address will do.
        let prefetch = |address: *const f32| unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) };
        // If the panel starts inside a cache line, that line came with the panel before.
        let prefetch_panel = |row_start: *const f32| {
            prefetch(row_start.wrapping_add(column + PANEL / 2 - 1));
            prefetch(row_start.wrapping_add(column + PANEL - 1));
        };

        let row_start = self.values.wrapping_add(row * self.width).cast_const();
        match &self.post_op {
            PostOp::Gate => prefetch(row_start.wrapping_add((column + PANEL) / 2 - 1)),
            PostOp::Add(addends) => {
                prefetch_panel(row_start);
                if let Some(residual) = addends[row].residual {
                    prefetch_panel(residual.as_ptr());
                }
            }
        }
    }

    /// Finishes and stores a tile of sums. Rows past the product's last are ignored.
    ///
    /// # Safety
    /// No other thread may write an overlapping tile at the same time.
    #[inline(always)]
    pub unsafe fn write_tile<const COLUMNS: usize, const ROWS: usize>(
        &self,
        top: usize,
        column: usize,
        sums: &[[i32; COLUMNS]; ROWS],
    ) {
        const { assert!(COLUMNS.is_multiple_of(2 * GATE_GROUP)) };
        // These slices check that the tile is inside the product.
        let row_scales = &self.row_scales[top..];
        let column_scales = &self.column_scales[column..][..COLUMNS];
        let rows = ROWS.min(row_scales.len());

        match &self.post_op {
            PostOp::Add(addends) => {
                for row in 0..rows {
                    let mut values = dequantize(&sums[row], row_scales[row], column_scales);
                    let Addends { bias, residual } = addends[top + row];
                    if let Some(bias) = bias {
                        add(&mut values, &bias[column..]);
                    }
                    if let Some(residual) = residual {
                        add(&mut values, &residual[column..]);
                    }
                    // SAFETY: The tile is inside the product, and the caller owns it.
                    unsafe { self.store(top + row, column, values) };
                }
            }
            PostOp::Gate => {
                // All of the tile's gates are gathered, so that one call takes their SiLU.
                let groups = COLUMNS / (2 * GATE_GROUP);
                let mut scratch = [[0.0; COLUMNS]; ROWS];
                let (scratch, _) = scratch.as_flattened_mut().as_chunks_mut::<GATE_GROUP>();
                let (gates, values) = scratch.split_at_mut(ROWS * groups);
                for (row, sums) in sums.iter().enumerate() {
                    let floats = dequantize(sums, row_scales[row.min(rows - 1)], column_scales);
                    let (alternating, _) = floats.as_chunks::<GATE_GROUP>();
                    for group in 0..groups {
                        gates[row * groups + group] = alternating[2 * group];
                        values[row * groups + group] = alternating[2 * group + 1];
                    }
                }
                Silu {}.map_mut(gates.as_flattened_mut());

                for index in 0..rows * groups {
                    let mut product = gates[index];
                    for (gate, value) in product.iter_mut().zip(&values[index]) {
                        *gate *= value;
                    }
                    let out_column = column / 2 + index % groups * GATE_GROUP;
                    // SAFETY: The tile is inside the product, which has half as many columns as
                    // the sums have, and the caller owns it.
                    unsafe { self.store(top + index / groups, out_column, product) };
                }
            }
        }
    }

    /// # Safety
    /// The elements must be inside the product, and no other thread may be writing them.
    #[inline(always)]
    unsafe fn store<const N: usize>(&self, row: usize, column: usize, values: [f32; N]) {
        // SAFETY: The caller promises this.
        unsafe {
            let start = self.values.add(row * self.width + column);
            start.cast::<[f32; N]>().write(values);
        }
    }
}

/// This is inlined so that it is compiled with the kernel's instructions.
#[inline(always)]
fn dequantize<const N: usize>(sums: &[i32; N], row_scale: f32, column_scales: &[f32]) -> [f32; N] {
    let mut values = [0.0; N];
    for n in 0..N {
        values[n] = sums[n] as f32 * row_scale * column_scales[n];
    }
    values
}

#[inline(always)]
fn add<const N: usize>(values: &mut [f32; N], addends: &[f32]) {
    for (value, addend) in values.iter_mut().zip(&addends[..N]) {
        *value += addend;
    }
}
