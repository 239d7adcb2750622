//! What the pipeline decides at one event.

use std::sync::Arc;

use oncue_agents::Agent;
use oncue_conversation::event::Event;
use oncue_conversation::journal::EventId;
use oncue_conversation::ledger::Change;
use oncue_conversation::outcome::{Obstacle, Outcome};
use oncue_notes::note::Note;

#[derive(Default)]
pub struct Decision {
    /// None if there is nothing to say.
    pub reply: Option<Reply>,
    /// Each note whose trigger matched or whose condition held, in the reply's order.
    pub notes: Vec<NoteDecision>,
    /// What the ledger must record once the reply has gone out.
    pub changes: Vec<Change>,
    /// Whether a verdict was still not ready at the deadline.
    pub is_late: bool,
    /// Whether the call went on before the judged guards' verdict was ready.
    pub is_guard_late: bool,
    /// Whether a note or remark was left out because the conversation's budget is spent.
    pub is_over_budget: bool,
    /// Why the models gave no verdict. Exact triggers are not affected.
    pub error: Option<anyhow::Error>,
}

pub struct Reply {
    pub kind: ReplyKind,
    /// For the model.
    pub text: String,
    /// For the user.
    pub shown: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplyKind {
    /// The text is added to the conversation.
    Context,
    /// The tool call is refused, with the text as the reason.
    Refusal,
    /// The agent must go on instead of ending its turn, with the text as the reason.
    Continuation,
    /// Only the user is told something, and the text is empty.
    Notice,
}

pub struct NoteDecision {
    pub note: Arc<Note>,
    pub outcome: Outcome,
    /// The models' verdict. An exact trigger has none.
    pub probability: Option<f32>,
    /// The event at which the models found the note due. A late verdict's is an earlier one.
    pub judged_at: Option<EventId>,
}

impl Decision {
    /// The notes in the reply.
    pub fn given(&self) -> impl Iterator<Item = &NoteDecision> {
        self.notes
            .iter()
            .filter(|note| matches!(note.outcome, Outcome::Given(_)))
    }

    /// What kept the note with this id from going out, if it was due.
    pub fn obstacle(&self, id: &str) -> Option<Obstacle> {
        self.notes.iter().find_map(|decided| match decided.outcome {
            Outcome::Withheld(obstacle) if decided.note.id == id => Some(obstacle),
            _ => None,
        })
    }
}

impl Reply {
    /// The line that a hook prints for this agent.
    pub fn for_agent(&self, agent: Agent, event: &Event) -> String {
        let shown = self.shown.as_deref();
        match self.kind {
            ReplyKind::Context => agent.reply(event, &self.text, shown),
            ReplyKind::Refusal => agent.denial(event, &self.text, shown),
            ReplyKind::Continuation => agent.continuation(&self.text, shown),
            ReplyKind::Notice => agent.notice(shown),
        }
    }
}
