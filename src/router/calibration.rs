//! The fitted weights and thresholds. `models/recipe/calibrate.py` writes them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use oncue_inference::models::Model;
use serde::Deserialize;

use crate::features::{Feature, Features, largeness};
use crate::feedback::FeedbackRegression;

/// A large store has more near notes, and gets up to so many extra shortlist slots.
const LARGE_STORE_SLOTS: f32 = 3.0;
/// Extra shortlist slots for prompts, which use none of the reserved action and output slots.
const PROMPT_SLOTS: usize = 3;

#[derive(Deserialize)]
pub struct Calibration {
    /// Log-odds from the features alone. They rank the shortlist, and decide when there is no judge.
    pub(crate) retrieval: Regression,
    /// Log-odds from the features and the judge's logit.
    pub(crate) judged: Regression,
    /// A note with lower retrieval log-odds could hardly pass, and is not judged.
    pub(crate) floor: f32,
    /// Shortlist slots for the best notes overall.
    slots: usize,
    /// How far the judged log-odds may be under the threshold: before the judge, with a logit of 0,
    /// and then with the logit of each early head. A candidate that is further off is dropped there.
    early_exit_margins: Vec<f32>,
    /// Says whether a moment is like one that the user called wrong.
    pub(crate) like_wrong: FeedbackRegression,
}

#[derive(Deserialize)]
pub(crate) struct Regression {
    weights: HashMap<Feature, f32>,
    judge_weight: f32,
    bias: f32,
    /// The log-odds from which a note is hinted.
    threshold: f32,
}

impl Calibration {
    pub fn built_in() -> Self {
        Self::parse(include_str!("../../models/calibration.json"))
            .expect("the built-in calibration is valid")
    }

    pub fn parse(json: &str) -> Result<Self> {
        let calibration: Self = serde_json::from_str(json)?;
        let heads = Model::Judge.judge_shape()?.head_depths.len();
        ensure!(
            calibration.early_exit_margins.len() == heads,
            "early_exit_margins must have {heads} numbers, as the judge has {heads} heads"
        );
        Ok(calibration)
    }

    /// The log-odds that a hint needs at the default strictness.
    pub(crate) fn threshold(&self, has_judge: bool) -> f32 {
        if has_judge {
            self.judged.threshold
        } else {
            self.retrieval.threshold
        }
    }

    pub(crate) fn shortlist_slots(&self, store_size: usize, is_prompt: bool) -> usize {
        let for_size = (LARGE_STORE_SLOTS * largeness(store_size)) as usize;
        self.slots + for_size + if is_prompt { PROMPT_SLOTS } else { 0 }
    }

    /// The logits that a candidate needs at the early heads. None if it is not worth judging.
    pub(crate) fn min_logits(&self, features: &Features, threshold: f32) -> Option<Vec<f32>> {
        let over_threshold = self.judged.log_odds(features, 0.0) - threshold;
        let (first_margin, head_margins) = self.early_exit_margins.split_first()?;

        // A long condition starts lower, but the judge also lifts it further, so its length is not
        // held against it yet.
        let length = Feature::ConditionLength;
        let for_length = self.judged.weight(length) * features.get(length);
        if over_threshold - for_length + first_margin < 0.0 {
            return None;
        }
        let min_logit = |margin: &f32| -(over_threshold + margin) / self.judged.judge_weight;
        Some(head_margins.iter().map(min_logit).collect())
    }
}

impl Regression {
    pub fn log_odds(&self, features: &Features, judge_logit: f32) -> f32 {
        let terms = features
            .values
            .iter()
            .map(|&(feature, value)| self.weight(feature) * value);
        terms.sum::<f32>() + self.judge_weight * judge_logit + self.bias
    }

    fn weight(&self, feature: Feature) -> f32 {
        self.weights.get(&feature).copied().unwrap_or(0.0)
    }
}
