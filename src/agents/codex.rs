//! Codex CLI.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use oncue_base::text::head;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, History, ToolStatus};
use oncue_notes::project::LONGEST_PATH;
use serde_json::Value;

use crate::autoload::{Autoload, NestedFiles};
use crate::branch::{self, Base, Branching, CurrentBranch};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{FolderVariable, UserFolder};
use crate::install::{
    Advice, HookLayout, HookSettings, Hooks, JsonSyntax, OffSwitch, Server, ServerFile,
    ServerFormat, Setup, SwitchFile, TimeUnit,
};
use crate::json::{self, field, mentions, text_of};
use crate::load_settings::{LoadSettings, Loading};
use crate::reply::{ReplyFormat, ReplyLimit, SizeUnit};
use crate::reverse_lines::ReverseLines;
use crate::transcript::{CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{patch, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "codex",
    title: "Codex CLI",
    events: &[
        HookEvent::wait("SessionStart", wire::read_session_start),
        HookEvent::wait("SubagentStart", wire::read_subagent_start),
        HookEvent::wait("UserPromptSubmit", read_prompt),
        HookEvent::submit("PreToolUse", read_call),
        HookEvent::wait("PostToolUse", read_result),
        HookEvent::wait("Stop", wire::read_stop),
    ],
    read_every_event: None,
    action,
    transcript: TranscriptFormat {
        listing: Listing::Files("sessions/**/rollout-*.jsonl"),
        cwd: CwdRecord::InLine("/payload/cwd"),
        collect_turns: TurnReader::Lines(collect_turns),
        branching: Some(Branching {
            find_rewind,
            find_base: Some(find_base),
            replies_in,
            lost_on_resume: None,
            is_compaction,
        }),
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: ReplyFormat::HOOK_SPECIFIC_OUTPUT,
    // Codex allows 2,500 tokens, and reckons four bytes to each.
    reply_limit: ReplyLimit {
        max_size: 10_000,
        unit: SizeUnit::Bytes,
    },
    folder: UserFolder {
        name: ".codex",
        in_home: ".codex",
        moved_by: FolderVariable::Folder("CODEX_HOME"),
    },
    autoload: Autoload {
        instruction_files: &["AGENTS.md", "AGENTS.override.md"],
        override_file: Some("AGENTS.override.md"),
        fallback_file: None,
        follows_includes: false,
        max_instruction_bytes: Some(32 << 10),
        rules_folder: None,
        memory_index: None,
        nested_files: NestedFiles::AtStart,
        settings: Some(LoadSettings {
            file: "config.toml",
            apply: apply_load_settings,
        }),
    },
    setup: Setup {
        hooks: Hooks::Commands(HookSettings {
            file: "hooks.json",
            syntax: JsonSyntax::Strict,
            layout: HookLayout::Groups,
            command_ending: " --agent codex",
            timeout_unit: TimeUnit::Seconds,
            off_switches: &[
                OffSwitch {
                    files: &[
                        SwitchFile::User("config.toml"),
                        SwitchFile::Project(".codex/config.toml"),
                    ],
                    key: "features.hooks",
                    value: false,
                },
                OffSwitch {
                    files: &[SwitchFile::System {
                        linux: REQUIREMENTS,
                        macos: REQUIREMENTS,
                    }],
                    key: "allow_managed_hooks_only",
                    value: true,
                },
            ],
            package: None,
        }),
        server: Server::InSettings(ServerFile::InFolder("config.toml"), ServerFormat::Toml),
        rule_file: "AGENTS.md",
        may_have_cmr: false,
        advice: Advice {
            after_init: Some("Codex skips new hooks until you trust them: type /hooks in it"),
            if_never_seen: "trust the hooks with /hooks in Codex",
        },
    },
};

const REQUIREMENTS: &str = "/etc/codex/requirements.toml";
/// A prompt that begins so was written by the client, a hook or another agent.
const CLIENT_RECORDS: [&str; 14] = [
    "# AGENTS.md instructions",
    "<agent_message_board_notification",
    "<codex_delegation",
    "<environment_context",
    "<heartbeat",
    "<hook_prompt",
    "<realtime_delegation",
    "<recommended_plugins",
    "<skill",
    "<subagent_notification",
    "<turn_aborted",
    "<user_action",
    "<user_instructions",
    "<user_shell_command",
];
/// In code mode, the model calls these tools to run a script and to wait for it.
const SCRIPT_TOOLS: [&str; 2] = ["exec", "wait"];
/// The id of a call that such a script makes begins so.
const NESTED_CALL: &str = "exec-";
/// When a command's hook runs, the record of its end is within this many of the last lines.
const LINES_TO_EXIT: usize = 24;
/// The record of the call itself is within this many, even among several calls of one round.
const LINES_TO_CALL: usize = 64;
/// In the header of a command's output, the exit code follows one of these.
const EXIT_CODE_LABELS: [&str; 2] = ["Exit code: ", "Process exited with code "];
/// A transcript is in the folder `YEAR/MONTH/DAY`.
const DATE_FOLDERS: usize = 3;

fn read_prompt(wire: &Value, event: &mut Event) {
    if let Some(words) = users_words(field(wire, "prompt")) {
        event.kind = EventKind::Prompt(words);
    }
}

fn read_call(wire: &Value, event: &mut Event) {
    event.actions = actions(field(wire, "tool_name"), &wire["tool_input"]);
    event.kind = EventKind::Call(event.actions[0].clone());
    enter_workdir(wire, event);
}

/// Moves the event to the folder that a command is run in. A hook is told only the command, so the
/// folder must come from the call's record in the transcript.
fn enter_workdir(wire: &Value, event: &mut Event) {
    if !matches!(
        field(wire, "tool_name"),
        "Bash" | "shell" | "shell_command" | "exec_command"
    ) {
        return;
    }
    let recorded = || recorded_workdir(event.history.transcript()?, field(wire, "tool_use_id"));
    if let Some(folder) = workdir_of(&wire["tool_input"]).or_else(recorded) {
        event.cwd.push(folder);
    }
}

fn recorded_workdir(transcript: &Path, call_id: &str) -> Option<String> {
    if call_id.is_empty() || call_id.starts_with(NESTED_CALL) {
        return None;
    }
    let record = ReverseLines::open(transcript)?
        .take(LINES_TO_CALL)
        .filter(|line| mentions(line, call_id) && mentions(line, "\"function_call\""))
        .filter_map(|line| json::parse(&line).ok())
        .find(|record| record["payload"]["call_id"] == call_id)?;

    workdir_of(&serde_json::from_str(field(&record["payload"], "arguments")).ok()?)
}

fn workdir_of(input: &Value) -> Option<String> {
    let folder = head(input["workdir"].as_str()?, LONGEST_PATH);
    (!folder.is_empty()).then(|| folder.to_owned())
}

fn read_result(wire: &Value, event: &mut Event) {
    let action = action(field(wire, "tool_name"), &wire["tool_input"]);
    let mut result = output_of(&wire["tool_response"]).of_action(action);

    // The event has only a command's output, so its exit code must come from the transcript.
    if let Action::Run { .. } = result.action
        && let History::Transcript { path, length } = &mut event.history
        && let Some(ending) = recorded_ending(path, field(wire, "tool_use_id"))
    {
        result.status = ToolStatus::failed_if(ending.exit_code != 0);
        // The command is the event itself, and so is no part of the event's history.
        *length = ending.position;
    }
    event.kind = EventKind::after(result);
    enter_workdir(wire, event);
}

/// The record of a command's end.
struct Ending {
    exit_code: i64,
    position: u64,
}

fn recorded_ending(transcript: &Path, call_id: &str) -> Option<Ending> {
    let mut lines = ReverseLines::open(transcript)?;
    let record = lines
        .by_ref()
        .take(LINES_TO_EXIT)
        .filter_map(|line| json::parse(&line).ok())
        .find(|record| record["payload"]["item"]["id"] == call_id)?;

    Some(Ending {
        exit_code: record["payload"]["item"]["exit_code"].as_i64()?,
        position: lines.position(),
    })
}

/// A patch is known by the first file that it changes.
fn action(name: &str, input: &Value) -> Action {
    actions(name, input).remove(0)
}

/// Returns an action for each file of a patch, and one action for any other call.
fn actions(name: &str, input: &Value) -> Vec<Action> {
    let mut actions = match name {
        "apply_patch" => patch::actions(&script_of(input)),
        "Bash" | "shell" | "shell_command" | "exec_command" => {
            let script = script_of(input);
            let mut actions = vec![tools::run(&script, "")];
            actions.extend(patch::actions_of_script(&script).unwrap_or_default());
            actions
        }
        "Read" => Vec::from_iter(input["file_path"].as_str().map(tools::read)),
        _ => Vec::new(),
    };
    if actions.is_empty() {
        actions.push(tools::call_other(name, input));
    }
    actions
}

/// Returns the text of a command or a patch.
fn script_of(input: &Value) -> String {
    let command = input.get("command").or(input.get("cmd")).unwrap_or(input);
    let Some(words) = command.as_array() else {
        return command.as_str().unwrap_or_default().to_owned();
    };

    // Older versions give a list of words, which is usually `["bash", "-lc", SCRIPT]`.
    let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
    match words[..] {
        [_, "-lc" | "-c", script] => script.to_owned(),
        ["apply_patch", patch] => format!("apply_patch <<'PATCH'\n{patch}\nPATCH"),
        _ => shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" ")),
    }
}

