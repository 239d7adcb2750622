//! CPU tensors as plain rows of floats, for the fused operations.

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Storage, Tensor, bail};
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
    let guards: Vec<_> = tensors
        .iter()
        .map(|tensor| tensor.storage_and_layout())
        .collect();
    let mut matrices = Vec::with_capacity(guards.len());
    for (storage, layout) in &guards {
        let (Storage::Cpu(storage), &[stride, 1]) = (&**storage, layout.stride()) else {
            bail!("the tensor is not rows of floats on the CPU")
        };
        let (rows, width) = layout.shape().dims2()?;
        matrices.push(Floats {
            values: &storage.as_slice::<f32>()?[layout.start_offset()..],
            stride,
            rows,
            width,
        });
    }
    work(&matrices)
}

/// Gives `change` each row with its number, in place and on all threads. The tensor must have no clone.
pub fn change_rows(tensor: Tensor, change: impl Fn(usize, &mut [f32]) + Sync) -> Result<Tensor> {
    tensor.inplace_op1(&ChangeRows(change)).map(|()| tensor)
}

struct ChangeRows<F>(F);

impl<F: Fn(usize, &mut [f32]) + Sync> InplaceOp1 for ChangeRows<F> {
    fn name(&self) -> &'static str {
        "change-rows"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some((start, end))) = (storage, layout.contiguous_offsets())
        else {
            bail!("the tensor is not whole rows of floats")
        };
        let rows = values[start..end].par_chunks_mut(layout.shape().dims2()?.1);
        rows.enumerate()
            .with_min_len(8)
            .for_each(|(number, row)| self.0(number, row));
        Ok(())
    }
}
