//! The notes whose vectors are known, and the tables that lead to their entries.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use oncue_base::words::Term;
use oncue_notes::note::Note;
use serde::{Deserialize, Serialize};

use super::bm25::Bm25;
use super::packed::PackedNote;
use super::postings::Postings;
use super::{Entry, EntryId};
use crate::views::{View, Views};

/// All of an index but its vectors and its backlog. Only the build that saved one may load it, and
/// only from bytes that are known to be undamaged.
#[derive(Default, Serialize, Deserialize)]
pub struct IndexedNotes {
    /// Each note is under the id of its first entry, and its other entries have the next ids.
    notes: HashMap<EntryId, PackedNote>,
    /// For each note's id, the id of its first entry.
    first_ids: HashMap<String, EntryId>,
    next_id: EntryId,
    /// The ids of the judged guards.
    guard_ids: BTreeSet<String>,
    /// The ids of the notes for the end of a turn.
    at_end_ids: BTreeSet<String>,
    /// The ids of the notes that replace others.
    correction_ids: BTreeSet<String>,
    /// For each vector's key, the entries that use it.
    users: Postings,
    /// Routing finds an entry by the words of its views.
    bm25: Bm25,
    /// A search on demand also finds a note by any word of its text. This lists first entries.
    whole_texts: Bm25,
}

impl IndexedNotes {
    pub fn count(&self) -> usize {
        self.notes.len()
    }

    pub fn contains(&self, note_id: &str) -> bool {
        self.first_ids.contains_key(note_id)
    }

    /// Sets ids aside for the note's entries, and returns the first.
    pub(super) fn reserve_ids(&mut self, note: &Note) -> EntryId {
        let first_id = self.next_id;
        self.next_id += note.judged_texts().len() as EntryId;
        first_id
    }

    pub(super) fn insert(&mut self, first_id: EntryId, note: &Note, views: Vec<Views<View>>) {
        for (id, views) in (first_id..).zip(&views) {
            self.bm25.insert(id, &views.terms());
            for view in views.all() {
                self.users.insert(view.key, id);
            }
        }
        self.whole_texts.insert(first_id, &all_terms(note));

        if note.is_judged_guard() {
            self.guard_ids.insert(note.id.clone());
        }
        if note.at_end {
            self.at_end_ids.insert(note.id.clone());
        }
        if !note.metadata.replaces.is_empty() {
            self.correction_ids.insert(note.id.clone());
        }
        self.first_ids.insert(note.id.clone(), first_id);
        self.notes.insert(first_id, PackedNote::new(note, views));
    }

    pub(super) fn remove(&mut self, note_id: &str) -> Option<Arc<Note>> {
        let first_id = self.first_ids.remove(note_id)?;
        let packed = self.notes.remove(&first_id)?;
        self.guard_ids.remove(note_id);
        self.at_end_ids.remove(note_id);
        self.correction_ids.remove(note_id);

        for (id, entry) in (first_id..).zip(packed.entries()) {
            self.bm25.remove(id, &entry.views.terms());
            for view in entry.views.all() {
                self.users.remove(view.key, id);
            }
        }
        self.whole_texts.remove(first_id, &all_terms(packed.note()));
        Some(packed.note().clone())
    }

    /// The id must come from one of the tables.
    pub(super) fn entry(&self, id: EntryId) -> &Entry {
        let mut earlier_ids = (0..=id).rev();
        let owner = earlier_ids.find_map(|first_id| self.notes.get_key_value(&first_id));
        let (first_id, packed) = owner.expect("each listed entry has a note");
        &packed.entries()[(id - first_id) as usize]
    }

    pub(super) fn entries_of(&self, note_id: &str) -> &[Entry] {
        match self.first_ids.get(note_id) {
            Some(first_id) => self.notes[first_id].entries(),
            None => &[],
        }
    }

    pub(super) fn guards(&self) -> impl Iterator<Item = &Entry> {
        self.guard_ids.iter().flat_map(|id| self.entries_of(id))
    }

    /// The entries of the notes for the end of a turn, and of all that those replace.
    pub(super) fn for_turn_end(&self) -> BTreeSet<EntryId> {
        let mut ids = BTreeSet::new();
        let mut unvisited: Vec<&String> = self.at_end_ids.iter().collect();
        while let Some(note_id) = unvisited.pop() {
            let Some(&first_id) = self.first_ids.get(note_id).filter(|id| !ids.contains(*id))
            else {
                continue;
            };
            let packed = &self.notes[&first_id];
            ids.extend((first_id..).take(packed.entries().len()));
            unvisited.extend(&packed.note().metadata.replaces);
        }
        ids
    }

    /// The notes that replace others, in the order in which they were put.
    pub(super) fn corrections(&self) -> Vec<&Note> {
        let ids = self.correction_ids.iter();
        let first_ids: BTreeSet<EntryId> = ids.map(|id| self.first_ids[id]).collect();
        let notes = first_ids.iter().map(|id| self.notes[id].note().as_ref());
        notes.collect()
    }

    /// The entries that use the vector with this key, oldest first.
    pub(super) fn users_of(&self, key: u64) -> &VecDeque<EntryId> {
        self.users.get(key)
    }

    /// The notes that use a vector which is not known, oldest first.
    pub(super) fn users_of_missing(&self, is_known: impl Fn(u64) -> bool) -> Vec<Note> {
        let missing = self.users.keys().filter(|&key| !is_known(key));
        let ids: BTreeSet<&EntryId> = missing.flat_map(|key| self.users.get(key)).collect();

        let mut notes: Vec<_> = ids.into_iter().map(|&id| &self.entry(id).note).collect();
        notes.dedup_by(|a, b| a.id == b.id);
        notes.into_iter().map(|note| Note::clone(note)).collect()
    }

    pub(super) fn bm25(&self) -> &Bm25 {
        &self.bm25
    }

    pub(super) fn whole_texts(&self) -> &Bm25 {
        &self.whole_texts
    }
}

fn all_terms(note: &Note) -> Vec<Term> {
    note.terms().into_iter().collect()
}
