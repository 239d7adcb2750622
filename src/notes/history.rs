//! The record of what has happened to each note: its changes, and each time that it fired.
//!
//! A note has one file, which is only appended to and outlasts the journals. It holds times, ids
//! and the names of fields, and no text of a note or of a conversation.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use oncue_base::files;
use oncue_base::paths::Paths;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::note::Note;

/// oncue keeps these fields for its own use, so a change of them is no news.
const INNER_FIELDS: [&str; 6] = [
    "anchor_hash",
    "correction",
    "created",
    "derived",
    "loaded",
    "off",
];

pub struct History {
    path: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub happening: Happening,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Happening {
    /// A hook gave the note, or refused a call with it.
    Fired,
    Edited {
        fields: Vec<String>,
    },
    /// An import changed these fields.
    Updated {
        fields: Vec<String>,
    },
    Confirmed,
    TurnedOff,
    TurnedOn,
    /// The note took over the firing rule of the note with this id.
    Merged {
        other: String,
    },
    Forgotten,
    Restored,
}

impl History {
    pub fn of(paths: &Paths, id: &str) -> Self {
        Self {
            path: paths.histories().join(id),
        }
    }

    /// Errors are ignored, since a history that cannot be written must cost no hint and no edit.
    pub fn record(&self, happening: Happening) {
        let entry = Entry {
            at: Timestamp::now(),
            happening,
        };
        // The line end comes first, so that a line which a crash cut short spoils no other.
        let line = format!("\n{}", json!(entry));
        if let Ok(mut file) = files::open_private(&self.path) {
            file.write_all(line.as_bytes()).ok();
        }
    }

    /// Returns the entries, oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let lines = bytes.split(|&byte| byte == b'\n');
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    pub fn times_fired(&self) -> usize {
        let entries = self.entries().into_iter();
        entries
            .filter(|entry| entry.happening == Happening::Fired)
            .count()
    }

    /// A new note has nothing to do with a forgotten one that had its id.
    pub(crate) fn start_afresh(&self) {
        fs::remove_file(&self.path).ok();
    }

    pub(crate) fn record_edit(&self, old: &Note, new: &Note) {
        if old.metadata.off != new.metadata.off {
            self.record(match new.metadata.off {
                Some(_) => Happening::TurnedOff,
                None => Happening::TurnedOn,
            });
        }

        let mut fields = changed_fields(old, new);
        let is_confirmed = fields.iter().any(|name| name == "confirmed");
        fields.retain(|name| name != "confirmed");
        if !fields.is_empty() {
            self.record(Happening::Edited { fields });
        } else if is_confirmed {
            self.record(Happening::Confirmed);
        }
    }

    pub(crate) fn record_update(&self, old: &Note, new: &Note) {
        let mut fields = changed_fields(old, new);
        fields.retain(|name| name != "confirmed");
        if !fields.is_empty() {
            self.record(Happening::Updated { fields });
        }
    }
}

/// The fields come from the note's serde form, so that a new field is compared too.
fn changed_fields(old: &Note, new: &Note) -> Vec<String> {
    let old = json!(old);
    let new = json!(new);

    let mut names = BTreeSet::new();
    for (name, _) in [&old, &new]
        .iter()
        .filter_map(|note| note.as_object())
        .flatten()
    {
        if old[name] != new[name] && !INNER_FIELDS.contains(&name.as_str()) {
            names.insert(name.clone());
        }
    }
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::note;

    fn history_in(folder: &tempfile::TempDir) -> History {
        History {
            path: folder.path().join("a"),
        }
    }

    #[test]
    fn a_line_that_was_cut_short_costs_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let history = history_in(&folder);
        fs::write(&history.path, b"\n{\"at\":\"20\xff").unwrap();

        history.record(Happening::Fired);
        history.record(Happening::Forgotten);
        assert_eq!(history.times_fired(), 1);
    }

    #[test]
    fn an_edit_names_the_fields_that_were_changed_added_or_removed() {
        let folder = tempfile::tempdir().unwrap();
        let history = history_in(&folder);
        let old = note(json!({ "id": "a", "content": "Slowly", "when": "b", "priority": 1 }));
        let new = note(json!({ "id": "a", "content": "Fast", "when": "b", "repeat": true }));

        history.record_edit(&old, &new);
        let fields = ["content", "priority", "repeat"].map(String::from).into();
        assert_eq!(history.entries()[0].happening, Happening::Edited { fields });
    }
}
