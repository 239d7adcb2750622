//! Whether any note has a pattern for outputs. Most stores have none, and a hook after a call then
//! need not load the whole cache.

use oncue_base::files::{FileStamp, stamp};
use oncue_base::paths::Paths;

use super::{TriggerCache, checked};

impl TriggerCache {
    /// This is false only if the last refresh found no such pattern, and no note has come since.
    pub fn may_have_outputs(paths: &Paths) -> bool {
        let Some(folder) = stamp(&paths.notes()) else {
            return false;
        };
        let without_outputs: Option<FileStamp> = checked::read(&paths.no_outputs()).flatten();
        without_outputs != Some(folder)
    }

    /// Records the stamp of the notes' folder if no rule has such a pattern.
    pub(super) fn record_outputs(&self, paths: &Paths) {
        let has_none = self
            .rules
            .iter()
            .all(|rule| rule.triggers.outputs.is_empty());
        checked::write(&paths.no_outputs(), &self.folder.filter(|_| has_none));
    }
}
