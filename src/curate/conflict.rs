//! Whether one note contradicts or repeats another. The embedder finds the neighbours, and a second head on the judge
//! reads each pair. `models/recipe/pairs.py` fits that head.

use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::infer::Judge;
use crate::note::Note;
use crate::route::Router;
use crate::text::excerpt;

/// Each note is compared with so many of its nearest.
const NEIGHBOURS: usize = 3;

static HEAD: LazyLock<Head> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/pairs.json")).expect("the built-in head is valid")
});

#[derive(Deserialize)]
struct Head {
    /// Notes whose texts and conditions are further apart than this are not compared.
    least_cosine: f32,
    least_probability: f32,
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

/// The note's conflicts with its nearest neighbours.
pub fn conflicts(router: &mut Router, note: &Note) -> Result<Vec<Conflict>> {
    let shares_a_project =
        |other: &Note| note.project.is_none() || other.project.is_none() || note.project == other.project;
    let is_rival =
        |other: &Note| other.id != note.id && shares_a_project(other) && !note.life.replaces.contains(&other.id);
    let mut found = Vec::new();
    for (other, cosine) in router.neighbours(note, NEIGHBOURS, is_rival)? {
        let (old, new) = if other.created <= note.created { (&*other, note) } else { (note, &*other) };
        let relation = match &mut router.judge {
            _ if note.key() == other.key() => Some(Relation::Duplicate),
            Some(judge) if cosine >= HEAD.least_cosine => relation(&features(judge, old, new)?),
            _ => None,
        };
        found.extend(relation.map(|relation| Conflict { relation, note: note.clone(), other: Note::clone(&other) }));
    }
    Ok(found)
}

pub fn features(judge: &mut Judge, old: &Note, new: &Note) -> Result<Vec<f32>> {
    let [old, new] = [old, new].map(|note| excerpt(&note.content, 300, 0));
    judge.read(
        &format!("Old note: {old}\nNew note:"),
        &format!(" {new}\nDoes the new note contradict the old one, repeat it, or neither? It"),
    )
}

fn relation(features: &[f32]) -> Option<Relation> {
    let odds = HEAD
        .classes
        .each_ref()
        .map(|weights| weights.iter().zip(features.iter().chain(&[1.0])).map(|(a, b)| a * b).sum::<f32>().exp());
    let is_likely = |class: usize| odds[class] / odds.iter().sum::<f32>() >= HEAD.least_probability;
    [(1, Relation::Contradiction), (2, Relation::Duplicate)]
        .into_iter()
        .find_map(|(class, relation)| is_likely(class).then_some(relation))
}
