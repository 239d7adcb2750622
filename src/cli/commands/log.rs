//! `oncue log`

use anyhow::Result;
use jiff::Timestamp;
use oncue_base::environment::Environment;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::journal::{EventLabel, EventRecord};
use oncue_conversation::outcome::{Outcome, Route};
use oncue_notes::store::{self, Store};
use serde::Serialize;

use super::past_event::ConversationFlag;
use crate::output;

#[derive(clap::Args)]
pub struct Log {
    #[command(flatten)]
    which: ConversationFlag,
    /// Show the last N hints
    #[arg(long, value_name = "N", default_value = "20")]
    limit: usize,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

/// One hint.
#[derive(Serialize)]
struct Row<'a> {
    event: usize,
    at: Timestamp,
    kind: EventLabel,
    id: &'a str,
    /// None for an exact trigger.
    probability: Option<f32>,
    /// None if the note has been forgotten since.
    content: Option<String>,
}

impl Log {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let records = match self.which.conversation(&environment.paths) {
            Ok(conversation) => conversation.records,
            Err(error) => {
                output::complain("note", &error.to_string());
                Vec::new()
            }
        };
        let mut hints = Vec::new();
        for (number, record) in (1..).zip(&records) {
            hints.extend(record.given().map(|id| (number, record, id)));
        }
        let store = Store::new(&environment.paths);
        let latest = hints.iter().skip(hints.len().saturating_sub(self.limit));
        let rows: Vec<Row> = latest
            .map(|&(number, record, id)| Row::new(number, record, id, &store))
            .collect();

        if self.json {
            return output::json(&rows);
        }
        if rows.is_empty() {
            say!("No hints in {}.", counted(records.len(), "event"));
        }
        for Row {
            event,
            at,
            kind,
            id,
            probability,
            content,
        } in rows
        {
            let text = excerpt(content.as_deref().unwrap_or("(forgotten)"), 70, 0);
            say!(
                "{event:>4}  {at:.0}  {kind:<7}  {:<5}  {id}  {text}",
                output::probability(probability)
            );
        }
        Ok(())
    }
}

impl<'a> Row<'a> {
    fn new(number: usize, record: &EventRecord, id: &'a str, store: &Store) -> Self {
        let is_judged = record.outcome_of(id) == Some(Outcome::Given(Route::Condition));
        let score = record.score_of(id).filter(|_| is_judged);
        let note = store.existing(id).and_then(|path| store::read(&path).ok());
        Self {
            event: number,
            at: record.event.at,
            kind: record.event.kind,
            id,
            probability: score.and_then(|score| score.probability),
            content: note.map(|note| note.content),
        }
    }
}
