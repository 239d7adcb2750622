//! The stored record of what one file gave at its last import. With it, the next import can tell
//! the file's changes from the user's, and an import can be taken back.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_base::{files, version};
use oncue_notes::note::Note;
use serde::{Deserialize, Serialize};

use crate::{Scope, origin};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportRecord {
    format: u64,
    /// The file or folder that was imported.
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
    /// The user named this path, so it is followed.
    #[serde(default)]
    pub(crate) is_root: bool,
    /// The user took these paths back, and following this root leaves them out.
    #[serde(default)]
    pub(crate) taken_back: Vec<PathBuf>,
    /// The roots whose imports found this file.
    #[serde(default)]
    pub(crate) roots: Vec<PathBuf>,
    /// The paths at which the file has been read, in this clone and in others. Without a list, that
    /// is its own path. A clone that never had the file has not deleted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) read_at: Option<Vec<PathBuf>>,
    /// Why rules of the file were left out when it was last read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
}

/// What slimming does with a note's text.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Slimming {
    /// The slimmed copy lacks the text.
    #[default]
    Movable,
    /// The text stays in the file, so the note follows it there too.
    Kept,
    /// The slimmed copy has taken the file's place, and only the note has the text.
    Moved,
}

/// A note as it was imported. Of a note that came with its own id, only that id and a hash are
/// recorded.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedNote {
    pub id: String,
    pub headings: Vec<String>,
    pub content: String,
    /// The note's [`edit_hash`] at its import, or the hash of its line if it came with its own id.
    #[serde(rename = "stamp")]
    pub edit_hash: u64,
    #[serde(default)]
    pub slimming: Slimming,
    /// The import forgot the note, since its rule has become invalid. It returns with the rule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withdrawn: bool,
}

impl RecordedNote {
    /// Returns true if slimming, and not a change of mind, is why the file lacks this note.
    pub fn is_moved_out(&self, is_file_slimmed: bool) -> bool {
        self.slimming == Slimming::Moved || (self.slimming == Slimming::Movable && is_file_slimmed)
    }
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

    /// Returns true if the file differs from what was imported. One that cannot be read does not.
    pub fn source_has_changed(&self) -> bool {
        let Some(recorded) = self.text_hash else {
            return false;
        };
        files::read_text(&self.path).is_ok_and(|text| text_hash(&text) != recorded)
    }

    pub(crate) fn source_is_deleted(&self) -> bool {
        self.is_deleted_at(&self.path)
    }

    /// A file is deleted only if the folder that it belongs to is still there and holds something.
    /// Otherwise it may be on a disk that is not mounted, or in a repository that has moved.
    pub(crate) fn is_deleted_at(&self, path: &Path) -> bool {
        let is_missing =
            fs::symlink_metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        if !is_missing || !self.was_read_at(path) {
            return false;
        }
        // A path in another clone is asked about only by a session in that clone.
        if path != self.path {
            return true;
        }

        let project = self.project.as_deref();
        let owner = project
            .filter(|project| path.starts_with(project))
            .or_else(|| origin::tool_folder(path))
            .or(path.parent());
        let is_in_use = |folder| fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some());
        owner.is_some_and(is_in_use)
    }

    pub(crate) fn was_read_at(&self, path: &Path) -> bool {
        match &self.read_at {
            Some(places) => places.iter().any(|place| place == path),
            None => self.path == path,
        }
    }

    pub(crate) fn mark_read_at(&mut self, path: PathBuf) {
        if !self.was_read_at(&path) {
            let was_imported = self.text_hash.is_some();
            let own = || Vec::from_iter(was_imported.then(|| self.path.clone()));
            self.read_at.get_or_insert_with(own).push(path);
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        match &self.project {
            _ if !self.is_scope_chosen => Scope::FromSource,
            Some(project) => Scope::Project(project.clone()),
            None => Scope::Global,
        }
    }

    pub(crate) fn was_found_from(&self, root: &Path) -> bool {
        self.roots.iter().any(|known| known == root)
    }

    /// Returns true for a Markdown file whose record does not say which import found it.
    pub(crate) fn has_unknown_root(&self) -> bool {
        self.text_hash.is_some() && self.roots.is_empty()
    }

    /// Returns true if the record says nothing that a later import needs.
    pub(crate) fn is_spent(&self) -> bool {
        let is_in_several_clones = self.read_at.as_ref().is_some_and(|all| all.len() > 1);
        self.notes.is_empty() && self.roots.is_empty() && !self.is_root && !is_in_several_clones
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
            is_root: false,
            taken_back: Vec::new(),
            roots: Vec::new(),
            read_at: None,
            problems: Vec::new(),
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
