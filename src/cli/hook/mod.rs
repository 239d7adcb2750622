//! The hook: one event in, at most one reply out, within a deadline. It loads no model.

mod answer;
mod guard;
mod nudge;
mod opening;
mod reply;
mod seen;

use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

pub use nudge::remind;

use answer::Answer;
use oncue_agents::{Agent, Kind};
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::moment::Cue;
use oncue_operations::activity::{self, Outcome};

const MAX_EVENT_BYTES: u64 = 64 << 20;
/// Even a hook that may not wait for a verdict needs this long to hand its event to a new daemon.
const HANDOVER: Duration = Duration::from_millis(300);
/// After the deadline: for the daemon's reply, and as long again for printing it.
const GRACE: Duration = Duration::from_millis(75);

#[derive(Clone, Copy)]
pub struct Hook {
    pub agent: Agent,
    /// Only queue the event for the models; a later hook collects their hints. At a session's start, say nothing yet.
    pub submit: bool,
    /// The event's name, if it may leave that out.
    pub unnamed: Option<&'static str>,
}

enum Progress {
    /// The deadline, as far as it is known yet.
    Deadline(Duration),
    Done(Outcome),
}

impl Hook {
    /// Answers the event on stdin, and returns whether it printed anything.
    ///
    /// It never fails, and never outlasts its deadline: the work runs on a thread that is left behind
    /// if stdin, a lock or the disk should hang.
    pub fn run(self) -> bool {
        let started = Instant::now();
        std::panic::set_hook(Box::new(|_| {}));
        let Ok(paths) = Paths::from_env() else {
            return false;
        };
        let ((sender, progress), own_paths) = (mpsc::channel(), paths.clone());
        let worker = std::thread::Builder::new().spawn(move || {
            let outcome = self
                .answer(&own_paths, started, &sender)
                .unwrap_or_else(Outcome::failed);
            sender.send(Progress::Done(outcome)).ok();
        });
        let mut limit = HANDOVER;
        let outcome = loop {
            match progress
                .recv_timeout((limit.max(HANDOVER) + 2 * GRACE).saturating_sub(started.elapsed()))
            {
                Ok(Progress::Deadline(deadline)) => limit = deadline,
                Ok(Progress::Done(outcome)) => break outcome,
                Err(RecvTimeoutError::Timeout) => {
                    break Outcome::failed(anyhow!("it ran out of time"));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break Outcome::failed(
                        worker.map_or_else(Into::into, |_| anyhow!("it panicked")),
                    );
                }
            }
        };
        activity::record(&paths, self.agent, &outcome);
        outcome.has_printed
    }

    fn answer(
        self,
        paths: &Paths,
        started: Instant,
        progress: &Sender<Progress>,
    ) -> Result<Outcome> {
        // With bad settings the models stay out of it, and exact triggers go on by the defaults.
        let (config, bad_settings) = match Settings::load(&paths.config()) {
            Ok(config) => (config, None),
            Err(error) => (Settings::default(), Some(error)),
        };
        progress
            .send(Progress::Deadline(config.deadline(false)))
            .ok();
        let mut event = self.agent.parse_event(&read_event()?, self.unnamed)?;
        event.takes_context &= !(self.submit && event.kind == Kind::Started);
        let deadline = config.deadline(matches!(event.kind, Kind::Cue(Cue::Prompt(_))));
        progress.send(Progress::Deadline(deadline)).ok();
        Answer::new(self, paths, &config, &event, started, deadline).give(bad_settings)
    }
}

fn read_event() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_EVENT_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_EVENT_BYTES {
        // An agent that cannot finish writing reports a failed hook.
        std::io::copy(
            &mut std::io::stdin().take(16 * MAX_EVENT_BYTES),
            &mut std::io::sink(),
        )?;
        bail!("the event is over the limit of {MAX_EVENT_BYTES} bytes");
    }
    Ok(bytes)
}
