//! What an agent tells a hook, and the turns that came before it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oncue_base::text::fingerprint;
use oncue_notes::project::Location;
use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::moment::Moment;

/// One run of a hook.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventKind,
    /// The agent's own name for the event, which a reply must repeat.
    pub name: String,
    pub conversation: ConversationId,
    pub cwd: PathBuf,
    /// Where a past event is played, if that is in another project than `cwd`.
    pub played_at: Option<Location>,
    pub history: History,
    /// Whether the event is played from a transcript, so that files may have changed since.
    pub is_past: bool,
    /// The agent's name for the tool of the event's call. It is empty if that is not known.
    pub tool: String,
    /// What the event's tool call does, for exact triggers. A patch has an action for each file.
    pub actions: Vec<Action>,
    /// The agent's id for this attempt at a tool call, which is the same for all of its hooks. It
    /// is empty if the agent gives none.
    pub attempt_id: String,
    /// Whether text in the reply reaches the model.
    pub takes_context: bool,
    /// Identifies a compaction that only the transcript tells of.
    pub compaction: Option<u64>,
    /// Whether `doctor` sent the event, to see if the hook answers.
    pub is_probe: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    /// The user has sent these words.
    Prompt(String),
    /// The agent is about to call a tool.
    Call(Action),
    /// A tool call has failed.
    Failure(ToolResult),
    /// A tool call has succeeded. There is nothing to route, but late hints can be handed over.
    Success(ToolResult),
    /// A round of tool calls has ended, well or not.
    Results {
        results: Vec<ToolResult>,
        /// What the user said in refusing one of the calls. It is routed as a prompt.
        refusal: Option<String>,
    },
    /// The agent is about to end its turn, with these last words.
    TurnEnd(String),
    Started,
    /// The agent has compacted or cleared its context, and so has lost its earlier hints.
    Compacted,
    SubagentStarted,
    Ignored,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// A patch is known by the first file that it changes.
    pub action: Action,
    /// What a patch does to each further file.
    pub other_files: Vec<Action>,
    pub output: String,
    pub status: ToolStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ToolStatus {
    /// The agent reported no error.
    #[default]
    Succeeded,
    Failed,
    /// The user did not let the call run.
    Refused,
}

/// One step of a conversation's history.
#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    User(String),
    Agent(String),
    Tool(ToolResult),
}

/// Where the turns before an event are found.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum History {
    #[default]
    None,
    /// In the agent's transcript, up to this length in bytes.
    Transcript { path: PathBuf, length: u64 },
    /// Here, oldest first. Only the first `before` of them precede the event.
    Turns { all: Arc<[Turn]>, before: usize },
    /// The turns are gone, and only the moment that was made from them is left.
    Moment(Box<Moment>),
}

/// Identifies one context window. A subagent has its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConversationId(u64);

impl Event {
    /// An event of a new conversation, with no history.
    pub fn new(kind: EventKind, cwd: PathBuf) -> Self {
        let actions = match &kind {
            EventKind::Call(action) => vec![action.clone()],
            _ => Vec::new(),
        };
        Self {
            kind,
            name: String::new(),
            conversation: ConversationId::random(),
            cwd,
            played_at: None,
            history: History::None,
            is_past: false,
            tool: String::new(),
            actions,
            attempt_id: String::new(),
            takes_context: true,
            compaction: None,
            is_probe: false,
        }
    }

    /// The location whose notes apply to the event.
    pub fn location(&self) -> Location {
        self.played_at
            .clone()
            .unwrap_or_else(|| Location::of(&self.cwd))
    }
}

impl ToolResult {
    /// Returns all that the call does, as the event before it has that.
    pub fn actions(&self) -> Vec<Action> {
        let first = std::iter::once(&self.action);
        first.chain(&self.other_files).cloned().collect()
    }
}

impl ToolStatus {
    pub fn failed_if(has_failed: bool) -> Self {
        if has_failed {
            Self::Failed
        } else {
            Self::Succeeded
        }
    }
}

impl EventKind {
    /// The event that follows a tool call with this result.
    pub fn after(result: ToolResult) -> Self {
        match result.status {
            ToolStatus::Failed => Self::Failure(result),
            _ => Self::Success(result),
        }
    }

    /// The user's words, if the event brings any.
    pub fn prompt(&self) -> Option<&str> {
        match self {
            Self::Prompt(words) => Some(words),
            Self::Results { refusal, .. } => refusal.as_deref(),
            _ => None,
        }
    }

    /// What the tool calls gave, if the event follows any.
    pub fn results(&self) -> &[ToolResult] {
        match self {
            Self::Failure(result) | Self::Success(result) => std::slice::from_ref(result),
            Self::Results { results, .. } => results,
            _ => &[],
        }
    }

    /// Whether the models are asked which conditions hold at such an event.
    pub fn is_routed(&self) -> bool {
        self.prompt().is_some()
            || matches!(self, Self::Call(_) | Self::Failure(_) | Self::TurnEnd(_))
    }

    /// Whether the agent's context is empty at such an event.
    pub fn opens_context(&self) -> bool {
        matches!(self, Self::Started | Self::Compacted)
    }
}

impl History {
    pub fn transcript(&self) -> Option<&Path> {
        match self {
            Self::Transcript { path, .. } => Some(path),
            _ => None,
        }
    }

    /// The transcript as it is now. It may not exist yet.
    pub fn of_transcript(path: PathBuf) -> Self {
        let length = path.metadata().map_or(0, |metadata| metadata.len());
        Self::Transcript { path, length }
    }
}

impl ConversationId {
    /// From the agent's own ids. `subagent` is empty for the main conversation.
    pub fn new(session: &str, subagent: &str) -> Self {
        Self(fingerprint(&[session, subagent]))
    }

    pub fn random() -> Self {
        Self(fastrand::u64(..))
    }
}

/// The name of the conversation's ledger and journal.
impl fmt::Display for ConversationId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}
