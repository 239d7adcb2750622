//! A note: a text, and the condition under which an agent should see it.

mod metadata;
mod triggers;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use metadata::{AgentName, Loaded, Metadata, Off, Team, anchor_hash, parse_priority};
pub use triggers::{Triggers, split_list};

use oncue_base::text::{excerpt, fingerprint, plain_line_ends, squeeze};

pub const MAX_TEXT_BYTES: usize = 64 * 1024;
pub const MAX_CONDITION_BYTES: usize = 4096;
/// Parts the conditions of a note whose `when` is derived.
pub const ALTERNATIVES: &str = "; ";
const MAX_ID_BYTES: usize = 120;
/// For all the other fields together.
const MAX_FIELD_BYTES: usize = 32 * 1024;
const MOST_ALTERNATIVES: usize = 32;
const DEEPEST_FIELD: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub id: String,
    pub content: String,
    /// Empty in a note that has only triggers.
    pub when: String,
    #[serde(flatten)]
    pub triggers: Triggers,
    /// The folder that the note is confined to. Without one it applies everywhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    #[serde(flatten)]
    pub metadata: Metadata,
    /// Fields that oncue has no use for, kept as the user wrote them.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Note {
    /// Trims the note, gives it an id if it has none, and checks it.
    pub fn tidied(mut self) -> Result<Self> {
        self.content = plain_line_ends(self.content.trim());
        self.when = plain_line_ends(self.when.trim());
        ensure!(
            !self.content.is_empty(),
            "the note's text is empty (`content` in JSONL)"
        );
        self.triggers.check(!self.when.is_empty())?;
        ensure!(
            self.content.len() <= MAX_TEXT_BYTES,
            "the note's text is over the limit of {MAX_TEXT_BYTES} bytes"
        );
        ensure!(
            self.when.len() <= MAX_CONDITION_BYTES,
            "the condition is over the limit of {MAX_CONDITION_BYTES} bytes"
        );
        ensure!(
            serde_json::to_vec(&(&self.project, &self.metadata, &self.extra))?.len()
                <= MAX_FIELD_BYTES,
            "the note's other fields are over the limit of {MAX_FIELD_BYTES} bytes"
        );
        ensure!(
            self.extra
                .values()
                .all(|value| depth(value) <= DEEPEST_FIELD),
            "a field nests past the limit of {DEEPEST_FIELD} levels"
        );
        if self.id.is_empty() {
            // Derived from the note, so that saving it twice saves it once.
            let project = self
                .project
                .as_deref()
                .map(|path| path.to_string_lossy())
                .unwrap_or_default();
            self.id = format!(
                "{:010x}",
                fingerprint(&[
                    &self.content,
                    &(self.firing_rule() + &self.metadata.replaces.concat()),
                    &project
                ]) >> 24
            );
        }
        check_id(&self.id)?;
        Ok(self)
    }

    /// Whether the two say the same in the same cases, whenever they were written.
    pub fn says_the_same(&self, other: &Self) -> bool {
        *self
            == Self {
                created: self.created,
                ..other.clone()
            }
    }

    /// Whether `new` is this note over again. Muting or confirming a note does not make it another.
    pub(crate) fn is_twin_of(&self, new: &Self) -> bool {
        let mut new = new.clone();
        new.metadata.off = self.metadata.off;
        new.metadata.confirmed = self.metadata.confirmed;
        self.says_the_same(&new)
    }

    /// Each is judged apart, and any will do. A condition that someone wrote is one, whatever its punctuation.
    pub fn conditions(&self) -> Vec<&str> {
        if self.metadata.derived {
            self.when
                .split(ALTERNATIVES)
                .take(MOST_ALTERNATIVES)
                .collect()
        } else {
            vec![&self.when]
        }
    }

    pub fn key(&self) -> TextKey {
        TextKey::of(&self.content)
    }

    /// The day it was written, in UTC.
    pub fn date(&self) -> Option<String> {
        self.created
            .map(|time| time.strftime("%Y-%m-%d").to_string())
    }

    /// How a hint names it: its id and date. Of a UUID, the start is enough to find it by.
    pub fn label(&self) -> String {
        let is_uuid = self.id.len() == 36
            && self
                .id
                .chars()
                .all(|letter| letter.is_ascii_hexdigit() || letter == '-');
        let id = if is_uuid { &self.id[..8] } else { &self.id };
        self.date()
            .map_or_else(|| id.to_owned(), |date| format!("{id}, {date}"))
    }

    /// When it fires, in a line: its condition, and any triggers.
    pub fn firing_rule(&self) -> String {
        let lists = self
            .triggers
            .lists()
            .into_iter()
            .filter(|(_, list)| !list.is_empty());
        let exact: Vec<String> = lists
            .map(|(name, list)| format!("{name} {}", list.join(", ")))
            .collect();
        match (exact.join("; or "), &self.when) {
            _ if self.triggers.always => "always".to_owned(),
            (exact, _) if self.triggers.guard => format!("guards {exact}"),
            (exact, when) if exact.is_empty() || when.is_empty() => exact + when,
            (exact, when) => format!("{when} (only on {exact})"),
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let date = self
            .date()
            .map(|date| format!("[{date}] "))
            .unwrap_or_default();
        writeln!(
            out,
            "{date}{}\n  when: {}",
            self.content,
            squeeze(&self.firing_rule())
        )?;
        if let Some(project) = &self.project {
            writeln!(out, "  project: {}", project.display())?;
        }
        for (name, value) in serde_json::json!(self.metadata)
            .as_object()
            .into_iter()
            .flatten()
        {
            let text = match value {
                _ if name == "anchor_hash" => continue,
                Value::Array(ids) => ids
                    .iter()
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join(", "),
                Value::Object(fields) => fields
                    .values()
                    .next()
                    .and_then(Value::as_str)
                    .unwrap_or_default()
                    .to_owned(),
                _ => value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            };
            writeln!(
                out,
                "  {}: {text}",
                if name == "loaded" { "loaded by" } else { name }
            )?;
        }
        write!(out, "  id: {}", self.id)
    }
}

/// What the ledger knows a note by. It depends on the text alone, so an edited note is news,
/// and two notes with one text are one hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextKey(pub u64);

impl TextKey {
    pub fn of(content: &str) -> Self {
        Self(fingerprint(&[&squeeze(content)]))
    }
}

/// A condition as both models read it. A long one keeps its end, where exceptions stand.
pub fn condition_line(when: &str) -> String {
    excerpt(when, 380, 170)
}

/// An id is its file's name, so it must not be able to name a file elsewhere.
pub fn check_id(id: &str) -> Result<()> {
    let odd = |c: char| c.is_control() || matches!(c, '/' | '\\');
    ensure!(
        !id.is_empty() && id.len() <= MAX_ID_BYTES && !id.starts_with('.') && !id.contains(odd),
        "{:?} cannot be an id: use up to {MAX_ID_BYTES} bytes, with no slash, control character or leading dot",
        excerpt(id, 60, 0)
    );
    Ok(())
}
