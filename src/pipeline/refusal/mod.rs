//! How guards refuse a call once, and let its retry through.
//!
//! A call is what the agent asks for, and an attempt is one time that it asks. Guards refuse the
//! first attempt and pass the second, and are then armed anew. If the hook is registered twice,
//! each attempt arrives twice, and the agent's id for the attempt tells that from a retry. Where
//! the agent gives no id, or reuses one, each registration counts its own attempts.

use oncue_agents::reply::REFUSAL_HEADING;
use oncue_base::text::{fingerprint, printable};
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::ledger::{CallKey, CallStage, Change, ConversationState, Mark};
use oncue_conversation::outcome::Obstacle;

use crate::draft::{Draft, DueNote};
use crate::{Context, Decision, Reply, ReplyKind};

const CLOSING: &str = "\nIf the call is still right, make it again unchanged.";
const WARNING: &str = "oncue could not hold this call back, since it found no disk to record that \
    on. A saved note guards against the call:\n";

/// One attempt at a tool call.
pub struct Attempt<'a> {
    call: CallKey,
    /// The agent's id for the attempt. It is empty if the agent gives none.
    id: &'a str,
    registration: &'a str,
}

impl<'a> Attempt<'a> {
    /// Returns None if the event is not the one before a tool call.
    pub fn of(context: &'a Context, event: &'a Event) -> Option<Self> {
        matches!(event.kind, EventKind::Call(_)).then(|| Self {
            call: key_of_call(event),
            id: &event.attempt_id,
            registration: context.registration,
        })
    }

    /// Whether the agent is making a refused call again.
    pub fn is_retry(&self, state: &ConversationState) -> bool {
        if state.has(&self.passed()) || state.has(&self.refused_here()) {
            return true;
        }
        state.has(&self.retry_owed()) && !state.has(&self.refused())
    }

    /// Puts the guards into the draft, and returns whether they refuse the attempt.
    ///
    /// A retry passes unless a guard has yet to give its reason for this call. It is recorded even
    /// with no guards, so that a guard which was not asked again is armed anew as well.
    pub fn meet(&self, guards: Vec<DueNote>, draft: &mut Draft) -> bool {
        let state = draft.state_before_reply();
        let is_retry = self.is_retry(state);
        let is_heard = |guard: &DueNote| is_retry && state.has(&self.explained_by(guard));
        let (heard, unheard): (Vec<_>, Vec<_>) = guards.into_iter().partition(is_heard);

        if !unheard.is_empty() {
            self.refuse(unheard, draft);
            return true;
        }
        if is_retry {
            self.pass(heard, draft);
        }
        false
    }

    fn refuse(&self, guards: Vec<DueNote>, draft: &mut Draft) {
        for guard in guards {
            // A guard whose reason does not fit in this reply refuses the retry.
            let explained = self.explained_by(&guard);
            if draft.add_reason(guard) {
                draft.change(Change::Add(explained));
            }
        }

        draft.change(Change::Remove(self.passed()));
        for mark in [self.retry_owed(), self.refused(), self.refused_here()] {
            draft.change(Change::Add(mark));
        }
    }

    fn pass(&self, guards: Vec<DueNote>, draft: &mut Draft) {
        for guard in guards {
            draft.withhold(guard, Obstacle::Retry);
        }

        // Under the refusal's own id this may be an identical registration, so the retry is still
        // owed to any other id.
        if draft.state_before_reply().has(&self.refused()) {
            draft.change(Change::Remove(self.refused_here()));
        } else if !draft.state_before_reply().has(&self.passed()) {
            draft.change(Change::Remove(self.retry_owed()));
            draft.change(Change::Add(self.passed()));
        }
    }

    fn retry_owed(&self) -> Mark {
        Mark::Call(self.call, CallStage::RetryOwed)
    }

    fn explained_by(&self, guard: &DueNote) -> Mark {
        Mark::Call(self.call, CallStage::ExplainedBy(guard.note.key()))
    }

    fn refused(&self) -> Mark {
        let attempt = self.id.to_owned();
        Mark::Call(self.call, CallStage::Refused { attempt })
    }

    fn refused_here(&self) -> Mark {
        let stage = CallStage::RefusedBy {
            attempt: self.id.to_owned(),
            registration: self.registration.to_owned(),
        };
        Mark::Call(self.call, stage)
    }

    fn passed(&self) -> Mark {
        let attempt = self.id.to_owned();
        Mark::Call(self.call, CallStage::Passed { attempt })
    }
}

/// Ends a draft whose guards have refused the call.
pub fn decision(draft: Draft) -> Decision {
    let reason = format!("{REFUSAL_HEADING}{}{CLOSING}", draft.notes_in_lines());
    draft.finish(ReplyKind::Refusal, reason)
}

/// Turns a refusal into a warning. A refusal that cannot be recorded would meet every retry too.
pub fn as_warning(refusal: &Reply, event: &Event) -> Reply {
    let notes = refusal.text.trim_start_matches(REFUSAL_HEADING);
    let warning = format!("{WARNING}{}", notes.trim_end_matches(CLOSING));

    let (kind, text) = if event.takes_context {
        (ReplyKind::Context, warning.clone())
    } else {
        (ReplyKind::Notice, String::new())
    };
    Reply {
        kind,
        text,
        shown: Some(printable(&warning)),
    }
}

/// Two calls are the same if they do the same in the same folder. The agent's own description of a
/// command is left out, since a model often rewords it.
fn key_of_call(event: &Event) -> CallKey {
    let cwd = event.cwd.to_string_lossy();
    let mut parts: Vec<&str> = vec![&cwd, &event.tool];
    for action in &event.actions {
        match action {
            Action::Run { script, .. } => parts.extend(["run", script.trim()]),
            Action::Read { path } => parts.extend(["read", path]),
            Action::Edit { path, old, new } => parts.extend(["edit", path, old, new]),
            Action::Write { path, content } => parts.extend(["write", path, content]),
            Action::Other { doing, detail } => parts.extend(["other", doing, detail]),
            Action::Own { arguments } => parts.extend(arguments.iter().map(String::as_str)),
        }
    }
    CallKey(fingerprint(&parts))
}

#[cfg(test)]
mod tests;
