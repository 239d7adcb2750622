//! What a file's path tells: which project its notes belong to, and which agent loads it by itself.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use oncue_agents::Agent;
use oncue_agents::autoload::{NestedFiles, memory_slug};
use oncue_base::text::head;
use oncue_notes::project::{Location, resolve};

use crate::format::{Format, lower_case_name};

/// These are the hidden folders of the tools that oncue imports from, but has no hooks in.
const OTHER_TOOLS_FOLDERS: [&str; 8] = [
    ".aura-distill",
    ".cursor",
    ".github",
    ".openhands",
    ".agents",
    ".windsurf",
    ".devin",
    ".kiro",
];

/// Where the notes of an import apply.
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

/// An agent that loads a file by itself.
#[derive(Clone)]
pub struct Loader {
    pub agent: Agent,
    /// The folder in which the agent must work to load the file. Without one it always does.
    pub within: Option<PathBuf>,
}

impl Loader {
    pub fn of(file: &Path) -> Option<Self> {
        let agent = Agent::that_loads(file)?;
        let mut within = project_of(file).ok()?;

        let folder = governed_folder(file);
        if within.is_some()
            && agent.autoload().nested_files == NestedFiles::AtStart
            && Location::of(folder).top() != folder
        {
            within = Some(folder.to_owned());
        }
        Some(Self { agent, within })
    }

    /// Returns the number of the last line of a file that the agent loads.
    pub fn last_line(&self, text: &str, format: Format) -> usize {
        match &self.agent.autoload().memory_index {
            Some(index) if format == Format::FlatMemory => {
                let lines_that_fit = head(text, index.max_bytes).lines().count();
                lines_that_fit.min(index.max_lines)
            }
            _ => usize::MAX,
        }
    }
}

/// Returns None for a file that applies in every project.
pub fn project_of(file: &Path) -> Result<Option<PathBuf>> {
    if let Some(slug) = memory_slug(file) {
        let project = project_with_slug(slug)?.with_context(|| {
            format!(
                "cannot tell whose memory {} is: give --project or --global",
                file.display()
            )
        })?;
        return Ok(Some(project));
    }

    if applies_everywhere(file) {
        return Ok(None);
    }
    Ok(Some(Location::of(governed_folder(file)).project))
}

/// Returns true for the machine's files, and for the user's own, which are in the home folder or in
/// an agent's folder that the user has moved.
fn applies_everywhere(file: &Path) -> bool {
    let is_in_home = env::home_dir().is_some_and(|home| resolve(&home) == governed_folder(file));
    let is_in_moved_folder = Agent::ALL
        .into_iter()
        .filter_map(|agent| agent.folder().moved_path())
        .any(|folder| file.starts_with(resolve(&folder)));

    is_in_home || is_in_moved_folder || file.starts_with("/etc")
}

/// Returns the folder that a file is about. That is the parent of the tool's folder that holds the
/// file, if there is one within the repository, and otherwise the file's own folder.
fn governed_folder(file: &Path) -> &Path {
    let own = file.parent().unwrap_or(file);
    for folder in own.ancestors() {
        if is_tool_folder(folder) {
            return folder.parent().unwrap_or(own);
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    own
}

fn is_tool_folder(folder: &Path) -> bool {
    let name = lower_case_name(folder);
    let agents_folders = Agent::ALL.into_iter().map(|agent| agent.folder().name);
    let mut known = agents_folders.chain(OTHER_TOOLS_FOLDERS);
    known.any(|tool| name.starts_with(tool))
}

/// A slug has lost its path's punctuation, so only the folders that exist can say what that was.
/// The current project is tried first.
fn project_with_slug(slug: &str) -> Result<Option<PathBuf>> {
    let current = Location::of(&env::current_dir()?).project;
    if slug_of(&current) == slug {
        return Ok(Some(current));
    }
    Ok(find_slug_under(Path::new("/"), slug))
}

fn find_slug_under(parent: &Path, slug: &str) -> Option<PathBuf> {
    for entry in fs::read_dir(parent).ok()?.flatten() {
        let folder = entry.path();
        let Some(rest) = slug.strip_prefix(&slug_of(&folder)) else {
            continue;
        };

        if rest.is_empty() && folder.is_dir() {
            return Some(resolve(&folder));
        }
        if rest.starts_with('-')
            && let Some(found) = find_slug_under(&folder, slug)
        {
            return Some(found);
        }
    }
    None
}

fn slug_of(folder: &Path) -> String {
    let is_punctuation = |character: char| !character.is_ascii_alphanumeric();
    folder.to_string_lossy().replace(is_punctuation, "-")
}
