//! What each source gave at its last import. Against that, a second import can tell the source's changes from the user's.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Source;
use super::split::Part;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_base::version;
use oncue_base::words::terms;
use oncue_notes::note::{Metadata, Note, Off};
use oncue_notes::store::{self, Store};

/// The share of words that a changed part must keep, to count as the same note.
const SAME_NOTE: f32 = 0.4;
const MOST_COMPARED: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct Record {
    format: u64,
    pub path: PathBuf,
    /// Of the source's text, where later changes to it matter.
    hash: Option<u64>,
    /// The user chose this project, or with none all of them, and later imports keep to that.
    is_scoped: bool,
    project: Option<PathBuf>,
    entries: Vec<Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Entry {
    id: String,
    headings: Vec<String>,
    content: String,
    /// Of the note as it was imported.
    stamp: u64,
}

/// What an import of one source would do.
pub struct Plan {
    pub added: Vec<Note>,
    pub updated: Vec<Note>,
    /// Gone from the source, and never edited.
    pub removed: Vec<Note>,
    pub unchanged: usize,
    /// Edited or forgotten by the user, and so left alone.
    pub kept: usize,
    pub errors: Vec<anyhow::Error>,
    pub record: Record,
}

/// What a user's edit would change.
fn stamp(note: &Note) -> u64 {
    fingerprint(&[
        &note.content,
        &note.firing_rule(),
        &note
            .project
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy(),
    ])
}

impl Record {
    /// For an import that keeps its own ids, such as JSONL: only enough to take it back.
    pub fn of_ids(paths: &Paths, path: &Path, ids: impl Iterator<Item = String>) -> Result<Self> {
        let mut record = Self::load(paths, path)?;
        record.entries.extend(ids.map(|id| Entry {
            id,
            ..Entry::default()
        }));
        Ok(record)
    }

    fn file(paths: &Paths, source: &Path) -> PathBuf {
        paths.sources().join(format!(
            "{:016x}.json",
            fingerprint(&[&source.to_string_lossy()])
        ))
    }

    fn load(paths: &Paths, source: &Path) -> Result<Self> {
        let file = Self::file(paths, source);
        if file.exists() {
            Self::read(&file)
        } else {
            Ok(Self {
                format: version::FORMAT,
                path: source.to_owned(),
                hash: None,
                is_scoped: false,
                project: None,
                entries: Vec::new(),
            })
        }
    }

    fn read(file: &Path) -> Result<Self> {
        version::read_json(file)
            .with_context(|| format!("broken record of an import {}", file.display()))
    }

    /// With an error for each that cannot be read.
    pub fn all(paths: &Paths) -> (Vec<Self>, Vec<anyhow::Error>) {
        let (mut records, mut errors) = (Vec::new(), Vec::new());
        let files = fs::read_dir(paths.sources())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "json")) {
            match Self::read(&file) {
                Ok(record) => records.push(record),
                Err(error) => errors.push(error),
            }
        }
        records.sort_by(|a, b| a.path.cmp(&b.path));
        (records, errors)
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        files::replace(&Self::file(paths, &self.path), &serde_json::to_vec(self)?)
    }

    pub fn delete(&self, paths: &Paths) -> Result<()> {
        Ok(fs::remove_file(Self::file(paths, &self.path))?)
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.id.as_str())
    }

    /// A source that is gone has not changed: its notes simply stay.
    pub fn has_changed(&self) -> bool {
        let now = || files::read_text(&self.path).ok();
        self.hash
            .is_some_and(|hash| now().is_some_and(|text| fingerprint(&[&text]) != hash))
    }
}

pub fn plan(paths: &Paths, source: &mut Source) -> Result<Plan> {
    let (store, before) = (Store::new(paths), Record::load(paths, &source.path)?);
    if before.is_scoped && !source.is_scoped {
        (source.is_scoped, source.project) = (true, before.project);
    }
    let (is_scoped, project) = (source.is_scoped, source.project.clone());
    let (ids, mut old) = identify(source, before.entries);
    let record = Record {
        hash: Some(fingerprint(&[&source.text])),
        is_scoped,
        project,
        entries: Vec::new(),
        ..before
    };
    let mut plan = Plan {
        added: Vec::new(),
        updated: Vec::new(),
        removed: Vec::new(),
        unchanged: 0,
        kept: 0,
        errors: Vec::new(),
        record,
    };
    let current = |id: &str| store.existing(id).map(|path| store::read(&path));
    for (part, id) in source.parts.iter().zip(&ids) {
        let mut note = Note {
            id: id.clone(),
            project: source.project.clone(),
            ..part.note.clone()
        };
        note.metadata.replaces = part
            .corrects
            .iter()
            .map(|&place| ids[place].clone())
            .collect();
        let note = match note.tidied() {
            Ok(note) => note,
            Err(error) => {
                plan.errors.push(error.context(format!(
                    "{}, line {}",
                    source.path.display(),
                    part.line
                )));
                plan.record.entries.extend(old.remove(id));
                continue;
            }
        };
        let mut entry = Entry {
            id: id.clone(),
            headings: part.headings.clone(),
            content: part.note.content.clone(),
            stamp: stamp(&note),
        };
        match (old.remove(id), current(id)) {
            (None, None) => plan.added.push(note),
            (earlier, Some(Ok(now)))
                if earlier
                    .as_ref()
                    .is_none_or(|earlier| earlier.stamp == stamp(&now)) =>
            {
                let note = with_users_choices(note, &now);
                if note.says_the_same(&now) {
                    plan.unchanged += 1
                } else {
                    plan.updated.push(note)
                }
            }
            (earlier, now) => {
                // A better condition of the user's does not keep a text in force that the source has withdrawn.
                let is_withdrawn = |now: &Note| {
                    note.metadata.off == Some(Off::Deprecated)
                        && now.metadata.off.is_none()
                        && now.content == note.content
                };
                let withdrawn = now.and_then(Result::ok).filter(is_withdrawn);
                plan.updated.extend(withdrawn.map(|now| Note {
                    metadata: Metadata {
                        off: note.metadata.off,
                        ..now.metadata
                    },
                    ..now
                }));
                entry.stamp = earlier.map_or(entry.stamp, |earlier| earlier.stamp);
                plan.kept += 1;
            }
        }
        plan.record.entries.push(entry);
    }
    let is_slimmed = source.is_slimmed();
    for entry in old.into_values() {
        match current(&entry.id) {
            Some(Ok(now)) if stamp(&now) == entry.stamp && !is_slimmed => plan.removed.push(now),
            _ => plan.record.entries.push(entry),
        }
    }
    Ok(plan)
}

