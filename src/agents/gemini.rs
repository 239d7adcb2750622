//! Gemini CLI: its hook events and its transcript.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use super::autoload::{Autoload, NestedFiles};
use super::folder::{FolderVariable, UserFolder};
use super::recent::Recent;
use super::tail::Tail;
use super::{json, tools};
use oncue_base::text::{fingerprint, without_elements};
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, ToolResult, Turn};

/// `hook_context` holds our own hints.
const WRAPPERS: [&str; 3] = ["hook_context", "session_context", "state_snapshot"];
/// How far back in the transcript a compression may be, when the next hook runs.
const LINES_TO_COMPRESSION: usize = 16;

pub const FOLDER: UserFolder = UserFolder {
    name: ".gemini",
    moved_by: FolderVariable::Parent("GEMINI_CLI_HOME"),
};
pub const AUTOLOAD: Autoload = Autoload {
    instruction_files: &["GEMINI.md"],
    rules_folder: None,
    memory_index: None,
    nested_files: NestedFiles::OnDemand,
};

/// False for an event that oncue does not know.
pub fn read(wire: &Value, event: &mut Event) -> bool {
    let field = |key: &str| wire[key].as_str().unwrap_or_default();
    let (action, response) = (
        action(field("tool_name"), &wire["tool_input"]),
        &wire["tool_response"],
    );
    if event.name.ends_with("Tool") {
        event.actions.push(action.clone());
    }
    if let (Action::Run { .. }, Some(folder)) = (&action, wire["tool_input"]["dir_path"].as_str()) {
        event.cwd.push(folder);
    }
    (event.kind, event.takes_context) = match event.name.as_str() {
        "BeforeAgent" => (
            users_words(field("prompt")).map_or(EventKind::Ignored, EventKind::Prompt),
            true,
        ),
        "BeforeTool" => (EventKind::Call(action), false),
        "AfterTool" => {
            let (output, has_error) = (
                output_of(&json::text_of(&response["llmContent"])),
                !response["error"].is_null(),
            );
            let exit_code = output
                .lines()
                .next_back()
                .and_then(|line| line.strip_prefix("Exit Code: "));
            let has_failed = has_error || exit_code.is_some_and(|code| code != "0");
            // With an error, the model is shown that alone.
            (
                if has_failed {
                    EventKind::Failure(ToolResult { action, output })
                } else {
                    EventKind::Success(ToolResult { action, output })
                },
                !has_error,
            )
        }
        "SessionStart" if field("source") == "clear" => (EventKind::Compacted, false),
        "SessionStart" => (EventKind::Started, true),
        // An automatic one comes before every request, whether or not anything is compressed.
        "PreCompress" if field("trigger") == "manual" => (EventKind::Compacted, false),
        "PreCompress" => (EventKind::Ignored, false),
        _ => return false,
    };
    event.compaction = event.history.transcript().and_then(last_compression);
    true
}

fn action(name: &str, input: &Value) -> Action {
    let as_claudes = match name {
        "run_shell_command" => "Bash",
        "read_file" if input["file_path"].is_null() => {
            return tools::action("Read", &json!({ "file_path": input["absolute_path"] }));
        }
        "read_file" => "Read",
        "write_file" => "Write",
        "replace" => "Edit",
        "grep_search" | "search_file_content" => "Grep",
        "glob" => "Glob",
        "list_directory" => return tools::action("LS", &json!({ "path": input["dir_path"] })),
        "google_web_search" => "WebSearch",
        "web_fetch" => "WebFetch",
        _ => &name.replacen("mcp_oncue_", "mcp__oncue__", 1),
    };
    tools::action(as_claudes, input)
}

/// No event tells of one, but it ends with a line that removes the old messages.
fn last_compression(transcript: &Path) -> Option<u64> {
    let mut lines = Tail::open(transcript)?.take(LINES_TO_COMPRESSION);
    let line = lines.find(|line| line.starts_with(b"{\"$patch\":{\"removeIds\""))?;
    Some(fingerprint(&[&String::from_utf8_lossy(&line)]))
}

