//! Where a source lives: which project its notes belong to, and which agent reads it without being asked.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::formats::lower_case_name;
use oncue_notes::note::Loaded;
use oncue_notes::project::{Location, resolve};

/// Claude Code loads only so much of a MEMORY.md.
pub const LOADED_LINES: usize = 200;
pub const LOADED_BYTES: usize = 25_000;

/// None for a file of the user's own, in a hidden folder of their home, which applies everywhere.
pub fn project_of(source: &Path) -> Result<Option<PathBuf>> {
    if let Some(slug) = memory_slug(source) {
        let here = Some(Location::of(&std::env::current_dir()?).project)
            .filter(|project| slug_of(project) == slug);
        let found = here.or_else(|| folder_with_slug(Path::new("/"), &slug));
        return found.map(Some).with_context(|| {
            format!(
                "cannot tell whose memory {} is: give --project or --global",
                source.display()
            )
        });
    }
    let folder = folder_of(source);
    let is_users = std::env::home_dir().is_some_and(|home| resolve(&home) == folder)
        || source.starts_with("/etc");
    let moved = ["CLAUDE_CONFIG_DIR", "CODEX_HOME"]
        .iter()
        .filter_map(std::env::var_os)
        .filter(|folder| !folder.is_empty());
    Ok((!is_users
        && moved
            .into_iter()
            .all(|moved| !source.starts_with(resolve(moved.as_ref()))))
    .then(|| Location::of(folder).project))
}

/// The folder that it is for: the one above `.claude`, `.cursor` and their like, or else its own.
fn folder_of(source: &Path) -> &Path {
    const TOOLS: [&str; 11] = [
        ".claude",
        ".aura-distill",
        ".codex",
        ".gemini",
        ".cursor",
        ".github",
        ".openhands",
        ".agents",
        ".windsurf",
        ".devin",
        ".kiro",
    ];
    let own = source.parent().unwrap_or(source);
    let is_tools = |folder: &&Path| {
        TOOLS
            .iter()
            .any(|tool| lower_case_name(folder).starts_with(tool))
    };
    own.ancestors()
        .take_while(|folder| !folder.join(".git").exists() || is_tools(folder))
        .find(is_tools)
        .and_then(Path::parent)
        .unwrap_or(own)
}

/// Its `line` is left empty.
pub fn loader_of(source: &Path) -> Option<Loaded> {
    let is_claudes_rule = source.to_string_lossy().contains("/.claude/rules/");
    let by = match source.file_name()?.to_str()? {
        "CLAUDE.md" | "CLAUDE.local.md" => "claude",
        "MEMORY.md" if memory_slug(source).is_some() => "claude",
        _ if is_claudes_rule => "claude",
        "AGENTS.md" => "codex",
        "GEMINI.md" => "gemini",
        _ => return None,
    };
    // Codex reads only the files from the top down to its own folder, where the others load one once they work beside it.
    let is_nested = by == "codex" && Location::of(folder_of(source)).top() != folder_of(source);
    let within = project_of(source).ok()?.map(|project| {
        if is_nested {
            folder_of(source).to_owned()
        } else {
            project
        }
    });
    Some(Loaded {
        by: by.into(),
        within,
        line: String::new(),
    })
}

/// The SLUG of `projects/SLUG/memory/FILE`.
fn memory_slug(source: &Path) -> Option<String> {
    let memory = source
        .parent()
        .filter(|folder| folder.ends_with("memory"))?;
    let slug = memory.parent().filter(|slug| {
        slug.parent()
            .is_some_and(|folder| folder.ends_with("projects"))
    })?;
    Some(slug.file_name()?.to_str()?.to_owned()).filter(|slug| slug.starts_with('-'))
}

fn slug_of(folder: &Path) -> String {
    folder
        .to_string_lossy()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")
}

/// A slug has lost its punctuation, so only the folders that exist can say what it was.
fn folder_with_slug(start: &Path, slug: &str) -> Option<PathBuf> {
    let mut folders = fs::read_dir(start)
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    folders.find_map(|folder| match slug.strip_prefix(&slug_of(&folder))? {
        "" if folder.is_dir() => Some(resolve(&folder)),
        rest if rest.starts_with('-') => folder_with_slug(&folder, slug),
        _ => None,
    })
}
