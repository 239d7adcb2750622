//! Qwen Code.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_base::text::without_elements;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, History, ToolStatus};
use serde_json::Value;

use crate::autoload::{Autoload, NestedFiles};
use crate::branch::{self, Branching, CurrentBranch, Tree};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{FolderVariable, UserFolder};
use crate::install::{
    Advice, HookLayout, HookSettings, Hooks, JsonSyntax, OffSwitch, Server, ServerFile,
    ServerFormat, Setup, SwitchFile, TimeUnit,
};
use crate::json::{self, field, field_of_each, items, mentions, text_of};
use crate::load_settings::LoadSettings;
use crate::reply::{self, ReplyFormat, ReplyLimit, SizeUnit};
use crate::transcript::{CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{gemini, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "qwen",
    title: "Qwen Code",
    events: &[
        // A session start's text joins the system prompt, where any change costs the server its
        // whole cache. So the first prompt's hook gives that text instead.
        HookEvent::submit("SessionStart", wire::read_silent_session_start),
        HookEvent::wait("UserPromptSubmit", read_prompt),
        HookEvent::submit("PreToolUse", read_call),
        HookEvent::wait("PostToolUse", read_success),
        HookEvent::wait("PostToolUseFailure", read_failure),
        HookEvent::submit("PostCompact", wire::read_silent_compaction),
        HookEvent::wait("Stop", wire::read_stop),
    ],
    read_every_event: Some(read_transcript_path),
    action,
    transcript: TranscriptFormat {
        listing: Listing::Files("projects/*/chats/*.jsonl"),
        cwd: CwdRecord::InLine("/cwd"),
        collect_turns: TurnReader::Lines(collect_turns),
        branching: Some(Branching {
            find_rewind: |line, reader| TREE.find_rewind(line, reader),
            find_base: None,
            replies_in: |record| branch::escaped_replies_within(&record["message"]),
            lost_on_resume: None,
            is_compaction,
        }),
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: ReplyFormat::HOOK_SPECIFIC_OUTPUT,
    // Qwen Code has no known limit, so this one only keeps replies to a modest size.
    reply_limit: ReplyLimit {
        max_size: 10_000,
        unit: SizeUnit::Utf16,
    },
    folder: UserFolder {
        name: ".qwen",
        in_home: ".qwen",
        moved_by: FolderVariable::Folder("QWEN_HOME"),
    },
    autoload: Autoload {
        instruction_files: &["QWEN.md", "QWEN.local.md", "AGENTS.md"],
        override_file: None,
        fallback_file: None,
        follows_includes: true,
        max_instruction_bytes: None,
        rules_folder: Some(".qwen/rules"),
        memory_index: None,
        nested_files: NestedFiles::AtStart,
        settings: Some(LoadSettings {
            file: "settings.json",
            apply: gemini::apply_load_settings,
        }),
    },
    setup: Setup {
        hooks: Hooks::Commands(HookSettings {
            file: "settings.json",
            syntax: JsonSyntax::WithComments,
            layout: HookLayout::Groups,
            // Qwen Code refuses the call if a hook exits 2.
            command_ending: " --agent qwen || true",
            // Every version reads a number of 1000 or more as milliseconds.
            timeout_unit: TimeUnit::Milliseconds,
            off_switches: &[OffSwitch {
                files: &[
                    SwitchFile::User("settings.json"),
                    SwitchFile::Project(".qwen/settings.json"),
                ],
                key: "disableAllHooks",
                value: true,
            }],
            package: None,
        }),
        server: Server::InSettings(
            ServerFile::InFolder("settings.json"),
            ServerFormat::Json(JsonSyntax::WithComments),
        ),
        rule_file: "QWEN.md",
        may_have_cmr: false,
        advice: Advice::RESTART,
    },
};

const TREE: Tree = Tree {
    id_key: "uuid",
    parent_key: "parentUuid",
    may_begin_branch: |line| may_be_prompt(line) || mentions(line, "\"rewind\""),
    is_prompt: |record| record["type"] == "user",
    is_agents: |record| record["type"] == "assistant",
    is_compaction,
};

/// The client adds these elements to prompts. The first holds our own hints.
const WRAPPERS: [&str; 2] = ["qwen:user-prompt-submit-context", "system-reminder"];
/// The user typed a message that has none of the client's subtypes, or has this one.
const MID_TURN_PROMPT: &str = "mid_turn_user_message";
/// The lines that the client puts after a command's output begin so.
const COMMAND_TRAILERS: [&str; 3] = ["Error: (none)", "Signal: (none)", "Process Group PGID: "];

/// A subagent's hooks are told the parent's transcript, which has none of the subagent's lines.
fn read_transcript_path(wire: &Value, event: &mut Event) {
    let subagent = field(wire, "agent_id");
    if !subagent.is_empty() {
        let parents = event.history.transcript();
        let own = parents.and_then(|path| subagents_transcript(path, subagent));
        event.history = own.map(History::of_transcript).unwrap_or_default();
    }
}

fn subagents_transcript(parents: &Path, subagent: &str) -> Option<PathBuf> {
    if subagent.contains('/') {
        return None;
    }
    let subagents = parents.parent()?.with_file_name("subagents");
    let folder = subagents.join(parents.file_stem()?);
    Some(folder.join(format!("agent-{subagent}.jsonl")))
}

/// This event also follows each tool's result, with no words. A prompt that was taken from the
/// history or typed in Vim mode has no `submitted_prompt`.
fn read_prompt(wire: &Value, event: &mut Event) {
    let typed = wire["submitted_prompt"].as_str();
    if let Some(words) = users_words(typed.unwrap_or(field(wire, "prompt"))) {
        event.kind = EventKind::Prompt(words);
    }
}

/// Text from this event never reaches the model.
fn read_call(wire: &Value, event: &mut Event) {
    let action = read_action(wire, event);
    event.kind = EventKind::Call(action);
    event.takes_context = false;
}

fn read_success(wire: &Value, event: &mut Event) {
    let text = text_of(&wire["tool_response"]["llmContent"]);
    let action = read_action(wire, event);
    event.kind = EventKind::Success(output_of(&text, ToolStatus::Succeeded).of_action(action));
}

fn read_failure(wire: &Value, event: &mut Event) {
    if wire["is_interrupt"] == true {
        return;
    }
    let output = output_of(field(wire, "error"), ToolStatus::Failed);
    let action = read_action(wire, event);
    event.kind = EventKind::Failure(output.of_action(action));
}

/// Notes the call's action and folder in the event, and returns the action. The event after a call
/// needs them too, since the one before it cannot carry a trigger's hint.
fn read_action(wire: &Value, event: &mut Event) -> Action {
    let input = &wire["tool_input"];
    let action = action(field(wire, "tool_name"), input);

    if let Action::Run { .. } = action
        && let Some(folder) = input["directory"].as_str()
    {
        event.cwd.push(folder);
    }
    event.actions.push(action.clone());
    action
}

fn action(name: &str, input: &Value) -> Action {
    let text = |key| field(input, key);
    match name {
        // The model reaches the tools that are not listed up front through this one.
        "tool_call" => action(text("name"), &input["arguments"]),
        "run_shell_command" | "monitor" => tools::run(text("command"), text("description")),
        "read_file" => tools::read(text("file_path")),
        "write_file" => tools::write(text("file_path"), text("content")),
        "edit" => tools::edit(text("file_path"), text("old_string"), text("new_string")),
        "notebook_edit" => tools::edit(text("notebook_path"), "", text("new_source")),
        "grep_search" => tools::search_code(text("pattern"), text("path"), text("glob")),
        "glob" | "list_directory" => tools::list_files(text("pattern"), text("path")),
        "agent" | "task" => tools::delegate(text("description"), text("prompt")),
        "todo_write" => tools::update_todos(&[&field_of_each(&input["todos"], "content")]),
        "exit_plan_mode" => tools::propose_plan(text("plan")),
        "ask_user_question" => tools::ask_user(&field_of_each(&input["questions"], "question")),
        "web_search" => tools::search_web(text("query")),
        "web_fetch" => tools::fetch_page(text("url"), text("prompt")),
        _ => tools::call_other(name, input),
    }
}

/// Qwen Code grew out of Gemini CLI, and adds the same things to a prompt, with some of its own.
fn users_words(prompt: &str) -> Option<String> {
    gemini::users_words(&without_elements(prompt, &WRAPPERS))
}

/// Strips the lines that the client puts around a command's output, but for a failure's exit code.
fn output_of(text: &str, status: ToolStatus) -> Output {
    let text = match text.split_once("\nOutput: ") {
        Some((header, rest)) if header.starts_with("Command: ") => {
            let is_trailer = |line: &str| {
                line == "Exit Code: 0"
                    || COMMAND_TRAILERS.iter().any(|start| line.starts_with(start))
            };
            let lines: Vec<_> = rest.lines().filter(|line| !is_trailer(line)).collect();
            lines.join("\n")
        }
        _ => text.to_owned(),
    };
    Output { text, status }
}

fn may_be_prompt(line: &[u8]) -> bool {
    mentions(line, "\"user\"") && !mentions(line, "\"functionResponse\"")
}

fn is_compaction(line: &[u8]) -> bool {
    const SUBTYPE: &str = "chat_compression";
    mentions(line, SUBTYPE) && json::parse(line).is_ok_and(|record| record["subtype"] == SUBTYPE)
}

fn collect_turns(lines: CurrentBranch, collector: &mut TurnCollector) {
    let mut outputs = HashMap::new();
    for line in lines {
        let is_needed = if collector.needs_only_prompts() {
            may_be_prompt(&line)
        } else {
            mentions(&line, "\"parts\"")
        };
        if is_needed && let Ok(record) = json::parse(&line) {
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
    let parts = &record["message"]["parts"];
    match field(record, "type") {
        "user" if matches!(field(record, "subtype"), "" | MID_TURN_PROMPT) => {
            if let Some(words) = users_words(&text_of(parts)) {
                collector.add_prompt(words);
            }
        }
        "assistant" => {
            for part in items(parts).iter().rev() {
                if let Some(call) = part.get("functionCall") {
                    let action = action(field(call, "name"), &call["args"]);
                    collector.add_call(action, outputs.remove(field(call, "id")));
                } else if part["thought"] != true && !field(part, "text").is_empty() {
                    collector.add_agent_text(field(part, "text").to_owned());
                }
            }
        }
        "tool_result" => {
            for result in items(parts)
                .iter()
                .filter_map(|part| part.get("functionResponse"))
            {
                let output = recorded_output(&result["response"], &record["toolCallResult"]);
                outputs.insert(field(result, "id").to_owned(), output);
            }
        }
        _ => {}
    }
}

fn recorded_output(response: &Value, outcome: &Value) -> Output {
    let error = response["error"].as_str();
    let text = error.unwrap_or(field(response, "output"));

    let status = if outcome["errorType"] == "execution_denied" || outcome["status"] == "cancelled" {
        ToolStatus::Refused
    } else {
        ToolStatus::failed_if(error.is_some())
    };
    output_of(reply::before_reply(text), status)
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::Turn;
    use serde_json::json;

    use super::*;
    use crate::Agent;
    use crate::tests::transcript_of;

    static QWEN: Agent = Agent(&DESCRIPTION);

    fn event(name: &str, wire: Value) -> Event {
        QWEN.parse_event(wire.to_string().as_bytes(), Some(name))
            .unwrap()
    }

    #[test]
    fn only_an_event_with_the_users_words_is_a_prompt() {
        let words = EventKind::Prompt("go".into());
        let cases = [
            (json!({ "prompt": "" }), EventKind::Ignored),
            (
                json!({ "prompt": "<system-reminder>x</system-reminder>" }),
                EventKind::Ignored,
            ),
            (
                json!({ "prompt": "go, expanded", "submitted_prompt": "go" }),
                words.clone(),
            ),
            (json!({ "prompt": "go" }), words),
        ];
        for (wire, expected) in cases {
            assert_eq!(event("UserPromptSubmit", wire).kind, expected);
        }
    }

    #[test]
    fn a_subagent_has_its_own_transcript() {
        let wire = json!({ "transcript_path": "/p/chats/s.jsonl", "agent_id": "a1" });
        let expected = Path::new("/p/subagents/s/agent-a1.jsonl");
        assert_eq!(
            event("PreToolUse", wire).history.transcript(),
            Some(expected)
        );
    }

    #[test]
    fn a_recorded_output_has_neither_the_clients_frame_nor_our_hints() {
        let error = format!(
            "Command: make\nDirectory: (root)\nOutput: no rule\nError: (none)\nExit Code: 2\n\
             Signal: (none)\n\n{}\n- [1] a hint",
            reply::HINTS_HEADING
        );
        let output = recorded_output(&json!({ "error": error }), &Value::Null);
        assert_eq!(output.text, "no rule\nExit Code: 2");
    }

    #[test]
    fn a_rewind_takes_its_turns_back_at_once() {
        let prompt = |id: &str, parent: Option<&str>| {
            let message = json!({ "parts": [{ "text": id }] });
            json!({ "uuid": id, "parentUuid": parent, "type": "user", "message": message })
        };
        let file = transcript_of(&[
            prompt("one", None),
            prompt("two", Some("one")),
            json!({ "uuid": "r", "parentUuid": "one", "type": "system", "subtype": "rewind" }),
        ]);
        assert_eq!(
            QWEN.history(file.path(), u64::MAX),
            [Turn::User("one".into())]
        );
    }
}
