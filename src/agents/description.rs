//! What each agent's file has to say about it.

use oncue_conversation::action::Action;
use oncue_conversation::event::Event;
use serde_json::Value;

use crate::autoload::Autoload;
use crate::folder::UserFolder;
use crate::install::Setup;
use crate::reply::{ReplyFormat, ReplyLimit};
use crate::transcript::TranscriptFormat;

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
