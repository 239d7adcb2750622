//! The parts of cmr-memory's command line that oncue has no other use for.

use std::io::IsTerminal;

use crate::hook::{self, Hook, Mode};
use crate::output;
use anyhow::{Result, ensure};
use oncue_agents::Agent;
use oncue_base::settings::Nudge;
use oncue_pipeline::nudge;

use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_import::undo;
use oncue_notes::store::Store;
use oncue_notes::writer::Writer;

/// `oncue retrieve` with no query: the hook, which prints `{}` when it has nothing to say.
pub fn retrieve_as_hook(environment: &Environment) {
    let hook = Hook {
        agent: Agent::default(),
        mode: Mode::Wait,
        default_event: Some("PreToolUse"),
    };
    if !hook.run(environment) {
        output::line("{}").ok();
    }
}

/// `oncue remind`: the nudge after every call, as a hook of its own. Like any hook, it never fails.
pub fn remind(environment: &Environment) -> Result<()> {
    if std::io::stdin().is_terminal() {
        output::complain("error", "remind expects hook JSON via stdin");
        return Ok(());
    }
    let agent = Agent::default();
    if let Ok(event) = hook::read_event(agent, Some("PostToolUse"))
        && environment
            .settings()
            .is_ok_and(|settings| settings.nudge != Nudge::Off)
        && let Some(text) = nudge::after_any_call(&event.kind)
    {
        output::raw_line(&agent.reply(&event, &text, None)).ok();
    }
    Ok(())
}

/// Their values are never stored or printed.
#[derive(clap::Args)]
pub struct ProviderFlags {
    #[arg(long, hide = true, allow_hyphen_values = true)]
    api_key: Option<String>,
    #[arg(long, hide = true)]
    provider: Option<String>,
    #[arg(long, hide = true)]
    model: Option<String>,
}

impl ProviderFlags {
    /// Returns whether any was given.
    pub fn dismiss(&self) -> Result<bool> {
        let is_given = self.api_key.is_some() || self.provider.is_some() || self.model.is_some();
        if is_given {
            say!("No API key, provider or model is needed: oncue's models run on this machine.");
        }
        Ok(is_given)
    }
}

#[derive(clap::Args)]
pub struct Reset {
    /// Say that you mean it
    #[arg(long, num_args = 0..=1, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    confirm: Option<bool>,
}

impl Reset {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        ensure!(self.confirm == Some(true), "reset requires --confirm");
        let store = Store::new(paths);
        let mut writer = Writer::lock(paths)?;
        let files = store.files()?;
        let errors: Vec<_> = files
            .iter()
            .filter_map(|path| writer.forget(path).err())
            .collect();
        undo::delete_records(&mut writer)?;

        output::fail_on(&errors, "note")?;
        say!("Memory reset complete.");
        say!(
            "`oncue list --forgotten` still has the {}.",
            counted(files.len(), "note")
        );
        Ok(())
    }
}
