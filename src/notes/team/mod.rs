//! Notes that a team shares, a file each in a repository's `.oncue` or in a team folder.
//!
//! No note is ever routed from there. Accepting one copies it into the user's own store with the
//! file's hash, and the copy is in force while the file is there. A changed file waits to be
//! accepted, and until then the copy stays as it is.

mod change;
mod description;
mod folders;
mod removal;
mod sharing;

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;

pub use change::{Change, changes};
pub use folders::{add_folder, folder_at, folders, relocate_folders, remove_folder};
pub use removal::{Removed, removed};
pub use sharing::{promote, share};

use crate::eligibility::{TEAM_FOLDER, team_hash};
use crate::note::{Metadata, Note, Off, Team};
use crate::project::Location;
use crate::store::{self, Store, format};
use crate::writer::Writer;

/// If a file's id is taken, its copy's id goes on with this sign and a hash of its origin.
const PROJECT_MARK: char = '@';
const PROJECT_DIGITS: usize = 4;
/// A file of this name tells people about its folder, and is no note.
const README: &str = "README.md";

/// A team's file.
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

        // Two clones may each have had a copy, before they were known to be one repository.
        let folder = Folder::of(writer.store(), location, &self.path)?;
        let mut others = folder.copies_of(store::id_of(&self.path).unwrap_or_default());
        others.retain(|other| other.id != current.note.id);
        for other in others {
            let file = writer.store().find(&other.id)?;
            writer.forget(&file)?;
        }
        Ok(current.note)
    }

    fn is_accepted(&self) -> bool {
        self.accepted
            .as_ref()
            .is_some_and(|copy| copy.metadata.team == self.note.metadata.team)
    }
}

/// A folder of a team's files, and the way to their copies.
struct Folder<'a> {
    store: &'a Store,
    location: &'a Location,
    path: PathBuf,
    /// It is a team folder, whose notes apply in every project.
    is_global: bool,
    /// The ids in the store that have the mark.
    marked_ids: Vec<String>,
}

/// Returns the notes of the repository and of the team folders that can be read, and an error for
/// each other file.
pub fn shared(paths: &Paths, location: &Location) -> (Vec<Shared>, Vec<anyhow::Error>) {
    let mut all_folders = match folders(paths) {
        Ok(team_folders) => team_folders,
        Err(error) => return (Vec::new(), vec![error]),
    };
    let own = location.top().join(TEAM_FOLDER);
    if !all_folders.contains(&own) {
        all_folders.insert(0, own);
    }

    let store = Store::new(paths);
    let mut found = Vec::new();
    let mut errors = Vec::new();
    for folder in all_folders {
        let mut files: Vec<PathBuf> = store::note_files(&folder).into_iter().flatten().collect();
        files.retain(|file| !file.ends_with(README));
        files.sort();

        let folder = match files.first().map(|file| Folder::of(&store, location, file)) {
            Some(Ok(folder)) => folder,
            Some(Err(error)) => return (found, vec![error]),
            None => continue,
        };
        for path in files {
            match folder.read(&path) {
                Ok(shared) => found.push(shared),
                Err(error) => errors.push(error),
            }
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

/// The team's file behind an accepted copy. It is in this checkout if that is of the copy's
/// repository.
pub fn file_of(copy: &Note, here: &Location) -> Option<PathBuf> {
    let team = copy.metadata.team.as_ref()?;
    if team.file.is_absolute() {
        return Some(team.file.clone());
    }
    let folder = here.top_of(Some(copy.project.as_ref()?)).join(TEAM_FOLDER);
    if folder.is_symlink() {
        return None;
    }
    Some(folder.join(team.file.file_name()?))
}

fn read(store: &Store, location: &Location, path: &Path) -> Result<Shared> {
    Folder::of(store, location, path)?.read(path)
}

impl<'a> Folder<'a> {
    /// Returns the folder that holds the file.
    fn of(store: &'a Store, location: &'a Location, file: &Path) -> Result<Self> {
        let path = file.parent().unwrap_or(file).to_owned();
        let files = store.files()?;
        let ids = files.iter().filter_map(|file| store::id_of(file));
        let marked_ids = ids.filter(|id| id.contains(PROJECT_MARK));

        Ok(Self {
            store,
            location,
            is_global: folders(store.paths())?.contains(&path),
            path,
            marked_ids: marked_ids.map(str::to_owned).collect(),
        })
    }

    fn read(&self, path: &Path) -> Result<Shared> {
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

        let file = if self.is_global {
            path
        } else {
            path.strip_prefix(&self.path)?
        };
        let team = Team {
            file: file.to_owned(),
            hash: team_hash(&text),
        };
        let accepted = self.copies_of(&theirs.id).pop();
        let mut note = self.copy_of(theirs, team).tidied()?;
        if let Some(copy) = accepted.as_ref().filter(|_| !self.is_global) {
            note.project = copy.project.clone();
        }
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
    fn copy_of(&self, theirs: Note, team: Team) -> Note {
        let local = |id: &String| self.local_id(id);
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
            taught_cues: theirs.taught_cues,
            at_end: theirs.at_end,
            repeat: theirs.repeat,
            triggers: theirs.triggers,
            project: (!self.is_global).then(|| self.location.project.clone()),
            created: theirs.created,
            metadata,
            extra: theirs.extra,
        }
    }

    /// A copy has its file's id, unless another note has that.
    fn local_id(&self, shared_id: &str) -> String {
        if let Some(copy) = self.copies_of(shared_id).pop() {
            return copy.id;
        }

        let origin = if self.is_global {
            &self.path
        } else {
            &self.location.project
        };
        let hash = format!("{:016x}", fingerprint(&[&origin.to_string_lossy()]));
        let mut id = shared_id.to_owned();
        if self.store.existing(&id).is_some() {
            id = format!("{shared_id}{PROJECT_MARK}{}", &hash[..PROJECT_DIGITS]);
        }
        // A repository that was at this path before may have left a copy with that id too.
        while self.store.existing(&id).is_some() {
            id.push('x');
        }
        id
    }

    /// Finds the copies of one of this folder's files, in whichever clone they were accepted.
    fn copies_of(&self, shared_id: &str) -> Vec<Note> {
        let marked_start = format!("{shared_id}{PROJECT_MARK}");
        let marked = self
            .marked_ids
            .iter()
            .filter(|id| id.starts_with(&marked_start));
        let ids = [shared_id].into_iter().chain(marked.map(String::as_str));

        let files = ids.filter_map(|id| self.store.existing(id));
        let notes = files.filter_map(|file| store::read(&file).ok());
        notes
            .filter(|note| self.has_file_of(note, shared_id))
            .collect()
    }

    fn has_file_of(&self, note: &Note, shared_id: &str) -> bool {
        let Some(team) = &note.metadata.team else {
            return false;
        };
        let is_here = note
            .project
            .as_ref()
            .is_none_or(|own| self.location.is_project(own));
        let file = self.location.top().join(TEAM_FOLDER).join(&team.file);
        is_here && file.parent() == Some(&self.path) && store::id_of(&file) == Some(shared_id)
    }
}

fn stays_inside(anchor: &Path) -> bool {
    anchor
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
}

fn unmarked_id(local_id: &str) -> &str {
    local_id.split(PROJECT_MARK).next().unwrap_or(local_id)
}
