//! A borrowed matrix of floats.

/// A row-major matrix, which may be some of the columns of a wider one.
#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    pub values: &'a [f32],
    /// The distance between the starts of two rows.
    pub stride: usize,
    pub rows: usize,
    pub width: usize,
}

impl<'a> MatrixView<'a> {
    #[inline]
    pub fn row(&self, index: usize) -> &'a [f32] {
        &self.values[index * self.stride..][..self.width]
    }
}
