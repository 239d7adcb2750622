//! Lets an agent give cues to the notes that have none, such as typed and imported ones.

use anyhow::{Result, ensure};
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::secrets::SecretPolicy;
use oncue_notes::upkeep::{self, Edit};
use oncue_notes::writer::Writer;

use crate::search;

/// Returns the notes in force at the location that have a condition and no cues.
pub fn notes_without(paths: &Paths, location: &Location) -> Result<Vec<Note>> {
    let mut notes = search::notes_in(paths, location)?.notes;
    notes.retain(|note| !note.when.is_empty() && note.cues.is_empty());
    Ok(notes)
}

/// Adds the cues to those that the note has, and returns it.
pub fn add(writer: &mut Writer, here: &Location, id: &str, cues: Vec<String>) -> Result<Note> {
    let note = writer.store().get(id)?;
    ensure!(here.admits(&note), "it belongs to another project");

    let changes = Edit {
        cues: Some([note.cues, cues].concat()),
        ..Edit::default()
    };
    upkeep::edit(writer, here, &note.id, changes, SecretPolicy::Refuse)
}
