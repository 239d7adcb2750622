//! The pipeline: from one event and a conversation's state to one decision.
//!
//! The hook, `retrieve`, `replay`, `eval`, `demo` and `bench` all call [`decide`]. It prints and
//! writes nothing: the [`Decision`] holds the reply, the changes to the conversation's state, and
//! what became of each note. The caller carries it out.

mod branch;
mod decision;
mod draft;
mod exact;
pub mod explain;
mod judged_guards;
pub mod nudge;
mod opening;
mod phrases;
pub mod recall;
mod refusal;
mod repeat;
mod seen;
pub mod simulation;
mod verdicts;

use anyhow::Result;
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::event::{Event, EventKind, History};
use oncue_conversation::ledger::{Change, ConversationState, Mark, RepeatMark};
use oncue_conversation::moment::{Moment, Workplace, stands_alone};
use oncue_conversation::outcome::{Obstacle, Route};
use oncue_notes::eligibility::Exclusion;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_router::Query;

pub use decision::{Decision, NoteDecision, Reply, ReplyKind};
pub use exact::needs_triggers;
pub use refusal::as_warning;
pub use seen::SAVED_PREFIX;
pub use verdicts::{Hint, Step, VerdictRequest, VerdictSource, Verdicts};

use draft::{Draft, DueNote};
use exact::Matches;
use refusal::Attempt;

/// What a decision depends on, beside the event and the conversation.
pub struct Context<'a> {
    pub paths: &'a Paths,
    pub settings: &'a Settings,
    pub triggers: &'a TriggerCache,
    /// Who gets the reply. Without an agent, a reply may have any size.
    pub agent: Option<Agent>,
    /// Tells apart two registrations of the hook, which both see each call.
    pub registration: &'a str,
}

pub fn decide(
    context: &Context,
    event: &Event,
    state: &ConversationState,
    source: &mut dyn VerdictSource,
) -> Decision {
    let location = event.location().recognised(context.paths);
    let mut draft = Draft::new(context, event, &location, state.clone());
    if event.kind == EventKind::Ignored {
        return draft.into_hints();
    }
    update_state(context, event, &mut draft);
    repeat::count_event(context, event, &mut draft);
    let missed_at_prompt = branch::update_state(context, event, &location, &mut draft);
    if let EventKind::TurnEnd(_) = event.kind {
        return decide_turn_end(context, event, &location, draft, source);
    }

    // Exact triggers come first, because a guard ends the event.
    let matches = Matches::find(context, event, &location, draft.state_before_reply());
    for (note, exclusion) in matches.excluded {
        draft.withhold(
            DueNote::exact(note, Route::Trigger),
            Obstacle::NotInForce(exclusion),
        );
    }
    if let Some(attempt) = Attempt::of(context, event) {
        let mut guards = matches.guards;
        if guards.is_empty() && !attempt.is_retry(draft.state_before_reply()) {
            let unlocked = &matches.unlocked;
            guards =
                judged_guards::broken_by(context, event, &location, unlocked, source, &mut draft);
        }
        if attempt.meet(guards, &mut draft) {
            for due in matches.hints {
                draft.withhold(due, Obstacle::CallRefused);
            }
            return refusal::decision(draft);
        }
    }
    for change in matches.changes {
        draft.change(change);
    }
    for due in matches.hints.into_iter().chain(missed_at_prompt) {
        draft.add_note(due);
    }

    let opening = opening::remark(context, event, &location, &mut draft);

    if let Some(mut request) =
        verdict_request(context, event, &location, draft.state_before_reply())
    {
        if let Some(query) = &mut request.query {
            query.unlocked = matches.unlocked;
        }
        add_judged_notes(
            source.verdicts(request),
            context,
            event,
            &location,
            &mut draft,
        );
    }

    // The notes come first, so that no verdict waits for the nudge.
    let nudge = nudge::remark(context, event, &mut draft, source);
    for remark in opening.into_iter().chain(nudge) {
        draft.add_remark(remark);
    }
    draft.into_hints()
}

/// Any text here makes the agent go on, so only `at_end` notes are given, and once in a turn.
fn decide_turn_end(
    context: &Context,
    event: &Event,
    location: &Location,
    mut draft: Draft,
    source: &mut dyn VerdictSource,
) -> Decision {
    let state = draft.state_before_reply();
    if context.triggers.has_at_end(location)
        && !state.has(&Mark::TurnProlonged)
        && let Some(request) = verdict_request(context, event, location, state)
    {
        add_judged_notes(
            source.verdicts(request),
            context,
            event,
            location,
            &mut draft,
        );
    }
    draft.into_continuation()
}

