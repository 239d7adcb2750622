//! When a note that repeats may come again.
//!
//! The conversation lets go of such a note once ten events have passed since it was given, and the
//! note did not apply at the last of them. It is then as if it had never been given. The events
//! that count are prompts and tool calls, and the hooks that follow a call belong to its event.

use std::collections::HashSet;

use oncue_base::text::fingerprint;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::ledger::{Change, ConversationState, Mark, RepeatMark};
use oncue_notes::note::TextKey;
use oncue_notes::trigger_cache::{Repeating, Rule};

use crate::Context;
use crate::draft::Draft;

/// A note comes again no sooner than so many events after it was given.
pub const SHORTEST_GAP: u8 = 10;

/// Moves the held notes that repeat on by one event, if this hook begins one.
pub fn count_event(context: &Context, event: &Event, draft: &mut Draft) {
    if !matches!(event.kind, EventKind::Prompt(_) | EventKind::Call(_)) {
        if !event.kind.results().is_empty() {
            record(RepeatMark::OutputSeen, draft);
        }
        return;
    }

    let before = draft.state_before_reply();
    let rules = context.triggers.rules.iter();
    let repeating: Vec<_> = rules
        .filter_map(|rule| Some((rule, rule.repeating?)))
        .collect();
    let is_held = |(_, note): &(&Rule, Repeating)| before.has(&Mark::Said(note.key));
    if !repeating.iter().any(is_held) && !before.has(&Mark::Repeat(RepeatMark::Counting)) {
        return;
    }

    let before = before.clone();
    if !claim_attempt(context, event, draft) {
        return;
    }

    let mut is_counting = false;
    for (rule, note) in repeating {
        is_counting |= count_for(rule, note, &before, draft);
    }

    set(RepeatMark::Counting, is_counting, draft);
    set(RepeatMark::VerdictsSeen, false, draft);
    // A prompt has no output to wait for.
    let is_prompt = matches!(event.kind, EventKind::Prompt(_));
    set(RepeatMark::OutputSeen, is_counting && is_prompt, draft);
}

/// Returns false if another registration of the hook has counted this attempt at a call.
fn claim_attempt(context: &Context, event: &Event, draft: &mut Draft) -> bool {
    if event.attempt_id.is_empty() {
        return true;
    }
    let by_any = RepeatMark::Counted(fingerprint(&[&event.attempt_id]));
    let by_this = RepeatMark::Counted(fingerprint(&[
        &event.attempt_id,
        "by",
        context.registration,
    ]));

    let has = |mark| draft.state_before_reply().has(&Mark::Repeat(mark));
    if has(by_any) && !has(by_this) {
        return false;
    }
    set(by_any, true, draft);
    set(by_this, true, draft);
    true
}

/// Returns whether the conversation goes on holding the note.
fn count_for(rule: &Rule, note: Repeating, before: &ConversationState, draft: &mut Draft) -> bool {
    let key = note.key;
    let old_age = age_of(key, before);
    let age = SHORTEST_GAP.min(old_age + 1);
    let is_let_go = age == SHORTEST_GAP && did_not_apply(rule, note, before);
    let is_held = before.has(&Mark::Said(key)) && !is_let_go;

    if !is_held || age != old_age {
        set(RepeatMark::Age(key, old_age), false, draft);
    }
    set(RepeatMark::Age(key, age), is_held, draft);
    set(RepeatMark::StillApplies(key), false, draft);
    if is_let_go {
        draft.change(Change::Remove(Mark::Said(key)));
    }
    is_held
}

/// Whether the note is known not to have applied at the event that has just ended. That is not
/// known of a call whose output or verdicts are still to come, as one of several parallel calls.
fn did_not_apply(rule: &Rule, note: Repeating, state: &ConversationState) -> bool {
    let has = |mark| state.has(&Mark::Repeat(mark));
    !has(RepeatMark::StillApplies(note.key))
        && (has(RepeatMark::OutputSeen) || rule.triggers.outputs.is_empty())
        && (has(RepeatMark::VerdictsSeen) || !note.has_condition)
}

/// The held notes that the models must judge all the same, since the next event may let go of them.
pub fn watched(context: &Context, state: &ConversationState) -> HashSet<TextKey> {
    if !state.has(&Mark::Repeat(RepeatMark::Counting)) {
        return HashSet::new();
    }
    let repeating = context
        .triggers
        .rules
        .iter()
        .filter_map(|rule| rule.repeating);
    repeating
        .filter(|note| note.has_condition && age_of(note.key, state) + 1 >= SHORTEST_GAP)
        .map(|note| note.key)
        .collect()
}

/// Records a fact about the present event, if any note is being counted for.
pub fn record(mark: RepeatMark, draft: &mut Draft) {
    let counting = Mark::Repeat(RepeatMark::Counting);
    if draft.state_before_reply().has(&counting) {
        set(mark, true, draft);
    }
}

/// How many events have begun since the note was given, up to the shortest gap.
fn age_of(key: TextKey, state: &ConversationState) -> u8 {
    let is_marked = |age: &u8| state.has(&Mark::Repeat(RepeatMark::Age(key, *age)));
    (1..=SHORTEST_GAP).find(is_marked).unwrap_or(0)
}

fn set(mark: RepeatMark, is_so: bool, draft: &mut Draft) {
    let mark = Mark::Repeat(mark);
    if draft.state_before_reply().has(&mark) != is_so {
        draft.change(if is_so {
            Change::Add(mark)
        } else {
            Change::Remove(mark)
        });
    }
}
