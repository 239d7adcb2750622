//! `oncue daemon`

use anyhow::Result;

use crate::config::{Config, DeviceChoice};
use crate::daemon::{self, Client};
use crate::infer::Backend;
use crate::paths::Paths;
use crate::text::counted;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start it in the background, unless it is running
    Start {
        /// Return only once the models are loaded and every note is indexed
        #[arg(long)]
        wait: bool,
    },
    /// Stop it, and return once it is gone
    Stop,
    /// Run it in the foreground
    Run,
}

impl Command {
    pub fn run(self, paths: &Paths) -> Result<()> {
        match self {
            Self::Start { wait } => {
                let (device, client) = (Config::load(&paths.config())?.device()?, Client::new(paths));
                if device != DeviceChoice::Auto && !client.is_running() {
                    Backend::open(device)?;
                }
                let status = client.start(wait)?;
                let indexed =
                    if wait { format!(", with {} indexed", counted(status.indexed, "note")) } else { String::new() };
                say!("The daemon is running as pid {}{indexed}", status.pid);
                if let Some(reason) = status.judge_off {
                    say!("The embedder routes alone, since {reason}");
                }
            }
            Self::Stop => {
                say!("The daemon {}", if Client::new(paths).stop()? { "has stopped" } else { "was not running" })
            }
            Self::Run => daemon::serve(paths)?,
        }
        Ok(())
    }
}
