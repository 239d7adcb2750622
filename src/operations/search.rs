//! Search on demand. Unlike routing it reads a note's text too, and always answers with the best there is.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::Serialize;

use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::excerpt;
use oncue_base::words::{Term, terms};
use oncue_daemon::Client;
use oncue_notes::eligibility::{Audience, Corrections, Eligibility};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::{Listing, Store};

/// What having all of the query's words is worth, beside a cosine.
const WORDS_WEIGHT: f32 = 0.4;

pub struct Found {
    /// Best first.
    pub notes: Vec<Scored>,
    /// Broken files, and why the search went by words alone if it did.
    pub errors: Vec<anyhow::Error>,
}

#[derive(Serialize)]
pub struct Scored {
    #[serde(flatten)]
    pub note: Note,
    pub score: f32,
}

/// The notes in force in a place, newest first.
pub fn notes_in(paths: &Paths, place: &Location) -> Result<Listing> {
    let mut listing = Store::new(paths).list()?;
    let (audience, corrections) = (
        Audience::at(place.clone(), None),
        Corrections::among(&listing.notes),
    );
    listing
        .notes
        .retain(|note| audience.is_in_force(note, &corrections));
    Ok(listing)
}

pub fn search(
    environment: &Environment,
    place: &Location,
    query: &str,
    most: usize,
) -> Result<Found> {
    let paths = &environment.paths;
    let query = excerpt(query, 600, 200);
    ensure!(!query.is_empty(), "the query is empty");
    let Listing {
        mut notes,
        mut errors,
    } = Store::new(paths).list()?;
    // A replaced note is searched too, and stands for its correction.
    let (audience, corrections) = (
        Audience::at(place.clone(), None),
        Corrections::among(&notes),
    );
    notes.retain(|note| {
        !matches!(
            audience.eligibility(note, &corrections),
            Eligibility::NotInForce(_)
        )
    });
    let mut nearness: HashMap<String, f32> = HashMap::new();
    if !notes.is_empty() {
        match Client::new(environment).nearest(&query, place, most) {
            Ok(nearest) => nearness.extend(nearest),
            Err(error) => errors.push(error.context("searching by words alone")),
        }
    }
    let (wanted, far) = (
        terms(&query),
        nearness.values().copied().reduce(f32::min).unwrap_or(0.0),
    );
    let shared: Vec<HashSet<Term>> = notes
        .iter()
        .map(|note| &terms(&format!("{} {}", note.firing_rule(), note.content)) & &wanted)
        .collect();
    let rarity = |term: &Term| {
        let count = shared.iter().filter(|terms| terms.contains(term)).count();
        (*term, (1.0 + notes.len() as f32 / count.max(1) as f32).ln())
    };
    let rarities: HashMap<Term, f32> = wanted.iter().map(rarity).collect();
    let all: f32 = rarities.values().sum();
    let score = |note: &Note, shared: &HashSet<Term>| {
        let words = shared.iter().map(|term| rarities[term] / all).sum::<f32>();
        nearness.get(&note.id).unwrap_or(&far) + WORDS_WEIGHT * words
    };
    let mut scored: Vec<Scored> = notes
        .into_iter()
        .zip(&shared)
        .filter_map(|(note, shared)| {
            Some(Scored {
                score: score(&note, shared),
                note: audience.resolve(note, &corrections).ok()?,
            })
        })
        .collect();
    scored.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut seen = HashSet::new();
    scored.retain(|one| seen.insert(one.note.id.clone()));
    scored.truncate(most);
    Ok(Found {
        notes: scored,
        errors,
    })
}
