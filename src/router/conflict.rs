//! Whether one note contradicts or repeats another.
//!
//! The embedder finds a note's neighbours, and a second head on the judge reads each pair.
//! `models/recipe/pairs.py` fits that head.

use std::sync::LazyLock;

use anyhow::Result;
use oncue_base::subject::own_subject;
use oncue_base::text::excerpt;
use oncue_notes::note::Note;
use serde::{Deserialize, Serialize};

use crate::Router;
use crate::vectors::dot;

/// Each note is compared with so many of its nearest.
const NEIGHBOURS: usize = 3;
const MOST_ITEMS: usize = 12;
/// Among the many pairs of items that two lists make, some will seem to conflict by chance.
const LEAST_PROBABILITY_IN_LISTS: f32 = 0.9;

static HEAD: LazyLock<PairHead> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/pairs.json"))
        .expect("the built-in head is valid")
});

#[derive(Deserialize)]
struct PairHead {
    /// Statements that are further apart than this are not compared.
    least_cosine: f32,
    /// For a contradiction, and for a duplicate.
    least_probabilities: [f32; 2],
    /// For compatible, contradiction and duplicate: the weights, and last the bias.
    classes: [Vec<f32>; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    Contradiction,
    Duplicate,
}

#[derive(Serialize, Deserialize)]
pub struct Conflict {
    pub relation: Relation,
    pub note: Note,
    pub other: Note,
}

impl Router {
    /// The note's conflicts with its nearest neighbours.
    pub fn conflicts(&self, note: &Note) -> Result<Vec<Conflict>> {
        let could_conflict = |other: &Note| {
            let meet_somewhere =
                note.project.is_none() || other.project.is_none() || note.project == other.project;
            other.id != note.id && meet_somewhere && !note.metadata.replaces.contains(&other.id)
        };
        let mut conflicts = Vec::new();
        for other in self.neighbours(note, NEIGHBOURS, could_conflict)? {
            if let Some(relation) = self.relation(note, &other)? {
                conflicts.push(Conflict {
                    relation,
                    note: note.clone(),
                    other: Note::clone(&other),
                });
            }
        }
        Ok(conflicts)
    }

    fn relation(&self, note: &Note, other: &Note) -> Result<Option<Relation>> {
        if note.key() == other.key() {
            return Ok(Some(Relation::Duplicate));
        }
        let (old, new) = if other.created <= note.created {
            (other, note)
        } else {
            (note, other)
        };
        let has_list = statements(old).len() > 1 || statements(new).len() > 1;
        let features = self.pair_features(old, new, HEAD.least_cosine)?;
        Ok(features.and_then(|features| HEAD.classify(&features, has_list)))
    }

    /// The judge's hidden state for the notes' two nearest statements, and last their cosine.
    /// None if that is under `least_cosine`, or if there is no judge.
    pub fn pair_features(
        &self,
        old: &Note,
        new: &Note,
        least_cosine: f32,
    ) -> Result<Option<Vec<f32>>> {
        let Some(judge) = &self.judge else {
            return Ok(None);
        };
        let old_statements = statements(old);
        let new_statements = statements(new);
        let texts: Vec<&str> = old_statements
            .iter()
            .chain(&new_statements)
            .map(String::as_str)
            .collect();
        let vectors = self.embedder.embed(&texts)?;
        let (old_vectors, new_vectors) = vectors.split_at(old_statements.len());

        let mut pairs = Vec::new();
        for (old, old_vector) in old_statements.iter().zip(old_vectors) {
            for (new, new_vector) in new_statements.iter().zip(new_vectors) {
                pairs.push((dot(old_vector, new_vector), old, new));
            }
        }
        let nearest = pairs.into_iter().max_by(|(a, ..), (b, ..)| a.total_cmp(b));
        let Some((cosine, old, new)) = nearest.filter(|(cosine, ..)| *cosine >= least_cosine)
        else {
            return Ok(None);
        };

        let question =
            format!(" {new}\nDoes the new note contradict the old one, repeat it, or neither? It");
        let mut features = judge.read(&format!("Old note: {old}\nNew note:"), &question)?;
        features.push(cosine);
        Ok(Some(features))
    }
}

impl PairHead {
    fn classify(&self, features: &[f32], has_list: bool) -> Option<Relation> {
        let odds = self.classes.each_ref().map(|weights| {
            let inputs = features.iter().chain(&[1.0]);
            weights
                .iter()
                .zip(inputs)
                .map(|(weight, input)| weight * input)
                .sum::<f32>()
                .exp()
        });
        let total: f32 = odds.iter().sum();
        let [_, contradiction, duplicate] = odds.map(|odds| odds / total);

        // To repeat one item of a list is not to repeat the list.
        let [least_contradiction, least_duplicate] = if has_list {
            [LEAST_PROBABILITY_IN_LISTS, f32::INFINITY]
        } else {
            self.least_probabilities
        };
        if contradiction >= least_contradiction && contradiction > duplicate {
            Some(Relation::Contradiction)
        } else if duplicate >= least_duplicate && duplicate > contradiction {
            Some(Relation::Duplicate)
        } else {
            None
        }
    }
}

/// The items of a list, each under its heading; or else the whole text.
fn statements(note: &Note) -> Vec<String> {
    let mut items = note.content.split("\n- ");
    let heading = excerpt(
        items
            .next()
            .unwrap_or_default()
            .trim_matches(['#', ':', '-', ' ']),
        60,
        0,
    );
    let items: Vec<String> = items
        .take(MOST_ITEMS)
        .map(|item| statement(&format!("{heading}: {item}")))
        .collect();
    if items.len() > 1 {
        items
    } else {
        vec![statement(&note.content)]
    }
}

/// The start of the text, without any leading labels that name no subject, such as "Learnings: ".
fn statement(mut text: &str) -> String {
    while let Some((label, rest)) = text.split_once(": ")
        && label.len() < 80
        && own_subject(label).is_none()
    {
        text = rest;
    }
    excerpt(text, 300, 0)
}
