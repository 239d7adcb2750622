//! The models' files and forward passes: text in, numbers out. No tensor leaves this crate.

mod attention;
mod backend;
mod decoder;
mod device;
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
pub mod testing;
mod threads;
mod weights;
#[cfg(test)]
mod with_models;

use anyhow::Result;

pub use backend::Backend;
pub use device::{CandleDevice, Placement, check_support};
pub use embedder::{DIMENSIONS, Embedder, direction};
pub use judge::{Interrupted, Judge};
pub use oncue_kernels::Kernel;
pub use threads::{in_background, use_threads};

use device::trial;
use models::{Model, Models};
use weights::Weights;

/// A GPU fails unless the embedder passes its trial there.
pub fn load_embedder(models: &Models, backend: &Backend) -> Result<Embedder> {
    let model = Model::Embedder;
    let weights = prepared_weights(models, model, backend)?;
    let embedder = backend.load(|| Embedder::new(model.embedder_shape()?, weights))?;

    if let Backend::Candle(device) = backend {
        trial::check_embedder(&embedder, device)?;
    }
    Ok(embedder)
}

/// A GPU fails unless the judge passes its trial there.
pub fn load_judge(models: &Models, model: Model, backend: &Backend) -> Result<Judge> {
    let weights = prepared_weights(models, model, backend)?;
    let mut judge = backend.load(|| Judge::new(model.judge_shape()?, weights))?;

    if let Backend::Candle(device) = backend {
        trial::check_judge(&mut judge, model, device)?;
    }
    Ok(judge)
}

/// Loads a judge unquantized, on candle's own f32 operations. It takes four times the memory.
pub fn load_float_judge(models: &Models, model: Model) -> Result<Judge> {
    Judge::new(model.judge_shape()?, Weights::merged(models, model)?)
}

fn prepared_weights(models: &Models, model: Model, backend: &Backend) -> Result<Weights> {
    models.ensure_ready(model)?;
    Weights::prepared(models, model, backend.clone())
}
