//! A note: a text, and the firing rule that says when an agent should see it.
//!
//! The serde form of [`Note`] is that of its file's frontmatter, of JSONL and of `--json`. A new
//! field needs only its line in one of the structs here, and its flag. The compiler then points to
//! each policy that must decide on it, since those name every field.

mod cues;
mod display;
mod lenient;
mod metadata;
mod pattern;
mod sync_conflict;
mod triggers;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use oncue_base::text::{excerpt, fingerprint, plain_line_ends, squeeze};
use oncue_base::words::{Term, terms};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use cues::{MAX_CUE_CHARACTERS, MOST_CUES};
pub use metadata::{
    AgentName, AlsoLoaded, Loaded, Metadata, Off, Team, anchor_hash, parse_priority, parse_time,
};
pub use pattern::{Field, Requirement, check_pattern};
pub use triggers::{Triggers, split_list};

use crate::project::Location;

pub const MAX_TEXT_BYTES: usize = 64 * 1024;
pub const MAX_CONDITION_BYTES: usize = 4096;
/// This separates the conditions in a derived `when`.
pub const ALTERNATIVES: &str = "; ";
/// The models read so many characters of a long condition's start.
pub(crate) const CONDITION_START: usize = 380;
/// They read so many of its end, where exceptions stand.
const CONDITION_END: usize = 170;
const MAX_ID_BYTES: usize = 120;
/// This limits the project, the metadata and the user's own fields together.
const MAX_FIELD_BYTES: usize = 32 * 1024;
const MOST_ALTERNATIVES: usize = 32;
const DEEPEST_FIELD: usize = 16;
const UUID_LENGTH: usize = 36;
const UUID_START: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    #[serde(deserialize_with = "lenient::text")]
    pub id: String,
    #[serde(deserialize_with = "lenient::text")]
    pub content: String,
    /// The condition. It is empty in a note that has only triggers.
    #[serde(deserialize_with = "lenient::text")]
    pub when: String,
    /// Further conditions, which a merge adds. Each is judged by itself, and any one will do.
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "is_default")]
    pub or_when: Vec<String>,
    /// Short concrete situations, each of which implies the condition.
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "is_default")]
    pub cues: Vec<String>,
    /// Situations in which the user said that the note was missed. Each is judged by itself, since
    /// the judge has already failed to see the condition in it.
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "is_default")]
    pub taught_cues: Vec<String>,
    /// Whether the condition is judged on the agent's last words in a turn, and at no other event.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub at_end: bool,
    /// Whether it comes again in a conversation, each time that its firing rule newly holds.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub repeat: bool,
    #[serde(flatten)]
    pub triggers: Triggers,
    /// The folder that the note is confined to. Without one it applies everywhere.
    #[serde(
        deserialize_with = "lenient::optional_text",
        skip_serializing_if = "is_default"
    )]
    pub project: Option<PathBuf>,
    #[serde(deserialize_with = "lenient::time", skip_serializing_if = "is_default")]
    pub created: Option<Timestamp>,
    #[serde(flatten)]
    pub metadata: Metadata,
    /// The user's own fields. This must come last, to get only what no other field has taken.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// The ledger knows a note by this hash of its text. So an edited note is news, and two notes with
/// one text are one hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextKey(pub u64);

impl Note {
    /// Trims the note, checks it, and gives it an id if it has none.
    pub fn tidied(mut self) -> Result<Self> {
        self.content = plain_line_ends(self.content.trim());
        self.when = plain_line_ends(self.when.trim());

        ensure!(
            !self.content.is_empty(),
            "the note's text is empty (`content` in JSONL)"
        );
        self.triggers.check(!self.when.is_empty())?;
        self.check_further_conditions()?;
        self.check_limits()?;
        self.cues = cues::tidied(&self.cues)?;
        self.taught_cues = cues::tidied(&self.taught_cues)?;
        ensure!(
            (self.cues.is_empty() && self.taught_cues.is_empty()) || !self.when.is_empty(),
            "cues are cases of a condition (`when`), and the note has none"
        );
        ensure!(
            !self.at_end || !self.triggers.guard,
            "an `at_end` note cannot guard, since the end of a turn has no call to refuse"
        );
        ensure!(
            !self.repeat || !self.triggers.always,
            "an always-on note cannot repeat, since it never newly holds"
        );
        ensure!(
            !self.at_end || (!self.when.is_empty() && self.triggers == Triggers::default()),
            "an `at_end` note needs a condition (`when`), and takes no trigger"
        );

        if self.id.is_empty() {
            self.id = self.derived_id();
        }
        check_id(&self.id)?;
        sync_conflict::check(&self.id, &self.content)?;
        Ok(self)
    }

