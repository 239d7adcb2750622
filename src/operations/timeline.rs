//! A note's life in order of time, for `oncue show`. It joins the note's own fields, its recorded
//! history, its earlier versions, its corrections and its feedback.

use anyhow::Result;
use jiff::Timestamp;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::feedback::Feedback;
use oncue_notes::history::{Happening, History};
use oncue_notes::note::Note;
use oncue_notes::store::{self, Store};
use serde::Serialize;

const QUOTED_CHARACTERS: usize = 60;

#[derive(Serialize)]
pub struct Timeline {
    /// The oldest comes first.
    pub changes: Vec<Change>,
    /// These are the times at which the note fired, oldest first.
    pub fired: Vec<Timestamp>,
}

#[derive(Serialize)]
pub struct Change {
    pub at: Timestamp,
    pub what: String,
}

impl Timeline {
    pub fn of(paths: &Paths, note: &Note) -> Result<Self> {
        let store = Store::new(paths);
        let mut timeline = Self {
            changes: Vec::new(),
            fired: Vec::new(),
        };

        timeline.add(note.created, origin_of(note));
        timeline.add_history(paths, note);
        timeline.add_earlier_versions(&store, note);
        timeline.add_feedback(paths, note);
        for other in store.list()?.notes {
            if other.metadata.replaces.contains(&note.id) {
                let what = format!("corrected by {}: {}", other.id, quoted(&other.content));
                timeline.add(other.created, what);
            }
        }
        if note.metadata.has_expired() {
            timeline.add(note.metadata.expires, "expired".to_owned());
        }

        timeline.changes.sort_by_key(|change| change.at);
        Ok(timeline)
    }

    /// Says how often and when the note fired, in a sentence.
    pub fn firing(&self, format_time: impl Fn(Timestamp) -> String) -> String {
        match self.fired.as_slice() {
            [] => "It has not fired.".to_owned(),
            [only] => format!("It fired once, on {}.", format_time(*only)),
            [first, .., last] => format!(
                "It fired {}: first on {}, and last on {}.",
                counted(self.fired.len(), "time"),
                format_time(*first),
                format_time(*last)
            ),
        }
    }

    fn add(&mut self, at: Option<Timestamp>, what: String) {
        if let Some(at) = at {
            self.changes.push(Change { at, what });
        }
    }

    fn add_history(&mut self, paths: &Paths, note: &Note) {
        for entry in History::of(paths, &note.id).entries() {
            let what = match entry.happening {
                Happening::Fired => {
                    self.fired.push(entry.at);
                    continue;
                }
                Happening::Edited { fields } => format!("edited: {}", fields.join(", ")),
                Happening::Updated { fields } => {
                    format!("updated by an import: {}", fields.join(", "))
                }
                Happening::Confirmed => "confirmed".to_owned(),
                Happening::TurnedOff => "turned off".to_owned(),
                Happening::TurnedOn => "turned on".to_owned(),
                Happening::Merged { other } => format!("merged with {other}"),
                Happening::Forgotten => "forgotten".to_owned(),
                Happening::Restored => "restored".to_owned(),
            };
            self.add(Some(entry.at), what);
        }
    }

    /// A copy among the forgotten notes was written when its version ended.
    fn add_earlier_versions(&mut self, store: &Store, note: &Note) {
        for path in store.earlier_versions(&note.id) {
            let Ok(old) = store::read(&path) else {
                continue;
            };
            let what = if old.content != note.content {
                format!("until now it said: {}", quoted(&old.content))
            } else if old.firing_rule() != note.firing_rule() {
                format!("until now it fired on: {}", quoted(&old.firing_rule()))
            } else {
                continue;
            };

            let written = path.metadata().and_then(|metadata| metadata.modified());
            let ended = written.ok().and_then(|time| time.try_into().ok());
            // The disk's clock is coarser than the one that dates a note.
            self.add(ended.max(note.created), what);
        }
    }

    fn add_feedback(&mut self, paths: &Paths, note: &Note) {
        for example in Feedback::load(paths).examples {
            if example.note == note.id {
                let verdict = if example.holds { "missed" } else { "wrong" };
                let moment = quoted(example.moment.headline());
                let what = format!("called {verdict} (example {}) at: {moment}", example.id());
                self.add(Some(example.created), what);
            }
        }
    }
}

fn origin_of(note: &Note) -> String {
    let metadata = &note.metadata;
    let mut origin = match (&metadata.source, &metadata.team) {
        (Some(source), _) => format!("imported from {}", source.display()),
        (None, Some(team)) => format!("written, and shared in the team's {}", team.file.display()),
        (None, None) => "written".to_owned(),
    };
    if !metadata.replaces.is_empty() {
        origin += &format!("; it corrects {}", metadata.replaces.join(", "));
    }
    origin
}

fn quoted(text: &str) -> String {
    excerpt(text, QUOTED_CHARACTERS, 0)
}
