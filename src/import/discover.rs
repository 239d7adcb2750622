//! Finds the Markdown files of an import: those under a folder, and those that they link to.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_notes::project::located;
use walkdir::{DirEntry, WalkDir};

use crate::Scope;
use crate::format::lower_case_name;
use crate::links::LinkContext;
use crate::source::SourceFile;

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
/// Files of these names usually list or include others.
const INDEX_NAMES: [&str; 3] = ["spine.md", "memory.md", "claude.md"];

#[derive(Default)]
pub struct Discovery {
    pub sources: Vec<SourceFile>,
    /// Each error stands for a file that could not be read.
    pub errors: Vec<anyhow::Error>,
    /// These name links to missing files, and doubtful frontmatter.
    pub warnings: Vec<String>,
}

/// Indexes are read first, since they hold the blurbs of the files that they list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Index,
    Other,
}

/// Reads one file, or each file under a folder that some agent would read, and what those link to.
pub fn discover(path: &Path, scope: &Scope) -> Result<Discovery> {
    ensure!(
        path.exists(),
        "cannot read {}: there is no such file or folder",
        path.display()
    );
    let path = located(path)?;

    let mut queue = BTreeMap::new();
    for file in markdown_files(&path) {
        let context = LinkContext {
            is_named: file == path,
            ..LinkContext::default()
        };
        queue.insert((turn_of(&file), file), context);
    }

    let mut discovery = Discovery::default();
    let mut done = HashSet::new();
    while let Some(((_, file), context)) = queue.pop_first() {
        let real_path = file.canonicalize()?;
        if done.contains(&real_path) {
            continue;
        }

        match SourceFile::read(&file, &context, scope, &mut discovery.warnings) {
            Ok(Some(source)) => {
                for link in &source.links {
                    queue.insert((Turn::Other, link.target.clone()), link.context.clone());
                }
                discovery.sources.push(source);
            }
            // No agent would read the file, but a later one may still link to it.
            Ok(None) => continue,
            Err(error) => {
                let error = error.context(format!("{}, line 1", file.display()));
                discovery.errors.push(error);
            }
        }
        done.insert(real_path);
    }

    ensure!(
        !discovery.sources.is_empty() || !discovery.errors.is_empty(),
        "{} has no memory or rule file that oncue knows; name a Markdown file to import it anyway",
        path.display()
    );
    Ok(discovery)
}

pub fn has_markdown_name(path: &Path) -> bool {
    let name = lower_case_name(path);
    MARKDOWN_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn markdown_files(path: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(path)
        .follow_links(true)
        .max_depth(MAX_FOLDER_DEPTH)
        .into_iter()
        .filter_entry(|entry| !is_skipped(entry))
        .flatten()
        .map(DirEntry::into_path)
        .filter(|file| file.is_file() && has_markdown_name(file))
}

/// The folder that the user named is never skipped.
fn is_skipped(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    entry.depth() > 0 && SKIPPED_FOLDERS.iter().any(|&skipped| name == skipped)
}

fn turn_of(file: &Path) -> Turn {
    if INDEX_NAMES.contains(&lower_case_name(file).as_str()) {
        Turn::Index
    } else {
        Turn::Other
    }
}
