//! A vector that all threads fill.

use std::mem::MaybeUninit;

use rayon::prelude::*;

/// A thread takes at most this many chunks at a time, so that all threads finish together.
const MAX_CHUNKS_PER_TASK: usize = 2;

/// Makes `length` values, one chunk at a time. Returns them, and what `fill` returned for each
/// chunk. `fill` is given the chunk's index, the chunk as zeros, and a scratch buffer.
///
/// Each thread zeroes its own chunks. With `vec![0; length]`, the other threads would wait for
/// this one, and then have to take the lines from its cache.
pub fn fill_in_parallel<T: Copy + Default + Send, Scratch, R: Send>(
    length: usize,
    chunk_length: usize,
    new_scratch: impl Fn() -> Scratch + Sync + Send,
    fill: impl Fn(usize, &mut [T], &mut Scratch) -> R + Sync + Send,
) -> (Vec<T>, Vec<R>) {
    let mut values = Vec::with_capacity(length);
    let results = values.spare_capacity_mut()[..length]
        .par_chunks_mut(chunk_length)
        .enumerate()
        .with_max_len(MAX_CHUNKS_PER_TASK)
        .map_init(new_scratch, |scratch, (index, chunk)| {
            chunk.fill(MaybeUninit::new(T::default()));
            // SAFETY: The chunk has just been initialised.
            fill(index, unsafe { chunk.assume_init_mut() }, scratch)
        })
        .collect();

    // SAFETY: Every chunk has been initialised.
    unsafe { values.set_len(length) };
    (values, results)
}
