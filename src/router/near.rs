//! Finds the notes near a query or near another note. Unlike routing, this judges nothing, and
//! always answers with the best that there is.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use oncue_base::text::head;
use oncue_base::words::terms;
use oncue_notes::note::Note;
use oncue_notes::project::Location;

use crate::Router;
use crate::index::Entry;
use crate::search::NEIGHBOURS;
use crate::vectors::dot;

/// The words of this much of a note are searched for in the others.
const SEARCHED_CHARACTERS: usize = 1000;

impl Router {
    /// For a search: the ids of at least `count` notes near the query, each with its cosine.
    pub fn nearest(
        &self,
        query: &str,
        location: &Location,
        count: usize,
    ) -> Result<Vec<(String, f32)>> {
        let vector = self.embedder.embed(&[query])?.remove(0);
        // A note has several vectors, and all may be among the nearest.
        let count = count.min(self.index.indexed()) * 4 + NEIGHBOURS;
        let is_wanted = |entry: &Entry| location.admits(&entry.note);

        let terms = terms(query);
        let mut entries = self.index.search(&[&vector], &terms, count, is_wanted)?;
        entries.extend(self.index.search_texts(&terms, count, is_wanted));

        let mut found = Vec::new();
        for entry in entries {
            let by_condition = dot(&self.index.vector(&entry.views.condition)?, &vector);
            let by_text = dot(&self.index.vector(&entry.views.with_text)?, &vector);
            found.push((entry.note.clone(), by_condition.max(by_text)));
        }
        let nearest = nearest_first(found).into_iter();
        Ok(nearest
            .map(|(note, cosine)| (note.id.clone(), cosine))
            .collect())
    }

    /// The wanted notes that are near any of the vectors, or share rare words with the note. The
    /// nearest comes first.
    pub(crate) fn neighbours(
        &self,
        note: &Note,
        vectors: &[&[f32]],
        is_wanted: impl Fn(&Note) -> bool + Sync,
    ) -> Result<Vec<Arc<Note>>> {
        let is_wanted = |entry: &Entry| is_wanted(&entry.note);
        let terms = terms(head(&note.content, SEARCHED_CHARACTERS));

        let mut found = Vec::new();
        for entry in self.index.search(vectors, &terms, NEIGHBOURS, is_wanted)? {
            let theirs = self.index.vector(&entry.views.with_text)?;
            let cosines = vectors.iter().map(|own| dot(&theirs, own));
            found.push((entry.note.clone(), cosines.fold(f32::MIN, f32::max)));
        }
        let nearest = nearest_first(found).into_iter();
        Ok(nearest.map(|(note, _)| note).collect())
    }
}

/// Sorts by cosine, and keeps each note once.
fn nearest_first(mut found: Vec<(Arc<Note>, f32)>) -> Vec<(Arc<Note>, f32)> {
    found.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let mut seen = HashSet::new();
    found.retain(|(note, _)| seen.insert(Arc::as_ptr(note)));
    found
}
