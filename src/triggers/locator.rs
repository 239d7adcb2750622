//! Finds the projects of the folders that a call reaches into, each folder's only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_base::paths::Paths;
use oncue_notes::project::Location;

#[derive(Default)]
pub struct Locator<'a> {
    /// Without a home, a project is known by its path alone.
    pub paths: Option<&'a Paths>,
    found: RefCell<HashMap<PathBuf, Location>>,
}

impl Locator<'_> {
    pub fn locate(&self, folder: &Path) -> Location {
        let find = || match self.paths {
            Some(paths) => Location::find(paths, folder),
            None => Location::of(folder),
        };
        let mut found = self.found.borrow_mut();
        found.entry(folder.to_owned()).or_insert_with(find).clone()
    }
}
