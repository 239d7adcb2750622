//! The journal: what was decided at each event of a conversation, for `log` and `why`.
//!
//! It holds numbers, ids and a reference into the agent's transcript, and never the
//! conversation's text. Hooks append events and outcomes, and the daemon appends scores.

use std::cmp::Reverse;
use std::fmt;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::{excerpt, fingerprint};
use oncue_notes::note::AgentName;
use serde::{Deserialize, Serialize};

use crate::event::{ConversationId, Event, EventKind, History};
use crate::outcome::{Obstacle, Outcome, Route, Score};

pub struct Journal {
    path: PathBuf,
}

/// Identifies an event within its journal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventId(u64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Line {
    Event(EventReference),
    Judged {
        event: EventId,
        scores: Vec<Score>,
        /// The probability that a hint needed.
        threshold: Option<f32>,
    },
    Given {
        event: EventId,
        notes: Vec<String>,
        route: Option<Route>,
    },
    Withheld {
        event: EventId,
        note: String,
        obstacle: Obstacle,
    },
}

/// Enough to find an event again in the agent's transcript.
#[derive(Clone, Serialize, Deserialize)]
pub struct EventReference {
    pub id: EventId,
    pub at: Timestamp,
    pub agent: AgentName,
    pub cwd: PathBuf,
    pub kind: EventLabel,
    pub transcript: Option<PathBuf>,
    /// The transcript's length when the hook ran.
    pub length: u64,
    /// The event's `content_hash`.
    #[serde(rename = "mark")]
    pub hash: Option<u64>,
}

/// An event's kind, without its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventLabel {
    Prompt,
    Call,
    Failure,
    Result,
    /// The end of a turn.
    Stop,
    Start,
}

/// One event, with all that was recorded of it.
pub struct EventRecord {
    pub event: EventReference,
    /// None if the models never saw the event.
    pub scores: Option<Vec<Score>>,
    pub threshold: Option<f32>,
    /// For each note that became due, its id and what became of it.
    pub outcomes: Vec<(String, Outcome)>,
}

impl Journal {
    pub fn of(paths: &Paths, conversation: ConversationId) -> Self {
        Self {
            path: paths.journals().join(conversation.to_string()),
        }
    }

    /// Every conversation's journal, the latest first.
    pub fn all(paths: &Paths) -> Vec<Self> {
        let mut entries: Vec<_> = fs::read_dir(paths.journals())
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        entries.sort_by_cached_key(|entry| {
            Reverse(
                entry
                    .metadata()
                    .and_then(|metadata| metadata.modified())
                    .ok(),
            )
        });
        entries
            .into_iter()
            .map(|entry| Self { path: entry.path() })
            .collect()
    }

    /// Returns the conversation's id as text.
    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// Errors are ignored: a journal that cannot be written must cost no hint.
    pub fn append(&self, lines: &[Line]) {
        if lines.is_empty() {
            return;
        }
        let lines = lines
            .iter()
            .filter_map(|line| serde_json::to_string(line).ok());
        let text: String = lines.map(|line| format!("\n{line}")).collect();
        if let Ok(mut file) = files::open_private(&self.path) {
            file.write_all(text.as_bytes()).ok();
        }
    }

    /// The conversation's events, oldest first.
    pub fn records(&self) -> Vec<EventRecord> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let mut records = Vec::new();
        for line in text
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
        {
            add_line(&mut records, line);
        }
        records
    }
}

