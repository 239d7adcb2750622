//! The threads on which the CPU runs the models.

use anyhow::Result;
use rayon::ThreadPoolBuilder;

/// More threads gain little on passes of a few hundred tokens, and take the user's cores.
const MAX_AUTOMATIC_THREADS: usize = 6;

/// Sets how many threads the models use, and returns that number. With 0, it chooses one.
/// It has no effect once a model has run.
pub fn use_threads(wanted: usize) -> usize {
    let threads = match wanted {
        0 => useful_cores().min(MAX_AUTOMATIC_THREADS),
        wanted => wanted,
    };
    // On macOS the handler asks for the performance cores.
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .start_handler(|_| candle_core::utils::set_thread_affinity());
    pool.build_global().ok();
    rayon::current_num_threads()
}

/// Runs a load on one thread of its own, so that it holds up no pass of the models in use.
pub fn in_background<T: Send>(load: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    ThreadPoolBuilder::new()
        .num_threads(1)
        .build()?
        .install(load)
}

/// On Apple silicon, `rten-gemm` gives each thread an equal share of a product, so all would wait
/// for one on an efficiency core. There candle counts only the performance cores.
///
/// Our x86 kernels cut a product into small pieces that any idle thread takes, so the efficiency
/// cores of a hybrid Intel CPU are counted.
fn useful_cores() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if cfg!(target_os = "macos") {
        cores.min(candle_core::utils::get_num_threads())
    } else {
        cores
    }
}
