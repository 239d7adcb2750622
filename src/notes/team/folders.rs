//! The team folders: folders of shared notes that the user has chosen to apply in every project.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Context, Result, ensure};
use oncue_base::paths::Paths;
use oncue_base::{files, version};
use serde::{Deserialize, Serialize};

use crate::eligibility::TEAM_FOLDER;
use crate::project::located;
use crate::repository::Relocation;
use crate::writer::Writer;

#[derive(Serialize, Deserialize)]
struct List {
    format: u64,
    folders: Vec<PathBuf>,
}

pub fn folders(paths: &Paths) -> Result<Vec<PathBuf>> {
    let file = paths.team_folders();
    if !file.exists() {
        return Ok(Vec::new());
    }
    let list: List = version::read_json(&file)
        .with_context(|| format!("broken list of team folders {}", file.display()))?;
    Ok(list.folders)
}

/// Returns the folder that a user means by a path. The top of a repository stands for its `.oncue`,
/// where `write --team` puts notes.
pub fn folder_at(path: &Path) -> Result<PathBuf> {
    let folder = located(path)?;
    let inner = folder.join(TEAM_FOLDER);
    if inner.is_dir() {
        Ok(inner)
    } else {
        Ok(folder)
    }
}

/// Makes the folder's notes wait for `trust` in every project.
pub fn add_folder(writer: &Writer, folder: PathBuf) -> Result<()> {
    ensure!(
        folder.is_absolute(),
        "{} is no whole path",
        folder.display()
    );
    let mut all = folders(writer.paths())?;
    if !all.contains(&folder) {
        all.push(folder);
    }
    save(writer, all)
}

/// Stops using a folder, which need not be there any more. Returns how many notes that forgets.
pub fn remove_folder(writer: &mut Writer, path: &Path) -> Result<usize> {
    let named = located(path)?;
    let is_named = |folder: &Path| folder == named || folder == named.join(TEAM_FOLDER);
    let mut all = folders(writer.paths())?;
    ensure!(
        all.iter().any(|folder| is_named(folder)),
        "{} is no team folder: `oncue status` lists them",
        named.display()
    );

    let mut forgotten = 0;
    for note in writer.store().list()?.notes {
        let folder = note
            .metadata
            .team
            .as_ref()
            .and_then(|team| team.file.parent());
        if folder.is_some_and(is_named) {
            let file = writer.store().find(&note.id)?;
            writer.forget(&file)?;
            forgotten += 1;
        }
    }

    all.retain(|folder| !is_named(folder));
    save(writer, all)?;
    Ok(forgotten)
}

pub fn relocate_folders(writer: &Writer, relocation: &Relocation) -> Result<()> {
    let before = folders(writer.paths())?;
    let mut all = Vec::new();
    for mut folder in before.clone() {
        Relocation::apply(slice::from_ref(relocation), &mut folder);
        if !all.contains(&folder) {
            all.push(folder);
        }
    }

    if all == before {
        return Ok(());
    }
    save(writer, all)
}

fn save(writer: &Writer, folders: Vec<PathBuf>) -> Result<()> {
    let list = List {
        format: version::FORMAT,
        folders,
    };
    files::replace(&writer.paths().team_folders(), &serde_json::to_vec(&list)?)
}
