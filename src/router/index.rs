//! The notes that can be routed, searchable by meaning and by word.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use oncue_base::words::{Bm25, Term};
use oncue_notes::eligibility::Corrections;
use oncue_notes::note::{Note, TextKey};
use rayon::prelude::*;

use crate::vectors::{Vector, Vectors};
use crate::views::{View, Views, vector_key};

/// Numbers the entries in the order in which their notes were put.
type EntryId = usize;

pub struct Index {
    entries: HashMap<EntryId, Entry>,
    /// By note id. A note in the backlog has its ids already, but no entries yet.
    entry_ids: HashMap<String, Range<EntryId>>,
    next_entry_id: EntryId,
    /// The notes that wait for the embedder, with the most urgent last.
    backlog: BTreeMap<(Urgency, EntryId), Note>,
    /// The ids of the judged guards.
    guard_ids: BTreeSet<String>,
    vectors: Vectors,
    /// For each vector's key, the entries that use it.
    users: HashMap<u64, Vec<EntryId>>,
    bm25: Bm25,
    corrections: Corrections,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Note,
    JudgedGuard,
}

/// One condition of a note.
pub struct Entry {
    pub note: Arc<Note>,
    /// The index of the condition in `Note::conditions`.
    pub condition_index: usize,
    pub key: TextKey,
    pub views: Views<View>,
}

impl Index {
    pub fn new(vectors: Vectors) -> Self {
        Self {
            entries: HashMap::new(),
            entry_ids: HashMap::new(),
            next_entry_id: 0,
            backlog: BTreeMap::new(),
            guard_ids: BTreeSet::new(),
            vectors,
            users: HashMap::new(),
            bm25: Bm25::default(),
            corrections: Corrections::default(),
        }
    }

    /// Adds or replaces a note. Unless its vectors are known already, it joins the backlog.
    pub fn put(&mut self, note: Note) {
        self.remove(&note.id);
        self.corrections.add(&note);
        if note.is_judged_guard() {
            self.guard_ids.insert(note.id.clone());
        }
        let first_id = self.next_entry_id;
        self.next_entry_id += note.judged_texts().len();
        self.entry_ids
            .insert(note.id.clone(), first_id..self.next_entry_id);

        if view_texts(&note)
            .iter()
            .all(|text| self.vectors.contains(vector_key(text)))
        {
            self.add_entries(first_id, note);
        } else {
            self.backlog
                .insert((self.urgency(&note.id), first_id), note);
        }
    }

    pub fn remove(&mut self, note_id: &str) {
        let Some(ids) = self.entry_ids.remove(note_id) else {
            return;
        };
        if let Some(note) = self.backlog.remove(&(self.urgency(note_id), ids.start)) {
            self.corrections.remove(&note);
        }
        self.guard_ids.remove(note_id);
        for (id, entry) in ids.filter_map(|id| self.entries.remove_entry(&id)) {
            self.corrections.remove(&entry.note);
            self.bm25.remove(id, &entry.views.terms());
            for view in entry.views.all() {
                self.users
                    .entry(view.key)
                    .or_default()
                    .retain(|&user| user != id);
            }
        }
    }

    /// Removes every note, and keeps the vectors.
    pub fn clear(&mut self) {
        let note_ids: Vec<String> = self.entry_ids.keys().cloned().collect();
        for id in note_ids {
            self.remove(&id);
        }
    }

