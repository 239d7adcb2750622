//! What the daemon's threads share. Connections and the watcher post work, and the engine does it.

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc::Sender;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use oncue_conversation::journal::EventId;
use oncue_conversation::moment::Moment;

use crate::guarding::GuardJob;
use crate::protocol::{Response, Status, Task};
use crate::queue::{Job, Queue};

const RECENT_MOMENTS: usize = 256;

#[derive(Default)]
pub struct SharedState {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub queue: Queue,
    pub guard_jobs: VecDeque<GuardJob>,
    /// Whether the engine is at work on one of those, which nothing interrupts.
    pub is_guarding: bool,
    /// Each task waits with the channel that takes its response.
    pub tasks: VecDeque<(Task, Sender<Response>)>,
    /// The latest events' moments, newest first, for `why`. They never reach the disk.
    pub recent_moments: VecDeque<(EventId, Moment)>,
    pub status: Status,
    /// The names of the files in the notes' folder that the watcher saw change.
    pub changed_files: HashSet<String>,
    /// How many rescans of the whole folder were asked for, and how many of those are done.
    pub rescans_asked: u64,
    pub rescans_done: u64,
    pub is_stopping: bool,
}

impl SharedState {
    /// Changes the state, and wakes whoever waits on it.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Returns the state once `is_ready` holds, or else when the time is up.
    pub fn wait(
        &self,
        timeout: Duration,
        is_ready: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), timeout, |state| !is_ready(state));
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state
    }

    /// Returns the state once there is work or the daemon is to stop, or else at `limit`.
    pub fn wait_for_work(&self, limit: Instant) -> MutexGuard<'_, State> {
        let timeout = limit.saturating_duration_since(Instant::now());
        self.wait(timeout, |state| state.is_stopping || state.has_work())
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn remember(&mut self, event: Option<EventId>, moment: &Moment) {
        if let Some(event) = event {
            self.recent_moments.truncate(RECENT_MOMENTS - 1);
            self.recent_moments.push_front((event, moment.clone()));
        }
    }

    /// The next moment to route, unless a call has begun to wait for its guards.
    pub fn take_job(&mut self) -> Option<Job> {
        if self.guard_jobs.is_empty() {
            self.queue.take()
        } else {
            None
        }
    }

    /// Whether the large judge must make way for other work.
    pub fn should_interrupt(&self) -> bool {
        !self.is_guarding && (self.queue.has_urgent_work() || !self.guard_jobs.is_empty())
    }

    pub fn has_work(&self) -> bool {
        self.queue.has_work()
            || !self.guard_jobs.is_empty()
            || !self.tasks.is_empty()
            || !self.changed_files.is_empty()
            || self.rescans_asked > self.rescans_done
            || self.status.backlog > 0
    }
}
