//! pi.

use std::collections::HashMap;

use oncue_base::text::without_elements;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, ToolStatus};
use serde_json::Value;

use crate::autoload::{Autoload, NestedFiles};
use crate::branch::{self, Branching, CurrentBranch, Tree};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{FolderVariable, UserFolder};
use crate::install::{Advice, Hooks, Plugin, Server, ServerFile, ServerFormat, Setup};
use crate::json::{self, field, field_of_each, items, mentions, text_of};
use crate::transcript::{CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{plugin, tools, wire};

pub static DESCRIPTION: Description = Description {
    name: "pi",
    title: "pi",
    events: &[
        HookEvent::submit("session_start", wire::read_silent_session_start),
        HookEvent::wait("before_agent_start", read_prompt),
        HookEvent::submit("tool_call", read_call),
        HookEvent::wait("tool_result", read_result),
        HookEvent::wait("turn_end", read_turn_end),
        HookEvent::submit("session_compact", wire::read_silent_compaction),
    ],
    read_every_event: None,
    action,
    transcript: TranscriptFormat {
        listing: Listing::Files("sessions/*/*.jsonl"),
        cwd: CwdRecord::InLine("/cwd"),
        collect_turns: TurnReader::Lines(collect_turns),
        branching: Some(Branching {
            find_rewind: |line, reader| TREE.find_rewind(line, reader),
            find_base: None,
            replies_in: branch::replies_within,
            lost_on_resume: None,
            is_compaction,
        }),
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: plugin::REPLY_FORMAT,
    reply_limit: plugin::REPLY_LIMIT,
    folder: UserFolder {
        name: ".pi",
        in_home: ".pi/agent",
        moved_by: FolderVariable::Folder("PI_CODING_AGENT_DIR"),
    },
    autoload: Autoload {
        instruction_files: &["AGENTS.md", "AGENTS.override.md"],
        override_file: Some("AGENTS.override.md"),
        fallback_file: Some("CLAUDE.md"),
        follows_includes: false,
        max_instruction_bytes: None,
        rules_folder: None,
        memory_index: None,
        nested_files: NestedFiles::AtStart,
        settings: None,
    },
    setup: Setup {
        hooks: Hooks::Plugin(Plugin {
            file: "extensions/oncue.js",
            code: include_str!("../../assets/plugins/pi.js"),
            timeout_ms: 10_000,
            waits_for_npm: false,
        }),
        server: Server::InSettings(ServerFile::InFolder("mcp.json"), ServerFormat::JsonExposed),
        // A new AGENTS.md would keep pi from loading a CLAUDE.md beside it.
        rule_file: "APPEND_SYSTEM.md",
        may_have_cmr: false,
        advice: Advice {
            after_init: None,
            if_never_seen: "restart pi, without --no-extensions",
        },
    },
};

const TREE: Tree = Tree {
    id_key: "id",
    parent_key: "parentId",
    may_begin_branch: may_be_prompt,
    is_prompt,
    is_agents: |record| record["message"]["role"] == "assistant",
    is_compaction,
};

/// A run that an extension starts has no prompt.
fn read_prompt(wire: &Value, event: &mut Event) {
    if let Some(words) = users_words(field(wire, "prompt")) {
        event.kind = EventKind::Prompt(words);
    }
}

fn read_call(wire: &Value, event: &mut Event) {
    event.kind = EventKind::Call(read_action(wire, event));
    event.takes_context = false;
}

fn read_result(wire: &Value, event: &mut Event) {
    let action = read_action(wire, event);
    event.kind = EventKind::after(output_of(wire).of_action(action));

    // The result of a call that a script made goes to that script, and not to the model.
    event.takes_context = wire["parentToolCallId"].is_null();
}

/// A turn also ends after an error or an interruption, and must then stay so.
fn read_turn_end(wire: &Value, event: &mut Event) {
    let message = &wire["message"];
    if message["stopReason"] == "stop" {
        event.kind = EventKind::TurnEnd(text_of(&message["content"]));
    }
}

/// Notes the call's action in the event, and returns it. The event after a call needs it too, since
/// the one before it cannot carry a trigger's hint.
fn read_action(wire: &Value, event: &mut Event) -> Action {
    let action = action(field(wire, "tool_name"), &wire["tool_input"]);
    event.actions.push(action.clone());
    action
}

fn action(name: &str, input: &Value) -> Action {
    let text = |key| field(input, key);
    // pi accepts a path in the form in which a user mentions a file.
    let path = text("path").strip_prefix('@').unwrap_or(text("path"));

    match name {
        "bash" | "powershell" => tools::run(text("command"), ""),
        "read" => tools::read(path),
        "edit" if input["edits"].is_array() => {
            let old = field_of_each(&input["edits"], "oldText");
            let new = field_of_each(&input["edits"], "newText");
            tools::edit(path, &old, &new)
        }
        "edit" => tools::edit(path, text("oldText"), text("newText")),
        "write" => tools::write(path, text("content")),
        "grep" => tools::search_code(text("pattern"), path, text("glob")),
        "find" | "ls" => tools::list_files(text("pattern"), path),
        _ => tools::call_other(name, input),
    }
}

/// Returns a prompt without the skills and files that pi put into it, unless nothing is left.
fn users_words(prompt: &str) -> Option<String> {
    let unwrapped = without_elements(prompt, &["skill", "file"]);
    let words = unwrapped.trim();
    (!words.is_empty()).then(|| words.to_owned())
}

fn output_of(result: &Value) -> Output {
    Output {
        text: plugin::without_hints(&text_of(&result["content"])),
        status: ToolStatus::failed_if(result["isError"] == true),
    }
}

/// The hints at a prompt are recorded in another kind of line, so they are never read back.
fn collect_turns(lines: CurrentBranch, collector: &mut TurnCollector) {
    let mut outputs = HashMap::new();
    for line in lines {
        if collector.needs_only_prompts() && !may_be_prompt(&line) {
            continue;
        }

        let record = json::parse(&line).unwrap_or_default();
        if record["type"] == "message" {
            collect_message(&record["message"], &mut outputs, collector);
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
    match field(message, "role") {
        "user" => {
            if let Some(words) = users_words(&text_of(&message["content"])) {
                collector.add_prompt(words);
            }
        }
        "toolResult" => {
            outputs.insert(field(message, "toolCallId").to_owned(), output_of(message));
        }
        "assistant" => {
            for block in items(&message["content"]).iter().rev() {
                if block["type"] == "text" {
                    collector.add_agent_text(field(block, "text").to_owned());
                } else if block["type"] == "toolCall" {
                    let action = action(field(block, "name"), &block["arguments"]);
                    collector.add_call(action, outputs.remove(field(block, "id")));
                }
            }
        }
        _ => {}
    }
}

fn may_be_prompt(line: &[u8]) -> bool {
    mentions(line, "\"user\"")
}

fn is_prompt(record: &Value) -> bool {
    record["message"]["role"] == "user"
}

fn is_compaction(line: &[u8]) -> bool {
    line.starts_with(br#"{"type":"compaction""#)
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::Turn;
    use serde_json::json;

    use super::*;
    use crate::Agent;
    use crate::tests::transcript_of;

    fn message(id: &str, parent: Option<&str>, role: &str) -> Value {
        let message = json!({ "role": role, "content": [{ "type": "text", "text": id }] });
        json!({ "type": "message", "id": id, "parentId": parent, "message": message })
    }

    #[test]
    fn a_branch_that_was_left_is_no_part_of_the_conversation() {
        let file = transcript_of(&[
            message("first", None, "user"),
            message("answer", Some("first"), "assistant"),
            message("left", Some("answer"), "user"),
            message("taken", Some("answer"), "user"),
        ]);

        let expected = [
            Turn::User("first".to_owned()),
            Turn::Agent("answer".to_owned()),
            Turn::User("taken".to_owned()),
        ];
        assert_eq!(
            Agent(&DESCRIPTION).turns(file.path(), 0..u64::MAX),
            expected
        );
    }

    #[test]
    fn a_skill_that_pi_expanded_is_not_the_users_words() {
        let prompt = "<skill name=\"pdf\">Never guess.</skill>\n\nOpen <filename>";
        assert_eq!(users_words(prompt).unwrap(), "Open <filename>");
    }
}
