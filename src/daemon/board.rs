//! What the daemon's threads share: connections and the watcher post work, and the engine does it.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::protocol::{Question, Reply, Status};
use super::queue::Queue;
use oncue_conversation::moment::Moment;

#[derive(Default)]
pub struct SharedState {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub queue: Queue,
    pub questions: VecDeque<(Question, Sender<Reply>)>,
    /// The last events' moments, by their ids in the journal. They never reach the disk.
    pub moments: VecDeque<(u64, Moment)>,
    pub status: Status,
    /// Files in the notes' folder that the watcher saw change.
    pub touched: HashSet<PathBuf>,
    /// Requests to look at everything on disk again: how many were made, and how many are met.
    pub rescans_asked: u64,
    pub rescans_done: u64,
    pub stopping: bool,
}

impl SharedState {
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// The state once `is_ready` holds, or else when the time is up.
    pub fn wait(&self, time: Duration, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), time, |state| !is_ready(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
