//! The files that one call touches, and the projects that they are in.
//!
//! The disk is asked what a wildcard stands for, what a removed folder holds and where a link
//! leads, but only so often. Beyond that, a file is known by its written path alone.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use oncue_notes::project::{Location, resolve};

use crate::glob::{self, Roots};
use crate::locator::Locator;
use crate::path::checkouts_of;
use crate::shell::{NamedFile, Reach};

/// So many folders are resolved and placed in their projects.
pub const MOST_FOLDERS: usize = 200;
/// So many entries of folders are listed, for all wildcards and removals together.
const MOST_ENTRIES: usize = 2000;
const WILDCARDS: [char; 3] = ['*', '?', '['];

pub struct Files {
    files: Vec<File>,
}

struct File {
    path: PathBuf,
    reach: Reach,
    /// This is None once too many folders have been looked at.
    folder: Option<Rc<Folder>>,
}

struct Folder {
    path: PathBuf,
    location: OnceCell<Location>,
    checkouts: OnceCell<Vec<PathBuf>>,
}

/// Asks the disk, within the limits.
struct Survey {
    folders: HashMap<PathBuf, Rc<Folder>>,
    entries_left: usize,
}

impl Files {
    pub fn new(named: Vec<NamedFile>) -> Self {
        let mut survey = Survey {
            folders: HashMap::new(),
            entries_left: MOST_ENTRIES,
        };
        let mut seen = HashSet::new();
        let mut files = Vec::new();
        for NamedFile { path, reach } in named.iter().filter(|file| seen.insert(*file)) {
            for path in survey.readings(path) {
                let file = survey.file(&path, *reach);
                if *reach == Reach::AllWithin {
                    files.extend(survey.contents(&file));
                }
                files.push(file);
            }
        }
        Self { files }
    }

    /// Returns where a note of this project applies, if one of its globs selects a file.
    pub fn find(
        &self,
        globs: &[String],
        project: Option<&Path>,
        here: &Location,
        locator: &Locator,
    ) -> Option<Location> {
        let applies_here = here.may_admit(project);
        for file in &self.files {
            if applies_here && file.is_selected(globs, &file.roots_from(here, project)) {
                return Some(here.clone());
            }
            if let Some(project) = project
                && let Some(location) = file.find_from_outside(globs, project, locator)
            {
                return Some(location.clone());
            }
        }
        None
    }
}

impl File {
    fn is_selected(&self, globs: &[String], roots: &Roots) -> bool {
        glob::is_selected(globs, &self.path, roots)
            || (self.reach == Reach::AllWithin && glob::is_within(globs, &self.path, roots))
    }

    /// A project's globs start in that project. A global note's start in any checkout too.
    fn roots_from<'a>(&'a self, here: &'a Location, project: Option<&'a Path>) -> Roots<'a> {
        let mut roots = Roots::at(here);
        if let Some(project) = project {
            roots.folders.push(project);
            roots.is_confined = true;
        } else if let Some(folder) = &self.folder {
            roots
                .folders
                .extend(folder.checkouts().iter().map(PathBuf::as_path));
        }
        roots
    }

    /// Matches the globs in the file's own project, wherever the agent stands.
    fn find_from_outside(
        &self,
        globs: &[String],
        project: &Path,
        locator: &Locator,
    ) -> Option<&Location> {
        let folder = self.folder.as_ref()?;
        let location = folder.location.get_or_init(|| locator.locate(&folder.path));
        if !location.may_admit(Some(project)) {
            return None;
        }

        let roots = Roots {
            folders: vec![location.top_of(Some(project))],
            is_confined: true,
        };
        self.is_selected(globs, &roots).then_some(location)
    }
}

impl Folder {
    fn checkouts(&self) -> &[PathBuf] {
        self.checkouts
            .get_or_init(|| checkouts_of(&self.path).map(Path::to_owned).collect())
    }
}

impl Survey {
    /// Resolves only the file's folder, so that a file that is a symbolic link keeps its own name.
    fn file(&mut self, path: &Path, reach: Reach) -> File {
        let folder = path.parent().and_then(|parent| self.folder(parent));
        let path = match (&folder, path.file_name()) {
            (Some(folder), Some(name)) => folder.path.join(name),
            _ => path.to_owned(),
        };
        File {
            path,
            reach,
            folder,
        }
    }

    fn folder(&mut self, path: &Path) -> Option<Rc<Folder>> {
        if self.folders.len() < MOST_FOLDERS && !self.folders.contains_key(path) {
            let folder = Folder {
                path: resolve(path),
                location: OnceCell::new(),
                checkouts: OnceCell::new(),
            };
            self.folders.insert(path.to_owned(), folder.into());
        }
        self.folders.get(path).cloned()
    }

    /// Returns the path as it is written, and what its wildcards may stand for.
    fn readings(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut readings = vec![path.to_owned()];
        if !path.to_string_lossy().contains(WILDCARDS) {
            return readings;
        }

        // A star may stand for nothing, so `.env*` names `.env` whatever the disk holds.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(stem) = name
            .strip_suffix('*')
            .filter(|stem| !matches!(*stem, "" | "." | ".."))
        {
            readings.push(path.with_file_name(stem));
        }

        let mut expanded = vec![PathBuf::new()];
        for name in path {
            if !name.to_string_lossy().contains(WILDCARDS) {
                for start in &mut expanded {
                    start.push(name);
                }
                continue;
            }
            let entries = expanded.iter().flat_map(|start| self.list(start));
            let matching = entries.filter(|entry| {
                glob::shell_matches(
                    name.as_encoded_bytes(),
                    entry.file_name().as_encoded_bytes(),
                )
            });
            expanded = matching.map(|entry| entry.path()).collect();
        }
        readings.extend(expanded);
        readings
    }

    /// Returns what is in a folder, the nearest first. Git's own folder is not looked into.
    fn contents(&mut self, top: &File) -> Vec<File> {
        let mut files = Vec::new();
        let mut unlisted = VecDeque::from([top.path.clone()]);
        if self.entries_left == 0 || top.path.is_symlink() {
            return files;
        }

        let folder = self.folder(&top.path);
        while let Some(path) = unlisted.pop_front() {
            for entry in self.list(&path) {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
                {
                    unlisted.push_back(entry.path());
                }
                files.push(File {
                    path: entry.path(),
                    reach: Reach::Itself,
                    folder: folder.clone(),
                });
            }
        }
        files
    }

    fn list(&mut self, folder: &Path) -> Vec<fs::DirEntry> {
        if self.entries_left == 0 {
            return Vec::new();
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries: Vec<_> = entries.take(self.entries_left).collect();
        self.entries_left -= entries.len().max(1);
        entries
    }
}

#[cfg(test)]
mod tests;
