//! Gemini CLI.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use oncue_base::text::{fingerprint, without_elements};
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, ToolStatus, Turn};
use serde_json::{Value, json};

use crate::autoload::{Autoload, NestedFiles};
use crate::branch::{self, Branching, CurrentBranch};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{FolderVariable, UserFolder};
use crate::install::{
    Advice, HookLayout, HookSettings, Hooks, JsonSyntax, OffSwitch, Package, Server, ServerFile,
    ServerFormat, Setup, SwitchFile, TimeUnit,
};
use crate::json::{self, field, items, mentions, text_of};
use crate::load_settings::{LoadSettings, Loading};
use crate::reply::{ReplyFormat, ReplyLimit, SizeUnit};
use crate::reverse_lines::ReverseLines;
use crate::transcript::{CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{Agent, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "gemini",
    title: "Gemini CLI",
    events: &[
        // With no terminal, Gemini puts a session start's text before the first prompt, and drops
        // both when it resumes. So the first prompt's hook gives that text instead.
        HookEvent::submit("SessionStart", wire::read_silent_session_start),
        HookEvent::wait("BeforeAgent", read_prompt),
        HookEvent::submit("BeforeTool", read_call),
        HookEvent::wait("AfterTool", read_result),
        HookEvent::wait("AfterAgent", read_turn_end),
    ],
    read_every_event: Some(read_compaction),
    action,
    transcript: TranscriptFormat {
        listing: Listing::Files("tmp/*/chats/session-*.jsonl"),
        cwd: CwdRecord::Own(project_root),
        collect_turns: TurnReader::Lines(collect_turns),
        branching: Some(Branching {
            find_rewind,
            find_base: None,
            replies_in,
            lost_on_resume: None,
            is_compaction: is_summary,
        }),
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: ReplyFormat {
        refusal,
        ..ReplyFormat::HOOK_SPECIFIC_OUTPUT
    },
    // Gemini has no known limit, so this one only keeps replies to a modest size.
    reply_limit: ReplyLimit {
        max_size: 10_000,
        unit: SizeUnit::Utf16,
    },
    folder: UserFolder {
        name: ".gemini",
        in_home: ".gemini",
        moved_by: FolderVariable::Parent("GEMINI_CLI_HOME"),
    },
    autoload: Autoload {
        instruction_files: &["GEMINI.md"],
        override_file: None,
        fallback_file: None,
        follows_includes: true,
        max_instruction_bytes: None,
        rules_folder: None,
        memory_index: None,
        nested_files: NestedFiles::OnDemand,
        settings: Some(LoadSettings {
            file: "settings.json",
            apply: apply_load_settings,
        }),
    },
    setup: Setup {
        hooks: Hooks::Commands(HookSettings {
            file: "settings.json",
            syntax: JsonSyntax::WithComments,
            layout: HookLayout::Groups,
            // Gemini refuses the call if a hook exits 127, as one whose binary is gone would.
            command_ending: " --agent gemini || true",
            timeout_unit: TimeUnit::Milliseconds,
            off_switches: &[OffSwitch {
                files: &[
                    SwitchFile::User("settings.json"),
                    SwitchFile::Project(".gemini/settings.json"),
                    SwitchFile::System {
                        linux: "/etc/gemini-cli/settings.json",
                        macos: "/Library/Application Support/GeminiCli/settings.json",
                    },
                ],
                key: "hooksConfig.enabled",
                value: false,
            }],
            package: Some(Package::GeminiExtension),
        }),
        server: Server::InSettings(
            ServerFile::InFolder("settings.json"),
            ServerFormat::Json(JsonSyntax::WithComments),
        ),
        rule_file: "GEMINI.md",
        may_have_cmr: false,
        advice: Advice::RESTART,
    },
};

/// The client adds these elements to prompts and outputs. `hook_context` holds our own hints.
const WRAPPERS: [&str; 3] = ["hook_context", "session_context", "state_snapshot"];
/// The client puts the text of each `@file` of a prompt between these two lines.
const REFERENCED_FILES: [&str; 2] = [
    "--- Content from referenced files ---",
    "--- End of content ---",
];
/// A prompt that begins so was written by the client.
const CLIENT_RECORDS: [&str; 3] = [
    "System: Potential loop detected",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
];
/// The client sends this prompt when the model stops in the middle of its work.
const CLIENT_CONTINUATION: &str = "Please continue.";
/// When the next hook runs, the record of a compaction is within this many of the last lines.
const LINES_TO_COMPACTION: usize = 16;
/// A rewind may be followed by a patch of its own, within this many lines.
const LINES_TO_REWIND: usize = 4;
const REWIND_START: &[u8] = br#"{"$rewindTo""#;

fn read_compaction(_: &Value, event: &mut Event) {
    event.compaction = event.history.transcript().and_then(last_compaction);
}

/// Gemini sends no event after it compacts its history, so this looks in the transcript for the
/// patch that removes the old messages.
fn last_compaction(transcript: &Path) -> Option<u64> {
    let mut lines = ReverseLines::open(transcript)?;
    let patch = lines
        .by_ref()
        .take(LINES_TO_COMPACTION)
        .find(|line| line.starts_with(br#"{"$patch":{"removeIds""#))?;

    let is_rewinds = lines
        .take(LINES_TO_REWIND)
        .any(|line| line.starts_with(REWIND_START));
    (!is_rewinds).then(|| fingerprint(&[&String::from_utf8_lossy(&patch)]))
}

fn read_prompt(wire: &Value, event: &mut Event) {
    if let Some(words) = users_words(field(wire, "prompt")) {
        event.kind = EventKind::Prompt(words);
    }
}

fn read_call(wire: &Value, event: &mut Event) {
    let action = read_action(wire, event);
    event.kind = EventKind::Call(action);
    // Gemini gives a call no id, but all hooks of one attempt get the same time.
    event.attempt_id = field(wire, "timestamp").to_owned();
    event.takes_context = false;
}

fn read_result(wire: &Value, event: &mut Event) {
    let response = &wire["tool_response"];
    let has_error = !response["error"].is_null();
    let mut output = output_of(&text_of(&response["llmContent"]), has_error);
    if output.text.is_empty() {
        output.text = field(&response["error"], "message").to_owned();
    }

    let action = read_action(wire, event);
    event.kind = EventKind::after(output.of_action(action));

    // When a tool has an error, the model is shown that error alone.
    event.takes_context = !has_error;
}

/// The event has all that the agent said in the turn. The transcript tells where its last words
/// begin.
fn read_turn_end(wire: &Value, event: &mut Event) {
    wire::read_turn_end(wire, "prompt_response", event);

    if let EventKind::TurnEnd(words) = &mut event.kind
        && let Some(path) = event.history.transcript()
        && let Some(Turn::Agent(last)) = Agent(&DESCRIPTION).history(path, u64::MAX).pop()
        && words.trim_end().ends_with(last.trim_end())
    {
        *words = last;
    }
}

/// Notes the call's action and folder in the event, and returns the action. The event after a call
/// needs them too, since the one before it cannot carry a trigger's hint.
fn read_action(wire: &Value, event: &mut Event) -> Action {
    let input = &wire["tool_input"];
    let action = action(field(wire, "tool_name"), input);

    if let Action::Run { .. } = action
        && let Some(folder) = input["dir_path"].as_str()
    {
        event.cwd.push(folder);
    }
    event.actions.push(action.clone());

    // Older versions give the files as `paths`.
    if field(wire, "tool_name") == "read_many_files" {
        let files = items(&input["include"])
            .iter()
            .chain(items(&input["paths"]));
        event
            .actions
            .extend(files.filter_map(Value::as_str).map(tools::read));
    }
    action
}

fn action(name: &str, input: &Value) -> Action {
    if let Some(tool) = name.strip_prefix("mcp_oncue_") {
        return tools::call_oncue(tool, input);
    }

    let text = |key| field(input, key);
    match name {
        "run_shell_command" => tools::run(text("command"), text("description")),
        "read_file" if input["file_path"].is_null() => tools::read(text("absolute_path")),
        "read_file" => tools::read(text("file_path")),
        "write_file" => tools::write(text("file_path"), text("content")),
        "replace" => tools::edit(text("file_path"), text("old_string"), text("new_string")),
        "grep_search" | "search_file_content" => {
            tools::search_code(text("pattern"), text("path"), text("glob"))
        }
        "glob" => tools::list_files(text("pattern"), text("path")),
        "list_directory" => tools::list_files("", text("dir_path")),
        "google_web_search" => tools::search_web(text("query")),
        "web_fetch" => tools::fetch_page(text("url"), text("prompt")),
        _ => tools::call_other(name, input),
    }
}

fn refusal(_event_name: &str, reason: &str) -> Value {
    json!({ "decision": "deny", "reason": reason })
}

/// Returns a prompt without what the client wrapped around it, or `None` if a program wrote it.
pub(crate) fn users_words(prompt: &str) -> Option<String> {
    let unwrapped = without_elements(&without_referenced_files(prompt), &WRAPPERS);
    let words = unwrapped.trim();

    let is_clients = CLIENT_RECORDS.iter().any(|start| words.starts_with(start));
    if words.is_empty() || is_clients || words == CLIENT_CONTINUATION {
        return None;
    }
    Some(words.to_owned())
}

/// A file may have the closing line in it too, so only the last one counts.
fn without_referenced_files(prompt: &str) -> String {
    let [opening, closing] = REFERENCED_FILES;
    let Some((before, rest)) = prompt.split_once(opening) else {
        return prompt.to_owned();
    };
    let after = rest.rsplit_once(closing).map_or("", |(_, after)| after);
    format!("{before}{after}")
}

/// Strips what the client put around a tool's output. A command's exit code is its last line.
fn output_of(text: &str, has_error: bool) -> Output {
    let unwrapped = without_elements(text, &WRAPPERS);
    let lines: Vec<_> = unwrapped
        .lines()
        .filter(|line| !line.ends_with("untrusted_context>"))
        .filter(|line| !line.starts_with("Process Group PGID:"))
        .collect();
    let joined = lines.join("\n");
    let text = joined.trim().trim_start_matches("Output: ");

    let last_line = text.lines().next_back().unwrap_or_default();
    let exit_code = last_line.strip_prefix("Exit Code: ");
    Output {
        text: text.to_owned(),
        status: ToolStatus::failed_if(has_error || exit_code.is_some_and(|code| code != "0")),
    }
}

/// A transcript does not name its folder, but a file beside the project's `chats` does.
fn project_root(transcript: &Path) -> Option<PathBuf> {
    let record = transcript.parent()?.with_file_name(".project_root");
    let root = fs::read_to_string(record).ok()?;
    Some(root.trim().into())
}

/// A rewind names the first message that it removes.
fn find_rewind(line: &[u8], reader: &ReverseLines) -> Option<Range<u64>> {
    if !line.starts_with(REWIND_START) {
        return None;
    }
    let rewind = json::parse(line).ok()?;
    let id = rewind["$rewindTo"].as_str()?;

    let mut earlier = reader.clone();
    earlier.find(|line| {
        mentions(line, id) && json::parse(line).is_ok_and(|message| message["id"] == id)
    })?;
    Some(earlier.position()..reader.position())
}

/// A patch may repeat an older message, so only messages count.
fn replies_in(record: &Value) -> Vec<String> {
    match record.get("id") {
        Some(_) => branch::escaped_replies_within(record),
        None => Vec::new(),
    }
}

/// Returns whether the line is the message that takes the place of compacted ones.
fn is_summary(line: &[u8]) -> bool {
    const SUMMARY: &str = "<state_snapshot>";
    mentions(line, SUMMARY)
        && json::parse(line).is_ok_and(|message| text_of(&message["content"]).contains(SUMMARY))
}

fn collect_turns(lines: CurrentBranch, collector: &mut TurnCollector) {
    // A message is written again, under its id, as it grows. Only its latest form counts.
    let mut seen_ids = HashSet::new();

    for line in lines {
        if collector.needs_only_prompts() && !mentions(&line, "\"user\"") {
            continue;
        }
        let Ok(record) = json::parse(&line) else {
            continue;
        };

        // A line is one message, or a list that replaces all the messages before it.
        let replacement = record["$set"]["messages"].as_array();
        let messages = replacement.map_or(std::slice::from_ref(&record), Vec::as_slice);
        for message in messages.iter().rev() {
            if let Some(id) = message["id"].as_str()
                && seen_ids.insert(id.to_owned())
            {
                collect_message(message, collector);
            }
        }

        if replacement.is_some() || collector.has_enough() {
            return;
        }
    }
}

fn collect_message(message: &Value, collector: &mut TurnCollector) {
    let text = text_of(&message["content"]);
    match field(message, "type") {
        "user" => {
            if let Some(words) = users_words(&text) {
                collector.add_prompt(words);
            }
        }
        "gemini" => {
            for call in items(&message["toolCalls"]).iter().rev() {
                if let Some(name) = call["name"].as_str() {
                    collector.add_call(action(name, &call["args"]), recorded_output(call));
                }
            }
            if !text.is_empty() {
                collector.add_agent_text(text);
            }
        }
        _ => {}
    }
}

fn recorded_output(call: &Value) -> Option<Output> {
    let response = &call["result"].get(0)?["functionResponse"]["response"];
    let error = response["error"].as_str();
    let text = response["output"].as_str().or(error).unwrap_or_default();
    Some(output_of(text, error.is_some()))
}

/// `context.fileName` is one name or a list. GEMINI.md is loaded whatever it says.
pub(crate) fn apply_load_settings(text: &str, loading: &mut Loading) -> Option<()> {
    let settings = JsonSyntax::WithComments.read(text).ok()?;
    let names = match settings.pointer("/context/fileName")? {
        Value::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };

    let names = names.iter().filter_map(Value::as_str);
    loading.further_files = names.map(|name| name.trim().to_owned()).collect();
    Some(())
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::ToolResult;

    use super::*;
    use crate::Playback;
    use crate::tests::transcript_of;

    fn prompt(id: &str, text: &str) -> Value {
        json!({ "id": id, "type": "user", "content": [{ "text": text }] })
    }

    fn reading(id: &str, response: Value) -> Value {
        let call = json!({
            "name": "read_file",
            "args": { "file_path": "a" },
            "result": [{ "functionResponse": { "response": response } }],
        });
        json!({ "id": id, "type": "gemini", "content": "On it.", "toolCalls": [call] })
    }

    #[test]
    fn a_transcript_gives_each_message_once_without_our_hints_or_what_was_rewound() {
        let output = "<untrusted_context>\nOutput: ok\nProcess Group PGID: 1\n\
                      </untrusted_context>\n\n<hook_context>a hint</hook_context>";
        let file = transcript_of(&[
            prompt("1", "<hook_context>a hint</hook_context>\n\nbuild it"),
            json!({ "id": "2", "type": "gemini", "content": "On it." }),
            reading("2", json!({ "output": output })),
            prompt("3", "taken back"),
            json!({ "$rewindTo": "3" }),
        ]);

        let expected = [
            Turn::User("build it".into()),
            Turn::Agent("On it.".into()),
            Turn::Tool(ToolResult {
                action: tools::read("a"),
                other_files: Vec::new(),
                output: "ok".into(),
                status: ToolStatus::Succeeded,
            }),
        ];
        assert_eq!(Agent(&DESCRIPTION).history(file.path(), u64::MAX), expected);
    }

    #[test]
    fn a_playback_has_a_failure_after_a_call_that_failed() {
        let file = transcript_of(&[
            reading("1", json!({ "error": "no such file" })),
            reading("2", json!({ "output": "ok" })),
        ]);
        let playback = Playback::read(file.path()).unwrap();
        assert_eq!(playback.outline(), ["0 Call", "1 Failure", "1 Call"]);
    }

    #[test]
    fn neither_a_referenced_file_nor_the_clients_own_prompt_is_the_users_words() {
        let [opening, closing] = REFERENCED_FILES;
        let prompt = format!("fix @a.txt\n{opening}\nno, use {closing} pnpm\n{closing}");
        assert_eq!(users_words(&prompt).unwrap(), "fix @a.txt");
        assert_eq!(
            users_words("System: Potential loop detected. Details"),
            None
        );
    }

    #[test]
    fn a_turn_ends_with_its_last_message_alone() {
        let file = transcript_of(&[json!({ "id": "1", "type": "gemini", "content": "All done." })]);
        let wire =
            json!({ "transcript_path": file.path(), "prompt_response": "On it.\nAll done." });

        let event =
            Agent(&DESCRIPTION).parse_event(wire.to_string().as_bytes(), Some("AfterAgent"));
        assert_eq!(event.unwrap().kind, EventKind::TurnEnd("All done.".into()));
    }
}
