//! `oncue replay`

use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressIterator;
use oncue_agents::Playback;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::outcome::{Outcome, Route};
use oncue_inference::models::Models;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_pipeline::moment_of;
use oncue_pipeline::simulation::{ScratchHome, Simulation};
use oncue_router::Router;
use serde::Serialize;

use crate::arguments::free_text;
use crate::output;

#[derive(clap::Args)]
pub struct Replay {
    /// An agent's transcript
    transcript: PathBuf,
    /// Instead of your notes, try this condition, and show every event at which it holds
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true, value_parser = free_text)]
    when: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

/// A hint that would have been given.
#[derive(Serialize)]
struct Row {
    /// Prompts and tool calls are counted from 1. Any other event has the number of the last one.
    event: usize,
    moment: String,
    id: String,
    content: String,
    probability: Option<f32>,
}

impl Replay {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let mut playback = Playback::read(&self.transcript)?.with_all_results();
        playback.move_to(&Location::here(&environment.paths)?);

        let settings = environment.settings()?;
        let preview = self
            .when
            .as_deref()
            .map(|when| preview_home(&environment.paths, when))
            .transpose()?;
        let paths = preview
            .as_ref()
            .map_or(&environment.paths, |home| &home.paths);

        let mut router = Router::open(
            &Models::at(paths.models.clone()),
            &settings,
            Some(&paths.vectors()),
        )?;
        let rows = self.play(
            &playback,
            &mut Simulation::new(paths, &settings, &mut router)?,
            paths,
        )?;
        if self.json {
            output::json(&rows)
        } else {
            self.print(&rows, playback.numbered_events)
        }
    }

    fn play(
        &self,
        playback: &Playback,
        simulation: &mut Simulation,
        paths: &Paths,
    ) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for (earlier_events, event) in playback.events.iter().progress() {
            if self.when.is_some() {
                // The note is never held, so that it shows wherever its condition holds.
                simulation.start_conversation();
            }
            let decision = simulation.play(playback.agent, event)?.decision;
            let is_numbered = matches!(event.kind, EventKind::Prompt(_) | EventKind::Call(_));

            for hint in decision
                .given()
                .filter(|hint| hint.outcome != Outcome::Given(Route::AlwaysOn))
            {
                rows.push(Row {
                    event: earlier_events + usize::from(is_numbered),
                    moment: headline(paths, playback, event),
                    id: hint.note.id.clone(),
                    content: hint.note.content.clone(),
                    probability: hint.probability,
                });
            }
        }
        Ok(rows)
    }

    fn print(&self, rows: &[Row], events: usize) -> Result<()> {
        for row in rows {
            say!(
                "{:>4}  {:<5}  {}",
                row.event,
                output::probability(row.probability),
                excerpt(&row.moment, 100, 0)
            );
            if self.when.is_none() {
                say!("{:13}[{}] {}", "", row.id, excerpt(&row.content, 90, 0));
            }
        }
        let events = counted(events, "event");
        if self.when.is_some() {
            say!(
                "It holds at {} of {events}; a note would be given at the first.",
                rows.len()
            );
        } else {
            say!("{} in {events}.", counted(rows.len(), "hint"));
        }
        Ok(())
    }
}

/// A result that is not routed has no moment, so its call stands for it.
fn headline(paths: &Paths, playback: &Playback, event: &Event) -> String {
    if let EventKind::Success(result) = &event.kind {
        let call = result.action.summary(&event.cwd).unwrap_or_default();
        return format!("the output of {call}");
    }
    let moment = moment_of(paths, Some(playback.agent), event).unwrap_or_default();
    moment.headline().to_owned()
}

/// A home with one note, which has this condition.
fn preview_home(paths: &Paths, when: &str) -> Result<ScratchHome> {
    let note = Note {
        id: "preview".to_owned(),
        content: when.to_owned(),
        when: when.to_owned(),
        ..Note::default()
    };
    ScratchHome::new(paths, vec![note.tidied()?], &[])
}
