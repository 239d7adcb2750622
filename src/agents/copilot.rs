//! GitHub Copilot CLI.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, History, ToolStatus, Turn};
use serde_json::{Value, json};

use crate::autoload::{Autoload, NestedFiles};
use crate::branch::{self, Branching, CurrentBranch};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{FolderVariable, UserFolder};
use crate::install::{
    Advice, HookLayout, HookSettings, Hooks, JsonSyntax, OffSwitch, Server, ServerFile,
    ServerFormat, Setup, SwitchFile, TimeUnit,
};
use crate::json::{self, field, items, mentions};
use crate::reply::{ReplyFormat, ReplyLimit, SizeUnit};
use crate::reverse_lines::ReverseLines;
use crate::transcript::{CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{Agent, patch, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "copilot",
    title: "Copilot CLI",
    // These spellings of the events' names make the client send fields like Claude Code's.
    events: &[
        // A session start's text comes first in the conversation, and is replaced at a resume. So
        // the first prompt's hook gives that text instead.
        HookEvent::submit("SessionStart", wire::read_silent_session_start),
        HookEvent::wait("UserPromptSubmit", read_prompt),
        HookEvent::submit("PreToolUse", read_call),
        HookEvent::wait("PostToolUse", read_result),
        HookEvent::wait("PostToolUseFailure", read_failure),
        HookEvent::submit("PreCompact", wire::read_silent_compaction),
        HookEvent::wait("Stop", read_turn_end),
    ],
    read_every_event: Some(read_transcript_path),
    action,
    transcript: TranscriptFormat {
        listing: Listing::Files("session-state/*/events.jsonl"),
        cwd: CwdRecord::InLine("/data/context/cwd"),
        collect_turns: TurnReader::Lines(collect_turns),
        branching: Some(Branching {
            // A rewind cuts the transcript short, and leaves no record.
            find_rewind: |_, _| None,
            find_base: None,
            replies_in,
            lost_on_resume: Some(failure_replies_in),
            is_compaction,
        }),
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: ReplyFormat {
        context: |_, context| json!({ "additionalContext": context }),
        context_pointer: "/additionalContext",
        refusal,
        ..ReplyFormat::HOOK_SPECIFIC_OUTPUT
    },
    reply_limit: ReplyLimit {
        max_size: 10_000,
        unit: SizeUnit::Bytes,
    },
    folder: UserFolder {
        name: ".copilot",
        in_home: ".copilot",
        moved_by: FolderVariable::Folder("COPILOT_HOME"),
    },
    autoload: Autoload {
        instruction_files: &[
            "copilot-instructions.md",
            "AGENTS.md",
            "CLAUDE.md",
            "GEMINI.md",
        ],
        override_file: None,
        fallback_file: None,
        follows_includes: true,
        max_instruction_bytes: None,
        rules_folder: None,
        memory_index: None,
        nested_files: NestedFiles::OnDemand,
        settings: None,
    },
    setup: Setup {
        hooks: Hooks::Commands(HookSettings {
            file: "hooks/oncue.json",
            syntax: JsonSyntax::Strict,
            layout: HookLayout::Flat,
            // Copilot refuses the call if a hook fails in any way.
            command_ending: " --agent copilot || true",
            timeout_unit: TimeUnit::Seconds,
            off_switches: &[OffSwitch {
                files: &[
                    SwitchFile::User("hooks/oncue.json"),
                    SwitchFile::User("settings.json"),
                    SwitchFile::Project(".github/copilot/settings.json"),
                    SwitchFile::Project(".github/copilot/settings.local.json"),
                ],
                key: "disableAllHooks",
                value: true,
            }],
            package: None,
        }),
        server: Server::InSettings(
            ServerFile::InFolder("mcp-config.json"),
            ServerFormat::Json(JsonSyntax::Strict),
        ),
        rule_file: "copilot-instructions.md",
        may_have_cmr: false,
        advice: Advice::RESTART,
    },
};

/// A prompt that begins so was written by the client.
const CLIENT_RECORDS: [&str; 3] = ["<system_notification", "<system_reminder", "<skill-context"];
/// The last line of a command's output has its exit code after these words.
const EXIT_CODE_LABEL: &str = " with exit code ";
/// In the transcript, the client puts our hints after an output, behind a line that ends so.
const GUIDANCE: &str = "Additional guidance from postToolUse hooks:";
/// The client writes its transcript in batches, and a turn's end waits this long for the last one.
const LONGEST_WAIT_FOR_TRANSCRIPT: Duration = Duration::from_millis(250);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Once that batch is written, the record of the hook is within this many of the last lines.
const LINES_TO_HOOK: usize = 4;

/// Most events do not name the transcript. A subagent has none, since its lines are mixed in with
/// its parent's.
fn read_transcript_path(wire: &Value, event: &mut Event) {
    if is_subagents(wire) {
        event.history = History::None;
    } else if event.history == History::None
        && let Some(path) = transcript_of(field(wire, "session_id"))
    {
        event.history = History::of_transcript(path);
    }
}

fn transcript_of(session: &str) -> Option<PathBuf> {
    if session.is_empty() || session.contains('/') {
        return None;
    }
    let folder = DESCRIPTION.folder.path().ok()?;
    Some(folder.join(format!("session-state/{session}/events.jsonl")))
}

fn is_subagents(wire: &Value) -> bool {
    !field(wire, "agent_id").is_empty()
}

/// A subagent's prompt is its parent's words, and stands for its start.
fn read_prompt(wire: &Value, event: &mut Event) {
    if is_subagents(wire) {
        event.kind = EventKind::SubagentStarted;
    } else if let Some(words) = users_words(field(wire, "prompt")) {
        event.kind = EventKind::Prompt(words);
    }
}

/// Text from this event would be lost at a resume, so the event after the call gives it.
fn read_call(wire: &Value, event: &mut Event) {
    let action = read_action(wire, event);
    event.kind = EventKind::Call(action);
    event.takes_context = false;
}

fn read_result(wire: &Value, event: &mut Event) {
    let output = output_of(field(&wire["tool_result"], "text_result_for_llm"));
    let action = read_action(wire, event);
    event.kind = EventKind::after(output.of_action(action));
}

fn read_failure(wire: &Value, event: &mut Event) {
    let output = Output {
        text: field(wire, "error").to_owned(),
        status: ToolStatus::Failed,
    };
    let action = read_action(wire, event);
    event.kind = EventKind::Failure(output.of_action(action));
}

/// Notes the call's actions in the event, and returns the first.
fn read_action(wire: &Value, event: &mut Event) -> Action {
    event.actions = actions(field(wire, "tool_name"), &wire["tool_input"]);
    event.actions[0].clone()
}

/// The event lacks the agent's last words, so they must come from the transcript.
fn read_turn_end(wire: &Value, event: &mut Event) {
    if wire["stop_hook_active"] == true {
        return;
    }
    let Some(path) = event.history.transcript().map(Path::to_owned) else {
        return;
    };

    let deadline = Instant::now() + LONGEST_WAIT_FOR_TRANSCRIPT;
    while is_behind(&path) && Instant::now() < deadline {
        std::thread::sleep(POLL_INTERVAL);
    }

    if let Some(Turn::Agent(words)) = Agent(&DESCRIPTION).history(&path, u64::MAX).pop() {
        event.kind = EventKind::TurnEnd(words);
        event.history = History::of_transcript(path);
    }
}

/// Returns whether the transcript has yet to record the hook that is running.
fn is_behind(transcript: &Path) -> bool {
    let Some(lines) = ReverseLines::open(transcript) else {
        return false;
    };
    let mut last_lines = lines.take(LINES_TO_HOOK);
    let latest = last_lines.find(|line| mentions(line, "\"agentStop\""));
    !latest.is_some_and(|line| mentions(&line, "\"hook.start\""))
}

fn action(name: &str, input: &Value) -> Action {
    actions(name, input).remove(0)
}

/// Returns an action for each file of a patch, and one action for any other call.
fn actions(name: &str, input: &Value) -> Vec<Action> {
    let mut actions = Vec::new();
    if matches!(name, "Edit" | "apply_patch") {
        let patch = input.get("input").or(input.get("patch")).unwrap_or(input);
        actions = patch::actions(patch.as_str().unwrap_or_default());
    }
    if actions.is_empty() {
        actions.push(single_action(name, input));
    }
    actions
}

/// A hook knows a tool by Claude Code's name for it, and the transcript by the client's own.
fn single_action(name: &str, input: &Value) -> Action {
    if let Some(tool) = name.strip_prefix("oncue-") {
        return tools::call_oncue(tool, input);
    }

    let text = |key| field(input, key);
    match name {
        "Bash" | "bash" | "powershell" => tools::run(text("command"), text("description")),
        "Read" | "view" => tools::read(text("path")),
        "Write" | "create" => tools::write(text("path"), text("file_text")),
        "Edit" | "edit" | "str_replace_editor" => match text("command") {
            "view" | "create" => single_action(text("command"), input),
            _ => tools::edit(text("path"), text("old_str"), text("new_str")),
        },
        "Grep" | "grep" | "rg" => tools::search_code(text("pattern"), &paths(input), text("glob")),
        "Glob" | "glob" => tools::list_files(text("pattern"), &paths(input)),
        "Agent" | "task" => tools::delegate(text("description"), text("prompt")),
        "TodoWrite" | "update_todo" => tools::update_todos(&[text("todos")]),
        "AskUserQuestion" | "ask_user" => tools::ask_user(text("question")),
        "WebSearch" | "web_search" => tools::search_web(text("query")),
        "WebFetch" | "web_fetch" => tools::fetch_page(text("url"), ""),
        "stop_bash" => tools::kill_process(),
        "read_bash" => tools::read_process_output(),
        _ => tools::call_other(name, input),
    }
}

/// A search names one folder or a list of them.
fn paths(input: &Value) -> String {
    let mut paths = vec![field(input, "paths")];
    paths.extend(items(&input["paths"]).iter().filter_map(Value::as_str));
    paths.join(" ").trim().to_owned()
}

fn refusal(_event_name: &str, reason: &str) -> Value {
    json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })
}

