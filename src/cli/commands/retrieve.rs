//! `oncue retrieve`

use std::io::IsTerminal;

use anyhow::{Context as _, Result, ensure};
use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::settings::Settings;
use oncue_base::text::squeeze;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::ledger::ConversationState;
use oncue_conversation::outcome::{Outcome, Route};
use oncue_daemon::{Client, DaemonVerdicts};
use oncue_notes::store::Store;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_pipeline::{Context, Decision, NoteDecision, decide};
use serde_json::json;

use super::cmr;
use crate::arguments::free_text;
use crate::output;

/// `--max` raises `max_hints` no further than this, since each note takes the judge's time.
const MOST_JUDGED: usize = 20;

#[derive(clap::Args)]
pub struct Retrieve {
    /// What you might say to your agent. Without it, a hook's event is read from stdin, and
    /// answered as `hook` would
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    query: Option<String>,
    /// Print at most N notes, whatever `max_hints` is
    #[arg(long, visible_alias = "limit", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max: Option<u32>,
    /// Print what this agent would get, which leaves out the notes that it loads by itself
    #[arg(long, value_enum, ignore_case = true)]
    agent: Option<Agent>,
    /// Print a JSON array, with each note's id, content, when and probability
    #[arg(long)]
    json: bool,
}

impl Retrieve {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let Some(query) = &self.query else {
            ensure!(
                !std::io::stdin().is_terminal() && !self.json,
                "retrieve requires a query or piped stdin JSON"
            );
            cmr::retrieve_as_hook(environment);
            return Ok(());
        };
        ensure!(!squeeze(query).is_empty(), "the query is empty");

        let mut decision = self.decide(environment, query)?;
        let error = decision.error.take();
        // Always-on notes come with a session's start, and say nothing about this prompt.
        let hints = decision
            .given()
            .filter(|hint| hint.outcome != Outcome::Given(Route::AlwaysOn));
        let hints: Vec<_> = hints
            .take(self.max.map_or(usize::MAX, |max| max as usize))
            .collect();
        match error {
            Some(error) if hints.is_empty() => return Err(error),
            Some(error) => output::warn_of(&[error.context("only exact triggers were tried")]),
            None => {}
        }
        self.print(&hints, environment)
    }

    fn decide(&self, environment: &Environment, query: &str) -> Result<Decision> {
        let paths = &environment.paths;
        let mut settings = Settings {
            budget: usize::MAX,
            ..environment.settings()?
        };
        if let Some(max) = self.max {
            settings.max_hints = MOST_JUDGED.min(max as usize);
        }
        let triggers = TriggerCache::load(paths, None);
        let context = Context {
            paths,
            settings: &settings,
            triggers: &triggers,
            agent: self.agent,
            registration: "",
        };

        let cwd = std::env::current_dir().context("cannot find the current folder")?;
        let event = Event::new(EventKind::Prompt(query.to_owned()), cwd);
        let mut source = DaemonVerdicts::for_command(Client::new(environment));
        Ok(decide(
            &context,
            &event,
            &ConversationState::default(),
            &mut source,
        ))
    }

    fn print(&self, hints: &[&NoteDecision], environment: &Environment) -> Result<()> {
        if self.json {
            let records: Vec<_> = hints.iter().map(|hint| as_json(hint)).collect();
            return output::json(&records);
        }

        if hints.is_empty() && Store::new(&environment.paths).is_empty() {
            say!("No notes yet.");
        } else if hints.is_empty() {
            say!("No matches.");
        }
        for NoteDecision { note, .. } in hints {
            let date = note.date().unwrap_or_default();
            if note.metadata.is_correction() {
                say!("[{date}] Correction: {}", note.content);
            } else {
                say!("[{date}] {}", note.content);
            }
        }
        Ok(())
    }
}

fn as_json(hint: &NoteDecision) -> serde_json::Value {
    json!({
        "id": hint.note.id,
        "content": hint.note.content,
        "when": hint.note.when,
        "probability": hint.probability.unwrap_or(1.0),
        "correction": hint.note.metadata.is_correction(),
    })
}
