//! The fitted weights and thresholds. `models/recipe/calibrate.py` writes them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::features::{Features, NAMES};
use crate::config::Config;
use crate::infer::Cuts;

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
    pub cuts: Cuts,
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
        Self::parse(include_str!("../../models/calibration.json")).expect("the built-in calibration is valid")
    }

    /// The log-odds that a hint needs.
    pub fn threshold(&self, has_judge: bool, config: &Config) -> f32 {
        (if has_judge { &self.judged } else { &self.retrieval }).threshold + config.strictness as f32
    }

    pub fn parse(json: &str) -> Result<Self> {
        let calibration: Self = serde_json::from_str(json)?;
        for name in calibration.retrieval.weights.keys().chain(calibration.judged.weights.keys()) {
            ensure!(NAMES.contains(&name.as_str()), "there is no feature named {name}");
        }
        Ok(calibration)
    }
}

impl Fusion {
    pub fn log_odds(&self, features: &Features, judge_logit: f32) -> f32 {
        let terms =
            NAMES.iter().zip(features.values).filter_map(|(name, value)| Some(self.weights.get(*name)? * value));
        terms.sum::<f32>() + self.judge_weight * judge_logit + self.bias
    }
}
