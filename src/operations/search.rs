//! Search on demand. Unlike routing, it has no threshold, and answers with the best that there is.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use oncue_base::environment::Environment;
use oncue_base::parallel;
use oncue_base::paths::Paths;
use oncue_base::text::excerpt;
use oncue_base::words::{Term, terms};
use oncue_daemon::{Client, Health};
use oncue_notes::eligibility::{Audience, Corrections, Eligibility};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::{self, Listing, Store};
use oncue_notes::trigger_cache::TriggerCache;
use serde::Serialize;

/// Having all of the query's words adds this much to a note's cosine.
const WORDS_WEIGHT: f32 = 0.4;
/// So many characters of a long query's start, and of its end, are searched for.
const QUERY_START: usize = 600;
const QUERY_END: usize = 200;

pub struct Found {
    /// The best note comes first.
    pub notes: Vec<Scored>,
    /// Why the search went by words alone, if it did.
    pub model_error: Option<anyhow::Error>,
    /// An error for each file that could not be read. A search by the index reads too few to tell.
    pub broken: Vec<anyhow::Error>,
}

#[derive(Serialize)]
pub struct Scored {
    #[serde(flatten)]
    pub note: Note,
    pub score: f32,
}

pub fn search(
    environment: &Environment,
    location: &Location,
    query: &str,
    most: usize,
) -> Result<Found> {
    let query = excerpt(query, QUERY_START, QUERY_END);
    ensure!(!query.is_empty(), "the query is empty");

    if let Some(notes) = search_by_index(environment, location, &query, most) {
        return Ok(Found {
            notes,
            model_error: None,
            broken: Vec::new(),
        });
    }

    // A replaced note is searched too, and stands for its correction.
    let Listing { mut notes, errors } = Store::new(&environment.paths).list()?;
    let audience = Audience::at(location.clone(), None);
    let corrections = Corrections::among(&notes);
    notes.retain(|note| {
        !matches!(
            audience.eligibility(note, &corrections),
            Eligibility::NotInForce(_)
        )
    });

    let mut cosines = HashMap::new();
    let mut model_error = None;
    if !notes.is_empty() {
        match Client::new(environment).nearest(&query, location, most) {
            Ok(nearest) => cosines.extend(nearest),
            Err(error) => model_error = Some(error.context("searching by words alone")),
        }
    }

    let resolve = |note| audience.resolve(note, &corrections).ok();
    Ok(Found {
        notes: best_resolved(ranked(notes, &query, &cosines), most, resolve),
        model_error,
        broken: errors,
    })
}

/// Searches a large store by reading only the notes that the daemon finds. Returns None if those
/// may not be enough, as while the daemon has notes left to index.
fn search_by_index(
    environment: &Environment,
    location: &Location,
    query: &str,
    most: usize,
) -> Option<Vec<Scored>> {
    let paths = &environment.paths;
    let cache = TriggerCache::if_fresh(paths).filter(TriggerCache::is_of_large_store)?;

    let client = Client::new(environment);
    let nearest = client.nearest(query, location, most).ok()?;
    if !matches!(client.health(), Health::Running(status) if status.backlog == 0) {
        return None;
    }
    let store = Store::new(paths);
    let files = nearest.iter().filter_map(|(id, _)| store.existing(id));
    let notes = files.filter_map(|file| store::read(&file).ok()).collect();

    let ranked = ranked(notes, query, &nearest.into_iter().collect());
    let audience = Audience::at(location.clone(), None);
    let resolve = |note| cache.resolve(paths, note, &audience).ok();
    let best = best_resolved(ranked, most, resolve);
    (best.len() == most).then_some(best)
}

/// Takes what goes out for the best notes, until there are `most` distinct ones.
fn best_resolved(
    ranked: Vec<Scored>,
    most: usize,
    resolve: impl Fn(Note) -> Option<Note>,
) -> Vec<Scored> {
    let mut best = Vec::new();
    let mut seen = HashSet::new();
    for Scored { note, score } in ranked {
        if best.len() == most {
            break;
        }
        if let Some(note) = resolve(note)
            && seen.insert(note.id.clone())
        {
            best.push(Scored { note, score });
        }
    }
    best
}

/// Lists the notes that are in force at the location, newest first.
pub fn notes_in(paths: &Paths, location: &Location) -> Result<Listing> {
    let mut listing = Store::new(paths).list()?;
    let audience = Audience::at(location.clone(), None);
    let corrections = Corrections::among(&listing.notes);
    listing
        .notes
        .retain(|note| audience.is_in_force(note, &corrections));
    Ok(listing)
}

/// Sorts the notes by their cosine and words. A note with no cosine gets the lowest of the others'.
fn ranked(notes: Vec<Note>, query: &str, cosines: &HashMap<String, f32>) -> Vec<Scored> {
    let lowest_cosine = cosines.values().copied().reduce(f32::min).unwrap_or(0.0);
    let shares = word_shares(&notes, query);

    let mut scored = Vec::new();
    for (note, share) in notes.into_iter().zip(shares) {
        let cosine = cosines.get(&note.id).unwrap_or(&lowest_cosine);
        let score = cosine + WORDS_WEIGHT * share;
        scored.push(Scored { note, score });
    }
    scored.sort_by(|a, b| b.score.total_cmp(&a.score));
    scored
}

/// Returns each note's share of the query's words, in which a rare word counts for more.
fn word_shares(notes: &[Note], query: &str) -> Vec<f32> {
    let wanted = terms(query);
    let matched_in = |note: &Note| &note.terms() & &wanted;
    let matches: Vec<HashSet<Term>> = parallel::map(notes, matched_in);

    let mut rarities = HashMap::new();
    for term in &wanted {
        let count = matches
            .iter()
            .filter(|matched| matched.contains(term))
            .count();
        rarities.insert(term, (1.0 + notes.len() as f32 / count.max(1) as f32).ln());
    }
    let total: f32 = rarities.values().sum();

    let share = |matched: &HashSet<Term>| matched.iter().map(|term| rarities[term] / total).sum();
    matches.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_cosines_the_rarest_word_wins() {
        let notes = ["file size", "file name", "argon2 cost"].map(|text| Note {
            content: text.into(),
            ..Note::default()
        });
        let ranked = ranked(notes.into(), "argon2 file", &HashMap::new());
        assert_eq!(ranked[0].note.content, "argon2 cost");
    }
}
