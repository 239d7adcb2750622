//! The stored record of what one file gave at its last import. With it, the next import can tell
//! the file's changes from the user's, and an import can be taken back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_base::{files, version};
use oncue_notes::note::Note;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct ImportRecord {
    format: u64,
    /// The file that was imported.
    pub path: PathBuf,
    /// Only a Markdown file has this, since its notes are meant to follow its changes.
    #[serde(rename = "hash")]
    pub(crate) text_hash: Option<u64>,
    /// The user chose `project`, or chose that there is none. Later imports keep to that choice.
    #[serde(rename = "is_scoped")]
    pub(crate) is_scope_chosen: bool,
    pub(crate) project: Option<PathBuf>,
    #[serde(rename = "entries")]
    pub(crate) notes: Vec<RecordedNote>,
}

/// A note as it was imported. Of a note that came with its own id, only that id is recorded.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RecordedNote {
    pub id: String,
    pub headings: Vec<String>,
    pub content: String,
    /// The note's [`edit_hash`] at its import.
    #[serde(rename = "stamp")]
    pub edit_hash: u64,
}

/// The records that could be read, in the order of their paths, and an error for each other one.
#[derive(Default)]
pub struct RecordListing {
    pub records: Vec<ImportRecord>,
    pub errors: Vec<anyhow::Error>,
}

impl ImportRecord {
    pub fn list(paths: &Paths) -> RecordListing {
        let mut listing = RecordListing::default();
        let Ok(entries) = fs::read_dir(paths.sources()) else {
            return listing;
        };

        for file in entries.flatten().map(|entry| entry.path()) {
            if file.extension().is_none_or(|extension| extension != "json") {
                continue;
            }
            match Self::read(&file) {
                Ok(record) => listing.records.push(record),
                Err(error) => listing.errors.push(error),
            }
        }

        listing.records.sort_by(|a, b| a.path.cmp(&b.path));
        listing
    }

    /// Returns true if the file differs from what was imported. A file that is gone has not
    /// changed, and its notes simply stay.
    pub fn source_has_changed(&self) -> bool {
        let Some(recorded) = self.text_hash else {
            return false;
        };
        files::read_text(&self.path).is_ok_and(|text| text_hash(&text) != recorded)
    }

    /// The record is empty if the file was never imported.
    pub(crate) fn load(paths: &Paths, source: &Path) -> Result<Self> {
        let file = record_file(paths, source);
        if file.exists() {
            return Self::read(&file);
        }

        Ok(Self {
            format: version::FORMAT,
            path: source.to_owned(),
            text_hash: None,
            is_scope_chosen: false,
            project: None,
            notes: Vec::new(),
        })
    }

    pub(crate) fn save(&self, paths: &Paths) -> Result<()> {
        files::replace(&record_file(paths, &self.path), &serde_json::to_vec(self)?)
    }

    pub(crate) fn delete(&self, paths: &Paths) -> Result<()> {
        let file = record_file(paths, &self.path);
        fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))
    }

    fn read(file: &Path) -> Result<Self> {
        version::read_json(file)
            .with_context(|| format!("broken record of an import {}", file.display()))
    }
}

fn record_file(paths: &Paths, source: &Path) -> PathBuf {
    let hash = fingerprint(&[&source.to_string_lossy()]);
    paths.sources().join(format!("{hash:016x}.json"))
}

pub(crate) fn text_hash(text: &str) -> u64 {
    fingerprint(&[text])
}

/// Hashes what a user's edit would change: the text, the condition, the triggers and the project.
pub(crate) fn edit_hash(note: &Note) -> u64 {
    let project = note.project.as_deref().unwrap_or(Path::new(""));
    fingerprint(&[
        &note.content,
        &note.firing_rule(),
        &project.to_string_lossy(),
    ])
}
