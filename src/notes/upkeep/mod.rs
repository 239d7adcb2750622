//! The rules of changing stored notes. Each reads its notes through the writer, under the lock.

mod edit;
mod forget;
mod guard;
mod merge;
mod mute;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use anyhow::{Result, ensure};

pub use edit::{Anchor, Edit, Expiry, Scope, edit, edit_and_share, save_edited_file};
pub use forget::{Forgotten, forget, restore};
pub use guard::{guard_flags, keep_guard};
pub use merge::{Merged, merge, merged};
pub use mute::{mute, unmute};

use crate::note::{Note, Off, TextKey, anchor_hash};
use crate::project::Location;
use crate::secrets::SecretPolicy;
use crate::store::{self, Store};
use crate::team;
use crate::writer::Writer;

/// A note, and the one that it now replaces.
pub struct Superseded {
    pub old: Note,
    pub new: Note,
}

/// Records that the note still holds. That renews its anchor, lifts an expiry that has passed, and
/// turns on an imported rule.
pub fn confirm(writer: &mut Writer, here: &Location, id: &str) -> Result<Note> {
    let mut note = writer.store().get(id)?;
    let now = store::now();
    let anchor = note.anchor_path(here);

    let metadata = &mut note.metadata;
    metadata.anchor_hash = anchor.as_deref().map(anchor_hash).transpose()?;
    metadata.confirmed = Some(now);
    metadata.expires.take_if(|end| *end <= now);
    metadata.off.take_if(|off| *off == Off::Unconfirmed);
    save(writer, here, note, SecretPolicy::Refuse)
}

/// Makes one stored note the correction of another.
pub fn supersede(writer: &mut Writer, here: &Location, old: &str, new: &str) -> Result<Superseded> {
    let old = writer.store().get(old)?;
    let mut new = writer.store().get(new)?;
    ensure!(old.id != new.id, "a note cannot replace itself");
    ensure!(
        !replaced_by(writer.store(), &old).contains(&new.id),
        "{} already replaces {}",
        old.id,
        new.id
    );

    check_shared_scope(writer.store(), &old, &new)?;

    new.metadata.replaces.retain(|id| *id != old.id);
    new.metadata.replaces.push(old.id.clone());
    let new = save(writer, here, new, SecretPolicy::Refuse)?;
    Ok(Superseded { old, new })
}

/// Completes a new correction. It gets the whole ids of the notes that it replaces, and their
/// firing rule and project unless it has its own. A guard's new condition guards too.
pub fn complete_correction(store: &Store, note: &mut Note) -> Result<()> {
    for id in std::mem::take(&mut note.metadata.replaces) {
        let old = store.get(&id)?;
        ensure!(
            old.id != note.id,
            "a note cannot replace itself: use `oncue edit`"
        );
        check_shared_scope(store, &old, note)?;
        if old.is_judged_guard() && !note.when.is_empty() {
            keep_guard(&old, note);
        }

        let Note {
            id,
            when,
            or_when,
            cues,
            taught_cues,
            at_end,
            repeat,
            mut triggers,
            project,
            metadata,
            content: _,
            created: _,
            extra: _,
        } = old;
        if note.when.is_empty() && !note.triggers.is_exact() && !note.triggers.always {
            note.when = when;
            note.or_when = or_when;
            note.taught_cues = taught_cues;
            if note.cues.is_empty() {
                note.cues = cues;
            }
            note.at_end |= at_end;
            note.repeat |= repeat;
            triggers.guard |= note.triggers.guard;
            triggers.either |= note.triggers.either;
            note.triggers = triggers;
            note.metadata.derived = metadata.derived;
        }
        note.project = note.project.take().or(project);
        note.metadata.replaces.push(id);
    }
    Ok(())
}

/// The keys of the texts that the note has put out of date: those of the notes that it replaces,
/// and its own earlier wordings. It reads files only for a correction or an edited note.
pub fn outdated_texts(store: &Store, note: &Note) -> Vec<TextKey> {
    let replaced = replaced_by(store, note);
    let mut files: Vec<_> = replaced
        .iter()
        .filter_map(|id| store.existing(id))
        .collect();

    if note.metadata.confirmed.is_some() {
        files.extend(store.earlier_versions(&note.id));
    }

    let notes = files.iter().filter_map(|file| store::read(file).ok());
    notes
        .map(|old| old.key())
        .filter(|key| *key != note.key())
        .collect()
}

/// A correction has an effect only where both notes apply.
fn check_shared_scope(store: &Store, old: &Note, new: &Note) -> Result<()> {
    let (Some(old_project), Some(new_project)) = (&old.project, &new.project) else {
        return Ok(());
    };
    let at = |project| Location::find(store.paths(), project);
    ensure!(
        at(old_project).admits(new) || at(new_project).admits(old),
        "{} belongs to {}, so a note of {} cannot replace it",
        old.id,
        old_project.display(),
        new_project.display()
    );
    Ok(())
}

/// The ids of all that the note replaces, directly or through other corrections.
fn replaced_by(store: &Store, note: &Note) -> HashSet<String> {
    let mut replaced = HashSet::new();
    let mut unvisited = note.metadata.replaces.clone();
    while let Some(id) = unvisited.pop() {
        let older = store.existing(&id).and_then(|path| store::read(&path).ok());
        let is_new = replaced.insert(id);
        if is_new && let Some(older) = older {
            unvisited.extend(older.metadata.replaces);
        }
    }
    replaced
}

/// Saves a changed note. A team's note changes in the repository too.
fn save(writer: &mut Writer, here: &Location, note: Note, secrets: SecretPolicy) -> Result<Note> {
    let note = note.tidied()?;
    if note.metadata.team.is_none() {
        writer.put(&note)?;
        return Ok(note);
    }

    ensure!(
        team::file_of(&note, here).is_some_and(|file| file.exists()),
        "{} is a team's note, and its file in .oncue is gone",
        note.id
    );
    Ok(team::share(writer, here, note, secrets)?.note)
}
