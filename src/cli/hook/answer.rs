//! Takes one event through the layers: guards, always-on notes, exact triggers, the models, and the nudge.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::reply::{Reply, print};
use super::{GRACE, HANDOVER, Hook, guard, nudge, opening, seen};
use oncue_agents::{Event, Kind, PROBE_ANSWER};
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::ledger::Ledger;
use oncue_conversation::moment::{Cue, Moment, stands_alone};
use oncue_daemon::journal::{Journal, Line, Reference};
use oncue_daemon::{Client, RouteRequest, Step, Verdicts};
use oncue_notes::eligibility::Gate;
use oncue_notes::note::{Key, Note};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_operations::activity::Outcome;
use oncue_triggers::TriggerInput;

/// In a store up to this size, a session's start looks at every file's stamp, and so finds edits that nobody watched.
const CHECKED_AT_START: usize = 20_000;

pub struct Answer<'a> {
    hook: Hook,
    paths: &'a Paths,
    config: &'a Settings,
    event: &'a Event,
    ledger: Ledger,
    started: Instant,
    deadline: Duration,
}

/// The notes whose triggers an event meets.
#[derive(Default)]
struct Matches {
    /// Each with the command or file that met it.
    guards: Vec<(Note, String)>,
    /// Always-on notes first.
    hints: Vec<Note>,
    /// The ids of those that have a condition too, which the models may now judge.
    unlocked: HashSet<String>,
}

impl<'a> Answer<'a> {
    pub fn new(
        hook: Hook,
        paths: &'a Paths,
        config: &'a Settings,
        event: &'a Event,
        started: Instant,
        deadline: Duration,
    ) -> Self {
        Self {
            hook,
            paths,
            config,
            event,
            ledger: Ledger::of(paths, event.conversation),
            started,
            deadline,
        }
    }

    pub fn give(self, bad_settings: Option<anyhow::Error>) -> Result<Outcome> {
        let (event, agent) = (self.event, self.hook.agent);
        if event.is_probe {
            print(&agent.reply(
                event,
                &format!("{PROBE_ANSWER}{}", self.paths.home.display()),
                None,
            ))?;
            return Ok(Outcome {
                is_probe: true,
                has_printed: true,
                ..Outcome::default()
            });
        }
        match event.kind {
            Kind::Ignored => return Ok(Outcome::default()),
            Kind::Compacted => self.ledger.clear()?,
            _ => {}
        }
        if let Some(compaction) = event.compaction {
            self.ledger.clear_once(Key(compaction))?;
        }
        let seen = seen::notes_seen(self.paths, event);
        if !seen.is_empty() {
            self.ledger.reserve()?.confirm(&seen, 0)?;
        }
        let refusal = if let Kind::Results(results) = &event.kind {
            oncue_agents::refusal(results)
        } else {
            None
        };
        let cue = if let Kind::Cue(cue) = &event.kind {
            Some(cue.clone())
        } else {
            refusal.map(Cue::Prompt)
        };
        let is_opening = matches!(event.kind, Kind::Started | Kind::Compacted);
        // Most events only collect verdicts, and need no triggers.
        let has_occasion = cue.is_some()
            || !event.actions.is_empty()
            || is_opening
            || event.kind == Kind::SubagentStarted;
        let (place, compiled) = (
            Location::of(&event.cwd),
            if has_occasion {
                self.compiled()
            } else {
                TriggerCache::default()
            },
        );
        let matches = self.matches(&compiled, &place, cue.as_ref());

        let is_news = cue.is_some() || !matches.hints.is_empty();
        let (journal, id) = (
            Journal::of(self.paths, event.conversation),
            fastrand::u64(1..),
        );
        if is_news && (compiled.has_conditions || !compiled.rules.is_empty()) {
            let reference = Reference::new(
                id,
                agent,
                &event.cwd,
                event.transcript.as_deref(),
                cue.as_ref(),
                is_opening,
            );
            journal.append(&Line::Event(reference));
        }

        let mut reply = Reply::new(agent, place.clone(), self.config);
        if guard::refuses(&self.ledger, &matches.guards, &mut reply, event)? {
            journal.append(&Line::Given {
                event: id,
                notes: reply.ids.clone(),
            });
            return Ok(Outcome {
                hints: reply.notes(),
                has_printed: true,
                ..Outcome::default()
            });
        }
        let nudge = nudge::due(self.config.nudge, &self.ledger, event, cue.as_ref());
        let opening = (has_occasion && self.config.opening && opening::is_due(&self.ledger, event))
            .then(|| opening::lines(self.paths, &place, &compiled));
        let verdicts = match bad_settings {
            Some(error) => Err(error),
            None => self.consult(
                cue,
                &compiled,
                RouteRequest {
                    event: Some(id),
                    place,
                    unlocked: matches.unlocked,
                    ..RouteRequest::default()
                },
            ),
        };
        let mut outcome = Outcome {
            is_late: verdicts.as_ref().is_ok_and(|verdicts| verdicts.is_late),
            ..Outcome::default()
        };
        let judged = verdicts
            .map_err(|error| outcome.error = Some(error))
            .unwrap_or_default()
            .hints;
        let is_empty =
            matches.hints.is_empty() && judged.is_empty() && opening.is_none() && nudge.is_none();
        if is_empty || !event.takes_context {
            return Ok(outcome);
        }

        let mut reservation = self.ledger.reserve()?;
        reply.continue_from(&reservation, self.config.budget);
        matches.hints.iter().for_each(|note| reply.add_note(note));
        let most = reply.notes() + self.config.max_hints;
        for hint in &judged {
            if reply.notes() < most {
                reply.add_note(&hint.note);
            }
        }
        opening
            .into_iter()
            .chain(nudge)
            .for_each(|remark| reply.add_remark(remark));
        (outcome.hints, outcome.is_over_budget) = (reply.notes(), reply.is_over_budget);
        if let Some(text) = reply.text() {
            reservation.check_space()?;
            print(&agent.reply(event, &text, reply.shown().as_deref()))?;
            outcome.has_printed = true;
            for note in &reply.ids {
                let judged_at = judged
                    .iter()
                    .find(|hint| hint.note.id == *note)
                    .and_then(|hint| hint.event);
                journal.append(&Line::Given {
                    event: judged_at.unwrap_or(id),
                    notes: vec![note.clone()],
                });
            }
            outcome.error = reservation
                .confirm(&reply.keys, agent.size(&text))
                .err()
                .or(outcome.error);
        }
        Ok(outcome)
    }

