//! Reads one conversation after another, and keeps only their evidence.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use oncue_agents::Transcript;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_conversation::event::Turn;
use oncue_notes::project::Location;
use oncue_router::Router;

use crate::evidence::{Evidence, Finding, Place};
use crate::projects::CurrentProject;
use crate::record::{Record, Version};
use crate::{fixes, lessons, turns};

/// Two transcripts that agree in so many turns are a conversation and its fork or resumption.
const LEAST_COPIED_TURNS: usize = 12;

pub struct Reader<'a> {
    paths: &'a Paths,
    current: CurrentProject<'a>,
    router: &'a mut Router,
    evidence: Vec<Evidence>,
    /// For each finding so far, a hash of it and of all that came before it.
    origins: HashSet<u64>,
}

pub enum Reading {
    New,
    Unchanged,
    Unreadable(anyhow::Error),
}

/// How far a conversation has come at one of its turns.
#[derive(Clone, Copy, Default)]
struct Position {
    turns: usize,
    messages: usize,
    /// A hash of the turns so far.
    history: u64,
}

impl<'a> Reader<'a> {
    pub fn new(paths: &'a Paths, here: &'a Location, router: &'a mut Router) -> Self {
        Self {
            paths,
            current: CurrentProject::new(here),
            router,
            evidence: Vec::new(),
            origins: HashSet::new(),
        }
    }

    /// Returns whether an earlier run has read the transcript as it is now.
    pub fn has_read(&self, transcript: &Transcript) -> bool {
        self.record_of(transcript).is_at(&Version::of(transcript))
    }

    /// An error is one of the models or of the home, after which no transcript would fare better.
    pub fn read(&mut self, transcript: &Transcript) -> Result<Reading> {
        let version = Version::of(transcript);
        let mut record = self.record_of(transcript);
        let is_unchanged = record.is_at(&version);
        if is_unchanged && !record.has_findings() {
            return Ok(Reading::Unchanged);
        }

        let pieces = match turns::in_pieces(transcript) {
            Ok(pieces) => pieces,
            Err(error) => return Ok(Reading::Unreadable(error)),
        };
        let cwd = transcript.cwd();
        let mut position = Position::default();
        let mut has_findings = false;
        for turns in pieces {
            let positions: Vec<Position> = turns.iter().map(|turn| position.pass(turn)).collect();
            let folder = cwd.as_deref().unwrap_or(Path::new(""));
            for finding in self.findings(&turns, folder, &mut record)? {
                let position = positions[finding.turn];
                self.add(finding, position, transcript, cwd.as_deref());
                has_findings = true;
            }
        }

        if position.turns == 0 && turns::is_damaged(&transcript.path) {
            let error = anyhow!("{} is damaged", transcript.path.display());
            return Ok(Reading::Unreadable(error));
        }
        if is_unchanged {
            return Ok(Reading::Unchanged);
        }
        record.finish(version, has_findings)?;
        Ok(Reading::New)
    }

    pub fn into_evidence(self) -> Vec<Evidence> {
        self.evidence
    }

    fn record_of(&self, transcript: &Transcript) -> Record {
        Record::load(self.paths, transcript, self.router.detector_version())
    }

    fn findings(
        &mut self,
        turns: &[Turn],
        cwd: &Path,
        record: &mut Record,
    ) -> Result<Vec<Finding>> {
        let mut findings = lessons::find(turns, cwd, |statements| {
            record.scores(statements, |new| self.router.lesson_scores(new))
        })?;
        findings.extend(fixes::find(turns, cwd, |moment| {
            record.failure(&moment.to_string(), || self.router.setup_failure(moment))
        })?);
        Ok(findings)
    }

    /// What a fork has copied from its parent was said only once.
    fn add(&mut self, finding: Finding, at: Position, transcript: &Transcript, cwd: Option<&Path>) {
        let origin = fingerprint(&[&at.history.to_string(), &finding.text]);
        let is_copy = !self.origins.insert(origin) && at.turns >= LEAST_COPIED_TURNS;
        if is_copy {
            return;
        }

        let place = Place {
            transcript: transcript.path.to_string_lossy().into_owned(),
            agent: transcript.agent.name(),
            message: at.messages,
            modified: transcript.modified.try_into().unwrap_or_default(),
            project: cwd.and_then(|cwd| self.project_of(cwd)),
        };
        self.evidence.push(Evidence { finding, place });
    }

    /// All clones of the current repository are one project.
    fn project_of(&mut self, cwd: &Path) -> Option<PathBuf> {
        let project = Location::of(cwd).project_for_notes().ok()?;
        if self.current.is(&project) {
            return Some(self.current.path().to_owned());
        }
        Some(project)
    }
}

impl Position {
    /// Moves past the turn, and returns the new position.
    fn pass(&mut self, turn: &Turn) -> Self {
        let text = match turn {
            Turn::User(words) | Turn::Agent(words) => words,
            Turn::Tool(result) => &result.output,
        };
        self.turns += 1;
        self.messages += usize::from(matches!(turn, Turn::User(_)));
        self.history = fingerprint(&[&self.history.to_string(), text]);
        *self
    }
}
