//! Gets the base models' files: from a folder, from Hugging Face's cache, or from the hub.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use walkdir::WalkDir;

use super::download::download;
use super::manifest::{BaseFile, Origin};
use super::setup::restart_bar;
use super::verify::check_base_file;
use super::{Model, Models};

/// This is deep enough for the Hugging Face cache: `hub/models--NAME/snapshots/REVISION/FILE`.
const SEARCH_DEPTH: usize = 6;
const FETCHING_BAR: &str = "{msg:28} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}";

/// Where base files come from.
pub enum Source {
    /// A file is downloaded, unless Hugging Face's cache on this machine has it.
    Hub,
    Folder(PathBuf),
    /// Only that cache can be used.
    Offline,
}

impl Models {
    /// Installs each of the model's base files that is missing or damaged.
    pub fn fetch(&self, model: Model, source: &Source, bar: &ProgressBar) -> Result<()> {
        let staging = self.stage()?;
        let fetched = self.fetch_through(&staging.folder, model, source, bar);
        fs::remove_dir_all(&staging.folder)?;
        fetched
    }

    fn fetch_through(
        &self,
        staging: &Path,
        model: Model,
        source: &Source,
        bar: &ProgressBar,
    ) -> Result<()> {
        let origin = model.origin();
        for file in &origin.files {
            let installed = self.base_dir(model).join(&file.name);
            let Err(damage) = check_base_file(&installed, file) else {
                continue;
            };

            restart_bar(bar, FETCHING_BAR, format!("{model}: {}", file.name))?;
            bar.set_length(file.bytes);
            let staged = staging.join(&file.name);
            // Unlike the staging folder, this file is still there for the next run.
            let part = self.root.join(format!("{model}-{}.part", file.name));
            let copy = |original: PathBuf| copy_checked(&original, file, &staged, bar);
            let fetched = match source {
                Source::Folder(folder) => find_in(folder, file).and_then(copy),
                _ if let Ok(cached) = find_in(&cache_folder(origin), file) => copy(cached),
                Source::Hub => download(origin, file, &part, bar)
                    .and_then(|()| Ok(fs::rename(&part, &staged)?)),
                Source::Offline => Err(damage.context(
                    "downloads are forbidden, so pass `--from DIR` to `oncue models pull`",
                )),
            };
            bar.finish_and_clear();
            fetched
                .with_context(|| format!("cannot get {} of {}", file.name, origin.repository))?;

            File::open(&staged)?.sync_all()?;
            fs::create_dir_all(self.base_dir(model))?;
            fs::rename(&staged, &installed)?;
            // A copy makes an unfinished download needless.
            fs::remove_file(&part).ok();
        }
        Ok(())
    }
}

/// Returns the folder in which Hugging Face's own tools keep every revision of the repository.
fn cache_folder(origin: &Origin) -> PathBuf {
    let (owner, name) = hf_hub::split_id(&origin.repository);
    hf_hub::resolve_cache_dir().join(format!("models--{owner}--{name}"))
}

fn copy_checked(original: &Path, file: &BaseFile, copy: &Path, bar: &ProgressBar) -> Result<()> {
    let mut reader = bar.wrap_read(File::open(original)?);
    std::io::copy(&mut reader, &mut File::create(copy)?)?;
    check_base_file(copy, file)
}

/// All models name their files alike, so a file is known by its size and then by its hash.
pub(super) fn find_in(folder: &Path, file: &BaseFile) -> Result<PathBuf> {
    fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;

    // A file with the right name and the wrong size is tried too, since its error helps the user.
    let mut paths_by_size_error = Vec::new();
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .max_depth(SEARCH_DEPTH);
    for entry in walk.into_iter().flatten() {
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        let size_error = metadata.len().abs_diff(file.bytes);
        if size_error == 0 || entry.path().ends_with(&file.name) {
            paths_by_size_error.push((size_error, entry.into_path()));
        }
    }
    paths_by_size_error.sort();

    let mut errors = Vec::new();
    for (_, path) in paths_by_size_error {
        match check_base_file(&path, file) {
            Ok(()) => return Ok(path),
            Err(error) => errors.push(error),
        }
    }
    match errors.first() {
        Some(error) => bail!("{} has no valid copy: {error}", folder.display()),
        None => bail!("{} has no such file", folder.display()),
    }
}
