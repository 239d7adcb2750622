//! The notes that can be routed, searchable by meaning and by word.

mod bm25;
mod notes;
mod packed;
mod postings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use oncue_base::words::Term;
use oncue_notes::eligibility::Corrections;
use oncue_notes::note::{Note, TextKey};
use rayon::prelude::*;

pub use notes::IndexedNotes;

use crate::vectors::{Vector, Vectors};
use crate::views::{View, Views, vector_key};

/// Beside one entry for each near vector, a search takes on average at most so many that share it.
const SHARERS_PER_NEIGHBOUR: usize = 2;

/// Numbers the entries in the order in which their notes were put.
type EntryId = u32;

pub struct Index {
    notes: IndexedNotes,
    /// The notes that wait for the embedder, with the most urgent last.
    backlog: BTreeMap<BacklogPlace, Note>,
    /// For each of those notes' ids, where it waits.
    backlog_places: HashMap<String, BacklogPlace>,
    vectors: Vectors,
    /// This has the corrections in the backlog too.
    corrections: Corrections,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BacklogPlace {
    is_judged_guard: bool,
    /// The id that the note's first entry will have.
    first_id: EntryId,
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
        Self::restored(vectors, IndexedNotes::default())
    }

    /// A note that lacks one of its vectors goes back to the backlog.
    pub fn restored(vectors: Vectors, notes: IndexedNotes) -> Self {
        let incomplete = notes.users_of_missing(|key| vectors.contains(key));
        let mut index = Self {
            corrections: Corrections::among(notes.corrections()),
            notes,
            backlog: BTreeMap::new(),
            backlog_places: HashMap::new(),
            vectors,
        };
        for note in incomplete {
            index.put(note);
        }
        index
    }

    /// Adds or replaces a note. Unless its vectors are known already, it joins the backlog.
    pub fn put(&mut self, note: Note) {
        self.remove(&note.id);
        self.corrections.add(&note);
        let first_id = self.notes.reserve_ids(&note);

        let views = indexed_views(&note);
        let is_embedded = |view: &View| self.vectors.contains(view.key);
        if views.iter().flat_map(Views::all).all(is_embedded) {
            self.notes.insert(first_id, &note, views);
            return;
        }

        let place = BacklogPlace {
            is_judged_guard: note.is_judged_guard(),
            first_id,
        };
        self.backlog_places.insert(note.id.clone(), place);
        self.backlog.insert(place, note);
    }

    pub fn remove(&mut self, note_id: &str) {
        let place = self.backlog_places.remove(note_id);
        if let Some(note) = place.and_then(|place| self.backlog.remove(&place)) {
            self.corrections.remove(&note);
        }
        if let Some(note) = self.notes.remove(note_id) {
            self.corrections.remove(&note);
        }
    }

    /// Removes every note, and keeps the vectors.
    pub fn clear(&mut self) {
        self.notes = IndexedNotes::default();
        self.backlog.clear();
        self.backlog_places.clear();
        self.corrections = Corrections::default();
    }

