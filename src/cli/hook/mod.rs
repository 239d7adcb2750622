//! The hook: one event in, at most one reply out, within a deadline. It loads no model.
//!
//! This file keeps the hook from ever failing or stalling the agent. `answer` does the work.

mod answer;
mod following;
mod refreshing;

use std::io::Read;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use oncue_agents::{Agent, PROBE_ANSWER};
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_conversation::activity::HookReport;
use oncue_conversation::event::{Event, EventKind};

use crate::output;
use answer::Answering;

const MAX_EVENT_BYTES: u64 = 64 << 20;
/// Even a hook that may not wait for a verdict needs this long to hand its event to a new daemon.
const HANDOVER: Duration = Duration::from_millis(300);
/// After the deadline, the daemon's response gets this long to arrive, and the reply as long again
/// to be printed.
const GRACE: Duration = Duration::from_millis(75);

/// Where the worker panicked. The message is not kept, since it can quote the conversation.
static PANIC_LOCATION: OnceLock<String> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Hook {
    pub agent: Agent,
    pub mode: Mode,
    /// The name to assume for an event that has none.
    pub default_event: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Wait for the models' verdicts, up to the deadline.
    Wait,
    /// Only queue the event, for a later hook to collect. At a session's start, say nothing yet.
    Submit,
}

/// What the worker tells the thread that watches the clock.
enum Progress {
    /// The deadline, as far as it is known yet.
    Deadline(Duration),
    Printed,
    /// A probe from `doctor` has no report.
    Done(Option<HookReport>),
}

impl Hook {
    /// Answers the event on stdin, and returns whether it printed a reply.
    ///
    /// The work runs on a thread, which is left behind if stdin, a lock or the disk should hang.
    pub fn run(self, environment: &Environment) -> bool {
        let started = Instant::now();
        std::panic::set_hook(Box::new(|panic| {
            PANIC_LOCATION.get_or_init(|| {
                panic
                    .location()
                    .map(ToString::to_string)
                    .unwrap_or_default()
            });
        }));

        let (sender, progress) = mpsc::channel();
        let worker_environment = environment.clone();
        let worker = std::thread::Builder::new().spawn(move || {
            let report = self.work(&worker_environment, started, &sender);
            let report = report.unwrap_or_else(|error| Some(HookReport::failed(error)));
            sender.send(Progress::Done(report)).ok();
        });

        let (report, has_printed) = match worker {
            Ok(_) => watch(&progress, started),
            Err(error) => (Some(HookReport::failed(error.into())), false),
        };
        if let Some(report) = report {
            report.record(&environment.paths, self.agent.id());
        }
        has_printed
    }

    fn work(
        self,
        environment: &Environment,
        started: Instant,
        progress: &Sender<Progress>,
    ) -> Result<Option<HookReport>> {
        // With bad settings the models stay out of it, and exact triggers go on by the defaults.
        let (settings, settings_error) = match environment.settings() {
            Ok(settings) => (settings, None),
            Err(error) => (environment.default_settings(), Some(error)),
        };
        progress
            .send(Progress::Deadline(settings.tool_deadline()))
            .ok();

        let mut event = read_event(self.agent, self.default_event)?;
        if self.mode == Mode::Submit && event.kind == EventKind::Started {
            event.takes_context = false;
        }
        let is_prompt = matches!(event.kind, EventKind::Prompt(_));
        let deadline = if is_prompt {
            settings.prompt_deadline()
        } else {
            settings.tool_deadline()
        };
        progress.send(Progress::Deadline(deadline)).ok();

        let print = |line: &str| {
            output::raw_line(line)?;
            progress.send(Progress::Printed).ok();
            Ok(())
        };
        if event.is_probe {
            let answer = format!("{PROBE_ANSWER}{}", environment.paths.home.display());
            print(&self.agent.reply(&event, &answer, None))?;
            return Ok(None);
        }
        let answering = Answering {
            hook: self,
            environment,
            settings: &settings,
            event: &event,
            started,
            deadline,
        };
        answering.answer(settings_error, &print).map(Some)
    }
}

/// Waits for the worker's report, or for its deadline. Also returns whether it printed a reply.
fn watch(progress: &Receiver<Progress>, started: Instant) -> (Option<HookReport>, bool) {
    let mut deadline = HANDOVER;
    let mut has_printed = false;
    let error = loop {
        let limit = deadline.max(HANDOVER) + 2 * GRACE;
        match progress.recv_timeout(limit.saturating_sub(started.elapsed())) {
            Ok(Progress::Deadline(known)) => deadline = known,
            Ok(Progress::Printed) => has_printed = true,
            Ok(Progress::Done(report)) => return (report, has_printed),
            Err(RecvTimeoutError::Timeout) => break anyhow!("it ran out of time"),
            Err(RecvTimeoutError::Disconnected) => {
                break anyhow!(
                    "it panicked at {}",
                    PANIC_LOCATION.get().map_or("", String::as_str)
                );
            }
        }
    };
    (Some(HookReport::failed(error)), has_printed)
}

/// Reads the agent's event from stdin.
pub fn read_event(agent: Agent, default_event: Option<&str>) -> Result<Event> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_EVENT_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_EVENT_BYTES {
        // An agent that cannot finish writing its event reports a failed hook.
        std::io::copy(
            &mut std::io::stdin().take(16 * MAX_EVENT_BYTES),
            &mut std::io::sink(),
        )?;
        bail!("the event is over the limit of {MAX_EVENT_BYTES} bytes");
    }
    agent.parse_event(&bytes, default_event)
}

/// Agents hide a hook's errors, so a bad command line is recorded for `status` and `doctor`.
pub fn record_usage_error(error: &clap::Error) {
    if let Ok(environment) = Environment::resolve(GlobalFlags::default()) {
        let summary = error
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned();
        HookReport::failed(anyhow!(summary)).record(&environment.paths, Agent::default().id());
    }
}
