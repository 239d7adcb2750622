//! What several commands' arguments share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oncue_notes::project::Location;

/// Free text may start with a dash, but a lone flag in its place is a typo or a missing value.
pub fn free_text(text: &str) -> Result<String> {
    let is_flag_letter = |letter: char| letter.is_ascii_lowercase() || letter == '-';
    let is_flag = text
        .strip_prefix("--")
        .is_some_and(|name| name.chars().all(is_flag_letter));
    ensure!(
        !is_flag && text != "-",
        "that looks like a flag, where text was expected"
    );
    Ok(text.to_owned())
}

/// The project that a folder from the command line belongs to.
pub fn project_of(folder: &Path) -> Result<PathBuf> {
    let folder = folder
        .canonicalize()
        .with_context(|| format!("cannot find the project {}", folder.display()))?;
    ensure!(
        folder.is_dir(),
        "the project {} is not a folder",
        folder.display()
    );
    ensure!(
        folder.to_str().is_some(),
        "the project's path {} is not UTF-8",
        folder.display()
    );
    Location::of(&folder)
        .project_for_notes()
        .context("give --project a project's folder, or use --global for every project")
}