/// Returns a prompt without what the client wrapped around it, or `None` if a program wrote it.
fn users_words(prompt: &str) -> Option<String> {
    // The IDE extension puts the open files first.
    let words = prompt.rsplit("## My request for Codex:").next()?.trim();

    if words.is_empty() || CLIENT_RECORDS.iter().any(|start| words.starts_with(start)) {
        return None;
    }
    Some(words.to_owned())
}

fn collect_turns(lines: CurrentBranch, collector: &mut TurnCollector) {
    let mut outputs = HashMap::new();
    for line in lines {
        if !collector.takes_subagents() && opens_subagents_transcript(&line) {
            return collector.drop_turns();
        }
        // This quick test spares parsing most lines.
        let is_needed = if collector.needs_only_prompts() {
            mentions(&line, "\"user\"")
        } else {
            mentions(&line, "\"response_item\"") || mentions(&line, NESTED_CALL)
        };
        if !is_needed {
            continue;
        }
        let Ok(record) = json::parse(&line) else {
            continue;
        };

        if record["type"] == "response_item" {
            collect_item(&record["payload"], &mut outputs, collector);
        } else if record["payload"]["type"] == "item_completed" {
            collect_nested_call(&record["payload"]["item"], collector);
        }
        if collector.has_enough() {
            return;
        }
    }
}

