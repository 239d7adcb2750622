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
            Self::Start { wait } => start(environment, wait),
            Self::Stop => stop(environment),
            Self::Run => oncue_daemon::serve(environment),
        }
    }
}

fn start(environment: &Environment, wait: bool) -> Result<()> {
    let client = Client::new(environment);
    let device = environment.settings()?.device;
    if device != DeviceChoice::Auto && !client.is_running() {
        // A device that is missing is reported here, and not only in the daemon's log.
        Backend::open(device)?;
    }

    let status = if wait {
        client.start_and_wait()?
    } else {
        client.start()?
    };
    if wait {
        let notes = counted(status.indexed, "note");
        say!(
            "The daemon is running as pid {}, with {notes} indexed",
            status.pid
        );
    } else {
        say!("The daemon is running as pid {}", status.pid);
    }
    if let Some(reason) = status.judge_off {
        say!("The embedder routes alone, since {reason}");
    }
    Ok(())
}

fn stop(environment: &Environment) -> Result<()> {
    if Client::new(environment).stop()? {
        say!("The daemon has stopped");
    } else {
        say!("The daemon was not running");
    }
    Ok(())
}
