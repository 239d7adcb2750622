//! The real models, for the unit tests of any crate. They are downloaded on first use.

use std::path::PathBuf;
use std::sync::LazyLock;

use indicatif::ProgressBar;
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_base::testing::models_folder;

use crate::models::{Model, Models, Source};

/// Returns a folder that has the embedder and the small judge.
pub fn models() -> &'static Models {
    static MODELS: LazyLock<Models> = LazyLock::new(|| fetch(models_folder(), &Model::REQUIRED));
    &MODELS
}

/// The large judge has a folder of its own, since the other tests must not find it.
pub fn models_with_large_judge() -> Models {
    fetch(
        models_folder().join("with-large-judge"),
        &[Model::LargeJudge],
    )
}

fn fetch(folder: PathBuf, wanted: &[Model]) -> Models {
    let environment = Environment::resolve(GlobalFlags::default()).unwrap();
    let source = if environment.is_offline {
        Source::Offline
    } else {
        Source::Hub
    };

    let models = Models::at(folder);
    for &model in wanted {
        if !models.has_base(model) {
            let bar = ProgressBar::hidden();
            models.fetch(model, &source, &bar).unwrap();
        }
    }
    models
}
