//! The last step of every kernel: integer sums become floats, and either gain their bias and residual or pass their gates.

use rten_simd::SimdUnaryOp;
use rten_vecmath::Silu;

use super::GATES;

/// What is added to one row of a product.
pub type Addends<'a> = [Option<&'a [f32]>; 2];

pub enum Finish<'a> {
    /// For each row.
    Add(Vec<Addends<'a>>),
    /// The columns are `GATES` gates, their values, and so on, and each pair becomes `silu(gate) * value`.
    Gate,
}

/// A product that several threads fill, each in columns of its own.
pub struct Output<'a> {
    values: *mut f32,
    width: usize,
    row_scales: &'a [f32],
    column_scales: &'a [f32],
    finish: Finish<'a>,
}

// SAFETY: `put` is the only writer, and its callers keep to places of their own.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    /// # Safety
    /// `fill` must `put` every column of every row.
    pub unsafe fn collect(
        row_scales: &'a [f32],
        column_scales: &'a [f32],
        finish: Finish<'a>,
        fill: impl FnOnce(&Self),
    ) -> Vec<f32> {
        let width = column_scales.len() / if matches!(finish, Finish::Gate) { 2 } else { 1 };
        let mut values = Vec::with_capacity(row_scales.len() * width);
        fill(&Self {
            values: values.as_mut_ptr(),
            width,
            row_scales,
            column_scales,
            finish,
        });
        // SAFETY: the caller's promise.
        unsafe { values.set_len(row_scales.len() * width) };
        values
    }

    #[cfg(target_arch = "x86_64")]
    pub fn rows(&self) -> usize {
        self.row_scales.len()
    }

    /// Starts to bring one panel of a row, and its residual, into the cache, so that `put` need not wait for them.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn fetch(&self, row: usize, column: usize) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

        use super::PANEL;

        // SAFETY: a prefetch reads nothing.
        let fetch = |at: *const f32| unsafe { _mm_prefetch::<_MM_HINT_T1>(at.cast()) };
        let own = self.values.wrapping_add(row * self.width).cast_const();
        match &self.finish {
            Finish::Gate => fetch(own.wrapping_add((column + PANEL) / 2 - 1)),
            // A first line that is not whole came with the panel before.
            Finish::Add(addends) => {
                for start in [Some(own), addends[row][1].map(<[f32]>::as_ptr)]
                    .into_iter()
                    .flatten()
                {
                    fetch(start.wrapping_add(column + PANEL / 2 - 1));
                    fetch(start.wrapping_add(column + PANEL - 1));
                }
            }
        }
    }

    /// Takes the sums of the rows from `top` on, and ignores those past the last row.
    ///
    /// # Safety
    /// No other thread may put the same place at the same time.
    #[inline(always)]
    pub unsafe fn put<const N: usize, const ROWS: usize>(
        &self,
        top: usize,
        column: usize,
        tile: &[[i32; N]; ROWS],
    ) {
        const { assert!(N.is_multiple_of(2 * GATES)) };
        let (row_scales, scales) = (&self.row_scales[top..], &self.column_scales[column..][..N]);
        let count = ROWS.min(row_scales.len());
        match &self.finish {
            Finish::Add(addends) => {
                for row in 0..count {
                    let mut values = scaled(&tile[row], row_scales[row], scales);
                    for addend in addends[top + row].iter().flatten() {
                        values
                            .iter_mut()
                            .zip(&addend[column..][..N])
                            .for_each(|(value, addend)| *value += addend);
                    }
                    // SAFETY: the scales were indexed by this row and these columns, so they are inside the product.
                    unsafe {
                        self.values
                            .add((top + row) * self.width + column)
                            .cast::<[f32; N]>()
                            .write(values)
                    };
                }
            }
            Finish::Gate => {
                let (mut room, groups) = ([[0.0; N]; ROWS], N / (2 * GATES));
                let (gates, values) = room
                    .as_flattened_mut()
                    .as_chunks_mut::<GATES>()
                    .0
                    .split_at_mut(ROWS * groups);
                for row in 0..ROWS {
                    let both = scaled(&tile[row], row_scales[row.min(count - 1)], scales);
                    for group in 0..groups {
                        [gates[row * groups + group], values[row * groups + group]] =
                            both.as_chunks().0.as_chunks().0[group];
                    }
                }
                Silu {}.map_mut(gates.as_flattened_mut());
                for at in 0..count * groups {
                    let mut product = gates[at];
                    product
                        .iter_mut()
                        .zip(&values[at])
                        .for_each(|(gate, value)| *gate *= value);
                    let place = (top + at / groups) * self.width + column / 2 + at % groups * GATES;
                    // SAFETY: as above, in a product of half the width.
                    unsafe { self.values.add(place).cast::<[f32; GATES]>().write(product) };
                }
            }
        }
    }
}

/// Inlined, so that it is compiled with the kernel's instructions.
#[inline(always)]
fn scaled<const N: usize>(sums: &[i32; N], row_scale: f32, scales: &[f32]) -> [f32; N] {
    let mut values = [0.0; N];
    for n in 0..N {
        values[n] = sums[n] as f32 * row_scale * scales[n];
    }
    values
}
