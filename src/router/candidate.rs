//! A candidate: one condition of a note that the search found, and what became of it.

use std::sync::Arc;

use oncue_conversation::outcome::{Fate, Score};
use oncue_notes::note::{Note, condition_line};

use crate::features::Features;
use crate::feedback::FeedbackFeatures;

pub struct Candidate {
    /// What would go out: the note that was found, or its correction.
    pub note: Arc<Note>,
    pub(crate) found: Arc<Note>,
    /// Which of the found note's conditions this is.
    pub(crate) condition_index: usize,
    pub features: Features,
    /// The log-odds from the features alone.
    pub retrieval: f32,
    /// The logit of each of the judge's heads that the condition reached.
    pub logits: Vec<f32>,
    /// The calibrated verdict, if the candidate got one.
    pub log_odds: Option<f32>,
    /// Whether a feedback example turned the verdict.
    pub is_by_feedback: bool,
    /// Present if the judge was asked whether the moment is like one that the user called wrong.
    pub feedback_features: Option<FeedbackFeatures>,
    pub fate: Fate,
}

impl Candidate {
    /// The condition as the judge reads it.
    pub(crate) fn condition(&self) -> String {
        condition_line(self.found.conditions()[self.condition_index])
    }

    /// Whether the note could still be given, since the conversation does not hold it.
    pub fn is_open(&self) -> bool {
        self.fate != Fate::Delivered
    }

    pub(crate) fn passes(&self, threshold: f32) -> bool {
        self.log_odds.is_some_and(|log_odds| log_odds >= threshold)
    }

    pub fn probability(&self) -> Option<f32> {
        self.log_odds.map(probability)
    }

    /// The figures that the journal keeps.
    pub fn score(&self) -> Score {
        let rounded = |value: f32| (value * 1000.0).round() / 1000.0;
        Score {
            note: self.note.id.clone(),
            fate: self.fate,
            retrieval: rounded(probability(self.retrieval)),
            judge_logits: self.logits.iter().copied().map(rounded).collect(),
            probability: self.probability().map(rounded),
            is_by_feedback: self.is_by_feedback,
        }
    }
}

pub fn probability(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}
