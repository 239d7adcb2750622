//! Cline.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use oncue_base::files;
use oncue_base::text::{fingerprint, without_elements};
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, History, ToolStatus};
use serde_json::Value;

use crate::autoload::{Autoload, NestedFiles};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{FolderVariable, UserFolder, path_variable};
use crate::install::{Advice, Hooks, Plugin, Server, Setup};
use crate::json::{self, field, field_of_each, items, text_of};
use crate::transcript::{self, CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{Agent, Transcript, patch, plugin, reply, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "cline",
    title: "Cline",
    events: &[
        HookEvent::submit("setup", wire::read_silent_session_start),
        HookEvent::wait("beforeRun", read_prompt),
        HookEvent::submit("beforeTool", read_call),
        HookEvent::wait("afterTool", read_result),
        HookEvent::wait("afterModel", read_turn_end),
    ],
    read_every_event: Some(find_history),
    action,
    transcript: TranscriptFormat {
        listing: Listing::Own(list),
        cwd: CwdRecord::Own(first_cwd),
        collect_turns: TurnReader::Timed(collect_turns),
        branching: None,
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: plugin::REPLY_FORMAT,
    reply_limit: plugin::REPLY_LIMIT,
    folder: UserFolder {
        name: ".cline",
        in_home: ".cline",
        moved_by: FolderVariable::Folder("CLINE_DIR"),
    },
    autoload: Autoload {
        instruction_files: &["AGENTS.md"],
        override_file: None,
        fallback_file: None,
        follows_includes: false,
        max_instruction_bytes: None,
        rules_folder: Some(".clinerules"),
        memory_index: None,
        nested_files: NestedFiles::Never,
        settings: None,
    },
    setup: Setup {
        hooks: Hooks::Plugin(Plugin {
            file: "plugins/oncue.js",
            code: include_str!("../../assets/plugins/cline.js"),
            // Cline allows a hook three seconds, and switches off a plugin that keeps overrunning.
            timeout_ms: 2_800,
            waits_for_npm: false,
        }),
        // One process may serve the sessions of many projects, and it starts MCP servers in its own
        // folder. A note would then be saved for the wrong project.
        server: Server::None,
        rule_file: "rules/oncue.md",
        may_have_cmr: false,
        advice: Advice {
            after_init: Some("Cline saves notes by running `oncue`, so keep that on your PATH"),
            if_never_seen: "start a new session in Cline, and see that its plugin oncue is on",
        },
    },
};

const TRANSCRIPT_ENDING: &str = ".messages.json";
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
/// The error of a call that the user refused has these words.
const REFUSAL: &str = "was rejected by the user";
/// The client adds these elements to prompts. `hook_context` holds our own hints.
const WRAPPERS: [&str; 3] = ["hook_context", "mode_notice", "file_content"];
/// The user's words are inside one of these elements.
const PROMPT_ELEMENTS: [&str; 2] = ["user_input", "user_command"];
/// A call that reads files may name them under any of these keys.
const PATH_KEYS: [&str; 6] = [
    "files",
    "file_paths",
    "paths",
    "path",
    "file_path",
    "filePath",
];

/// A subagent's transcript lies beside that of its session.
fn find_history(wire: &Value, event: &mut Event) {
    let session = field(wire, "session_id");
    let Some(folder) = sessions_folder().map(|all| all.join(session)) else {
        return;
    };

    let subagent = wire["agent_id"].as_str();
    let name = subagent.unwrap_or(session);
    event.history = transcript::timed_history(folder.join(format!("{name}{TRANSCRIPT_ENDING}")));
    if subagent.is_none() {
        event.compaction = last_compaction(&folder.join(format!("{session}.compaction.json")));
    }
}

/// Cline has no hook for a compaction, but it keeps the latest one in a file.
fn last_compaction(record: &Path) -> Option<u64> {
    let compaction = read_document(record)?;
    let messages_replaced = compaction["source_message_count"].to_string();
    Some(fingerprint(&[&messages_replaced]))
}

/// A subagent's prompt is another agent's words.
fn read_prompt(wire: &Value, event: &mut Event) {
    let message = &wire["message"];
    if wire["agent_id"].is_string() {
        event.kind = EventKind::SubagentStarted;
    } else if let Some(words) = users_words(message) {
        event.kind = EventKind::Prompt(words);
    }

    // The transcript may have the prompt already, and a history must end before its event.
    if let History::Transcript { length, .. } = &mut event.history
        && let Some(time) = message["createdAt"].as_u64()
    {
        *length = time;
    }
}

fn read_call(wire: &Value, event: &mut Event) {
    event.actions = actions(field(wire, "tool_name"), &wire["tool_input"]);
    event.kind = EventKind::Call(event.actions[0].clone());
}

/// This event also follows a call that a guard refused.
fn read_result(wire: &Value, event: &mut Event) {
    let result = &wire["result"];
    let output = output_of(&result["output"], result["isError"] == true);
    if !reply::is_refusal(&output.text) {
        let action = action(field(wire, "tool_name"), &wire["tool_input"]);
        event.kind = EventKind::after(output.of_action(action));
    }
}

/// A continuation could reach only the main conversation, so a subagent is left to end.
fn read_turn_end(wire: &Value, event: &mut Event) {
    let content = &wire["message"]["content"];
    let has_call = items(content)
        .iter()
        .any(|block| block["type"] == "tool-call");
    if !has_call && !wire["agent_id"].is_string() {
        event.kind = EventKind::TurnEnd(text_blocks(content));
    }
}

/// A call that has several files is known by the first.
fn action(name: &str, input: &Value) -> Action {
    actions(name, input).remove(0)
}

/// Returns an action for each file that a call reads or patches, and one for any other call.
fn actions(name: &str, input: &Value) -> Vec<Action> {
    let mut actions = match name {
        "read_files" => {
            let paths = texts_under(input, &PATH_KEYS);
            paths.iter().map(|path| tools::read(path)).collect()
        }
        "apply_patch" => patch::actions(&texts_under(input, &["input"]).concat()),
        _ => Vec::new(),
    };
    if actions.is_empty() {
        actions.push(single_action(name, input));
    }
    actions
}

fn single_action(name: &str, input: &Value) -> Action {
    if let Some(tool) = name.strip_prefix("oncue__") {
        return tools::call_oncue(tool, input);
    }

    let text = |key| field(input, key);
    let joined = |keys: &[&str]| texts_under(input, keys).join(" ");
    match name {
        "run_commands" => tools::run(&commands_in(input).join("\n"), ""),
        "editor" if text("old_text").is_empty() && input["insert_line"].is_null() => {
            tools::write(text("path"), text("new_text"))
        }
        "editor" => tools::edit(text("path"), text("old_text"), text("new_text")),
        "search_codebase" => tools::search_code(&joined(&["queries"]), "", ""),
        "fetch_web_content" => {
            let prompts = field_of_each(&input["requests"], "prompt");
            tools::fetch_page(&joined(&["requests", "url"]), &prompts)
        }
        "spawn_agent" => tools::delegate("", text("task")),
        "ask_question" => tools::ask_user(text("question")),
        _ => tools::call_other(name, input),
    }
}

/// Cline forgives a model that gives one item for a list, or a bare text for an object.
fn texts_under(input: &Value, keys: &[&str]) -> Vec<String> {
    match input {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items
            .iter()
            .flat_map(|item| texts_under(item, keys))
            .collect(),
        Value::Object(fields) => {
            let value = keys.iter().find_map(|key| fields.get(*key));
            value.map_or_else(Vec::new, |value| texts_under(value, keys))
        }
        _ => Vec::new(),
    }
}

/// A command is a line for the shell, or a program with a list of `args`.
fn commands_in(input: &Value) -> Vec<String> {
    if let Some(commands) = input.get("commands") {
        return commands_in(commands);
    }
    if let Some(commands) = input.as_array() {
        return commands.iter().flat_map(commands_in).collect();
    }

    let mut words = texts_under(input, &["command", "cmd"]);
    for argument in items(&input["args"]).iter().filter_map(Value::as_str) {
        words.extend(shlex::try_quote(argument).map(String::from));
    }
    vec![words.join(" ")]
}

/// Returns what the user typed, unless the message is the client's own.
fn users_words(message: &Value) -> Option<String> {
    let metadata = &message["metadata"];
    let is_clients = metadata["displayRole"].is_string() || metadata["kind"].is_string();
    if message["role"] != "user" || is_clients {
        return None;
    }

    let text = without_elements(&text_blocks(&message["content"]), &WRAPPERS);
    let typed = PROMPT_ELEMENTS.iter().fold(text.as_str(), |text, tag| {
        content_of(text, tag).unwrap_or(text)
    });
    let words = typed.trim();
    (!words.is_empty()).then(|| words.to_owned())
}

fn content_of<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}"))?;
    let (_, rest) = rest.split_once('>')?;
    let (content, _) = rest.rsplit_once(&format!("</{tag}>"))?;
    Some(content)
}

