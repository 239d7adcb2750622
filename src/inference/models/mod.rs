//! The models' files on disk.
//!
//! `base/MODEL` holds the publisher's files, kept so that a new adapter can be merged offline.
//! `prepared/MODEL-STAMP` holds what the daemon loads. Either appears whole or not at all.

mod manifest;
mod pull;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

pub use manifest::{EmbedderShape, JudgeShape, Model, Shape};
pub use pull::Source;

use manifest::BaseFile;
use oncue_base::files;

pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer.json";
const CHECKSUMS: &str = "crc32.json";
pub const PREPARED_FILES: [&str; 3] = [WEIGHTS, TOKENIZER, CHECKSUMS];
const REMEDY: &str = "`oncue models pull` repairs it";

#[derive(Clone, Debug)]
pub struct Models {
    root: PathBuf,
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
        self.root
            .join("prepared")
            .join(format!("{model}-{}", model.version()))
    }

    pub fn has_base(&self, model: Model) -> bool {
        model
            .origin()
            .files
            .iter()
            .all(|file| self.base_dir(model).join(&file.name).is_file())
    }

    pub fn is_prepared(&self, model: Model) -> bool {
        self.prepared_dir(model).join(WEIGHTS).is_file()
    }

    /// Whether the model can be loaded without a download.
    pub fn is_present(&self, model: Model) -> bool {
        self.has_base(model) || self.is_prepared(model)
    }

    /// Differs after the model's files have changed, so that a failed load is worth another try.
    pub fn changes(&self, model: Model) -> Vec<Option<SystemTime>> {
        let paths = [self.base_dir(model), self.prepared_dir(model)]
            .map(|dir| [dir.join(WEIGHTS), dir.join(TOKENIZER)]);
        paths
            .iter()
            .flatten()
            .map(|path| fs::metadata(path).and_then(|meta| meta.modified()).ok())
            .collect()
    }

    /// Checks whichever of its files are there, which must be enough to load it.
    pub fn verify(&self, model: Model) -> Result<()> {
        ensure!(
            self.is_present(model),
            "the {model}'s files are missing from {}: run `oncue models pull`",
            self.root.display()
        );
        if self.has_base(model) {
            self.verify_base(model)?;
        }
        if self.prepared_dir(model).exists() {
            self.verify_prepared(model)
        } else {
            Ok(())
        }
    }

    pub fn verify_base(&self, model: Model) -> Result<()> {
        for file in &model.origin().files {
            let checked = check_base_file(&self.base_dir(model).join(&file.name), file);
            checked.with_context(|| format!("the {model}'s download is damaged ({REMEDY})"))?;
        }
        Ok(())
    }

    /// Runs at every load, so it uses a checksum that is as fast as reading.
    pub fn verify_prepared(&self, model: Model) -> Result<()> {
        let folder = self.prepared_dir(model);
        let check = || -> Result<()> {
            let list = folder.join(CHECKSUMS);
            let expected: BTreeMap<String, u32> =
                serde_json::from_str(&files::read_text(&list)?)
                    .with_context(|| format!("cannot read {}", list.display()))?;
            for (name, found) in checksums(&folder)? {
                ensure!(
                    expected.get(name) == Some(&found),
                    "{} has the wrong checksum",
                    folder.join(name).display()
                );
            }
            Ok(())
        };
        check().with_context(|| format!("the {model} is damaged ({REMEDY})"))
    }

    /// Has `fill` write the prepared model into a folder, unless it exists, and installs that.
    pub fn prepare(&self, model: Model, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        if self.is_prepared(model) {
            return Ok(());
        }
        if !self.has_base(model) {
            bail!(
                "the {model}'s files are missing from {}: run `oncue models pull`",
                self.root.display()
            );
        }
        let (_lock, staging) = self.stage()?;
        if self.is_prepared(model) {
            return Ok(());
        }
        self.verify_base(model)?;
        fill(&staging)
            .with_context(|| format!("cannot prepare the {model} in {}", staging.display()))?;
        File::open(staging.join(WEIGHTS))?.sync_all()?;
        fs::write(
            staging.join(CHECKSUMS),
            serde_json::to_vec(&checksums(&staging)?)?,
        )?;
        self.install_prepared(model, &staging)
    }

    /// Copies the prepared model from another models' folder.
    pub fn adopt(&self, model: Model, other: &Self) -> Result<()> {
        let (_lock, staging) = self.stage()?;
        for name in PREPARED_FILES {
            let copied = fs::copy(other.prepared_dir(model).join(name), staging.join(name));
            copied
                .and_then(|_| File::open(staging.join(name))?.sync_all())
                .with_context(|| format!("cannot write in {}", staging.display()))?;
        }
        self.install_prepared(model, &staging)
    }

    fn install_prepared(&self, model: Model, staging: &Path) -> Result<()> {
        self.discard_prepared(model)?;
        fs::create_dir_all(self.root.join("prepared"))?;
        Ok(fs::rename(staging, self.prepared_dir(model))?)
    }

    /// Removes the prepared model, and those that other versions left.
    pub fn discard_prepared(&self, model: Model) -> Result<()> {
        for entry in fs::read_dir(self.root.join("prepared"))
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry
                .file_name()
                .to_string_lossy()
                .starts_with(&format!("{model}-"))
            {
                fs::remove_dir_all(entry.path())
                    .with_context(|| format!("cannot remove {}", entry.path().display()))?;
            }
        }
        Ok(())
    }

    /// An empty folder to work in, and the lock that makes it ours.
    fn stage(&self) -> Result<(File, PathBuf)> {
        let lock = files::open_private(&self.root.join("lock"))?;
        lock.lock()?;
        let staging = self.root.join("staging");
        if staging.exists() {
            fs::remove_dir_all(&staging)?;
        }
        fs::create_dir(&staging).with_context(|| format!("cannot create {}", staging.display()))?;
        Ok((lock, staging))
    }
}

fn check_base_file(path: &Path, expected: &BaseFile) -> Result<()> {
    let length = fs::metadata(path)
        .with_context(|| format!("cannot read {}", path.display()))?
        .len();
    ensure!(
        length == expected.bytes,
        "{} has {length} bytes, not {}",
        path.display(),
        expected.bytes
    );
    let found = File::open(path)
        .and_then(files::sha256)
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        found == expected.sha256,
        "{} has SHA-256 {found}, not {}",
        path.display(),
        expected.sha256
    );
    Ok(())
}

fn checksums(folder: &Path) -> Result<BTreeMap<&'static str, u32>> {
    let checksum = |name| {
        let path = folder.join(name);
        Ok((
            name,
            File::open(&path)
                .and_then(files::crc32)
                .with_context(|| format!("cannot read {}", path.display()))?,
        ))
    };
    [WEIGHTS, TOKENIZER].into_iter().map(checksum).collect()
}
