//! The notes that can be routed, searchable by meaning and by word.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::vectors::Vectors;
use oncue_base::text::{excerpt, fingerprint};
use oncue_base::words::{Bm25, Term, terms};
use oncue_inference::Embedder;
use oncue_notes::eligibility::Successors;
use oncue_notes::note::{Key, Note, condition_line};

const MOST_CLAUSES: usize = 8;

pub struct Index {
    entries: HashMap<usize, Entry>,
    /// A note has a slot for each of its conditions.
    slots: HashMap<String, Range<usize>>,
    /// Notes that wait for the embedder, by first slot, so the newest come last.
    backlog: BTreeMap<usize, Note>,
    next_slot: usize,
    /// The entries that can be routed, unlike those of notes with only triggers.
    conditions: usize,
    vectors: Vectors,
    /// The notes that use each vector.
    owners: HashMap<u64, Vec<usize>>,
    bm25: Bm25,
    pub successors: Successors,
}

/// One condition of a note.
pub struct Entry {
    pub note: Arc<Note>,
    /// Its place in `Note::conditions`.
    pub place: usize,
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
            conditions: 0,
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
        self.next_slot += note.conditions().len();
        self.slots.insert(note.id.clone(), slot..self.next_slot);
        if all_texts(&note).all(|text| self.vectors.contains(fingerprint(&[&text]))) {
            self.enter(slot, note);
        } else {
            self.backlog.insert(slot, note);
        }
    }

    pub fn remove(&mut self, id: &str) {
        let Some(slots) = self.slots.remove(id) else {
            return;
        };
        self.backlog
            .remove(&slots.start)
            .inspect(|note| self.successors.remove(note));
        for (slot, entry) in slots.filter_map(|slot| self.entries.remove_entry(&slot)) {
            self.successors.remove(&entry.note);
            self.conditions -= usize::from(!entry.note.when.is_empty());
            self.bm25.remove(slot, entry.all_terms());
            for view in &entry.views {
                self.owners
                    .entry(view.vector)
                    .or_default()
                    .retain(|&owner| owner != slot);
            }
        }
    }

    /// Embeds the newest `count` notes of the backlog.
    pub fn catch_up(&mut self, embedder: &Embedder, count: usize) -> Result<()> {
        let notes: Vec<_> = std::iter::from_fn(|| self.backlog.pop_last())
            .take(count)
            .collect();
        let texts: BTreeSet<String> = notes.iter().flat_map(|(_, note)| all_texts(note)).collect();
        let missing: Vec<&str> = texts
            .iter()
            .map(String::as_str)
            .filter(|text| !self.vectors.contains(fingerprint(&[text])))
            .collect();
        self.vectors.insert(
            missing
                .iter()
                .map(|text| fingerprint(&[text]))
                .zip(embedder.embed(&missing)?)
                .collect(),
        )?;
        notes
            .into_iter()
            .for_each(|(slot, note)| self.enter(slot, note));
        Ok(())
    }

    fn enter(&mut self, first_slot: usize, note: Note) {
        let view = |text: &String| View {
            vector: fingerprint(&[text]),
            terms: terms(text).into_iter().collect(),
        };
        let (key, note) = (note.key(), Arc::new(note));
        for (place, texts) in view_texts(&note).iter().enumerate() {
            let (slot, entry) = (
                first_slot + place,
                Entry {
                    views: texts.iter().map(view).collect(),
                    key,
                    place,
                    note: note.clone(),
                },
            );
            entry
                .views
                .iter()
                .for_each(|view| self.owners.entry(view.vector).or_default().push(slot));
            self.bm25.insert(slot, entry.all_terms());
            self.conditions += usize::from(!note.when.is_empty());
            self.entries.insert(slot, entry);
        }
    }

    /// The note's entries, once it is indexed.
    pub fn get(&self, id: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.slots
            .get(id)
            .cloned()
            .unwrap_or_default()
            .filter_map(|slot| self.entries.get(&slot))
    }

    pub fn indexed(&self) -> usize {
        self.slots.len() - self.backlog.len()
    }

    /// Of the indexed notes.
    pub fn conditions(&self) -> usize {
        self.conditions
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn is_saved(&self) -> bool {
        self.vectors.is_saved()
    }

    pub fn save(&mut self, path: &Path) -> Result<()> {
        let awaited: HashSet<u64> = self
            .backlog
            .values()
            .flat_map(all_texts)
            .map(|text| fingerprint(&[&text]))
            .collect();
        self.owners.retain(|_, slots| !slots.is_empty());
        self.vectors.save(path, |key| {
            self.owners.contains_key(&key) || awaited.contains(&key)
        })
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
        let owners = |key: u64| {
            self.owners
                .get(&key)
                .into_iter()
                .flatten()
                .copied()
                .filter(|&slot| wanted(slot))
        };
        let mut slots: BTreeSet<usize> = self
            .bm25
            .search(query, count / 2, wanted)
            .into_iter()
            .collect();
        let nearest = |vector: &&[f32]| {
            self.vectors
                .nearest(vector, count, |key| owners(key).next().is_some())
        };
        for key in vectors
            .par_iter()
            .map(nearest)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
        {
            // Thousands of notes may share a clause; its newest few stand for them.
            slots.extend(owners(key).rev().take(count / 4));
        }
        Ok(slots.iter().map(|slot| &self.entries[slot]).collect())
    }
}

/// For each of the note's conditions, the texts of its views.
pub fn view_texts(note: &Note) -> Vec<Vec<String>> {
    let conditions = note.conditions();
    let views = |when: &&str| {
        // A note that has only triggers is never routed, but a search must find it.
        let condition = condition_line(&if when.is_empty() {
            note.firing_rule()
        } else {
            (*when).to_owned()
        });
        let own = (conditions.len() > 1).then(|| terms(when));
        let line = own.and_then(|own| {
            note.content
                .lines()
                .take(200)
                .max_by_key(|line| terms(line).intersection(&own).count())
        });
        let text = line.map_or(note.content.as_str(), |line| {
            line.trim_start_matches(['-', '*', ' '])
        });
        let mut texts = vec![
            condition.clone(),
            format!("{}: {}", excerpt(&condition, 240, 0), excerpt(text, 240, 0)),
        ];
        let clauses = clauses(&condition);
        if clauses.len() > 1 {
            texts.extend(clauses.into_iter().take(MOST_CLAUSES).map(str::to_owned));
        }
        texts
    };
    conditions.iter().map(views).collect()
}

fn all_texts(note: &Note) -> impl Iterator<Item = String> + use<> {
    view_texts(note).into_iter().flatten()
}

/// The items of a list, or the sentences of a description, that name a case in which it holds.
pub fn clauses(condition: &str) -> Vec<&str> {
    const EXCEPTIONS: [&str; 6] = [
        "do not ", "don't ", "not ", "unless ", "except ", "but not ",
    ];
    let is_exception = |clause: &&str| {
        EXCEPTIONS
            .iter()
            .any(|start| clause.to_lowercase().starts_with(start))
    };
    let pieces: Vec<&str> = if condition.len() > 160 && condition.contains(". ") {
        condition.split(". ").collect()
    } else {
        condition
            .split([',', ';'])
            .flat_map(|piece| piece.split(" or "))
            .collect()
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
