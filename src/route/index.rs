//! The notes that can be routed, searchable by meaning and by word.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::vectors::Vectors;
use crate::gate::Successors;
use crate::infer::Embedder;
use crate::lexical::{Bm25, Term, terms};
use crate::note::{Key, Note, condition_line};
use crate::text::{excerpt, fingerprint};

const MOST_CLAUSES: usize = 8;

pub struct Index {
    entries: HashMap<usize, Entry>,
    slots: HashMap<String, usize>,
    /// Notes that wait for the embedder, by slot, so the newest come last.
    backlog: BTreeMap<usize, Note>,
    next_slot: usize,
    vectors: Vectors,
    /// The notes that use each vector.
    owners: HashMap<u64, Vec<usize>>,
    bm25: Bm25,
    pub successors: Successors,
}

pub struct Entry {
    pub note: Arc<Note>,
    pub key: Key,
    /// The condition, the condition with the text, and each clause of the condition.
    pub views: Vec<View>,
}

pub struct View {
    vector: u64,
    pub terms: Vec<Term>,
}

impl Entry {
    fn all_terms(&self) -> &[Term] {
        &self.views[1].terms
    }
}

impl Index {
    pub fn new(vectors: Vectors) -> Self {
        let (entries, slots, owners, successors) = Default::default();
        Self {
            entries,
            slots,
            backlog: BTreeMap::new(),
            next_slot: 0,
            vectors,
            owners,
            bm25: Bm25::default(),
            successors,
        }
    }

    /// Adds or replaces a note. Unless its vectors are known already, it joins the backlog.
    pub fn put(&mut self, note: Note) {
        self.remove(&note.id);
        self.successors.add(&note);
        let slot = self.next_slot;
        self.next_slot += 1;
        self.slots.insert(note.id.clone(), slot);
        if view_texts(&note).iter().all(|text| self.vectors.contains(fingerprint(&[text]))) {
            self.enter(slot, note);
        } else {
            self.backlog.insert(slot, note);
        }
    }

    pub fn remove(&mut self, id: &str) {
        let Some(slot) = self.slots.remove(id) else { return };
        self.backlog.remove(&slot).inspect(|note| self.successors.remove(note));
        let Some(entry) = self.entries.remove(&slot) else { return };
        self.successors.remove(&entry.note);
        self.bm25.remove(slot, entry.all_terms());
        for view in &entry.views {
            self.owners.entry(view.vector).or_default().retain(|&owner| owner != slot);
        }
    }

    /// Embeds the newest `count` notes of the backlog.
    pub fn catch_up(&mut self, embedder: &Embedder, count: usize) -> Result<()> {
        let notes: Vec<_> = std::iter::from_fn(|| self.backlog.pop_last()).take(count).collect();
        let texts: BTreeSet<String> = notes.iter().flat_map(|(_, note)| view_texts(note)).collect();
        let missing: Vec<&str> =
            texts.iter().map(String::as_str).filter(|text| !self.vectors.contains(fingerprint(&[text]))).collect();
        self.vectors
            .insert(missing.iter().map(|text| fingerprint(&[text])).zip(embedder.embed(&missing)?).collect())?;
        notes.into_iter().for_each(|(slot, note)| self.enter(slot, note));
        Ok(())
    }

    fn enter(&mut self, slot: usize, note: Note) {
        let view = |text: &String| View { vector: fingerprint(&[text]), terms: terms(text).into_iter().collect() };
        let entry =
            Entry { views: view_texts(&note).iter().map(view).collect(), key: note.key(), note: Arc::new(note) };
        entry.views.iter().for_each(|view| self.owners.entry(view.vector).or_default().push(slot));
        self.bm25.insert(slot, entry.all_terms());
        self.entries.insert(slot, entry);
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.get(self.slots.get(id)?)
    }

    pub fn indexed(&self) -> usize {
        self.entries.len()
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn is_saved(&self) -> bool {
        self.vectors.is_saved()
    }

    pub fn save(&mut self, path: &Path) -> Result<()> {
        let awaited: HashSet<u64> =
            self.backlog.values().flat_map(view_texts).map(|text| fingerprint(&[&text])).collect();
        self.owners.retain(|_, slots| !slots.is_empty());
        self.vectors.save(path, |key| self.owners.contains_key(&key) || awaited.contains(&key))
    }

    pub fn vector(&self, view: &View) -> Result<impl AsRef<[f32]>> {
        self.vectors.get(view.vector)
    }

    /// The wanted notes that are among the `count` nearest to any of the vectors, or best for the terms.
    pub fn search(
        &self,
        vectors: &[&[f32]],
        query: &HashSet<Term>,
        count: usize,
        wanted: impl Fn(&Entry) -> bool + Sync,
    ) -> Result<Vec<&Entry>> {
        let wanted = |slot: usize| wanted(&self.entries[&slot]);
        let owners = |key: u64| self.owners.get(&key).into_iter().flatten().copied().filter(|&slot| wanted(slot));
        let mut slots: BTreeSet<usize> = self.bm25.search(query, count / 2, wanted).into_iter().collect();
        let nearest = |vector: &&[f32]| self.vectors.nearest(vector, count, |key| owners(key).next().is_some());
        for key in vectors.par_iter().map(nearest).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            // Thousands of notes may share a clause; its newest few stand for them.
            slots.extend(owners(key).rev().take(count / 4));
        }
        Ok(slots.iter().map(|slot| &self.entries[slot]).collect())
    }
}

pub fn view_texts(note: &Note) -> Vec<String> {
    // A note that has only triggers is never routed, but a search must find it.
    let condition = condition_line(&if note.when.is_empty() { note.cue() } else { note.when.clone() });
    let mut texts =
        vec![condition.clone(), format!("{}: {}", excerpt(&condition, 240, 0), excerpt(&note.content, 240, 0))];
    let clauses = clauses(&condition);
    if clauses.len() > 1 {
        texts.extend(clauses.into_iter().take(MOST_CLAUSES).map(str::to_owned));
    }
    texts
}

/// The items of a list, or the sentences of a description, that name a case in which it holds.
pub fn clauses(condition: &str) -> Vec<&str> {
    const EXCEPTIONS: [&str; 6] = ["do not ", "don't ", "not ", "unless ", "except ", "but not "];
    let is_exception = |clause: &&str| EXCEPTIONS.iter().any(|start| clause.to_lowercase().starts_with(start));
    let pieces: Vec<&str> = if condition.len() > 160 && condition.contains(". ") {
        condition.split(". ").collect()
    } else {
        condition.split([',', ';']).flat_map(|piece| piece.split(" or ")).collect()
    };
    pieces
        .into_iter()
        .map(str::trim)
        .take_while(|clause| !is_exception(clause))
        .filter(|clause| clause.len() > 1)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn clauses_end_at_an_exception() {
        assert_eq!(
            super::clauses("auth, tokens, or editing config.ts, unless in tests"),
            ["auth", "tokens", "editing config.ts"]
        );
    }
}