/// What `review`, `mute` and `edit` may have set, beside the text and the cue. A rule that was confirmed and has changed
/// since is off again.
fn with_users_choices(note: Note, now: &Note) -> Note {
    let is_same = note.content == now.content;
    let off = match note.metadata.off {
        Some(Off::Unconfirmed) if is_same => now.metadata.off,
        theirs => theirs.or(now.metadata.off.filter(|off| *off == Off::Muted)),
    };
    let mut replaces = note.metadata.replaces;
    replaces.extend(
        now.metadata
            .replaces
            .iter()
            .filter(|id| is_same && !replaces.contains(id))
            .cloned()
            .collect::<Vec<_>>(),
    );
    let metadata = Metadata {
        replaces,
        off,
        priority: if is_same {
            now.metadata.priority
        } else {
            note.metadata.priority
        },
        confirmed: note.metadata.confirmed.max(if is_same {
            now.metadata.confirmed
        } else {
            Some(store::now())
        }),
        expires: now.metadata.expires,
        anchor: now.metadata.anchor.clone(),
        anchor_hash: now.metadata.anchor_hash.clone(),
        ..note.metadata
    };
    Note {
        metadata,
        created: now.created,
        extra: now.extra.clone(),
        ..note
    }
}

/// An id for each part: that of the same text before, or else of the likest that is gone, or else a new one.
fn identify(source: &Source, entries: Vec<Entry>) -> (Vec<String>, HashMap<String, Entry>) {
    let mut by_text: HashMap<&str, Vec<&Entry>> = HashMap::new();
    entries
        .iter()
        .rev()
        .for_each(|entry| by_text.entry(&entry.content).or_default().push(entry));
    let mut ids: Vec<Option<&Entry>> = source
        .parts
        .iter()
        .map(|part| by_text.get_mut(part.note.content.as_str())?.pop())
        .collect();
    let mut gone: Vec<&Entry> = by_text.into_values().flatten().collect();
    gone.sort_by_key(|entry| &entry.id);
    let body_terms =
        |content: &str, headings: &[String]| &terms(content) - &terms(&headings.join(" "));
    let mut gone: Vec<_> = gone
        .into_iter()
        .take(MOST_COMPARED)
        .map(|entry| (entry, body_terms(&entry.content, &entry.headings)))
        .collect();
    // What is new in a slimmed file is new, however like it is to something that was taken out.
    gone.retain(|_| !source.is_slimmed());
    for (part, id) in source
        .parts
        .iter()
        .zip(&mut ids)
        .filter(|(_, id)| id.is_none())
    {
        if gone.is_empty() {
            break;
        }
        let own = body_terms(&part.note.content, &part.headings);
        let likeness = |place: usize| {
            let (entry, theirs) = &gone[place];
            let is_whole_file =
                part.headings.is_empty() && entry.headings.is_empty() && source.parts.len() == 1;
            let share =
                own.intersection(theirs).count() as f32 / own.union(theirs).count().max(1) as f32;
            share
                + if is_whole_file {
                    1.0
                } else if entry.headings == part.headings {
                    0.1
                } else {
                    -0.2
                }
        };
        let best = (0..gone.len())
            .max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)))
            .filter(|&best| likeness(best) >= SAME_NOTE);
        *id = best.map(|best| gone.swap_remove(best).0);
    }
    let mut taken: HashSet<String> = entries.iter().map(|entry| entry.id.clone()).collect();
    let mut fresh = |part: &Part| {
        let id = |attempt: usize| {
            format!(
                "{:010x}",
                fingerprint(&[
                    &source.path.to_string_lossy(),
                    &part.note.content,
                    &attempt.to_string()
                ]) >> 24
            )
        };
        [0].into_iter()
            .chain(part.line..)
            .map(id)
            .find(|id| taken.insert(id.clone()))
            .expect("numbers do not run out")
    };
    let ids = ids
        .iter()
        .zip(&source.parts)
        .map(|(entry, part)| entry.map_or_else(|| fresh(part), |entry| entry.id.clone()))
        .collect();
    (
        ids,
        entries
            .into_iter()
            .map(|entry| (entry.id.clone(), entry))
            .collect(),
    )
}
