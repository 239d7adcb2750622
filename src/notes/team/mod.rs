//! Notes that a repository shares, a file each in its `.oncue` folder.
//!
//! None is ever routed from there. Accepting one copies it into the user's own store with the file's hash, and the copy
//! counts only while the checkout has that very file.

mod secrets;

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::eligibility::{TEAM_FOLDER, team_hash};
use crate::note::{Metadata, Note, Off, Team};
use crate::project::Location;
use crate::store::{self, Store, format};
use crate::writer::Writer;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;

/// A file in `.oncue`.
pub struct Shared {
    pub path: PathBuf,
    /// As it would be once accepted.
    pub note: Note,
    /// What was accepted before, if anything.
    pub accepted: Option<Note>,
}

impl Shared {
    pub fn is_waiting(&self) -> bool {
        self.accepted.as_ref().is_none_or(|copy| {
            copy.metadata.team != self.note.metadata.team && copy.metadata.off != Some(Off::Muted)
        })
    }

    pub fn accept(&self, writer: &mut Writer) -> Result<()> {
        writer.put(&self.note)
    }
}

/// The files that can be read, and an error for each other.
pub fn shared(paths: &Paths, place: &Location) -> (Vec<Shared>, Vec<anyhow::Error>) {
    let entries = fs::read_dir(place.top().join(TEAM_FOLDER))
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<PathBuf> = entries
        .map(|entry| entry.path())
        .filter(|path| store::id_of(path).is_some())
        .collect();
    files.sort();
    let (mut found, mut errors) = (Vec::new(), Vec::new());
    for path in files {
        match read(paths, place, &path) {
            Ok(shared) => found.push(shared),
            Err(error) => errors.push(error),
        }
    }
    (found, errors)
}

/// The one with this id, or else the only one whose id starts so.
pub fn named<'a>(shared: &'a [Shared], id: &str) -> Option<&'a Shared> {
    let exact = shared
        .iter()
        .find(|one| one.note.id == id || store::id_of(&one.path) == Some(id));
    let mut begun = shared
        .iter()
        .filter(|one| id.len() >= store::SHORTEST_PREFIX && one.note.id.starts_with(id));
    exact.or_else(|| begun.next().filter(|_| begun.next().is_none()))
}

pub fn waiting(paths: &Paths, place: &Location) -> usize {
    shared(paths, place)
        .0
        .iter()
        .filter(|one| one.is_waiting())
        .count()
}

