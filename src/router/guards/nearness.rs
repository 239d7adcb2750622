//! How near a guard is to a call, by the embedder alone.

use std::collections::HashMap;

use anyhow::Result;
use oncue_inference::direction;

use super::fitted::Fitted;
use crate::Candidate;
use crate::features::Features;
use crate::index::{Entry, Index};
use crate::vectors::dot;

pub(crate) struct Guards {
    pub fitted: Fitted,
    /// By the keys of a condition's views, since mapping them anew would be slow for many guards.
    wordings: HashMap<Vec<u64>, Vec<(Wording, Vec<f32>)>>,
}

/// One way in which a guard names its act.
#[derive(Clone, Copy)]
enum Wording {
    /// The condition, together with the note's text and cues.
    Whole,
    Clause(usize),
    Cue(usize),
}

/// The piece of a call and the wording of a guard that are nearest to each other.
pub struct Nearest {
    piece: usize,
    wording: Wording,
    pub cosine: f32,
}

impl Guards {
    pub fn new() -> Self {
        Self {
            fitted: Fitted::built_in(),
            wordings: HashMap::new(),
        }
    }

    /// A piece that the embedder cannot read is None.
    pub fn nearest(
        &mut self,
        entry: &Entry,
        index: &Index,
        pieces: &[Option<Vec<f32>>],
        part_penalty: f32,
    ) -> Result<Option<Nearest>> {
        let keys: Vec<u64> = entry.views.all().map(|view| view.key).collect();
        if !self.wordings.contains_key(&keys) {
            let wordings = self.map_wordings(entry, index)?;
            self.wordings.insert(keys.clone(), wordings);
        }

        let mut pairs = Vec::new();
        for (wording, vector) in &self.wordings[&keys] {
            for (piece, of_piece) in pieces.iter().enumerate() {
                let Some(of_piece) = of_piece else { continue };
                let penalty = if piece == 0 { 0.0 } else { part_penalty };
                pairs.push(Nearest {
                    piece,
                    wording: *wording,
                    cosine: dot(vector, of_piece) - penalty,
                });
            }
        }
        let nearest = pairs.into_iter();
        Ok(nearest.max_by(|a, b| a.cosine.total_cmp(&b.cosine)))
    }

    fn map_wordings(&self, entry: &Entry, index: &Index) -> Result<Vec<(Wording, Vec<f32>)>> {
        let views = &entry.views;
        let mut wordings = Vec::new();
        for (number, clause) in views.clauses.iter().enumerate() {
            wordings.push((Wording::Clause(number), index.vector(clause)?.to_vec()));
        }

        let mut of_whole = vec![
            index.vector(&views.condition)?,
            index.vector(&views.with_text)?,
        ];
        for (number, cue) in views.cues.iter().enumerate() {
            let vector = index.vector(cue)?;
            wordings.push((Wording::Cue(number), vector.to_vec()));
            of_whole.push(vector);
        }
        let whole = direction(of_whole.iter().map(|vector| &vector[..]));
        wordings.push((Wording::Whole, whole));

        let mapped = wordings
            .into_iter()
            .filter_map(|(wording, vector)| Some((wording, self.fitted.map_guard(&vector)?)));
        Ok(mapped.collect())
    }
}

impl Nearest {
    pub fn as_candidate(&self, entry: &Entry) -> Candidate {
        let mut features = Features {
            window: self.piece,
            ..Features::default()
        };
        match self.wording {
            Wording::Whole => {}
            Wording::Clause(number) => features.nearest_clause = Some(number),
            Wording::Cue(number) => features.nearest_cue = Some(number),
        }
        Candidate {
            found: entry.note.clone(),
            condition_index: entry.condition_index,
            has_exception: entry.views.has_exception,
            features,
            prior: self.cosine,
            ..Candidate::default()
        }
    }
}
