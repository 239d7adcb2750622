//! Lists the Markdown files under a folder, apart from those in places that hold no rules.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder};
use oncue_notes::project::{Location, resolve};

use crate::format::lower_case_name;
use crate::{origin, plugins};

const MAX_FOLDER_DEPTH: usize = 8;
const SKIPPED_FOLDERS: [&str; 7] = [
    ".git",
    ".oncue",
    "node_modules",
    "target",
    "archive",
    "vendor",
    ".venv",
];
/// The last of these covers `.cursorrules` and `.windsurfrules`.
const MARKDOWN_ENDINGS: [&str; 4] = [".md", ".mdc", ".markdown", "rules"];

#[derive(Default)]
pub struct Walk {
    pub files: Vec<PathBuf>,
    /// These name the folders that could not be read.
    pub warnings: Vec<String>,
    /// The time ran out, so files may be missing.
    pub is_cut_short: bool,
}

impl Walk {
    /// `root` is an absolute path, and may be a file.
    pub fn of(root: &Path, until: Option<Instant>) -> Result<Self> {
        let mut walk = Self::default();
        if root.is_dir() {
            walk.add_folder(root, until)?;
        } else if root.is_file() {
            walk.files.push(root.to_owned());
        }
        Ok(walk)
    }

    fn add_folder(&mut self, root: &Path, until: Option<Instant>) -> Result<()> {
        let boundary = boundary(root);
        let heeds_git = origin::tool_folder(&any_file_in(root)).is_none();
        let entries = WalkBuilder::new(root)
            .standard_filters(heeds_git)
            .hidden(false)
            .overrides(never_ignored(root)?)
            .follow_links(true)
            .max_depth(Some(MAX_FOLDER_DEPTH))
            .filter_entry(move |entry| !is_skipped(entry, boundary.as_deref()))
            .build();

        for entry in entries {
            if until.is_some_and(|until| Instant::now() >= until) {
                self.is_cut_short = true;
                break;
            }
            let path = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    self.warnings.push(error.to_string());
                    continue;
                }
            };

            if has_markdown_name(&path) && path.is_file() {
                self.files.push(path);
            } else if plugins::is_plugins_folder(&path) {
                for skills in plugins::enabled_skills(&path) {
                    self.add_folder(&skills, until)?;
                }
            }
        }
        Ok(())
    }
}

pub fn has_markdown_name(path: &Path) -> bool {
    let name = lower_case_name(path);
    MARKDOWN_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Returns the folder that no symbolic link may lead out of. The user's own files have none, since
/// they are often links into a repository of dotfiles.
pub fn boundary(root: &Path) -> Option<PathBuf> {
    let is_folder = root.is_dir();
    let file = if is_folder {
        any_file_in(root)
    } else {
        root.to_owned()
    };
    if origin::applies_everywhere(&file) {
        return None;
    }

    let location = Location::of(origin::governed_folder(&file));
    (is_folder || location.checkout.is_some()).then(|| location.top().to_owned())
}

pub fn leads_out(path: &Path, boundary: Option<&Path>) -> bool {
    boundary.is_some_and(|boundary| !resolve(path).starts_with(boundary))
}

fn any_file_in(folder: &Path) -> PathBuf {
    folder.join("any.md")
}

/// People keep their own rules out of git, as with CLAUDE.local.md or `.cursor`, and agents still
/// load those. So git's patterns count only for other folders.
fn never_ignored(root: &Path) -> Result<Override> {
    let mut globs = OverrideBuilder::new(root);
    globs.case_insensitive(true)?;
    for ending in MARKDOWN_ENDINGS {
        globs.add(&format!("*{ending}"))?;
    }
    for name in origin::tool_folder_names() {
        globs.add(name)?;
    }
    Ok(globs.build()?)
}

fn is_skipped(entry: &DirEntry, boundary: Option<&Path>) -> bool {
    if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
        return false;
    }
    let folder = entry.path();
    let is_worktree = || folder.join(".git").is_file() && is_linked_worktree(folder);

    SKIPPED_FOLDERS.iter().any(|name| folder.ends_with(name))
        || folder.parent().is_some_and(plugins::is_plugins_folder)
        || (entry.path_is_symlink() && leads_out(folder, boundary))
        || is_worktree()
}

/// A worktree has the rules of another branch, which would count for the same project.
fn is_linked_worktree(folder: &Path) -> bool {
    let location = Location::of(folder);
    location.project != location.top()
}
