//! CPU tensors as plain rows of floats, for the fused operations.

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Storage, Tensor, bail};
use oncue_kernels::MatrixView;
use rayon::prelude::*;

/// Fewer rows than this are not worth handing to another thread.
const MIN_ROWS_PER_TASK: usize = 8;

/// Gives `work` a view of each tensor, with no copy.
pub fn with_views<T>(
    tensors: &[&Tensor],
    work: impl FnOnce(&[MatrixView]) -> Result<T>,
) -> Result<T> {
    let guards: Vec<_> = tensors
        .iter()
        .map(|tensor| tensor.storage_and_layout())
        .collect();

    let mut views = Vec::with_capacity(guards.len());
    for (storage, layout) in &guards {
        let (Storage::Cpu(storage), &[stride, 1]) = (&**storage, layout.stride()) else {
            bail!("the tensor is not rows of floats on the CPU")
        };
        let (rows, width) = layout.shape().dims2()?;
        views.push(MatrixView {
            values: &storage.as_slice::<f32>()?[layout.start_offset()..],
            stride,
            rows,
            width,
        });
    }
    work(&views)
}

/// Gives `update` each row's index and the row, in place and on all threads.
/// Any clone of the tensor would change too.
pub fn update_rows(tensor: Tensor, update: impl Fn(usize, &mut [f32]) + Sync) -> Result<Tensor> {
    tensor.inplace_op1(&UpdateRows(update))?;
    Ok(tensor)
}

/// Sums a term for each value, in an order that does not depend on the width of the CPU's vectors.
/// A last bit that differed could round an activation the other way, and so move a verdict.
pub fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    const LANES: usize = 16;

    let (groups, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for group in groups {
        for lane in 0..LANES {
            sums[lane] += term(group[lane]);
        }
    }
    let rest = rest.iter().map(|&value| term(value));
    sums.into_iter().chain(rest).sum()
}

struct UpdateRows<F>(F);

impl<F: Fn(usize, &mut [f32]) + Sync> InplaceOp1 for UpdateRows<F> {
    fn name(&self) -> &'static str {
        "update-rows"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let CpuStorage::F32(values) = storage else {
            bail!("the tensor does not hold floats")
        };
        let Some((start, end)) = layout.contiguous_offsets() else {
            bail!("the tensor is not contiguous")
        };
        let (_, width) = layout.shape().dims2()?;

        values[start..end]
            .par_chunks_mut(width)
            .enumerate()
            .with_min_len(MIN_ROWS_PER_TASK)
            .for_each(|(index, row)| self.0(index, row));
        Ok(())
    }
}
