//! Gives the notes of a file their ids. A note keeps its id from one import to the next, even if
//! its text has changed a little.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter;

use oncue_base::text::fingerprint;
use oncue_base::words::{Term, terms};
use oncue_notes::store::{self, Store};

use crate::SourceFile;
use crate::markdown::ParsedNote;
use crate::record::RecordedNote;

/// A changed note must be this similar to a recorded one to count as the same note.
const MIN_SIMILARITY: f32 = 0.4;
/// One of these is added to the share of terms that two notes have in common.
const WHOLE_FILE_BONUS: f32 = 1.0;
const SAME_HEADINGS_BONUS: f32 = 0.1;
const OTHER_HEADINGS_PENALTY: f32 = -0.2;
/// No more recorded notes than this are compared with each changed one.
const MAX_CANDIDATES: usize = 300;
/// An id is the first ten hexadecimal digits of a 64-bit hash.
const DROPPED_HASH_BITS: u32 = 24;

/// A recorded note whose text is no longer in the file.
struct Candidate<'a> {
    recorded: &'a RecordedNote,
    terms: HashSet<Term>,
}

/// Returns an id for each of the file's notes. That is the id of a recorded note with the same
/// text, or else of the most similar one whose text is gone, or else a new id.
pub fn assign_ids(source: &SourceFile, recorded: &[RecordedNote], store: &Store) -> Vec<String> {
    let mut by_text: HashMap<&str, VecDeque<&RecordedNote>> = HashMap::new();
    for note in recorded {
        by_text.entry(&note.content).or_default().push_back(note);
    }

    let mut same_texts = Vec::new();
    for parsed in &source.notes {
        let same = by_text.get_mut(parsed.note.content.as_str());
        same_texts.push(same.and_then(VecDeque::pop_front));
    }

    // What is new in a slimmed file is new, however similar it is to a note that was taken out.
    let mut gone: Vec<&RecordedNote> = by_text.into_values().flatten().collect();
    gone.retain(|note| !note.is_moved_out(source.is_slimmed()));
    let mut candidates = candidates(gone);

    let mut taken: HashSet<String> = recorded.iter().map(|note| note.id.clone()).collect();
    let mut ids = Vec::new();
    for (parsed, same_text) in source.notes.iter().zip(same_texts) {
        let id = if let Some(earlier) = same_text {
            earlier.id.clone()
        } else if let Some(index) = most_similar(source, parsed, &candidates) {
            candidates.swap_remove(index).recorded.id.clone()
        } else {
            new_id(source, parsed, &taken, store)
        };

        taken.insert(id.clone());
        ids.push(id);
    }
    ids
}

fn candidates(mut gone: Vec<&RecordedNote>) -> Vec<Candidate<'_>> {
    gone.sort_by_key(|recorded| &recorded.id);
    gone.truncate(MAX_CANDIDATES);

    gone.into_iter()
        .map(|recorded| Candidate {
            recorded,
            terms: body_terms(&recorded.content, &recorded.headings),
        })
        .collect()
}

/// Returns the index of the most similar candidate, if that is similar enough.
fn most_similar(
    source: &SourceFile,
    parsed: &ParsedNote,
    candidates: &[Candidate],
) -> Option<usize> {
    if candidates.is_empty() {
        return None;
    }
    let own_terms = body_terms(&parsed.note.content, &parsed.headings);
    let is_whole_file = source.notes.len() == 1 && parsed.headings.is_empty();

    let mut best = None;
    let mut best_similarity = MIN_SIMILARITY;
    for (index, candidate) in candidates.iter().enumerate() {
        let bonus = if candidate.recorded.headings != parsed.headings {
            OTHER_HEADINGS_PENALTY
        } else if is_whole_file {
            WHOLE_FILE_BONUS
        } else {
            SAME_HEADINGS_BONUS
        };

        let similarity = shared_fraction(&own_terms, &candidate.terms) + bonus;
        if similarity >= best_similarity {
            best = Some(index);
            best_similarity = similarity;
        }
    }
    best
}

/// Leaves out the terms of the headings, which all the notes of a section share.
fn body_terms(content: &str, headings: &[String]) -> HashSet<Term> {
    &terms(content) - &terms(&headings.join(" "))
}

fn shared_fraction(left: &HashSet<Term>, right: &HashSet<Term>) -> f32 {
    let shared = left.intersection(right).count();
    let all = left.union(right).count().max(1);
    shared as f32 / all as f32
}

/// An id comes from the file's path and the note's text. If it is taken, the note's line and the
/// numbers after that are tried as a salt.
fn new_id(
    source: &SourceFile,
    parsed: &ParsedNote,
    taken: &HashSet<String>,
    store: &Store,
) -> String {
    let path = source.path.to_string_lossy();
    let id_with = |salt: usize| {
        let hash = fingerprint(&[&path, &parsed.note.content, &salt.to_string()]);
        format!("{:010x}", hash >> DROPPED_HASH_BITS)
    };

    // A note keeps its id when its repository moves, and another may come to the same path.
    let is_of_other_source = |id: &str| {
        let note = store.existing(id).and_then(|file| store::read(&file).ok());
        note.is_some_and(|note| note.metadata.source.as_ref() != Some(&source.path))
    };

    let salts = iter::once(0).chain(parsed.line..);
    salts
        .map(id_with)
        .find(|id| !taken.contains(id) && !is_of_other_source(id))
        .expect("numbers do not run out")
}
