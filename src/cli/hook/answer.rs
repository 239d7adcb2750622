//! Has the pipeline decide on one event, and carries the decision out: it prints the reply, and
//! writes the ledger and the journal.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use oncue_base::environment::Environment;
use oncue_base::settings::Settings;
use oncue_conversation::activity::HookReport;
use oncue_conversation::event::{ConversationId, Event, EventKind};
use oncue_conversation::journal::{EventId, EventReference, Journal, Line};
use oncue_conversation::ledger::{self, Change, Ledger};
use oncue_daemon::{Client, DaemonVerdicts};
use oncue_notes::history::{Happening, History};
use oncue_notes::project::Location;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_pipeline::{
    Context, Decision, ReplyKind, VerdictRequest, VerdictSource, Verdicts, as_warning, decide,
    needs_triggers,
};
use oncue_router::GuardQuery;

use super::following::Following;
use super::refreshing::Refreshing;
use super::{GRACE, HANDOVER, Hook, Mode};

/// In a store up to this size, a session's start looks at every note's file, and so finds edits
/// that no daemon was watching.
const MOST_NOTES_CHECKED_AT_START: usize = 20_000;

pub struct Answering<'a> {
    pub hook: Hook,
    pub environment: &'a Environment,
    pub settings: &'a Settings,
    pub event: &'a Event,
    pub started: Instant,
    pub deadline: Duration,
}

/// Asks the daemon each question at most once, however often the pipeline decides.
struct AskOnce<'a> {
    daemon: DaemonVerdicts<'a>,
    verdicts: Option<Verdicts>,
    broken_guards: Option<Verdicts>,
    holds_lesson: OnceCell<Option<bool>>,
    /// Why there are no verdicts.
    error: Option<anyhow::Error>,
}

