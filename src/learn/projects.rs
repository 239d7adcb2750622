//! Which of the projects that conversations began in are the current one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_notes::project::Location;
use oncue_notes::repository;

pub struct CurrentProject<'a> {
    here: &'a Location,
    /// Each answer is kept, since it may take git to give it.
    answers: HashMap<PathBuf, bool>,
}

impl<'a> CurrentProject<'a> {
    pub fn new(here: &'a Location) -> Self {
        Self {
            here,
            answers: HashMap::new(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.here.project
    }

    /// Returns whether the project is this one, another clone of it, or a path that it has left.
    pub fn is(&mut self, project: &Path) -> bool {
        let here = self.here;
        // The location knows only the clones that oncue has seen, and a new user has none of those.
        let decide = || {
            here.is_project(project)
                || is_former_path(project, &here.project)
                || repository::are_clones(project, &here.project)
        };
        *self.answers.entry(project.into()).or_insert_with(decide)
    }
}

/// Of a folder that is gone, only the name is left to go by.
fn is_former_path(former: &Path, project: &Path) -> bool {
    former.file_name() == project.file_name() && project.join(".git").exists() && !former.exists()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use oncue_notes::project::resolve;

    use super::*;

    fn clone_of(origin: &str, folder: PathBuf) -> PathBuf {
        std::fs::create_dir_all(&folder).unwrap();
        for arguments in [&["init"][..], &["remote", "add", "origin", origin]] {
            let mut git = Command::new("git");
            git.current_dir(&folder).args(arguments).output().unwrap();
        }
        folder
    }

    #[test]
    fn a_second_clone_and_a_former_path_count_though_no_note_names_them() {
        let folder = tempfile::tempdir().unwrap();
        let top = resolve(folder.path());
        let shop = clone_of("https://example.com/shop.git", top.join("shop"));
        let second = clone_of("git@example.com:shop.git", top.join("second"));
        let namesake = clone_of("https://example.com/other.git", top.join("other/shop"));

        let here = Location::of(&shop);
        let mut current = CurrentProject::new(&here);
        assert!(current.is(&second));
        assert!(current.is(&top.join("gone/shop")));
        assert!(!current.is(&namesake));
        assert!(!current.is(&top.join("gone/blog")));
    }
}
