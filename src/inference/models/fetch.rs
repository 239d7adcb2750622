//! Gets the base models' files. This is the only code in oncue that can use the network.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hf_hub::HFClient;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::ProgressBar;
use walkdir::WalkDir;

use super::manifest::BaseFile;
use super::setup::restart_bar;
use super::verify::check_base_file;
use super::{Model, Models};

/// hf-hub's Xet client reports on its transfers to the server unless this variable is `1`.
/// hf-hub has no setting for that, so a process that downloads must start with the variable.
pub const NO_TELEMETRY_VARIABLE: &str = "HF_HUB_DISABLE_TELEMETRY";
const TIMEOUT_VARIABLE: &str = "HF_HUB_DOWNLOAD_TIMEOUT";
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const MAX_RETRIES: usize = 2;
/// This is deep enough for the Hugging Face cache: `hub/models--NAME/snapshots/REVISION/FILE`.
const SEARCH_DEPTH: usize = 6;
const FETCHING_BAR: &str = "{msg:28} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}";

/// Where base files come from.
pub enum Source {
    Hub,
    Folder(PathBuf),
    /// Only the files that are already installed can be used.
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
            let fetched = match source {
                Source::Hub => download(model, file, staging, bar),
                Source::Folder(folder) => copy(folder, file, &staged, bar),
                Source::Offline => Err(damage.context(
                    "downloads are forbidden, so pass `--from DIR` to `oncue models pull`",
                )),
            };
            bar.finish_and_clear();
            fetched
                .and_then(|()| check_base_file(&staged, file))
                .with_context(|| format!("cannot get {} of {}", file.name, origin.repository))?;

            File::open(&staged)?.sync_all()?;
            fs::create_dir_all(self.base_dir(model))?;
            fs::rename(&staged, &installed)?;
        }
        Ok(())
    }
}

fn download(model: Model, file: &BaseFile, folder: &Path, bar: &ProgressBar) -> Result<()> {
    // hf-hub's own HTTP client would wait for ever on a stalled connection.
    let timeout = download_timeout();
    let http = reqwest::Client::builder()
        .connect_timeout(timeout)
        .read_timeout(timeout)
        .build()?;
    let client = HFClient::builder()
        .client(http)
        .cache_enabled(false)
        .retry_max_attempts(MAX_RETRIES)
        .build_sync()?;

    let (owner, name) = hf_hub::split_id(&model.origin().repository);
    client
        .model(owner, name)
        .download_file()
        .filename(&file.name)
        .revision(&model.origin().revision)
        .local_dir(folder)
        .progress(DownloadBar(bar.clone()))
        .send()?;
    Ok(())
}

fn download_timeout() -> Duration {
    let text = std::env::var(TIMEOUT_VARIABLE).unwrap_or_default();
    Duration::from_secs(text.parse().unwrap_or(DEFAULT_TIMEOUT_SECONDS))
}

fn copy(folder: &Path, file: &BaseFile, staged: &Path, bar: &ProgressBar) -> Result<()> {
    let original = File::open(find_in(folder, file)?)?;
    std::io::copy(&mut bar.wrap_read(original), &mut File::create(staged)?)?;
    Ok(())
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

struct DownloadBar(ProgressBar);

impl ProgressHandler for DownloadBar {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                for file in files {
                    self.0.set_position(file.bytes_completed);
                }
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => self.0.set_position(*bytes_completed),
            _ => {}
        }
    }
}
