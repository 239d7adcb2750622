//! The stored list of the clones that oncue has seen, and which of them are one repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_base::files::{self, FileStamp};
use oncue_base::paths::Paths;
use oncue_base::version;
use serde::{Deserialize, Serialize};

use super::git::{FolderId, GitFolder};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Registry {
    format: u64,
    pub(super) clones: Vec<KnownClone>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownClone {
    pub id: FolderId,
    /// Where it was last seen.
    pub path: PathBuf,
    /// The values of a note's `project` that stand for this clone, and for no other. Once its notes
    /// have followed it, that is its path alone.
    pub projects: Vec<PathBuf>,
    /// The hash of its `origin`.
    pub remote: Option<String>,
    pub origin: Option<Origin>,
    /// The commit that it was last seen at.
    pub head: Option<String>,
    /// Without this, the clone is due to be identified as if it were new.
    pub config_stamp: Option<FileStamp>,
    pub head_stamp: Option<FileStamp>,
}

/// What a clone was made from. Clones that lead back to one origin are one repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    /// This is the hash of a remote on the network, or of a bare repository's path.
    Server(String),
    Clone(FolderId),
}

impl Registry {
    pub fn load(paths: &Paths) -> Result<Self> {
        let file = paths.repositories();
        if !file.exists() {
            return Ok(Self::default());
        }
        version::read_json(&file)
            .with_context(|| format!("broken list of repositories {}", file.display()))
    }

    /// Changes the stored list under its own lock, which is never held while notes are written. A
    /// broken list is begun anew.
    pub(super) fn change<T>(paths: &Paths, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let lock = files::open_private(&paths.repositories_lock())?;
        lock.lock()
            .context("cannot lock the list of repositories")?;

        let before = version::readable_or_broken(Self::load(paths))?;
        let mut registry = before.clone().unwrap_or_default();
        let outcome = change(&mut registry);

        if before.as_ref() != Some(&registry) {
            registry.format = version::FORMAT;
            files::replace(&paths.repositories(), &serde_json::to_vec(&registry)?)?;
        }
        Ok(outcome)
    }

    pub(super) fn with_id(&self, id: &FolderId) -> Option<&KnownClone> {
        self.clones.iter().find(|clone| clone.id == *id)
    }

    /// The clone that notes with this `project` belong to.
    pub(super) fn owner_of(&self, project: &Path) -> Option<&KnownClone> {
        let owns = |clone: &&KnownClone| clone.projects.iter().any(|own| own == project);
        self.clones.iter().find(owns)
    }

    /// Follows a clone's origins to their end, which stands for its repository.
    pub(super) fn repository_of(&self, id: &FolderId) -> Origin {
        let mut chain = vec![id];
        let mut last = id;
        loop {
            match self.with_id(last).and_then(|clone| clone.origin.as_ref()) {
                None => return Origin::Clone(last.clone()),
                Some(server @ Origin::Server(_)) => return server.clone(),
                Some(Origin::Clone(next)) => last = next,
            }

            // Clones that are each other's origin must all arrive at the same one.
            if let Some(start) = chain.iter().position(|earlier| *earlier == last) {
                let least = chain[start..].iter().copied().min().unwrap_or(last);
                return Origin::Clone(least.clone());
            }
            chain.push(last);
        }
    }

    /// All the known clones of a repository.
    pub(super) fn clones_of(&self, repository: Origin) -> impl Iterator<Item = &KnownClone> {
        let is_of_it = move |clone: &&KnownClone| self.repository_of(&clone.id) == repository;
        self.clones.iter().filter(is_of_it)
    }
}

impl KnownClone {
    pub fn new(id: FolderId, path: PathBuf) -> Self {
        Self {
            id,
            path,
            projects: Vec::new(),
            remote: None,
            origin: None,
            head: None,
            config_stamp: None,
            head_stamp: None,
        }
    }

    /// Its git folder, if that is still where it was last seen.
    pub fn git_folder(&self) -> Option<GitFolder> {
        GitFolder::of(&self.path).filter(|git| git.id == self.id)
    }

    pub fn is_present(&self) -> bool {
        self.git_folder().is_some()
    }

    /// Whether the folder's place and remotes are as they were recorded.
    pub fn is_current(&self, git: &GitFolder) -> bool {
        self.path == git.project && self.config_stamp == Some(git.config_stamp())
    }
}
