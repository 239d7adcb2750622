//! A vector that all threads fill.

use std::mem::MaybeUninit;

use rayon::prelude::*;

/// `length` values in chunks of `size`, and what `fill` returned for each. It is given the chunk's number, the chunk
/// as zeros, and some working room that `room` made.
///
/// Each thread zeroes its own chunks. With `vec![0; length]` the others would wait, and then take the lines from this one's cache.
pub fn in_chunks<T: Copy + Default + Send, Room, R: Send>(
    length: usize,
    size: usize,
    room: impl Fn() -> Room + Sync + Send,
    fill: impl Fn(usize, &mut [T], &mut Room) -> R + Sync + Send,
) -> (Vec<T>, Vec<R>) {
    let mut values = Vec::with_capacity(length);
    let chunks = values.spare_capacity_mut()[..length]
        .par_chunks_mut(size)
        .enumerate()
        .with_max_len(2);
    let results = chunks.map_init(room, |room, (number, chunk)| {
        chunk.fill(MaybeUninit::new(T::default()));
        // SAFETY: it has just been filled.
        fill(number, unsafe { chunk.assume_init_mut() }, room)
    });
    let results = results.collect();
    // SAFETY: so has every chunk.
    unsafe { values.set_len(length) };
    (values, results)
}
