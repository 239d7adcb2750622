//! Whether two statements make the same point, in whichever words.
//!
//! Their vectors and words tell cheaply which pairs are alike. The judge then tells "never commit
//! to main" from "never commit unasked".

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use oncue_base::text::excerpt;
use oncue_base::words::{Term, terms};

use crate::Router;
use crate::regression::FITTED;
use crate::vectors::dot;

/// These words give a rule its force, and say nothing of its subject.
const FORCE_WORDS: &str = "no not don dont never always stop why didn should using instead rather \
    than remember forgot again here only every";
/// The judge reads so many characters of each statement.
const JUDGED_CHARACTERS: usize = 240;
/// Without a judge, a pair that is this alike counts as the same.
const LEAST_LIKENESS_ALONE: f32 = 1.0;

static FORCE_TERMS: LazyLock<HashSet<Term>> = LazyLock::new(|| terms(FORCE_WORDS));

/// A statement in the form in which it is compared.
pub struct Meaning {
    pub text: String,
    vector: Vec<f32>,
    /// Its words' terms, sorted.
    terms: Vec<Term>,
}

impl Meaning {
    pub fn new(text: &str, vector: Vec<f32>) -> Self {
        let mut terms: Vec<Term> = (&terms(text) - &*FORCE_TERMS).into_iter().collect();
        terms.sort_unstable();
        Self {
            text: text.to_owned(),
            vector,
            terms,
        }
    }

    /// Returns a first guess at the log-odds that both make the same point, or None if they are
    /// too far apart to be worth judging.
    pub fn likeness(&self, other: &Self) -> Option<f32> {
        let likeness = FITTED.likeness.log_odds(&self.overlaps(other));
        (likeness >= FITTED.least_likeness).then_some(likeness)
    }

    /// Returns the cosine of the vectors, and that of the sets of terms.
    pub fn overlaps(&self, other: &Self) -> [f32; 2] {
        let is_shared = |term: &&Term| other.terms.binary_search(term).is_ok();
        let shared = self.terms.iter().filter(is_shared).count() as f32;
        let sizes = (self.terms.len() * other.terms.len()).max(1) as f32;
        [dot(&self.vector, &other.vector), shared / sizes.sqrt()]
    }
}

impl Router {
    pub fn meanings(&self, statements: &[&str]) -> Result<Vec<Meaning>> {
        let pairs = statements.iter().zip(self.embedder.embed(statements)?);
        let meanings = pairs.map(|(text, vector)| Meaning::new(text, vector));
        Ok(meanings.collect())
    }

    pub fn make_same_point(&self, first: &Meaning, second: &Meaning) -> Result<bool> {
        let Some(likeness) = first.likeness(second) else {
            return Ok(false);
        };
        if self.judge.is_none() {
            return Ok(likeness >= LEAST_LIKENESS_ALONE);
        }

        let mut features = vec![likeness];
        features.extend(self.sameness_features(&first.text, &second.text)?);
        Ok(FITTED.sameness.log_odds(&features) >= FITTED.least_sameness)
    }

    /// Returns the judge's hidden state for the pair. Without a judge it is empty.
    pub fn sameness_features(&self, first: &str, second: &str) -> Result<Vec<f32>> {
        let Some(judge) = &self.judge else {
            return Ok(Vec::new());
        };
        let [first, second] = [first, second].map(|text| excerpt(text, JUDGED_CHARACTERS, 0));
        judge.read(
            &format!("User: {second}\nDoes this apply now: the user says"),
            &format!(" \"{first}\"?"),
        )
    }
}
