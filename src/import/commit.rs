//! Carries out a plan. Notes and records are separate files, so each kind of import saves them in
//! the order after which a kill in between is mended by importing again.

use std::collections::HashMap;

use anyhow::Result;
use oncue_notes::note::Note;
use oncue_notes::store::{self, Listing, Store};
use oncue_notes::writer::Writer;

use crate::Report;
use crate::plan::{Plan, Records};
use crate::record::ImportRecord;

pub fn commit(writer: &mut Writer, plan: Plan) -> Result<Report> {
    let mut report = plan.report;
    match plan.records {
        Records::OfSources(records) => commit_sources(writer, &records, &mut report)?,
        Records::OfNewIds {
            record,
            line_hashes,
        } => commit_own_ids(writer, *record, &line_hashes, &mut report)?,
        Records::None => save_notes(writer, &mut report)?,
    }
    Ok(report)
}

/// The notes come first. A record of notes that were never saved would read as if the user had
/// forgotten them.
fn commit_sources(
    writer: &mut Writer,
    records: &[ImportRecord],
    report: &mut Report,
) -> Result<()> {
    let errors_before = report.errors.len();
    save_notes(writer, report)?;

    // After a failed write the old records stay, so that the next import tries again.
    if report.errors.len() > errors_before {
        return Ok(());
    }
    for record in records {
        if record.is_spent() {
            record.delete(writer.paths())?;
        } else {
            record.save(writer.paths())?;
        }
    }
    Ok(())
}

/// The record comes first. It has the ids that are new, and once their notes are saved, a second
/// import could not tell which those were. The lines' hashes come last, or a note that was never
/// updated would read as the user's edit.
fn commit_own_ids(
    writer: &mut Writer,
    mut record: ImportRecord,
    line_hashes: &HashMap<String, u64>,
    report: &mut Report,
) -> Result<()> {
    let errors_before = report.errors.len();
    record.save(writer.paths())?;
    save_notes(writer, report)?;
    if report.errors.len() > errors_before {
        return Ok(());
    }

    for note in &mut record.notes {
        if let Some(&hash) = line_hashes.get(&note.id) {
            note.edit_hash = hash;
        }
    }
    record.save(writer.paths())
}

/// Saves the new and changed notes, forgets the removed ones, and completes the report.
fn save_notes(writer: &mut Writer, report: &mut Report) -> Result<()> {
    let is_as_stored = |note: &&Note| differs_only_in_further_loaders(writer.store(), note);
    let as_stored = report.notes.iter().filter(is_as_stored).count();

    let saved = writer.import(Listing {
        notes: report.notes.clone(),
        errors: Vec::new(),
    })?;
    report.added = saved.added;
    report.updated = saved.updated.saturating_sub(as_stored);
    report.unchanged += saved.unchanged + saved.updated - report.updated;
    report.errors.extend(saved.errors);

    for note in &report.removed {
        if let Some(file) = writer.store().existing(&note.id) {
            writer.forget(&file)?;
        }
    }
    Ok(())
}

/// That another agent loads a note's file is no change that the user would look for.
fn differs_only_in_further_loaders(store: &Store, note: &Note) -> bool {
    let Some(new) = &note.metadata.loaded else {
        return false;
    };
    // For a new id, `Store::get` would look through the whole folder for a longer one.
    let Some(Ok(mut stored)) = store.existing(&note.id).map(|file| store::read(&file)) else {
        return false;
    };
    let Some(old) = &mut stored.metadata.loaded else {
        return false;
    };

    let has_other_loaders = old.also != new.also;
    old.also = new.also.clone();
    has_other_loaders && stored.says_the_same(note)
}
