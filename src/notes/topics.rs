//! A short index of what the notes are about: the words that their conditions most often use.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::note::Note;
use oncue_base::words::{self, Term};

/// So many go into a session's opening lines.
pub const FEW: usize = 12;
/// For whoever asks for the topics.
pub const MANY: usize = 40;
const MOST_WORDS_OF_A_NOTE: usize = 12;
/// Verbs and the like, which many conditions share though their subjects differ.
const NO_TOPICS: &str = "add adding added remove removing create creating check checking set setting fix fixing fails \
    failing failed not only unless but out down over too one more than which how why who where its own another like set";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    pub notes: usize,
}

/// The words under which a note may be indexed.
pub fn words(note: &Note) -> Vec<String> {
    let triggers = [
        &note.triggers.keywords,
        &note.triggers.paths,
        &note.triggers.commands,
    ];
    let cues: Vec<&str> = [&note.when]
        .into_iter()
        .chain(triggers.into_iter().flatten())
        .map(String::as_str)
        .collect();
    let is_topic = |word: &String| {
        word.chars().any(char::is_alphabetic)
            && word.len() <= 30
            && !words::is_everyday(words::term(word))
            && !NO_TOPICS.split_whitespace().any(|other| other == word)
    };
    words::words(&cues.join(" "))
        .into_iter()
        .filter(is_topic)
        .take(MOST_WORDS_OF_A_NOTE)
        .collect()
}

/// Up to `most` topics, each the one that covers the most notes that those before it left out.
pub fn index(notes: &[&[String]], most: usize) -> Vec<Topic> {
    let mut terms: HashMap<&str, Term> = HashMap::new();
    let mut found: HashMap<Term, (&str, Vec<usize>)> = HashMap::new();
    for (number, word) in notes
        .iter()
        .enumerate()
        .flat_map(|(number, words)| words.iter().map(move |word| (number, word)))
    {
        let term = *terms.entry(word).or_insert_with(|| words::term(word));
        let (name, members) = found.entry(term).or_insert((word, Vec::new()));
        *name = std::cmp::min_by_key(*name, word, |name| (name.len(), *name));
        members.extend((members.last() != Some(&number)).then_some(number));
    }
    let (mut covered, mut topics) = (vec![false; notes.len()], Vec::new());
    while topics.len() < most {
        let gain = |members: &[usize]| members.iter().filter(|&&number| !covered[number]).count();
        let best = found
            .values()
            .max_by_key(|(name, members)| (gain(members), members.len(), name.len(), *name));
        let Some((name, members)) = best.filter(|(_, members)| gain(members) > 0) else {
            break;
        };
        members.iter().for_each(|&number| covered[number] = true);
        topics.push(Topic {
            name: (*name).to_owned(),
            notes: members.len(),
        });
    }
    topics.sort_by_key(|topic| std::cmp::Reverse(topic.notes));
    topics
}

pub fn of_notes(notes: &[Note], most: usize) -> Vec<Topic> {
    let words: Vec<Vec<String>> = notes.iter().map(words).collect();
    index(&words.iter().map(Vec::as_slice).collect::<Vec<_>>(), most)
}

/// The largest few of several scopes' topics.
pub fn merge<'a>(topics: impl Iterator<Item = &'a Topic>) -> Vec<Topic> {
    let mut merged: Vec<Topic> = Vec::new();
    for topic in topics {
        match merged
            .iter_mut()
            .find(|known| words::term(&known.name) == words::term(&topic.name))
        {
            Some(known) => known.notes += topic.notes,
            None => merged.push(topic.clone()),
        }
    }
    merged.sort_by(|a, b| b.notes.cmp(&a.notes).then_with(|| a.name.cmp(&b.name)));
    merged.truncate(FEW);
    merged
}

pub fn is_about(note: &Note, topic: &str) -> bool {
    let (wanted, has): (_, HashSet<Term>) = (
        words::terms(topic),
        words(note).iter().map(|word| words::term(word)).collect(),
    );
    !wanted.is_empty() && wanted.is_subset(&has)
}

/// "auth (3), deploy (2)".
pub fn in_a_line(topics: &[Topic]) -> String {
    topics
        .iter()
        .map(|topic| format!("{} ({})", topic.name, topic.notes))
        .collect::<Vec<_>>()
        .join(", ")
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
