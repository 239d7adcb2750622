//! What the models made of one transcript, kept so that they read nothing twice.
//!
//! A record holds hashes and scores, and no text. A later run gets the words back from the
//! transcript itself.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use oncue_agents::Transcript;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_router::lesson::LessonScore;
use serde::{Deserialize, Serialize};

/// An interruption loses at most this much of the models' work.
const SAVE_EVERY: Duration = Duration::from_secs(2);

pub struct Record {
    file: PathBuf,
    content: Content,
    last_saved: Instant,
}

#[derive(Default, Serialize, Deserialize)]
struct Content {
    /// This identifies the detector that gave the scores.
    detector: u64,
    /// How the transcript stood when it was last read to its end.
    read_at: Option<Version>,
    has_findings: bool,
    statements: HashMap<u64, LessonScore>,
    failures: HashMap<u64, f32>,
}

/// This differs whenever a transcript has changed.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Version {
    modified: SystemTime,
    length: u64,
}

impl Record {
    /// A record that is missing, damaged or another detector's counts as empty.
    pub fn load(paths: &Paths, transcript: &Transcript, detector: u64) -> Self {
        let name = fingerprint(&[&transcript.path.to_string_lossy()]);
        let file = paths.learn_cache().join(format!("{name:016x}"));

        let bytes = std::fs::read(&file).unwrap_or_default();
        let mut content: Content = serde_json::from_slice(&bytes).unwrap_or_default();
        if content.detector != detector {
            content = Content {
                detector,
                ..Content::default()
            };
        }
        Self {
            file,
            content,
            last_saved: Instant::now(),
        }
    }

    pub fn is_at(&self, version: &Version) -> bool {
        self.content.read_at.as_ref() == Some(version)
    }

    pub fn has_findings(&self) -> bool {
        self.content.has_findings
    }

    /// Returns each statement's score. `compute` is given only those that have none yet.
    pub fn scores(
        &mut self,
        statements: &[&str],
        compute: impl FnOnce(&[&str]) -> Result<Vec<LessonScore>>,
    ) -> Result<Vec<LessonScore>> {
        let key = |statement: &&str| fingerprint(&[statement]);
        let known = &mut self.content.statements;
        let mut new = statements.to_vec();
        new.retain(|statement| !known.contains_key(&key(statement)));

        if !new.is_empty() {
            known.extend(new.iter().map(key).zip(compute(&new)?));
            if self.last_saved.elapsed() >= SAVE_EVERY {
                self.save()?;
            }
        }
        let known = &self.content.statements;
        Ok(statements.iter().map(|one| known[&key(one)]).collect())
    }

    /// Returns the log-odds for a failure, which are computed only once.
    pub fn failure(&mut self, text: &str, compute: impl FnOnce() -> Result<f32>) -> Result<f32> {
        let key = fingerprint(&[text]);
        if let Some(&log_odds) = self.content.failures.get(&key) {
            return Ok(log_odds);
        }
        let log_odds = compute()?;
        self.content.failures.insert(key, log_odds);
        Ok(log_odds)
    }

    /// Saves that the transcript has been read to its end.
    pub fn finish(&mut self, version: Version, has_findings: bool) -> Result<()> {
        self.content.read_at = Some(version);
        self.content.has_findings = has_findings;
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.last_saved = Instant::now();
        files::replace(&self.file, &serde_json::to_vec(&self.content)?)
    }
}

impl Version {
    pub fn of(transcript: &Transcript) -> Self {
        Self {
            modified: transcript.modified,
            length: transcript.path.metadata().map_or(0, |file| file.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use oncue_agents::Agent;

    use super::*;
    use crate::testing::home;

    /// Scores the statements in a run of its own, and returns those that needed the models.
    fn computed(paths: &Paths, detector: u64, statements: &[&str]) -> Vec<String> {
        let transcript = Transcript {
            agent: Agent::default(),
            path: "/a.jsonl".into(),
            modified: SystemTime::UNIX_EPOCH,
        };
        let mut computed = Vec::new();
        let compute = |new: &[&str]| {
            computed.extend(new.iter().map(|text| text.to_string()));
            Ok(vec![LessonScore::default(); new.len()])
        };

        let mut record = Record::load(paths, &transcript, detector);
        record.scores(statements, compute).unwrap();
        record.finish(Version::of(&transcript), true).unwrap();
        computed
    }

    #[test]
    fn a_later_run_computes_only_what_is_new() {
        let (_folder, paths) = home();
        computed(&paths, 1, &["use pnpm"]);
        assert_eq!(computed(&paths, 1, &["use pnpm", "no tabs"]), ["no tabs"]);
    }

    #[test]
    fn another_detector_starts_afresh() {
        let (_folder, paths) = home();
        computed(&paths, 1, &["use pnpm"]);
        assert_eq!(computed(&paths, 2, &["use pnpm"]), ["use pnpm"]);
    }
}