    fn check_further_conditions(&self) -> Result<()> {
        ensure!(
            self.or_when.is_empty() || !self.when.is_empty(),
            "`or_when` adds to `when`, which is empty"
        );
        ensure!(
            self.or_when
                .iter()
                .all(|condition| !condition.trim().is_empty()),
            "a condition in `or_when` is empty"
        );
        ensure!(
            self.or_when.len() <= MOST_ALTERNATIVES,
            "`or_when` is over the limit of {MOST_ALTERNATIVES} conditions"
        );
        Ok(())
    }

    fn check_limits(&self) -> Result<()> {
        ensure!(
            self.content.len() <= MAX_TEXT_BYTES,
            "the note's text is over the limit of {MAX_TEXT_BYTES} bytes"
        );
        ensure!(
            self.when.len() <= MAX_CONDITION_BYTES,
            "the condition is over the limit of {MAX_CONDITION_BYTES} bytes"
        );
        ensure!(
            self.or_when.concat().len() <= MAX_CONDITION_BYTES,
            "`or_when` is over the limit of {MAX_CONDITION_BYTES} bytes"
        );

        let other_fields = serde_json::to_vec(&(&self.project, &self.metadata, &self.extra))?;
        ensure!(
            other_fields.len() <= MAX_FIELD_BYTES,
            "the note's other fields are over the limit of {MAX_FIELD_BYTES} bytes"
        );
        ensure!(
            self.extra
                .values()
                .all(|value| depth(value) <= DEEPEST_FIELD),
            "a field nests past the limit of {DEEPEST_FIELD} levels"
        );
        Ok(())
    }

    /// An id comes from what the note says, so that saving it twice saves it once.
    fn derived_id(&self) -> String {
        const DIGITS: usize = 10;

        let rule = self.firing_rule() + &self.metadata.replaces.concat();
        let project = self.project.clone().unwrap_or_default();
        let hash = fingerprint(&[&self.content, &rule, &project.to_string_lossy()]);
        format!("{hash:016x}")[..DIGITS].to_owned()
    }

    /// Whether the two are equal in all but the time when they were written.
    pub fn says_the_same(&self, other: &Self) -> bool {
        let mut other = other.clone();
        other.created = self.created;
        *self == other
    }

    /// Whether `new` is this note over again. Muting, confirming or cues do not make it another.
    pub(crate) fn is_twin_of(&self, new: &Self) -> bool {
        let Self {
            id,
            content,
            when,
            or_when,
            cues: _,
            taught_cues: _,
            at_end,
            repeat,
            triggers,
            project,
            created: _,
            metadata,
            extra,
        } = new;
        self.id == *id
            && self.content == *content
            && self.when == *when
            && self.or_when == *or_when
            && self.at_end == *at_end
            && self.repeat == *repeat
            && self.triggers == *triggers
            && self.project == *project
            && self.metadata.is_twin_of(metadata)
            && self.extra == *extra
    }

    /// Whether `other` has this note's text, firing rule and cues. If not, the writer keeps this
    /// one.
    pub(crate) fn has_wording_of(&self, other: &Self) -> bool {
        let Self {
            content,
            when,
            or_when,
            cues,
            taught_cues,
            at_end,
            repeat,
            triggers,
            id: _,
            project: _,
            created: _,
            metadata: _,
            extra: _,
        } = other;
        self.content == *content
            && self.when == *when
            && self.or_when == *or_when
            && self.cues.iter().all(|cue| cues.contains(cue))
            && self.taught_cues.iter().all(|cue| taught_cues.contains(cue))
            && self.at_end == *at_end
            && self.repeat == *repeat
            && self.triggers == *triggers
    }

