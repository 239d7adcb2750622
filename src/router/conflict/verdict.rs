//! The judges' verdict on two statements.
//!
//! A judge is tuned to say whether a condition holds at a moment, which is close to whether one
//! statement follows from another. So it reads one as a prompt and the other as a condition, and a
//! second head reads its hidden state. `models/recipe/pairs.py` fits those heads. The limits here
//! were chosen on the design half of `benches/conflicts.py`.

use std::sync::LazyLock;

use anyhow::Result;
use oncue_base::text::fingerprint;
use oncue_inference::Judge;
use oncue_notes::note::Note;
use serde::Deserialize;

use super::{Pair, Relation};
use crate::vectors::dot;

/// This is raised whenever the same notes could get another verdict from the same heads.
const METHOD: &str = "1";
/// A contradiction needs these log-odds.
const LEAST_FOR_CONTRADICTION: f32 = 0.55;
/// A duplicate needs more, since statements on one topic often seem to agree.
const LEAST_FOR_DUPLICATE: f32 = 1.15;
/// The author of a file has seen both statements, so they need this much more to contradict.
const DOUBT_WITHIN_A_FILE: f32 = 1.25;
/// A file restates its points on purpose, so only statements this near are duplicates there.
const DUPLICATE_COSINE_WITHIN_A_FILE: f32 = 0.8;
/// A pair whose first reading falls this far short is read no further.
const HOPELESS_MARGIN: f32 = -2.0;
/// The large judge reads a pair whose margin is this near to zero.
const UNSURE_MARGIN: f32 = 1.5;

const HEADS_JSON: &str = include_str!("../../../models/pairs.json");
static HEADS: LazyLock<Heads> =
    LazyLock::new(|| serde_json::from_str(HEADS_JSON).expect("the built-in heads are valid"));

pub struct Judges<'a> {
    pub small: &'a Judge,
    pub large: Option<&'a Judge>,
}

/// All that a verdict depends on. It is the same from the side of either note.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Question {
    longer: String,
    shorter: String,
    is_within_a_file: bool,
    may_be_duplicate: bool,
}

#[derive(Deserialize)]
struct Heads {
    small: Head,
    large: Head,
}

#[derive(Deserialize)]
struct Head {
    contradiction: Linear,
    duplicate: Linear,
}

#[derive(Deserialize)]
struct Linear {
    weights: Vec<f32>,
    bias: f32,
}

/// Each relation's logit is against that of the statements being compatible.
#[derive(Clone, Copy)]
struct Logits {
    contradiction: f32,
    duplicate: f32,
}

/// The likelier relation, and how far its log-odds are over what it needs.
struct Lead {
    relation: Relation,
    margin: f32,
}

impl Judges<'_> {
    /// The small judge reads the pair in both orders, and the large one joins in if it is unsure.
    pub fn decide(&self, question: &Question) -> Result<Option<Relation>> {
        let Question {
            longer, shorter, ..
        } = question;
        let mut logits = HEADS.small.logits(self.small, longer, shorter)?;
        if question.lead(logits).margin < HOPELESS_MARGIN {
            return Ok(None);
        }

        logits = logits.mean(HEADS.small.logits(self.small, shorter, longer)?);
        if let Some(large) = self.large
            && question.lead(logits).margin.abs() < UNSURE_MARGIN
        {
            logits = logits.mean(HEADS.large.logits(large, longer, shorter)?);
        }

        let lead = question.lead(logits);
        Ok((lead.margin >= 0.0).then_some(lead.relation))
    }
}

/// Returns the judge's hidden state, with `first` as the prompt and `second` as the condition.
pub fn read_pair(judge: &Judge, first: &str, second: &str) -> Result<Vec<f32>> {
    let condition = format!(" {}?", second.trim_end_matches(['.', ' ']));
    judge.read(&format!("User: {first}\nDoes this apply now:"), &condition)
}

/// Verdicts that were kept under another version are out of date.
pub fn version() -> u64 {
    fingerprint(&[METHOD, HEADS_JSON])
}

