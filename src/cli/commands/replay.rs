//! `oncue replay`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use serde_json::json;

use crate::output;
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::feedback;
use oncue_conversation::moment::{Cue, Moment, Turn};
use oncue_inference::Backend;
use oncue_inference::models::Models;
use oncue_notes::eligibility::{Gate, Successors};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_router::{Fate, Router, Scope};
use oncue_triggers::TriggerInput;

#[derive(clap::Args)]
pub struct Replay {
    /// A transcript of Claude Code, Codex CLI or Gemini CLI
    transcript: PathBuf,
    /// Instead of your notes, try this condition, and show every event at which it holds
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true, value_parser = crate::arguments::free_text)]
    when: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let name = self.transcript.display();
        ensure!(
            self.transcript
                .metadata()
                .with_context(|| format!("cannot read {name}"))?
                .is_file(),
            "{name} is not a plain file"
        );
        let mut readings = Agent::ALL
            .into_iter()
            .map(|agent| (agent, agent.turns(&self.transcript, 0..u64::MAX)));
        let (agent, turns) = readings
            .find(|(_, turns)| !turns.is_empty())
            .with_context(|| format!("{name} has no conversation of an agent that oncue knows"))?;
        let cwd =
            oncue_agents::folder_in(&self.transcript).map_or_else(std::env::current_dir, Ok)?;
        let notes = match &self.when {
            Some(when) => vec![
                Note {
                    id: "preview".to_owned(),
                    content: when.clone(),
                    when: when.clone(),
                    ..Note::default()
                }
                .tidied()?,
            ],
            None => Store::new(paths).list()?.notes,
        };
        let (config, place, successors) = (
            Settings::load(&paths.config())?,
            Location::of(&cwd),
            Successors::of(&notes),
        );
        let mut router = router(paths, &config, &notes)?;
        let mut scope = Scope {
            gate: Gate::new(place.clone(), Some(agent.name().to_owned())),
            ..Scope::default()
        };
        let (mut rows, mut events) = (Vec::new(), 0);
        for (at, turn) in turns.iter().enumerate().progress() {
            let (cue, prompt, actions) = match turn {
                Turn::User(words) => (Cue::Prompt(words.clone()), words.as_str(), &[][..]),
                Turn::Tool { action, .. } => {
                    (Cue::Call(action.clone()), "", std::slice::from_ref(action))
                }
                Turn::Agent(_) => continue,
            };
            events += 1;
            let Some(moment) = Moment::new(&cue, &turns[..at], &cwd, &place.name()) else {
                continue;
            };
            let occasion = TriggerInput::new(&place, &cwd, prompt, actions);
            let (exact, narrowed): (Vec<&Note>, Vec<&Note>) = notes
                .iter()
                .filter(|note| occasion.meets(&note.triggers).is_some())
                .partition(|note| note.when.is_empty());
            scope.unlocked = narrowed.into_iter().map(|note| note.id.clone()).collect();
            let mut given: Vec<(Note, Option<f32>)> = exact
                .into_iter()
                .filter_map(|note| Some((scope.gate.resolve(note.clone(), &successors)?, None)))
                .collect();
            let judged = router
                .route(&moment, &scope, &config)?
                .into_iter()
                .filter(|candidate| candidate.fate == Fate::Hinted);
            given.extend(judged.map(|hint| (Note::clone(&hint.note), hint.probability())));
            let mut ids = std::collections::HashSet::new();
            given.retain(|(note, _)| ids.insert(note.id.clone()));
            given.retain(|(note, _)| {
                self.when.is_some() || note.triggers.guard || scope.delivered.insert(note.key())
            });
            rows.extend(
                given
                    .into_iter()
                    .map(|(note, chance)| (events, moment.headline().to_owned(), note, chance)),
            );
        }
        if self.json {
            let row = |(event, moment, note, chance): &(usize, String, Note, Option<f32>)| json!({ "event": event, "moment": moment, "id": note.id, "content": note.content, "probability": chance });
            return output::json(&rows.iter().map(row).collect::<Vec<_>>());
        }
        for (event, headline, note, chance) in &rows {
            say!(
                "{event:>4}  {:<5}  {}",
                chance.map_or_else(|| "exact".to_owned(), |chance| format!("{chance:.2}")),
                excerpt(headline, 100, 0)
            );
            if self.when.is_none() {
                say!("{:13}[{}] {}", "", note.id, excerpt(&note.content, 90, 0));
            }
        }
        match self.when {
            Some(_) => {
                say!(
                    "It holds at {} of {}; a note would be given at the first.",
                    rows.len(),
                    counted(events, "event")
                )
            }
            None => say!(
                "{} in {}.",
                counted(rows.len(), "hint"),
                counted(events, "event")
            ),
        }
        Ok(())
    }
}

/// One of its own, so that a long replay holds up no agent.
fn router(paths: &Paths, config: &Settings, notes: &[Note]) -> Result<Router> {
    oncue_inference::use_threads(config.threads);
    let (models, (backend, _)) = (
        Models::at(paths.models.clone()),
        Backend::open(config.device()?)?,
    );
    let mut router = Router::load(&models, &backend, config.judge, Some(&paths.vectors()))?;
    notes.iter().for_each(|note| router.index.put(note.clone()));
    router.catch_up(usize::MAX)?;
    router.teach(
        feedback::examples(paths)
            .0
            .iter()
            .map(|(_, example)| example),
    )?;
    Ok(router)
}
