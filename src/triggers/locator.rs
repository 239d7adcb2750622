//! Finds the projects of the folders that a call reaches into, each folder's only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_base::paths::Paths;
use oncue_notes::project::Location;

use crate::files::MOST_FOLDERS;

/// Beyond so many folders, a project is known by its path alone, which takes less time.
const MOST_RECOGNISED: usize = 2 * MOST_FOLDERS;

#[derive(Default)]
pub struct Locator<'a> {
    /// Without a home, a project is known by its path alone.
    pub paths: Option<&'a Paths>,
    found: RefCell<HashMap<PathBuf, Location>>,
}

impl Locator<'_> {
    pub fn locate(&self, folder: &Path) -> Location {
        let mut found = self.found.borrow_mut();
        let paths = self.paths.filter(|_| found.len() < MOST_RECOGNISED);
        let find = || match paths {
            Some(paths) => Location::find(paths, folder),
            None => Location::of(folder),
        };
        found.entry(folder.to_owned()).or_insert_with(find).clone()
    }
}
