//! `oncue hook`

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Parser;

use oncue_agents::Agent;

#[derive(clap::Args)]
pub struct Hook {
    /// Only queue the event for the models; a later hook collects their hints
    #[arg(long)]
    submit: bool,
    /// Whose event it is
    #[arg(long, value_enum, default_value = "claude")]
    agent: Agent,
}

#[derive(Parser)]
struct Installed {
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    hook: Hook,
}

impl Hook {
    /// This process's arguments, if they are as `init` writes them. It spares each hook the building of every other command's parser.
    pub fn as_installed() -> Option<Self> {
        std::env::args_os()
            .nth(1)
            .filter(|command| command == "hook")?;
        Installed::try_parse_from(std::env::args_os().skip(1))
            .ok()
            .map(|line| line.hook)
    }

    pub fn run(self) -> Result<()> {
        ensure!(
            !std::io::stdin().is_terminal(),
            "the hook reads an agent's event on stdin; to try a prompt, use `oncue retrieve`"
        );
        crate::hook::Hook {
            agent: self.agent,
            submit: self.submit,
            unnamed: None,
        }
        .run();
        Ok(())
    }
}
