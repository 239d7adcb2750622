//! The last step of every kernel: integer sums become floats, and gain their bias and residual.

/// What is added to one row of a product.
pub type Addends<'a> = [Option<&'a [f32]>; 2];

/// A product that several threads fill, each in columns of its own.
pub struct Output<'a> {
    values: *mut f32,
    row_scales: &'a [f32],
    column_scales: &'a [f32],
    addends: Vec<Addends<'a>>,
}

// SAFETY: `put` is the only writer, and its callers keep to places of their own.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    /// # Safety
    /// `fill` must `put` every column of every row.
    pub unsafe fn collect(
        row_scales: &'a [f32],
        column_scales: &'a [f32],
        addends: Vec<Addends<'a>>,
        fill: impl FnOnce(&Self),
    ) -> Vec<f32> {
        let length = row_scales.len() * column_scales.len();
        let mut values = Vec::with_capacity(length);
        fill(&Self { values: values.as_mut_ptr(), row_scales, column_scales, addends });
        // SAFETY: the caller's promise.
        unsafe { values.set_len(length) };
        values
    }

    #[cfg(target_arch = "x86_64")]
    pub fn rows(&self) -> usize {
        self.row_scales.len()
    }

    /// # Safety
    /// No other thread may put the same place at the same time.
    #[inline(always)]
    pub unsafe fn put<const N: usize>(&self, row: usize, column: usize, sums: &[i32; N]) {
        let (row_scale, scales) = (self.row_scales[row], &self.column_scales[column..][..N]);
        let mut values = [0.0; N];
        for n in 0..N {
            values[n] = sums[n] as f32 * row_scale * scales[n];
        }
        for addend in self.addends[row].iter().flatten() {
            values.iter_mut().zip(&addend[column..][..N]).for_each(|(value, addend)| *value += addend);
        }
        // SAFETY: the scales were indexed by this row and these columns, so they are inside the product.
        unsafe { self.values.add(row * self.column_scales.len() + column).cast::<[f32; N]>().write(values) };
    }
}
