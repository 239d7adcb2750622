//! Which project a folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::note::Note;

/// No longer path can be opened. One from an event is cut to this, since resolving it takes a call for each folder.
pub const LONGEST_PATH: usize = 4096;

/// Where an event happens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Location {
    folder: PathBuf,
    /// The git repository's main checkout, which its worktrees share; or else the folder itself.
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
        let project = checkout.map_or_else(
            || folder.clone(),
            |top| main_checkout(top).unwrap_or_else(|| top.to_owned()),
        );
        Self {
            checkout: checkout.map(Path::to_owned),
            folder,
            project,
        }
    }

    /// Of the current folder.
    pub fn here() -> Result<Self> {
        Ok(Self::of(
            &std::env::current_dir().context("cannot find the current folder")?,
        ))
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

    /// No scope is everywhere.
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
    let resolved = path.ancestors().find_map(|start| {
        let rest = path.strip_prefix(start).ok()?;
        Some(
            fs::canonicalize(start)
                .ok()?
                .components()
                .chain(rest.components())
                .collect(),
        )
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

/// Absolute, and still under its own name if it is a link: CLAUDE.md often is.
pub fn located(path: &Path) -> Result<PathBuf> {
    let path =
        std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))?;
    let parts = path
        .parent()
        .zip(path.file_name())
        .filter(|_| !path.is_dir());
    Ok(parts.map_or_else(
        || resolve(&path),
        |(folder, name)| resolve(folder).join(name),
    ))
}

/// For a linked worktree, whose `.git` is a file that points into the main repository.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(worktree.join(".git")).ok()?;
    let own = worktree.join(pointer.strip_prefix("gitdir:")?.trim());
    let common =
        fs::canonicalize(own.join(fs::read_to_string(own.join("commondir")).ok()?.trim())).ok()?;
    Some(if common.ends_with(".git") {
        common.parent()?.to_owned()
    } else {
        common
    })
}
