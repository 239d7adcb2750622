//! Whether one note contradicts or repeats another. The embedder finds the neighbours, and a second head on the judge
//! reads each pair. `models/recipe/pairs.py` fits that head.

use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Router, dot};
use oncue_base::text::excerpt;
use oncue_import::own_subject;
use oncue_notes::note::Note;

/// Each note is compared with so many of its nearest.
const NEIGHBOURS: usize = 3;
const MOST_ITEMS: usize = 12;
/// Among the many pairs of items that two lists make, some will seem to conflict by chance.
const LEAST_PROBABILITY_IN_LISTS: f32 = 0.9;

static HEAD: LazyLock<Head> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/pairs.json"))
        .expect("the built-in head is valid")
});

#[derive(Deserialize)]
struct Head {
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

/// The note's conflicts with its nearest neighbours.
pub fn conflicts(router: &Router, note: &Note) -> Result<Vec<Conflict>> {
    let shares_a_project = |other: &Note| {
        note.project.is_none() || other.project.is_none() || note.project == other.project
    };
    let is_rival = |other: &Note| {
        other.id != note.id
            && shares_a_project(other)
            && !note.metadata.replaces.contains(&other.id)
    };
    let mut found = Vec::new();
    for other in router.neighbours(note, NEIGHBOURS, is_rival)? {
        let (old, new) = if other.created <= note.created {
            (&*other, note)
        } else {
            (note, &*other)
        };
        let has_list = [old, new].iter().any(|note| statements(note).len() > 1);
        let relation = match () {
            _ if note.key() == other.key() => Some(Relation::Duplicate),
            _ => features(router, old, new, HEAD.least_cosine)?
                .and_then(|features| relation(&features, has_list)),
        };
        found.extend(relation.map(|relation| Conflict {
            relation,
            note: note.clone(),
            other: Note::clone(&other),
        }));
    }
    Ok(found)
}

/// What the judge makes of the notes' two nearest statements, and last their cosine. None if that is too low, or there is no judge.
pub fn features(
    router: &Router,
    old: &Note,
    new: &Note,
    least_cosine: f32,
) -> Result<Option<Vec<f32>>> {
    let Some(judge) = &router.judge else {
        return Ok(None);
    };
    let (old, new) = (statements(old), statements(new));
    let vectors = router.embed(
        &old.iter()
            .chain(&new)
            .map(String::as_str)
            .collect::<Vec<_>>(),
    )?;
    let (olds, news) = vectors.split_at(old.len());
    let pairs = old.iter().zip(olds).flat_map(|(old, a)| {
        new.iter()
            .zip(news)
            .map(move |(new, b)| (dot(a, b), old, new))
    });
    let Some((cosine, old, new)) = pairs
        .filter(|pair| pair.0 >= least_cosine)
        .max_by(|a, b| a.0.total_cmp(&b.0))
    else {
        return Ok(None);
    };
    let question =
        format!(" {new}\nDoes the new note contradict the old one, repeat it, or neither? It");
    Ok(Some(
        [
            judge.read(&format!("Old note: {old}\nNew note:"), &question)?,
            vec![cosine],
        ]
        .concat(),
    ))
}

/// The items of a list, or else the whole text; with their heading, unless that is one such as "Learnings".
fn statements(note: &Note) -> Vec<String> {
    let without_kinds = |mut text: &str| {
        while let Some((_, rest)) = text
            .split_once(": ")
            .filter(|(label, _)| label.len() < 80 && own_subject(label).is_none())
        {
            text = rest;
        }
        excerpt(text, 300, 0)
    };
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
        .map(|item| without_kinds(&format!("{heading}: {item}")))
        .collect();
    if items.len() > 1 {
        items
    } else {
        vec![without_kinds(&note.content)]
    }
}

fn relation(features: &[f32], has_list: bool) -> Option<Relation> {
    let odds = HEAD.classes.each_ref().map(|weights| {
        weights
            .iter()
            .zip(features.iter().chain(&[1.0]))
            .map(|(a, b)| a * b)
            .sum::<f32>()
            .exp()
    });
    let [_, contradiction, duplicate] = odds.map(|own| own / odds.iter().sum::<f32>());
    // To repeat one item of a list is not to repeat the list.
    let least = if has_list {
        [LEAST_PROBABILITY_IN_LISTS, f32::INFINITY]
    } else {
        HEAD.least_probabilities
    };
    match () {
        _ if contradiction >= least[0] && contradiction > duplicate => {
            Some(Relation::Contradiction)
        }
        _ if duplicate >= least[1] && duplicate > contradiction => Some(Relation::Duplicate),
        _ => None,
    }
}
