//! Which project a folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::note::Note;

/// No longer path can be opened. A path from an event is cut to this, since resolving it takes a
/// system call for each folder.
pub const LONGEST_PATH: usize = 4096;

/// Where an event happens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Location {
    folder: PathBuf,
    /// The git repository's main checkout, which its worktrees share. Outside git it is the folder.
    pub project: PathBuf,
    /// The top of the git checkout or worktree that the folder is in.
    pub checkout: Option<PathBuf>,
}

impl Location {
    /// The folder need not exist.
    pub fn of(folder: &Path) -> Self {
        let folder = resolve(folder);
        let checkout = folder
            .ancestors()
            .find(|ancestor| ancestor.join(".git").exists());
        let project = match checkout {
            Some(top) => main_checkout(top).unwrap_or_else(|| top.to_owned()),
            None => folder.clone(),
        };
        Self {
            checkout: checkout.map(Path::to_owned),
            folder,
            project,
        }
    }

    /// The location of the current folder.
    pub fn here() -> Result<Self> {
        let folder = std::env::current_dir().context("cannot find the current folder")?;
        Ok(Self::of(&folder))
    }

    pub fn name(&self) -> String {
        self.project
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn admits(&self, note: &Note) -> bool {
        self.is_in(note.project.as_deref())
    }

    /// Whether this is inside the folder `scope`. Everything is inside None.
    pub fn is_in(&self, scope: Option<&Path>) -> bool {
        scope.is_none_or(|scope| self.project.starts_with(scope) || self.folder.starts_with(scope))
    }

    /// The checkout's top, or outside git the folder itself.
    pub fn top(&self) -> &Path {
        self.checkout.as_ref().unwrap_or(&self.folder)
    }

    /// Where a project's files are: in this worktree, if it is one of that project's.
    pub fn top_of<'a>(&'a self, project: Option<&'a Path>) -> &'a Path {
        project
            .filter(|project| *project != self.project)
            .unwrap_or(self.top())
    }

    /// What a relative glob may start from.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.checkout.iter().chain([&self.folder])
    }
}

/// The path with the symlinks in its existing part resolved.
pub fn resolve(path: &Path) -> PathBuf {
    for start in path.ancestors() {
        if let Ok(resolved) = fs::canonicalize(start)
            && let Ok(rest) = path.strip_prefix(start)
        {
            return resolved.components().chain(rest.components()).collect();
        }
    }
    path.to_owned()
}

/// Makes a path absolute. A file that is a link, as CLAUDE.md often is, keeps its own name.
pub fn located(path: &Path) -> Result<PathBuf> {
    let path =
        std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => Ok(resolve(folder).join(name)),
        _ => Ok(resolve(&path)),
    }
}

/// Finds the main checkout of a linked worktree, whose `.git` is a file that points into it.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(worktree.join(".git")).ok()?;
    let git_folder = worktree.join(pointer.strip_prefix("gitdir:")?.trim());

    let common_pointer = fs::read_to_string(git_folder.join("commondir")).ok()?;
    let common = fs::canonicalize(git_folder.join(common_pointer.trim())).ok()?;
    if common.ends_with(".git") {
        Some(common.parent()?.to_owned())
    } else {
        // A bare repository has no checkout of its own.
        Some(common)
    }
}
