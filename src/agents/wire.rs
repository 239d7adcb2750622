//! Reads the JSON that an agent sends to a hook. The fields that all agents share are read here.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use oncue_base::text::head;
use oncue_conversation::event::{ConversationId, Event, EventKind, History};
use oncue_notes::project::LONGEST_PATH;
use serde_json::{Value, json};

use crate::reply::is_continuation;
use crate::{Agent, json};

/// A hook answers `doctor` with these words, and then the home that it uses.
pub const PROBE_ANSWER: &str = "oncue answers from ";
/// The session of the events that `doctor` sends.
const PROBE_SESSION: &str = "oncue-doctor-probe";
const MAX_VALUES: usize = 1_000_000;
/// An error quotes no more of an unknown event's name than this.
const QUOTED_NAME_LENGTH: usize = 40;

impl Agent {
    /// Reads one event. `default_name` stands in for a missing `hook_event_name`.
    pub fn parse_event(self, bytes: &[u8], default_name: Option<&str>) -> Result<Event> {
        ensure!(
            !json::has_more_values(bytes, MAX_VALUES),
            "the event is over the limit of {MAX_VALUES} JSON values"
        );
        let wire = json::parse(bytes).context("the event is not JSON")?;

        let name = non_empty(&wire, "hook_event_name")
            .or(default_name)
            .context("the event has no hook_event_name")?;
        let Some(known) = self.0.events.iter().find(|event| event.name == name) else {
            let name = head(name, QUOTED_NAME_LENGTH);
            bail!(
                "{name:?} is not an event that oncue takes from {}",
                self.title()
            );
        };

        let mut event = read_shared_fields(name, &wire);
        if let Some(read) = self.0.read_every_event {
            read(&wire, &mut event);
        }
        (known.read)(&wire, &mut event);
        if event.kind.prompt().is_some_and(is_continuation) {
            event.kind = EventKind::Ignored;
        }
        Ok(event)
    }

    /// Returns the JSON with which `doctor` tries the hook of this event.
    pub fn probe(self, event_name: &str) -> String {
        json!({ "session_id": PROBE_SESSION, "hook_event_name": event_name }).to_string()
    }

    /// Returns the home that a hook names in its reply to a probe.
    pub fn home_in_probe_reply(self, reply: &str) -> Option<PathBuf> {
        let reply: Value = serde_json::from_str(reply).ok()?;
        let context = reply.pointer(self.0.reply_format.context_pointer)?;
        let home = context.as_str()?.strip_prefix(PROBE_ANSWER)?;
        Some(home.into())
    }
}

fn read_shared_fields(name: &str, wire: &Value) -> Event {
    let session = id(wire, "session_id").or_else(|| id(wire, "transcript_path"));
    let session = session.unwrap_or_default();
    let subagent = id(wire, "agent_id").unwrap_or_default();
    let cwd = path(wire, "cwd").or_else(|| std::env::current_dir().ok());
    let history = path(wire, "transcript_path").map(History::of_transcript);

    Event {
        name: name.to_owned(),
        conversation: ConversationId::new(&session, &subagent),
        history: history.unwrap_or_default(),
        tool: json::field(wire, "tool_name").to_owned(),
        attempt_id: id(wire, "tool_use_id").unwrap_or_default(),
        is_probe: session == PROBE_SESSION,
        ..Event::new(EventKind::Ignored, cwd.unwrap_or_default())
    }
}

/// Reads the start of a session whose `source` says whether the context was just emptied.
pub fn read_session_start(wire: &Value, event: &mut Event) {
    event.kind = match json::field(wire, "source") {
        "compact" | "clear" => EventKind::Compacted,
        _ => EventKind::Started,
    };
}

/// Reads the start of a session at which a hook should add no text.
pub fn read_silent_session_start(wire: &Value, event: &mut Event) {
    read_session_start(wire, event);
    event.takes_context = false;
}

/// Reads an event that tells of a compaction, and at which a hook can add no text.
pub fn read_silent_compaction(_: &Value, event: &mut Event) {
    event.kind = EventKind::Compacted;
    event.takes_context = false;
}

pub fn read_subagent_start(_: &Value, event: &mut Event) {
    event.kind = EventKind::SubagentStarted;
}

pub fn read_stop(wire: &Value, event: &mut Event) {
    read_turn_end(wire, "last_assistant_message", event);
}

/// A turn that a hook has already prolonged is left to end, so that there can be no loop.
pub fn read_turn_end(wire: &Value, words_key: &str, event: &mut Event) {
    if wire["stop_hook_active"] != true {
        event.kind = EventKind::TurnEnd(json::field(wire, words_key).to_owned());
    }
}

fn non_empty<'a>(wire: &'a Value, key: &str) -> Option<&'a str> {
    wire[key].as_str().filter(|text| !text.is_empty())
}

/// An id may be a string or a number.
fn id(wire: &Value, key: &str) -> Option<String> {
    match &wire[key] {
        Value::Number(number) => Some(number.to_string()),
        _ => non_empty(wire, key).map(str::to_owned),
    }
}

fn path(wire: &Value, key: &str) -> Option<PathBuf> {
    non_empty(wire, key).map(|path| head(path, LONGEST_PATH).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hook_of_every_agent_can_answer_a_probe() {
        for agent in Agent::ALL {
            for hook in agent.0.events {
                let probe = agent.probe(hook.name);
                let event = agent.parse_event(probe.as_bytes(), None).unwrap();
                assert!(event.is_probe);

                let reply = agent.reply(&event, &format!("{PROBE_ANSWER}/notes"), None);
                assert_eq!(agent.home_in_probe_reply(&reply), Some("/notes".into()));
            }
        }
    }

    #[test]
    fn an_event_with_no_hook_is_an_error_that_names_the_agent() {
        for agent in Agent::ALL {
            let error = agent.parse_event(b"{}", Some("Lunch")).unwrap_err();
            assert!(error.to_string().ends_with(agent.title()));
        }
    }
}
