//! Puts a recorded decision into words, for `oncue why`.

use std::collections::HashSet;
use std::fmt;

use oncue_base::paths::Paths;
use oncue_conversation::journal::{EventLabel, EventRecord};
use oncue_conversation::outcome::{Fate, Obstacle, Outcome, Route, Score};
use oncue_notes::eligibility::{Audience, Corrections};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use serde::Serialize;

use crate::repeat::SHORTEST_GAP;

pub const NEVER_JUDGED: &str = "the models never saw this event: it lapsed, or no daemon answered";

/// Which stage decided on a note, and how.
#[derive(Serialize)]
pub struct Explanation {
    pub id: String,
    pub given: bool,
    pub stage: Stage,
    pub reason: String,
    pub scores: Option<Score>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Whether the note is in force.
    Scope,
    Trigger,
    Ledger,
    Daemon,
    Search,
    Shortlist,
    Embedder,
    Judge,
    Feedback,
    Selection,
    Delivery,
}

/// An explanation for each note that the event's record names.
pub fn explain_event(record: &EventRecord) -> Vec<Explanation> {
    let due = record.outcomes.iter().map(|(id, _)| id);
    let scored = record.scores.iter().flatten().map(|score| &score.note);
    let mut seen = HashSet::new();
    due.chain(scored)
        .filter(|id| seen.insert(*id))
        .filter_map(|id| recorded(record, id))
        .collect()
}

/// Explains one note at the last of the records.
///
/// The record names only notes that matched or were near the moment. For any other note,
/// `judge_now` is asked how it would have scored. `is_triggered` says whether the note's triggers
/// are known to match the event.
pub fn explain_note(
    paths: &Paths,
    note: &Note,
    corrections: &Corrections,
    records: &[EventRecord],
    is_triggered: bool,
    judge_now: impl FnOnce() -> Option<Score>,
) -> Explanation {
    let record = records.last().expect("there is an event to explain");
    if let Some(mut explanation) = recorded(record, &note.id) {
        if note.repeat && explanation.stage == Stage::Ledger && !note.triggers.guard {
            explanation.reason += &format!(
                ", and it repeats only {SHORTEST_GAP} events on, once it has stopped applying"
            );
        }
        return explanation;
    }

    let audience = Audience::at(
        Location::find(paths, &record.event.cwd),
        Some(record.event.agent.clone()),
    );
    let missed = |stage, reason: &str| Explanation::missed(&note.id, stage, reason);
    let is_turn_end = record.event.kind == EventLabel::Stop;

    if let Some(reason) = audience.eligibility(note, corrections).obstacle() {
        missed(Stage::Scope, &reason)
    } else if note.created > Some(record.event.at) {
        missed(Stage::Scope, "it was written after this event")
    } else if !note.repeat && records.iter().any(|earlier| earlier.gave(&note.id)) {
        missed(Stage::Ledger, "the conversation got it earlier")
    } else if note.triggers.always {
        let (stage, reason) = describe_obstacle(Obstacle::AlreadyHeld);
        missed(stage, &reason)
    } else if note.at_end != is_turn_end {
        let (stage, reason) = describe_obstacle(Obstacle::WrongEvent);
        missed(stage, &reason)
    } else if is_triggered && note.fires_on_trigger() {
        missed(
            Stage::Trigger,
            "its triggers match now, but did not at this event",
        )
    } else if note.triggers.narrows() && !is_triggered {
        let reason = format!("no trigger matched this event: {}", note.firing_rule());
        missed(Stage::Trigger, &reason)
    } else if record.scores.is_none() {
        missed(Stage::Daemon, NEVER_JUDGED)
    } else {
        let mut explanation = missed(
            Stage::Search,
            "it was not among the notes nearest to the moment",
        );
        explanation.scores = judge_now();
        if explanation.scores.is_some() {
            explanation.reason += "; judged now, it scores";
        }
        explanation
    }
}

impl Explanation {
    /// Explains a note that was not given, and has no scores.
    pub fn missed(id: &str, stage: Stage, reason: &str) -> Self {
        Self {
            id: id.to_owned(),
            given: false,
            stage,
            reason: reason.to_owned(),
            scores: None,
        }
    }
}

/// None if the record does not name the note.
fn recorded(record: &EventRecord, id: &str) -> Option<Explanation> {
    let score = record.score_of(id);
    let (stage, reason) = match (record.outcome_of(id), score) {
        (Some(Outcome::Withheld(obstacle)), _) => describe_obstacle(obstacle),
        (Some(Outcome::Given(Route::Condition)), Some(score)) => describe_score(score),
        (Some(Outcome::Given(route)), _) => describe_route(route),
        (None, Some(score)) if score.fate == Fate::Hinted => (
            Stage::Delivery,
            "its condition held, but no hook has collected the verdict".to_owned(),
        ),
        (None, score) => describe_score(score?),
    };
    Some(Explanation {
        id: id.to_owned(),
        given: record.gave(id),
        stage,
        reason,
        scores: score.cloned(),
    })
}

fn describe_route(route: Route) -> (Stage, String) {
    let (stage, reason) = match route {
        Route::AlwaysOn => (Stage::Trigger, "it is always on"),
        Route::Trigger => (Stage::Trigger, "an exact trigger matched"),
        Route::Guard => (
            Stage::Trigger,
            "it guards this call, which was refused once",
        ),
        Route::Condition => (Stage::Judge, "its condition holds"),
    };
    (stage, reason.to_owned())
}

fn describe_obstacle(obstacle: Obstacle) -> (Stage, String) {
    let (stage, reason) = match obstacle {
        Obstacle::NotInForce(exclusion) => return (Stage::Scope, exclusion.to_string()),
        Obstacle::AlreadyHeld => (Stage::Ledger, "the conversation already holds it"),
        Obstacle::Retry => (
            Stage::Ledger,
            "it refused this call before, and let the retry through",
        ),
        Obstacle::CallRefused => (Stage::Delivery, "it was due, but a guard refused the call"),
        Obstacle::WrongEvent => (
            Stage::Delivery,
            "only an `at_end` note goes out at the end of a turn, and only there",
        ),
        Obstacle::NoContext => (
            Stage::Delivery,
            "it was due, but the agent takes no text at this event",
        ),
        Obstacle::ReplyFull => (
            Stage::Delivery,
            "it was due, but the reply had no room for it",
        ),
        Obstacle::OverBudget => (
            Stage::Delivery,
            "it was due, but the conversation's `budget` was spent",
        ),
        Obstacle::TooManyHints => (
            Stage::Delivery,
            "it was due, but the reply had `max_hints` better notes",
        ),
    };
    (stage, reason.to_owned())
}

fn describe_score(score: &Score) -> (Stage, String) {
    let model = if score.judge_logits.is_empty() {
        Stage::Embedder
    } else {
        Stage::Judge
    };
    let (stage, reason) = match score.fate {
        Fate::Delivered => return describe_obstacle(Obstacle::AlreadyHeld),
        Fate::Hinted | Fate::Rejected if score.is_by_feedback => {
            (Stage::Feedback, "the moment is like one of your examples")
        }
        Fate::NotShortlisted => (Stage::Shortlist, "it ranked too low to be judged"),
        Fate::Rejected if score.probability.is_none() => (
            Stage::Judge,
            "the judge stopped early, since it was hopeless",
        ),
        Fate::Rejected => (model, "it fell short of the threshold"),
        Fate::Crowded => (
            Stage::Selection,
            "it passed, but better hints or a duplicate took its place",
        ),
        Fate::Hinted => (model, "its condition holds"),
    };
    (stage, reason.to_owned())
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}
