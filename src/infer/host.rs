//! CPU tensors as plain rows of floats, for the fused operations.

use candle_core::{Device, Result, Storage, Tensor, bail};
use rayon::prelude::*;

/// A matrix where it lies, which may be some columns of a wider one.
#[derive(Clone, Copy)]
pub struct Floats<'a> {
    values: &'a [f32],
    stride: usize,
    pub rows: usize,
    pub width: usize,
}

impl<'a> Floats<'a> {
    pub fn row(&self, number: usize) -> &'a [f32] {
        &self.values[number * self.stride..][..self.width]
    }
}

pub fn read<T>(tensors: &[&Tensor], work: impl FnOnce(&[Floats]) -> Result<T>) -> Result<T> {
    let guards: Vec<_> = tensors.iter().map(|tensor| tensor.storage_and_layout()).collect();
    let mut matrices = Vec::with_capacity(guards.len());
    for (storage, layout) in &guards {
        let (Storage::Cpu(storage), &[stride, 1]) = (&**storage, layout.stride()) else {
            bail!("the tensor is not rows of floats on the CPU")
        };
        let (rows, width) = layout.shape().dims2()?;
        matrices.push(Floats { values: &storage.as_slice::<f32>()?[layout.start_offset()..], stride, rows, width });
    }
    work(&matrices)
}

/// A copy in which `change` has been given each row with its number, on all threads.
pub fn map_rows(tensor: &Tensor, change: impl Fn(usize, &mut [f32]) + Sync) -> Result<Tensor> {
    read(&[tensor], |matrices| {
        let rows = matrices[0];
        let mut out = vec![0.0; rows.rows * rows.width];
        out.par_chunks_mut(rows.width).enumerate().with_min_len(8).for_each(|(number, out)| {
            out.copy_from_slice(rows.row(number));
            change(number, out);
        });
        Tensor::from_vec(out, tensor.shape(), &Device::Cpu)
    })
}
