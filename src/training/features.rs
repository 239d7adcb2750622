//! `oncue-training features`

use std::path::PathBuf;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_conversation::journal::EventLabel;
use oncue_evaluation::Suite;
use oncue_evaluation::episode::Episode;
use oncue_inference::models::Models;
use oncue_pipeline::moment_of;
use oncue_pipeline::simulation::Simulation;
use oncue_router::{Candidate, CaseKind, Router};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Features {
    suite: PathBuf,
    /// Where to look for a transcript that is not in the suite's folder
    #[arg(long, value_name = "DIR")]
    transcripts: Option<PathBuf>,
    /// Route with the small judge too, which the features of feedback need
    #[arg(long)]
    judge: bool,
}

impl Features {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let mut settings = environment.default_settings();
        settings.judge = self.judge;
        settings.large_judge = false;
        let mut router = Router::open(&Models::at(paths.models.clone()), &settings, None)?;

        let suite = Suite::read(&self.suite, self.transcripts.as_deref(), paths)?;
        suite.simulate(paths, &settings, &mut router, |simulation| {
            for episode in &suite.episodes {
                crate::print(&json!({
                    "suite": suite.name,
                    "name": episode.name,
                    "is_conversation": episode.is_conversation,
                    "numbered_events": episode.numbered_events,
                    "due": episode.due,
                    "may": episode.may,
                    "judged": episode.judged,
                    "events": play(episode, simulation, paths)?,
                }))?;
            }
            Ok(())
        })
    }
}

/// Each event starts from a conversation that holds no note: the data must not depend on the
/// threshold that calibration is to choose.
fn play(episode: &Episode, simulation: &mut Simulation, paths: &Paths) -> Result<Vec<Value>> {
    let mut events = Vec::new();
    for labelled in &episode.events {
        let Some(moment) = moment_of(paths, Some(episode.agent), &labelled.event) else {
            continue;
        };
        simulation.start_conversation();
        let candidates = simulation
            .play(episode.agent, &labelled.event)?
            .routing
            .candidates;
        let last_window = candidates
            .iter()
            .map(|candidate| candidate.features.window)
            .max()
            .unwrap_or(0);
        events.push(json!({
            "number": labelled.number,
            "kind": EventLabel::of(&labelled.event.kind),
            "holds": labelled.labels.holds,
            "parts": moment.parts(),
            "prefixes": (0..=last_window).map(|window| moment.prefix(window)).collect::<Vec<_>>(),
            "candidates": candidates.iter().map(describe).collect::<Vec<_>>(),
        }));
    }
    Ok(events)
}

fn describe(candidate: &Candidate) -> Value {
    json!({
        "id": candidate.note.id,
        "features": candidate.features.values,
        "window": candidate.features.window,
        "condition": candidate.condition(),
        "cue": candidate.case(CaseKind::Cue),
        "clause": candidate.case(CaseKind::Clause),
        "clause_kind": candidate.clause_kind(),
        "has_exception": candidate.has_exception,
        "feedback_features": candidate.feedback_features,
    })
}
