//! What each agent's file has to say about it.

use std::path::Path;

use anyhow::Result;
use oncue_conversation::action::Action;
use oncue_conversation::event::Event;
use serde_json::Value;

use crate::Playback;
use crate::autoload::Autoload;
use crate::collector::TurnCollector;
use crate::folder::UserFolder;
use crate::install::Setup;
use crate::reply::{ReplyFormat, ReplyLimit};
use crate::reverse_lines::ReverseLines;

pub struct Description {
    /// The name that `--agent` takes, which is also that of the agent's program. Notes and
    /// journals store it, so it must never change.
    pub name: &'static str,
    /// The name that messages use.
    pub title: &'static str,
    /// The events that get a hook. Any other event is an error.
    pub events: &'static [HookEvent],
    /// Reads what all of the agent's events have, beyond their session, folder and transcript.
    pub read_every_event: Option<EventReader>,
    /// Turns a tool's name and input into an action, with the constructors in `tools`.
    pub action: fn(&str, &Value) -> Action,
    pub transcript: TranscriptFormat,
    pub reply_format: ReplyFormat,
    pub reply_limit: ReplyLimit,
    pub folder: UserFolder,
    pub autoload: Autoload,
    pub setup: Setup,
}

/// Fills an event in from the JSON that the agent sent.
pub type EventReader = fn(&Value, &mut Event);

pub struct HookEvent {
    /// The agent's own name for the event.
    pub name: &'static str,
    pub mode: HookMode,
    pub read: EventReader,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HookMode {
    /// The hook waits for the models, and replies with their hints.
    Wait,
    /// The hook only queues the event, and a later hook collects the hints.
    Submit,
}

pub struct TranscriptFormat {
    /// Gives the collector the turns in these lines, newest first, until it has enough.
    pub collect_turns: fn(ReverseLines, &mut TurnCollector),
    /// Returns the texts that hooks have added since the last compaction, if those are recorded.
    pub collect_replies: Option<fn(ReverseLines) -> Vec<String>>,
    /// The JSON pointer to the working folder in a line, if the transcript records that folder.
    pub cwd_pointer: Option<&'static str>,
    pub playback: PlaybackMethod,
}

/// How the events of a past conversation are rebuilt.
pub enum PlaybackMethod {
    /// Each prompt, tool call, failure and turn's end among the turns gives one event.
    FromTurns,
    /// This function adds the events, given the transcript and the folder that it began in.
    Own(fn(&Path, &Path, &mut Playback) -> Result<()>),
}

impl HookEvent {
    pub const fn wait(name: &'static str, read: EventReader) -> Self {
        Self {
            name,
            mode: HookMode::Wait,
            read,
        }
    }

    pub const fn submit(name: &'static str, read: EventReader) -> Self {
        Self {
            name,
            mode: HookMode::Submit,
            read,
        }
    }
}
