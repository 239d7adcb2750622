//! `oncue daemon`

use anyhow::Result;

use oncue_base::environment::Environment;
use oncue_base::settings::DeviceChoice;
use oncue_base::text::counted;
use oncue_daemon::Client;
use oncue_inference::Backend;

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
    pub fn run(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Start { wait } => {
                let (device, client) = (environment.settings()?.device, Client::new(environment));
                if device != DeviceChoice::Auto && !client.is_running() {
                    Backend::open(device)?;
                }
                let status = if wait {
                    client.start_and_wait()?
                } else {
                    client.start()?
                };
                let indexed = if wait {
                    format!(", with {} indexed", counted(status.indexed, "note"))
                } else {
                    String::new()
                };
                say!("The daemon is running as pid {}{indexed}", status.pid);
                if let Some(reason) = status.judge_off {
                    say!("The embedder routes alone, since {reason}");
                }
            }
            Self::Stop => {
                say!(
                    "The daemon {}",
                    if Client::new(environment).stop()? {
                        "has stopped"
                    } else {
                        "was not running"
                    }
                )
            }
            Self::Run => oncue_daemon::serve(environment)?,
        }
        Ok(())
    }
}