/// Starts a record, or adds to that of the line's event. A line on an unknown event is dropped.
fn add_line(records: &mut Vec<EventRecord>, line: Line) -> Option<()> {
    fn find(records: &mut [EventRecord], id: EventId) -> Option<&mut EventRecord> {
        records.iter_mut().rfind(|record| record.event.id == id)
    }
    match line {
        Line::Event(event) => {
            records.push(EventRecord {
                event,
                scores: None,
                threshold: None,
                outcomes: Vec::new(),
            });
        }
        Line::Judged {
            event,
            scores,
            threshold,
        } => {
            let record = find(records, event)?;
            record.scores = Some(scores);
            record.threshold = threshold;
        }
        Line::Given {
            event,
            notes,
            route,
        } => {
            let record = find(records, event)?;
            for note in notes {
                // Journals of format 1 name no route. Only a judged note has a score there.
                let by_score = record
                    .score_of(&note)
                    .map_or(Route::Trigger, |_| Route::Condition);
                record
                    .outcomes
                    .push((note, Outcome::Given(route.unwrap_or(by_score))));
            }
        }
        Line::Withheld {
            event,
            note,
            obstacle,
        } => {
            find(records, event)?
                .outcomes
                .push((note, Outcome::Withheld(obstacle)));
        }
    }
    Some(())
}

impl Line {
    pub fn of_outcome(event: EventId, note: &str, outcome: Outcome) -> Self {
        let note = note.to_owned();
        match outcome {
            Outcome::Given(route) => Self::Given {
                event,
                notes: vec![note],
                route: Some(route),
            },
            Outcome::Withheld(obstacle) => Self::Withheld {
                event,
                note,
                obstacle,
            },
        }
    }
}

impl EventId {
    pub fn random() -> Self {
        Self(fastrand::u64(..))
    }
}

impl EventReference {
    pub fn new(id: EventId, agent: AgentName, event: &Event) -> Self {
        let (transcript, length) = match &event.history {
            History::Transcript { path, length } => (Some(path.clone()), *length),
            _ => (None, 0),
        };
        Self {
            id,
            at: Timestamp::now(),
            agent,
            cwd: event.cwd.clone(),
            kind: EventLabel::of(&event.kind),
            transcript,
            length,
            hash: content_hash(&event.kind),
        }
    }
}

/// A hash of a routed event's words or action, by which to recognise it in a transcript.
pub fn content_hash(kind: &EventKind) -> Option<u64> {
    let of_words = |words: &str| fingerprint(&[&excerpt(words, 300, 300)]);
    let action = match kind {
        EventKind::Call(action) => action,
        EventKind::Failure(result) => &result.action,
        EventKind::TurnEnd(words) => return Some(of_words(words)),
        _ => return kind.prompt().map(of_words),
    };
    Some(fingerprint(&[&action
        .describe("".as_ref(), 600)
        .unwrap_or_default()]))
}

impl EventLabel {
    pub fn of(kind: &EventKind) -> Self {
        match kind {
            _ if kind.prompt().is_some() => Self::Prompt,
            _ if kind.opens_context() => Self::Start,
            EventKind::Call(_) => Self::Call,
            EventKind::Failure(_) => Self::Failure,
            EventKind::TurnEnd(_) => Self::Stop,
            _ => Self::Result,
        }
    }
}

impl fmt::Display for EventLabel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

impl EventRecord {
    /// The ids of the notes that went out for this event.
    pub fn given(&self) -> impl Iterator<Item = &str> {
        let given = self
            .outcomes
            .iter()
            .filter(|(_, outcome)| matches!(outcome, Outcome::Given(_)));
        given.map(|(id, _)| id.as_str())
    }

    pub fn gave(&self, id: &str) -> bool {
        self.given().any(|given| given == id)
    }

    /// A late verdict may be withheld at one hook and given at the next, so a giving wins.
    pub fn outcome_of(&self, id: &str) -> Option<Outcome> {
        let outcomes = self.outcomes.iter().filter(|(note, _)| note == id);
        outcomes
            .map(|(_, outcome)| *outcome)
            .max_by_key(|outcome| matches!(outcome, Outcome::Given(_)))
    }

    /// A note with several conditions has a score for each. This is the best.
    pub fn score_of(&self, id: &str) -> Option<&Score> {
        self.scores.as_ref()?.iter().find(|score| score.note == id)
    }
}
