//! Checks the models' files against their checksums.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use oncue_base::files;

use super::manifest::BaseFile;
use super::{CHECKSUMS, Model, Models, TOKENIZER, WEIGHTS};

const REMEDY: &str = "`oncue models pull` repairs it";

impl Models {
    /// Checks whichever of the model's files are there, which must be enough to load it.
    pub fn verify(&self, model: Model) -> Result<()> {
        self.ensure_present(model)?;
        if self.has_base(model) {
            self.verify_base(model)?;
        }
        if self.prepared_dir(model).exists() {
            self.verify_prepared(model)?;
        }
        Ok(())
    }

    pub fn verify_base(&self, model: Model) -> Result<()> {
        for file in &model.origin().files {
            check_base_file(&self.base_dir(model).join(&file.name), file)
                .with_context(|| format!("the {model}'s download is damaged ({REMEDY})"))?;
        }
        Ok(())
    }

    /// This runs at every load, so it uses a checksum that is as fast as reading.
    pub fn verify_prepared(&self, model: Model) -> Result<()> {
        check_prepared_folder(&self.prepared_dir(model))
            .with_context(|| format!("the {model} is damaged ({REMEDY})"))
    }

    pub(super) fn ensure_present(&self, model: Model) -> Result<()> {
        ensure!(
            self.is_present(model),
            "the {model}'s files are missing from {}: run `oncue models pull`",
            self.root.display()
        );
        Ok(())
    }
}

pub(super) fn check_base_file(path: &Path, expected: &BaseFile) -> Result<()> {
    let shown = path.display();
    let cannot_read = || format!("cannot read {shown}");

    let bytes = fs::metadata(path).with_context(cannot_read)?.len();
    ensure!(
        bytes == expected.bytes,
        "{shown} has {bytes} bytes, not {}",
        expected.bytes
    );

    let sha256 = File::open(path)
        .and_then(files::sha256)
        .with_context(cannot_read)?;
    ensure!(
        sha256 == expected.sha256,
        "{shown} has SHA-256 {sha256}, not {}",
        expected.sha256
    );
    Ok(())
}

/// Records the checksums of a prepared model's files beside them.
pub(super) fn write_checksums(folder: &Path) -> Result<()> {
    let json = serde_json::to_vec(&checksums(folder)?)?;
    Ok(fs::write(folder.join(CHECKSUMS), json)?)
}

fn check_prepared_folder(folder: &Path) -> Result<()> {
    let list = folder.join(CHECKSUMS);
    let expected: BTreeMap<String, u32> = serde_json::from_str(&files::read_text(&list)?)
        .with_context(|| format!("cannot read {}", list.display()))?;

    for (name, checksum) in checksums(folder)? {
        ensure!(
            expected.get(name) == Some(&checksum),
            "{} has the wrong checksum",
            folder.join(name).display()
        );
    }
    Ok(())
}

fn checksums(folder: &Path) -> Result<BTreeMap<&'static str, u32>> {
    let mut checksums = BTreeMap::new();
    for name in [WEIGHTS, TOKENIZER] {
        let path = folder.join(name);
        let checksum = File::open(&path)
            .and_then(files::crc32)
            .with_context(|| format!("cannot read {}", path.display()))?;
        checksums.insert(name, checksum);
    }
    Ok(checksums)
}
