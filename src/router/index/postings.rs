//! An inverted index: for each term or vector, the entries that have it.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::EntryId;

static NO_ENTRIES: VecDeque<EntryId> = VecDeque::new();

/// Each list is sorted, and none is empty. Entries mostly come and go at one of a list's two ends.
#[derive(Default, Serialize, Deserialize)]
pub struct Postings(HashMap<u64, VecDeque<EntryId>>);

impl Postings {
    /// The entries under the key, oldest first.
    pub fn get(&self, key: u64) -> &VecDeque<EntryId> {
        self.0.get(&key).unwrap_or(&NO_ENTRIES)
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.0.keys().copied()
    }

    pub fn insert(&mut self, key: u64, id: EntryId) {
        let list = self.0.entry(key).or_default();
        if let Err(index) = list.binary_search(&id) {
            list.insert(index, id);
        }
    }

    pub fn remove(&mut self, key: u64, id: EntryId) {
        let Some(list) = self.0.get_mut(&key) else {
            return;
        };
        if let Ok(index) = list.binary_search(&id) {
            list.remove(index);
        }
        if list.is_empty() {
            self.0.remove(&key);
        }
    }
}
