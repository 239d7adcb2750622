//! The fitted weights and thresholds. `models/recipe/calibrate.py` writes them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::features::{Features, NAMES};
use super::taught::Signs;
use oncue_base::settings::Settings;
use oncue_inference::{Cuts, EXITS};

#[derive(Deserialize)]
pub struct Calibration {
    /// Log-odds from the features alone: ranks the shortlist, and decides when there is no judge.
    pub retrieval: Fusion,
    /// Log-odds from the features and the judge's logit.
    pub judged: Fusion,
    /// A note whose retrieval log-odds are lower could hardly pass, and is not judged.
    pub floor: f32,
    /// Places on the shortlist for the best notes overall.
    pub places: usize,
    /// How far the judged log-odds may fall short of the threshold: before the judge, with a logit of 0, and then with
    /// the logit of each early head. A candidate that is further off could hardly pass, and goes no further.
    shortfalls: [f32; EXITS.len()],
    /// Whether a moment is like one that the user called wrong.
    pub like_wrong: Likeness,
}

#[derive(Deserialize)]
pub struct Likeness {
    weights: Signs,
    least: f32,
}

#[derive(Deserialize)]
pub struct Fusion {
    weights: HashMap<String, f32>,
    judge_weight: f32,
    bias: f32,
    /// The log-odds from which a note is hinted.
    pub threshold: f32,
}

impl Calibration {
    pub fn built_in() -> Self {
        Self::parse(include_str!("../../models/calibration.json"))
            .expect("the built-in calibration is valid")
    }

    /// The log-odds that a hint needs.
    pub fn threshold(&self, has_judge: bool, config: &Settings) -> f32 {
        (if has_judge {
            &self.judged
        } else {
            &self.retrieval
        })
        .threshold
            + config.strictness as f32
    }

    /// The logits that a candidate needs at the early heads. None if it is not worth judging at all.
    pub fn cuts(&self, features: &Features, threshold: f32) -> Option<Cuts> {
        let lead = self.judged.log_odds(features, 0.0) - threshold;
        let [at_first, at_heads @ ..] = self.shortfalls;
        // A long condition starts lower, but the judge also lifts it further, so its length is not held against it yet.
        let for_length = self
            .judged
            .terms(features)
            .find(|(name, _)| *name == "condition_length");
        let is_within_reach = lead - for_length.map_or(0.0, |(_, term)| term) + at_first >= 0.0;
        is_within_reach
            .then(|| at_heads.map(|shortfall| -(lead + shortfall) / self.judged.judge_weight))
    }

    pub fn parse(json: &str) -> Result<Self> {
        let calibration: Self = serde_json::from_str(json)?;
        for name in calibration
            .retrieval
            .weights
            .keys()
            .chain(calibration.judged.weights.keys())
        {
            ensure!(
                NAMES.contains(&name.as_str()),
                "there is no feature named {name}"
            );
        }
        Ok(calibration)
    }
}

impl Fusion {
    pub fn log_odds(&self, features: &Features, judge_logit: f32) -> f32 {
        self.terms(features).map(|(_, term)| term).sum::<f32>()
            + self.judge_weight * judge_logit
            + self.bias
    }

    /// What each feature adds.
    fn terms(&self, features: &Features) -> impl Iterator<Item = (&'static str, f32)> {
        NAMES
            .into_iter()
            .zip(features.values)
            .filter_map(|(name, value)| Some((name, self.weights.get(name)? * value)))
    }
}

impl Likeness {
    pub fn holds_for(&self, signs: &Signs) -> bool {
        self.weights
            .iter()
            .zip(signs)
            .map(|(weight, sign)| weight * sign)
            .sum::<f32>()
            >= self.least
    }
}
