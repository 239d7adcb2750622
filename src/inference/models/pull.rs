//! Gets the base models' files. This is the only code in oncue that can use the network.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hf_hub::HFClient;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::ProgressBar;

use super::manifest::BaseFile;
use super::{Model, Models, check_base_file};

const DEFAULT_PATIENCE_SECONDS: u64 = 60;
/// Deep enough for a copy of the Hugging Face cache: `hub/models--NAME/snapshots/REVISION/FILE`.
const SEARCH_DEPTH: usize = 6;

pub enum Source {
    Hub,
    Folder(PathBuf),
    /// Only what is already installed.
    Offline,
}

impl Models {
    /// Installs each of the model's base files that is missing or damaged.
    pub fn fetch(&self, model: Model, source: &Source, bar: &ProgressBar) -> Result<()> {
        let (_lock, staging) = self.stage()?;
        for file in &model.origin().files {
            let target = self.base_dir(model).join(&file.name);
            let Err(error) = check_base_file(&target, file) else {
                continue;
            };
            bar.set_length(file.bytes);
            bar.set_position(0);
            bar.set_message(format!("{model}: {}", file.name));
            let staged = staging.join(&file.name);
            let fetched = match source {
                Source::Hub => download(model, file, &staging, bar),
                Source::Folder(folder) => copy(folder, file, &staged, bar),
                Source::Offline => Err(error.context(
                    "downloads are forbidden, so pass `--from DIR` to `oncue models pull`",
                )),
            };
            if let Err(error) = fetched.and_then(|()| check_base_file(&staged, file)) {
                fs::remove_dir_all(&staging)?;
                return Err(error.context(format!(
                    "cannot get {} of {}",
                    file.name,
                    model.origin().repository
                )));
            }
            File::open(&staged)?.sync_all()?;
            fs::create_dir_all(self.base_dir(model))?;
            fs::rename(&staged, &target)?;
        }
        Ok(fs::remove_dir_all(&staging)?)
    }
}

fn download(model: Model, file: &BaseFile, folder: &Path, bar: &ProgressBar) -> Result<()> {
    // hf-hub's own client would wait for ever on a stalled connection.
    let seconds = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT")
        .ok()
        .and_then(|text| text.parse().ok());
    let patience = Duration::from_secs(seconds.unwrap_or(DEFAULT_PATIENCE_SECONDS));
    let http = reqwest::Client::builder()
        .connect_timeout(patience)
        .read_timeout(patience)
        .build()?;
    let client = HFClient::builder()
        .client(http)
        .cache_enabled(false)
        .retry_max_attempts(2)
        .build_sync()?;
    let (owner, name) = hf_hub::split_id(&model.origin().repository);
    let repository = client.model(owner, name);
    let request = repository
        .download_file()
        .filename(&file.name)
        .revision(&model.origin().revision);
    request
        .local_dir(folder)
        .progress(Bar(bar.clone()))
        .send()?;
    Ok(())
}

/// Both models name their files alike, so a file is known by its size and then by its hash.
fn copy(folder: &Path, file: &BaseFile, staged: &Path, bar: &ProgressBar) -> Result<()> {
    fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let entries = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .max_depth(SEARCH_DEPTH)
        .into_iter()
        .flatten();
    let files = entries.filter_map(|entry| Some((entry.metadata().ok()?.len(), entry.into_path())));
    let mut alike: Vec<_> = files
        .filter(|(bytes, path)| *bytes == file.bytes || path.ends_with(&file.name))
        .collect();
    alike.sort_by_key(|(bytes, _)| bytes.abs_diff(file.bytes));
    let mut errors = Vec::new();
    for (_, path) in alike {
        match check_base_file(&path, file) {
            Ok(()) => {
                std::io::copy(
                    &mut bar.wrap_read(File::open(path)?),
                    &mut File::create(staged)?,
                )?;
                return Ok(());
            }
            Err(error) => errors.push(error),
        }
    }
    match errors.first() {
        Some(error) => bail!("{} has no sound copy: {error}", folder.display()),
        None => bail!("{} has no such file", folder.display()),
    }
}

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files
                    .iter()
                    .for_each(|file| self.0.set_position(file.bytes_completed));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => {
                self.0.set_position(*bytes_completed);
            }
            _ => {}
        }
    }
}
