//! Which conversation and event `log`, `why`, `wrong` and `missed` are about.

use anyhow::{Context, Result};

use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_conversation::moment::Moment;
use oncue_daemon::Client;
use oncue_daemon::journal::{Journal, Record, Score};
use oncue_notes::project::Location;

/// A note that never fired is looked for in so many of the last events.
const RECENT_EVENTS: usize = 20;

#[derive(clap::Args)]
pub struct Which {
    /// The agent's session id, instead of this directory's latest conversation
    #[arg(long)]
    session: Option<String>,
}

impl Which {
    /// Oldest first, and never empty. An event's number is its place here, from 1.
    pub fn records(&self, paths: &Paths) -> Result<Vec<Record>> {
        if let Some(session) = &self.session {
            let records = Journal::of(paths, fingerprint(&[session, ""])).records();
            return Some(records)
                .filter(|records| !records.is_empty())
                .with_context(|| format!("no event of the session {session} is recorded"));
        }
        let here = Location::here()?;
        let is_here = |records: &Vec<Record>| {
            records
                .last()
                .is_some_and(|last| Location::of(&last.event.cwd).is_in(Some(&here.project)))
        };
        let found = Journal::all(paths)
            .iter()
            .map(Journal::records)
            .find(is_here);
        found.with_context(|| {
            format!(
                "no conversation in {} is recorded yet",
                here.project.display()
            )
        })
    }
}

pub fn score_of<'a>(record: &'a Record, id: &str) -> Option<&'a Score> {
    record
        .scores
        .as_ref()?
        .iter()
        .find(|score| score.note == id)
}

pub fn numbered(records: &[Record], number: usize) -> Result<usize> {
    number
        .checked_sub(1)
        .filter(|&place| place < records.len())
        .with_context(|| format!("the events are numbered 1 to {}", records.len()))
}

pub fn last_given(records: &[Record], id: &str) -> Option<usize> {
    records
        .iter()
        .rposition(|record| record.given.iter().any(|given| given == id))
}

pub fn last_routed(records: &[Record]) -> usize {
    records
        .iter()
        .rposition(|record| record.scores.is_some() || !record.given.is_empty())
        .unwrap_or(records.len() - 1)
}

/// Since the last prompt, the event at which the note came nearest to firing; or if it was never near, that prompt.
pub fn nearest_miss(records: &[Record], id: &str) -> usize {
    let prompt = records
        .iter()
        .rposition(|record| record.event.kind == "prompt")
        .filter(|place| place + RECENT_EVENTS >= records.len());
    let recent = prompt.unwrap_or(records.len().saturating_sub(RECENT_EVENTS))..records.len();
    let nearness = |place: usize| {
        score_of(&records[place], id)
            .map(|score| (score.probability.unwrap_or(0.0).max(score.retrieval), place))
    };
    let best = recent
        .filter_map(nearness)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, place)| place)
        .or(prompt)
        .unwrap_or_else(|| last_routed(records))
}

/// From the daemon's memory while it has it, and else from the transcript.
pub fn moment_of(paths: &Paths, record: &Record) -> Option<Moment> {
    Client::new(paths).moment(record.event.id).or_else(|| {
        record
            .event
            .rebuild(&Location::of(&record.event.cwd).name())
    })
}

pub fn show(place: usize, record: &Record, moment: Option<&Moment>) -> Result<()> {
    say!(
        "Event {}: a {} in {} at {:.0}",
        place + 1,
        record.event.kind,
        record.event.agent.title(),
        record.event.at
    );
    match moment {
        Some(moment) => moment
            .to_string()
            .lines()
            .try_for_each(|line| crate::output::line(&format!("  | {line}")))?,
        None if matches!(record.event.kind.as_str(), "start" | "result") => {}
        None => say!("  (Its text is not kept, and the transcript does not have it.)"),
    }
    Ok(())
}
