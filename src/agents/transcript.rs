//! An agent's records of its conversations: where they are, and how they are read.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use oncue_conversation::event::{History, Turn};

use crate::branch::{Branching, CurrentBranch};
use crate::collector::TurnCollector;
use crate::{Agent, Playback, json};

/// The folder that a conversation began in is sought in this much of its transcript.
const OPENING_BYTES: u64 = 1 << 20;

/// The record of one past conversation.
#[derive(Clone, Debug)]
pub struct Transcript {
    pub agent: Agent,
    /// A conversation in a database has a path below the database's own.
    pub path: PathBuf,
    pub modified: SystemTime,
}

/// The part of an agent's description that says how its conversations are recorded.
pub(crate) struct TranscriptFormat {
    pub listing: Listing,
    pub cwd: CwdRecord,
    pub collect_turns: TurnReader,
    /// This is `None` if the transcript shows neither rewinds nor what hooks have added.
    pub branching: Option<Branching>,
    pub playback: PlaybackMethod,
}

/// How the transcripts of an agent's main conversations are found. Subagents' are left out.
pub(crate) enum Listing {
    /// They are the files that match this glob, in the agent's folder.
    Files(&'static str),
    /// This function finds them.
    Own(fn(Agent) -> Vec<Transcript>),
}

/// Where the folder that a conversation began in is recorded.
pub(crate) enum CwdRecord {
    /// It is at this JSON pointer, in one of the transcript's first lines.
    InLine(&'static str),
    /// This function finds it, given the transcript.
    Own(fn(&Path) -> Option<PathBuf>),
}

/// A function that gives the collector a transcript's turns, newest first, until it has enough.
pub(crate) enum TurnReader {
    /// The transcript grows by lines, and its length is counted in bytes.
    Lines(fn(CurrentBranch, &mut TurnCollector)),
    /// The transcript is rewritten as it grows, so its length is a time instead: the milliseconds
    /// since 1970. The function gets the transcript and the times whose turns are wanted.
    Timed(fn(&Path, Range<u64>, &mut TurnCollector)),
}

/// How the events of a past conversation are rebuilt.
pub(crate) enum PlaybackMethod {
    /// Each prompt, tool call, failure and turn's end among the turns gives one event.
    FromTurns,
    /// This function adds the events, given the transcript and the folder that it began in.
    Own(fn(&Path, &Path, &mut Playback) -> Result<()>),
}

impl Transcript {
    /// Returns the past conversations of every agent. The latest comes first.
    pub fn all() -> Vec<Self> {
        let agents = Agent::ALL.into_iter();
        let mut transcripts: Vec<_> = agents.flat_map(Agent::transcripts).collect();
        transcripts.sort_by_key(|transcript| Reverse(transcript.modified));
        transcripts
    }

    /// Returns the transcript at this path, of whichever agent wrote it.
    pub fn at(path: &Path) -> Result<Self> {
        let is_author = |agent: &Agent| !agent.history(path, u64::MAX).is_empty();
        let author = Agent::ALL.into_iter().find(is_author);
        let file = path.ancestors().find(|file| file.is_file());
        if let Some((agent, file)) = author.zip(file) {
            return Ok(Self {
                agent,
                path: path.to_owned(),
                modified: file.metadata()?.modified()?,
            });
        }

        let name = path.display();
        // Opening a pipe would block.
        if !path.exists() || path.is_file() {
            File::open(path).with_context(|| format!("cannot read {name}"))?;
        }
        bail!("{name} has no conversation of an agent that oncue knows")
    }

    /// Returns the turns between two lengths, without those of any subagent.
    pub fn main_turns(&self, lengths: Range<u64>) -> Vec<Turn> {
        let collector = TurnCollector::for_main_chain();
        self.agent.collect(&self.path, lengths, collector)
    }

    /// Returns the folder that the conversation began in, if that is recorded.
    pub fn cwd(&self) -> Option<PathBuf> {
        self.agent.first_cwd(&self.path)
    }

    /// Returns the whole conversation. The oldest turn comes first.
    pub fn turns(&self) -> Vec<Turn> {
        self.agent.turns(&self.path, 0..u64::MAX)
    }

