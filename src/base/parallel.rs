//! Spreads a step for each note over the cores. It leaves the models' thread pool alone, whose size
//! is a setting and can be chosen only once.

use std::panic::resume_unwind;
use std::thread;

/// Fewer items than this are not worth a thread.
const FEWEST_ITEMS: usize = 256;
/// With more threads than this, reading one folder gets no faster.
const MOST_THREADS: usize = 8;

/// Maps the items, and keeps their order. If the system has no thread to spare, it uses none.
pub fn map<T: Sync, R: Send>(items: &[T], step: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let map_share = |share: &[T]| share.iter().map(&step).collect::<Vec<R>>();
    if items.len() < 2 * FEWEST_ITEMS {
        return map_share(items);
    }

    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share_size = items.len().div_ceil(cores.min(MOST_THREADS));
    let (own_share, rest) = items.split_at(share_size.max(FEWEST_ITEMS));

    thread::scope(|scope| {
        let mut workers = Vec::new();
        for share in rest.chunks(own_share.len()) {
            let worker = thread::Builder::new().spawn_scoped(scope, || map_share(share));
            workers.push(worker.map_err(|_| share));
        }

        let mut results = Vec::with_capacity(items.len());
        results.extend(own_share.iter().map(&step));
        for worker in workers {
            results.extend(match worker {
                Ok(worker) => worker.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(share) => map_share(share),
            });
        }
        results
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_is_mapped_once_and_in_order() {
        for count in [0, 1, 2 * FEWEST_ITEMS, 2 * FEWEST_ITEMS + 1, 10_007] {
            let numbers: Vec<usize> = (0..count).collect();
            assert_eq!(map(&numbers, |number| *number), numbers);
        }
    }
}