    /// Embeds the `count` most urgent notes of the backlog. After an error they are still in it.
    pub fn embed_backlog(
        &mut self,
        count: usize,
        embed: impl FnOnce(&[&str]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<()> {
        let urgent = self.backlog.values().rev().take(count);
        let texts: BTreeSet<String> = urgent.flat_map(view_texts).collect();
        let mut missing: Vec<&str> = texts.iter().map(String::as_str).collect();
        missing.retain(|text| !self.vectors.contains(vector_key(text)));
        let vectors = embed(&missing)?;
        self.vectors
            .insert(missing.into_iter().map(vector_key).zip(vectors).collect())?;

        for _ in 0..count {
            let Some((place, note)) = self.backlog.pop_last() else {
                break;
            };
            self.backlog_places.remove(&note.id);
            self.notes
                .insert(place.first_id, &note, indexed_views(&note));
        }
        Ok(())
    }

    pub fn notes(&self) -> &IndexedNotes {
        &self.notes
    }

    /// The note's entries. There are none while it is in the backlog.
    pub fn entries_of(&self, note_id: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.notes.entries_of(note_id).iter()
    }

    /// The entries of the judged guards.
    pub fn guards(&self) -> impl Iterator<Item = &Entry> {
        self.notes.guards()
    }

    pub fn guards_in_backlog(&self) -> usize {
        let places = self.backlog.keys().rev();
        places.take_while(|place| place.is_judged_guard).count()
    }

    pub fn corrections(&self) -> &Corrections {
        &self.corrections
    }

    pub fn indexed(&self) -> usize {
        self.notes.count()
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
        self.vectors.save(path, |key| {
            !self.notes.users_of(key).is_empty() || awaited.contains(&key)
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
        let is_wanted = |id: EntryId| is_wanted(self.notes.entry(id));
        let is_used = |key: u64| self.notes.users_of(key).iter().any(|&id| is_wanted(id));
        let nearest = vectors
            .par_iter()
            .map(|vector| self.vectors.nearest(vector, count, is_used))
            .collect::<Result<Vec<_>>>()?;
        Ok(self.gather(&nearest, terms, count, is_wanted))
    }

    /// Searches only the notes that can go out at the end of a turn. Those are few, and `search`
    /// would walk the whole graph of vectors in the hope of more.
    pub fn search_at_end(
        &self,
        vectors: &[&[f32]],
        terms: &HashSet<Term>,
        count: usize,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<&Entry>> {
        let mut wanted = self.notes.for_turn_end();
        wanted.retain(|&id| is_wanted(self.notes.entry(id)));
        let views = wanted
            .iter()
            .flat_map(|&id| self.notes.entry(id).views.all());
        let keys: BTreeSet<u64> = views.map(|view| view.key).collect();

        let mut nearest = Vec::new();
        for vector in vectors {
            nearest.push(self.vectors.nearest_among(vector, count, &keys)?);
        }
        Ok(self.gather(&nearest, terms, count, |id| wanted.contains(&id)))
    }

    /// The first entries of the `count` wanted notes whose whole texts are the best for the terms.
    pub fn search_texts(
        &self,
        terms: &HashSet<Term>,
        count: usize,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Vec<&Entry> {
        let is_wanted = |id: EntryId| is_wanted(self.notes.entry(id));
        let ids = self.notes.whole_texts().search(terms, count, is_wanted);
        ids.into_iter().map(|id| self.notes.entry(id)).collect()
    }

    /// The wanted entries that use the nearest vectors, and the best for the terms. For each vector
    /// that was searched for, `nearest` has their keys, nearest first.
    fn gather(
        &self,
        nearest: &[Vec<u64>],
        terms: &HashSet<Term>,
        count: usize,
        is_wanted: impl Fn(EntryId) -> bool,
    ) -> Vec<&Entry> {
        let mut ids = BTreeSet::from_iter(self.notes.bm25().search(terms, count / 2, &is_wanted));
        for keys in nearest {
            // Thousands of notes may share a clause. The newest few stand for them, and only the
            // newest one does once the nearer vectors have brought enough.
            let mut places_left = SHARERS_PER_NEIGHBOUR * count;
            for &key in keys {
                let newest_first = self.notes.users_of(key).iter().copied().rev();
                let mut wanted = newest_first.filter(|&id| is_wanted(id));
                ids.extend(wanted.next());

                let places = places_left.min((count / 4).saturating_sub(1));
                for sharer in wanted.take(places) {
                    ids.insert(sharer);
                    places_left -= 1;
                }
            }
        }
        ids.into_iter().map(|id| self.notes.entry(id)).collect()
    }
}

fn indexed_views(note: &Note) -> Vec<Views<View>> {
    Views::of_note(note).iter().map(Views::indexed).collect()
}

fn view_texts(note: &Note) -> Vec<String> {
    Views::of_note(note)
        .iter()
        .flat_map(Views::all)
        .cloned()
        .collect()
}
