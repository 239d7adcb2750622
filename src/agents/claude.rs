//! Claude Code: its hook events and its transcript.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;

use serde_json::{Value, json};

use super::autoload::{Autoload, MemoryIndex, NestedFiles};
use super::folder::{FolderVariable, UserFolder};
use super::json::text_of;
use super::recent::Recent;
use super::tail::Tail;
use super::{Playback, json, tools};
use oncue_base::text::without_elements;
use oncue_conversation::event::{Event, EventKind, History, ToolResult, Turn};

const NOT_THE_USER: [&str; 6] = [
    "<command-",
    "<local-command",
    "<task-notification",
    "<bash-",
    "<teammate-message",
    "[Request interrupted",
];
const WRAPPERS: [&str; 4] = [
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "system-reminder",
];
const REFUSAL: &str = "The user doesn't want to proceed with this tool use";
const REASON_MARKS: [&str; 2] = ["reason for the rejection:", "the user said:"];

pub const FOLDER: UserFolder = UserFolder {
    name: ".claude",
    moved_by: FolderVariable::Folder("CLAUDE_CONFIG_DIR"),
};
pub const AUTOLOAD: Autoload = Autoload {
    instruction_files: &["CLAUDE.md", "CLAUDE.local.md"],
    rules_folder: Some(".claude/rules"),
    memory_index: Some(MemoryIndex {
        file_name: "MEMORY.md",
        max_lines: 200,
        max_bytes: 25_000,
    }),
    nested_files: NestedFiles::OnDemand,
};

/// False for an event that oncue does not know.
pub fn read(wire: &Value, event: &mut Event) -> bool {
    let field = |key: &str| wire[key].as_str().unwrap_or_default();
    let action = |call: &Value| {
        tools::action(
            call["tool_name"].as_str().unwrap_or_default(),
            &call["tool_input"],
        )
    };
    let output = |call: &Value| {
        text_of(
            call["tool_response"]
                .get("stdout")
                .unwrap_or(&call["tool_response"]),
        )
    };
    let transcript = own_transcript(field("transcript_path"), field("agent_id"));
    event.history = transcript.map(History::of_transcript).unwrap_or_default();
    event.kind = match event.name.as_str() {
        "UserPromptSubmit" => {
            users_words(field("prompt")).map_or(EventKind::Ignored, EventKind::Prompt)
        }
        "PreToolUse" => {
            event.actions.push(action(wire));
            EventKind::Call(action(wire))
        }
        "PostToolUseFailure" if wire["is_interrupt"] == true => EventKind::Ignored,
        "PostToolUseFailure" => EventKind::Failure(ToolResult {
            action: action(wire),
            output: field("error").to_owned(),
        }),
        "PostToolUse" => EventKind::Success(ToolResult {
            action: action(wire),
            output: output(wire),
        }),
        "PostToolBatch" => {
            let calls = wire["tool_calls"].as_array().into_iter().flatten();
            let results: Vec<_> = calls
                .map(|call| ToolResult {
                    action: action(call),
                    output: output(call),
                })
                .collect();
            EventKind::Results {
                refusal: refusal(&results),
                results,
            }
        }
        "SessionStart" if matches!(field("source"), "compact" | "clear") => EventKind::Compacted,
        "SessionStart" => EventKind::Started,
        "SubagentStart" => EventKind::SubagentStarted,
        _ => return false,
    };
    true
}

/// A subagent's hooks are told the parent's transcript, which has none of its lines.
fn own_transcript(path: &str, agent: &str) -> Option<PathBuf> {
    match (path, agent) {
        ("", _) => None,
        (_, "") => Some(path.into()),
        _ if agent.contains('/') => None,
        _ => Some(
            Path::new(path)
                .with_extension("")
                .join(format!("subagents/agent-{agent}.jsonl")),
        ),
    }
}

/// Hooks' records are other kinds of line, so our own hints are never read back.
pub fn history(lines: Option<Tail>, mut recent: Recent) -> Vec<Turn> {
    let mut outputs = HashMap::new();
    for line in lines.into_iter().flatten() {
        if recent.needs_only_prompts() && !may_hold_users_words(&line) {
            continue;
        }
        let Ok(record) = json::parse(&line) else {
            continue;
        };
        for block in blocks(&record).iter().rev() {
            let field = |key: &str| block[key].as_str().unwrap_or_default();
            let turn = match (record["type"].as_str(), field("type")) {
                (Some("assistant"), "text") => Some(Turn::Agent(field("text").to_owned())),
                (Some("assistant"), "tool_use") => {
                    recent.output(outputs.remove(field("id"))).map(|output| {
                        Turn::Tool(ToolResult {
                            action: tools::action(field("name"), &block["input"]),
                            output,
                        })
                    })
                }
                (_, "tool_result") => match text_of(&block["content"]) {
                    output if output.starts_with(REFUSAL) => {
                        refusal_reason(&output).map(Turn::User)
                    }
                    output => {
                        outputs.insert(field("tool_use_id").to_owned(), output);
                        None
                    }
                },
                (_, "text") => users_words(field("text")).map(Turn::User),
                _ => None,
            };
            if turn.is_some_and(|turn| recent.push(turn)) {
                return recent.oldest_first();
            }
        }
    }
    recent.oldest_first()
}

/// What the user said in refusing one of these calls, if anything.
fn refusal(results: &[ToolResult]) -> Option<String> {
    results
        .iter()
        .filter(|result| result.output.starts_with(REFUSAL))
        .find_map(|result| refusal_reason(&result.output))
}

