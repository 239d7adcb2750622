//! `oncue why`

use anyhow::{Result, bail};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_conversation::outcome::Score;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_operations::mending::{Case, PastEvent, Remedy, Standing};
use oncue_pipeline::explain::{Explanation, NEVER_JUDGED, explain_event};
use serde::Serialize;
use serde_json::json;

use super::past_event::{self, EventFlags};
use crate::output;

#[derive(clap::Args)]
pub struct Why {
    /// A note, which may or may not have fired. Without one, the notes that were nearest at the
    /// last event
    id: Option<String>,
    #[command(flatten)]
    at: EventFlags,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

/// What became of one note, and what would change that.
#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    explanation: Explanation,
    remedies: Vec<Remedy>,
}

impl Why {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let notes = Store::new(&environment.paths).list()?.notes;
        match &self.id {
            Some(id) => self.explain_note(environment, &notes, id),
            None => self.explain_event(environment, &notes),
        }
    }

    fn explain_note(&self, environment: &Environment, notes: &[Note], id: &str) -> Result<()> {
        let (note, standing) = find_note(&environment.paths, id)?;
        let choice = self.at.choice();
        let found = choice.find(environment, |conversation| {
            let given = conversation.last_given(&note.id);
            Ok(given.unwrap_or_else(|| conversation.nearest_miss(&note)))
        });

        // A note that is off needs no event to explain it, and may be why none is recorded.
        let (event, error) = match found {
            Ok(event) => (Some(event), None),
            Err(error) if self.at.are_given() => return Err(error),
            Err(error) => (None, Some(error)),
        };
        let event = event.as_ref();
        let case = Case::new(environment, notes, &note, standing, event, &choice.words)?;
        let Some(explanation) = case.explanation() else {
            bail!(
                "{}: `oncue doctor` checks the hooks",
                error.expect("there is no event")
            );
        };

        let remedies = case.remedies();
        self.print(
            event,
            &[Finding {
                explanation,
                remedies,
            }],
        )
    }

    fn explain_event(&self, environment: &Environment, notes: &[Note]) -> Result<()> {
        let choice = self.at.choice();
        let event = choice.find(environment, |conversation| Ok(conversation.last_routed()))?;

        let mut findings: Vec<Finding> = Vec::new();
        for explanation in explain_event(event.record()) {
            // Most notes near an event were right to stay away. Only the nearest gets a remedy.
            let has_miss = findings.iter().any(|found| !found.explanation.given);
            let note = notes.iter().find(|note| note.id == explanation.id);
            let remedies = match note.filter(|_| explanation.given || !has_miss) {
                Some(note) => Case::new(
                    environment,
                    notes,
                    note,
                    Standing::Stored,
                    Some(&event),
                    &[],
                )?
                .remedies(),
                None => Vec::new(),
            };
            findings.push(Finding {
                explanation,
                remedies,
            });
        }
        self.print(Some(&event), &findings)
    }

    fn print(&self, event: Option<&PastEvent>, findings: &[Finding]) -> Result<()> {
        let record = event.map(PastEvent::record);
        let threshold = record.and_then(|record| record.threshold);
        if self.json {
            let moment = event.and_then(|event| event.moment.as_ref());
            return output::json(&json!({
                "event": event.map(PastEvent::number),
                "at": record.map(|record| record.event.at),
                "kind": record.map(|record| record.event.kind),
                "moment": moment.map(|moment| moment.to_string()),
                "threshold": threshold,
                "notes": findings,
            }));
        }

        if let Some(event) = event {
            past_event::print_event(event)?;
        }
        for finding in findings {
            print_explanation(&finding.explanation, threshold)?;
        }
        if findings.is_empty() {
            let is_judged = record.is_some_and(|record| record.scores.is_some());
            let reason = if is_judged {
                "no note was near it"
            } else {
                NEVER_JUDGED
            };
            say!("No note was given: {reason}. `oncue why ID` looks at one note.");
        }

        for finding in findings {
            for remedy in &finding.remedies {
                say!("");
                if self.id.is_none() {
                    say!("{}:", finding.explanation.id);
                }
                past_event::print_remedy(remedy)?;
            }
        }
        Ok(())
    }
}

fn find_note(paths: &Paths, id: &str) -> Result<(Note, Standing)> {
    let store = Store::new(paths);
    let error = match store.get(id) {
        Ok(note) => return Ok((note, Standing::Stored)),
        Err(error) => error,
    };

    let (shared, _) = team::shared(paths, &Location::here(paths)?);
    if let Some(waiting) = team::named(&shared, id).filter(|one| one.accepted.is_none()) {
        return Ok((waiting.note.clone(), Standing::Untrusted));
    }
    if store.existing(id).is_none() && store.bin().existing(id).is_some() {
        return Ok((store.bin().get(id)?, Standing::Forgotten));
    }
    Err(error)
}

fn print_explanation(explanation: &Explanation, threshold: Option<f32>) -> Result<()> {
    let Explanation {
        id, stage, reason, ..
    } = explanation;
    let verdict = if explanation.given {
        "given"
    } else {
        "not given"
    };
    say!("{id}: {verdict}. Stage {stage}: {reason}");
    if let Some(score) = &explanation.scores {
        say!("  {}", describe(score, threshold));
    }
    Ok(())
}

fn describe(score: &Score, threshold: Option<f32>) -> String {
    let mut text = format!("embedder alone {:.2}", score.retrieval);
    if let Some(cue) = &score.cue {
        text += &format!(", nearest cue {cue:?}");
    }
    if let Some(logit) = score.judge_logits.last() {
        text += &format!(", judge's logit {logit:.1}");
    }
    if let Some(logit) = score.large_judge_logit {
        text += &format!(", large judge's logit {logit:.1}");
    }
    if let Some(probability) = score.probability {
        text += &format!(", probability {probability:.2}");
        if let Some(threshold) = threshold {
            text += &format!(", of {threshold:.2} needed");
        }
    }
    text
}
