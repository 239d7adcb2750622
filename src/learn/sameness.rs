//! Asks the judge whether two statements make the same point, and keeps its answers as hashes.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_router::Router;
use oncue_router::meaning::Meaning;

/// An interruption loses at most so many answers.
const SAVE_EVERY: usize = 50;

pub struct Sameness<'a> {
    router: &'a Router,
    file: PathBuf,
    /// Each is under a hash of both statements and of the detector's version.
    answers: HashMap<u64, bool>,
}

impl<'a> Sameness<'a> {
    pub fn load(paths: &Paths, router: &'a Router) -> Self {
        let file = paths.learn_cache().join("pairs");
        let bytes = std::fs::read(&file).unwrap_or_default();
        Self {
            router,
            file,
            answers: serde_json::from_slice(&bytes).unwrap_or_default(),
        }
    }

    pub fn holds(&mut self, first: &Meaning, second: &Meaning) -> Result<bool> {
        if first.text.eq_ignore_ascii_case(&second.text) {
            return Ok(true);
        }
        if first.likeness(second).is_none() {
            return Ok(false);
        }

        let version = self.router.detector_version().to_string();
        let key = fingerprint(&[&version, &first.text, &second.text]);
        if let Some(&answer) = self.answers.get(&key) {
            return Ok(answer);
        }

        let answer = self.router.make_same_point(first, second)?;
        self.answers.insert(key, answer);
        if self.answers.len().is_multiple_of(SAVE_EVERY) {
            self.save()?;
        }
        Ok(answer)
    }

    pub fn save(&self) -> Result<()> {
        files::replace(&self.file, &serde_json::to_vec(&self.answers)?)
    }
}
