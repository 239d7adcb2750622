//! `oncue why`

use anyhow::{Result, bail};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_conversation::journal::EventRecord;
use oncue_conversation::moment::Moment;
use oncue_conversation::outcome::Score;
use oncue_daemon::Client;
use oncue_notes::eligibility::Corrections;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_pipeline::explain::{Explanation, NEVER_JUDGED, explain_event, explain_note};
use oncue_router::Query;
use serde_json::json;

use super::past_event::{self, ConversationFlag};
use crate::output;

#[derive(clap::Args)]
pub struct Why {
    /// A note, which may or may not have fired. Without one, the notes that were nearest at the
    /// last event
    id: Option<String>,
    /// The event's number, as `log` shows it
    #[arg(long, value_name = "N")]
    event: Option<usize>,
    #[command(flatten)]
    which: ConversationFlag,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Why {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let conversation = self.which.conversation(paths)?;
        let note = self
            .id
            .as_deref()
            .map(|id| find_note(paths, id))
            .transpose()?;
        let index = match (self.event, &note) {
            (Some(number), _) => conversation.numbered(number)?,
            (None, Some(note)) => conversation
                .last_given(&note.id)
                .unwrap_or_else(|| conversation.nearest_miss(&note.id)),
            (None, None) => conversation.last_routed(),
        };
        let record = &conversation.records[index];
        let moment = past_event::moment_of(environment, &record.event);

        let explanations = match &note {
            Some(note) => {
                let corrections = Corrections::among(&Store::new(paths).list()?.notes);
                let judge_now = || judge(environment, note, record, moment.clone()?);
                vec![explain_note(
                    &environment.paths,
                    note,
                    &corrections,
                    &conversation.records[..=index],
                    judge_now,
                )]
            }
            None => explain_event(record),
        };

        if self.json {
            return output::json(&json!({
                "event": index + 1,
                "at": record.event.at,
                "kind": record.event.kind,
                "moment": moment.map(|moment| moment.to_string()),
                "threshold": record.threshold,
                "notes": explanations,
            }));
        }
        past_event::print_event(index, record, moment.as_ref())?;
        print(&explanations, record)
    }
}

fn find_note(paths: &Paths, id: &str) -> Result<Note> {
    let (shared, _) = team::shared(paths, &Location::here(paths)?);
    let note = Store::new(paths).get(id);
    if note.is_err() && team::named(&shared, id).is_some() {
        bail!("{id} is a team note, and is off until `oncue trust` has accepted it");
    }
    note
}

/// How the note scores at the moment when the judge is made to read it.
fn judge(
    environment: &Environment,
    note: &Note,
    record: &EventRecord,
    moment: Moment,
) -> Option<Score> {
    let settings = environment.settings().ok()?;
    let mut query = Query::new(
        moment,
        Location::find(&environment.paths, &record.event.cwd),
        &settings,
    );
    query.forced = Some(note.id.clone());
    Client::new(environment).score(query).ok()?
}

fn print(explanations: &[Explanation], record: &EventRecord) -> Result<()> {
    for explanation in explanations {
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
            say!("  {}", describe(score, record.threshold));
        }
    }
    if explanations.is_empty() {
        let reason = if record.scores.is_some() {
            "no note was near it"
        } else {
            NEVER_JUDGED
        };
        say!("No note was given: {reason}.");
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
