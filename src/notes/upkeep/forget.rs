//! Forgetting notes, and bringing them back.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_base::files;

use crate::eligibility::team_hash;
use crate::note::Note;
use crate::project::Location;
use crate::secrets::SecretPolicy;
use crate::store;
use crate::team;
use crate::writer::Writer;

pub struct Forgotten {
    pub id: String,
    /// The ids of the stored notes that it replaced.
    pub uncorrected: Vec<String>,
    /// The file that the repository no longer has, if it was a team's note.
    pub team_file: Option<PathBuf>,
}

/// Forgets the notes, or none of them if an id is unknown.
pub fn forget(writer: &mut Writer, here: &Location, ids: &[String]) -> Result<Vec<Forgotten>> {
    let files = ids.iter().map(|id| writer.store().find(id));
    let files: BTreeSet<PathBuf> = files.collect::<Result<_>>()?;

    let mut forgotten = Vec::new();
    for path in &files {
        forgotten.push(forget_file(writer, here, path)?);
    }
    for note in &mut forgotten {
        note.uncorrected
            .retain(|id| writer.store().existing(id).is_some());
    }
    Ok(forgotten)
}

/// Brings a forgotten note back, with its file in the repository if it is a team's. Returns its id.
pub fn restore(writer: &mut Writer, here: &Location, id: &str) -> Result<String> {
    let id = writer.restore(id)?;

    if let Ok(note) = writer.store().get(&id)
        && note.metadata.off.is_none()
        && team::file_of(&note, here).is_some_and(|file| !file.exists())
    {
        // The repository has had this very text before.
        team::share(writer, here, note, SecretPolicy::Allow)?;
    }
    Ok(id)
}

fn forget_file(writer: &mut Writer, here: &Location, path: &Path) -> Result<Forgotten> {
    // A broken file can be forgotten too, and then has no more than its id.
    let note = store::read(path).unwrap_or_default();
    let id = writer.forget(path)?;

    let team_file = team::file_of(&note, here);
    if let Some(file) = &team_file {
        remove_if_accepted(file, &note)?;
    }
    Ok(Forgotten {
        id,
        uncorrected: note.metadata.replaces,
        team_file: team_file.filter(|file| !file.exists()),
    })
}

/// A change that the user has not seen is not theirs to remove.
fn remove_if_accepted(file: &Path, copy: &Note) -> Result<()> {
    if let Some(team) = &copy.metadata.team
        && files::read_text(file).is_ok_and(|text| team_hash(&text) == team.hash)
    {
        fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    Ok(())
}
