//! All that a hook needs to know of the store, in one small file, so that it need not read notes.
//!
//! The writer renews this cache. So does any reader who finds that the notes' folder, or a note
//! with triggers, has been changed by hand.

mod catalog;
mod checked;
mod guards;
mod outputs;
mod renewal;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use oncue_base::files::{FileStamp, stamp};
use oncue_base::paths::Paths;
use serde::{Deserialize, Serialize};

use catalog::Catalog;
pub(crate) use renewal::Renewal;

use crate::eligibility::{Audience, Corrections, Exclusion};
use crate::note::{Note, TextKey, Triggers};
use crate::project::Location;
use crate::store::{self, StampedFile, Store};
use crate::topics::{self, Topic};

/// A store of more notes than this is large: work on a few of its notes should not read them all.
const MOST_NOTES_OF_SMALL_STORE: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
pub struct TriggerCache {
    /// The stamp of the notes' folder. It is None if some files are still to be read.
    folder: Option<FileStamp>,
    /// The digest of all files at the last refresh. It is None if some have not been read by one.
    digest: Option<u64>,
    pub rules: Vec<Rule>,
    /// Whether time ran out before every note was read, so that some rules may be missing.
    #[serde(skip)]
    pub is_incomplete: bool,
    /// Whether any note may need the models.
    pub has_conditions: bool,
    /// The number of files in the store.
    pub notes: usize,
    /// The topics are as of the last refresh.
    project_topics: Vec<ProjectTopics>,
    /// The topics go stale at this time, when a note expires.
    next_expiry: Option<Timestamp>,
}

/// A note that has triggers, is for the end of a turn, repeats, replaces another, or is a team's.
/// Its text stays in its file.
#[derive(Serialize, Deserialize)]
pub struct Rule {
    file: String,
    stamp: FileStamp,
    pub project: Option<PathBuf>,
    pub triggers: Triggers,
    is_judged_guard: bool,
    at_end: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeating: Option<Repeating>,
    replaces: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) team_file: Option<PathBuf>,
}

/// What a hook needs to know of a note that repeats.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Repeating {
    pub key: TextKey,
    pub has_condition: bool,
}

#[derive(Serialize, Deserialize)]
struct ProjectTopics {
    /// This is None for the global notes.
    project: Option<PathBuf>,
    topics: Vec<Topic>,
}

impl TriggerCache {
    /// Reads the cache, and refreshes it if it is stale.
    pub fn load(paths: &Paths, until: Option<Instant>) -> Self {
        Self::if_fresh(paths).unwrap_or_else(|| Self::refresh(paths, until))
    }

