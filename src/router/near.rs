//! Finds the notes near a query or another note. Unlike routing, this judges nothing and never abstains.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::index::{self, Entry};
use super::{NEIGHBOURS, Router, dot};
use oncue_base::words::terms;
use oncue_notes::note::Note;
use oncue_notes::project::Location;

impl Router {
    /// For a search: the ids of some notes near the query, by condition or by text, each with its cosine.
    pub fn nearest(
        &self,
        query: &str,
        place: &Location,
        count: usize,
    ) -> Result<Vec<(String, f32)>> {
        let vector = self.embedder.embed(&[query])?.remove(0);
        let count = count.min(self.index.indexed()) * 4 + NEIGHBOURS;
        let found = self
            .index
            .search(&[&vector], &terms(query), count, |entry| {
                place.admits(&entry.note)
            })?;
        let nearness = |entry: &Entry| {
            let cosines = entry.views[..2]
                .iter()
                .map(|view| Ok(dot(self.index.vector(view)?.as_ref(), &vector)));
            Ok((
                entry.note.clone(),
                cosines
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .fold(f32::MIN, f32::max),
            ))
        };
        let nearest = best_of_each(found.into_iter().map(nearness).collect::<Result<_>>()?);
        Ok(nearest
            .into_iter()
            .map(|(note, cosine)| (note.id.clone(), cosine))
            .collect())
    }

    /// The wanted notes in force whose conditions and texts are nearest to this note's.
    pub fn neighbours(
        &self,
        note: &Note,
        count: usize,
        wanted: impl Fn(&Note) -> bool + Sync,
    ) -> Result<Vec<Arc<Note>>> {
        let texts: Vec<String> = index::view_texts(note)
            .into_iter()
            .map(|mut views| views.swap_remove(1))
            .collect();
        let vectors = self.embed(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        let vectors: Vec<&[f32]> = vectors.iter().map(Vec::as_slice).collect();
        let is_in_force = |note: &Note| {
            note.metadata.off.is_none() && !self.index.successors.is_replaced(&note.id)
        };
        let is_wanted = |entry: &Entry| is_in_force(&entry.note) && wanted(&entry.note);
        let found = self
            .index
            .search(&vectors, &terms(&texts.join(" ")), NEIGHBOURS, is_wanted)?;
        let nearness = |entry: &Entry| {
            let theirs = self.index.vector(&entry.views[1])?;
            Ok((
                entry.note.clone(),
                vectors
                    .iter()
                    .map(|own| dot(theirs.as_ref(), own))
                    .fold(f32::MIN, f32::max),
            ))
        };
        let nearest = best_of_each(found.into_iter().map(nearness).collect::<Result<_>>()?);
        Ok(nearest
            .into_iter()
            .take(count)
            .map(|(note, _)| note)
            .collect())
    }

    /// A unit vector for each text.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.embedder.embed(texts)
    }
}

/// Nearest first, and each note once.
fn best_of_each(mut found: Vec<(Arc<Note>, f32)>) -> Vec<(Arc<Note>, f32)> {
    let mut seen = HashSet::new();
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    found.retain(|(note, _)| seen.insert(Arc::as_ptr(note)));
    found
}
