//! The folder in which an agent keeps the user's own settings and instructions.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Where this is set, the default folders for data follow it.
pub(crate) const DATA_VARIABLE: &str = "XDG_DATA_HOME";

#[derive(Debug)]
pub struct UserFolder {
    /// The name of the agent's folder in a project, such as `.tool`.
    pub name: &'static str,
    /// The usual path of the user's folder within the home folder.
    pub in_home: &'static str,
    pub moved_by: FolderVariable,
}

/// The environment variable with which a user moves an agent's folder.
#[derive(Debug)]
pub enum FolderVariable {
    /// The variable names the folder itself.
    Folder(&'static str),
    /// The variable names the folder's parent.
    Parent(&'static str),
}

impl UserFolder {
    pub fn path(&self) -> Result<PathBuf> {
        match self.moved_path() {
            Some(path) => Ok(path),
            None => Ok(home_folder()?.join(self.in_home)),
        }
    }

    /// Returns the folder only if the user has moved it.
    pub fn moved_path(&self) -> Option<PathBuf> {
        match self.moved_by {
            FolderVariable::Folder(name) => path_variable(name),
            FolderVariable::Parent(name) => {
                let own_name = Path::new(self.in_home).file_name()?;
                Some(path_variable(name)?.join(own_name))
            }
        }
    }
}

pub(crate) fn home_folder() -> Result<PathBuf> {
    env::home_dir().context("cannot find the home folder: set HOME")
}

/// Returns the folder in which programs keep the user's data.
pub(crate) fn data_folder() -> Result<PathBuf> {
    match path_variable(DATA_VARIABLE) {
        Some(folder) => Ok(folder),
        None => Ok(home_folder()?.join(".local/share")),
    }
}

/// An empty variable counts as unset.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}
