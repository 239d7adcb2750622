//! Words: the terms of a text, and BM25 over the notes' terms.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str = "\
    a about an and any anything are as at be been but by can do does for from has have i if in \
    into is it its me my of on or our please so some something that the their them then there \
    these this to up us use user was we were what when whenever while will with working you your";
static STOPS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
/// This is BM25's k1.
const SATURATION: f32 = 1.2;
/// This is BM25's b.
const LENGTH_WEIGHT: f32 = 0.75;
/// A term of more notes than this tells too little to be worth walking its list.
const LONGEST_LIST: usize = 2000;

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

/// The hash of a word's stem. It is not stable, and is never stored.
pub type Term = u64;

/// A text's distinct terms. `refreshToken` and `refresh_tokens` have the same two.
pub fn terms(text: &str) -> HashSet<Term> {
    words(text).iter().map(|word| term(word)).collect()
}

pub fn term(word: &str) -> Term {
    BuildHasherDefault::<DefaultHasher>::new()
        .hash_one(Stemmer::create(Algorithm::English).stem(word))
}

pub fn is_everyday(term: Term) -> bool {
    EVERYDAY_TERMS.contains(&term)
}

/// A text's words in order and in lower case, less those that say nothing.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut after_lowercase = false;
    for letter in text.chars() {
        if after_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 1);
    let telling = words.filter(|word| !STOPS.contains(word));
    telling.map(str::to_owned).collect()
}

/// An index of numbered documents, in each of which a term counts once.
#[derive(Default)]
pub struct Bm25 {
    postings: HashMap<Term, Vec<usize>>,
    lengths: HashMap<usize, usize>,
    total_length: usize,
}

impl Bm25 {
    pub fn insert(&mut self, document: usize, terms: &[Term]) {
        for &term in terms {
            self.postings.entry(term).or_default().push(document);
        }
        self.lengths.insert(document, terms.len());
        self.total_length += terms.len();
    }

    pub fn remove(&mut self, document: usize, terms: &[Term]) {
        for term in terms {
            self.postings
                .entry(*term)
                .or_default()
                .retain(|&other| other != document);
        }
        self.total_length -= self.lengths.remove(&document).unwrap_or(0);
    }

    /// The best `count` of the wanted documents, best first.
    pub fn search(
        &self,
        query: &HashSet<Term>,
        count: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let mut ranked = Vec::new();
        for (document, rarity) in self.summed_rarities(query) {
            if wanted(document) {
                ranked.push((document, rarity / self.length_penalty(document)));
            }
        }

        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        ranked.truncate(count);
        ranked.into_iter().map(|(document, _)| document).collect()
    }

    /// Sums, for each document, the inverse document frequencies of the query's terms in it.
    fn summed_rarities(&self, query: &HashSet<Term>) -> HashMap<usize, f32> {
        // Floats are summed in a fixed order, so that ties break the same way each time.
        let mut query: Vec<&Term> = query.iter().collect();
        query.sort_unstable();

        let documents = self.lengths.len() as f32;
        let mut sums = HashMap::new();
        for list in query.into_iter().filter_map(|term| self.postings.get(term)) {
            if list.len() > LONGEST_LIST {
                continue;
            }
            let with_term = list.len() as f32;
            let rarity = (1.0 + (documents - with_term + 0.5) / (with_term + 0.5)).ln();
            for &document in list {
                *sums.entry(document).or_default() += rarity;
            }
        }
        sums
    }

    fn length_penalty(&self, document: usize) -> f32 {
        let documents = self.lengths.len() as f32;
        let relative_length = self.lengths[&document] as f32 * documents / self.total_length as f32;
        1.0 + SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_into_stems() {
        assert_eq!(terms("the refreshToken"), terms("refresh_tokens"));
    }

    #[test]
    fn a_rare_word_outranks_a_common_one_until_it_is_removed() {
        let documents =
            ["file size", "file name", "argon2 cost"].map(|text| Vec::from_iter(terms(text)));
        let mut index = Bm25::default();
        for (number, terms) in documents.iter().enumerate() {
            index.insert(number, terms);
        }
        assert_eq!(index.search(&terms("argon2 file"), 2, |_| true), [2, 0]);
        index.remove(2, &documents[2]);
        assert_eq!(
            index.search(&terms("argon2 file"), 2, |number| number != 0),
            [1]
        );
    }
}