impl Question {
    pub fn new(note: &Note, pair: &Pair) -> Self {
        let mut statements = [pair.own.to_string(), pair.theirs.to_string()];
        statements.sort_by_key(|text| (text.len(), text.clone()));
        let [shorter, longer] = statements;

        let source = &note.metadata.source;
        let is_within_a_file = source.is_some() && *source == pair.other.metadata.source;
        // Sections of one file often follow one template, each for another thing.
        let are_sections = !pair.own.is_whole_note && !pair.theirs.is_whole_note;
        let is_loose = pair.cosine < DUPLICATE_COSINE_WITHIN_A_FILE;
        let is_restatement = is_within_a_file && (are_sections || is_loose);
        Self {
            longer,
            shorter,
            is_within_a_file,
            may_be_duplicate: pair.may_be_duplicate && !is_restatement,
        }
    }

    fn lead(&self, logits: Logits) -> Lead {
        let mut contradiction = log_odds(logits.contradiction, logits.duplicate);
        if self.is_within_a_file {
            contradiction -= DOUBT_WITHIN_A_FILE;
        }
        let contradiction = contradiction - LEAST_FOR_CONTRADICTION;
        let duplicate = log_odds(logits.duplicate, logits.contradiction) - LEAST_FOR_DUPLICATE;

        if self.may_be_duplicate && duplicate > contradiction {
            Lead {
                relation: Relation::Duplicate,
                margin: duplicate,
            }
        } else {
            Lead {
                relation: Relation::Contradiction,
                margin: contradiction,
            }
        }
    }
}

/// Returns the log-odds of a relation against both its rival and compatibility.
fn log_odds(logit: f32, rival: f32) -> f32 {
    logit - rival.exp().ln_1p()
}

impl Head {
    fn logits(&self, judge: &Judge, first: &str, second: &str) -> Result<Logits> {
        let state = read_pair(judge, first, second)?;
        Ok(Logits {
            contradiction: self.contradiction.apply(&state),
            duplicate: self.duplicate.apply(&state),
        })
    }
}

impl Linear {
    fn apply(&self, state: &[f32]) -> f32 {
        dot(&self.weights, state) + self.bias
    }
}

impl Logits {
    fn mean(self, other: Self) -> Self {
        Self {
            contradiction: self.contradiction.midpoint(other.contradiction),
            duplicate: self.duplicate.midpoint(other.duplicate),
        }
    }
}

#[cfg(test)]
mod tests {
    use oncue_inference::models::Model;

    use super::*;

    fn question() -> Question {
        Question {
            longer: String::new(),
            shorter: String::new(),
            is_within_a_file: false,
            may_be_duplicate: true,
        }
    }

    fn verdict(question: &Question, contradiction: f32, duplicate: f32) -> Option<Relation> {
        let lead = question.lead(Logits {
            contradiction,
            duplicate,
        });
        (lead.margin >= 0.0).then_some(lead.relation)
    }

    #[test]
    fn each_head_fits_its_judge() {
        for (head, model) in [
            (&HEADS.small, Model::Judge),
            (&HEADS.large, Model::LargeJudge),
        ] {
            let width = model.judge_shape().unwrap().width;
            assert_eq!(head.contradiction.weights.len(), 2 * width);
            assert_eq!(head.duplicate.weights.len(), 2 * width);
        }
    }

    #[test]
    fn a_pair_that_may_be_either_is_neither() {
        assert_eq!(verdict(&question(), 5.0, 5.0), None);
    }

    #[test]
    fn a_contradiction_within_a_file_needs_more() {
        let within = Question {
            is_within_a_file: true,
            ..question()
        };
        assert_eq!(
            verdict(&question(), 1.5, -5.0),
            Some(Relation::Contradiction)
        );
        assert_eq!(verdict(&within, 1.5, -5.0), None);
        assert_eq!(verdict(&within, 4.0, -5.0), Some(Relation::Contradiction));
    }

    #[test]
    fn lists_that_share_one_item_are_no_duplicates() {
        let lists = Question {
            may_be_duplicate: false,
            ..question()
        };
        assert_eq!(verdict(&question(), -5.0, 5.0), Some(Relation::Duplicate));
        assert_eq!(verdict(&lists, -5.0, 5.0), None);
    }
}
