//! Claude Code.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_base::text::without_elements;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, History, ToolResult, ToolStatus};
use serde_json::{Value, json};

use crate::autoload::{Autoload, MemoryIndex, NestedFiles};
use crate::branch::{self, Branching, CurrentBranch, Tree};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, EventReader, HookEvent};
use crate::folder::{FolderVariable, UserFolder};
use crate::install::{
    Advice, HookLayout, HookSettings, Hooks, JsonSyntax, OffSwitch, Package, Server, ServerFile,
    ServerFormat, Setup, SwitchFile, TimeUnit,
};
use crate::json::{self, field, field_of_each, items, mentions, text_of};
use crate::reply::{ReplyFormat, ReplyLimit, SizeUnit};
use crate::transcript::{CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{Playback, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "claude",
    title: "Claude Code",
    events: &[
        HookEvent::wait("SessionStart", wire::read_session_start),
        HookEvent::wait("SubagentStart", wire::read_subagent_start),
        HookEvent::wait("UserPromptSubmit", read_prompt),
        HookEvent::submit("PreToolUse", read_call),
        HookEvent::wait("PostToolUse", read_success),
        HookEvent::wait("PostToolUseFailure", read_failure),
        HookEvent::wait("PostToolBatch", read_batch),
        HookEvent::wait("Stop", wire::read_stop),
    ],
    read_every_event: Some(read_transcript_path),
    action,
    transcript: TranscriptFormat {
        listing: Listing::Files("projects/*/*.jsonl"),
        cwd: CwdRecord::InLine("/cwd"),
        collect_turns: TurnReader::Lines(collect_turns),
        branching: Some(Branching {
            find_rewind: |line, reader| TREE.find_rewind(line, reader),
            find_base: None,
            replies_in,
            lost_on_resume: None,
            is_compaction,
        }),
        playback: PlaybackMethod::Own(play_back),
    },
    reply_format: ReplyFormat::HOOK_SPECIFIC_OUTPUT,
    reply_limit: ReplyLimit {
        max_size: 10_000,
        unit: SizeUnit::Utf16,
    },
    folder: UserFolder {
        name: ".claude",
        in_home: ".claude",
        moved_by: FolderVariable::Folder("CLAUDE_CONFIG_DIR"),
    },
    autoload: Autoload {
        instruction_files: &["CLAUDE.md", "CLAUDE.local.md"],
        override_file: None,
        fallback_file: Some("AGENTS.md"),
        follows_includes: true,
        max_instruction_bytes: None,
        rules_folder: Some(".claude/rules"),
        memory_index: Some(MemoryIndex {
            file_name: "MEMORY.md",
            max_lines: 200,
            max_bytes: 25_000,
        }),
        nested_files: NestedFiles::OnDemand,
        settings: None,
    },
    setup: Setup {
        hooks: Hooks::Commands(HookSettings {
            file: "settings.json",
            syntax: JsonSyntax::Strict,
            layout: HookLayout::Groups,
            command_ending: "",
            timeout_unit: TimeUnit::Seconds,
            off_switches: &[
                OffSwitch {
                    files: &[
                        SwitchFile::User("settings.json"),
                        SwitchFile::Project(".claude/settings.json"),
                        SwitchFile::Project(".claude/settings.local.json"),
                        MANAGED_SETTINGS,
                    ],
                    key: "disableAllHooks",
                    value: true,
                },
                OffSwitch {
                    files: &[MANAGED_SETTINGS],
                    key: "allowManagedHooksOnly",
                    value: true,
                },
            ],
            package: Some(Package::ClaudePlugin),
        }),
        server: Server::InSettings(
            ServerFile::InHomeUnlessMoved(".claude.json"),
            ServerFormat::Json(JsonSyntax::Strict),
        ),
        rule_file: "CLAUDE.md",
        may_have_cmr: true,
        advice: Advice::RESTART,
    },
};

const MANAGED_SETTINGS: SwitchFile = SwitchFile::System {
    linux: "/etc/claude-code/managed-settings.json",
    macos: "/Library/Application Support/ClaudeCode/managed-settings.json",
};

/// Nothing is written at a rewind, so it shows only once the next prompt is in the transcript.
const TREE: Tree = Tree {
    id_key: "uuid",
    parent_key: "parentUuid",
    may_begin_branch,
    is_prompt,
    is_agents: |record| record["type"] == "assistant",
    is_compaction,
};

/// A prompt that begins so is a record of the client's, and is not counted in a playback.
const CLIENT_RECORDS: [&str; 5] = [
    "<command-",
    "<local-command",
    "<task-notification",
    "<bash-",
    "[Request interrupted",
];
/// A prompt that begins so is from another agent or the system. It is counted, but is not the
/// user's words.
const MACHINE_MESSAGES: [&str; 2] = ["<teammate-message", "[SYSTEM NOTIFICATION"];
/// The user did not type a prompt whose `source` is one of these.
const MACHINE_SOURCES: [&str; 4] = ["system", "loop_wakeup", "schedule_wakeup", "poll_event"];
/// The client and its IDE extensions add these elements to a prompt.
const WRAPPERS: [&str; 4] = [
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "system-reminder",
];
/// Where the responses of the client's own tools have the text that the model is shown.
const RESPONSE_TEXTS: [&str; 6] = [
    "/stdout",
    "/stderr",
    "/output",
    "/result",
    "/content",
    "/file/content",
];
/// The output of a call that the user refused begins with one of these.
const REFUSALS: [&str; 2] = [
    "The user doesn't want to proceed with this tool use",
    "Permission for this tool use was denied",
];
/// The user's reason for a refusal follows one of these.
const REASON_MARKS: [&str; 3] = [
    "reason for the rejection:",
    "the user said:",
    "The user said:",
];

fn read_transcript_path(wire: &Value, event: &mut Event) {
    let transcript = own_transcript(field(wire, "transcript_path"), field(wire, "agent_id"));
    event.history = transcript.map(History::of_transcript).unwrap_or_default();
}

/// A subagent's hooks are told the parent's transcript, which has none of the subagent's lines.
fn own_transcript(path: &str, subagent: &str) -> Option<PathBuf> {
    if path.is_empty() || subagent.contains('/') {
        return None;
    }
    if subagent.is_empty() {
        return Some(path.into());
    }

    let folder = Path::new(path).with_extension("");
    Some(folder.join(format!("subagents/agent-{subagent}.jsonl")))
}

fn read_prompt(wire: &Value, event: &mut Event) {
    if MACHINE_SOURCES.contains(&field(wire, "source")) {
        return;
    }
    if let Some(words) = users_words(field(wire, "prompt")) {
        event.kind = EventKind::Prompt(words);
    }
}

fn read_call(wire: &Value, event: &mut Event) {
    let action = action_of(wire);
    event.actions.push(action.clone());

    // A search in one file shows its lines, as reading it does.
    let searched = field(&wire["tool_input"], "path");
    if action.searches_code() && event.cwd.join(searched).is_file() {
        event.actions.push(tools::read(searched));
    }
    event.kind = EventKind::Call(action);
}

fn read_success(wire: &Value, event: &mut Event) {
    event.kind = EventKind::Success(result_of(wire));
}

fn read_failure(wire: &Value, event: &mut Event) {
    if wire["is_interrupt"] == true {
        return;
    }
    event.kind = EventKind::Failure(ToolResult {
        action: action_of(wire),
        other_files: Vec::new(),
        output: field(wire, "error").to_owned(),
        status: ToolStatus::Failed,
    });
}

fn read_batch(wire: &Value, event: &mut Event) {
    let results: Vec<_> = items(&wire["tool_calls"]).iter().map(result_of).collect();
    let refusal = results
        .iter()
        .find_map(|result| refusal_reason(&result.output));
    event.kind = EventKind::Results { results, refusal };
}

fn action_of(call: &Value) -> Action {
    action(field(call, "tool_name"), &call["tool_input"])
}

fn result_of(call: &Value) -> ToolResult {
    let response = &call["tool_response"];
    let action = action_of(call);

    // The response of a write repeats what was written, which the model is not shown.
    let mut output = output_of(response, false);
    if output.text.is_empty() && action.changed_file().is_none() {
        let parts = RESPONSE_TEXTS.iter().filter_map(|at| response.pointer(at));
        let texts: Vec<_> = parts.map(text_of).filter(|text| !text.is_empty()).collect();
        output.text = texts.join("\n");
    }
    output.of_action(action)
}

fn output_of(content: &Value, is_error: bool) -> Output {
    let text = text_of(content);
    let status = if is_refusal(&text) {
        ToolStatus::Refused
    } else {
        ToolStatus::failed_if(is_error)
    };
    Output { text, status }
}

fn action(name: &str, input: &Value) -> Action {
    let text = |key| field(input, key);
    match name {
        "Bash" | "PowerShell" => tools::run(text("command"), text("description")),
        "Monitor" if input["command"].is_string() => {
            tools::run(text("command"), text("description"))
        }
        "Read" => tools::read(text("file_path")),
        "Edit" => tools::edit(text("file_path"), text("old_string"), text("new_string")),
        "MultiEdit" => {
            let old = field_of_each(&input["edits"], "old_string");
            let new = field_of_each(&input["edits"], "new_string");
            tools::edit(text("file_path"), &old, &new)
        }
        "NotebookEdit" => tools::edit(text("notebook_path"), "", text("new_source")),
        "Write" => tools::write(text("file_path"), text("content")),
        "Grep" => tools::search_code(text("pattern"), text("path"), text("glob")),
        "Glob" | "LS" => tools::list_files(text("pattern"), text("path")),
        "Task" | "Agent" => tools::delegate(text("description"), text("prompt")),
        "TodoWrite" => tools::update_todos(&[&tools::current_todos(items(&input["todos"]))]),
        "TaskCreate" | "TaskUpdate" => tools::update_todos(&[text("subject"), text("status")]),
        "ExitPlanMode" => tools::propose_plan(text("plan")),
        "AskUserQuestion" => tools::ask_user(&field_of_each(&input["questions"], "question")),
        "WebSearch" => tools::search_web(text("query")),
        "WebFetch" => tools::fetch_page(text("url"), text("prompt")),
        "KillShell" | "KillBash" | "TaskStop" => tools::kill_process(),
        "BashOutput" | "TaskOutput" => tools::read_process_output(),
        _ => tools::call_other(name, input),
    }
}

/// Returns a prompt without what the client wrapped around it, or `None` if a program wrote it.
fn users_words(prompt: &str) -> Option<String> {
    let unwrapped = without_elements(prompt, &WRAPPERS);
    let words = command_arguments(&unwrapped).unwrap_or(&unwrapped).trim();

    let is_machines = MACHINE_MESSAGES
        .iter()
        .any(|start| words.starts_with(start));
    if words.is_empty() || is_client_record(words) || is_machines {
        return None;
    }
    Some(words.to_owned())
}

/// Returns what the user typed after a slash command, if the prompt is the record of one.
fn command_arguments(prompt: &str) -> Option<&str> {
    let (before, rest) = prompt.split_once("<command-args>")?;
    if !before.trim_start().starts_with("<command-") {
        return None;
    }
    rest.split("</command-args>").next()
}

fn is_client_record(prompt: &str) -> bool {
    CLIENT_RECORDS.iter().any(|start| prompt.starts_with(start))
}

/// Returns what the user said in refusing a call, if this is the output of such a call.
fn refusal_reason(output: &str) -> Option<String> {
    if !is_refusal(output) {
        return None;
    }
    let (_, reason) = REASON_MARKS
        .iter()
        .find_map(|mark| output.split_once(mark))?;
    users_words(reason)
}

fn is_refusal(output: &str) -> bool {
    REFUSALS.iter().any(|start| output.starts_with(start))
}

/// Hooks' replies are recorded in other kinds of line, so our own hints are never read back.
fn collect_turns(lines: CurrentBranch, collector: &mut TurnCollector) {
    let mut outputs = HashMap::new();
    for line in lines {
        if collector.needs_only_prompts() && !may_hold_users_words(&line) {
            continue;
        }
        let Ok(record) = json::parse(&line) else {
            continue;
        };

        if record["isSidechain"] != true || collector.takes_subagents() {
            collect_record(&record, &mut outputs, collector);
        }
        if collector.has_enough() {
            return;
        }
    }
}

/// `outputs` holds the results whose calls have not been reached yet, by the call's id.
fn collect_record(
    record: &Value,
    outputs: &mut HashMap<String, Output>,
    collector: &mut TurnCollector,
) {
    let is_agents = record["type"] == "assistant";
    for block in conversation_blocks(record).iter().rev() {
        match field(block, "type") {
            "text" if is_agents => collector.add_agent_text(field(block, "text").to_owned()),
            "text" => {
                if let Some(words) = users_words(field(block, "text")) {
                    collector.add_prompt(words);
                }
            }
            "tool_use" if is_agents => {
                let action = action(field(block, "name"), &block["input"]);
                collector.add_call(action, outputs.remove(field(block, "id")));
            }
            "tool_result" => {
                let output = output_of(&block["content"], block["is_error"] == true);
                if let Some(reason) = refusal_reason(&output.text) {
                    collector.add_prompt(reason);
                }
                outputs.insert(field(block, "tool_use_id").to_owned(), output);
            }
            _ => {}
        }
    }
}

fn replies_in(record: &Value) -> Vec<String> {
    let attachment = &record["attachment"];
    let kinds = ["hook_additional_context", "hook_blocking_error"];
    if record["isSidechain"] == true || !kinds.contains(&field(attachment, "type")) {
        return Vec::new();
    }
    branch::replies_within(attachment)
}

fn is_compaction(line: &[u8]) -> bool {
    const BOUNDARY: &str = "compact_boundary";
    mentions(line, BOUNDARY) && json::parse(line).is_ok_and(|record| record["subtype"] == BOUNDARY)
}

/// A session that is resumed at an earlier message begins its branch with a hook's record.
fn may_begin_branch(line: &[u8]) -> bool {
    mentions(line, "\"parentUuid\"") && (may_be_prompt(line) || mentions(line, "\"SessionStart\""))
}

fn is_prompt(record: &Value) -> bool {
    let mut blocks = items(&record["message"]["content"]).iter();
    let is_result = blocks.any(|block| block["type"] == "tool_result");
    record["type"] == "user" && !is_result && !is_synthetic(record)
}

fn may_be_prompt(line: &[u8]) -> bool {
    mentions(line, "\"user\"") && !mentions(line, "\"tool_use_id\"")
}

/// This quick test spares parsing the long lines between a request and its latest calls.
fn may_hold_users_words(line: &[u8]) -> bool {
    let has_refusal = || REFUSALS.iter().any(|start| mentions(line, start));
    may_be_prompt(line) || mentions(line, "\"queued_command\"") || has_refusal()
}

/// Returns the blocks of a message or a queued prompt. Other lines have none.
fn conversation_blocks(record: &Value) -> Vec<Value> {
    if is_synthetic(record) {
        return Vec::new();
    }
    match field(record, "type") {
        "user" | "assistant" => blocks_of(&record["message"]["content"]),
        "attachment" if record["attachment"]["type"] == "queued_command" => {
            blocks_of(&record["attachment"]["prompt"])
        }
        _ => Vec::new(),
    }
}

/// Returns whether the client wrote this message in the user's name.
fn is_synthetic(record: &Value) -> bool {
    record["isMeta"] == true || record["isCompactSummary"] == true
}

/// Plain text counts as one block.
fn blocks_of(content: &Value) -> Vec<Value> {
    match content {
        Value::Null => Vec::new(),
        Value::Array(blocks) => blocks.clone(),
        _ => vec![json!({ "type": "text", "text": content })],
    }
}

/// Adds the events that Claude Code fired just before it wrote each line of the transcript. Each
/// is read as the hook would read it, and has the transcript up to that line as its history.
///
/// Suites label events by these numbers, so what is counted must not change.
fn play_back(transcript: &Path, first_cwd: &Path, playback: &mut Playback) -> Result<()> {
    let mut calls = HashMap::new();
    let mut length = 0;
    // The end of the turn, if the agent's latest words turn out to be its last.
    let mut turn_end = None;
    for line in BufReader::new(File::open(transcript)?).split(b'\n') {
        let line = line?;
        let record = json::parse(&line).unwrap_or_default();

        let cwd = record["cwd"].as_str().map_or(first_cwd, Path::new);
        let event_of = |name: &str, read: EventReader, wire: &Value| {
            let mut event = Event::new(EventKind::Ignored, cwd.to_owned());
            event.name = name.to_owned();
            event.history = History::Transcript {
                path: transcript.to_owned(),
                length,
            };
            event.tool = field(wire, "tool_name").to_owned();
            read(wire, &mut event);
            event
        };

        if record["subtype"] == "compact_boundary" {
            let start = json!({ "source": "compact" });
            playback.add(event_of("SessionStart", wire::read_session_start, &start));
        }

        let blocks = main_chain_blocks(&record);
        for block in &blocks {
            if let Some(failure) = shell_failure(block, &calls) {
                playback.add(event_of("PostToolUseFailure", read_failure, &failure));
            } else if let Some(call) = calls.get(field(block, "tool_use_id")) {
                let mut result = call.clone();
                result["tool_response"] = block["content"].clone();
                playback.add_unrouted_result(event_of("PostToolUse", read_success, &result));
            }
        }

        if record["type"] == "assistant" {
            for block in blocks.iter().filter(|block| block["type"] == "tool_use") {
                let call = json!({ "tool_name": block["name"], "tool_input": block["input"] });
                playback.add_numbered(event_of("PreToolUse", read_call, &call));
                calls.insert(field(block, "id").to_owned(), call);
                turn_end = None;
            }
            if let Some(last) = blocks.last().filter(|block| block["type"] == "text") {
                let stop = json!({ "last_assistant_message": last["text"] });
                turn_end = Some(event_of("Stop", wire::read_stop, &stop));
            }
        } else if let Some(prompt) = submitted_prompt(&record, &blocks) {
            if let Some(event) = turn_end.take() {
                playback.add(event);
            }
            let submission = json!({ "prompt": prompt });
            playback.add_numbered(event_of("UserPromptSubmit", read_prompt, &submission));
        }

        length += line.len() as u64 + 1;
    }
    if let Some(event) = turn_end {
        playback.add(event);
    }
    Ok(())
}

/// Returns the blocks of a message, unless it is a subagent's.
fn main_chain_blocks(record: &Value) -> Vec<Value> {
    let is_message = matches!(field(record, "type"), "user" | "assistant");
    if !is_message || record["isSidechain"] == true {
        return Vec::new();
    }
    blocks_of(&record["message"]["content"])
}

/// Returns the JSON of the failure event, if the block is the result of a command that failed.
fn shell_failure(block: &Value, calls: &HashMap<String, Value>) -> Option<Value> {
    let has_failed = block["type"] == "tool_result"
        && block["is_error"] == true
        && field(block, "content").starts_with("Exit code");
    let call = calls.get(field(block, "tool_use_id"))?;
    if !has_failed || call["tool_name"] != "Bash" {
        return None;
    }

    let mut failure = call.clone();
    failure["error"] = block["content"].clone();
    Some(failure)
}

fn submitted_prompt(record: &Value, blocks: &[Value]) -> Option<String> {
    let texts: Vec<_> = blocks
        .iter()
        .filter(|block| block["type"] == "text")
        .map(|block| field(block, "text"))
        .collect();
    let prompt = texts.join("\n");

    if prompt.is_empty() || is_synthetic(record) || is_client_record(&prompt) {
        return None;
    }
    Some(prompt)
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::Turn;
    use oncue_conversation::moment::COUNTED_STEPS;

    use super::*;
    use crate::Agent;
    use crate::tests::transcript_of;

    static CLAUDE: Agent = Agent(&DESCRIPTION);
    const REQUEST: &str = "please move the session store over to redis";
    const REFUSAL: &str = REFUSALS[0];

    fn message(role: &str, content: impl Into<Value>) -> Value {
        json!({ "type": role, "message": { "role": role, "content": content.into() } })
    }

    fn call(id: &str, tool: &str) -> Value {
        let block = json!({ "type": "tool_use", "id": id, "name": tool, "input": {} });
        message("assistant", vec![block])
    }

    fn result(id: &str, output: &str) -> Value {
        let block = json!({ "type": "tool_result", "tool_use_id": id, "content": output });
        message("user", vec![block])
    }

    fn error(id: &str, output: &str) -> Value {
        let mut record = result(id, output);
        record["message"]["content"][0]["is_error"] = true.into();
        record
    }

    fn flagged(flag: &str, mut record: Value) -> Value {
        record[flag] = true.into();
        record
    }

    #[test]
    fn finds_the_request_behind_many_calls_and_other_records() {
        let mut records = vec![
            message("user", "an earlier request on quite another topic"),
            message("user", REQUEST),
        ];
        for id in (0..300).map(|id| id.to_string()) {
            records.extend([call(&id, "Read"), result(&id, &"x".repeat(2000))]);
        }
        let hint = json!({ "type": "hook_additional_context", "content": ["a hint"] });
        records.extend([
            json!({ "type": "attachment", "attachment": hint }),
            message("api-request-blob", "a hint"),
            flagged("isMeta", message("user", "a caveat")),
            message("user", "<local-command-stdout>done</local-command-stdout>"),
            message("assistant", "Next."),
        ]);
        let file = transcript_of(&records);
        let text = std::fs::read_to_string(&file)
            .unwrap()
            .replace('\n', "\r\n");
        std::fs::write(&file, text + r#"{"type":"user","mess"#).unwrap();

        let turns = CLAUDE.history(file.path(), u64::MAX);
        assert_eq!(turns.len(), COUNTED_STEPS + 2);
        assert_eq!(turns[0], Turn::User(REQUEST.into()));
        assert_eq!(turns.last(), Some(&Turn::Agent("Next.".into())));
    }

    #[test]
    fn a_refusals_reason_is_the_users_words_and_an_ides_wrapper_is_not() {
        let file = transcript_of(&[
            message(
                "user",
                format!("<ide_selection>auth.ts</ide_selection>\n{REQUEST}"),
            ),
            call("1", "Bash"),
            result(
                "1",
                &format!("{REFUSAL}. The reason for the rejection:  use pnpm"),
            ),
        ]);
        let [request, Turn::Tool(refused), reason] = &CLAUDE.history(file.path(), u64::MAX)[..]
        else {
            panic!("expected a request, a call and a reason");
        };
        assert_eq!(*request, Turn::User(REQUEST.into()));
        assert_eq!(refused.status, ToolStatus::Refused);
        assert_eq!(*reason, Turn::User("use pnpm".into()));
    }

    #[test]
    fn a_prompt_that_a_machine_made_is_ignored() {
        for wire in [
            json!({ "prompt": "[SYSTEM NOTIFICATION - NOT USER INPUT]\nthe image is built" }),
            json!({ "prompt": REQUEST, "source": "poll_event" }),
        ] {
            let event = CLAUDE.parse_event(wire.to_string().as_bytes(), Some("UserPromptSubmit"));
            assert_eq!(event.unwrap().kind, EventKind::Ignored);
        }
    }

    #[test]
    fn a_subagent_has_its_own_conversation_and_transcript() {
        let event_of = |subagent: &str| {
            let wire = json!({ "transcript_path": "/t/s.jsonl", "agent_id": subagent });
            CLAUDE
                .parse_event(wire.to_string().as_bytes(), Some("PreToolUse"))
                .unwrap()
        };
        assert_ne!(event_of("").conversation, event_of("a1").conversation);

        let expected = Path::new("/t/s/subagents/agent-a1.jsonl");
        assert_eq!(event_of("a1").history.transcript(), Some(expected));
    }

    #[test]
    fn a_playback_numbers_only_the_main_chains_prompts_and_calls() {
        let queued = json!({ "type": "queued_command", "prompt": "and hurry" });
        let file = transcript_of(&[
            message("user", REQUEST),
            flagged("isMeta", message("user", "a caveat")),
            message("user", "<command-name>/model</command-name>"),
            call("1", "Bash"),
            call("2", "Read"),
            call("3", "Bash"),
            error("1", "Exit code 2\nno rule"),
            error("2", "Exit code 2, but from no shell"),
            error("3", REFUSAL),
            flagged("isSidechain", call("4", "Bash")),
            json!({ "type": "attachment", "attachment": queued }),
            json!({ "type": "system", "subtype": "compact_boundary" }),
            flagged("isCompactSummary", message("user", "a summary")),
            message("user", "<teammate-message>done</teammate-message>"),
            message("user", "go on"),
        ]);
        let playback = Playback::read(file.path()).unwrap();

        let expected = [
            "0 Prompt",
            "1 Call",
            "2 Call",
            "3 Call",
            "4 Failure",
            "4 Compacted",
            "4 Ignored",
            "5 Prompt",
        ];
        assert_eq!(playback.outline(), expected);
        assert_eq!(playback.numbered_events, 6);
    }

    #[test]
    fn a_played_event_has_the_lines_before_it_as_its_history() {
        let request = message("user", REQUEST);
        let length = request.to_string().len() as u64 + 1;
        let file = transcript_of(&[request, call("1", "Bash")]);

        let (_, event) = Playback::read(file.path()).unwrap().events.remove(1);
        let path = file.path().to_owned();
        assert_eq!(event.history, History::Transcript { path, length });
    }

    #[test]
    fn the_reason_is_found_in_each_wording_of_a_refusal() {
        for start in REFUSALS {
            let output = format!("{start}. The tool use was rejected. The user said:\nuse pnpm");
            assert_eq!(refusal_reason(&output).unwrap(), "use pnpm");
        }
    }
}