fn users_words(prompt: &str) -> Option<String> {
    let words = prompt.trim();
    let is_clients = CLIENT_RECORDS.iter().any(|start| words.starts_with(start));
    (!words.is_empty() && !is_clients).then(|| words.to_owned())
}

/// The client counts any command that ran as a success. Only its last line tells the exit code.
fn output_of(text: &str) -> Output {
    let (output, last_line) = text.rsplit_once('\n').unwrap_or(("", text));
    let ending = last_line
        .strip_prefix('<')
        .and_then(|line| line.strip_suffix('>'));

    match ending.and_then(|line| line.rsplit_once(EXIT_CODE_LABEL)) {
        Some((_, code)) => Output {
            text: output.to_owned(),
            status: ToolStatus::failed_if(code != "0"),
        },
        None => Output {
            text: text.to_owned(),
            status: ToolStatus::Succeeded,
        },
    }
}

/// Returns the line's record, unless it is a subagent's.
fn main_record(line: &[u8]) -> Option<Value> {
    json::parse(line)
        .ok()
        .filter(|record| record["agentId"].is_null())
}

fn replies_in(record: &Value) -> Vec<String> {
    let is_kept = matches!(
        field(record, "type"),
        "user.message" | "tool.execution_complete"
    );
    if !is_kept || !record["agentId"].is_null() {
        return Vec::new();
    }
    branch::replies_within(&record["data"])
}

