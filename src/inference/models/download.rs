//! Downloads a base file. This is the only code in oncue that can use the network.
//!
//! The bytes go into a part file, which outlives a dropped connection and the process too. The next
//! request asks only for the rest.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::StreamExt;
use hf_hub::HFClient;
use indicatif::ProgressBar;

use super::manifest::{BaseFile, Origin};
use super::verify::check_base_file;

/// Unless these variables are `1`, hf-hub reports on its transfers to the server, and sends the
/// user's token, which public files do not need. It has no settings for that, so a process that
/// downloads must start with them.
pub const PRIVACY_VARIABLES: [&str; 2] =
    ["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"];
const TIMEOUT_VARIABLE: &str = "HF_HUB_DOWNLOAD_TIMEOUT";
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
/// A request that gets no further than the one before it is repeated this many times.
const MAX_RETRIES: usize = 2;

struct Download<'a> {
    client: HFClient,
    origin: &'a Origin,
    file: &'a BaseFile,
    part: &'a Path,
    bar: &'a ProgressBar,
}

/// How a response ended.
enum Ending {
    Complete,
    Dropped(anyhow::Error),
}

/// Makes `part` a valid copy of the file. It keeps what `part` holds, unless that proves wrong.
pub fn download(origin: &Origin, file: &BaseFile, part: &Path, bar: &ProgressBar) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let download = Download {
        client: client()?,
        origin,
        file,
        part,
        bar,
    };

    loop {
        let had_part = download.received() > 0;
        runtime.block_on(download.receive_all())?;
        let Err(error) = check_base_file(part, file) else {
            return Ok(());
        };

        fs::remove_file(part)?;
        // The damage may have been in what an earlier run left, so a whole download may do better.
        if !had_part {
            return Err(error);
        }
    }
}

impl Download<'_> {
    /// Asks again after each dropped connection, for as long as that brings new bytes.
    async fn receive_all(&self) -> Result<()> {
        let mut furthest = self.received();
        let mut retries = 0;
        while self.received() < self.file.bytes {
            let ending = self
                .receive()
                .await
                .map_err(|error| self.with_advice(error))?;
            let Ending::Dropped(error) = ending else {
                break;
            };

            if self.received() > furthest {
                furthest = self.received();
                retries = 0;
            } else if retries < MAX_RETRIES {
                retries += 1;
            } else {
                return Err(self.with_advice(error));
            }
        }
        Ok(())
    }

    /// Makes one request for the rest of the file, and adds what arrives to the part.
    async fn receive(&self) -> Result<Ending> {
        let size = self.file.bytes;
        let mut position = self.received();
        let (owner, name) = hf_hub::split_id(&self.origin.repository);
        let (length, mut chunks) = self
            .client
            .model(owner, name)
            .download_file_stream()
            .filename(&self.file.name)
            .revision(&self.origin.revision)
            .maybe_range((position > 0).then_some(position..size))
            .send()
            .await?;

        // A server that knows no ranges sends the whole file.
        if length == Some(size) {
            position = 0;
        }
        let expected = size - position;
        let length = length.unwrap_or(expected);
        ensure!(
            length == expected,
            "the server offers {length} bytes, not {expected}"
        );

        let cannot_write = || format!("cannot write {}", self.part.display());
        let opened = File::options().append(true).create(true).open(self.part);
        let mut part = opened.with_context(cannot_write)?;
        part.set_len(position).with_context(cannot_write)?;
        self.bar.set_position(position);
        self.bar.reset_eta();

        while position < size {
            let chunk = match chunks.next().await {
                Some(Ok(chunk)) => chunk,
                Some(Err(error)) => return Ok(Ending::Dropped(error.into())),
                None => return Ok(Ending::Dropped(anyhow!("the response ended early"))),
            };
            part.write_all(&chunk).with_context(cannot_write)?;
            position += chunk.len() as u64;
            self.bar.set_position(position);
        }
        Ok(Ending::Complete)
    }

    fn received(&self) -> u64 {
        fs::metadata(self.part).map_or(0, |metadata| metadata.len())
    }

    fn with_advice(&self, error: anyhow::Error) -> anyhow::Error {
        match self.received() {
            0 => error,
            received => error.context(format!(
                "the download stopped at {received} of {} bytes, \
                 and the same command goes on from there",
                self.file.bytes
            )),
        }
    }
}

fn client() -> Result<HFClient> {
    let seconds = std::env::var(TIMEOUT_VARIABLE).unwrap_or_default();
    let timeout = Duration::from_secs(seconds.parse().unwrap_or(DEFAULT_TIMEOUT_SECONDS));

    // hf-hub's own HTTP client would wait for ever on a stalled connection.
    let http = reqwest::Client::builder()
        .connect_timeout(timeout)
        .read_timeout(timeout)
        .build()?;
    let builder = HFClient::builder().client(http);
    Ok(builder.retry_max_attempts(MAX_RETRIES).build()?)
}
