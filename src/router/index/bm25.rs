//! BM25 over the entries' terms.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use oncue_base::words::Term;
use serde::{Deserialize, Serialize};

use super::EntryId;
use super::postings::Postings;

/// This is BM25's k1.
const SATURATION: f32 = 1.2;
/// This is BM25's b.
const LENGTH_WEIGHT: f32 = 0.75;
/// A term of more entries than this tells too little to be worth walking its list.
const LONGEST_LIST: usize = 2000;

/// Each of an entry's terms counts once.
#[derive(Default, Serialize, Deserialize)]
pub struct Bm25 {
    postings: Postings,
    /// The number of each entry's terms, at the index of its id.
    lengths: Vec<u32>,
    entries: usize,
    total_length: usize,
}

impl Bm25 {
    pub fn insert(&mut self, id: EntryId, terms: &[Term]) {
        for &term in terms {
            self.postings.insert(term, id);
        }
        let index = id as usize;
        self.lengths.resize(self.lengths.len().max(index + 1), 0);
        self.lengths[index] = terms.len() as u32;
        self.entries += 1;
        self.total_length += terms.len();
    }

    /// Takes the terms with which the entry was inserted.
    pub fn remove(&mut self, id: EntryId, terms: &[Term]) {
        for &term in terms {
            self.postings.remove(term, id);
        }
        self.entries -= 1;
        self.total_length -= terms.len();
    }

    /// The best `count` of the wanted entries, best first. It asks about no more than it must.
    pub fn search(
        &self,
        query: &HashSet<Term>,
        count: usize,
        is_wanted: impl Fn(EntryId) -> bool,
    ) -> Vec<EntryId> {
        let mut scored = Vec::new();
        for (id, rarity) in (0..).zip(self.summed_rarities(query)) {
            if rarity > 0.0 {
                // The bits of positive floats are in the same order as their values.
                let score = rarity / self.length_penalty(id);
                scored.push((score.to_bits(), Reverse(id)));
            }
        }

        let mut heap = BinaryHeap::from(scored);
        let best_first = std::iter::from_fn(|| heap.pop()).map(|(_, Reverse(id))| id);
        best_first.filter(|&id| is_wanted(id)).take(count).collect()
    }

    /// Sums, for each entry, the inverse document frequencies of the query's terms in it.
    fn summed_rarities(&self, query: &HashSet<Term>) -> Vec<f32> {
        // Floats are summed in a fixed order, so that ties break the same way each time.
        let mut query: Vec<Term> = query.iter().copied().collect();
        query.sort_unstable();

        let entries = self.entries as f32;
        let mut sums = vec![0.0; self.lengths.len()];
        for term in query {
            let list = self.postings.get(term);
            if list.len() > LONGEST_LIST {
                continue;
            }
            let with_term = list.len() as f32;
            let rarity = (1.0 + (entries - with_term + 0.5) / (with_term + 0.5)).ln();
            for &id in list {
                sums[id as usize] += rarity;
            }
        }
        sums
    }

    fn length_penalty(&self, id: EntryId) -> f32 {
        let length = self.lengths[id as usize] as f32;
        let relative_length = length * self.entries as f32 / self.total_length as f32;
        1.0 + SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length)
    }
}

#[cfg(test)]
mod tests {
    use oncue_base::words::terms;

    use super::*;

    #[test]
    fn a_rare_word_outranks_a_common_one_until_it_is_removed() {
        let entries =
            ["file size", "file name", "argon2 cost"].map(|text| Vec::from_iter(terms(text)));
        let mut index = Bm25::default();
        for (id, terms) in (0..).zip(&entries) {
            index.insert(id, terms);
        }
        assert_eq!(index.search(&terms("argon2 file"), 2, |_| true), [2, 0]);

        index.remove(2, &entries[2]);
        assert_eq!(index.search(&terms("argon2 file"), 2, |id| id != 0), [1]);
    }
}
