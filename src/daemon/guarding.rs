//! A tool call that waits for the verdicts of judged guards. It goes before all other work.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_conversation::journal::{Journal, Line};
use oncue_pipeline::{Hint, Verdicts};
use oncue_router::{Candidate, Router, Routing};

use crate::protocol::{GuardRequest, Response};
use crate::shared_state::SharedState;

pub struct GuardJob {
    request: GuardRequest,
    /// Takes the small judge's verdicts, and then the large judge's if those were not settled.
    hook: Sender<Verdicts>,
}

/// Queues the call, and waits for the guards that it breaks.
pub fn respond(request: GuardRequest, shared: &SharedState) -> Response {
    let deadline = Instant::now() + Duration::from_millis(request.wait_ms);
    let (hook, verdicts) = mpsc::channel();
    let is_queued = shared.update(|state| {
        if !state.is_stopping {
            state.remember(request.event, &request.call.query.moment);
            state.guard_jobs.push_back(GuardJob { request, hook });
        }
        !state.is_stopping
    });
    if !is_queued {
        return Response::Leaving;
    }

    let verdicts = wait_for(&verdicts, deadline);
    match &shared.lock().status.failure {
        Some(failure) => Response::Error(failure.clone()),
        None => Response::Verdicts(verdicts),
    }
}

/// If the large judge is late or fails, the small judge's verdicts stand.
fn wait_for(verdicts: &Receiver<Verdicts>, deadline: Instant) -> Verdicts {
    let mut latest = Verdicts::default();
    while !latest.is_settled {
        match verdicts.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(newer) => latest = newer,
            Err(RecvTimeoutError::Timeout) => {
                latest.is_late = latest.hints.is_empty();
                break;
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    latest
}

impl GuardJob {
    pub fn run(&self, router: &mut Router, shared: &SharedState, paths: &Paths) -> Result<()> {
        let call = &self.request.call;
        let mut routing = router.judge_guards(call)?;
        if routing.needs_large_judge() {
            self.tell_hook(&routing);
            router.reconsider_guards(call, &mut routing)?;
        }

        if let Some(event) = self
            .request
            .event
            .filter(|_| !routing.candidates.is_empty())
        {
            let line = Line::Judged {
                event,
                scores: routing.candidates.iter().map(Candidate::score).collect(),
                threshold: Some(routing.threshold),
            };
            Journal::of(paths, self.request.conversation).append(&[line]);
        }

        // If the hook has stopped waiting, a later one gives these notes as hints. After a refusal
        // the conversation holds them, and they are dropped.
        let hints = Hint::all_of(&routing, self.request.event);
        shared.update(|state| state.queue.add_hints(self.request.conversation, hints));
        self.tell_hook(&routing);
        Ok(())
    }

    fn tell_hook(&self, routing: &Routing) {
        let verdicts = Verdicts {
            hints: Hint::all_of(routing, self.request.event),
            is_late: false,
            is_settled: !routing.needs_large_judge(),
        };
        self.hook.send(verdicts).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_deadline(small_judges_hints: Vec<Hint>) -> Verdicts {
        let (hook, verdicts) = mpsc::channel();
        let provisional = Verdicts {
            hints: small_judges_hints,
            ..Verdicts::default()
        };
        hook.send(provisional).unwrap();
        wait_for(&verdicts, Instant::now())
    }

    #[test]
    fn the_small_judge_refuses_a_call_if_the_large_one_is_late() {
        let hint = Hint {
            note: Default::default(),
            probability: 0.9,
            event: None,
        };
        let verdicts = after_deadline(vec![hint]);
        assert_eq!(verdicts.hints.len(), 1);
        assert!(!verdicts.is_late);
    }

    #[test]
    fn a_call_that_goes_on_before_its_last_verdict_counts_as_late() {
        assert!(after_deadline(Vec::new()).is_late);
    }
}