/// A compaction empties the conversation, and a note that the agent writes or opens is in it.
fn update_state(context: &Context, event: &Event, draft: &mut Draft) {
    if event.kind == EventKind::Compacted {
        draft.change(Change::Clear);
    }
    if let Some(mark) = event.compaction.map(Mark::Compaction)
        && !draft.state_before_reply().has(&mark)
    {
        draft.change(Change::Clear);
        draft.change(Change::Add(mark));
    }
    if let EventKind::Prompt(_) = event.kind {
        draft.change(Change::Remove(Mark::TurnProlonged));
    }
    for key in seen::notes_seen(context.paths, &event.kind) {
        draft.change(Change::Add(Mark::Said(key)));
    }
}

/// What to ask of the models. None at an event before which no verdict can be waiting.
fn verdict_request(
    context: &Context,
    event: &Event,
    location: &Location,
    state: &ConversationState,
) -> Option<VerdictRequest> {
    let step = match &event.kind {
        EventKind::Started | EventKind::Compacted | EventKind::SubagentStarted => return None,
        EventKind::Call(_) => Step::Call,
        kind if kind.prompt().is_some_and(stands_alone) => Step::NewTopic,
        _ => Step::Other,
    };
    let is_routed = event.kind.is_routed() && context.has_conditions();
    let moment = if is_routed {
        moment_of(context.paths, context.agent, event)
    } else {
        None
    };
    // A watched note is not given, so it must take no other note's place.
    let watched = repeat::watched(context, state);
    let query = moment.map(|moment| Query {
        max_hints: context.settings.max_hints + watched.len(),
        watched,
        agent: context.agent.map(Agent::id),
        held: state.keys().clone(),
        ..Query::new(moment, location.clone(), context.settings)
    });
    Some(VerdictRequest {
        conversation: event.conversation,
        step,
        query,
        held: state.keys().clone(),
    })
}

fn add_judged_notes(
    verdicts: Result<Verdicts>,
    context: &Context,
    event: &Event,
    location: &Location,
    draft: &mut Draft,
) {
    let verdicts = match verdicts {
        Ok(verdicts) => verdicts,
        Err(error) => return draft.set_error(error),
    };
    draft.set_late(verdicts.is_late);
    if verdicts.is_settled {
        repeat::record(RepeatMark::VerdictsSeen, draft);
    }

    let most_notes = draft.notes_given() + context.settings.max_hints;
    for due in verdicts.hints.into_iter().map(DueNote::judged) {
        // The agent may have changed folders since a late verdict's event.
        if !location.admits(&due.note) {
            draft.withhold(due, Obstacle::NotInForce(Exclusion::OtherProject));
        } else if due.note.at_end != matches!(event.kind, EventKind::TurnEnd(_)) {
            draft.withhold(due, Obstacle::WrongEvent);
        } else if draft.notes_given() >= most_notes {
            draft.withhold(due, Obstacle::TooManyHints);
        } else {
            draft.add_note(due);
        }
    }
}

/// What the models read of an event. None if there is nothing to route.
pub fn moment_of(paths: &Paths, agent: Option<Agent>, event: &Event) -> Option<Moment> {
    let read;
    let turns = match &event.history {
        History::Moment(moment) => return Some(Moment::clone(moment)),
        History::Turns { all, before } => &all[..*before],
        History::Transcript { path, length } => {
            read = agent
                .map(|agent| agent.history(path, *length))
                .unwrap_or_default();
            &read
        }
        History::None => &[],
    };
    let project = event.location().name();
    let notes_folder = paths.notes();
    let workplace = Workplace {
        cwd: &event.cwd,
        project: &project,
        notes_folder: Some(&notes_folder),
    };

    let mut moment = Moment::new(&event.kind, turns, &workplace)?;
    // A search has named its file already.
    if let [first, others @ ..] = event.actions.as_slice()
        && !first.searches_code()
    {
        moment.add_other_files(others, &event.cwd);
    }
    Some(moment)
}

impl Context<'_> {
    /// Whether any note needs the models. If none does, no daemon is worth its memory.
    pub fn has_conditions(&self) -> bool {
        self.triggers.has_conditions && !Store::new(self.paths).is_empty()
    }
}

#[cfg(test)]
mod tests;