fn opens_subagents_transcript(line: &[u8]) -> bool {
    mentions(line, "\"session_meta\"")
        && json::parse(line)
            .is_ok_and(|record| record.pointer("/payload/source/subagent").is_some())
}

/// `outputs` holds the results whose calls have not been reached yet, by the call's id.
fn collect_item(
    item: &Value,
    outputs: &mut HashMap<String, Output>,
    collector: &mut TurnCollector,
) {
    let call_id = field(item, "call_id");
    match field(item, "type") {
        "message" if item["role"] == "user" => {
            if let Some(words) = users_words(&text_of(&item["content"])) {
                collector.add_prompt(words);
            }
        }
        "message" if item["role"] == "assistant" => {
            collector.add_agent_text(text_of(&item["content"]));
        }
        "function_call_output" | "custom_tool_call_output" => {
            outputs.insert(call_id.to_owned(), output_of(&item["output"]));
        }
        "function_call" | "custom_tool_call" if !SCRIPT_TOOLS.contains(&field(item, "name")) => {
            collector.add_call_with_files(recorded_actions(item), outputs.remove(call_id));
        }
        _ => {}
    }
}

/// In code mode the model writes a script, and only the ends of the script's calls are recorded.
fn collect_nested_call(item: &Value, collector: &mut TurnCollector) {
    if !field(item, "id").starts_with(NESTED_CALL) {
        return;
    }
    let mut output = Output {
        text: String::new(),
        status: ToolStatus::failed_if(item["status"] == "failed"),
    };

    let actions = match field(item, "type") {
        "CommandExecution" => {
            output.text = field(item, "aggregated_output").to_owned();
            actions("exec_command", item)
        }
        "FileChange" => {
            output.text = [field(item, "stdout"), field(item, "stderr")].concat();
            let changes = item["changes"].as_object().into_iter().flatten();
            changes
                .map(|(path, change)| recorded_change(path, change))
                .collect()
        }
        "McpToolCall" => {
            output.text = text_of(&item["result"]["content"]);
            let name = format!("mcp__{}__{}", field(item, "server"), field(item, "tool"));
            actions(&name, &item["arguments"])
        }
        _ => return,
    };
    collector.add_call_with_files(actions, Some(output));
}

