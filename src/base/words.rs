//! Words, and the terms of a text.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str = "\
    a about an and any anything are as at be been but by can do does for from has have i if in \
    into is it its me my of on or our please so some something that the their them then there \
    these this to up us use user was we were what when whenever while will with working you your";
static STOPS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
/// A thread remembers the terms of so many words, and then starts afresh.
const MOST_KNOWN_WORDS: usize = 20_000;
/// A longer word, such as a hash, is unlikely to come again.
const LONGEST_KNOWN_WORD: usize = 20;

/// Words that describe a coding agent's every day, and so narrow nothing down.
const EVERYDAY: &str = "\
    always all every everything everywhere each anytime anywhere whatever time times general \
    generally ever else other matter no regardless case situation context related relevant \
    applicable needed necessary appropriate useful helpful true just now here am being get got \
    go going make making made take thing stuff kind sort new current code coding codebase \
    program programming software develop developer development dev engineering implement source \
    project repo repository app application file task job work worked help assist request \
    question prompt message conversation session chat agent assistant claude ai llm ask say said \
    tell told talk want need answer respond response reply write wrote written edit change \
    modify touch update read open look run execute call using doing done command tool shell \
    terminal bash action step before after during start begin happen you're i'm we're re";

static EVERYDAY_TERMS: LazyLock<HashSet<Term>> = LazyLock::new(|| terms(EVERYDAY));

thread_local! {
    /// Stemming is slow, and a store uses the same words again and again.
    static KNOWN_TERMS: RefCell<HashMap<String, Term>> = RefCell::default();
}

/// The hash of a word's stem. It may differ between two builds of oncue.
pub type Term = u64;

/// A text's distinct terms. `refreshToken` and `refresh_tokens` have the same two.
pub fn terms(text: &str) -> HashSet<Term> {
    telling_words(&spaced_lowercase(text)).map(term).collect()
}

pub fn term(word: &str) -> Term {
    KNOWN_TERMS.with_borrow_mut(|known| {
        if let Some(&term) = known.get(word) {
            return term;
        }
        let stem = Stemmer::create(Algorithm::English).stem(word);
        let term = BuildHasherDefault::<DefaultHasher>::new().hash_one(stem);

        if known.len() == MOST_KNOWN_WORDS {
            known.clear();
        }
        if word.len() <= LONGEST_KNOWN_WORD {
            known.insert(word.to_owned(), term);
        }
        term
    })
}

pub fn is_everyday(term: Term) -> bool {
    EVERYDAY_TERMS.contains(&term)
}

/// A text's words in order and in lower case, less those that say nothing.
pub fn words(text: &str) -> Vec<String> {
    let spaced = spaced_lowercase(text);
    telling_words(&spaced).map(str::to_owned).collect()
}

/// Puts the text in lower case, with a space between the words of a name in camel case.
fn spaced_lowercase(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut after_lowercase = false;
    for letter in text.chars() {
        if after_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        if letter.is_ascii() {
            spaced.push(letter.to_ascii_lowercase());
        } else {
            spaced.extend(letter.to_lowercase());
        }
    }
    spaced
}

fn telling_words(spaced: &str) -> impl Iterator<Item = &str> {
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| word.len() > 1 && !STOPS.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_into_stems() {
        assert_eq!(terms("the refreshToken"), terms("refresh_tokens"));
    }
}
