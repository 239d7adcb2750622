//! `oncue hook`

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Parser;
use oncue_agents::Agent;
use oncue_base::environment::Environment;

use crate::hook::Mode;

#[derive(clap::Args)]
pub struct Hook {
    /// Only queue the event for the models; a later hook collects their hints
    #[arg(long)]
    submit: bool,
    /// Whose event it is
    #[arg(long, value_enum, default_value_t)]
    agent: Agent,
}

/// The command line that `init` writes into an agent's settings.
#[derive(Parser)]
struct Installed {
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    hook: Hook,
}

impl Hook {
    /// This process's arguments, if they are as `init` writes them. Parsing only that form spares
    /// each hook the building of every other command's parser.
    pub fn as_installed() -> Option<Self> {
        if std::env::args_os().nth(1)? != "hook" {
            return None;
        }
        Installed::try_parse_from(std::env::args_os().skip(1))
            .ok()
            .map(|line| line.hook)
    }

    pub fn run(self, environment: &Environment) -> Result<()> {
        ensure!(
            !std::io::stdin().is_terminal(),
            "the hook reads an agent's event on stdin; to try a prompt, use `oncue retrieve`"
        );
        let mode = if self.submit {
            Mode::Submit
        } else {
            Mode::Wait
        };
        crate::hook::Hook {
            agent: self.agent,
            mode,
            default_event: None,
        }
        .run(environment);
        Ok(())
    }
}
