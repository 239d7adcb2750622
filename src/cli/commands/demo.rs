//! `oncue demo`

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::{excerpt, squeeze};
use oncue_base::words::terms;
use oncue_conversation::event::{Event, EventKind};
use oncue_evaluation::Suite;
use oncue_inference::models::{Model, Models};
use oncue_notes::note::Note;
use oncue_pipeline::simulation::Simulation;
use oncue_pipeline::{NoteDecision, moment_of};
use oncue_router::Router;

use super::models;
use crate::output;

const NOTES: &str = include_str!("../../../assets/demo/notes.jsonl");
const CONVERSATION: &str = include_str!("../../../assets/demo/conversations.jsonl");

#[derive(clap::Args)]
pub struct Demo {
    /// A prompt of your own to route against the example notes, instead of the conversation
    sentence: Vec<String>,
}

impl Demo {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let suite = Suite::built_in("the demo", NOTES, CONVERSATION)?;
        let events = self.events(&suite)?;

        let paths = &environment.paths;
        let installed = Models::at(paths.models.clone());
        let source = models::default_source(environment)?;
        models::set_up(&installed, &Model::REQUIRED, &source)?;

        let mut settings = environment.default_settings();
        // The demo shows what its own download can do, on any machine.
        settings.large_judge = false;
        settings.device = environment.forced_device()?.unwrap_or_default();
        let mut router = Router::open(&installed, &settings, None)?;
        suite.simulate(paths, &settings, &mut router, |simulation| {
            play(&suite.notes, &events, simulation, paths)
        })?;
        if self.sentence.is_empty() {
            say!("\nTry a sentence of your own: oncue demo \"ship it to the live site\"");
        }
        Ok(())
    }

    fn events(&self, suite: &Suite) -> Result<Vec<Event>> {
        let example = suite.episodes.iter().flat_map(|episode| &episode.events);
        let mut events: Vec<Event> = example.map(|labelled| labelled.event.clone()).collect();
        if !self.sentence.is_empty() {
            let sentence = squeeze(&self.sentence.join(" "));
            ensure!(!sentence.is_empty(), "the sentence is empty");
            events = vec![Event::new(
                EventKind::Prompt(sentence),
                events[0].cwd.clone(),
            )];
        }
        Ok(events)
    }
}

/// Prints oncue's hints at each event, beside those that matching by keyword would give.
fn play(
    notes: &[Note],
    events: &[Event],
    simulation: &mut Simulation,
    paths: &Paths,
) -> Result<()> {
    say!("Example notes, and when each applies:");
    for note in notes {
        say!("  {:<14} {}", note.id, note.when);
    }

    let mut given_by_keyword = HashSet::new();
    for event in events {
        let moment = moment_of(paths, None, event).unwrap_or_default();
        let speaker = if moment.is_prompt() { "user " } else { "agent" };
        say!("\n{speaker}  {}", excerpt(moment.headline(), 92, 0));

        let started = Instant::now();
        let decision = simulation.play(Agent::default(), event)?.decision;
        let millis = started.elapsed().as_millis();
        if decision.given().next().is_none() {
            say!("       oncue     silent ({millis} ms)");
        }
        for NoteDecision {
            note, probability, ..
        } in decision.given()
        {
            say!(
                "       oncue     {}: {} ({}, {millis} ms)",
                note.id,
                note.content,
                output::probability(*probability)
            );
        }

        let event_terms = terms(moment.headline());
        let sharing_a_word = notes
            .iter()
            .filter(|note| !terms(&note.when).is_disjoint(&event_terms));
        let ids: Vec<&str> = sharing_a_word
            .map(|note| note.id.as_str())
            .filter(|id| given_by_keyword.insert(*id))
            .collect();
        say!(
            "       keywords  {}",
            if ids.is_empty() {
                "silent".to_owned()
            } else {
                ids.join(", ")
            }
        );
    }
    Ok(())
}