    /// Reads as many changed files as it can `until` then. The next call goes on from there.
    ///
    /// While a writer is at work, the result is not saved. It could lack a change that came within
    /// one tick of the folder's clock, and would then replace the writer's cache and look fresh.
    pub fn refresh(paths: &Paths, until: Option<Instant>) -> Self {
        let lock = File::open(paths.write_lock());
        let is_writer_at_work = lock
            .as_ref()
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)));

        let Some(cache) = Self::from_notes(paths, until) else {
            return Self::default();
        };
        if !is_writer_at_work {
            cache.save(paths);
        }
        cache
    }

    /// Returns None if the notes' folder cannot be read.
    fn from_notes(paths: &Paths, until: Option<Instant>) -> Option<Self> {
        // The stamp is taken first, so that a change during the refresh leaves the cache stale.
        let folder_stamp = stamp(&paths.notes())?;
        let files = Store::new(paths).stamped_files().ok()?;
        let notes = files.len();
        let digest = digest_of(&files);

        // A team note's topics also depend on whether the checkout has its file.
        if let Some(cache) = Self::if_fresh(paths)
            && cache.digest == Some(digest)
            && cache.rules.iter().all(|rule| rule.team_file.is_none())
        {
            return Some(cache);
        }

        let catalog = Catalog::update(paths, files, until);
        let mut cache = Self {
            folder: catalog.is_complete.then_some(folder_stamp),
            digest: catalog.is_complete.then_some(digest),
            rules: Vec::new(),
            is_incomplete: !catalog.is_complete,
            has_conditions: !catalog.is_complete,
            notes,
            next_expiry: catalog.next_expiry(Timestamp::now()),
            project_topics: catalog.topics(),
        };
        for (file, summary) in &catalog.summaries {
            cache.rules.extend(summary.rule(file));
            cache.has_conditions |= summary.has_condition;
        }
        if cache.is_incomplete {
            cache.add_listed_guards(paths);
        }
        cache.rules.sort_by(|a, b| a.file.cmp(&b.file));
        Some(cache)
    }

    fn save(&self, paths: &Paths) {
        self.list_guards(paths);
        self.record_outputs(paths);
        checked::write(&paths.trigger_cache(), self);

        // No hook would start a daemon, so none would drop the forgotten notes from its index.
        if self.notes == 0 || !self.has_conditions {
            std::fs::remove_file(paths.saved_index()).ok();
        }
    }

    /// Refreshes the cache if it lacks a rule for one of these notes. Only the daemon's watcher
    /// sees a note gain its first trigger by an edit in place.
    pub fn notice<'a>(paths: &Paths, changed: impl Iterator<Item = &'a Note>) {
        let ruled = changed.filter(|note| {
            note.repeat || needs_rule(&note.triggers, note.at_end, &note.metadata.replaces)
        });
        let wanted: HashSet<&str> = ruled.map(|note| note.id.as_str()).collect();
        if wanted.is_empty() {
            return;
        }

        let rules = Self::load(paths, None).rules;
        let cached = rules
            .iter()
            .filter_map(|rule| store::id_of(rule.file.as_ref()));
        if !wanted.is_subset(&cached.collect()) {
            Self::refresh(paths, None);
        }
    }

    /// Returns what goes out for a rule's note, which is itself or its correction.
    pub fn resolve(
        &self,
        paths: &Paths,
        note: Note,
        audience: &Audience,
    ) -> Result<Note, Exclusion> {
        let mut unread: Vec<&Rule> = self
            .rules
            .iter()
            .filter(|rule| !rule.replaces.is_empty())
            .collect();
        let mut corrections = Corrections::default();

        let mut ids = vec![note.id.clone()];
        while let Some(id) = ids.pop() {
            let correcting = unread.extract_if(.., |rule| rule.replaces.contains(&id));
            for correction in correcting.filter_map(|rule| rule.note(paths)) {
                corrections.add(&correction);
                ids.push(correction.id);
            }
        }
        audience.resolve(note, &corrections)
    }

    pub fn is_of_large_store(&self) -> bool {
        self.notes > MOST_NOTES_OF_SMALL_STORE
    }

    /// Whether any note that applies at the location is for the end of a turn.
    pub fn has_at_end(&self, location: &Location) -> bool {
        let applies = |rule: &Rule| rule.at_end && location.is_in(rule.project.as_deref());
        self.rules.iter().any(applies)
    }

    /// Whether the models may find that a call at the location breaks a guard. `unlocked` has the
    /// ids of the notes whose triggers the call matches.
    pub fn has_judged_guard(&self, location: &Location, unlocked: &HashSet<String>) -> bool {
        let is_unlocked = |rule: &Rule| {
            !rule.triggers.narrows()
                || store::id_of(rule.file.as_ref()).is_some_and(|id| unlocked.contains(id))
        };
        self.rules.iter().any(|rule| {
            rule.is_judged_guard && is_unlocked(rule) && location.may_admit(rule.project.as_deref())
        })
    }

    /// The main topics of the notes that are in force at the location.
    pub fn topics(&self, location: &Location) -> Vec<Topic> {
        let applies = |scoped: &&ProjectTopics| location.is_in(scoped.project.as_deref());
        let applicable = self.project_topics.iter().filter(applies);
        topics::merge(applicable.flat_map(|scoped| &scoped.topics))
    }

    /// The projects that had notes at the last refresh.
    pub(crate) fn projects(&self) -> impl Iterator<Item = &Path> {
        let scoped = self.project_topics.iter();
        scoped.filter_map(|scoped| scoped.project.as_deref())
    }

    /// Reads the cache, unless it is missing or stale.
    pub fn if_fresh(paths: &Paths) -> Option<Self> {
        let cache: Self = checked::read(&paths.trigger_cache())?;
        let folder = paths.notes();

        let is_unchanged = |rule: &Rule| stamp(&folder.join(&rule.file)) == Some(rule.stamp);
        let is_fresh = cache.folder == Some(stamp(&folder)?)
            && cache.next_expiry.is_none_or(|end| Timestamp::now() < end)
            && cache.rules.iter().all(is_unchanged);
        is_fresh.then_some(cache)
    }
}

impl Rule {
    /// The name of the note's file, which tells one rule from another.
    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn note(&self, paths: &Paths) -> Option<Note> {
        store::read(&paths.notes().join(&self.file)).ok()
    }
}

/// Hashes the files' names and stamps, in any order. Another build may get another hash.
fn digest_of(files: &[StampedFile]) -> u64 {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let hash_of = |file: &StampedFile| hasher.hash_one((&file.name, file.stamp));
    files.iter().map(hash_of).fold(0, u64::wrapping_add)
}

fn needs_rule(triggers: &Triggers, at_end: bool, replaces: &[String]) -> bool {
    *triggers != Triggers::default() || at_end || !replaces.is_empty()
}
