//! The models' files on disk.
//!
//! `base/MODEL` holds the publisher's files, which are kept so that a new adapter can be merged
//! offline. `prepared/MODEL-VERSION` holds what the daemon loads. A base file or a prepared folder
//! appears whole or not at all.

mod download;
mod fetch;
mod manifest;
mod setup;
#[cfg(test)]
mod tests;
mod verify;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use oncue_base::files;

pub use download::PRIVACY_VARIABLES;
pub use fetch::Source;
pub use manifest::{EmbedderShape, JudgeShape, Model, Shape};

/// This is raised whenever the prepared files store the same weights in another way.
const PREPARED_LAYOUT: u32 = 2;

pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer.json";
const CHECKSUMS: &str = "crc32.json";
pub const PREPARED_FILES: [&str; 3] = [WEIGHTS, TOKENIZER, CHECKSUMS];

/// A folder of models.
#[derive(Clone, Debug)]
pub struct Models {
    root: PathBuf,
}

/// An empty folder to work in, with the lock that keeps other processes out of it.
struct Staging {
    folder: PathBuf,
    _lock: File,
}

impl Models {
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn base_dir(&self, model: Model) -> PathBuf {
        self.root.join("base").join(model.name())
    }

    pub fn prepared_dir(&self, model: Model) -> PathBuf {
        let name = format!("{model}-{}-{PREPARED_LAYOUT}", model.version());
        self.prepared_root().join(name)
    }

    pub fn has_base(&self, model: Model) -> bool {
        let folder = self.base_dir(model);
        let files = &model.origin().files;
        files.iter().all(|file| folder.join(&file.name).is_file())
    }

    pub fn is_prepared(&self, model: Model) -> bool {
        self.prepared_dir(model).join(WEIGHTS).is_file()
    }

    /// Returns true if the model can be loaded without a download.
    pub fn is_present(&self, model: Model) -> bool {
        self.has_base(model) || self.is_prepared(model)
    }

    /// Returns the required models, and each other one whose files are there.
    pub fn installed(&self) -> Vec<Model> {
        let is_installed = |model: &Model| model.is_required() || self.is_present(*model);
        Model::ALL.into_iter().filter(is_installed).collect()
    }

    /// Returns when each of the model's files last changed. If that differs from before, a load
    /// that failed is worth another try.
    pub fn changes(&self, model: Model) -> Vec<Option<SystemTime>> {
        let mut times = Vec::new();
        for folder in [self.base_dir(model), self.prepared_dir(model)] {
            for name in [WEIGHTS, TOKENIZER] {
                let metadata = fs::metadata(folder.join(name));
                times.push(metadata.and_then(|metadata| metadata.modified()).ok());
            }
        }
        times
    }

    /// Copies the prepared model from another folder of models.
    pub fn copy_prepared(&self, model: Model, from: &Self) -> Result<()> {
        let staging = self.stage()?;
        for name in PREPARED_FILES {
            let copy = staging.folder.join(name);
            fs::copy(from.prepared_dir(model).join(name), &copy)
                .and_then(|_| File::open(&copy)?.sync_all())
                .with_context(|| format!("cannot write in {}", staging.folder.display()))?;
        }
        self.install_prepared(model, &staging)
    }

    fn install_prepared(&self, model: Model, staging: &Staging) -> Result<()> {
        self.discard_prepared(model)?;
        fs::create_dir_all(self.prepared_root())?;
        Ok(fs::rename(&staging.folder, self.prepared_dir(model))?)
    }

    /// Removes every version of the prepared model.
    fn discard_prepared(&self, model: Model) -> Result<()> {
        let Ok(entries) = fs::read_dir(self.prepared_root()) else {
            return Ok(());
        };
        let prefix = format!("{model}-");
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let folder = entry.path();
                fs::remove_dir_all(&folder)
                    .with_context(|| format!("cannot remove {}", folder.display()))?;
            }
        }
        Ok(())
    }

    /// Waits until no other process is installing a model here.
    fn stage(&self) -> Result<Staging> {
        let lock = files::open_private(&self.root.join("lock"))?;
        lock.lock()?;

        let folder = self.root.join("staging");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Staging {
            folder,
            _lock: lock,
        })
    }

    fn prepared_root(&self) -> PathBuf {
        self.root.join("prepared")
    }
}