/// A block of reasoning has a text too, which is left out.
fn text_blocks(content: &Value) -> String {
    if let Some(text) = content.as_str() {
        return text.to_owned();
    }
    let blocks = items(content)
        .iter()
        .filter(|block| block["type"] == "text");
    let texts: Vec<_> = blocks.map(|block| field(block, "text")).collect();
    texts.join("\n")
}

/// A tool gives one result, or one for each command or file. Those that failed come last, since a
/// moment shows the end of an output.
fn output_of(output: &Value, is_error: bool) -> Output {
    let mut results: Vec<_> = match output {
        Value::Array(results) => results.iter().collect(),
        result => vec![result],
    };
    let has_failed = |result: &&Value| result["success"] == false;
    results.sort_by_key(has_failed);

    let texts: Vec<_> = results
        .iter()
        .map(|result| text_of_result(result))
        .collect();
    let text = texts.join("\n");
    let status = if is_error && text.contains(REFUSAL) {
        ToolStatus::Refused
    } else {
        ToolStatus::failed_if(is_error || results.iter().any(has_failed))
    };
    Output { text, status }
}

fn text_of_result(result: &Value) -> String {
    let places = [
        &result["result"],
        &result["error"],
        &result["content"],
        result,
    ];
    let mut texts = places.into_iter().map(text_of);
    texts.find(|text| !text.is_empty()).unwrap_or_default()
}

