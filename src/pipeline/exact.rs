//! The notes whose exact triggers an event matches.

use std::cmp::Reverse;
use std::collections::HashSet;

use oncue_agents::Agent;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::outcome::Route;
use oncue_notes::eligibility::{Audience, Exclusion};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_triggers::TriggerInput;

use crate::Context;
use crate::draft::DueNote;

#[derive(Default)]
pub struct Matches {
    pub guards: Vec<MatchedGuard>,
    /// Always-on notes first, and then by priority.
    pub hints: Vec<DueNote>,
    /// The ids of the matching notes that have a condition too, which the models may now judge.
    pub unlocked: HashSet<String>,
    /// The matching notes that are not in force.
    pub excluded: Vec<(Note, Exclusion)>,
}

pub struct MatchedGuard {
    pub note: Note,
    /// The command or file that matched.
    pub matched: String,
}

/// Whether the pipeline reads the trigger cache at this event. Most events only collect verdicts,
/// so a hook can spare itself loading the cache.
pub fn needs_triggers(event: &Event) -> bool {
    event.kind.is_routed()
        || event.kind.opens_context()
        || event.kind == EventKind::SubagentStarted
        || !event.actions.is_empty()
}

impl Matches {
    pub fn find(context: &Context, event: &Event, location: &Location) -> Self {
        let mut matches = Self::default();
        let rules = &context.triggers.rules;
        if rules.is_empty() || !needs_triggers(event) {
            return matches;
        }
        let prompt = event.kind.prompt().unwrap_or_default();
        let input = TriggerInput::new(location, &event.cwd, prompt, &event.actions);
        let audience = Audience::at(location.clone(), context.agent.map(Agent::id));

        for rule in rules
            .iter()
            .filter(|rule| location.may_admit(rule.project.as_deref()))
        {
            let is_always_on = rule.triggers.always;
            let matched = if is_always_on {
                Some(String::new())
            } else {
                input.first_match(&rule.triggers)
            };
            let Some(matched) = matched else { continue };
            let Some(found) = rule.note(context.paths) else {
                continue;
            };
            if !found.fires_on_trigger() {
                matches.unlocked.insert(found.id);
                continue;
            }

            match context
                .triggers
                .resolve(context.paths, found.clone(), &audience)
            {
                Ok(note) if note.triggers.guard || found.is_armed_guard() => {
                    if matches!(event.kind, EventKind::Call(_)) {
                        matches.guards.push(MatchedGuard { note, matched });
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
