//! What a client and the daemon say: one line of JSON each way.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::journal::Score;
use oncue_base::settings::DeviceChoice;
use oncue_conversation::moment::Moment;
use oncue_notes::note::{Key, Note};
use oncue_notes::project::Location;
use oncue_router::conflict::Conflict;

const MAX_MESSAGE_BYTES: u64 = 8 << 20;

/// The ask is parsed only after the build is compared, since a newer one may mean nothing here.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub build: Build,
    pub ask: serde_json::Value,
}

/// Orders binaries, so that a newer one replaces an older daemon and never the other way round.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Build {
    version: [u32; 3],
    modified: u64,
}

impl Build {
    pub fn own() -> Self {
        let version = [
            env!("CARGO_PKG_VERSION_MAJOR"),
            env!("CARGO_PKG_VERSION_MINOR"),
            env!("CARGO_PKG_VERSION_PATCH"),
        ];
        let modified = std::env::current_exe()
            .and_then(std::fs::metadata)
            .and_then(|meta| meta.modified());
        let modified = modified
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default()
            .as_secs();
        Self {
            version: version.map(|part| part.parse().unwrap_or(0)),
            modified,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Route(Box<RouteRequest>),
    /// Drop whatever is pending for a conversation.
    Reset(u64),
    Question(Box<Question>),
    /// The moment of a recent event, by its id in the journal.
    Moment(u64),
    Status,
    /// The status, once the models are loaded and every note on disk is indexed.
    Ready,
    Stop,
}

/// One hook's business with the daemon.
#[derive(Default, Serialize, Deserialize)]
pub struct RouteRequest {
    pub conversation: u64,
    /// The event's id in the conversation's journal, if it has one.
    pub event: Option<u64>,
    pub agent: Option<String>,
    pub step: Step,
    pub moment: Option<Moment>,
    pub place: Location,
    pub delivered: HashSet<Key>,
    /// The ids of the notes whose triggers the moment meets, and which have a condition too.
    pub unlocked: HashSet<String>,
    /// In place of the setting.
    pub max_hints: Option<usize>,
    /// How long to wait for verdicts. None only queues the moment.
    pub wait_ms: Option<u64>,
}

/// Work for the models that is no conversation's.
#[derive(Serialize, Deserialize)]
pub enum Question {
    Search {
        query: String,
        place: Location,
        count: usize,
    },
    Conflicts(Box<Note>),
    Explain {
        moment: Box<Moment>,
        place: Location,
        note: String,
    },
}

/// How an event moves its conversation on, which decides when a late verdict lapses.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Step {
    NewTopic,
    Call,
    #[default]
    Other,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Verdicts(Verdicts),
    /// Notes' ids, each with a cosine.
    Nearest(Vec<(String, f32)>),
    Conflicts(Vec<Conflict>),
    Score(Option<Score>),
    Moment(Option<Box<Moment>>),
    Status(Status),
    Done,
    /// The daemon is exiting, and the client should ask the next one.
    Leaving,
    Error(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Verdicts {
    pub hints: Vec<Hint>,
    /// Some of the conversation's moments were still waiting.
    pub is_late: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hint {
    pub note: Arc<Note>,
    pub probability: f32,
    /// The event that it was found at.
    pub event: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub loading: bool,
    /// Why nothing can be routed.
    pub failure: Option<String>,
    /// Why the embedder routes alone.
    pub judge_off: Option<String>,
    pub indexed: usize,
    pub backlog: usize,
    pub device: Option<DeviceChoice>,
    /// Why `auto` fell back to the CPU.
    pub device_reason: Option<String>,
    pub kernel: String,
    pub threads: usize,
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(stream.write_all(&line)?)
}

pub fn receive<T: DeserializeOwned>(stream: impl Read) -> Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_MESSAGE_BYTES)).read_until(b'\n', &mut line)?;
    ensure!(
        line.ends_with(b"\n"),
        "the message was cut short, or is over the limit of {MAX_MESSAGE_BYTES} bytes"
    );
    Ok(serde_json::from_slice(&line)?)
}
