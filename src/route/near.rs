//! Finds the notes near a query or another note. Unlike routing, this judges nothing and never abstains.

use std::sync::Arc;

use anyhow::Result;

use super::index::{self, Entry};
use super::{NEIGHBOURS, Router, features};
use crate::lexical::terms;
use crate::note::Note;
use crate::project::Place;

impl Router {
    /// For a search: the ids of some notes near the query, by condition or by text, each with its cosine.
    pub fn nearest(&self, query: &str, place: &Place, count: usize) -> Result<Vec<(String, f32)>> {
        let vector = self.embedder.embed(&[query])?.remove(0);
        let count = count.min(self.index.indexed()) * 4 + NEIGHBOURS;
        let found = self.index.search(&[&vector], &terms(query), count, |entry| place.admits(&entry.note))?;
        let nearness = |entry: &Entry| {
            let cosines =
                entry.views[..2].iter().map(|view| Ok(features::dot(self.index.vector(view)?.as_ref(), &vector)));
            Ok((entry.note.id.clone(), cosines.collect::<Result<Vec<_>>>()?.into_iter().fold(f32::MIN, f32::max)))
        };
        found.into_iter().map(nearness).collect()
    }

    /// The wanted notes in force whose conditions and texts are nearest to this note's, each with its cosine.
    pub fn neighbours(
        &self,
        note: &Note,
        count: usize,
        wanted: impl Fn(&Note) -> bool + Sync,
    ) -> Result<Vec<(Arc<Note>, f32)>> {
        let text = index::view_texts(note).swap_remove(1);
        let vector = self.embedder.embed(&[&text])?.remove(0);
        let is_in_force = |note: &Note| note.life.off.is_none() && !self.index.successors.is_replaced(&note.id);
        let found = self
            .index
            .search(&[&vector], &terms(&text), NEIGHBOURS, |entry| is_in_force(&entry.note) && wanted(&entry.note))?;
        let nearness = |entry: &Entry| {
            Ok((entry.note.clone(), features::dot(self.index.vector(&entry.views[1])?.as_ref(), &vector)))
        };
        let mut nearest = found.into_iter().map(nearness).collect::<Result<Vec<_>>>()?;
        nearest.sort_by(|a, b| b.1.total_cmp(&a.1));
        nearest.truncate(count);
        Ok(nearest)
    }
}
