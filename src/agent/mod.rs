//! Coding agents' events and transcripts, turned into our own types at the edge.

pub mod claude;
mod json;
mod tail;
pub mod tools;

use std::path::PathBuf;

use crate::moment::{Action, Cue};

/// One run of a hook.
#[derive(Debug)]
pub struct Event {
    /// The agent's own name for it, which a reply must repeat.
    pub name: String,
    /// Identifies one context window: a subagent has its own.
    pub conversation: u64,
    pub cwd: PathBuf,
    pub transcript: Option<PathBuf>,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// Something to route.
    Cue(Cue),
    /// Tool calls have ended, with these outputs: a chance to hand over hints.
    Results(Vec<(Action, String)>),
    /// The agent has lost its earlier hints.
    Compacted,
    Started,
    Ignored,
}