fn recorded_change(path: &str, change: &Value) -> Action {
    if change["type"] == "add" {
        return tools::write(path, field(change, "content"));
    }

    let mut action = tools::edit(path, "", "");
    for line in field(change, "unified_diff").lines() {
        patch::add_line(&mut action, line);
    }
    action
}

fn recorded_actions(call: &Value) -> Vec<Action> {
    let text = call["arguments"].as_str().unwrap_or(field(call, "input"));
    let input = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));

    let name = field(call, "name");
    match field(call, "namespace").trim_end_matches('_') {
        "" => actions(name, &input),
        namespace => actions(&format!("{namespace}__{name}"), &input),
    }
}

/// Strips the header on time and exit code, or the JSON that older versions put around an output.
fn output_of(response: &Value) -> Output {
    let text = text_of(response.get("content").unwrap_or(response));

    if text.starts_with(r#"{"output":"#)
        && let Ok(wrapped) = serde_json::from_str::<Value>(&text)
    {
        let exit_code = wrapped["metadata"]["exit_code"].as_i64();
        return Output {
            text: text_of(&wrapped["output"]),
            status: ToolStatus::failed_if(exit_code.is_some_and(|code| code != 0)),
        };
    }

    if let Some((header, output)) = text.split_once("\nOutput:\n")
        && header.contains("Wall time:")
    {
        return Output {
            text: output.to_owned(),
            status: ToolStatus::failed_if(header.lines().any(tells_of_failure)),
        };
    }

    Output {
        text,
        status: ToolStatus::Succeeded,
    }
}

fn tells_of_failure(header_line: &str) -> bool {
    EXIT_CODE_LABELS
        .iter()
        .filter_map(|label| header_line.strip_prefix(label))
        .any(|code| code != "0")
}

/// Older versions record a rewind as the number of prompts that it takes back.
fn find_rewind(line: &[u8], reader: &ReverseLines) -> Option<Range<u64>> {
    let mut prompts_left = rolled_back_prompts(line).filter(|&count| count > 0)?;

    let mut earlier = reader.clone();
    while prompts_left > 0 {
        let line = earlier.next()?;
        if let Some(count) = rolled_back_prompts(&line) {
            prompts_left = prompts_left.saturating_add(count);
        } else if is_prompt(&line) {
            prompts_left -= 1;
        }
    }
    Some(earlier.position()..reader.position())
}

fn rolled_back_prompts(line: &[u8]) -> Option<u64> {
    if !mentions(line, "\"thread_rolled_back\"") {
        return None;
    }
    json::parse(line).ok()?["payload"]["num_turns"].as_u64()
}

fn is_prompt(line: &[u8]) -> bool {
    if !mentions(line, "\"user\"") {
        return false;
    }
    let record = json::parse(line).unwrap_or_default();
    let item = &record["payload"];
    item["role"] == "user" && users_words(&text_of(&item["content"])).is_some()
}

/// A rewind or a fork begins a new file, whose first line says which one it continues.
fn find_base(transcript: &Path) -> Option<Base> {
    let mut lines = BufReader::new(File::open(transcript).ok()?).split(b'\n');
    let opening = json::parse(&lines.next()?.ok()?).ok()?;
    let base = &opening["payload"]["history_base"];

    let ending = format!("{}.jsonl", base["thread_id"].as_str()?);
    let sessions = transcript.ancestors().nth(DATE_FOLDERS + 1)?;
    Some(Base {
        path: latest_file_with_ending(sessions, &ending, DATE_FOLDERS)?,
        length: base["end_byte_offset"].as_u64()?,
    })
}

/// Looks so many folders deep. The latest days come first, since the file is most likely there.
fn latest_file_with_ending(folder: &Path, ending: &str, depth: usize) -> Option<PathBuf> {
    let entries = fs::read_dir(folder).ok()?.flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();

    let mut latest_first = paths.into_iter().rev();
    match depth {
        0 => latest_first.find(|path| path.to_string_lossy().ends_with(ending)),
        _ => latest_first.find_map(|path| latest_file_with_ending(&path, ending, depth - 1)),
    }
}

fn replies_in(record: &Value) -> Vec<String> {
    branch::replies_within(&record["payload"]["content"])
}

fn is_compaction(line: &[u8]) -> bool {
    mentions(line, "\"compacted\"")
        && json::parse(line).is_ok_and(|record| record["type"] == "compacted")
}

fn apply_load_settings(text: &str, loading: &mut Loading) -> Option<()> {
    let settings: toml_edit::DocumentMut = text.parse().ok()?;

    if let Some(limit) = settings
        .get("project_doc_max_bytes")
        .and_then(|limit| limit.as_integer())
    {
        loading.max_instruction_bytes = Some(limit.try_into().ok()?);
    }
    let names = settings.get("project_doc_fallback_filenames");
    if let Some(names) = names.and_then(|names| names.as_array()) {
        let names = names.iter().filter_map(|name| name.as_str());
        loading.fallback_files = names.map(str::to_owned).collect();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::{ToolResult, Turn};
    use serde_json::json;

    use super::*;
    use crate::tests::transcript_of;
    use crate::{Agent, Playback};

    fn item(payload: Value) -> Value {
        json!({ "type": "response_item", "payload": payload })
    }

    fn message(role: &str, text: &str) -> Value {
        item(json!({ "type": "message", "role": role, "content": [{ "text": text }] }))
    }

    fn make(id: &str) -> Value {
        item(json!({
            "type": "function_call",
            "name": "exec_command",
            "arguments": r#"{"cmd":"make"}"#,
            "call_id": id,
        }))
    }

    fn exit(id: &str, code: u8) -> Value {
        let output = format!("Wall time: 0\nProcess exited with code {code}\nOutput:\nno rule");
        item(json!({ "type": "function_call_output", "call_id": id, "output": output }))
    }

    #[test]
    fn a_transcript_gives_the_users_words_and_finished_calls() {
        let file = transcript_of(&[
            message("user", "get the build going"),
            message("user", "<environment_context>zsh</environment_context>"),
            message("developer", "a hint"),
            make("1"),
            exit("1", 2),
            make("2"),
        ]);
        let result = ToolResult {
            action: tools::run("make", ""),
            other_files: Vec::new(),
            output: "no rule".into(),
            status: ToolStatus::Failed,
        };

        let expected = [Turn::User("get the build going".into()), Turn::Tool(result)];
        assert_eq!(Agent(&DESCRIPTION).history(file.path(), u64::MAX), expected);
    }

    #[test]
    fn a_playback_has_a_failure_after_a_command_that_failed() {
        let file = transcript_of(&[make("1"), exit("1", 2), make("2"), exit("2", 0)]);
        let playback = Playback::read(file.path()).unwrap();
        assert_eq!(playback.outline(), ["0 Call", "1 Failure", "1 Call"]);
    }

    #[test]
    fn a_patch_has_an_action_for_each_file() {
        let patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Update File: b\n@@\n-2\n+3\n 4\n";
        let expected = [tools::write("a", "1\n"), tools::edit("b", "2\n", "3\n")];
        assert_eq!(actions("apply_patch", &json!(patch)), expected);
    }

    #[test]
    fn a_patch_in_a_heredoc_has_its_actions_after_the_command() {
        let patch = "<<'E'\n*** Begin Patch\n*** Add File: a\n+1\n*** End Patch\nE";
        let edits = |start: &str| actions("Bash", &json!(format!("{start} {patch}"))).split_off(1);

        assert_eq!(edits("apply_patch"), [tools::write("a", "1\n")]);
        assert_eq!(
            edits("cd 'b c' && apply_patch"),
            [tools::write("b c/a", "1\n")]
        );
        assert_eq!(edits("cat"), []);
    }

    #[test]
    fn a_list_of_words_keeps_each_word_whole() {
        let input = json!({ "command": ["git", "commit", "-m", "a; rm b"] });
        assert_eq!(script_of(&input), "git commit -m 'a; rm b'");
    }

    #[test]
    fn a_rollback_takes_back_so_many_prompts_that_are_still_there() {
        let rollback = json!({ "payload": { "type": "thread_rolled_back", "num_turns": 1 } });
        let file = transcript_of(&[
            message("user", "one"),
            message("user", "two"),
            message("user", "three"),
            rollback.clone(),
            message("user", "<environment_context>zsh</environment_context>"),
            rollback,
            message("user", "four"),
        ]);

        let expected = [Turn::User("one".into()), Turn::User("four".into())];
        assert_eq!(Agent(&DESCRIPTION).history(file.path(), u64::MAX), expected);
    }

    #[test]
    fn a_new_file_holds_the_replies_of_its_base_up_to_the_rewind() {
        let kept = format!("{}\n", message("developer", "(oncue) kept"));
        let removed = format!("{}\n", message("developer", "(oncue) removed"));
        let base = json!({ "thread_id": "old", "end_byte_offset": kept.len() });
        let opening = json!({ "type": "session_meta", "payload": { "history_base": base } });

        let sessions = tempfile::tempdir().unwrap();
        let write = |name: &str, text: String| {
            let path = sessions.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            path
        };
        write("2026/12/31/rollout-old.jsonl", kept + &removed);
        let file = write("2027/01/02/rollout-old_new.jsonl", format!("{opening}\n"));

        let codex = Agent(&DESCRIPTION);
        assert_eq!(codex.replies(&file, u64::MAX), ["(oncue) kept"]);

        let rewinds = codex.rewinds(&file, u64::MAX, usize::MAX);
        assert_eq!(codex.removed_replies(&rewinds[0]), ["(oncue) removed"]);
    }

    fn nested(item: Value) -> Value {
        json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": item } })
    }

    fn nested_failure() -> Value {
        nested(json!({
            "type": "CommandExecution",
            "id": "exec-1",
            "command": ["/bin/bash", "-lc", "make"],
            "status": "failed",
            "aggregated_output": "no rule",
            "exit_code": 2,
        }))
    }

    #[test]
    fn code_mode_gives_the_calls_that_a_script_made_in_place_of_the_script() {
        let changes = json!({
            "a": { "type": "add", "content": "1\n" },
            "b": { "type": "update", "unified_diff": "@@ -1 +1 @@\n-2\n+3\n" },
        });
        let file = transcript_of(&[
            item(json!({ "type": "custom_tool_call", "name": "exec", "call_id": "1" })),
            nested(json!({ "type": "FileChange", "id": "exec-0", "changes": changes })),
            nested_failure(),
            item(json!({ "type": "custom_tool_call_output", "call_id": "1", "output": "" })),
        ]);
        let playback = Playback::read(file.path()).unwrap();
        assert_eq!(playback.outline(), ["0 Call", "1 Call", "2 Failure"]);

        let expected = [tools::write("a", "1\n"), tools::edit("b", "2\n", "3\n")];
        assert_eq!(playback.events[0].1.actions, expected);
    }

    #[test]
    fn a_failure_is_not_in_its_own_history() {
        let file = transcript_of(&[nested_failure()]);
        let wire = json!({
            "transcript_path": file.path(),
            "tool_name": "Bash",
            "tool_use_id": "exec-1",
        });
        let event =
            Agent(&DESCRIPTION).parse_event(wire.to_string().as_bytes(), Some("PostToolUse"));

        let path = file.path().to_owned();
        assert_eq!(
            event.unwrap().history,
            History::Transcript { path, length: 0 }
        );
    }
}
