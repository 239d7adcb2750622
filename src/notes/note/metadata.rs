//! What keeps a note true: what it replaces, when it goes stale, and where it came from.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use oncue_base::files;
use serde::{Deserialize, Serialize};

use super::{is_default, lenient};

const MAX_ANCHOR_BYTES: u64 = 16 << 20;
const ANCHOR_HASH_DIGITS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    // These say how the note stands to others.
    /// The ids of notes that this one corrects. A match on one of them gives this one instead.
    #[serde(
        deserialize_with = "lenient::comma_list",
        skip_serializing_if = "is_default"
    )]
    pub replaces: Vec<String>,
    /// Whether its source calls it a correction, even if the old note was not found.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub correction: bool,
    /// When hints compete, the higher goes first.
    #[serde(
        deserialize_with = "lenient::priority",
        skip_serializing_if = "is_default"
    )]
    pub priority: i8,

    // These say whether it still holds.
    #[serde(deserialize_with = "lenient::time", skip_serializing_if = "is_default")]
    pub confirmed: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::time", skip_serializing_if = "is_default")]
    pub expires: Option<Timestamp>,
    /// A file that the note describes. The path is relative to its project, or absolute.
    #[serde(
        deserialize_with = "lenient::optional_text",
        skip_serializing_if = "is_default"
    )]
    pub anchor: Option<PathBuf>,
    /// The start of that file's SHA-256, from when the note was last confirmed.
    #[serde(
        deserialize_with = "lenient::optional_text",
        skip_serializing_if = "is_default"
    )]
    pub anchor_hash: Option<String>,
    #[serde(deserialize_with = "lenient::off", skip_serializing_if = "is_default")]
    pub off: Option<Off>,

    // These say where it came from.
    /// The file that it was imported from.
    #[serde(
        deserialize_with = "lenient::optional_text",
        skip_serializing_if = "is_default"
    )]
    pub source: Option<PathBuf>,
    /// Whether its `when` is a list of conditions that were made from its headings and text.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub derived: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub loaded: Option<Loaded>,
    #[serde(skip_serializing_if = "is_default")]
    pub team: Option<Team>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Off {
    Muted,
    /// It was another agent's always-on or manual rule.
    Unconfirmed,
    /// Its source says that it is wrong.
    Deprecated,
}

/// An agent reads the note's source by itself, for as long as that has this line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loaded {
    pub by: AgentName,
    /// The folder in which it does so. Without one, it does so everywhere.
    pub within: Option<PathBuf>,
    pub line: String,
    /// The other agents that read the source.
    #[serde(default, skip_serializing_if = "is_default")]
    pub also: Vec<AlsoLoaded>,
}

/// A further agent that reads a note's source, and the folder in which it does so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlsoLoaded {
    pub by: AgentName,
    pub within: Option<PathBuf>,
}

/// An agent's name as `--agent` takes it, and as notes and journals store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentName(String);

impl AgentName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for AgentName {
    fn from(name: &str) -> Self {
        Self(name.to_owned())
    }
}

/// The note is the accepted copy of a team's file. A file with another hash waits to be accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Team {
    /// This is a name in the repository's `.oncue`, or the whole path in a team folder.
    pub file: PathBuf,
    pub hash: String,
}

impl Team {
    /// Drops the hash, so that the copy is never in force. Such a copy only records that the note
    /// is muted.
    pub(crate) fn untrusted(self) -> Self {
        Self {
            file: self.file,
            hash: String::new(),
        }
    }

    pub(crate) fn was_trusted(&self) -> bool {
        !self.hash.is_empty()
    }
}

impl Metadata {
    pub fn is_correction(&self) -> bool {
        self.correction || !self.replaces.is_empty()
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }

    /// The anchor, if it has changed or gone since the note was confirmed.
    pub fn doubt(&self, project: &Path) -> Option<&Path> {
        let anchor = self.anchor.as_deref()?;
        let expected = self.anchor_hash.as_ref()?;
        let is_unchanged = anchor_hash(&project.join(anchor)).is_ok_and(|hash| hash == *expected);
        (!is_unchanged).then_some(anchor)
    }

    /// This is the metadata's part in `Note::is_twin_of`.
    pub(super) fn is_twin_of(&self, new: &Self) -> bool {
        let Self {
            replaces,
            correction,
            priority,
            confirmed: _,
            expires,
            anchor,
            anchor_hash,
            off: _,
            source,
            derived,
            loaded,
            team,
        } = new;
        self.replaces == *replaces
            && self.correction == *correction
            && self.priority == *priority
            && self.expires == *expires
            && self.anchor == *anchor
            && self.anchor_hash == *anchor_hash
            && self.source == *source
            && self.derived == *derived
            && self.loaded == *loaded
            && self.team == *team
    }
}

pub fn anchor_hash(path: &Path) -> Result<String> {
    let hash = || {
        let metadata = path.metadata()?;
        ensure!(
            metadata.is_file() && metadata.len() <= MAX_ANCHOR_BYTES,
            "it is not a file of up to {MAX_ANCHOR_BYTES} bytes"
        );
        Ok(files::sha256(File::open(path)?)?[..ANCHOR_HASH_DIGITS].to_owned())
    };
    hash().with_context(|| format!("cannot anchor a note to {}", path.display()))
}

/// Reads a date or a time. One that names no zone is in UTC.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let in_utc = text
        .parse::<DateTime>()
        .and_then(|time| time.to_zoned_datetime(TimeZone::UTC));
    Ok(in_utc
        .context("it must be a date such as 2026-01-31")?
        .timestamp())
}

pub fn parse_priority(text: &str) -> Result<i8> {
    match text.trim().to_lowercase().as_str() {
        "high" => Ok(1),
        "normal" => Ok(0),
        "low" => Ok(-1),
        number => number
            .parse()
            .context("a priority is high, normal, low, or a whole number from -128 to 127"),
    }
}
