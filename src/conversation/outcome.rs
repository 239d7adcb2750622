//! What became of a note at an event. The router and the pipeline give these reasons, the journal
//! keeps them, and `oncue why` prints them.

use oncue_notes::eligibility::Exclusion;
use serde::{Deserialize, Serialize};

/// The pipeline's last word on a note whose trigger matched or whose condition held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Given(Route),
    Withheld(Obstacle),
}

/// The way by which a note became due.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    AlwaysOn,
    Trigger,
    Guard,
    Condition,
}

/// What kept a due note from going out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    NotInForce(Exclusion),
    /// The conversation got it earlier, or the agent wrote or opened it.
    AlreadyHeld,
    /// The guard refused this call before, and this is the retry.
    Retry,
    /// A guard refused the call, and the reply holds nothing else.
    CallRefused,
    /// Only an `at_end` note goes out at the end of a turn, and it goes out at no other event.
    WrongEvent,
    /// The agent takes no text at this event.
    NoContext,
    /// The reply had reached the agent's limit on its size.
    ReplyFull,
    OverBudget,
    /// The reply already had `max_hints` notes from the models.
    TooManyHints,
}

/// How far a note got in the router.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// The conversation already holds it, so it was not judged.
    Delivered,
    #[default]
    NotShortlisted,
    Rejected,
    /// It passed, but better hints or its duplicate took its slot.
    Crowded,
    Hinted,
}

/// The router's figures for one note at one event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    pub note: String,
    pub fate: Fate,
    /// The probability from the embedder alone.
    pub retrieval: f32,
    /// The note's cue that is nearest to the moment, which the judges read beside its condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cue: Option<String>,
    /// The logit of each of the small judge's heads that the condition reached.
    pub judge_logits: Vec<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub large_judge_logit: Option<f32>,
    /// The calibrated verdict, if the note got one.
    pub probability: Option<f32>,
    /// Whether an example from `wrong` or `missed` decided.
    #[serde(rename = "taught")]
    pub is_by_feedback: bool,
}
