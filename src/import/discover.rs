//! Reads the Markdown files of an import: those under a folder, and those that they link to.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_notes::project::{located, resolve};
use oncue_notes::repository::Relocation;

use crate::format::lower_case_name;
use crate::links::LinkContext;
use crate::source::SourceFile;
use crate::walk::{self, Walk};
use crate::{Scope, loader, record};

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
    /// Those of the files with errors that could at least be opened.
    pub(crate) invalid: Vec<InvalidFile>,
    /// This leads from the files' paths to the clone in which they were read, if that is another.
    other_clone: Option<Relocation>,
}

pub(crate) struct InvalidFile {
    pub path: PathBuf,
    /// A file that is not text has none.
    pub text_hash: Option<u64>,
    pub problem: String,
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
            invalid: Vec::new(),
            other_clone: None,
        };
        discovery.read_files(walk.files);
        discovery.is_complete &= discovery.errors.is_empty();

        loader::mark_loaded(&mut discovery.sources);
        discovery
    }

    /// Makes files that were read in another clone stand for those that were imported.
    /// `to_clone` leads from the imported ones to them.
    pub(crate) fn read_in(&mut self, to_clone: &Relocation) {
        let back = to_clone.reversed();
        let back = slice::from_ref(&back);

        Relocation::apply(back, &mut self.root);
        for file in &mut self.invalid {
            Relocation::apply(back, &mut file.path);
        }
        for source in &mut self.sources {
            for path in source.project.iter_mut().chain([&mut source.path]) {
                Relocation::apply(back, path);
            }
            for parsed in &mut source.notes {
                Relocation::apply_to_note(back, &mut parsed.note);
            }
        }
        self.other_clone = Some(to_clone.clone());
    }

    /// Where the file with this path was looked for.
    pub(crate) fn place_of(&self, path: &Path) -> PathBuf {
        let elsewhere = self.other_clone.as_ref().and_then(|clone| clone.of(path));
        elsewhere.unwrap_or_else(|| path.to_owned())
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
                    self.invalid.extend(InvalidFile::of(&file, &error));
                    self.errors.push(error);
                }
            }
            done.insert(real_path);
        }
    }
}

impl InvalidFile {
    fn of(path: &Path, error: &anyhow::Error) -> Option<Self> {
        let can_be_opened = path.is_file() && File::open(path).is_ok();
        can_be_opened.then(|| Self {
            path: path.to_owned(),
            text_hash: files::read_text(path)
                .ok()
                .as_deref()
                .map(record::text_hash),
            problem: format!("{error:#}"),
        })
    }
}

pub fn turn_of(file: &Path) -> Turn {
    if INDEX_NAMES.contains(&lower_case_name(file).as_str()) {
        Turn::Index
    } else {
        Turn::Other
    }
}
