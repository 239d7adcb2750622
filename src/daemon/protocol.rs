//! What a client and the daemon say to each other: one line of JSON each way.
//!
//! Any two versions must understand each other far enough for the newer to replace the older. So
//! the envelope, `Request::Stop`, `Response::Done` and `Response::Leaving` keep their form.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use oncue_base::settings::DeviceChoice;
use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::EventId;
use oncue_conversation::moment::Moment;
use oncue_conversation::outcome::Score;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_pipeline::{VerdictRequest, Verdicts};
use oncue_router::conflict::Conflict;
use oncue_router::{GuardQuery, Query};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_BYTES: u64 = 8 << 20;

/// The request is parsed only after the builds are compared, since a newer one may have any form.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub build: Build,
    #[serde(rename = "ask")]
    pub request: serde_json::Value,
}

/// Orders binaries, so that a newer one replaces an older daemon and never the other way round.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Build {
    version: [u32; 3],
    /// When the binary's file was last changed, in seconds.
    modified: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Route(Box<RouteRequest>),
    Guard(Box<GuardRequest>),
    /// Drop a conversation's pending moments and verdicts.
    Reset(ConversationId),
    Task(Box<Task>),
    /// The moment of a recent event.
    Moment(EventId),
    Status,
    /// The status, once the models are loaded and every note on disk is indexed.
    Ready,
    Stop,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RouteRequest {
    pub request: VerdictRequest,
    /// The event under which the conversation's journal is to have the scores.
    pub event: Option<EventId>,
    /// How long to wait for verdicts. None only queues the moment.
    pub wait_ms: Option<u64>,
}

/// Asks which judged guards a call breaks.
#[derive(Serialize, Deserialize)]
pub struct GuardRequest {
    pub conversation: ConversationId,
    pub call: GuardQuery,
    /// The event under which the conversation's journal is to have the scores.
    pub event: Option<EventId>,
    pub wait_ms: u64,
}

/// Work for the models that belongs to no conversation.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Search {
        query: String,
        location: Location,
        count: usize,
    },
    Conflicts(Box<Note>),
    /// Whether a prompt's statements hold a correction or a preference. The prompt itself may be
    /// too long for a message.
    Lesson(Vec<String>),
    /// The score of the query's forced note.
    Score(Box<Query>),
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Verdicts(Verdicts),
    /// Notes' ids, each with a cosine.
    Nearest(Vec<(String, f32)>),
    Conflicts(Vec<Conflict>),
    Lesson(bool),
    Score(Option<Score>),
    Moment(Option<Box<Moment>>),
    Status(Status),
    Done,
    /// The daemon is exiting, and the client should ask the next one.
    Leaving,
    Error(String),
}

/// `oncue status --json` prints these fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub loading: bool,
    /// Why nothing can be routed.
    pub failure: Option<String>,
    /// Why the embedder routes alone.
    pub judge_off: Option<String>,
    pub large_judge: LargeJudgeStatus,
    pub indexed: usize,
    pub backlog: usize,
    pub device: Option<DeviceChoice>,
    /// Why `auto` fell back to the CPU.
    pub device_reason: Option<String>,
    pub kernel: String,
    pub threads: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LargeJudgeStatus {
    /// Its files have not been pulled.
    #[default]
    Absent,
    /// The settings turn it off, or the small judge is not in use.
    Off,
    Loading,
    Ready,
    /// It did not load, for this reason. The small judge decides alone.
    Failed(String),
}

impl Build {
    pub fn own() -> Self {
        let version = [
            env!("CARGO_PKG_VERSION_MAJOR"),
            env!("CARGO_PKG_VERSION_MINOR"),
            env!("CARGO_PKG_VERSION_PATCH"),
        ];
        let modified = || {
            let time = std::env::current_exe()
                .ok()?
                .metadata()
                .ok()?
                .modified()
                .ok()?;
            Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
        };
        Self {
            version: version.map(|part| part.parse().unwrap_or(0)),
            modified: modified().unwrap_or(0),
        }
    }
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