fn sessions_folder() -> Option<PathBuf> {
    if let Some(folder) = path_variable("CLINE_SESSION_DATA_DIR") {
        return Some(folder);
    }
    let data = match path_variable("CLINE_DATA_DIR") {
        Some(folder) => folder,
        None => DESCRIPTION.folder.path().ok()?.join("data"),
    };
    Some(data.join("sessions"))
}

fn list(agent: Agent) -> Vec<Transcript> {
    let Some(sessions) = sessions_folder() else {
        return Vec::new();
    };
    let folders = transcript::files_matching(&sessions, "*");
    folders
        .iter()
        .filter_map(|folder| Transcript::of_file(agent, session_file(folder, TRANSCRIPT_ENDING)?))
        .collect()
}

fn first_cwd(transcript: &Path) -> Option<PathBuf> {
    let manifest = read_document(&session_file(transcript.parent()?, ".json")?)?;
    manifest["cwd"].as_str().map(PathBuf::from)
}

/// The files of a session's main conversation are named after the folder that holds them.
fn session_file(folder: &Path, ending: &str) -> Option<PathBuf> {
    let mut name = folder.file_name()?.to_owned();
    name.push(ending);
    Some(folder.join(name))
}

fn read_document(path: &Path) -> Option<Value> {
    // Opening a pipe would block.
    if !path.is_file() {
        return None;
    }
    let text = files::read_text_up_to(path, MAX_DOCUMENT_BYTES).ok()?;
    json::parse(text.as_bytes()).ok()
}

fn collect_turns(transcript: &Path, times: Range<u64>, collector: &mut TurnCollector) {
    let document = read_document(transcript).unwrap_or_default();

    let mut outputs = HashMap::new();
    for message in items(&document["messages"]).iter().rev() {
        if times.contains(&message["ts"].as_u64().unwrap_or_default()) {
            collect_message(message, &mut outputs, collector);
        }
        if collector.has_enough() {
            return;
        }
    }
}

/// `outputs` holds the results whose calls have not been reached yet, by the call's id.
fn collect_message(
    message: &Value,
    outputs: &mut HashMap<String, Output>,
    collector: &mut TurnCollector,
) {
    if let Some(words) = users_words(message) {
        collector.add_prompt(words);
    }

    for block in items(&message["content"]).iter().rev() {
        match field(block, "type") {
            "text" if message["role"] == "assistant" => {
                collector.add_agent_text(field(block, "text").to_owned());
            }
            "tool_use" => {
                let actions = actions(field(block, "name"), &block["input"]);
                collector.add_call_with_files(actions, outputs.remove(field(block, "id")));
            }
            "tool_result" => {
                let output = recorded_output(block);
                outputs.insert(field(block, "tool_use_id").to_owned(), output);
            }
            _ => {}
        }
    }
}

/// A result that is one object is recorded as the text of its JSON.
fn recorded_output(block: &Value) -> Output {
    let content = &block["content"];
    let parsed = content
        .as_str()
        .and_then(|text| json::parse(text.as_bytes()).ok());
    let object = parsed.filter(Value::is_object);
    output_of(
        object.as_ref().unwrap_or(content),
        block["is_error"] == true,
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_is_found_in_every_form_that_cline_accepts() {
        for input in [
            json!({ "commands": ["git commit -m 'a b'"] }),
            json!({ "commands": "git commit -m 'a b'" }),
            json!({ "commands": [{ "command": "git", "args": ["commit", "-m", "a b"] }] }),
            json!({ "command": "git commit -m 'a b'" }),
            json!(["git commit -m 'a b'"]),
        ] {
            let expected = tools::run("git commit -m 'a b'", "");
            assert_eq!(action("run_commands", &input), expected, "{input}");
        }
    }

    #[test]
    fn each_file_that_is_read_has_an_action() {
        let input = json!({ "files": [{ "path": "a" }, "b"] });
        let expected = [tools::read("a"), tools::read("b")];
        assert_eq!(actions("read_files", &input), expected);
    }

    #[test]
    fn a_prompt_loses_what_the_client_added() {
        let text = "<user_input mode=\"act\"><mode_notice>Now act</mode_notice>\nFix a > b\
            </user_input>\n<file_content path=\"a\">secret</file_content>";
        let message = json!({ "role": "user", "content": text });
        assert_eq!(users_words(&message).unwrap(), "Fix a > b");
    }

    #[test]
    fn one_command_that_fails_makes_the_call_a_failure_that_ends_with_it() {
        let results = json!([{ "error": "no", "success": false }, { "result": "yes" }]);
        let output = output_of(&results, false);
        assert_eq!(output.status, ToolStatus::Failed);
        assert_eq!(output.text, "yes\nno");
    }
}
