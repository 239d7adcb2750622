//! The daemon as the pipeline's source of verdicts.

use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::EventId;
use oncue_pipeline::{VerdictRequest, VerdictSource, Verdicts};
use oncue_router::GuardQuery;

use crate::Client;
use crate::protocol::{GuardRequest, Request, RouteRequest};

/// How long a command waits, which has no deadline of its own.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

pub struct DaemonVerdicts<'a> {
    client: Client<'a>,
    waiting: Waiting,
    event: Option<EventId>,
}

enum Waiting {
    /// For a hook. Without `collects`, the moment is only queued. A call waits for its guards
    /// all the same, up to the `deadline`.
    Briefly {
        deadline: Instant,
        collects: bool,
        give_up_at: Instant,
    },
    /// For a command: until the daemon has indexed every note and judged the moment.
    Patiently,
}

impl<'a> DaemonVerdicts<'a> {
    /// Verdicts that are not ready by the `deadline` are left for a later hook. The daemon records
    /// its scores in the journal, under `event`.
    pub fn for_hook(
        client: Client<'a>,
        event: EventId,
        deadline: Instant,
        collects: bool,
        give_up_at: Instant,
    ) -> Self {
        Self {
            client,
            waiting: Waiting::Briefly {
                deadline,
                collects,
                give_up_at,
            },
            event: Some(event),
        }
    }

    pub fn for_command(client: Client<'a>) -> Self {
        Self {
            client,
            waiting: Waiting::Patiently,
            event: None,
        }
    }
}

impl VerdictSource for DaemonVerdicts<'_> {
    fn broken_guards(
        &mut self,
        conversation: ConversationId,
        call: GuardQuery,
    ) -> Result<Verdicts> {
        let (deadline, give_up_at) = match self.waiting {
            Waiting::Briefly {
                deadline,
                give_up_at,
                ..
            } => (deadline, give_up_at),
            Waiting::Patiently => {
                self.client.start_and_wait()?;
                let now = Instant::now();
                (now + 2 * COMMAND_TIMEOUT, now + COMMAND_TIMEOUT)
            }
        };
        let request = GuardRequest {
            conversation,
            call,
            event: self.event,
            wait_ms: deadline
                .saturating_duration_since(Instant::now())
                .as_millis() as u64,
        };
        self.client
            .verdicts(&Request::Guard(request.into()), give_up_at)
    }

    /// A hook gives the nudge a quarter of the time that it has left, or half if the models must
    /// load first.
    fn holds_lesson(&mut self, prompt: &str) -> Option<bool> {
        let Waiting::Briefly {
            deadline,
            collects: true,
            ..
        } = self.waiting
        else {
            return None;
        };
        let time_left = deadline.checked_duration_since(Instant::now())?;
        let share = if self.client.is_running() { 4 } else { 2 };
        let give_up_at = Instant::now() + time_left / share;
        self.client.holds_lesson(prompt, give_up_at).ok()
    }

    fn verdicts(&mut self, request: VerdictRequest) -> Result<Verdicts> {
        // With nothing to route, a daemon is not worth starting.
        if request.query.is_none() && !self.client.is_running() {
            return Ok(Verdicts::default());
        }
        let (wait, give_up_at) = match self.waiting {
            Waiting::Briefly {
                deadline,
                collects,
                give_up_at,
            } => (
                collects.then(|| deadline.saturating_duration_since(Instant::now())),
                give_up_at,
            ),
            Waiting::Patiently => {
                self.client.start_and_wait()?;
                (Some(2 * COMMAND_TIMEOUT), Instant::now() + COMMAND_TIMEOUT)
            }
        };
        let wait_ms = wait.map(|wait| wait.as_millis() as u64);
        let request = RouteRequest {
            request,
            event: self.event,
            wait_ms,
        };
        self.client
            .verdicts(&Request::Route(request.into()), give_up_at)
    }
}
