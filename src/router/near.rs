//! Finds the notes near a query or near another note. Unlike routing, this judges nothing, and
//! always answers with the best that there is.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use oncue_base::words::terms;
use oncue_notes::eligibility::Audience;
use oncue_notes::note::Note;
use oncue_notes::project::Location;

use crate::Router;
use crate::index::Entry;
use crate::search::NEIGHBOURS;
use crate::vectors::dot;
use crate::views::Views;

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

        let mut found = Vec::new();
        for entry in self
            .index
            .search(&[&vector], &terms(query), count, is_wanted)?
        {
            let by_condition = dot(&self.index.vector(&entry.views.condition)?, &vector);
            let by_text = dot(&self.index.vector(&entry.views.with_text)?, &vector);
            found.push((entry.note.clone(), by_condition.max(by_text)));
        }
        let nearest = nearest_first(found).into_iter();
        Ok(nearest
            .map(|(note, cosine)| (note.id.clone(), cosine))
            .collect())
    }

    /// The wanted notes in force whose conditions and texts are nearest to this note's.
    pub(crate) fn neighbours(
        &self,
        note: &Note,
        count: usize,
        is_wanted: impl Fn(&Note) -> bool + Sync,
    ) -> Result<Vec<Arc<Note>>> {
        let views = Views::of_note(note);
        let texts: Vec<&str> = views.iter().map(|views| views.with_text.as_str()).collect();
        let vectors = self.embedder.embed(&texts)?;
        let vectors: Vec<&[f32]> = vectors.iter().map(Vec::as_slice).collect();
        let audience = Audience::anywhere();
        let is_wanted = |entry: &Entry| {
            is_wanted(&entry.note) && audience.is_in_force(&entry.note, self.index.corrections())
        };

        let mut found = Vec::new();
        for entry in self
            .index
            .search(&vectors, &terms(&texts.join(" ")), NEIGHBOURS, is_wanted)?
        {
            let theirs = self.index.vector(&entry.views.with_text)?;
            let cosine = vectors
                .iter()
                .map(|own| dot(&theirs, own))
                .fold(f32::MIN, f32::max);
            found.push((entry.note.clone(), cosine));
        }
        Ok(nearest_first(found)
            .into_iter()
            .take(count)
            .map(|(note, _)| note)
            .collect())
    }
}

/// Sorts by cosine, and keeps each note once.
fn nearest_first(mut found: Vec<(Arc<Note>, f32)>) -> Vec<(Arc<Note>, f32)> {
    found.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let mut seen = HashSet::new();
    found.retain(|(note, _)| seen.insert(Arc::as_ptr(note)));
    found
}
