//! `oncue-training features`

use std::path::PathBuf;

use anyhow::{Context, Result};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_conversation::ledger::{Change, Mark};
use oncue_evaluation::episode::Episode;
use oncue_evaluation::{LATE_EVENTS, Suite};
use oncue_inference::models::Models;
use oncue_pipeline::moment_of;
use oncue_pipeline::simulation::Simulation;
use oncue_router::{Calibration, Candidate, Router};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Features {
    #[arg(required = true)]
    suites: Vec<PathBuf>,
    /// Use this calibration instead of the built-in one
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Route with the embedder alone
    #[arg(long)]
    no_judge: bool,
}

impl Features {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let mut settings = environment.default_settings();
        settings.judge = !self.no_judge;
        let mut router = Router::open(&Models::at(paths.models.clone()), &settings, None)?;
        if let Some(path) = &self.calibration {
            let calibration = Calibration::parse(&files::read_text(path)?);
            router.set_calibration(
                calibration.with_context(|| format!("cannot read {}", path.display()))?,
            );
        }

        for folder in &self.suites {
            let suite = Suite::read(folder, None, paths)?;
            suite.simulate(paths, &settings, &mut router, |simulation| {
                for episode in &suite.episodes {
                    let events = play(&suite, episode, simulation, paths)?;
                    crate::print(
                        &json!({ "suite": suite.name, "is_conversation": episode.is_conversation, "events": events }),
                    )?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// Here a note counts as delivered once it is overdue, and not once it is hinted: the data must
/// not depend on the threshold that calibration is to choose.
fn play(
    suite: &Suite,
    episode: &Episode,
    simulation: &mut Simulation,
    paths: &Paths,
) -> Result<Vec<Value>> {
    let mut events = Vec::new();
    for labelled in &episode.events {
        simulation.start_conversation();
        for note in &suite.notes {
            if episode
                .due
                .get(&note.id)
                .is_some_and(|due| labelled.number > due.event + LATE_EVENTS)
            {
                simulation.state.apply(&Change::Add(Mark::Said(note.key())));
            }
        }
        let candidates = simulation
            .play(episode.agent, &labelled.event)?
            .routing
            .candidates;
        let open = candidates.iter().filter(|candidate| candidate.is_open());
        let moment = moment_of(paths, Some(episode.agent), &labelled.event).unwrap_or_default();
        let labels = &labelled.labels;
        events.push(json!({
            "holds": labels.holds,
            "may": labels.may,
            "judged": labels.judged,
            "kind": labels.kind,
            "parts": moment.parts(),
            "candidates": open.map(describe).collect::<Vec<_>>(),
        }));
    }
    Ok(events)
}

fn describe(candidate: &Candidate) -> Value {
    json!({
        "id": candidate.note.id,
        "features": candidate.features.values,
        "logits": candidate.logits,
        "feedback_features": candidate.feedback_features,
    })
}
