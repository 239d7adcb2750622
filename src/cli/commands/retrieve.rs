//! `oncue retrieve`

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::hook::Hook;
use crate::output;
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::moment::Moment;
use oncue_daemon::{Client, Hint, RouteRequest};
use oncue_notes::eligibility::Gate;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_triggers::TriggerInput;

const PATIENCE: Duration = Duration::from_secs(120);
const MOST_JUDGED: usize = 20;

#[derive(clap::Args)]
pub struct Retrieve {
    /// What you might say to your agent. Without it, a hook's event is read from stdin, and answered as `hook` would
    #[arg(allow_hyphen_values = true, value_parser = crate::arguments::free_text)]
    query: Option<String>,
    /// Print at most N notes, whatever `max_hints` is
    #[arg(long, visible_alias = "limit", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max: Option<u32>,
    /// Print a JSON array, with each note's id, content, when and probability
    #[arg(long)]
    json: bool,
}

impl Retrieve {
    pub fn run(self) -> Result<()> {
        let Some(query) = &self.query else {
            ensure!(
                !std::io::stdin().is_terminal() && !self.json,
                "retrieve requires a query or piped stdin JSON"
            );
            if !(Hook {
                agent: Agent::Claude,
                submit: false,
                unnamed: Some("PreToolUse"),
            })
            .run()
            {
                output::line("{}").ok();
            }
            return Ok(());
        };
        let (paths, max) = (&Paths::from_env()?, self.max.map(|max| max as usize));
        Settings::load(&paths.config())?;
        let (place, compiled) = (Location::here()?, TriggerCache::load(paths, None));
        let moment = Moment::of_prompt(query, &place.name()).context("the query is empty")?;
        let gate = Gate::new(place.clone(), None);
        let occasion = TriggerInput::new(&place, "".as_ref(), query, &[]);
        let met = compiled.rules.iter().filter(|rule| {
            place.is_in(rule.project.as_deref()) && occasion.meets(&rule.triggers).is_some()
        });
        let (exact, narrowed): (Vec<_>, Vec<_>) = met
            .filter_map(|rule| rule.note(paths))
            .partition(|note| note.when.is_empty());
        let mut hints: Vec<Hint> = exact
            .into_iter()
            .filter_map(|note| compiled.resolve(paths, note, &gate))
            .map(|note| Hint {
                note: note.into(),
                probability: 1.0,
                event: None,
            })
            .collect();
        let has_notes = !Store::new(paths).is_empty();
        if has_notes && compiled.has_conditions {
            let (client, unlocked) = (
                Client::new(paths),
                narrowed.into_iter().map(|note| note.id).collect(),
            );
            let (conversation, max_hints) =
                (fastrand::u64(..), max.map(|max| max.min(MOST_JUDGED)));
            client.start(true)?;
            hints.extend(route(
                &client,
                RouteRequest {
                    conversation,
                    moment: Some(moment),
                    place,
                    unlocked,
                    max_hints,
                    ..RouteRequest::default()
                },
            )?);
        }
        let mut keys = std::collections::HashSet::new();
        hints.retain(|hint| keys.insert(hint.note.key()));
        hints.truncate(max.unwrap_or(usize::MAX));
        if self.json {
            let record = |Hint {
                              note, probability, ..
                          }: &Hint| json!({ "id": note.id, "content": note.content, "when": note.when, "probability": probability, "correction": note.metadata.is_correction() });
            return output::json(&hints.iter().map(record).collect::<Vec<_>>());
        }
        if hints.is_empty() {
            say!(
                "{}",
                if has_notes {
                    "No matches."
                } else {
                    "No notes yet."
                }
            );
        }
        for Hint { note, .. } in hints {
            say!(
                "[{}] {}{}",
                note.date().unwrap_or_default(),
                if note.metadata.is_correction() {
                    "Correction: "
                } else {
                    ""
                },
                note.content
            );
        }
        Ok(())
    }
}

/// The visit's hints, however long they take.
pub fn route(client: &Client, visit: RouteRequest) -> Result<Vec<Hint>> {
    Ok(client
        .visit(
            RouteRequest {
                wait_ms: Some(2 * PATIENCE.as_millis() as u64),
                ..visit
            },
            Instant::now() + PATIENCE,
        )?
        .hints)
}
