//! Claude Code: its hook events, its transcript, and the reply that it takes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::tail::Tail;
use super::{Event, Kind, json, tools};
use crate::moment::{Action, Cue, Turn, stands_alone};
use crate::text::fingerprint;

/// Past this many UTF-16 units the client moves a hook's text into a file, and shows a preview.
pub const CONTEXT_LIMIT: usize = 10_000;
/// More steps than a moment holds, since calls of oncue itself don't count there.
const RECENT_STEPS: usize = 6;
const MOST_PROMPTS: usize = 4;
const NOT_THE_USER: [&str; 6] =
    ["<command-", "<local-command", "<task-notification", "<bash-", "<teammate-message", "[Request interrupted"];
const WRAPPERS: [&str; 4] = ["ide_opened_file", "ide_selection", "ide_diagnostics", "system-reminder"];
const REFUSAL: &str = "The user doesn't want to proceed with this tool use";
const REASON_MARKS: [&str; 2] = ["reason for the rejection:", "the user said:"];

pub fn parse_event(bytes: &[u8]) -> Result<Event> {
    let wire = json::parse(bytes).context("the event is not JSON")?;
    let field = |key: &str| wire[key].as_str().unwrap_or_default();
    let name = wire["hook_event_name"].as_str().context("the event has no hook_event_name")?;
    let action = |call: &Value| tools::action(call["tool_name"].as_str().unwrap_or_default(), &call["tool_input"]);
    let result =
        |call: &Value| (action(call), text_of(call["tool_response"].get("stdout").unwrap_or(&call["tool_response"])));
    let kind = match name {
        "UserPromptSubmit" => users_words(field("prompt")).map_or(Kind::Ignored, |words| Kind::Cue(Cue::Prompt(words))),
        "PreToolUse" => Kind::Cue(Cue::Call(action(&wire))),
        "PostToolUseFailure" if wire["is_interrupt"] != true => {
            Kind::Cue(Cue::Failure { action: action(&wire), output: field("error").to_owned() })
        }
        "PostToolUse" => Kind::Results(vec![result(&wire)]),
        "PostToolBatch" => Kind::Results(wire["tool_calls"].as_array().into_iter().flatten().map(result).collect()),
        "SessionStart" if matches!(field("source"), "compact" | "clear") => Kind::Compacted,
        "SessionStart" => Kind::Started,
        _ => Kind::Ignored,
    };
    let (transcript, agent) = (field("transcript_path"), field("agent_id"));
    let session = Some(field("session_id")).filter(|id| !id.is_empty()).unwrap_or(transcript);
    Ok(Event {
        name: name.to_owned(),
        conversation: fingerprint(&[session, agent]),
        cwd: Some(field("cwd"))
            .filter(|cwd| !cwd.is_empty())
            .map_or_else(|| std::env::current_dir().unwrap_or_default(), PathBuf::from),
        transcript: own_transcript(transcript, agent),
        kind,
    })
}

/// A subagent's hooks are told the parent's transcript, which has none of its lines.
fn own_transcript(path: &str, agent: &str) -> Option<PathBuf> {
    match (path, agent) {
        ("", _) => None,
        (_, "") => Some(path.into()),
        _ if agent.contains('/') => None,
        _ => Some(Path::new(path).with_extension("").join(format!("subagents/agent-{agent}.jsonl"))),
    }
}

pub fn reply(event: &Event, context: &str) -> String {
    json!({ "hookSpecificOutput": { "hookEventName": event.name, "additionalContext": context } }).to_string()
}

/// The last few steps, and the prompts back to the one that set the topic. Oldest first.
/// Hooks' records are other kinds of line, so our own hints are never read back.
pub fn history(transcript: &Path) -> Vec<Turn> {
    let (mut turns, mut outputs) = (Vec::new(), HashMap::new());
    let (mut steps, mut prompts) = (0, 0);
    for line in Tail::open(transcript).into_iter().flatten() {
        if steps >= RECENT_STEPS && !may_hold_users_words(&line) {
            continue;
        }
        let Ok(record) = json::parse(&line) else { continue };
        for block in blocks(&record).iter().rev() {
            let field = |key: &str| block[key].as_str().unwrap_or_default();
            let turn = match (record["type"].as_str(), field("type")) {
                (Some("assistant"), "text") => Some(Turn::Agent(field("text").to_owned())),
                // A call with no result is the current one, or runs beside it.
                (Some("assistant"), "tool_use") => outputs.remove(field("id")).map(|output| {
                    steps += 1;
                    Turn::Tool { action: tools::action(field("name"), &block["input"]), output }
                }),
                (_, "tool_result") => match text_of(&block["content"]) {
                    output if output.starts_with(REFUSAL) => refusal_reason(&output).map(Turn::User),
                    output => {
                        outputs.insert(field("tool_use_id").to_owned(), output);
                        None
                    }
                },
                (_, "text") => users_words(field("text")).map(Turn::User),
                _ => None,
            };
            let is_enough =
                matches!(&turn, Some(Turn::User(words)) if stands_alone(words) || prompts + 1 == MOST_PROMPTS);
            prompts += usize::from(matches!(turn, Some(Turn::User(_))));
            turns.extend(turn);
            if is_enough {
                turns.reverse();
                return turns;
            }
        }
    }
    turns.reverse();
    turns
}

