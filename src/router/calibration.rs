//! The fitted weights and thresholds. `models/recipe/calibrate.py` writes them.

use std::collections::HashMap;
use std::ops::Range;

use serde::Deserialize;

use crate::candidate::CaseKind;
use crate::features::{Feature, Features};
use crate::feedback::FeedbackRegression;

#[derive(Deserialize)]
pub(crate) struct Calibration {
    pub retrieval: Retrieval,
    pub small_judge: SmallJudge,
    pub large_judge: LargeJudge,
    pub guards: Guards,
    /// Says whether a moment is like one that the user called wrong.
    pub like_wrong: FeedbackRegression,
}

/// Log-odds from the features alone. They choose the shortlist, and decide when there is no judge.
#[derive(Deserialize)]
pub(crate) struct Retrieval {
    pub without_cues: Regression,
    pub with_cues: Regression,
    /// The log-odds that a hint needs when there is no judge.
    pub threshold: f32,
}

#[derive(Deserialize)]
pub(crate) struct Regression {
    weights: HashMap<Feature, f32>,
    bias: f32,
}

#[derive(Deserialize)]
pub(crate) struct SmallJudge {
    /// A candidate with lower retrieval log-odds could hardly pass, and is not judged.
    pub floor: f32,
    pub floor_at_call: CallFloor,
    /// The most candidates that are judged at one event.
    pub slots: usize,
    pub fusions: Fusions,
    /// A case's logit is seldom further than this from its condition's.
    pub case_reach: f32,
    /// The log-odds that a hint needs, from either judge.
    pub threshold: f32,
    /// For each early head, how far under the threshold its logit may leave a candidate. One that
    /// is further off is dropped there.
    pub early_exit_margins: Vec<f32>,
}

/// At a tool call, the judge runs only if the likeliest candidate has these retrieval log-odds.
#[derive(Deserialize)]
pub(crate) struct CallFloor {
    /// The floor of a note that the judge has not lately rejected in the conversation.
    pub lowest: f32,
    /// Each rejection of the note raises its floor by this much, up to `highest`.
    pub step: f32,
    pub highest: f32,
}

#[derive(Deserialize)]
pub(crate) struct LargeJudge {
    /// The small judge is unsure from so far under the threshold to so far over it.
    pub unsure_under: f32,
    pub unsure_over: f32,
    /// The most candidates that are judged at one event.
    pub slots: usize,
    pub fusions: Fusions,
}

/// The limits for judged guards. `models/recipe/guards.py` writes them.
#[derive(Deserialize)]
pub(crate) struct Guards {
    /// For ever more guards.
    limits: Vec<GuardLimits>,
    /// This is taken off the cosine of each piece of a call but the first.
    pub part_penalty: f32,
    /// Its prior is the cosine, and it has no logit. It decides nothing, but `why` shows it.
    pub embedder: GuardFusion,
    /// Its prior is the cosine too.
    pub small_judge: GuardFusion,
    /// Its prior is the small judge's verdict.
    pub large_judge: GuardFusion,
    /// The large judge decides where the small one's verdict is in this range.
    pub unsure: Range<f32>,
}

/// The limits with up to so many guards in force. The fewer there are, the further each can reach
/// before too many calls have to wait, or are refused wrongly.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct GuardLimits {
    guards: usize,
    /// A guard that is further from a call is not judged.
    pub least_cosine: f32,
    /// The log-odds that a refusal needs from each judge.
    pub small_threshold: f32,
    pub large_threshold: f32,
}

#[derive(Deserialize)]
pub(crate) struct GuardFusion {
    logit: f32,
    prior: f32,
    bias: f32,
}

/// A fusion for a condition that is judged alone, and for one with each kind of case.
#[derive(Deserialize)]
pub(crate) struct Fusions {
    alone: Fusion,
    cue: Fusion,
    clause: Fusion,
    sentence: Fusion,
}

/// Turns a judge's logits, and the log-odds from the stage before, into log-odds.
#[derive(Deserialize)]
pub(crate) struct Fusion {
    condition: f32,
    case: f32,
    prior: f32,
    bias: f32,
}

impl Calibration {
    const JSON: &str = include_str!("../../models/calibration.json");

    pub fn built_in() -> Self {
        serde_json::from_str(Self::JSON).expect("the built-in calibration is valid")
    }
}

impl Regression {
    pub fn log_odds(&self, features: &Features) -> f32 {
        let terms = features
            .values
            .iter()
            .filter_map(|(feature, value)| Some(self.weights.get(feature)? * value));
        terms.sum::<f32>() + self.bias
    }
}

impl Guards {
    pub fn limits(&self, guards: usize) -> GuardLimits {
        let fitting = self.limits.iter().find(|limits| guards <= limits.guards);
        *fitting
            .or(self.limits.last())
            .expect("the built-in calibration has limits")
    }
}

impl GuardFusion {
    pub fn log_odds(&self, logit: f32, prior: f32) -> f32 {
        self.logit * logit + self.prior * prior + self.bias
    }
}

impl Fusions {
    pub fn with(&self, case: Option<CaseKind>) -> &Fusion {
        match case {
            None => &self.alone,
            Some(CaseKind::Cue) => &self.cue,
            Some(CaseKind::Clause) => &self.clause,
            Some(CaseKind::Sentence) => &self.sentence,
        }
    }
}

impl Fusion {
    pub fn log_odds(&self, condition_logit: f32, case_logit: f32, prior: f32) -> f32 {
        self.condition * condition_logit + self.case * case_logit + self.prior * prior + self.bias
    }

    /// Whether a case's logit, within `reach` of its condition's, can move the log-odds so far.
    pub fn case_can_move(&self, distance: f32, reach: f32) -> bool {
        distance.abs() < self.case.abs() * reach
    }

    /// The logit that gives these log-odds, if the condition and its case both have it.
    pub fn logit_for(&self, log_odds: f32, prior: f32) -> f32 {
        (log_odds - self.log_odds(0.0, 0.0, prior)) / (self.condition + self.case)
    }
}

#[cfg(test)]
mod tests {
    use oncue_inference::models::Model;
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_fitted_files_are_those_of_the_shipped_adapters() {
        let parse = |json| serde_json::from_str::<Value>(json).unwrap();
        let calibration = parse(Calibration::JSON);
        let pairs = parse(include_str!("../../models/pairs.json"));
        let lessons = parse(crate::regression::JSON);
        for fitted in [&calibration, &calibration["guards"], &pairs, &lessons] {
            for model in Model::ALL {
                assert_eq!(
                    fitted["adapters"][model.name()],
                    model.adapter_checksum(),
                    "calibrate again for the {model}"
                );
            }
        }
    }
}