fn read(paths: &Paths, place: &Location, path: &Path) -> Result<Shared> {
    ensure!(
        !path.is_symlink(),
        "{} is a link, which a team note may not be",
        path.display()
    );
    let created = store::read(path)?.created;
    // Parsed again from the very text that is hashed.
    let text = files::read_text(path)?;
    let theirs = format::parse(store::id_of(path).unwrap_or_default(), &text)?;
    let is_inside = |anchor: &PathBuf| {
        anchor
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    ensure!(
        theirs.metadata.anchor.as_ref().is_none_or(is_inside),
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
    let (id, accepted) = local_copy(paths, place, &theirs.id);
    let replaces = theirs
        .metadata
        .replaces
        .iter()
        .map(|old| local_copy(paths, place, old).0)
        .collect();
    let muted = accepted
        .as_ref()
        .and_then(|copy| copy.metadata.off)
        .filter(|off| *off == Off::Muted);
    let metadata = Metadata {
        team: Some(team),
        replaces,
        off: muted.or(theirs.metadata.off),
        source: None,
        loaded: None,
        ..theirs.metadata
    };
    let note = Note {
        id,
        project: Some(place.project.clone()),
        created,
        metadata,
        ..theirs
    }
    .tidied()?;
    Ok(Shared {
        path: path.to_owned(),
        note,
        accepted,
    })
}

/// A copy has its file's id, unless another note has that.
fn local_copy(paths: &Paths, place: &Location, id: &str) -> (String, Option<Note>) {
    let (store, apart) = (
        Store::new(paths),
        format!(
            "{id}@{:04x}",
            fingerprint(&[&place.project.to_string_lossy()]) >> 48
        ),
    );
    let copy = |id: &str| {
        let note = store::read(&store.existing(id)?).ok()?;
        (note.metadata.team.is_some() && note.project.as_ref() == Some(&place.project))
            .then_some(note)
    };
    match copy(&apart).or_else(|| copy(id)) {
        Some(copy) => (copy.id.clone(), Some(copy)),
        None => (
            if store.existing(id).is_some() {
                apart
            } else {
                id.to_owned()
            },
            None,
        ),
    }
}

/// The repository's file behind an accepted copy: in this checkout if it is of the same project.
pub fn file_of(copy: &Note, here: &Location) -> Option<PathBuf> {
    let (team, project) = copy.metadata.team.as_ref().zip(copy.project.as_ref())?;
    let folder =
        Some(here.top_of(Some(project)).join(TEAM_FOLDER)).filter(|folder| !folder.is_symlink())?;
    Some(folder.join(Path::new(&team.file).file_name()?))
}

/// Forgets the note in this file, and returns its id. If it is a team's, its file goes from the checkout too.
pub fn forget(writer: &mut Writer, path: &Path, here: &Location) -> Result<String> {
    let copy = store::read(path).ok();
    let id = writer.forget(path)?;
    if let Some((file, team)) = copy.as_ref().and_then(|copy| file_of(copy, here).zip(copy.metadata.team.as_ref()))
        // A change that the user has not seen is not theirs to remove.
        && files::read_text(&file).is_ok_and(|text| team_hash(&text) == team.hash)
    {
        fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    Ok(id)
}

/// Writes the note into the repository, and accepts it as its writer's own. Returns the copy, and the file.
pub fn share(
    writer: &mut Writer,
    place: &Location,
    note: Note,
    force: bool,
) -> Result<(Note, PathBuf)> {
    let paths = writer.paths();
    let existing = file_of(&note, place);
    let place = if existing.is_some() && !place.admits(&note) {
        &Location::of(note.project.as_deref().unwrap_or(place.top()))
    } else {
        place
    };
    ensure!(
        place.checkout.is_some(),
        "a team note needs a git repository, and {} is in none",
        place.top().display()
    );
    for old in note
        .metadata
        .replaces
        .iter()
        .filter_map(|old| Store::new(paths).get(old).ok())
    {
        ensure!(
            old.metadata.team.is_some(),
            "a team's note cannot replace {}, which is yours alone: forget that instead",
            old.id
        );
    }
    let theirs = |id: &String| id.split('@').next().unwrap_or(id).to_owned();
    let replaces = note.metadata.replaces.iter().map(theirs).collect();
    let metadata = Metadata {
        team: None,
        replaces,
        off: None,
        source: None,
        loaded: None,
        ..note.metadata
    };
    let id = if existing.is_some() {
        theirs(&note.id)
    } else {
        note.id
    };
    let mut note = Note {
        id,
        project: None,
        created: note.created.or_else(|| Some(store::now())),
        metadata,
        ..note
    }
    .tidied()?;
    ensure!(
        note.metadata
            .anchor
            .as_ref()
            .is_none_or(|anchor| anchor.is_relative()),
        "a team note's anchor must be in its repository"
    );
    if let Some(kind) = secrets::found_in(&format::render(&note)).filter(|_| !force) {
        bail!(
            "the note looks like it holds {kind}, and everyone with the repository would see it: give --force if it does not"
        );
    }
    let path = existing.clone().unwrap_or_else(|| {
        place
            .top()
            .join(TEAM_FOLDER)
            .join(format!("{}.md", note.id))
    });
    ensure!(
        !path.is_symlink() && !place.top().join(TEAM_FOLDER).is_symlink(),
        "{} is behind a link",
        path.display()
    );
    if path.exists() {
        let there = read(paths, place, &path)?;
        let is_accepted = there
            .accepted
            .is_some_and(|copy| copy.metadata.team == there.note.metadata.team);
        ensure!(
            existing.is_none() || is_accepted,
            "{} has changed: see `oncue trust` first",
            path.display()
        );
        let old = store::read(&path)?;
        ensure!(
            existing.is_some() || old.says_the_same(&note),
            "the id {} is taken by {}",
            note.id,
            path.display()
        );
        note.created = old.created;
    }
    fs::create_dir_all(place.top().join(TEAM_FOLDER))
        .with_context(|| format!("cannot create {}", path.display()))?;
    files::replace(&path, format::render(&note).as_bytes())?;
    let shared = read(paths, place, &path)?;
    shared.accept(writer)?;
    Ok((shared.note, path))
}
