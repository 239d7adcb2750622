//! Writing a note into the repository.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oncue_base::files;

use super::{Shared, file_of, read, unmarked_id};
use crate::eligibility::{Audience, Corrections, Eligibility, TEAM_FOLDER};
use crate::note::{Metadata, Note};
use crate::project::Location;
use crate::secrets::SecretPolicy;
use crate::store::{self, Store, format};
use crate::writer::Writer;

/// Writes a new note, or a changed copy, into the repository, and accepts it for its author.
pub fn share(
    writer: &mut Writer,
    here: &Location,
    note: Note,
    secrets: SecretPolicy,
) -> Result<Shared> {
    let shared = write_file(writer, here, note, secrets)?;
    writer.put(&shared.note)?;
    Ok(shared)
}

/// Moves one of the user's own notes into this repository. Its copy takes the note's place, and so
/// keeps the feedback that it has had.
pub fn promote(
    writer: &mut Writer,
    here: &Location,
    mut note: Note,
    secrets: SecretPolicy,
) -> Result<Shared> {
    let own_id = note.id.clone();
    let corrections = Corrections::among(&writer.store().list()?.notes);
    match Audience::at(here.clone(), None).eligibility(&note, &corrections) {
        Eligibility::InForce => {}
        Eligibility::ReplacedBy(new) => bail!("cannot share {own_id}: {} replaces it", new.id),
        Eligibility::NotInForce(reason) => bail!("cannot share {own_id} here: {reason}"),
    }

    if let Some(anchor) = &note.metadata.anchor
        && let Ok(relative) = anchor.strip_prefix(here.top())
    {
        note.metadata.anchor = Some(relative.to_owned());
    }

    // An imported note's id stays with its source, whose next import would overwrite the copy.
    if note.metadata.source.is_some() {
        note.id.clear();
        let shared = share(writer, here, note, secrets)?;
        let own_file = writer.store().find(&own_id)?;
        writer.forget(&own_file)?;
        return Ok(shared);
    }

    let mut shared = write_file(writer, here, note, secrets)?;
    shared.note.id = own_id;
    writer.put(&shared.note)?;
    Ok(shared)
}

/// Writes the note's file in the repository, and reads it back. The store does not change.
fn write_file(
    writer: &Writer,
    here: &Location,
    note: Note,
    secrets: SecretPolicy,
) -> Result<Shared> {
    let own_file = file_of(&note, here);
    let location = match &note.project {
        Some(project) if own_file.is_some() && !here.admits(&note) => {
            Location::find(writer.paths(), project)
        }
        _ => here.clone(),
    };
    let is_in_team_folder = own_file.is_some() && note.project.is_none();
    ensure!(
        location.checkout.is_some() || is_in_team_folder,
        "a team note needs a git repository, and {} is in none",
        location.top().display()
    );
    check_replaced(writer.store(), &note)?;

    let mut note = for_repository(note).tidied()?;
    let new_file = || {
        location
            .top()
            .join(TEAM_FOLDER)
            .join(format!("{}.md", note.id))
    };
    let path = own_file.clone().unwrap_or_else(new_file);
    let folder = path.parent().context("a team's file has no folder")?;
    ensure!(
        !path.is_symlink() && !folder.is_symlink(),
        "{} is behind a link",
        path.display()
    );
    ensure!(
        note.metadata
            .anchor
            .as_deref()
            .is_none_or(Path::is_relative),
        "a team note's anchor must be in its repository"
    );

    let mut rewritten = None;
    let mut earlier = None;
    if path.exists() {
        check_may_overwrite(&read(writer.store(), &location, &path)?, own_file, &note)?;
        let there = store::read(&path)?;
        note.created = there.created;
        earlier = Some(there);
        rewritten = format::rewrite(&files::read_text(&path)?, &note);
    }
    let text = rewritten.unwrap_or_else(|| format::render(&note));
    secrets.check(&note, earlier.as_ref())?;

    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    files::replace(&path, text.as_bytes())?;
    read(writer.store(), &location, &path)
}

/// The policy of sharing: what the repository's file takes from the user's note.
fn for_repository(own: Note) -> Note {
    let unmarked = |id: &String| unmarked_id(id).to_owned();
    let is_copy = own.metadata.team.is_some();
    let metadata = Metadata {
        replaces: own.metadata.replaces.iter().map(unmarked).collect(),
        correction: own.metadata.correction,
        priority: own.metadata.priority,
        confirmed: own.metadata.confirmed,
        expires: own.metadata.expires,
        anchor: own.metadata.anchor,
        anchor_hash: own.metadata.anchor_hash,
        off: None,
        source: None,
        derived: own.metadata.derived,
        loaded: None,
        team: None,
    };
    Note {
        id: if is_copy { unmarked(&own.id) } else { own.id },
        content: own.content,
        when: own.when,
        or_when: own.or_when,
        cues: own.cues,
        taught_cues: own.taught_cues,
        at_end: own.at_end,
        repeat: own.repeat,
        triggers: own.triggers,
        project: None,
        created: Some(own.created.unwrap_or_else(store::now)),
        metadata,
        extra: own.extra,
    }
}

fn check_replaced(store: &Store, note: &Note) -> Result<()> {
    for old in note
        .metadata
        .replaces
        .iter()
        .filter_map(|id| store.get(id).ok())
    {
        ensure!(
            old.metadata.team.is_some(),
            "a team's note cannot replace {}, which is yours alone: forget that instead",
            old.id
        );
    }
    Ok(())
}

/// A copy may overwrite the version of its file that the user has accepted. A new note may
/// overwrite only itself.
fn check_may_overwrite(there: &Shared, own_file: Option<PathBuf>, note: &Note) -> Result<()> {
    let path = there.path.display();
    if own_file.is_some() {
        ensure!(
            there.is_accepted(),
            "{path} has changed: see `oncue trust` first"
        );
    } else {
        let is_same = store::read(&there.path)?.says_the_same(note);
        ensure!(is_same, "the id {} is taken by {path}", note.id);
    }
    Ok(())
}
