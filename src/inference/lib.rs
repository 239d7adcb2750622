//! The two models: text in, numbers out. No tensor leaves this module.

mod attention;
mod backend;
mod decoder;
mod embedder;
mod host;
mod judge;
mod linear;
pub mod models;
mod tensor_file;
mod weights;

use anyhow::Result;

pub use backend::Backend;
pub use embedder::{DIMENSIONS, Embedder, direction};
pub use judge::Judge;
pub use oncue_kernels::Kernel;

use crate::models::{Model, Models};
use weights::{Layout, Weights};

/// More threads than this gain little on passes of a few hundred tokens, and take the user's cores.
const MOST_AUTOMATIC_THREADS: usize = 6;

/// Sets how many threads the models use, before they first run; 0 chooses. Returns the number.
pub fn use_threads(wanted: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if wanted == 0 {
        cores.min(MOST_AUTOMATIC_THREADS)
    } else {
        wanted
    };
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .ok();
    rayon::current_num_threads()
}

/// Merges our adapter into the base model and quantizes it, unless that is done. Needs no network.
pub fn prepare(models: &Models, model: Model, progress: &dyn Fn(usize, usize)) -> Result<()> {
    models.prepare(model, |folder| {
        merged(models, model)?.quantize_into(folder, progress)
    })
}

pub fn load_embedder(models: &Models, backend: &Backend) -> Result<Embedder> {
    Embedder::new(prepared(models, Model::Embedder, backend)?)
}

pub fn load_judge(models: &Models, model: Model, backend: &Backend) -> Result<Judge> {
    Judge::new(prepared(models, model, backend)?)
}

/// The same judge, unquantized and on candle's own f32 operations.
pub fn load_float_judge(models: &Models, model: Model) -> Result<Judge> {
    Judge::new(merged(models, model)?)
}

fn prepared(models: &Models, model: Model, backend: &Backend) -> Result<Weights> {
    prepare(models, model, &|_, _| ())?;
    models.verify_prepared(model)?;
    Weights::prepared(&models.prepared_dir(model), layout(model), backend.clone())
}

fn merged(models: &Models, model: Model) -> Result<Weights> {
    Weights::merged(&models.base_dir(model), model, layout(model))
}

fn layout(model: Model) -> Layout {
    match model {
        Model::Embedder => Embedder::layout(),
        Model::Judge => Judge::layout(),
    }
}

#[cfg(test)]
mod tests;
