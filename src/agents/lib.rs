//! Coding agents' events and transcripts, turned into our own types at the edge.

pub mod autoload;
mod claude;
mod codex;
pub mod folder;
mod gemini;
pub mod install;
mod json;
mod playback;
mod recent;
mod tail;
pub mod tools;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub use playback::Playback;

use oncue_base::text::head;
use oncue_conversation::event::{ConversationId, Event, EventKind, History, Turn};
use oncue_notes::note::AgentName;
use oncue_notes::project::LONGEST_PATH;
use recent::Recent;
use tail::Tail;

/// Past this size a client cuts a hook's text, or moves it into a file. `Agent::size` has the unit.
pub const CONTEXT_LIMIT: usize = 10_000;
/// A text longer than this cannot go out whole within the agent's limit.
pub const LONGEST_HINT: usize = CONTEXT_LIMIT - 500;
/// What a hook tells `doctor`, before the home that it uses.
pub const PROBE_ANSWER: &str = "oncue answers from ";
const MOST_VALUES: usize = 1_000_000;
/// The session of the events that `doctor` sends.
pub const PROBE_SESSION: &str = "oncue-doctor-probe";

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    #[default]
    Claude,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// As `--agent` takes it, and as its program is called.
    pub fn name(self) -> &'static str {
        ["claude", "codex", "gemini"][self as usize]
    }

    /// The name under which notes and journals store it.
    pub fn id(self) -> AgentName {
        self.name().into()
    }

    pub fn with_id(id: &AgentName) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.id() == *id)
    }

    pub fn title(self) -> &'static str {
        ["Claude Code", "Codex CLI", "Gemini CLI"][self as usize]
    }

    /// Where the agent keeps the user's own settings and instructions.
    pub fn folder(self) -> &'static folder::UserFolder {
        match self {
            Self::Claude => &claude::FOLDER,
            Self::Codex => &codex::FOLDER,
            Self::Gemini => &gemini::FOLDER,
        }
    }

    /// What the agent puts in its context by itself.
    pub fn autoload(self) -> &'static autoload::Autoload {
        match self {
            Self::Claude => &claude::AUTOLOAD,
            Self::Codex => &codex::AUTOLOAD,
            Self::Gemini => &gemini::AUTOLOAD,
        }
    }

    /// `unnamed` stands in for a missing `hook_event_name`.
    pub fn parse_event(self, bytes: &[u8], unnamed: Option<&str>) -> Result<Event> {
        ensure!(
            !json::has_more_values(bytes, MOST_VALUES),
            "the event is over the limit of {MOST_VALUES} JSON values"
        );
        let wire = json::parse(bytes).context("the event is not JSON")?;
        let field = |key: &str| wire[key].as_str().filter(|text| !text.is_empty());
        let name = field("hook_event_name")
            .or(unnamed)
            .context("the event has no hook_event_name")?;
        let id = |key: &str| {
            field(key)
                .map(str::to_owned)
                .or_else(|| wire[key].as_number().map(ToString::to_string))
        };
        let path = |key: &str| field(key).map(|path| PathBuf::from(head(path, LONGEST_PATH)));
        let session = id("session_id")
            .or_else(|| id("transcript_path"))
            .unwrap_or_default();
        let mut event = Event {
            name: name.to_owned(),
            conversation: ConversationId::new(&session, &id("agent_id").unwrap_or_default()),
            cwd: path("cwd").unwrap_or_else(|| std::env::current_dir().unwrap_or_default()),
            history: path("transcript_path")
                .map(History::of_transcript)
                .unwrap_or_default(),
            kind: EventKind::Ignored,
            actions: Vec::new(),
            takes_context: true,
            compaction: None,
            is_probe: session == PROBE_SESSION,
        };
        let is_known = match self {
            Self::Claude => claude::read(&wire, &mut event),
            Self::Codex => codex::read(&wire, &mut event),
            Self::Gemini => gemini::read(&wire, &mut event),
        };
        ensure!(
            is_known,
            "{:?} is not an event that oncue takes from {}",
            head(name, 40),
            self.title()
        );
        Ok(event)
    }

    /// The last few steps, and the prompts back to the one that set the topic, when the transcript had this length.
    pub fn history(self, transcript: &Path, length: u64) -> Vec<Turn> {
        self.read(Tail::before(transcript, length), Recent::default())
    }

    /// Every turn in these bytes of a transcript.
    pub fn turns(self, transcript: &Path, bytes: Range<u64>) -> Vec<Turn> {
        self.read(Tail::of(transcript, bytes), Recent::whole())
    }

    /// Oldest first.
    fn read(self, lines: Option<Tail>, recent: Recent) -> Vec<Turn> {
        match self {
            Self::Claude => claude::history(lines, recent),
            Self::Codex => codex::history(lines, recent),
            Self::Gemini => gemini::history(lines, recent),
        }
    }

    /// Codex allows 2,500 tokens, and reckons four bytes to each. Gemini has no known limit, and is held to Claude's.
    pub fn size(self, text: &str) -> usize {
        if self == Self::Codex {
            text.len()
        } else {
            text.encode_utf16().count()
        }
    }

    /// `context` is for the model, and `shown` for the user.
    pub fn reply(self, event: &Event, context: &str, shown: Option<&str>) -> String {
        with_shown(
            serde_json::json!({ "hookSpecificOutput": { "hookEventName": event.name, "additionalContext": context } }),
            shown,
        )
    }

    /// Refuses the tool call. No reply ever allows one: that is for the agent's own permission check.
    pub fn denial(self, event: &Event, reason: &str, shown: Option<&str>) -> String {
        let decision = serde_json::json!({ "hookEventName": event.name, "permissionDecision": "deny", "permissionDecisionReason": reason });
        match self {
            Self::Gemini => with_shown(
                serde_json::json!({ "decision": "deny", "reason": reason }),
                shown,
            ),
            _ => with_shown(serde_json::json!({ "hookSpecificOutput": decision }), shown),
        }
    }
}

/// The folder that a conversation began in, if its transcript says.
fn folder_in(transcript: &Path) -> Option<PathBuf> {
    let opening: Vec<Vec<u8>> = Tail::of(transcript, 0..1 << 20)?.collect();
    let mut records = opening
        .iter()
        .rev()
        .filter_map(|line| json::parse(line).ok());
    records.find_map(|record| {
        record["cwd"]
            .as_str()
            .or(record["payload"]["cwd"].as_str())
            .map(PathBuf::from)
    })
}

fn with_shown(mut reply: Value, shown: Option<&str>) -> String {
    if let Some(shown) = shown {
        reply["systemMessage"] = shown.into();
    }
    reply.to_string()
}
