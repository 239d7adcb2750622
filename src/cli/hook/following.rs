//! Follows moved projects and imported files at a session's start, on a thread that the hook need
//! not wait for.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_notes::project::Location;

pub struct Following {
    finished: Receiver<Result<()>>,
    error: Option<anyhow::Error>,
}

impl Following {
    pub fn start(paths: &Paths, location: Location, search_until: Instant) -> Self {
        let paths = paths.clone();
        let (sender, finished) = mpsc::channel();
        let spawned = thread::Builder::new().spawn(move || {
            let outcome = oncue_import::follow(&paths, &location, search_until);
            sender.send(outcome).ok();
        });

        let error = spawned.err().map(anyhow::Error::from);
        Self { finished, error }
    }

    pub fn wait(&mut self, until: Instant) {
        let time_left = until.saturating_duration_since(Instant::now());
        if let Ok(outcome) = self.finished.recv_timeout(time_left) {
            self.error = outcome.err();
        }
    }

    /// Returns any error. Work that is cut off here is done again at the next session's start.
    pub fn finish(mut self, until: Instant) -> Option<anyhow::Error> {
        self.wait(until);
        self.error
    }
}
