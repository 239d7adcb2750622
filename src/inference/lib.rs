//! The models' files and forward passes: text in, numbers out. No tensor leaves this crate.

mod attention;
mod backend;
mod decoder;
mod embedder;
mod encoder;
mod host;
mod judge;
mod layout;
mod linear;
pub mod models;
mod q8;
mod rope;
mod tensor_file;
mod weights;
#[cfg(test)]
mod with_models;

use anyhow::Result;

pub use backend::Backend;
pub use embedder::{DIMENSIONS, Embedder, direction};
pub use judge::{Interrupted, Judge};
pub use oncue_kernels::Kernel;

use models::{Model, Models};
use weights::Weights;

/// More threads gain little on passes of a few hundred tokens, and take the user's cores.
const MAX_AUTOMATIC_THREADS: usize = 6;

pub fn load_embedder(models: &Models, backend: &Backend) -> Result<Embedder> {
    let model = Model::Embedder;
    Embedder::new(
        model.embedder_shape()?,
        prepared_weights(models, model, backend)?,
    )
}

pub fn load_judge(models: &Models, model: Model, backend: &Backend) -> Result<Judge> {
    Judge::new(
        model.judge_shape()?,
        prepared_weights(models, model, backend)?,
    )
}

/// Loads a judge unquantized, on candle's own f32 operations. It takes four times the memory.
pub fn load_float_judge(models: &Models, model: Model) -> Result<Judge> {
    Judge::new(model.judge_shape()?, Weights::merged(models, model)?)
}

/// Sets how many threads the models use, and returns that number. With 0, it chooses one.
/// It has no effect once a model has run.
pub fn use_threads(wanted: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = match wanted {
        0 => cores.min(MAX_AUTOMATIC_THREADS),
        wanted => wanted,
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build_global().ok();
    rayon::current_num_threads()
}

/// Runs a load on one thread of its own, so that it holds up no pass of the models in use.
pub fn in_background<T: Send>(load: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()?
        .install(load)
}

fn prepared_weights(models: &Models, model: Model, backend: &Backend) -> Result<Weights> {
    models.ensure_ready(model)?;
    Weights::prepared(models, model, backend.clone())
}