/// What the user said in refusing one of these calls, if anything.
pub fn refusal(results: &[(Action, String)]) -> Option<String> {
    results.iter().filter(|(_, output)| output.starts_with(REFUSAL)).find_map(|(_, output)| refusal_reason(output))
}

fn refusal_reason(output: &str) -> Option<String> {
    users_words(REASON_MARKS.iter().find_map(|mark| output.split_once(mark))?.1)
}

/// Spares parsing the long lines between a request and its latest steps.
fn may_hold_users_words(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    let is_prompt = line.contains("\"user\"") && !line.contains("\"tool_use_id\"");
    is_prompt || line.contains("\"queued_command\"") || line.contains(REFUSAL)
}

/// The blocks of a line of the conversation proper, with plain text as one block.
fn blocks(record: &Value) -> Vec<Value> {
    let content = match record["type"].as_str() {
        _ if record["isMeta"] == true || record["isCompactSummary"] == true => return Vec::new(),
        Some("user" | "assistant") => &record["message"]["content"],
        Some("attachment") if record["attachment"]["type"] == "queued_command" => &record["attachment"]["prompt"],
        _ => return Vec::new(),
    };
    content.as_array().cloned().unwrap_or_else(|| vec![json!({ "type": "text", "text": content })])
}

fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
        _ => String::new(),
    }
}

/// A prompt less what the client or an IDE wrapped around it. None if a machine wrote it.
fn users_words(prompt: &str) -> Option<String> {
    let mut words = prompt.to_owned();
    for tag in WRAPPERS {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        let mut pieces = words.split(&open);
        let first = pieces.next().unwrap_or_default();
        words = [first]
            .into_iter()
            .chain(pieces.map(|piece| piece.split_once(&close).map_or(piece, |(_, after)| after)))
            .collect();
    }
    let words = match words.split_once("<command-args>") {
        Some((before, arguments)) if before.trim_start().starts_with("<command-") => {
            arguments.split("</command-args>").next()?.trim()
        }
        _ => words.trim(),
    };
    (!words.is_empty() && !NOT_THE_USER.iter().any(|start| words.starts_with(start))).then(|| words.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history_of(lines: &[Value], unfinished: &str) -> Vec<Turn> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.iter().map(|line| format!("{line}\r\n")).collect::<String>() + unfinished).unwrap();
        history(file.path())
    }

    fn line(role: &str, content: Value) -> Value {
        json!({ "type": role, "message": { "role": role, "content": content } })
    }

    fn step(id: usize, output: &str) -> [Value; 2] {
        let id = id.to_string();
        [
            line("assistant", json!([{ "type": "tool_use", "id": id, "name": "Read", "input": { "file_path": "a" } }])),
            line("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": output }])),
        ]
    }

    const REQUEST: &str = "please move the session store over to redis";

    #[test]
    fn finds_the_request_behind_many_steps_and_other_records() {
        let mut lines =
            vec![line("user", json!("an earlier request on quite another topic")), line("user", json!(REQUEST))];
        lines.extend((0..300).flat_map(|id| step(id, &"x".repeat(2000))));
        lines.extend([
            json!({ "type": "attachment", "attachment": { "type": "hook_additional_context", "content": ["a hint"] } }),
            json!({ "type": "api-request-blob", "message": { "role": "user", "content": "a hint" } }),
            json!({ "type": "user", "isMeta": true, "message": { "content": "a caveat" } }),
            line("user", json!("<local-command-stdout>done</local-command-stdout>")),
            line("assistant", json!([{ "type": "text", "text": "Next." }])),
        ]);
        let turns = history_of(&lines, "{\"type\":\"user\",\"mess");
        assert_eq!(turns.len(), RECENT_STEPS + 2);
        assert_eq!((&turns[0], turns.last()), (&Turn::User(REQUEST.into()), Some(&Turn::Agent("Next.".into()))));
    }

    #[test]
    fn a_refusals_reason_is_the_users_words_and_an_ides_wrapper_is_not() {
        let mut lines = vec![line("user", json!(format!("<ide_selection>auth.ts</ide_selection>\n{REQUEST}")))];
        lines.extend(step(
            1,
            &format!("{REFUSAL}. The user provided the following reason for the rejection:  use pnpm"),
        ));
        assert_eq!(history_of(&lines, ""), [Turn::User(REQUEST.into()), Turn::User("use pnpm".into())]);
    }

    #[test]
    fn a_subagent_has_its_own_conversation_and_transcript() {
        let event = |agent: &str| {
            let wire = json!({ "hook_event_name": "PreToolUse", "session_id": "s", "transcript_path": "/t/s.jsonl", "agent_id": agent });
            parse_event(wire.to_string().as_bytes()).unwrap()
        };
        assert_ne!(event("").conversation, event("a1").conversation);
        assert_eq!(event("a1").transcript.unwrap(), Path::new("/t/s/subagents/agent-a1.jsonl"));
    }
}
