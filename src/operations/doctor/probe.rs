//! Runs an installed hook through a shell, as its agent would, to see whether it answers.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use oncue_agents::Agent;
use oncue_agents::install::InstalledHook;
use oncue_base::paths::Paths;
use oncue_base::text::excerpt;

const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const QUOTED_ERROR_LENGTH: usize = 200;

pub fn try_hook(agent: Agent, hook: &InstalledHook, paths: &Paths) -> Result<()> {
    // These are files and not pipes, so that a process that the hook leaves cannot hold them open.
    let mut stdin = tempfile::tempfile()?;
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    stdin.write_all(agent.probe(&hook.event).as_bytes())?;
    stdin.rewind()?;

    let shell = Command::new("/bin/sh")
        .args(["-c", &hook.command])
        .stdin(stdin)
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .spawn()?;
    let status = wait_or_kill(shell)?;

    let Some(home) = agent.home_in_probe_reply(&read_back(stdout)?) else {
        let errors = excerpt(&read_back(stderr)?, QUOTED_ERROR_LENGTH, 0);
        bail!("it gave no answer ({status}) {errors}");
    };
    ensure!(
        home == paths.home,
        "it uses the notes of {}, not {}",
        home.display(),
        paths.home.display()
    );
    Ok(())
}

fn wait_or_kill(mut child: Child) -> io::Result<ExitStatus> {
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(POLL_INTERVAL);
    }

    child.kill()?;
    child.wait()
}

/// Output that is not UTF-8 counts as none.
fn read_back(mut file: File) -> io::Result<String> {
    file.rewind()?;
    Ok(io::read_to_string(file).unwrap_or_default())
}