    fn compiled(&self) -> TriggerCache {
        let until = Some(self.started + self.deadline.max(HANDOVER) / 2);
        let compiled = TriggerCache::load(self.paths, until);
        if self.event.kind == Kind::Started && compiled.notes <= CHECKED_AT_START {
            return TriggerCache::refresh(self.paths, until);
        }
        compiled
    }

    fn matches(&self, compiled: &TriggerCache, place: &Location, cue: Option<&Cue>) -> Matches {
        let mut matches = Matches::default();
        if compiled.rules.is_empty() {
            return matches;
        }
        let prompt = if let Some(Cue::Prompt(prompt)) = cue {
            prompt.as_str()
        } else {
            ""
        };
        let occasion = TriggerInput::new(place, &self.event.cwd, prompt, &self.event.actions);
        let gate = Gate::new(place.clone(), Some(self.hook.agent.name().to_owned()));
        for rule in compiled
            .rules
            .iter()
            .filter(|rule| place.is_in(rule.project.as_deref()))
        {
            let met = if rule.triggers.always {
                Some(String::new())
            } else {
                occasion.meets(&rule.triggers)
            };
            let Some((note, met)) = met.and_then(|met| Some((rule.note(self.paths)?, met))) else {
                continue;
            };
            if !note.when.is_empty() {
                matches.unlocked.insert(note.id);
                continue;
            }
            match compiled.resolve(self.paths, note, &gate) {
                Some(note) if note.triggers.guard => matches
                    .guards
                    .extend(matches!(cue, Some(Cue::Call(_))).then_some((note, met))),
                // The correction of an always-on note need not be always on.
                note => matches
                    .hints
                    .extend(note.filter(|note| note.triggers.always || !rule.triggers.always)),
            }
        }
        matches.hints.sort_by_key(|note| {
            (
                !note.triggers.always,
                std::cmp::Reverse(note.metadata.priority),
                note.created,
            )
        });
        matches
    }

    /// Tells the daemon of the event, and returns the conversation's verdicts.
    fn consult(
        &self,
        cue: Option<Cue>,
        compiled: &TriggerCache,
        visit: RouteRequest,
    ) -> Result<Verdicts> {
        let (event, client) = (self.event, Client::new(self.paths));
        let until = self.started + self.deadline.max(HANDOVER) + GRACE;
        // With nothing to judge, no daemon is worth its memory.
        let is_worth_a_daemon = || compiled.has_conditions && !Store::new(self.paths).is_empty();
        match event.kind {
            // A visit with no business gets the models loaded before the first prompt.
            Kind::Started if is_worth_a_daemon() => {
                return client.visit(RouteRequest::default(), until);
            }
            Kind::Compacted if client.is_running() => client.reset(event.conversation, until)?,
            _ => {}
        }
        if matches!(
            event.kind,
            Kind::Started | Kind::Compacted | Kind::SubagentStarted
        ) {
            return Ok(Verdicts::default());
        }
        let agent = Some(self.hook.agent.name().to_owned());
        let mut visit = RouteRequest {
            conversation: event.conversation,
            delivered: self.ledger.keys(),
            agent,
            ..visit
        };
        if let Some(cue) = cue.filter(|_| is_worth_a_daemon()) {
            visit.step = match &cue {
                Cue::Prompt(prompt) if stands_alone(prompt) => Step::NewTopic,
                Cue::Call(_) => Step::Call,
                _ => Step::Other,
            };
            let transcript = event
                .transcript
                .as_deref()
                .filter(|_| visit.step != Step::NewTopic);
            let history = transcript
                .map(|path| self.hook.agent.history(path, u64::MAX))
                .unwrap_or_default();
            visit.moment = Moment::new(&cue, &history, &event.cwd, &visit.place.name());
        }
        if visit.moment.is_none() && !client.is_running() {
            return Ok(Verdicts::default());
        }
        let waits = !self.hook.submit && event.takes_context;
        visit.wait_ms = waits.then(|| {
            self.deadline
                .saturating_sub(self.started.elapsed())
                .as_millis() as u64
        });
        client.visit(visit, until)
    }
}
