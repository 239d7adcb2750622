//! The writer's part in keeping the trigger cache fresh.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_base::files::stamp;
use oncue_base::paths::Paths;

use super::TriggerCache;
use super::catalog::Summary;

/// Keeps the cache fresh across one writer's changes.
///
/// While files only come and go, and the writer alone touches the folder, the cache is patched at a
/// cost that does not grow with the store. So is that of a large store whose files are rewritten.
/// After anything else, it is refreshed.
pub(crate) struct Renewal<'a> {
    paths: &'a Paths,
    /// The cache from before the changes, with the folder's stamp from after the latest. It is
    /// None once patching would not do.
    patchable: Option<TriggerCache>,
    /// Each file that was touched, and whether it existed before.
    touched: HashMap<PathBuf, bool>,
    is_due: bool,
}

impl<'a> Renewal<'a> {
    pub fn begin(paths: &'a Paths) -> Self {
        Self {
            paths,
            patchable: TriggerCache::if_fresh(paths),
            touched: HashMap::new(),
            is_due: false,
        }
    }

    /// Whether anything has changed since the cache was last renewed.
    pub fn is_due(&self) -> bool {
        self.is_due
    }

    /// Runs a step that drafts, adds or removes the file. The step must be brief, because a file
    /// that is copied in by hand during it goes unnoticed until the next refresh.
    pub fn track<T>(&mut self, file: &Path, step: impl FnOnce() -> T) -> T {
        self.is_due = true;
        self.touched
            .entry(file.to_owned())
            .or_insert_with(|| file.exists());

        let folder = self.paths.notes();
        self.patchable
            .take_if(|cache| cache.folder != stamp(&folder));
        let result = step();
        if let Some(cache) = &mut self.patchable {
            cache.folder = stamp(&folder);
        }
        result
    }

    /// Runs a step that rewrites the file. A small store is then refreshed, topics and all.
    pub fn track_rewrite<T>(&mut self, file: &Path, step: impl FnOnce() -> T) -> T {
        self.patchable.take_if(|cache| !cache.is_of_large_store());
        self.track(file, step)
    }

    /// Announces a change that is not tracked.
    pub fn require_refresh(&mut self) {
        self.is_due = true;
        self.patchable = None;
    }

    pub fn finish(&mut self) -> TriggerCache {
        self.is_due = false;
        let folder_stamp = stamp(&self.paths.notes());
        let Some(mut cache) = self
            .patchable
            .take()
            .filter(|cache| cache.folder == folder_stamp)
        else {
            let cache = TriggerCache::from_notes(self.paths, None);
            if let Some(cache) = &cache {
                cache.save(self.paths);
            }
            return cache.unwrap_or_default();
        };

        for (path, existed) in self.touched.drain() {
            cache.digest = None;
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            cache.rules.retain(|rule| rule.file != file);
            cache.notes = cache.notes.saturating_sub(usize::from(existed));
            if let Some(file_stamp) = stamp(&path) {
                let summary = Summary::read(&path, file_stamp);
                cache.rules.extend(summary.rule(&file));
                cache.has_conditions |= summary.has_condition;
                cache.notes += 1;
            }
        }
        cache.save(self.paths);
        cache
    }
}
