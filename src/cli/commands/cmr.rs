//! The parts of cmr-memory's command line that oncue has no other use for.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::settings::{MOST_HINTS, Nudge};
use oncue_base::text::counted;
use oncue_import::undo;
use oncue_notes::writer::Writer;
use oncue_operations::config;
use oncue_pipeline::nudge;

use crate::hook::{self, Hook, Mode};
use crate::output;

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

// These flags of `config` are cmr-memory's. A doc comment here would become the command's help.
#[derive(clap::Args)]
pub struct ConfigFlags {
    /// The same as `set max_hints N`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_hints: Option<u32>,
    /// The same as `set nudge always` or `set nudge off`
    #[arg(long, value_parser = ["on", "off"])]
    reminder: Option<String>,
    #[arg(long, hide = true, value_parser = clap::value_parser!(u32).range(1..))]
    reasoning_pairs: Option<u32>,
    #[command(flatten)]
    provider: ProviderFlags,
}

impl ConfigFlags {
    pub fn is_given(&self) -> bool {
        self.changes_a_setting() || self.reasoning_pairs.is_some() || self.provider.is_given()
    }

    pub fn apply(&self, paths: &Paths) -> Result<()> {
        if let Some(wanted) = self.max_hints {
            set_max_hints(paths, wanted as usize)?;
        }
        if let Some(reminder) = &self.reminder {
            let nudge = if reminder == "on" { "always" } else { "off" };
            config::change(paths, "nudge", Some(nudge))?;
        }

        if self.changes_a_setting() {
            say!("Updated configuration.");
        }
        if self.reasoning_pairs.is_some() {
            say!(
                "No --reasoning-pairs is needed: \
                 oncue's models were tuned to read the request and the last step."
            );
        }
        self.provider.dismiss()
    }

    fn changes_a_setting(&self) -> bool {
        self.max_hints.is_some() || self.reminder.is_some()
    }
}

/// cmr-memory takes any number, so one that is too high is lowered and not refused.
fn set_max_hints(paths: &Paths, wanted: usize) -> Result<()> {
    config::change(
        paths,
        "max_hints",
        Some(&wanted.min(MOST_HINTS).to_string()),
    )?;
    if wanted > MOST_HINTS {
        let warning = format!("max_hints is now {MOST_HINTS}, the most that an event gets");
        output::complain("warning", &warning);
    }
    Ok(())
}

// `config` and `init` take these flags. Their values are never stored or printed.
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
    /// Says that the flags are needless, if any was given.
    pub fn dismiss(&self) -> Result<()> {
        if self.is_given() {
            say!("No API key, provider or model is needed: oncue's models run on this machine.");
        }
        Ok(())
    }

    fn is_given(&self) -> bool {
        self.api_key.is_some() || self.provider.is_some() || self.model.is_some()
    }
}

#[derive(clap::Args)]
pub struct Reset {
    /// Say that you mean it
    #[arg(long, num_args = 0..=1, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    confirm: Option<bool>,
}

impl Reset {
    pub fn run(self, environment: &Environment) -> Result<()> {
        ensure!(self.confirm == Some(true), "reset requires --confirm");

        let mut writer = Writer::lock(&environment.paths)?;
        let files = writer.store().files()?;
        let errors = writer.forget_each(&files);
        undo::delete_records(&mut writer)?;
        drop(writer);

        output::fail_on(&errors, "note")?;
        say!("Memory reset complete.");
        say!(
            "`oncue list --forgotten` still has the {}.",
            counted(files.len(), "note")
        );
        Ok(())
    }
}
