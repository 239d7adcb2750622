//! Codex CLI: its hook events, its patches and its transcript.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::autoload::{Autoload, NestedFiles};
use super::folder::{FolderVariable, UserFolder};
use super::recent::Recent;
use super::tail::Tail;
use super::{json, tools};
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, ToolResult, Turn};

const NOT_THE_USER: [&str; 7] = [
    "<environment_context",
    "<user_instructions",
    "# AGENTS.md instructions",
    "<turn_aborted",
    "<user_shell_command",
    "<skill",
    "<subagent_notification",
];
/// How far back in the transcript a command's end may be, when its hook runs.
const LINES_TO_EXIT: usize = 24;

pub const FOLDER: UserFolder = UserFolder {
    name: ".codex",
    moved_by: FolderVariable::Folder("CODEX_HOME"),
};
pub const AUTOLOAD: Autoload = Autoload {
    instruction_files: &["AGENTS.md"],
    rules_folder: None,
    memory_index: None,
    nested_files: NestedFiles::AtStart,
};

/// False for an event that oncue does not know.
pub fn read(wire: &Value, event: &mut Event) -> bool {
    let field = |key: &str| wire[key].as_str().unwrap_or_default();
    let mut actions = actions(field("tool_name"), &wire["tool_input"]);
    event.kind = match event.name.as_str() {
        "UserPromptSubmit" => {
            users_words(field("prompt")).map_or(EventKind::Ignored, EventKind::Prompt)
        }
        "PreToolUse" => {
            event.actions.clone_from(&actions);
            EventKind::Call(actions.remove(0))
        }
        "PostToolUse" => {
            let (action, output) = (actions.remove(0), output_of(&wire["tool_response"]));
            let exit_code = || exit_code(event.history.transcript()?, field("tool_use_id"));
            if matches!(action, Action::Run { .. }) && exit_code().is_some_and(|code| code != 0) {
                EventKind::Failure(ToolResult { action, output })
            } else {
                EventKind::Success(ToolResult { action, output })
            }
        }
        "SessionStart" if matches!(field("source"), "compact" | "clear") => EventKind::Compacted,
        "SessionStart" => EventKind::Started,
        "SubagentStart" => EventKind::SubagentStarted,
        _ => return false,
    };
    true
}

/// At least one.
fn actions(name: &str, input: &Value) -> Vec<Action> {
    let command = input.get("command").or(input.get("cmd")).unwrap_or(input);
    // Older versions give `["bash", "-lc", SCRIPT]`.
    let script = match command.as_array().map(Vec::as_slice) {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => {
            script.as_str().unwrap_or_default().to_owned()
        }
        Some(words) => words
            .iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(" "),
        None => command.as_str().unwrap_or_default().to_owned(),
    };
    match name {
        "apply_patch" => Some(patched(&script)).filter(|files| !files.is_empty()),
        "Bash" | "shell" | "shell_command" | "exec_command" => Some(vec![Action::Run {
            script,
            purpose: String::new(),
        }]),
        _ => None,
    }
    .unwrap_or_else(|| vec![tools::action(name, input)])
}

/// An action for each file of a patch.
fn patched(patch: &str) -> Vec<Action> {
    let mut actions = Vec::new();
    for line in patch.lines() {
        let header = line
            .strip_prefix("*** ")
            .and_then(|rest| rest.split_once(": "));
        match (
            header.map(|(verb, path)| (verb, path.trim().to_owned())),
            actions.last_mut(),
        ) {
            (Some(("Add File", path)), _) => actions.push(Action::Write {
                path,
                content: String::new(),
            }),
            (Some(("Update File" | "Move to" | "Delete File", path)), _) => {
                actions.push(Action::Edit {
                    path,
                    old: String::new(),
                    new: String::new(),
                });
            }
            (_, Some(Action::Write { content: text, .. } | Action::Edit { new: text, .. }))
                if line.starts_with('+') =>
            {
                text.extend([&line[1..], "\n"]);
            }
            (_, Some(Action::Edit { old, .. })) if line.starts_with('-') => {
                old.extend([&line[1..], "\n"])
            }
            _ => {}
        }
    }
    actions
}

