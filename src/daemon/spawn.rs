//! Starts a daemon that outlives the hook or command that needed it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_inference::models::{Model, Models};

use crate::endpoint::Endpoint;

/// The pause after two daemons in a row have died while starting. Each further death doubles it.
const RESTART_PAUSE: Duration = Duration::from_secs(2);
const MOST_DOUBLINGS: u64 = 8;
const MAX_LOG_BYTES: u64 = 64 << 10;

/// Does nothing if a daemon lives or is starting.
pub fn start_daemon(environment: &Environment, endpoint: &Endpoint) -> Result<()> {
    let models = Models::at(environment.paths.models.clone());
    ensure!(
        models.is_present(Model::Embedder),
        "there are no models in {}: run `oncue models pull`",
        models.root().display()
    );

    let mut marker = files::open_private(&endpoint.start_marker())?;
    if marker.try_lock().is_err() || endpoint.is_claimed() {
        return Ok(());
    }
    ensure!(
        !is_pausing(&marker)?,
        "the daemon died while starting: see {}",
        endpoint.log().display()
    );
    marker.write_all(b"\n").ok();

    if fs::metadata(endpoint.log()).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::remove_file(endpoint.log())?;
    }
    let mut command = Command::new(installed_binary()?);
    command
        .args(["daemon", "run"])
        .envs(environment.for_child())
        .current_dir("/")
        // With the marker as its stdin, the child keeps it locked for as long as it lives.
        .stdin(marker)
        .stdout(Stdio::null())
        .stderr(files::open_private(&endpoint.log())?);
    detach(&mut command);

    let mut child = command.spawn().context("cannot start the daemon")?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// The marker has a byte for each start that has failed in a row.
fn is_pausing(marker: &File) -> Result<bool> {
    let metadata = marker.metadata()?;
    let Some(doublings) = metadata.len().checked_sub(2) else {
        return Ok(false);
    };
    let pause = RESTART_PAUSE * (1 << doublings.min(MOST_DOUBLINGS));
    Ok(metadata.modified()?.elapsed().is_ok_and(|age| age < pause))
}

/// This process's binary, or the one that has replaced it. An MCP server can outlive an upgrade,
/// and Linux then adds " (deleted)" to its path.
fn installed_binary() -> Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find oncue's own file")?;
    let replaced = path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.map_or(path.clone(), PathBuf::from))
}

/// Keeps the daemon out of the hook's process group, and away from the agent's pipes: an agent
/// waits until every copy of those is closed.
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let inherited: Vec<i32> = descriptors.filter(|&descriptor| descriptor > 2).collect();

    // SAFETY: the closure makes only async-signal-safe system calls. `fcntl` takes any number as a
    // descriptor, and merely fails on one that has been closed since it was listed.
    unsafe {
        command.pre_exec(move || {
            for &descriptor in &inherited {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            rustix::process::setsid()?;
            Ok(())
        });
    }
}
