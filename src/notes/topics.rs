//! A short index of what the notes are about: the words that their firing rules most often use.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use oncue_base::parallel;
use oncue_base::words::{self, Term};
use serde::{Deserialize, Serialize};

use crate::note::Note;

/// A session's opening lines name so many topics.
pub const FEW: usize = 12;
/// Whoever asks for the topics gets so many.
pub const MANY: usize = 40;
const MOST_WORDS_OF_A_NOTE: usize = 12;
const LONGEST_WORD: usize = 30;
/// Many conditions share these words, though their subjects differ.
const NO_TOPICS: &str = "add adding added remove removing create creating check checking set \
    setting fix fixing fails failing failed not only unless but out down over too one more than \
    which how why who where its own another like";
static NO_TOPIC_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| NO_TOPICS.split(' ').collect());

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    /// The number of notes on it.
    pub notes: usize,
}

/// A term that could be a topic.
struct Candidate<'a> {
    /// The shortest of the words with this term.
    name: &'a str,
    note_indexes: Vec<usize>,
}

pub fn of_notes(notes: &[Note], most: usize) -> Vec<Topic> {
    let words: Vec<Vec<String>> = parallel::map(notes, words);
    let words: Vec<&[String]> = words.iter().map(Vec::as_slice).collect();
    index(&words, most)
}

pub fn is_about(note: &Note, topic: &str) -> bool {
    let wanted = words::terms(topic);
    let own: HashSet<Term> = words(note).iter().map(|word| words::term(word)).collect();
    !wanted.is_empty() && wanted.is_subset(&own)
}

/// Lists the topics as in "auth (3), deploy (2)".
pub fn in_a_line(topics: &[Topic]) -> String {
    let counted = topics
        .iter()
        .map(|topic| format!("{} ({})", topic.name, topic.notes));
    counted.collect::<Vec<_>>().join(", ")
}

/// The words under which a note may be indexed.
pub(crate) fn words(note: &Note) -> Vec<String> {
    let mut rule = note.conditions();
    for list in [
        &note.triggers.keywords,
        &note.triggers.paths,
        &note.triggers.commands,
    ] {
        rule.extend(list.iter().map(String::as_str));
    }

    let words = words::words(&rule.join(" ")).into_iter();
    words
        .filter(|word| may_be_topic(word))
        .take(MOST_WORDS_OF_A_NOTE)
        .collect()
}

/// Picks up to `most` topics from the notes' words. Each covers the most notes that those before
/// it left out.
pub(crate) fn index(notes: &[&[String]], most: usize) -> Vec<Topic> {
    let candidates = candidates(notes);
    let mut is_covered = vec![false; notes.len()];
    let mut topics = Vec::new();

    while topics.len() < most {
        let gain = |candidate: &Candidate| {
            candidate
                .note_indexes
                .iter()
                .filter(|&&index| !is_covered[index])
                .count()
        };
        let best = candidates.iter().max_by_key(|candidate| {
            let name = candidate.name;
            (
                gain(candidate),
                candidate.note_indexes.len(),
                name.len(),
                name,
            )
        });
        let Some(best) = best.filter(|best| gain(best) > 0) else {
            break;
        };

        for &index in &best.note_indexes {
            is_covered[index] = true;
        }
        topics.push(Topic {
            name: best.name.to_owned(),
            notes: best.note_indexes.len(),
        });
    }

    topics.sort_by_key(|topic| Reverse(topic.notes));
    topics
}

/// Adds up several projects' topics, and keeps the largest few.
pub(crate) fn merge<'a>(topics: impl Iterator<Item = &'a Topic>) -> Vec<Topic> {
    let mut merged: Vec<Topic> = Vec::new();
    for topic in topics {
        let term = words::term(&topic.name);
        match merged
            .iter_mut()
            .find(|known| words::term(&known.name) == term)
        {
            Some(known) => known.notes += topic.notes,
            None => merged.push(topic.clone()),
        }
    }

    merged.sort_by(|a, b| b.notes.cmp(&a.notes).then_with(|| a.name.cmp(&b.name)));
    merged.truncate(FEW);
    merged
}

fn may_be_topic(word: &str) -> bool {
    word.chars().any(char::is_alphabetic)
        && word.len() <= LONGEST_WORD
        && !words::is_everyday(words::term(word))
        && !NO_TOPIC_WORDS.contains(word)
}

fn candidates<'a>(notes: &[&'a [String]]) -> Vec<Candidate<'a>> {
    let mut candidates: HashMap<Term, Candidate> = HashMap::new();

    for (index, note_words) in notes.iter().enumerate() {
        for word in *note_words {
            let term = words::term(word);
            let candidate = candidates.entry(term).or_insert(Candidate {
                name: word,
                note_indexes: Vec::new(),
            });
            candidate.name = std::cmp::min_by_key(candidate.name, word, |name| (name.len(), *name));
            if candidate.note_indexes.last() != Some(&index) {
                candidate.note_indexes.push(index);
            }
        }
    }
    candidates.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_cover_the_notes_without_overlap() {
        let conditions = [
            "deploying to staging",
            "a staging deploy fails",
            "editing deploys",
            "working on invoices",
        ];
        let notes = conditions.map(|when| Note {
            when: when.into(),
            ..Note::default()
        });
        assert_eq!(
            in_a_line(&of_notes(&notes, FEW)),
            "deploy (3), invoices (1)"
        );
        assert_eq!(
            notes.map(|note| is_about(&note, "Invoice")),
            [false, false, false, true]
        );
    }
}
