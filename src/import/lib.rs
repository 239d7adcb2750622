//! Imports other tools' memory and rule files as notes, and keeps those notes in step with them.
//! An imported file is never changed.
//!
//! [`Input::read`] finds and parses the files. [`import`] then takes the store's lock, plans the
//! changes against the record of the last import, and commits them. [`preview`] only plans.
//! [`follow`] repeats the imports whose files have changed, and [`follow_moves`] rewrites those of
//! a project that has moved, with its notes.

mod clones;
pub mod cmr;
mod commit;
mod discover;
mod follow;
mod format;
mod hidden;
mod hookify;
mod identity;
mod input;
mod journey;
mod links;
mod loader;
mod markdown;
mod moving;
mod origin;
mod plan;
mod plugins;
pub mod record;
mod reimport;
mod slim;
mod source;
mod starting_points;
pub mod undo;
mod walk;

#[cfg(test)]
mod tests;

use std::fs;

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_notes::eligibility::{Audience, Corrections};
use oncue_notes::note::Note;
use oncue_notes::repository::Relocation;
use oncue_notes::store::Store;
use oncue_notes::writer::Writer;
use regex::Regex;

pub use follow::follow;
pub use input::Input;
pub use journey::exported_records;
pub use markdown::condition::derive as derive_condition;
pub use moving::{adopt, follow_moves};
pub use origin::Scope;
pub use source::{LoadedNotes, SourceFile};
pub use starting_points::{StartingPoint, starting_points};

use plan::Plan;

/// What an import did, or would do.
#[derive(Default)]
pub struct Report {
    /// The new and the changed notes.
    pub notes: Vec<Note>,
    /// These notes are forgotten, since they are gone from their source and were never edited.
    pub removed: Vec<Note>,
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// This many notes were left alone, since the user has edited or forgotten them.
    pub kept: usize,
    /// Each error stands for a file or a note that was left out.
    pub errors: Vec<anyhow::Error>,
    /// The Markdown files that were read.
    pub sources: Vec<SourceFile>,
    /// How the paths of an export were changed, to fit this machine.
    pub relocations: Vec<Relocation>,
}

/// Saves the input's notes. No other writer can change a note between the plan and its commit.
pub fn import(paths: &Paths, mut input: Input) -> Result<Report> {
    let mut writer = Writer::lock(paths)?;
    let journey = input.take_journey();
    let relocations = journey.arrival.settle(paths)?;

    let plan = Plan::new(paths, input, &relocations)?;
    // The files may have been read in another clone than the one that was last followed.
    if plan
        .report
        .sources
        .iter()
        .any(|file| file.read_at != file.path)
    {
        fs::remove_dir_all(paths.followed()).ok();
    }
    let mut report = commit::commit(&mut writer, plan)?;
    report.errors.extend(journey.restore(&writer, &relocations));
    report.relocations = relocations;
    Ok(report)
}

/// Tells what [`import`] would do, and writes nothing.
pub fn preview(paths: &Paths, mut input: Input) -> Result<Report> {
    let relocations = input.take_journey().arrival.preview(paths);
    let mut report = Plan::new(paths, input, &relocations)?.report;
    report.relocations = relocations;

    let store = Store::new(paths);
    for note in &report.notes {
        if store.existing(&note.id).is_some() {
            report.updated += 1;
        } else {
            report.added += 1;
        }
    }
    Ok(report)
}

impl Report {
    /// Returns the new and changed notes that can fire, which are worth checking for conflicts.
    pub fn notes_in_force(&self) -> Vec<Note> {
        let corrections = Corrections::among(&self.notes);
        let anywhere = Audience::anywhere();

        let mut notes = self.notes.clone();
        notes.retain(|note| anywhere.is_in_force(note, &corrections));
        notes
    }
}

/// Compiles a pattern that is a constant of this crate.
fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
