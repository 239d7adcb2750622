//! Reads the Markdown files of an import: those under a folder, and those that they link to.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_notes::project::{located, resolve};

use crate::format::lower_case_name;
use crate::links::LinkContext;
use crate::source::SourceFile;
use crate::walk::{self, Walk};
use crate::{Scope, loader};

/// Files of these names usually list or include others.
const INDEX_NAMES: [&str; 3] = ["spine.md", "memory.md", "claude.md"];

pub struct Discovery {
    /// The file or folder that the user named.
    pub(crate) root: PathBuf,
    pub(crate) scope: Scope,
    /// A file that is not among the sources is none. This is false if something was not read.
    pub(crate) is_complete: bool,
    pub sources: Vec<SourceFile>,
    /// Each error stands for a file that could not be read.
    pub errors: Vec<anyhow::Error>,
    /// These name links that are not followed, and doubtful frontmatter.
    pub warnings: Vec<String>,
}

/// Indexes are read first, since they hold the blurbs of the files that they list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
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
    let root = located(path)?;
    ensure!(
        !walk::leads_out(&root, walk::boundary(&root).as_deref()),
        "{} is a link out of its repository: name the file that it leads to, if you want that",
        root.display()
    );
    Ok(Discovery::read(&root, Walk::of(&root, None)?, scope))
}

impl Discovery {
    pub(crate) fn read(root: &Path, walk: Walk, scope: &Scope) -> Self {
        let mut discovery = Self {
            root: root.to_owned(),
            scope: scope.clone(),
            is_complete: !walk.is_cut_short && root.exists(),
            sources: Vec::new(),
            errors: Vec::new(),
            warnings: walk.warnings,
        };
        discovery.read_files(walk.files);
        discovery.is_complete &= discovery.errors.is_empty();

        loader::mark_loaded(&mut discovery.sources);
        discovery
    }

    fn read_files(&mut self, files: Vec<PathBuf>) {
        let mut queue = BTreeMap::new();
        for file in files {
            let context = LinkContext {
                is_named: file == self.root,
                ..LinkContext::default()
            };
            queue.insert((turn_of(&file), file), context);
        }

        let boundary = walk::boundary(&self.root);
        let mut done = HashSet::new();
        while let Some(((_, file), context)) = queue.pop_first() {
            let real_path = resolve(&file);
            if done.contains(&real_path) {
                continue;
            }
            if walk::leads_out(&file, boundary.as_deref()) {
                let name = file.display();
                let warning = format!("{name} is a link out of its project, and is left out");
                self.warnings.push(warning);
                continue;
            }

            match SourceFile::read(&file, &context, &self.scope, &mut self.warnings) {
                Ok(Some(source)) => {
                    for link in &source.links {
                        queue.insert((Turn::Other, link.target.clone()), link.context.clone());
                    }
                    self.sources.push(source);
                }
                // No agent would read the file, but a later one may still link to it.
                Ok(None) => continue,
                Err(error) => {
                    let error = error.context(format!("{}, line 1", file.display()));
                    self.errors.push(error);
                }
            }
            done.insert(real_path);
        }
    }
}

pub fn turn_of(file: &Path) -> Turn {
    if INDEX_NAMES.contains(&lower_case_name(file).as_str()) {
        Turn::Index
    } else {
        Turn::Other
    }
}
