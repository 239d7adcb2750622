//! Agents' hook events, and the records of a Claude Code transcript.

use serde_json::{Value, json};

pub const COMMIT_COMMAND: &str = "git commit -m 'Fix the footer'";

pub fn event(session: &str, name: &str, fields: Value) -> Value {
    let common = json!({ "session_id": session, "cwd": "/home/dev/shop", "hook_event_name": name });
    with(common, fields)
}

/// Adds the fields to the object, in place of any of the same name.
pub fn with(mut object: Value, fields: Value) -> Value {
    for (name, value) in fields.as_object().unwrap() {
        object[name] = value.clone();
    }
    object
}

pub fn with_transcript(event: Value, path: &str) -> Value {
    with(event, json!({ "transcript_path": path }))
}

pub fn start(session: &str, source: &str) -> Value {
    event(session, "SessionStart", json!({ "source": source }))
}

pub fn prompt(session: &str, prompt: &str) -> Value {
    event(session, "UserPromptSubmit", json!({ "prompt": prompt }))
}

pub fn tool_event(session: &str, name: &str, tool: &str, input: Value) -> Value {
    event(
        session,
        name,
        json!({ "tool_name": tool, "tool_input": input }),
    )
}

pub fn bash(session: &str, command: &str) -> Value {
    tool_event(session, "PreToolUse", "Bash", json!({ "command": command }))
}

pub fn commit_event(session: &str) -> Value {
    bash(session, COMMIT_COMMAND)
}

pub fn after_bash(session: &str, command: &str) -> Value {
    tool_event(
        session,
        "PostToolUse",
        "Bash",
        json!({ "command": command }),
    )
}

pub fn failure(session: &str, command: &str, error: &str) -> Value {
    let fields = json!({ "hook_event_name": "PostToolUseFailure", "error": error });
    with(bash(session, command), fields)
}

pub fn read(session: &str, path: &str) -> Value {
    let input = json!({ "file_path": format!("/home/dev/shop/{path}") });
    tool_event(session, "PreToolUse", "Read", input)
}

pub fn edit(session: &str, path: &str, old: &str, new: &str) -> Value {
    let path = format!("/home/dev/shop/{path}");
    let input = json!({ "file_path": path, "old_string": old, "new_string": new });
    tool_event(session, "PreToolUse", "Edit", input)
}

/// Codex is about to apply a patch that changes a line in each of the files.
pub fn patch(session: &str, files: &[&str]) -> Value {
    let mut patch = "*** Begin Patch\n".to_owned();
    for file in files {
        patch += &format!("*** Update File: {file}\n@@\n-a\n+b\n");
    }
    patch += "*** End Patch";
    tool_event(
        session,
        "PreToolUse",
        "apply_patch",
        json!({ "command": patch }),
    )
}

pub fn user_record(text: &str) -> Value {
    json!({ "type": "user", "message": { "content": text } })
}

pub fn bash_record(id: &str, command: &str) -> Value {
    let input = json!({ "command": command });
    let call = json!({ "type": "tool_use", "id": id, "name": "Bash", "input": input });
    json!({ "type": "assistant", "message": { "content": [call] } })
}

pub fn result_record(id: &str, output: &str) -> Value {
    let result = json!({ "type": "tool_result", "tool_use_id": id, "content": output });
    json!({ "type": "user", "message": { "content": [result] } })
}
