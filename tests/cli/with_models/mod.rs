//! The tests that need the real models, which are downloaded once.
//!
//! The models are private to this module, and `Home` refuses them to a test outside it.

mod agents;
mod bundle;
mod cues;
mod curation;
mod daemon;
mod devices;
mod doctor;
mod downloads;
mod explaining;
mod formats;
mod hook;
mod judged_guards;
mod large_judge;
mod learning;
mod mending;
mod models;
mod odd_text;
mod quality;
mod repeats;
mod routing;
#[cfg(target_os = "linux")]
mod sandbox;
mod saved_index;
mod sources;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{COMMIT_NOTE, Home, Run};

/// The tests' own folder of models, which is filled on first use.
static MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::path::absolute(oncue_base::testing::models_folder()).unwrap();
    pull_into(folder, "models pull")
});

fn pull_into(folder: PathBuf, command: &str) -> PathBuf {
    let mut home = Home::new();
    home.models = folder;

    let offline = std::env::var_os("HF_HUB_OFFLINE").unwrap_or("0".into());
    home.command(command)
        .env("HF_HUB_OFFLINE", offline)
        .succeeds();
    home.models.clone()
}

fn home_with_models() -> Home {
    let mut home = Home::new();
    home.models = MODELS.clone();
    home
}

/// A home with one note, `commit`, which is due at `commit_event`.
fn home_with_commit_note() -> Home {
    let home = home_with_models();
    home.write("commit", COMMIT_NOTE, "about to commit");
    home
}

/// A home that has only one part of the models' folder, such as `prepared`.
fn home_with_part_of_models(part: &str) -> Home {
    let home = Home::new();
    let link = home.models.join(part);
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(MODELS.join(part), link).unwrap();
    home
}