impl Answering<'_> {
    /// With a `settings_error`, the models are not asked.
    pub fn answer(
        &self,
        settings_error: Option<anyhow::Error>,
        print: &dyn Fn(&str) -> Result<()>,
    ) -> Result<HookReport> {
        let (paths, event) = (&self.environment.paths, self.event);
        let following = self.follow_sources();
        let (triggers, refreshing) = self.trigger_cache();
        let registration = Vec::from_iter(std::env::args_os()).join(" ".as_ref());
        let context = Context {
            paths,
            settings: self.settings,
            triggers: &triggers,
            agent: Some(self.hook.agent),
            registration: &registration.to_string_lossy(),
        };

        // A routed event goes into the journal first, since the daemon adds its scores there.
        let journal = Journal::of(paths, event.conversation);
        let event_id = EventId::random();
        let event_line = || Line::Event(EventReference::new(event_id, self.hook.agent.id(), event));
        let is_journalled =
            event.kind.is_routed() && (triggers.has_conditions || !triggers.rules.is_empty());
        if is_journalled {
            journal.append(&[event_line()]);
        }

        let mut source = AskOnce::new(self.daemon_verdicts(event_id), settings_error);
        if source.error.is_none() {
            source.error = self.tell_daemon(&context).err();
        }
        let decision = self.decide_and_reply(&context, &mut source, print)?;

        let mut lines = Vec::new();
        if !is_journalled && decision.notes.iter().any(|note| note.judged_at.is_none()) {
            lines.push(event_line());
        }
        for decided in &decision.notes {
            lines.push(Line::of_outcome(
                decided.judged_at.unwrap_or(event_id),
                &decided.note.id,
                decided.outcome,
            ));
        }
        journal.append(&lines);
        for given in decision.given() {
            History::of(paths, &given.note.id).record(Happening::Fired);
        }

        // A user who has only exact triggers never starts a daemon, which would do this too.
        if event.kind == EventKind::Started {
            ledger::prune(paths);
        }
        let import_error = following.and_then(|work| work.finish(self.started + self.deadline));
        if let Some(refreshing) = refreshing {
            refreshing.wait(self.give_up_at());
        }
        let cache_error = triggers.is_incomplete.then(|| {
            anyhow!("the trigger cache was being made again, so some triggers were not tried")
        });
        Ok(HookReport {
            hints: decision.given().count(),
            is_late: decision.is_late,
            is_guard_late: decision.is_guard_late,
            is_over_budget: decision.is_over_budget,
            error: decision
                .error
                .or(source.error)
                .or(import_error)
                .or(cache_error),
        })
    }

    /// The ledger is locked only after the wait for verdicts, so that parallel hooks wait together.
    /// If one of them has changed it meanwhile, the pipeline decides again on the new state.
    fn decide_and_reply(
        &self,
        context: &Context,
        source: &mut AskOnce,
        print: &dyn Fn(&str) -> Result<()>,
    ) -> Result<Decision> {
        let ledger = Ledger::of(context.paths, self.event.conversation);
        let state = ledger.read();
        let mut decision = decide(context, self.event, &state, source);
        if decision.changes.is_empty() {
            return Ok(decision);
        }

        let (locked, disk_error) = match ledger.lock() {
            Ok(locked) => (locked, None),
            Err(error) if !decision.changes.iter().any(Change::is_for_guards) => return Err(error),
            Err(error) => match ledger.lock_spare() {
                Ok(spare) => (spare, Some(error)),
                Err(_) => return self.warn_unrecorded(&decision, print).and(Err(error)),
            },
        };
        if locked.state != state {
            decision = decide(context, self.event, &locked.state, source);
        }
        if let Some(reply) = &decision.reply {
            print(&reply.for_agent(self.hook.agent, self.event))?;
        }
        decision.error = locked.record(&decision.changes).err().or(disk_error);
        Ok(decision)
    }

    /// Gives a refusal that no disk can record as a warning, so that the agent is not locked out.
    fn warn_unrecorded(
        &self,
        decision: &Decision,
        print: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()> {
        match &decision.reply {
            Some(reply) if reply.kind == ReplyKind::Refusal => {
                print(&as_warning(reply, self.event).for_agent(self.hook.agent, self.event))
            }
            _ => Ok(()),
        }
    }

    /// At a session's start, the search for new rule files may take a quarter of the hook's time.
    /// The reply waits for the imports until a third has passed, and they may go on after it.
    fn follow_sources(&self) -> Option<Following> {
        let paths = &self.environment.paths;
        if self.event.kind != EventKind::Started || !paths.notes().exists() {
            return None;
        }

        let time = self.deadline.max(HANDOVER);
        let location = Location::of(&self.event.cwd);
        let mut following = Following::start(paths, location, self.started + time / 4);
        following.wait(self.started + time / 3);
        Some(following)
    }

    /// Bringing a stale cache up to date may take half of the hook's time. The next hook goes on.
    /// If it overruns, the hook makes do with the guards, and also returns the unfinished work.
    fn trigger_cache(&self) -> (TriggerCache, Option<Refreshing>) {
        let paths = &self.environment.paths;
        let has_output = !self.event.kind.results().is_empty();
        let is_needed =
            needs_triggers(self.event) || (has_output && TriggerCache::may_have_outputs(paths));
        if !is_needed {
            return (TriggerCache::default(), None);
        }

        let is_trusted = |cache: &TriggerCache| {
            self.event.kind != EventKind::Started || cache.notes > MOST_NOTES_CHECKED_AT_START
        };
        let fresh = match TriggerCache::if_fresh(paths) {
            Some(cache) if is_trusted(&cache) => return (cache, None),
            other => other,
        };

        let time = self.deadline.max(HANDOVER);
        let refreshing = Refreshing::start(paths, self.started + time / 2);
        match refreshing.wait(self.started + time * 2 / 3) {
            Some(cache) => (cache, None),
            None => (
                fresh.unwrap_or_else(|| TriggerCache::of_guards(paths)),
                Some(refreshing),
            ),
        }
    }

    /// A session's start gets the models loaded, and a compaction ends any late verdicts.
    fn tell_daemon(&self, context: &Context) -> Result<()> {
        let client = Client::new(self.environment);
        match self.event.kind {
            EventKind::Started if context.has_conditions() => client.warm_up(self.give_up_at()),
            EventKind::Compacted => client.reset(self.event.conversation, self.give_up_at()),
            _ => Ok(()),
        }
    }

    fn daemon_verdicts(&self, event_id: EventId) -> DaemonVerdicts<'_> {
        let collects = self.hook.mode == Mode::Wait && self.event.takes_context;
        DaemonVerdicts::for_hook(
            Client::new(self.environment),
            event_id,
            self.started + self.deadline,
            collects,
            self.give_up_at(),
        )
    }

    fn give_up_at(&self) -> Instant {
        self.started + self.deadline.max(HANDOVER) + GRACE
    }
}

impl<'a> AskOnce<'a> {
    fn new(daemon: DaemonVerdicts<'a>, error: Option<anyhow::Error>) -> Self {
        Self {
            daemon,
            verdicts: None,
            broken_guards: None,
            holds_lesson: OnceCell::new(),
            error,
        }
    }
}

impl VerdictSource for AskOnce<'_> {
    fn broken_guards(
        &mut self,
        conversation: ConversationId,
        call: GuardQuery,
    ) -> Result<Verdicts> {
        if self.broken_guards.is_none() && self.error.is_none() {
            match self.daemon.broken_guards(conversation, call) {
                Ok(verdicts) => self.broken_guards = Some(verdicts),
                Err(error) => self.error = Some(error),
            }
        }
        let unanswered = || Verdicts {
            is_late: true,
            ..Verdicts::default()
        };
        Ok(self.broken_guards.clone().unwrap_or_else(unanswered))
    }

    fn holds_lesson(&mut self, prompt: &str) -> Option<bool> {
        if self.error.is_some() {
            return None;
        }
        let ask = || self.daemon.holds_lesson(prompt);
        *self.holds_lesson.get_or_init(ask)
    }

    /// An error is kept for the hook's report, and counts here as no verdicts.
    fn verdicts(&mut self, request: VerdictRequest) -> Result<Verdicts> {
        if self.verdicts.is_none() && self.error.is_none() {
            match self.daemon.verdicts(request) {
                Ok(verdicts) => self.verdicts = Some(verdicts),
                Err(error) => self.error = Some(error),
            }
        }
        let none = || Verdicts {
            is_settled: true,
            ..Verdicts::default()
        };
        Ok(self.verdicts.clone().unwrap_or_else(none))
    }
}
