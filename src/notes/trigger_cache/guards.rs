//! A list of the guards' files, which is kept outside the cache. In a large store, one hook has no
//! time to make the whole cache again, but it can read these files.

use std::collections::HashSet;

use oncue_base::files::stamp;
use oncue_base::paths::Paths;

use super::catalog::Summary;
use super::{TriggerCache, checked};
use crate::store;

impl TriggerCache {
    /// Returns an incomplete cache that has only the rules of the listed guards.
    pub fn of_guards(paths: &Paths) -> Self {
        let mut cache = Self {
            has_conditions: true,
            is_incomplete: true,
            ..Self::default()
        };
        cache.add_listed_guards(paths);
        cache
    }

    /// Reads the listed files for which there is no rule yet.
    pub(super) fn add_listed_guards(&mut self, paths: &Paths) {
        let mut files: Vec<String> = checked::read(&paths.guards()).unwrap_or_default();
        let ruled: HashSet<&str> = self.rules.iter().map(|rule| rule.file()).collect();
        files.retain(|file| !ruled.contains(file.as_str()));

        for file in files {
            let path = paths.notes().join(&file);
            if let Some(file_stamp) = stamp(&path) {
                self.rules
                    .extend(Summary::read(&path, file_stamp).rule(&file));
            }
        }
    }

    /// Lists the guards and their corrections, unless the list is so already.
    pub(super) fn list_guards(&self, paths: &Paths) {
        let mut unlisted: Vec<_> = self.rules.iter().collect();
        let mut listed: Vec<_> = unlisted
            .extract_if(.., |rule| rule.triggers.guard)
            .collect();
        unlisted.retain(|rule| !rule.replaces.is_empty());

        let mut files = Vec::new();
        while let Some(rule) = listed.pop() {
            let id = store::id_of(rule.file.as_ref()).unwrap_or_default();
            listed.extend(
                unlisted.extract_if(.., |other| other.replaces.iter().any(|old| old == id)),
            );
            files.push(rule.file.clone());
        }
        files.sort();

        if checked::read::<Vec<String>>(&paths.guards()).unwrap_or_default() != files {
            checked::write(&paths.guards(), &files);
        }
    }
}
