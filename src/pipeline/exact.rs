//! The notes whose exact triggers an event matches.

use std::cmp::Reverse;
use std::collections::HashSet;

use oncue_agents::Agent;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::ledger::{Change, ConversationState, Mark};
use oncue_conversation::outcome::Route;
use oncue_notes::eligibility::{Audience, Exclusion};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::trigger_cache::Rule;
use oncue_triggers::{PatternInput, TriggerInput};

use crate::Context;
use crate::draft::DueNote;
use crate::refusal::Attempt;

/// A refusal gives no other note, and must not wait for them. Unless the call is large, so many
/// are still tried, so that the journal can say why they were left out.
const MOST_RULES_BESIDE_A_REFUSAL: usize = 200;

#[derive(Default)]
pub struct Matches {
    pub guards: Vec<DueNote>,
    /// Always-on notes first, and then by priority.
    pub hints: Vec<DueNote>,
    /// The ids of the matching notes that have a condition too, which the models may now judge.
    pub unlocked: HashSet<String>,
    /// The matching notes that are not in force.
    pub excluded: Vec<(Note, Exclusion)>,
    /// What the ledger must record of the matches that are put off, unless the call is refused.
    pub changes: Vec<Change>,
}

/// Whether the pipeline reads the trigger cache at this event. Most events only collect verdicts,
/// so a hook can spare itself loading the cache, unless a note has a pattern for outputs.
pub fn needs_triggers(event: &Event) -> bool {
    event.kind.is_routed()
        || event.kind.opens_context()
        || event.kind == EventKind::SubagentStarted
        || !event.actions.is_empty()
}

impl Matches {
    pub fn find(
        context: &Context,
        event: &Event,
        location: &Location,
        state: &ConversationState,
    ) -> Self {
        let mut matches = Self::default();
        let rules = &context.triggers.rules;
        let has_only_output = !needs_triggers(event);
        if rules.is_empty() || (has_only_output && event.kind.results().is_empty()) {
            return matches;
        }
        let prompt = event.kind.prompt().unwrap_or_default();
        let input = TriggerInput::new(location, &event.cwd, prompt, &event.actions)
            .with_home(context.paths);
        let tool_names = context.agent.unwrap_or_default().tool_names(event);
        let patterns = PatternInput::new(location, event, tool_names).with_home(context.paths);
        let audience_here = Audience::at(location.clone(), context.agent.map(Agent::id));
        let is_retry = Attempt::of(context, event).is_some_and(|attempt| attempt.is_retry(state));

        let (guards, others): (Vec<_>, Vec<_>) = rules.iter().partition(|rule| rule.triggers.guard);
        let mut tried_at_refusal = guards.len();
        if !input.is_large() {
            tried_at_refusal += MOST_RULES_BESIDE_A_REFUSAL;
        }
        for (number, rule) in guards.iter().chain(&others).enumerate() {
            let will_refuse = !matches.guards.is_empty() && !is_retry;
            if will_refuse && number >= tried_at_refusal {
                break;
            }
            if has_only_output && rule.triggers.outputs.is_empty() {
                continue;
            }

            let applies_here = location.may_admit(rule.project.as_deref());
            // A conversation that is played in another project leaves its own notes behind.
            if !applies_here && event.played_at.is_some() {
                continue;
            }
            let is_always_on = applies_here && rule.triggers.always;
            let project = rule.project.as_deref();
            let pattern_match = if !rule.triggers.has_patterns() {
                None
            } else if !state.has(&put_off(rule)) {
                patterns.find(&rule.triggers, project)
            } else if applies_here {
                Some(location.clone())
            } else {
                project.map(|project| Location::find(context.paths, project))
            };
            let has_pattern_match = pattern_match.is_some();
            let applies_at = if is_always_on {
                Some(location.clone())
            } else {
                pattern_match.or_else(|| input.find(&rule.triggers, project))
            };
            let Some(applies_at) = applies_at else {
                continue;
            };
            let Some(found) = rule.note(context.paths) else {
                continue;
            };
            if has_pattern_match {
                matches.changes.push(put_off_or_use(rule, &found, event));
            }
            if !found.fires_on_trigger() {
                matches.unlocked.insert(found.id);
                continue;
            }

            // An agent has not loaded the files of a project that it reaches into from outside.
            let audience = if applies_here {
                &audience_here
            } else {
                &Audience::at(applies_at, None)
            };
            match context
                .triggers
                .resolve(context.paths, found.clone(), audience)
            {
                Ok(note) if note.triggers.guard || found.is_armed_guard() => {
                    if matches!(event.kind, EventKind::Call(_)) {
                        matches.guards.push(DueNote::exact(note, Route::Guard));
                    }
                }
                Ok(note) if note.triggers.always => {
                    matches.hints.push(DueNote::exact(note, Route::AlwaysOn))
                }
                // The correction of an always-on note need not be always on.
                _ if is_always_on => {}
                Ok(note) => matches.hints.push(DueNote::exact(note, Route::Trigger)),
                Err(exclusion) => matches.excluded.push((found, exclusion)),
            }
        }

        matches.hints.sort_by_key(|DueNote { note, .. }| {
            (
                !note.triggers.always,
                Reverse(note.metadata.priority),
                note.created,
            )
        });
        matches
    }
}

/// An output is gone by the next event, and so is the text that a write replaces. So a pattern's
/// match is kept until an event can use it: one that takes text, or one that the models judge.
fn put_off_or_use(rule: &Rule, note: &Note, event: &Event) -> Change {
    let is_used = if note.fires_on_trigger() {
        event.takes_context || note.triggers.guard
    } else {
        event.kind.is_routed()
    };
    if is_used {
        Change::Remove(put_off(rule))
    } else {
        Change::Add(put_off(rule))
    }
}

fn put_off(rule: &Rule) -> Mark {
    Mark::MatchPutOff(rule.file().to_owned())
}
