//! What keeps a note true: what it replaces, when it goes stale, and where it came from.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use oncue_base::files;

const MAX_ANCHOR_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// The ids of notes that this one corrects. A match on one of them gives this one instead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    /// Its source calls it a correction, whether or not the old note was found.
    #[serde(skip_serializing_if = "is_default")]
    pub correction: bool,
    /// When hints compete, the higher goes first.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i8,
    #[serde(skip_serializing_if = "is_default")]
    pub confirmed: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Timestamp>,
    /// A file that the note describes: relative to its project, or absolute.
    #[serde(skip_serializing_if = "is_default")]
    pub anchor: Option<PathBuf>,
    /// The start of that file's SHA-256, when the note was last confirmed.
    #[serde(skip_serializing_if = "is_default")]
    pub anchor_hash: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub off: Option<Off>,
    /// The file that it was imported from.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<PathBuf>,
    /// Its condition was made up from its headings and text.
    #[serde(skip_serializing_if = "is_default")]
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
    /// Another agent's always-on or manual rule.
    Unconfirmed,
    /// Its source says that it is wrong.
    Deprecated,
}

/// An agent reads the note's source by itself, for as long as that has this line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loaded {
    pub by: AgentName,
    /// The folder in which it does, or else everywhere.
    pub within: Option<PathBuf>,
    pub line: String,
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

/// The note is the accepted copy of a file in the repository's `.oncue`, and counts while that has this hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Team {
    pub file: String,
    pub hash: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
        let (anchor, expected) = self.anchor.as_deref().zip(self.anchor_hash.as_ref())?;
        (anchor_hash(&project.join(anchor)).ok().as_ref() != Some(expected)).then_some(anchor)
    }
}

pub fn anchor_hash(path: &Path) -> Result<String> {
    let hash = || {
        let meta = path.metadata()?;
        ensure!(
            meta.is_file() && meta.len() <= MAX_ANCHOR_BYTES,
            "it is not a file of up to {MAX_ANCHOR_BYTES} bytes"
        );
        Ok(files::sha256(File::open(path)?)?[..16].to_owned())
    };
    hash().with_context(|| format!("cannot anchor a note to {}", path.display()))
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
