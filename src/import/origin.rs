//! What a file's path tells: which project its notes belong to, and where its globs start.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use oncue_agents::Agent;
use oncue_agents::autoload::memory_slug;
use oncue_base::files;
use oncue_notes::project::{Location, resolve};

use crate::format::lower_case_name;

/// Gemini keeps what is private to a project in `.gemini/tmp/NAME`, and names the project here.
pub const PROJECT_ROOT_FILE: &str = ".project_root";
const PRIVATE_PROJECTS_FOLDER: &str = ".gemini/tmp";
const GLOB_SYNTAX: [char; 8] = ['*', '?', '[', ']', '{', '}', '!', '\\'];

/// These are the hidden folders of the tools that oncue imports from, but has no hooks in.
const OTHER_TOOLS_FOLDERS: [&str; 11] = [
    ".aura-distill",
    ".clinerules",
    ".continue",
    ".roo",
    ".cursor",
    ".github",
    ".openhands",
    ".agents",
    ".windsurf",
    ".devin",
    ".kiro",
];

/// Where the notes of an import apply.
#[derive(Clone)]
pub enum Scope {
    /// Each note applies where its source does, or where an earlier import of that was told to.
    FromSource,
    Global,
    Project(PathBuf),
}

impl Scope {
    pub(crate) fn is_chosen(&self) -> bool {
        !matches!(self, Self::FromSource)
    }

    pub(crate) fn chosen_project(&self) -> Option<PathBuf> {
        match self {
            Self::Project(project) => Some(project.clone()),
            Self::FromSource | Self::Global => None,
        }
    }
}

/// Returns None for a file that applies in every project.
pub fn project_of(file: &Path) -> Result<Option<PathBuf>> {
    let unknown = || {
        format!(
            "cannot tell whose memory {} is: give --project or --global",
            file.display()
        )
    };
    if let Some(slug) = memory_slug(file) {
        return project_with_slug(slug).with_context(unknown).map(Some);
    }
    if let Some(folder) = private_folder(file) {
        let root = files::read_text(&folder.join(PROJECT_ROOT_FILE)).with_context(unknown)?;
        return Ok(Some(Location::of(Path::new(root.trim())).project));
    }

    if applies_everywhere(file) {
        return Ok(None);
    }
    Ok(Some(Location::of(governed_folder(file)).project))
}

/// The globs of a package's rule start from that package, and a note's start from the checkout.
pub fn rebase_globs(file: &Path, globs: &mut [String]) {
    if globs.is_empty() || tool_folder(file).is_none() || applies_everywhere(file) {
        return;
    }
    let folder = governed_folder(file);
    let package = folder.strip_prefix(Location::of(folder).top());
    let package = package.unwrap_or(Path::new("")).to_string_lossy();
    if package.is_empty() {
        return;
    }

    let mut prefix = String::new();
    for character in package.chars().chain(['/']) {
        if GLOB_SYNTAX.contains(&character) {
            prefix.push('\\');
        }
        prefix.push(character);
    }
    for glob in globs {
        *glob = with_prefix(&prefix, glob);
    }
}

fn with_prefix(prefix: &str, glob: &str) -> String {
    if let Some(excluded) = glob.strip_prefix('!') {
        format!("!{}", with_prefix(prefix, excluded.trim_start_matches('!')))
    } else if glob.starts_with(prefix) || glob.starts_with("~/") {
        glob.to_owned()
    } else if glob.trim_end_matches('/').contains('/') {
        let relative = glob.trim_start_matches("./").trim_start_matches('/');
        format!("{prefix}{relative}")
    } else {
        format!("{prefix}**/{glob}")
    }
}

fn private_folder(file: &Path) -> Option<&Path> {
    let is_private = |parent: &Path| parent.ends_with(PRIVATE_PROJECTS_FOLDER);
    let mut folders = file.ancestors().skip(1);
    folders.find(|folder| folder.parent().is_some_and(is_private))
}

/// Returns true for the machine's files, and for the user's own. Those are in the home folder, in a
/// hidden folder of it that is no repository, or in an agent's folder that the user has moved.
pub fn applies_everywhere(file: &Path) -> bool {
    let is_in_home = env::home_dir().is_some_and(|home| {
        let home = resolve(&home);
        home == governed_folder(file) || is_in_hidden_folder(file, &home)
    });
    let is_in_moved_folder = Agent::ALL
        .into_iter()
        .filter_map(|agent| agent.folder().moved_path())
        .any(|folder| file.starts_with(resolve(&folder)));

    is_in_home || is_in_moved_folder || file.starts_with("/etc")
}

fn is_in_hidden_folder(file: &Path, home: &Path) -> bool {
    let Ok(relative) = file.strip_prefix(home) else {
        return false;
    };
    let mut folders = file.ancestors().take_while(|&folder| folder != home);
    relative.to_string_lossy().starts_with('.')
        && !folders.any(|folder| folder.join(".git").exists())
}

/// Returns the folder that a file is about. That is the parent of the tool's folder that holds the
/// file, if there is one within the repository, and otherwise the file's own folder.
pub fn governed_folder(file: &Path) -> &Path {
    let inner = tool_folder(file).unwrap_or(file);
    inner.parent().unwrap_or(inner)
}

/// Returns the tool's folder that holds the file, if there is one within the repository.
pub fn tool_folder(file: &Path) -> Option<&Path> {
    for folder in file.ancestors().skip(1) {
        let name = lower_case_name(folder);
        if tool_folder_names().any(|tool| is_named_after(&name, tool)) {
            return Some(folder);
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    None
}

/// A tool's folder may have a longer name, such as `.clinerules-code` or `.claude.work`.
fn is_named_after(name: &str, tool: &str) -> bool {
    let rest = name.strip_prefix(tool);
    rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
}

pub fn tool_folder_names() -> impl Iterator<Item = &'static str> {
    let agents_folders = Agent::ALL.into_iter().map(|agent| agent.folder().name);
    agents_folders.chain(OTHER_TOOLS_FOLDERS)
}

/// A slug has lost its path's punctuation, so only the folders that exist can say what that was.
/// The current project is tried first.
fn project_with_slug(slug: &str) -> Result<PathBuf> {
    let current = Location::of(&env::current_dir()?).project;
    if slug_of(&current) == slug {
        return Ok(current);
    }

    let mut folders = folders_with_slug(Path::new("/"), slug);
    folders.sort();
    folders.dedup();
    match folders.as_slice() {
        [] => bail!("no folder fits its name"),
        [only] => Ok(only.clone()),
        [one, other, ..] => bail!("both {} and {} fit", one.display(), other.display()),
    }
}

fn folders_with_slug(parent: &Path, slug: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let folder = entry.path();
        let Some(rest) = slug.strip_prefix(&slug_of(&folder)) else {
            continue;
        };

        if rest.is_empty() && folder.is_dir() {
            found.push(resolve(&folder));
        } else if rest.starts_with('-') {
            found.extend(folders_with_slug(&folder, slug));
        }
    }
    found
}

pub fn slug_of(folder: &Path) -> String {
    let is_punctuation = |character: char| !character.is_ascii_alphanumeric();
    folder.to_string_lossy().replace(is_punctuation, "-")
}
