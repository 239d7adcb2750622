//! Silencing notes. Only the user's own store changes, whoever wrote the note.

use anyhow::Result;

use crate::note::{Note, Off, Team};
use crate::project::Location;
use crate::team;
use crate::writer::Writer;

/// Mutes the notes, or none of them if an id is unknown. Returns their whole ids.
pub fn mute(writer: &mut Writer, here: &Location, ids: &[String]) -> Result<Vec<String>> {
    let mut muted = Vec::new();
    for mut note in find_all(writer, here, ids)? {
        note.metadata.off.get_or_insert(Off::Muted);
        writer.put(&note)?;
        muted.push(note.id);
    }
    Ok(muted)
}

/// Undoes `mute`. A team's note that was never trusted waits for that again.
pub fn unmute(writer: &mut Writer, here: &Location, ids: &[String]) -> Result<Vec<String>> {
    let mut unmuted = Vec::new();
    for mut note in find_all(writer, here, ids)? {
        note.metadata.off.take_if(|off| *off == Off::Muted);
        if note.metadata.team.as_ref().is_none_or(Team::was_trusted) {
            writer.put(&note)?;
        } else if let Some(copy) = writer.store().existing(&note.id) {
            writer.remove(&copy)?;
        }
        unmuted.push(note.id);
    }
    Ok(unmuted)
}

/// Finds stored notes, and makes an untrusted copy of a team's note that has no copy yet.
fn find_all(writer: &Writer, here: &Location, ids: &[String]) -> Result<Vec<Note>> {
    let store = writer.store();
    let (shared, _) = team::shared(writer.paths(), here);

    let find = |id: &String| match team::named(&shared, id) {
        Some(waiting) if waiting.accepted.is_none() && store.existing(id).is_none() => {
            let mut copy = waiting.note.clone();
            copy.metadata.team = copy.metadata.team.map(Team::untrusted);
            Ok(copy)
        }
        _ => store.get(id),
    };
    ids.iter().map(find).collect()
}
