//! The detector of lessons: the user's corrections of the agent, and lasting preferences.
//!
//! It reads one statement at a time. The embedder passes over what is plainly no lesson, and the
//! judge reads the rest. Without a judge, the embedder decides alone.

use std::sync::LazyLock;

use anyhow::Result;
use oncue_base::text::fingerprint;
use oncue_conversation::moment::Moment;
use serde::{Deserialize, Serialize};

use crate::regression::{self, FITTED, Heads};
use crate::{Router, probability};

const QUESTION: &str = "Does this apply now: the user corrects the agent or states a rule?";
const SETUP_FAILURE: &str = "a command fails because a tool, dependency, service, permission or \
    setting is missing or wrong";
const CODE_FAILURE: &str = "a test, a lint or the compiler finds a mistake in the code";

/// For the nudge, the judge reads at most so many of a prompt's statements.
const MOST_JUDGED_AT_PROMPT: usize = 3;
/// Words that follow the refusal of a call gain these log-odds.
const REFUSAL_GAIN: f32 = 1.0;
/// A statement with this worth makes a point by itself.
const LASTING_WORTH: f32 = 0.5;

static FITTED_HASH: LazyLock<u64> = LazyLock::new(|| fingerprint(&[regression::JSON]));

/// What the detector makes of one statement, in log-odds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LessonScore {
    /// That it is a correction or a preference.
    pub lesson: f32,
    /// That it is one which will matter in another conversation.
    pub lasting: f32,
    /// That it is a preference, if it is either.
    pub preference: f32,
}

impl Router {
    pub fn lesson_scores(&self, statements: &[&str]) -> Result<Vec<LessonScore>> {
        let vectors = self.embedder.embed(statements)?;
        let pairs = statements.iter().zip(vectors);
        pairs
            .map(|(statement, vector)| self.lesson_score(statement, vector))
            .collect()
    }

    /// Returns whether a prompt's statements hold a lesson that is sure enough for the nudge.
    pub fn holds_lesson(&self, statements: &[String]) -> Result<bool> {
        let texts: Vec<&str> = statements.iter().map(String::as_str).collect();

        let mut likeliest: Vec<_> = texts.iter().zip(self.embedder.embed(&texts)?).collect();
        let first_guess = |vector: &[f32]| FITTED.by_embedder.lesson.log_odds(vector);
        likeliest.sort_by(|(_, a), (_, b)| first_guess(b).total_cmp(&first_guess(a)));

        for (statement, vector) in likeliest.into_iter().take(MOST_JUDGED_AT_PROMPT) {
            if self.lesson_score(statement, vector)?.lesson >= FITTED.least_to_nudge {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the log-odds that a failure comes from the set-up, and not from a mistake in the
    /// code. Without a judge they are even.
    pub fn setup_failure(&mut self, failure: &Moment) -> Result<f32> {
        let Some(judge) = &mut self.judge else {
            return Ok(0.0);
        };
        let prefix = failure.prefix(0);
        let conditions = [SETUP_FAILURE, CODE_FAILURE];
        let [setup, code] = judge.verdicts(&prefix.request, &prefix.event, conditions)?;
        Ok(setup - code.max(0.0))
    }

    /// This differs whenever the detector would give other scores.
    pub fn detector_version(&self) -> u64 {
        FITTED_HASH.wrapping_add(u64::from(self.judge.is_some()))
    }

    /// Returns the statement's vector, and then the judge's hidden state if there is a judge.
    pub fn lesson_features(&self, statement: &str) -> Result<Vec<f32>> {
        let vector = self.embedder.embed(&[statement])?.remove(0);
        self.with_judges_state(statement, vector)
    }

    fn lesson_score(&self, statement: &str, vector: Vec<f32>) -> Result<LessonScore> {
        // The embedder gives zeros for a text that the models cannot read.
        if vector.iter().all(|&value| value == 0.0) {
            return Ok(LessonScore::NONE);
        }

        let first_guess = LessonScore::of(&FITTED.by_embedder, &vector);
        if self.judge.is_none() {
            return Ok(first_guess);
        }
        if first_guess.lesson < FITTED.least_to_judge {
            return Ok(LessonScore::NONE);
        }
        let features = self.with_judges_state(statement, vector)?;
        Ok(LessonScore::of(&FITTED.by_judge, &features))
    }

    fn with_judges_state(&self, statement: &str, mut vector: Vec<f32>) -> Result<Vec<f32>> {
        if let Some(judge) = &self.judge {
            vector.extend(judge.read(&format!("User: {statement}\n"), QUESTION)?);
        }
        Ok(vector)
    }
}

impl LessonScore {
    const NONE: Self = Self {
        lesson: -20.0,
        lasting: -20.0,
        preference: 0.0,
    };

    fn of(heads: &Heads, features: &[f32]) -> Self {
        Self {
            lesson: heads.lesson.log_odds(features),
            lasting: heads.lasting.log_odds(features),
            preference: heads.preference.log_odds(features),
        }
    }

    /// Returns the score of the same words as the reason for refusing a call.
    pub fn after_refusal(self) -> Self {
        Self {
            lesson: self.lesson + REFUSAL_GAIN,
            ..self
        }
    }

    pub fn is_lesson(self) -> bool {
        self.lesson >= FITTED.least_to_propose
    }

    pub fn is_preference(self) -> bool {
        self.preference > 0.0
    }

    /// Returns the probability that the statement is worth a note.
    pub fn worth(self) -> f32 {
        probability(self.lasting)
    }

    pub fn is_lasting(self) -> bool {
        self.worth() >= LASTING_WORTH
    }
}
