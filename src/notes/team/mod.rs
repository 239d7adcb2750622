//! Notes that a repository shares, a file each in its `.oncue` folder.
//!
//! No note is ever routed from there. Accepting one copies it into the user's own store with the
//! file's hash, and the copy is in force while the checkout has the file. A changed file waits to
//! be accepted, and until then the copy stays as it is.

mod description;
mod sharing;

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;

pub use sharing::{promote, share};

use crate::eligibility::{TEAM_FOLDER, team_hash};
use crate::note::{Metadata, Note, Off, Team};
use crate::project::Location;
use crate::store::{self, Store, format};
use crate::writer::Writer;

/// If a file's id is taken, its copy's id goes on with this sign and a hash of the project.
const PROJECT_MARK: char = '@';
const PROJECT_DIGITS: usize = 4;

/// A file in `.oncue`.
pub struct Shared {
    pub path: PathBuf,
    /// The note as it would be once accepted.
    pub note: Note,
    /// The copy that the store has now.
    pub accepted: Option<Note>,
}

impl Shared {
    /// Whether the user has neither accepted this version of the file nor muted the note.
    pub fn is_waiting(&self) -> bool {
        let is_muted = |copy: &Note| copy.metadata.off == Some(Off::Muted);
        !self.is_accepted() && !self.accepted.as_ref().is_some_and(is_muted)
    }

    /// Accepts the file, provided that it is still as the user saw it. Returns the copy.
    pub fn accept(&self, writer: &mut Writer, location: &Location) -> Result<Note> {
        let current = read(writer.store(), location, &self.path)?;
        ensure!(
            current.note.metadata.team == self.note.metadata.team,
            "{} has changed since it was shown: run `oncue trust` again",
            self.path.display()
        );

        writer.put(&current.note)?;
        Ok(current.note)
    }

    fn is_accepted(&self) -> bool {
        self.accepted
            .as_ref()
            .is_some_and(|copy| copy.metadata.team == self.note.metadata.team)
    }
}

/// Returns the repository's notes that can be read, and an error for each other file.
pub fn shared(paths: &Paths, location: &Location) -> (Vec<Shared>, Vec<anyhow::Error>) {
    let folder = location.top().join(TEAM_FOLDER);
    let mut files: Vec<PathBuf> = store::note_files(&folder).into_iter().flatten().collect();
    files.sort();

    let store = Store::new(paths);
    let mut found = Vec::new();
    let mut errors = Vec::new();
    for path in files {
        match read(&store, location, &path) {
            Ok(shared) => found.push(shared),
            Err(error) => errors.push(error),
        }
    }
    (found, errors)
}

/// Finds the note with this id, or else the only one whose id starts so.
pub fn named<'a>(shared: &'a [Shared], id: &str) -> Option<&'a Shared> {
    let has_id = |one: &&Shared| one.note.id == id || store::id_of(&one.path) == Some(id);
    if let Some(exact) = shared.iter().find(has_id) {
        return Some(exact);
    }

    let mut matches = shared
        .iter()
        .filter(|one| store::is_prefix(id, &one.note.id));
    let first = matches.next()?;
    matches.next().is_none().then_some(first)
}

/// Counts the notes that wait for `oncue trust`.
pub fn waiting(paths: &Paths, location: &Location) -> usize {
    let (shared, _) = shared(paths, location);
    shared.iter().filter(|one| one.is_waiting()).count()
}

/// The repository's file behind an accepted copy. It is in this checkout if that is of the copy's
/// project.
pub fn file_of(copy: &Note, here: &Location) -> Option<PathBuf> {
    let team = copy.metadata.team.as_ref()?;
    let folder = here.top_of(Some(copy.project.as_ref()?)).join(TEAM_FOLDER);
    if folder.is_symlink() {
        return None;
    }
    Some(folder.join(Path::new(&team.file).file_name()?))
}

fn read(store: &Store, location: &Location, path: &Path) -> Result<Shared> {
    ensure!(
        !path.is_symlink(),
        "{} is a link, which a team note may not be",
        path.display()
    );
    let created = store::read(path)?.created;

    // The note is parsed again, from the very text that is hashed.
    let text = files::read_text(path)?;
    let mut theirs = format::parse(store::id_of(path).unwrap_or_default(), &text)?;
    theirs.created = created;
    ensure!(
        theirs.metadata.anchor.as_deref().is_none_or(stays_inside),
        "{}: its anchor is outside the repository",
        path.display()
    );

    let team = Team {
        file: path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        hash: team_hash(&text),
    };
    let accepted = accepted_copy(store, location, &theirs.id);
    let mut note = copy_of(theirs, team, store, location).tidied()?;
    if accepted
        .as_ref()
        .is_some_and(|copy| copy.metadata.off == Some(Off::Muted))
    {
        note.metadata.off = Some(Off::Muted);
    }
    Ok(Shared {
        path: path.to_owned(),
        note,
        accepted,
    })
}

/// The policy of accepting: what the user's copy takes from the repository's file.
fn copy_of(theirs: Note, team: Team, store: &Store, location: &Location) -> Note {
    let local = |id: &String| local_id(store, location, id);
    let metadata = Metadata {
        replaces: theirs.metadata.replaces.iter().map(local).collect(),
        correction: theirs.metadata.correction,
        priority: theirs.metadata.priority,
        confirmed: theirs.metadata.confirmed,
        expires: theirs.metadata.expires,
        anchor: theirs.metadata.anchor,
        anchor_hash: theirs.metadata.anchor_hash,
        off: theirs.metadata.off,
        source: None,
        derived: theirs.metadata.derived,
        loaded: None,
        team: Some(team),
    };
    Note {
        id: local(&theirs.id),
        content: theirs.content,
        when: theirs.when,
        or_when: theirs.or_when,
        cues: theirs.cues,
        at_end: theirs.at_end,
        repeat: theirs.repeat,
        triggers: theirs.triggers,
        project: Some(location.project.clone()),
        created: theirs.created,
        metadata,
        extra: theirs.extra,
    }
}

fn stays_inside(anchor: &Path) -> bool {
    anchor
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
}

/// A copy has its file's id, unless another note has that.
fn local_id(store: &Store, location: &Location, shared_id: &str) -> String {
    match accepted_copy(store, location, shared_id) {
        Some(copy) => copy.id,
        None if store.existing(shared_id).is_some() => marked_id(location, shared_id),
        None => shared_id.to_owned(),
    }
}

fn accepted_copy(store: &Store, location: &Location, shared_id: &str) -> Option<Note> {
    let copy_with = |id: &str| {
        let note = store::read(&store.existing(id)?).ok()?;
        let is_of_project = note.project.as_ref() == Some(&location.project);
        (note.metadata.team.is_some() && is_of_project).then_some(note)
    };
    copy_with(&marked_id(location, shared_id)).or_else(|| copy_with(shared_id))
}

fn marked_id(location: &Location, shared_id: &str) -> String {
    let hash = format!(
        "{:016x}",
        fingerprint(&[&location.project.to_string_lossy()])
    );
    format!("{shared_id}{PROJECT_MARK}{}", &hash[..PROJECT_DIGITS])
}

fn unmarked_id(local_id: &str) -> &str {
    local_id.split(PROJECT_MARK).next().unwrap_or(local_id)
}
