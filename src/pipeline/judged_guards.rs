//! Asks the models whether a tool call breaks a guard that has a condition.

use std::collections::HashSet;

use oncue_agents::Agent;
use oncue_conversation::event::Event;
use oncue_conversation::ledger::{Change, Mark};
use oncue_conversation::pieces;
use oncue_notes::project::Location;
use oncue_router::{GuardQuery, Query};

use crate::draft::{Draft, DueNote};
use crate::{Context, VerdictSource, moment_of};

/// The guards that the call breaks. `unlocked` has the ids of the notes whose triggers it matches.
pub fn broken_by(
    context: &Context,
    event: &Event,
    location: &Location,
    unlocked: &HashSet<String>,
    source: &mut dyn VerdictSource,
    draft: &mut Draft,
) -> Vec<DueNote> {
    let Some(call) = guard_query(context, event, location, unlocked) else {
        return Vec::new();
    };
    let verdicts = match source.broken_guards(event.conversation, call) {
        Ok(verdicts) => verdicts,
        Err(error) => {
            draft.set_error(error);
            return Vec::new();
        }
    };
    draft.set_guard_late(verdicts.is_late);

    let mut guards = Vec::new();
    for hint in verdicts.hints {
        // The refusal gives the note, so it must not come as a hint at the retry.
        draft.change(Change::Add(Mark::Said(hint.note.key())));
        guards.push(DueNote::broken_guard(hint));
    }
    guards
}

/// None if no guard could refuse this call, so that the call waits for nothing.
fn guard_query(
    context: &Context,
    event: &Event,
    location: &Location,
    unlocked: &HashSet<String>,
) -> Option<GuardQuery> {
    if !context.triggers.has_judged_guard(location, unlocked) {
        return None;
    }
    let pieces = pieces::of_call(&event.actions, &event.cwd);
    if pieces.is_empty() {
        return None;
    }

    let moment = moment_of(context.paths, context.agent, event)?;
    let query = Query {
        agent: context.agent.map(Agent::id),
        unlocked: unlocked.clone(),
        ..Query::new(moment, location.clone(), context.settings)
    };
    Some(GuardQuery { pieces, query })
}

#[cfg(test)]
mod tests {
    use oncue_conversation::action::Action;
    use oncue_conversation::event::EventKind;
    use serde_json::{Value, json};

    use crate::ReplyKind;
    use crate::tests::{Conversation, command, event};

    /// A conversation in which the models find the guard broken whenever they are asked.
    fn with_broken_guard(commands: Value) -> Conversation {
        let mut conversation = Conversation::with_notes(&[json!({
            "id": "guard", "content": "Ask first", "when": "deleting data", "guard": true,
            "commands": commands,
        })]);
        conversation.holding = Some(vec!["guard"]);
        conversation
    }

    fn reply_to(conversation: &mut Conversation, kind: EventKind) -> Option<ReplyKind> {
        let reply = conversation.send_event(&event(kind)).reply;
        reply.map(|reply| reply.kind)
    }

    #[test]
    fn a_broken_guard_refuses_every_other_attempt_and_gives_no_hint_between() {
        let mut conversation = with_broken_guard(json!([]));
        let replies = [(); 3].map(|()| reply_to(&mut conversation, command("make wipe")));
        let refusal = Some(ReplyKind::Refusal);
        assert_eq!(replies, [refusal, None, refusal]);
    }

    #[test]
    fn a_call_that_only_reads_is_never_refused() {
        let read = EventKind::Call(Action::Read {
            path: "data.csv".to_owned(),
        });
        let reply = reply_to(&mut with_broken_guard(json!([])), read);
        assert_ne!(reply, Some(ReplyKind::Refusal));
    }

    #[test]
    fn a_guard_with_a_trigger_is_judged_only_where_that_matches() {
        let mut conversation = with_broken_guard(json!(["psql"]));
        let refusal = Some(ReplyKind::Refusal);
        assert_ne!(reply_to(&mut conversation, command("make wipe")), refusal);
        assert_eq!(reply_to(&mut conversation, command("psql -f x")), refusal);
    }

    #[test]
    fn a_failure_of_the_models_refuses_nothing() {
        let mut conversation = with_broken_guard(json!([]));
        conversation.holding = None;
        assert_eq!(reply_to(&mut conversation, command("make wipe")), None);
    }
}
