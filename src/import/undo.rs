//! Takes imports back.

use std::path::Path;

use anyhow::Result;
use oncue_notes::writer::Writer;

use crate::clones;
use crate::record::ImportRecord;

/// What came of taking back the imports from one file or folder.
pub struct TakenBack {
    /// This many imported files and folders were at or under the path.
    pub sources: usize,
    pub forgotten_notes: usize,
    /// Each error stands for a record that could not be read, whatever its source was.
    pub broken_records: Vec<anyhow::Error>,
}

/// Forgets the notes of each file that was imported from at or under an absolute path.
pub fn take_back(writer: &mut Writer, path: &Path) -> Result<TakenBack> {
    let path = &clones::imported_path(writer.paths(), path);
    let listing = ImportRecord::list(writer.paths());
    let (records, others): (Vec<_>, Vec<_>) = listing
        .records
        .into_iter()
        .partition(|record| record.path.starts_with(path));

    // An import that found one of these files must not bring it back when it is followed.
    for mut root in others {
        if records.iter().any(|file| file.was_found_from(&root.path)) {
            root.taken_back.push(path.to_owned());
            root.save(writer.paths())?;
        }
    }

    let mut forgotten_notes = 0;
    for record in &records {
        for note in &record.notes {
            if let Some(file) = writer.store().existing(&note.id) {
                writer.forget(&file)?;
                forgotten_notes += 1;
            }
        }
        // The record goes last, so that a second try can finish after a kill.
        record.delete(writer.paths())?;
    }

    Ok(TakenBack {
        sources: records.len(),
        forgotten_notes,
        broken_records: listing.errors,
    })
}

/// Deletes the record of every import, so that the next import of any file counts as its first.
pub fn delete_records(writer: &mut Writer) -> Result<()> {
    for record in ImportRecord::list(writer.paths()).records {
        record.delete(writer.paths())?;
    }
    Ok(())
}
