//! `oncue log`

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use oncue_base::environment::Environment;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::journal::{EventLabel, EventRecord};
use oncue_conversation::outcome::{Outcome, Route};
use oncue_notes::store::{self, Store};
use oncue_operations::mending::texts_of;
use serde::Serialize;

use super::past_event::ConversationFlag;
use crate::{output, table};

#[derive(clap::Args)]
pub struct Log {
    #[command(flatten)]
    which: ConversationFlag,
    /// Show every event, and not only the hints
    #[arg(long)]
    all: bool,
    /// Show the last N hints or events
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

/// One event.
#[derive(Serialize)]
struct EventRow<'a> {
    event: usize,
    at: Timestamp,
    kind: EventLabel,
    /// None if neither the daemon nor the transcript has it.
    text: Option<String>,
    /// The ids of the notes that went out.
    given: Vec<&'a str>,
}

impl Log {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let records = match self.which.choice().conversation(environment) {
            Ok(conversation) => conversation.records,
            Err(error) => {
                output::complain("note", &error.to_string());
                Vec::new()
            }
        };
        if self.all {
            return self.print_events(environment, &records);
        }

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

    fn print_events(&self, environment: &Environment, records: &[EventRecord]) -> Result<()> {
        let skipped = records.len().saturating_sub(self.limit);
        let latest = &records[skipped..];
        let mut rows = Vec::new();
        for (index, text) in texts_of(environment, latest).into_iter().enumerate() {
            let record = &latest[index];
            rows.push(EventRow {
                event: skipped + index + 1,
                at: record.event.at,
                kind: record.event.kind,
                text: text.moment.map(|moment| moment.headline().to_owned()),
                given: record.given().collect(),
            });
        }

        if self.json {
            return output::json(&rows);
        }
        if records.is_empty() {
            say!("No events.");
            return Ok(());
        }
        if skipped > 0 {
            say!(
                "{} came before these: see --limit.",
                counted(skipped, "event")
            );
        }
        let cells = rows.iter().map(EventRow::cells).collect();
        Ok(table::print(
            ["EVENT", "TIME", "KIND", "GIVEN", "TEXT"],
            cells,
        )?)
    }
}

impl EventRow<'_> {
    fn cells(&self) -> [String; 5] {
        let time = self.at.to_zoned_datetime(TimeZone::system());
        [
            self.event.to_string(),
            time.strftime("%H:%M:%S").to_string(),
            self.kind.to_string(),
            self.given.join(","),
            self.text.clone().unwrap_or_default(),
        ]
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