pub fn history(lines: Option<Tail>, mut recent: Recent) -> Vec<Turn> {
    let (mut seen, mut rewound_to) = (HashSet::new(), None);
    for line in lines.into_iter().flatten() {
        if recent.needs_only_prompts()
            && rewound_to.is_none()
            && memchr::memmem::find(&line, b"\"user\"").is_none()
        {
            continue;
        }
        let Ok(record) = json::parse(&line) else {
            continue;
        };
        rewound_to = rewound_to.or_else(|| record.get("$rewindTo").cloned());
        let replacement = record["$set"]["messages"].as_array();
        for message in replacement
            .map_or(std::slice::from_ref(&record), Vec::as_slice)
            .iter()
            .rev()
        {
            // A message is written again, under its id, as it grows.
            let is_latest = message["id"]
                .as_str()
                .is_some_and(|id| seen.insert(id.to_owned()));
            if rewound_to.is_some() {
                rewound_to.take_if(|id| *id == message["id"]);
            } else if is_latest
                && turns(message, &recent)
                    .into_iter()
                    .rev()
                    .any(|turn| recent.push(turn))
            {
                return recent.oldest_first();
            }
        }
        if replacement.is_some() {
            break;
        }
    }
    recent.oldest_first()
}

fn turns(message: &Value, recent: &Recent) -> Vec<Turn> {
    let text = json::text_of(&message["content"]);
    let step = |call: &Value| {
        let response = call["result"]
            .get(0)
            .map(|result| &result["functionResponse"]["response"]);
        let text = |response: &Value| {
            output_of(
                response["output"]
                    .as_str()
                    .or(response["error"].as_str())
                    .unwrap_or_default(),
            )
        };
        let output = recent.output(response.map(text))?;
        Some(Turn::Tool(ToolResult {
            action: action(call["name"].as_str()?, &call["args"]),
            output,
        }))
    };
    match message["type"].as_str() {
        Some("user") => users_words(&text).map(Turn::User).into_iter().collect(),
        Some("gemini") => {
            let steps = message["toolCalls"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(step);
            (!text.is_empty())
                .then_some(Turn::Agent(text))
                .into_iter()
                .chain(steps)
                .collect()
        }
        _ => Vec::new(),
    }
}

fn output_of(text: &str) -> String {
    let text = without_elements(text, &WRAPPERS);
    let lines = text.lines().filter(|line| {
        !line.ends_with("untrusted_context>") && !line.starts_with("Process Group PGID:")
    });
    lines
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .trim_start_matches("Output: ")
        .to_owned()
}

fn users_words(prompt: &str) -> Option<String> {
    Some(without_elements(prompt, &WRAPPERS).trim().to_owned()).filter(|words| !words.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_gives_each_message_once_without_our_hints_or_what_was_rewound() {
        let output = "<untrusted_context>\nOutput: ok\nProcess Group PGID: 1\n</untrusted_context>\n\n<hook_context>a hint</hook_context>";
        let result = json!([{ "functionResponse": { "response": { "output": output } } }]);
        let lines = [
            json!({ "id": "1", "type": "user", "content": [{ "text": "<hook_context>a hint</hook_context>\n\nbuild it" }] }),
            json!({ "id": "2", "type": "gemini", "content": "On it." }),
            json!({ "id": "2", "type": "gemini", "content": "On it.", "toolCalls": [{ "name": "read_file", "args": { "file_path": "a" }, "result": result }] }),
            json!({ "id": "3", "type": "user", "content": [{ "text": "taken back" }] }),
            json!({ "$rewindTo": "3" }),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.map(|line| format!("{line}\n")).concat()).unwrap();
        let step = Turn::Tool(ToolResult {
            action: Action::Read { path: "a".into() },
            output: "ok".into(),
        });
        assert_eq!(
            history(Tail::open(file.path()), Recent::default()),
            [
                Turn::User("build it".into()),
                Turn::Agent("On it.".into()),
                step
            ]
        );
    }
}