    pub(crate) fn of_file(agent: Agent, path: PathBuf) -> Option<Self> {
        let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            agent,
            path,
            modified: metadata.modified().ok()?,
        })
    }
}

impl Agent {
    /// Returns the agent's past conversations, in no order. Any that cannot be read is left out.
    pub fn transcripts(self) -> Vec<Transcript> {
        let Ok(folder) = self.folder().path() else {
            return Vec::new();
        };
        match self.0.transcript.listing {
            Listing::Files(pattern) => self.transcripts_matching(&folder, pattern),
            Listing::Own(list) => list(self),
        }
    }

    /// Returns the latest tool calls, and the prompts back to the one that set the topic, as of
    /// when the transcript had this length. The oldest turn comes first.
    pub fn history(self, transcript: &Path, length: u64) -> Vec<Turn> {
        let mut collector = TurnCollector::for_moment();
        match self.0.transcript.collect_turns {
            TurnReader::Lines(collect) => {
                if let Some(lines) = CurrentBranch::before(self, transcript, length) {
                    collect(lines, &mut collector);
                }
            }
            TurnReader::Timed(collect) => collect(transcript, 0..length, &mut collector),
        }
        collector.oldest_first()
    }

    /// Returns every turn that a transcript gained between two lengths. The oldest comes first.
    pub fn turns(self, transcript: &Path, lengths: Range<u64>) -> Vec<Turn> {
        self.collect(transcript, lengths, TurnCollector::for_all())
    }

    fn collect(
        self,
        transcript: &Path,
        lengths: Range<u64>,
        mut collector: TurnCollector,
    ) -> Vec<Turn> {
        match self.0.transcript.collect_turns {
            TurnReader::Lines(collect) => {
                if let Some(lines) = CurrentBranch::within(self, transcript, lengths) {
                    collect(lines, &mut collector);
                }
            }
            TurnReader::Timed(collect) => collect(transcript, lengths, &mut collector),
        }
        collector.oldest_first()
    }

    /// Returns the folder that a conversation began in, if that is recorded.
    pub(crate) fn first_cwd(self, transcript: &Path) -> Option<PathBuf> {
        match self.0.transcript.cwd {
            CwdRecord::InLine(pointer) => first_path_at(pointer, transcript),
            CwdRecord::Own(find) => find(transcript),
        }
    }

    fn transcripts_matching(self, folder: &Path, pattern: &str) -> Vec<Transcript> {
        files_matching(folder, pattern)
            .into_iter()
            .filter_map(|path| Transcript::of_file(self, path))
            .collect()
    }
}

/// Returns the history that a transcript with a `TurnReader::Timed` has now.
pub(crate) fn timed_history(path: PathBuf) -> History {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let length = now.as_millis() as u64;
    History::Transcript { path, length }
}

/// Returns the paths in the folder that match a glob.
pub(crate) fn files_matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    let paths = glob::glob(&format!("{folder}/{pattern}"));
    paths.into_iter().flatten().flatten().collect()
}

/// Returns the first path that one of the transcript's opening lines has at this JSON pointer.
fn first_path_at(pointer: &str, transcript: &Path) -> Option<PathBuf> {
    let opening = File::open(transcript).ok()?.take(OPENING_BYTES);
    let mut lines = BufReader::new(opening).split(b'\n').map_while(Result::ok);

    lines.find_map(|line| {
        let record = json::parse(&line).ok()?;
        record.pointer(pointer)?.as_str().map(PathBuf::from)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_is_found_with_its_folder_whatever_the_home_is_called() {
        let home = tempfile::Builder::new().prefix("[a]*").tempdir().unwrap();
        let project = home.path().join("projects/-shop");
        fs::create_dir_all(project.join("one/subagents")).unwrap();
        fs::write(project.join("one.jsonl"), "{}\n{\"cwd\":\"/shop\"}\n").unwrap();
        fs::write(project.join("one/subagents/agent-a.jsonl"), "{}\n").unwrap();

        let found = Agent::default().transcripts_matching(home.path(), "projects/*/*.jsonl");
        let folders: Vec<_> = found.iter().map(Transcript::cwd).collect();
        assert_eq!(folders, [Some("/shop".into())]);
    }
}
