//! All that a hook needs to know of the store, in one small file, so that it need not read the notes.
//!
//! It is a cache. Whoever finds that the notes' folder, or a note with triggers, has changed makes it again, from a
//! catalog that spares reading the files that have not.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::eligibility::{Audience, Corrections, Exclusion};
use crate::note::{Note, Triggers};
use crate::project::Location;
use crate::store::{self, Store};
use crate::topics::{self, Topic};
use oncue_base::files::{self, FileStamp, stamp};
use oncue_base::paths::Paths;

#[derive(Default, Serialize, Deserialize)]
pub struct TriggerCache {
    /// None if some files are still to be read.
    folder: Option<FileStamp>,
    pub rules: Vec<Rule>,
    /// Whether any note may need the models.
    pub has_conditions: bool,
    /// As of the last refresh, like the topics.
    pub notes: usize,
    /// For each project, and for None, the global notes'.
    topics: Vec<(Option<PathBuf>, Vec<Topic>)>,
}

/// A note that has triggers, or replaces another. Its text stays in its file.
#[derive(Serialize, Deserialize)]
pub struct Rule {
    file: String,
    stamp: FileStamp,
    pub project: Option<PathBuf>,
    pub triggers: Triggers,
    replaces: Vec<String>,
}

/// The catalog's entry for one file.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    stamp: FileStamp,
    project: Option<PathBuf>,
    triggers: Triggers,
    replaces: Vec<String>,
    /// A broken file counts as having one, since it may be mended in place.
    has_condition: bool,
    topic_words: Vec<String>,
}

impl Rule {
    pub fn note(&self, paths: &Paths) -> Option<Note> {
        store::read(&paths.notes().join(&self.file)).ok()
    }
}

impl Entry {
    fn of(path: &Path, stamp: FileStamp) -> Self {
        let Ok(note) = store::read(path) else {
            return Self {
                stamp,
                has_condition: true,
                ..Self::default()
            };
        };
        let (has_condition, topic_words) = (
            !note.when.is_empty(),
            if note.metadata.off.is_some() {
                Vec::new()
            } else {
                topics::words(&note)
            },
        );
        Self {
            stamp,
            project: note.project,
            triggers: note.triggers,
            replaces: note.metadata.replaces,
            has_condition,
            topic_words,
        }
    }

    fn rule(&self, file: &str) -> Option<Rule> {
        let (project, triggers, replaces) = (
            self.project.clone(),
            self.triggers.clone(),
            self.replaces.clone(),
        );
        let is_rule = triggers != Triggers::default() || !replaces.is_empty();
        is_rule.then(|| Rule {
            file: file.to_owned(),
            stamp: self.stamp,
            project,
            triggers,
            replaces,
        })
    }
}

impl TriggerCache {
    pub fn load(paths: &Paths, until: Option<Instant>) -> Self {
        Self::if_fresh(paths).unwrap_or_else(|| Self::refresh(paths, until))
    }

    fn if_fresh(paths: &Paths) -> Option<Self> {
        let (compiled, folder): (Self, _) = (read(&paths.compiled())?, paths.notes());
        let is_same = |rule: &Rule| stamp(&folder.join(&rule.file)) == Some(rule.stamp);
        (compiled.folder == Some(stamp(&folder)?) && compiled.rules.iter().all(is_same))
            .then_some(compiled)
    }

