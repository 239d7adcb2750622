//! A candidate: one condition of a note that the search found, and what became of it.

use std::sync::Arc;

use oncue_conversation::outcome::{Fate, Score};
use oncue_notes::clauses::is_description;
use oncue_notes::note::{Note, condition_line};
use serde::Serialize;

use crate::features::Features;
use crate::feedback::FeedbackFeatures;
use crate::views::Views;

#[derive(Default)]
pub struct Candidate {
    /// What would go out: the note that was found, or its correction.
    pub note: Arc<Note>,
    pub(crate) found: Arc<Note>,
    /// Which of the found note's conditions and taught cues this is.
    pub(crate) condition_index: usize,
    pub has_exception: bool,
    pub features: Features,
    /// The log-odds from the features alone, by which the shortlist is chosen.
    pub retrieval: f32,
    /// The retrieval log-odds that enter the verdict. They leave out the cues of a condition that
    /// has an exception, since a cue may hold where the exception does too. For a judged guard
    /// this is its cosine with the call.
    pub(crate) prior: f32,
    /// The logit of each of the small judge's heads that the condition reached.
    pub logits: Vec<f32>,
    /// The large judge's logit for the condition, if it was asked.
    pub large_logit: Option<f32>,
    /// The calibrated verdict, if the candidate got one.
    pub log_odds: Option<f32>,
    /// Whether a feedback example turned the verdict.
    pub is_by_feedback: bool,
    /// Present if the judge was asked whether the moment is like one that the user called wrong.
    pub feedback_features: Option<FeedbackFeatures>,
    pub fate: Fate,
}

/// A case is a concrete instance of a condition. The small judge may read the one nearest to the
/// moment, after the condition itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseKind {
    Cue,
    /// An item of a list.
    Clause,
    /// A sentence of a description, such as a skill's, or a phrase that it quotes.
    Sentence,
}

impl Candidate {
    /// The condition as the judges read it.
    pub fn condition(&self) -> String {
        condition_line(self.found.judged_texts()[self.condition_index])
    }

    /// The text of the nearest case of this kind.
    pub fn case(&self, kind: CaseKind) -> Option<String> {
        match kind {
            CaseKind::Cue => Some(self.found.cues[self.features.nearest_cue?].clone()),
            CaseKind::Clause | CaseKind::Sentence => {
                let index = self.features.nearest_clause?;
                Some(
                    Views::of_note(&self.found)
                        .swap_remove(self.condition_index)
                        .clauses
                        .swap_remove(index),
                )
            }
        }
    }

    /// What kind of case the condition's clauses are.
    pub fn clause_kind(&self) -> CaseKind {
        if is_description(self.found.judged_texts()[self.condition_index]) {
            CaseKind::Sentence
        } else {
            CaseKind::Clause
        }
    }

    /// The kind of case that the judge may read. A case says nothing of an exception, so a condition
    /// that has one is judged alone.
    pub(crate) fn case_kind(&self) -> Option<CaseKind> {
        if self.has_exception {
            None
        } else if self.features.nearest_cue.is_some() {
            Some(CaseKind::Cue)
        } else {
            self.features.nearest_clause.map(|_| self.clause_kind())
        }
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

    /// Returns the taught cue that this candidate is, or the cue that the judges read beside it.
    fn cue_read(&self) -> Option<String> {
        if self.condition_index >= self.found.conditions().len() {
            return Some(self.condition());
        }
        self.case(CaseKind::Cue).filter(|_| !self.has_exception)
    }

    /// The figures that the journal keeps.
    pub fn score(&self) -> Score {
        let rounded = |value: f32| (value * 1000.0).round() / 1000.0;
        Score {
            note: self.note.id.clone(),
            fate: self.fate,
            retrieval: rounded(probability(self.retrieval)),
            cue: self.cue_read(),
            judge_logits: self.logits.iter().copied().map(rounded).collect(),
            large_judge_logit: self.large_logit.map(rounded),
            probability: self.probability().map(rounded),
            is_by_feedback: self.is_by_feedback,
        }
    }
}

pub fn probability(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}