/// Only the hook's own record has the text that followed a tool's error.
fn failure_replies_in(record: &Value) -> Vec<String> {
    if record["data"]["hookType"] != "postToolUseFailure" {
        return Vec::new();
    }
    branch::replies_within(&record["data"]["output"])
}

fn is_compaction(line: &[u8]) -> bool {
    const TYPE: &str = "session.compaction_complete";
    let has_succeeded = |record: Value| record["type"] == TYPE && record["data"]["success"] == true;
    mentions(line, TYPE) && main_record(line).is_some_and(has_succeeded)
}

fn collect_turns(lines: CurrentBranch, collector: &mut TurnCollector) {
    let mut outputs = HashMap::new();
    for line in lines {
        // This quick test spares parsing most lines.
        let is_step = || {
            mentions(&line, "\"assistant.message\"")
                || mentions(&line, "\"tool.execution_complete\"")
        };
        let is_needed =
            mentions(&line, "\"user.message\"") || (!collector.needs_only_prompts() && is_step());

        if is_needed && let Some(record) = main_record(&line) {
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
    let data = &record["data"];
    match field(record, "type") {
        // A message that has a source is from a skill, the client or another agent.
        "user.message" if data["source"].is_null() && data["isAutopilotContinuation"] != true => {
            if let Some(words) = users_words(field(data, "content")) {
                collector.add_prompt(words);
            }
        }
        "assistant.message" => {
            for call in items(&data["toolRequests"]).iter().rev() {
                let actions = actions(field(call, "name"), &call["arguments"]);
                collector.add_call_with_files(actions, outputs.remove(field(call, "toolCallId")));
            }
            if !field(data, "content").is_empty() {
                collector.add_agent_text(field(data, "content").to_owned());
            }
        }
        "tool.execution_complete" => {
            outputs.insert(field(data, "toolCallId").to_owned(), recorded_output(data));
        }
        _ => {}
    }
}

fn recorded_output(completion: &Value) -> Output {
    if let Some(error) = completion["error"]["message"].as_str() {
        let status = match field(&completion["error"], "code") {
            "denied" | "rejected" => ToolStatus::Refused,
            _ => ToolStatus::Failed,
        };
        let text = error.to_owned();
        return Output { text, status };
    }

    let text = field(&completion["result"], "content");
    let before_guidance = text
        .rsplit_once(GUIDANCE)
        .and_then(|(before, _)| before.rsplit_once("\n\n"));
    output_of(before_guidance.map_or(text, |(output, _)| output))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::transcript_of;

    static COPILOT: Agent = Agent(&DESCRIPTION);

    fn event(name: &str, wire: Value) -> Event {
        COPILOT
            .parse_event(wire.to_string().as_bytes(), Some(name))
            .unwrap()
    }

    #[test]
    fn a_command_has_failed_if_its_last_line_says_so() {
        let cases = [
            (
                "no rule\n<shellId: 0 completed with exit code 2>",
                ToolStatus::Failed,
            ),
            ("<exited with exit code 1>", ToolStatus::Failed),
            (
                "it ended with exit code 2\n<shellId: 0 completed with exit code 0>",
                ToolStatus::Succeeded,
            ),
            ("a file with exit code 2", ToolStatus::Succeeded),
        ];
        for (text, expected) in cases {
            assert_eq!(output_of(text).status, expected, "{text}");
        }
    }

    #[test]
    fn a_recorded_output_does_not_have_our_hints() {
        let content = format!("ok\n\nTool \"view\" succeeded. {GUIDANCE}\na hint");
        assert_eq!(
            recorded_output(&json!({ "result": { "content": content } })).text,
            "ok"
        );
    }

    #[test]
    fn a_patch_has_an_action_for_each_file() {
        let patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Delete File: b\n*** End Patch";
        let event = event(
            "PreToolUse",
            json!({ "tool_name": "Edit", "tool_input": patch }),
        );
        assert_eq!(
            event.actions,
            [tools::write("a", "1\n"), tools::edit("b", "", "")]
        );
    }

    #[test]
    fn a_turns_last_words_are_the_main_agents() {
        let words = |text| json!({ "type": "assistant.message", "data": { "content": text } });
        let mut subagents = words("Found it.");
        subagents["agentId"] = "a1".into();
        let hook = json!({ "type": "hook.start", "data": { "hookType": "agentStop" } });
        let file = transcript_of(&[words("All done."), subagents, hook]);

        let event = event("Stop", json!({ "transcript_path": file.path() }));
        assert_eq!(event.kind, EventKind::TurnEnd("All done.".into()));
    }

    #[test]
    fn a_subagents_prompt_is_not_the_users_words() {
        let wire = json!({ "agent_id": "a1", "prompt": "no, look again" });
        assert_eq!(
            event("UserPromptSubmit", wire).kind,
            EventKind::SubagentStarted
        );
    }
}