    /// Reads the files that changed, as many as it can `until` then. The next call goes on from there.
    pub fn refresh(paths: &Paths, until: Option<Instant>) -> Self {
        let mut compiled = Self {
            folder: stamp(&paths.notes()),
            ..Self::default()
        };
        let Ok(listed) = Store::new(paths)
            .files()
            .inspect(|listed| compiled.notes = listed.len())
        else {
            return compiled;
        };
        if compiled.folder.is_none() {
            return compiled;
        }
        let mut old: HashMap<String, Entry> = read(&paths.catalog()).unwrap_or_default();
        let (mut catalog, mut is_changed) = (HashMap::new(), false);
        for path in listed {
            let (Some(file), Some(stamp)) = (
                path.file_name().and_then(|name| name.to_str()),
                stamp(&path),
            ) else {
                continue;
            };
            let entry = match old.remove(file).filter(|entry| entry.stamp == stamp) {
                Some(entry) => entry,
                None if until.is_some_and(|until| Instant::now() > until) => {
                    (compiled.folder, compiled.has_conditions) = (None, true);
                    continue;
                }
                None => {
                    is_changed = true;
                    Entry::of(&path, stamp)
                }
            };
            compiled.rules.extend(entry.rule(file));
            compiled.has_conditions |= entry.has_condition;
            catalog.insert(file.to_owned(), entry);
        }
        let mut scopes: HashMap<&Option<PathBuf>, Vec<&[String]>> = HashMap::new();
        catalog.values().for_each(|entry| {
            scopes
                .entry(&entry.project)
                .or_default()
                .push(&entry.topic_words)
        });
        compiled.topics = scopes
            .into_iter()
            .map(|(scope, notes)| (scope.clone(), topics::index(&notes, topics::FEW)))
            .collect();
        if is_changed || !old.is_empty() {
            write(&paths.catalog(), &catalog);
        }
        write(&paths.compiled(), &compiled);
        compiled
    }

    /// For the daemon's watcher, which alone sees a note gain its first trigger by an edit in place.
    pub fn notice<'a>(paths: &Paths, changed: impl Iterator<Item = &'a Note>) {
        let mut triggered = changed
            .filter(|note| {
                note.triggers != Triggers::default() || !note.metadata.replaces.is_empty()
            })
            .peekable();
        if triggered.peek().is_some() {
            let rules = Self::load(paths, None).rules;
            let ids: std::collections::HashSet<_> = rules
                .iter()
                .filter_map(|rule| store::id_of(rule.file.as_ref()))
                .collect();
            if !triggered.all(|note| ids.contains(note.id.as_str())) {
                Self::refresh(paths, None);
            }
        }
    }

    /// What goes out for a rule's note: itself, its correction, or nothing.
    pub fn resolve(
        &self,
        paths: &Paths,
        note: Note,
        audience: &Audience,
    ) -> Result<Note, Exclusion> {
        let (mut corrections, mut ids) = (Corrections::default(), vec![note.id.clone()]);
        let mut unread: Vec<&Rule> = self
            .rules
            .iter()
            .filter(|rule| !rule.replaces.is_empty())
            .collect();
        while let Some(id) = ids.pop() {
            for newer in unread
                .extract_if(.., |rule| rule.replaces.contains(&id))
                .filter_map(|rule| rule.note(paths))
            {
                corrections.add(&newer);
                ids.push(newer.id);
            }
        }
        audience.resolve(note, &corrections)
    }

    pub fn topics(&self, place: &Location) -> Vec<Topic> {
        let admitted = self
            .topics
            .iter()
            .filter(|(scope, _)| place.is_in(scope.as_deref()));
        topics::merge(admitted.flat_map(|(_, topics)| topics))
    }
}

/// Keeps the cache fresh across one writer's changes.
///
/// While files only come and go, and the writer alone touches the folder, the cache is patched at a
/// cost that does not grow with the store. After anything else, it is refreshed.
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
            return TriggerCache::refresh(self.paths, None);
        };

        for (path, existed) in self.touched.drain() {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            cache.rules.retain(|rule| rule.file != file);
            cache.notes = cache.notes.saturating_sub(usize::from(existed));
            if let Some(file_stamp) = stamp(&path) {
                let entry = Entry::of(&path, file_stamp);
                cache.rules.extend(entry.rule(&file));
                cache.has_conditions |= entry.has_condition;
                cache.notes += 1;
            }
        }
        write(&self.paths.compiled(), &cache);
        cache
    }
}

/// A changed letter may leave the JSON sound, so a checksum follows it.
fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (json, sum) = bytes.split_last_chunk()?;
    (crc32fast::hash(json) == u32::from_le_bytes(*sum))
        .then(|| serde_json::from_slice(json).ok())?
}

/// A cache that cannot be saved is only slower.
fn write(path: &Path, value: &impl Serialize) {
    let Ok(mut bytes) = serde_json::to_vec(value) else {
        return;
    };
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    files::draft(path, &bytes)
        .map(|draft| draft.persist(path))
        .ok();
}
