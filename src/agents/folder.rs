//! The folder in which an agent keeps the user's own settings and instructions.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Debug)]
pub struct UserFolder {
    /// The folder's usual path within the home folder, such as `.tool`.
    pub name: &'static str,
    pub moved_by: FolderVariable,
}

/// The environment variable with which a user moves an agent's folder.
#[derive(Debug)]
pub enum FolderVariable {
    /// The variable names the folder itself.
    Folder(&'static str),
    /// The variable names the folder's parent, in place of the home folder.
    Parent(&'static str),
}

impl UserFolder {
    pub fn path(&self) -> Result<PathBuf> {
        match self.moved_path() {
            Some(path) => Ok(path),
            None => Ok(home_folder()?.join(self.name)),
        }
    }

    /// Returns the folder only if the user has moved it.
    pub fn moved_path(&self) -> Option<PathBuf> {
        match self.moved_by {
            FolderVariable::Folder(name) => path_variable(name),
            FolderVariable::Parent(name) => Some(path_variable(name)?.join(self.name)),
        }
    }
}

pub(crate) fn home_folder() -> Result<PathBuf> {
    env::home_dir().context("cannot find the home folder: set HOME")
}

/// An empty variable counts as unset.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}
