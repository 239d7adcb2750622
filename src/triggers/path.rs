//! Makes absolute paths of the names that commands and tools give.

use std::env;
use std::path::{Component, Path, PathBuf};

use oncue_base::text::head;
use oncue_notes::project::{LONGEST_PATH, resolve};

/// Returns the absolute path of a file. Only its folder is resolved, so that a file that is a
/// symbolic link keeps its own name.
pub fn absolute(file: &str, cwd: &Path) -> PathBuf {
    let path = joined(file, cwd);
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => path,
    }
}

/// Returns the absolute path of a file without asking the disk.
pub fn joined(file: &str, cwd: &Path) -> PathBuf {
    let file = head(file, LONGEST_PATH);
    let is_in_home = file == "~" || file.starts_with("~/");
    let whole = if is_in_home && let Some(home) = env::home_dir() {
        home.join(file[1..].trim_start_matches('/'))
    } else if cwd.as_os_str().len() > LONGEST_PATH && !file.starts_with('/') {
        // No file has such a path, and a script must not make it grow further.
        return cwd.to_owned();
    } else {
        cwd.join(file)
    };

    let mut path = PathBuf::new();
    for component in whole.components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    path
}

/// Returns the tops of the git checkouts that the folder is in, from the innermost outwards.
pub fn checkouts_of(folder: &Path) -> impl Iterator<Item = &Path> {
    folder.ancestors().filter(|top| top.join(".git").exists())
}

/// Returns the top of the folder's checkout, or outside git the folder itself.
pub fn checkout_of(folder: &Path) -> &Path {
    checkouts_of(folder).next().unwrap_or(folder)
}