    /// Embeds the `count` most urgent notes of the backlog. After an error they are still in it.
    pub fn embed_backlog(
        &mut self,
        count: usize,
        embed: impl FnOnce(&[&str]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<()> {
        let texts: BTreeSet<String> = self
            .backlog
            .values()
            .rev()
            .take(count)
            .flat_map(view_texts)
            .collect();
        let mut missing: Vec<&str> = texts.iter().map(String::as_str).collect();
        missing.retain(|text| !self.vectors.contains(vector_key(text)));
        let vectors = embed(&missing)?;
        self.vectors
            .insert(missing.into_iter().map(vector_key).zip(vectors).collect())?;

        for _ in 0..count {
            let Some(((_, first_id), note)) = self.backlog.pop_last() else {
                break;
            };
            self.add_entries(first_id, note);
        }
        Ok(())
    }

    fn add_entries(&mut self, first_id: EntryId, note: Note) {
        let key = note.key();
        let note = Arc::new(note);
        for (condition_index, texts) in Views::of_note(&note).iter().enumerate() {
            let id = first_id + condition_index;
            let views = texts.indexed();
            for view in views.all() {
                self.users.entry(view.key).or_default().push(id);
            }
            self.bm25.insert(id, &views.terms());
            self.entries.insert(
                id,
                Entry {
                    note: note.clone(),
                    condition_index,
                    key,
                    views,
                },
            );
        }
    }

    /// The note's entries. There are none while it is in the backlog.
    pub fn entries_of(&self, note_id: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        let ids = self.entry_ids.get(note_id).cloned().unwrap_or_default();
        ids.filter_map(|id| self.entries.get(&id))
    }

    /// The entries of the judged guards.
    pub fn guards(&self) -> impl Iterator<Item = &Entry> {
        self.guard_ids.iter().flat_map(|id| self.entries_of(id))
    }

    pub fn guards_in_backlog(&self) -> usize {
        self.backlog.range((Urgency::JudgedGuard, 0)..).count()
    }

    fn urgency(&self, note_id: &str) -> Urgency {
        if self.guard_ids.contains(note_id) {
            Urgency::JudgedGuard
        } else {
            Urgency::Note
        }
    }

    pub fn corrections(&self) -> &Corrections {
        &self.corrections
    }

    pub fn indexed(&self) -> usize {
        self.entry_ids.len() - self.backlog.len()
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn has_unsaved_vectors(&self) -> bool {
        self.vectors.has_unsaved()
    }

    /// Saves the vectors that some note needs, and drops the others.
    pub fn save_vectors(&mut self, path: &Path) -> Result<()> {
        let awaited: HashSet<u64> = self
            .backlog
            .values()
            .flat_map(view_texts)
            .map(|text| vector_key(&text))
            .collect();
        self.users.retain(|_, users| !users.is_empty());
        self.vectors.save(path, |key| {
            self.users.contains_key(&key) || awaited.contains(&key)
        })
    }

    pub fn vector(&self, view: &View) -> Result<Vector> {
        self.vectors.get(view.key)
    }

    /// The wanted entries that are among the `count` nearest to any of the vectors, or among the
    /// best for the terms.
    pub fn search(
        &self,
        vectors: &[&[f32]],
        terms: &HashSet<Term>,
        count: usize,
        is_wanted: impl Fn(&Entry) -> bool + Sync,
    ) -> Result<Vec<&Entry>> {
        let is_wanted = |id: EntryId| is_wanted(&self.entries[&id]);
        let wanted_users = |key: u64| {
            let users = self.users.get(&key).into_iter().flatten();
            users.copied().filter(|&id| is_wanted(id))
        };
        let mut ids: BTreeSet<EntryId> = self
            .bm25
            .search(terms, count / 2, is_wanted)
            .into_iter()
            .collect();

        let nearest = vectors
            .par_iter()
            .map(|vector| {
                self.vectors
                    .nearest(vector, count, |key| wanted_users(key).next().is_some())
            })
            .collect::<Result<Vec<_>>>()?;
        for key in nearest.into_iter().flatten() {
            // Thousands of notes may share a clause. The newest few stand for them.
            ids.extend(wanted_users(key).rev().take(count / 4));
        }
        Ok(ids.iter().map(|id| &self.entries[id]).collect())
    }
}

fn view_texts(note: &Note) -> Vec<String> {
    Views::of_note(note)
        .iter()
        .flat_map(Views::all)
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use oncue_inference::DIMENSIONS;

    use super::*;

    #[test]
    fn an_error_of_the_embedder_loses_no_note() {
        let mut index = Index::new(Vectors::new().unwrap());
        index.put(Note {
            id: "a".into(),
            content: "text".into(),
            when: "deploying".into(),
            ..Note::default()
        });

        assert!(
            index
                .embed_backlog(16, |_| Err(anyhow!("out of memory")))
                .is_err()
        );
        assert_eq!((index.indexed(), index.backlog()), (0, 1));

        index
            .embed_backlog(16, |texts| Ok(vec![vec![0.05; DIMENSIONS]; texts.len()]))
            .unwrap();
        assert_eq!((index.indexed(), index.backlog()), (1, 0));
        assert_eq!(index.entries_of("a").count(), 1);
    }
}
