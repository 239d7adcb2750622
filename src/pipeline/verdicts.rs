//! How the pipeline gets the models' verdicts: from the daemon, or from a router in this process.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::EventId;
use oncue_notes::note::{Note, TextKey};
use oncue_router::{GuardQuery, Query, Routing};
use serde::{Deserialize, Serialize};

pub trait VerdictSource {
    /// Routes the request's query, and returns the conversation's verdicts that are ready. These
    /// may include late ones on earlier events.
    fn verdicts(&mut self, request: VerdictRequest) -> Result<Verdicts>;

    /// Returns, as hints, the judged guards that a call of the conversation breaks.
    fn broken_guards(&mut self, conversation: ConversationId, call: GuardQuery)
    -> Result<Verdicts>;

    /// Returns whether the prompt corrects the agent or states a preference, if the models can
    /// tell in time.
    fn holds_lesson(&mut self, _prompt: &str) -> Option<bool> {
        None
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct VerdictRequest {
    pub conversation: ConversationId,
    pub step: Step,
    /// None if the event has nothing to route, and only collects.
    pub query: Option<Query>,
    /// The keys of the texts that the conversation holds. Verdicts on those are no longer needed.
    pub held: HashSet<TextKey>,
}

/// How an event moves its conversation on, which decides when a late verdict lapses.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Step {
    NewTopic,
    Call,
    #[default]
    Other,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Verdicts {
    /// By priority, and then likeliest first.
    pub hints: Vec<Hint>,
    /// Whether some of the conversation's moments were still waiting to be judged.
    pub is_late: bool,
    /// Whether no more verdicts will come, so that a condition which is not here does not hold.
    pub is_settled: bool,
}

/// A note whose condition holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hint {
    pub note: Arc<Note>,
    pub probability: f32,
    /// The event at which it was found, if that has a place in a journal.
    pub event: Option<EventId>,
}

impl Hint {
    pub fn all_of(routing: &Routing, event: Option<EventId>) -> Vec<Self> {
        let hints = routing.hints().map(|hint| Self {
            note: hint.note.clone(),
            probability: hint.probability().unwrap_or_default(),
            event,
        });
        hints.collect()
    }
}