/// The event has a command's output alone.
fn exit_code(transcript: &Path, call: &str) -> Option<i64> {
    let mut records = Tail::open(transcript)?
        .take(LINES_TO_EXIT)
        .filter_map(|line| json::parse(&line).ok());
    records.find(|record| record["payload"]["item"]["id"] == call)?["payload"]["item"]["exit_code"]
        .as_i64()
}

pub fn history(lines: Option<Tail>, mut recent: Recent) -> Vec<Turn> {
    let mut outputs = HashMap::new();
    for line in lines.into_iter().flatten() {
        let needed: &[u8] = if recent.needs_only_prompts() {
            b"\"user\""
        } else {
            b"\"response_item\""
        };
        let Some(record) =
            memchr::memmem::find(&line, needed).and_then(|_| json::parse(&line).ok())
        else {
            continue;
        };
        let item = &record["payload"];
        let field = |key: &str| item[key].as_str().unwrap_or_default();
        let turn = match (field("type"), field("role")) {
            _ if record["type"] != "response_item" => None,
            ("message", "user") => users_words(&json::text_of(&item["content"])).map(Turn::User),
            ("message", "assistant") => Some(Turn::Agent(json::text_of(&item["content"]))),
            ("function_call_output" | "custom_tool_call_output", _) => {
                outputs.insert(field("call_id").to_owned(), output_of(&item["output"]));
                None
            }
            ("function_call" | "custom_tool_call", _) => recent
                .output(outputs.remove(field("call_id")))
                .map(|output| {
                    let text = item["arguments"].as_str().unwrap_or(field("input"));
                    let input = serde_json::from_str(text).unwrap_or_else(|_| json!(text));
                    let name = [field("namespace").trim_end_matches('_'), field("name")].join("__");
                    Turn::Tool(ToolResult {
                        action: actions(name.trim_start_matches("__"), &input).remove(0),
                        output,
                    })
                }),
            _ => None,
        };
        if turn.is_some_and(|turn| recent.push(turn)) {
            break;
        }
    }
    recent.oldest_first()
}

/// Without the lines on time and exit code that Codex puts first, or the JSON that older versions put around it.
fn output_of(response: &Value) -> String {
    let text = json::text_of(response.get("content").unwrap_or(response));
    let wrapped = text
        .starts_with("{\"output\":")
        .then(|| serde_json::from_str::<Value>(&text).ok())
        .flatten();
    match (wrapped, text.split_once("\nOutput:\n")) {
        (Some(wrapped), _) => json::text_of(&wrapped["output"]),
        (_, Some((header, output))) if header.contains("Wall time:") => output.to_owned(),
        _ => text,
    }
}

fn users_words(prompt: &str) -> Option<String> {
    // The IDE extension puts the open files first.
    let words = prompt.rsplit("## My request for Codex:").next()?.trim();
    (!words.is_empty() && !NOT_THE_USER.iter().any(|start| words.starts_with(start)))
        .then(|| words.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_gives_the_users_words_and_finished_steps() {
        let message =
            |role, text| json!({ "type": "message", "role": role, "content": [{ "text": text }] });
        let call = |id| json!({ "type": "function_call", "name": "exec_command", "arguments": "{\"cmd\":\"make\"}", "call_id": id });
        let items = [
            message("user", "get the build going"),
            message("user", "<environment_context>zsh</environment_context>"),
            message("developer", "a hint"),
            call("1"),
            json!({ "type": "function_call_output", "call_id": "1", "output": "Wall time: 0 seconds\nOutput:\nno rule" }),
            call("2"),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            items
                .map(|item| format!("{}\n", json!({ "type": "response_item", "payload": item })))
                .concat(),
        )
        .unwrap();
        let step = Turn::Tool(ToolResult {
            action: Action::Run {
                script: "make".into(),
                purpose: String::new(),
            },
            output: "no rule".into(),
        });
        assert_eq!(
            history(Tail::open(file.path()), Recent::default()),
            [Turn::User("get the build going".into()), step]
        );
    }
}
