//! Refreshes the trigger cache on a thread, so that guards hold however long that takes.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use oncue_base::paths::Paths;
use oncue_notes::trigger_cache::TriggerCache;

pub struct Refreshing {
    finished: Receiver<TriggerCache>,
}

impl Refreshing {
    /// The thread reads notes `until` then, and then saves what it has for the next hook.
    pub fn start(paths: &Paths, until: Instant) -> Self {
        let paths = paths.clone();
        let (sender, finished) = mpsc::channel();
        let refresh = move || sender.send(TriggerCache::refresh(&paths, Some(until))).ok();

        // Without a thread the channel is closed, and waiting gives None at once.
        thread::Builder::new().spawn(refresh).ok();
        Self { finished }
    }

    /// Returns the cache, if it is ready by then and has not been taken yet.
    pub fn wait(&self, until: Instant) -> Option<TriggerCache> {
        let time_left = until.saturating_duration_since(Instant::now());
        self.finished.recv_timeout(time_left).ok()
    }
}
