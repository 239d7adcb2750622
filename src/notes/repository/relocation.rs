//! Rewrites the paths in a note whose project has another place.

use std::path::{Path, PathBuf};

use crate::note::Note;

/// What was at or under one path is now at or under another.
#[derive(Clone, Debug)]
pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
    /// What is at or under these paths stays.
    pub except: Vec<PathBuf>,
    /// The new place is not the old folder under another name, so it may lack untracked files.
    pub is_other_clone: bool,
}

impl Relocation {
    /// Leads from one clone of a repository to another, or from one home to another.
    pub fn to_other_clone(from: &Path, to: &Path) -> Self {
        Self {
            from: from.to_owned(),
            to: to.to_owned(),
            except: Vec::new(),
            is_other_clone: true,
        }
    }

    pub fn reversed(&self) -> Self {
        Self::to_other_clone(&self.to, &self.from)
    }

    /// Returns None for a path that is not affected.
    pub fn of(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.from).ok()?;
        let stays = self.except.iter().any(|nested| path.starts_with(nested));
        (!stays).then(|| self.to.components().chain(rest.components()).collect())
    }

    /// Rewrites a path by the first of the relocations that affects it.
    pub fn apply(relocations: &[Self], path: &mut PathBuf) {
        if let Some(moved) = relocations.iter().find_map(|one| one.of(path)) {
            *path = moved;
        }
    }

    /// Rewrites each absolute path in the note. Its id stays, and so its feedback does.
    pub fn apply_to_note(relocations: &[Self], note: &mut Note) {
        let metadata = &mut note.metadata;
        let mut paths = Vec::from_iter(&mut note.project);
        paths.extend(&mut metadata.anchor);
        paths.extend(&mut metadata.source);
        if let Some(loaded) = &mut metadata.loaded {
            paths.extend(&mut loaded.within);
            paths.extend(loaded.also.iter_mut().flat_map(|other| &mut other.within));
        }
        paths.extend(metadata.team.as_mut().map(|team| &mut team.file));

        for path in paths {
            Self::apply(relocations, path);
        }
    }
}