/// Adds the events that Claude Code fired just before it wrote each line of the transcript. Each
/// is read as the hook would read it, and has the transcript up to that line as its history.
pub fn play_back(transcript: &Path, first_cwd: &Path, playback: &mut Playback) -> Result<()> {
    let mut calls: HashMap<String, Value> = HashMap::new();
    let mut length = 0;
    for line in BufReader::new(File::open(transcript)?).split(b'\n') {
        let line = line?;
        let record = json::parse(&line).unwrap_or_default();
        let event_of = |name: &str, wire: &Value| {
            let cwd = record["cwd"].as_str().map_or(first_cwd, Path::new);
            let mut event = Event {
                name: name.to_owned(),
                ..Event::new(EventKind::Ignored, cwd.to_owned())
            };
            read(wire, &mut event);
            Event {
                history: History::Transcript {
                    path: transcript.to_owned(),
                    length,
                },
                ..event
            }
        };
        if record["subtype"] == "compact_boundary" {
            playback.add(event_of("SessionStart", &json!({ "source": "compact" })));
        }

        let is_main_chain = record["isSidechain"] != true && record["type"] != "attachment";
        let blocks = if is_main_chain {
            blocks(&record)
        } else {
            Vec::new()
        };
        let mut prompt = Vec::new();
        for block in &blocks {
            let field = |key: &str| block[key].as_str().unwrap_or_default();
            match field("type") {
                "tool_use" => {
                    let call = json!({ "tool_name": block["name"], "tool_input": block["input"] });
                    playback.add_numbered(event_of("PreToolUse", &call));
                    calls.insert(field("id").to_owned(), call);
                }
                "tool_result" => {
                    let has_failed =
                        block["is_error"] == true && field("content").starts_with("Exit code");
                    if let Some(mut call) =
                        calls.remove(field("tool_use_id")).filter(|_| has_failed)
                    {
                        call["error"] = block["content"].clone();
                        playback.add(event_of("PostToolUseFailure", &call));
                    }
                }
                "text" if record["type"] == "user" => prompt.push(field("text")),
                _ => {}
            }
        }
        let prompt = prompt.join("\n");
        if !prompt.is_empty() && !NOT_THE_USER.iter().any(|start| prompt.starts_with(start)) {
            playback.add_numbered(event_of("UserPromptSubmit", &json!({ "prompt": prompt })));
        }
        length += line.len() as u64 + 1;
    }
    Ok(())
}

fn refusal_reason(output: &str) -> Option<String> {
    users_words(
        REASON_MARKS
            .iter()
            .find_map(|mark| output.split_once(mark))?
            .1,
    )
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
        Some("attachment") if record["attachment"]["type"] == "queued_command" => {
            &record["attachment"]["prompt"]
        }
        _ => return Vec::new(),
    };
    content
        .as_array()
        .cloned()
        .unwrap_or_else(|| vec![json!({ "type": "text", "text": content })])
}

/// A prompt less what the client or an IDE wrapped around it. None if a machine wrote it.
fn users_words(prompt: &str) -> Option<String> {
    let words = without_elements(prompt, &WRAPPERS);
    let words = match words.split_once("<command-args>") {
        Some((before, arguments)) if before.trim_start().starts_with("<command-") => {
            arguments.split("</command-args>").next()?.trim()
        }
        _ => words.trim(),
    };
    (!words.is_empty() && !NOT_THE_USER.iter().any(|start| words.starts_with(start)))
        .then(|| words.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Agent;
    use crate::recent::RECENT_STEPS;

    fn history_of(lines: &[Value], unfinished: &str) -> Vec<Turn> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            lines
                .iter()
                .map(|line| format!("{line}\r\n"))
                .collect::<String>()
                + unfinished,
        )
        .unwrap();
        history(Tail::open(file.path()), Recent::default())
    }

    fn line(role: &str, content: Value) -> Value {
        json!({ "type": role, "message": { "role": role, "content": content } })
    }

    fn step(id: usize, output: &str) -> [Value; 2] {
        let id = id.to_string();
        [
            line(
                "assistant",
                json!([{ "type": "tool_use", "id": id, "name": "Read", "input": { "file_path": "a" } }]),
            ),
            line(
                "user",
                json!([{ "type": "tool_result", "tool_use_id": id, "content": output }]),
            ),
        ]
    }

    const REQUEST: &str = "please move the session store over to redis";

    #[test]
    fn finds_the_request_behind_many_steps_and_other_records() {
        let mut lines = vec![
            line("user", json!("an earlier request on quite another topic")),
            line("user", json!(REQUEST)),
        ];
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
        assert_eq!(
            (&turns[0], turns.last()),
            (
                &Turn::User(REQUEST.into()),
                Some(&Turn::Agent("Next.".into()))
            )
        );
    }

    #[test]
    fn a_refusals_reason_is_the_users_words_and_an_ides_wrapper_is_not() {
        let mut lines = vec![line(
            "user",
            json!(format!("<ide_selection>auth.ts</ide_selection>\n{REQUEST}")),
        )];
        lines.extend(step(
            1,
            &format!(
                "{REFUSAL}. The user provided the following reason for the rejection:  use pnpm"
            ),
        ));
        assert_eq!(
            history_of(&lines, ""),
            [Turn::User(REQUEST.into()), Turn::User("use pnpm".into())]
        );
    }

    #[test]
    fn a_subagent_has_its_own_conversation_and_transcript() {
        let event = |agent: &str| {
            let wire = json!({ "hook_event_name": "PreToolUse", "session_id": "s", "transcript_path": "/t/s.jsonl", "agent_id": agent });
            Agent::Claude
                .parse_event(wire.to_string().as_bytes(), None)
                .unwrap()
        };
        assert_ne!(event("").conversation, event("a1").conversation);
        assert_eq!(
            event("a1").history.transcript().unwrap(),
            Path::new("/t/s/subagents/agent-a1.jsonl")
        );
    }
}
