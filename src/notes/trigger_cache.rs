//! All that a hook needs to know of the store, in one small file, so that it need not read the notes.
//!
//! It is a cache. Whoever finds that the notes' folder, or a note with triggers, has changed makes it again, from a
//! catalog that spares reading the files that have not.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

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

/// Keeps the compiled file fresh across a change to a few notes, at a cost that does not grow with the store.
pub struct Change<'a> {
    paths: &'a Paths,
    before: Option<TriggerCache>,
    _lock: Option<File>,
}

impl<'a> Change<'a> {
    /// Waits a little for other writers. Without the lock, `finish` looks at every file instead.
    pub fn begin(paths: &'a Paths) -> Self {
        let is_locked = |lock: &File| {
            (0..400).any(|_| {
                lock.try_lock()
                    .inspect_err(|_| std::thread::sleep(Duration::from_millis(5)))
                    .is_ok()
            })
        };
        let lock = paths
            .notes()
            .exists()
            .then(|| files::open_private(&paths.compiled().with_extension("lock")).ok());
        let lock = lock.flatten().filter(is_locked);
        Self {
            paths,
            before: lock.as_ref().and_then(|_| TriggerCache::if_fresh(paths)),
            _lock: lock,
        }
    }

    pub fn finish(self, ids: &[String]) -> TriggerCache {
        let Some(mut compiled) = self.before else {
            return TriggerCache::refresh(self.paths, None);
        };
        compiled.folder = stamp(&self.paths.notes());
        for id in ids {
            compiled
                .rules
                .retain(|rule| store::id_of(rule.file.as_ref()) != Some(id));
            if let Some((stamp, path)) = Store::new(self.paths)
                .existing(id)
                .and_then(|path| Some((stamp(&path)?, path)))
            {
                let entry = Entry::of(&path, stamp);
                compiled
                    .rules
                    .extend(entry.rule(&path.file_name().unwrap_or_default().to_string_lossy()));
                compiled.has_conditions |= entry.has_condition;
            }
        }
        write(&self.paths.compiled(), &compiled);
        compiled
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
