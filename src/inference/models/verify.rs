//! Checks the models' files against their checksums.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oncue_base::files::{self, FileStamp};

use super::manifest::BaseFile;
use super::{CHECKSUMS, Model, Models, PREPARED_FILES, TOKENIZER, WEIGHTS};

const REMEDY: &str = "`oncue models pull` repairs it";
/// This file has the stamps that a prepared model's files had when they last passed their check.
const RECEIPT: &str = "checked.json";
/// A disk can damage a file and leave its stamp, so a receipt holds only for this long.
const RECEIPT_LIFETIME: Duration = Duration::from_hours(24);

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

    /// Checks the prepared files, unless they passed lately and have not changed since. This runs
    /// at every load, where reading them whole would take most of the time.
    pub fn verify_prepared_if_due(&self, model: Model) -> Result<()> {
        let folder = self.prepared_dir(model);
        let stamps = PREPARED_FILES.map(|name| files::stamp(&folder.join(name)));
        let receipt = folder.join(RECEIPT);
        if is_valid_receipt(&receipt, &stamps).unwrap_or(false) {
            return Ok(());
        }

        self.verify_prepared(model)?;
        // In a folder that cannot be written, the files are checked every time.
        fs::write(receipt, serde_json::to_vec(&stamps)?).ok();
        Ok(())
    }

    pub(super) fn verify_prepared(&self, model: Model) -> Result<()> {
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

fn is_valid_receipt(path: &Path, stamps: &[Option<FileStamp>]) -> Result<bool> {
    let age = fs::metadata(path)?.modified()?.elapsed()?;
    let recorded: Vec<Option<FileStamp>> = serde_json::from_slice(&fs::read(path)?)?;

    // A file can change twice in one tick of the clock, so the receipt must be of a later tick.
    let change_time =
        |stamp: &Option<FileStamp>| stamp.map(|[.., seconds, nanos]| (seconds, nanos));
    let is_later =
        stamps.iter().map(change_time).max().flatten() < change_time(&files::stamp(path));
    Ok(age < RECEIPT_LIFETIME && recorded == stamps && is_later)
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
