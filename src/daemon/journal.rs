//! What happened at each event of a conversation, for `log` and `why`: a file of numbers, ids and a reference into the
//! agent's transcript. The moment itself is rebuilt from that.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use oncue_agents::Agent;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_conversation::moment::{Cue, Moment, Turn};
use oncue_router::{Candidate, Fate, probability};

const SCORES_KEPT: usize = 8;
/// How far past its length at the hook a transcript may have the event.
const LAG_BYTES: u64 = 8 << 20;

pub struct Journal {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Line {
    Event(Reference),
    Judged { event: u64, scores: Vec<Score> },
    Given { event: u64, notes: Vec<String> },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reference {
    pub id: u64,
    pub at: Timestamp,
    pub agent: Agent,
    pub cwd: PathBuf,
    /// "prompt", "call", "failure", "result" or "start".
    pub kind: String,
    transcript: Option<PathBuf>,
    /// The transcript's length when the hook ran.
    length: u64,
    /// A hash by which to know the event in the transcript.
    mark: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Score {
    pub note: String,
    pub fate: Fate,
    /// The probability from the embedder alone.
    pub retrieval: f32,
    pub judge_logits: Vec<f32>,
    pub probability: Option<f32>,
    /// An example from `wrong` or `missed` decided.
    pub taught: bool,
}

/// One event, with all that was recorded of it.
pub struct Record {
    pub event: Reference,
    /// None if the models never saw it.
    pub scores: Option<Vec<Score>>,
    pub given: Vec<String>,
}

impl Score {
    pub fn of(candidate: &Candidate) -> Self {
        let rounded = |value: f32| (value * 1000.0).round() / 1000.0;
        Self {
            note: candidate.note.id.clone(),
            fate: candidate.fate,
            retrieval: rounded(probability(candidate.prior)),
            judge_logits: candidate.logits.iter().copied().map(rounded).collect(),
            probability: candidate.probability().map(rounded),
            taught: candidate.is_taught,
        }
    }
}

impl Line {
    pub fn judged(event: u64, candidates: &[Candidate]) -> Self {
        let kept = candidates
            .iter()
            .enumerate()
            .filter(|(rank, candidate)| *rank < SCORES_KEPT || !candidate.logits.is_empty());
        Self::Judged {
            event,
            scores: kept.map(|(_, candidate)| Score::of(candidate)).collect(),
        }
    }
}

impl Reference {
    pub fn new(
        id: u64,
        agent: Agent,
        cwd: &Path,
        transcript: Option<&Path>,
        cue: Option<&Cue>,
        is_start: bool,
    ) -> Self {
        let kind = match cue {
            Some(Cue::Prompt(_)) => "prompt",
            Some(Cue::Call(_)) => "call",
            Some(Cue::Failure { .. }) => "failure",
            None if is_start => "start",
            None => "result",
        };
        let (length, mark) = (
            transcript
                .and_then(|path| path.metadata().ok())
                .map_or(0, |meta| meta.len()),
            cue.map(mark),
        );
        let (cwd, transcript) = (cwd.to_owned(), transcript.map(Path::to_owned));
        Self {
            id,
            at: Timestamp::now(),
            agent,
            cwd,
            kind: kind.to_owned(),
            transcript,
            length,
            mark,
        }
    }

    /// The moment as the hook saw it, if the transcript still has it.
    pub fn rebuild(&self, project: &str) -> Option<Moment> {
        let (path, wanted) = self.transcript.as_deref().zip(self.mark)?;
        let cue_of = |turn: Turn| match turn {
            Turn::User(words) => Some(Cue::Prompt(words)),
            Turn::Tool { action, output } if self.kind == "failure" => {
                Some(Cue::Failure { action, output })
            }
            Turn::Tool { action, .. } => Some(Cue::Call(action)),
            Turn::Agent(_) => None,
        };
        let around = self.agent.turns(
            path,
            self.length.saturating_sub(LAG_BYTES)..self.length + LAG_BYTES,
        );
        let mut alike: Vec<Cue> = around
            .into_iter()
            .filter_map(cue_of)
            .filter(|cue| mark(cue) == wanted)
            .collect();
        // The same command may have run many times, with other outputs: this run is the first that had not yet ended.
        let before = self
            .agent
            .turns(path, self.length.saturating_sub(LAG_BYTES)..self.length)
            .into_iter()
            .filter_map(cue_of);
        let ended = before.filter(|cue| {
            mark(cue) == wanted && matches!(cue, Cue::Failure { output, .. } if !output.is_empty())
        });
        let cue = alike.swap_remove(ended.count().min(alike.len().checked_sub(1)?));
        Moment::new(
            &cue,
            &self.agent.history(path, self.length),
            &self.cwd,
            project,
        )
    }
}

fn mark(cue: &Cue) -> u64 {
    match cue {
        Cue::Prompt(words) => fingerprint(&[&oncue_base::text::excerpt(words, 300, 300)]),
        Cue::Call(action) | Cue::Failure { action, .. } => {
            fingerprint(&[&action.describe("".as_ref(), 600).unwrap_or_default()])
        }
    }
}

impl Journal {
    pub fn of(paths: &Paths, conversation: u64) -> Self {
        Self {
            path: paths.journals().join(format!("{conversation:016x}")),
        }
    }

    /// The latest first.
    pub fn all(paths: &Paths) -> Vec<Self> {
        let mut entries: Vec<_> = fs::read_dir(paths.journals())
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        entries.sort_by_cached_key(|entry| {
            std::cmp::Reverse(entry.metadata().and_then(|meta| meta.modified()).ok())
        });
        entries
            .into_iter()
            .map(|entry| Self { path: entry.path() })
            .collect()
    }

    /// A journal that cannot be written costs no hint.
    pub fn append(&self, line: &Line) {
        if let (Ok(mut file), Ok(line)) =
            (files::open_private(&self.path), serde_json::to_string(line))
        {
            file.write_all(format!("\n{line}").as_bytes()).ok();
        }
    }

    /// Oldest first.
    pub fn records(&self) -> Vec<Record> {
        let mut records: Vec<Record> = Vec::new();
        for line in fs::read_to_string(&self.path)
            .unwrap_or_default()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
        {
            let mut latest_first = records.iter_mut().rev();
            match line {
                Line::Event(event) => records.push(Record {
                    event,
                    scores: None,
                    given: Vec::new(),
                }),
                Line::Judged { event, scores } => {
                    latest_first
                        .find(|record| record.event.id == event)
                        .into_iter()
                        .for_each(|record| record.scores = Some(scores.clone()));
                }
                Line::Given { event, notes } => {
                    latest_first
                        .find(|record| record.event.id == event)
                        .into_iter()
                        .for_each(|record| record.given.extend(notes.clone()));
                }
            }
        }
        records
    }
}
