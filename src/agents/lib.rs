//! Coding agents' events, transcripts and settings, turned into our own types at the edge.
//!
//! All that oncue knows of an agent is in that agent's file, as one [`Description`]. To add an
//! agent, write such a file and name it in the list below.

pub mod autoload;
mod branch;
mod collector;
mod database;
mod description;
pub mod folder;
pub mod install;
mod json;
pub mod load_settings;
mod patch;
mod playback;
mod plugin;
pub mod reply;
mod reverse_lines;
mod tool_names;
pub mod tools;
mod transcript;
mod wire;

mod claude;
mod cline;
mod codex;
mod copilot;
mod gemini;
mod kilo;
mod opencode;
mod pi;
mod qwen;

use std::fmt;

use clap::builder::PossibleValue;
use oncue_conversation::event::Event;
use oncue_notes::note::AgentName;

use autoload::Autoload;
pub use branch::Rewind;
use description::Description;
use folder::UserFolder;
pub use json::parse as parse_json;
pub use playback::Playback;
use reply::ReplyLimit;
pub use transcript::Transcript;
pub use wire::PROBE_ANSWER;

/// One of the agents that oncue knows.
#[derive(Clone, Copy)]
pub struct Agent(&'static Description);

impl Agent {
    /// The first is the default, which a hook with no `--agent` serves.
    pub const ALL: [Self; 9] = [
        Self(&claude::DESCRIPTION),
        Self(&codex::DESCRIPTION),
        Self(&gemini::DESCRIPTION),
        Self(&qwen::DESCRIPTION),
        Self(&copilot::DESCRIPTION),
        Self(&opencode::DESCRIPTION),
        Self(&kilo::DESCRIPTION),
        Self(&pi::DESCRIPTION),
        Self(&cline::DESCRIPTION),
    ];

    /// The name that `--agent` takes, which is also that of the agent's program.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The name under which notes and journals store the agent.
    pub fn id(self) -> AgentName {
        self.name().into()
    }

    pub fn with_id(id: &AgentName) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.id() == *id)
    }

    /// The name that messages use.
    pub fn title(self) -> &'static str {
        self.0.title
    }

    /// Where the agent keeps the user's own settings and instructions.
    pub fn folder(self) -> &'static UserFolder {
        &self.0.folder
    }

    /// What the agent puts in its context by itself.
    pub fn autoload(self) -> &'static Autoload {
        &self.0.autoload
    }

    pub fn advice(self) -> &'static install::Advice {
        &self.0.setup.advice
    }

    pub fn reply_limit(self) -> ReplyLimit {
        self.0.reply_limit
    }

    /// Returns a reply that adds `context` for the model, and shows `shown` to the user.
    pub fn reply(self, event: &Event, context: &str, shown: Option<&str>) -> String {
        let format = &self.0.reply_format;
        format.finish((format.context)(&event.name, context), shown)
    }

    /// Returns a reply that the model sees nothing of.
    pub fn notice(self, shown: Option<&str>) -> String {
        self.0.reply_format.finish(serde_json::json!({}), shown)
    }

    /// Returns a reply that refuses the tool call. No reply ever allows one, since that is for the
    /// agent's own permission check.
    pub fn denial(self, event: &Event, reason: &str, shown: Option<&str>) -> String {
        let format = &self.0.reply_format;
        format.finish((format.refusal)(&event.name, reason), shown)
    }

    /// Returns a reply that makes the agent go on at the end of its turn. The reason must begin
    /// with [`reply::CONTINUATION_HEADING`].
    pub fn continuation(self, reason: &str, shown: Option<&str>) -> String {
        let format = &self.0.reply_format;
        format.finish((format.continuation)(reason), shown)
    }
}

impl Default for Agent {
    fn default() -> Self {
        Self::ALL[0]
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl clap::ValueEnum for Agent {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(self.title()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tempfile::NamedTempFile;

    use super::*;

    /// Writes a transcript with one line for each record.
    pub fn transcript_of(records: &[Value]) -> NamedTempFile {
        let text: String = records.iter().map(|line| format!("{line}\n")).collect();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        file
    }

    #[test]
    fn each_agent_is_found_by_its_own_id() {
        for agent in Agent::ALL {
            let found = Agent::with_id(&agent.id()).unwrap();
            assert_eq!(found.title(), agent.title());
        }
    }
}