    /// Each of these is judged by itself, and any one will do. A `when` that someone wrote is one
    /// condition, whatever its punctuation.
    pub fn conditions(&self) -> Vec<&str> {
        let mut conditions = if self.metadata.derived {
            self.when
                .split(ALTERNATIVES)
                .take(MOST_ALTERNATIVES)
                .collect()
        } else {
            vec![self.when.as_str()]
        };
        conditions.extend(self.or_when.iter().map(String::as_str));
        conditions
    }

    /// Returns all that is judged by itself: the conditions, and then the taught cues.
    pub fn judged_texts(&self) -> Vec<&str> {
        let mut texts = self.conditions();
        texts.extend(self.taught_cues.iter().map(String::as_str));
        texts
    }

    /// Where the note's anchor is for someone who works `here`.
    pub(crate) fn anchor_path(&self, here: &Location) -> Option<PathBuf> {
        let anchor = self.metadata.anchor.as_ref()?;
        Some(here.top_of(self.project.as_deref()).join(anchor))
    }

    /// Whether the note is a guard that is neither off nor expired. It then refuses calls even if
    /// it has been corrected, with the correction's text as the reason.
    pub fn is_armed_guard(&self) -> bool {
        self.triggers.guard && self.metadata.off.is_none() && !self.metadata.has_expired()
    }

    /// Whether the note refuses a call of which the models are sure that its condition holds.
    pub fn is_judged_guard(&self) -> bool {
        self.triggers.guard && !self.when.is_empty()
    }

    /// Whether a trigger that matches is enough to give the note, with no verdict.
    pub fn fires_on_trigger(&self) -> bool {
        self.when.is_empty() || self.triggers.either
    }

    /// The terms of its firing rule and of its whole text.
    pub fn terms(&self) -> HashSet<Term> {
        terms(&format!("{} {}", self.firing_rule(), self.content))
    }

    pub fn key(&self) -> TextKey {
        TextKey::of(&self.content)
    }

    /// The day when it was written, in UTC.
    pub fn date(&self) -> Option<String> {
        Some(self.created?.strftime("%Y-%m-%d").to_string())
    }

    /// A hint names the note by its id and date.
    pub fn label(&self) -> String {
        let id = self.short_id();
        match self.date() {
            Some(date) => format!("{id}, {date}"),
            None => id.to_owned(),
        }
    }

    /// The start of a UUID is enough to find its note by.
    pub fn short_id(&self) -> &str {
        let is_uuid = self.id.len() == UUID_LENGTH
            && self
                .id
                .chars()
                .all(|letter| letter.is_ascii_hexdigit() || letter == '-');
        if is_uuid {
            &self.id[..UUID_START]
        } else {
            &self.id
        }
    }

    /// Its conditions and triggers in a line. Ids are derived from this, so its form is fixed.
    pub fn firing_rule(&self) -> String {
        let exact = self.triggers.in_a_line();
        let mut conditions = self.when.clone();
        for further in &self.or_when {
            conditions += &format!("; or {further}");
        }

        let mut rule = if self.triggers.always {
            "always".to_owned()
        } else if self.at_end {
            format!("{conditions} (at the end of a turn)")
        } else if exact.is_empty() {
            conditions
        } else if conditions.is_empty() {
            exact
        } else if self.triggers.either {
            format!("{conditions} (or on {exact})")
        } else {
            format!("{conditions} (only on {exact})")
        };

        if self.triggers.guard {
            rule.insert_str(0, "guards ");
        }
        if self.repeat {
            rule += " (repeats)";
        }
        rule
    }
}

impl TextKey {
    pub fn of(content: &str) -> Self {
        Self(fingerprint(&[&squeeze(content)]))
    }
}

/// A condition as both models read it.
pub fn condition_line(when: &str) -> String {
    excerpt(when, CONDITION_START, CONDITION_END)
}

/// An id is its file's name, so it must not be able to name a file elsewhere.
pub fn check_id(id: &str) -> Result<()> {
    const QUOTED_CHARACTERS: usize = 60;

    let is_forbidden = |letter: char| letter.is_control() || matches!(letter, '/' | '\\');
    let is_valid = (1..=MAX_ID_BYTES).contains(&id.len())
        && !id.starts_with('.')
        && !id.contains(is_forbidden);
    ensure!(
        is_valid,
        "{:?} cannot be an id: use up to {MAX_ID_BYTES} bytes, \
         with no slash, control character or leading dot",
        excerpt(id, QUOTED_CHARACTERS, 0)
    );
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
