//! The other agents that run commands as hooks. The other modules send Claude Code's events.

use serde_json::{Value, json};

use crate::support::*;

fn home_with_exact_notes() -> Home {
    let home = Home::new();
    home.run("write 'Answer in English' --always");
    home.run("write 'Never edit an old migration' --paths 'db/*.sql'");
    home.run("write 'Ask before forcing' --guard --command 'git push --force'");
    home
}

fn gemini_prompt() -> Value {
    event("s", "BeforeAgent", json!({ "prompt": "hello" }))
}

#[test]
fn codex_gets_always_on_notes_at_the_start() {
    let home = home_with_exact_notes();
    assert_contains(
        home.context_for("codex", &start("s", "startup")),
        "Answer in English",
    );
}

#[test]
fn a_path_trigger_matches_any_file_of_a_patch() {
    let home = home_with_exact_notes();
    let event = patch("s", &["a.txt", "db/1.sql"]);
    assert_contains(home.context_for("codex", &event), "old migration");
}

#[test]
fn a_guard_refuses_a_call_in_each_agents_own_form() {
    let home = home_with_exact_notes();
    let reply = home.reply("codex", &bash("a", "git push --force"));
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");

    let input = json!({ "command": "git push --force" });
    let reply = home.reply(
        "gemini",
        &tool_event("b", "BeforeTool", "run_shell_command", input),
    );
    assert_eq!(reply["decision"], "deny");
}

#[test]
fn gemini_gets_the_opening_with_its_first_prompt() {
    let home = home_with_exact_notes();
    assert_eq!(home.reply("gemini", &start("s", "clear")), Value::Null);

    let context = home.context_for("gemini", &gemini_prompt());
    assert_contains(&context, "Answer in English");
    assert_contains(&context, "Project shop");
}

#[test]
fn gemini_gets_a_calls_hint_only_after_the_call_has_succeeded() {
    let home = home_with_exact_notes();
    let read = |name| tool_event("s", name, "read_file", json!({ "file_path": "db/1.sql" }));
    assert_eq!(home.reply("gemini", &read("BeforeTool")), Value::Null);

    let failure = with(
        read("AfterTool"),
        json!({ "tool_response": { "error": {} } }),
    );
    assert_eq!(home.reply("gemini", &failure), Value::Null);

    assert_contains(
        home.context_for("gemini", &read("AfterTool")),
        "old migration",
    );
}

#[test]
fn gemini_is_told_again_once_its_transcript_shows_a_compaction() {
    let home = home_with_exact_notes();
    let prompt = with_transcript(gemini_prompt(), &home.file("chat.jsonl", ""));
    assert_contains(home.context_for("gemini", &prompt), "English");

    assert_lacks(home.context_for("gemini", &prompt), "English");

    home.file(
        "chat.jsonl",
        jsonl([json!({ "$patch": { "removeIds": ["1"] } })]),
    );
    assert_contains(home.context_for("gemini", &prompt), "English");
    assert_lacks(home.context_for("gemini", &prompt), "English");
}

#[test]
fn qwen_and_copilot_get_the_opening_with_a_prompt_and_again_after_a_compaction() {
    for (agent, compaction) in [("qwen", "PostCompact"), ("copilot", "PreCompact")] {
        let home = home_with_exact_notes();
        let reply_to_prompt = || home.reply(agent, &prompt("s", "hello"));
        assert_eq!(home.reply(agent, &start("s", "startup")), Value::Null);
        assert_contains(reply_to_prompt(), "Project shop");
        assert_eq!(reply_to_prompt(), Value::Null);

        assert_eq!(
            home.reply(agent, &event("s", compaction, json!({}))),
            Value::Null
        );
        assert_contains(reply_to_prompt(), "Answer in English");
    }
}

#[test]
fn copilot_is_told_again_what_it_loses_at_a_resume() {
    let home = home_with_exact_notes();
    let failure = tool_event(
        "s",
        "PostToolUseFailure",
        "Read",
        json!({ "path": "db/1.sql" }),
    );
    let reply = home.reply("copilot", &failure);
    assert_contains(&reply["additionalContext"], "old migration");

    let data = json!({ "hookType": "postToolUseFailure", "output": reply });
    let records = jsonl([json!({ "type": "hook.end", "data": data })]);
    home.file(".copilot/session-state/s/events.jsonl", records);
    assert_eq!(home.reply("copilot", &failure), Value::Null);

    home.reply("copilot", &start("s", "resume"));
    assert_contains(home.reply("copilot", &failure), "old migration");
}

#[test]
fn copilots_hooks_cannot_fail_even_if_the_binary_is_gone() {
    let home = Home::new();
    home.run("init --offline --agent copilot");
    let settings: Value = serde_json::from_str(&home.read(".copilot/hooks/oncue.json")).unwrap();
    assert_eq!(settings["version"], 1);

    let command = text_of(&settings["hooks"]["PreToolUse"][0]["command"]);
    let mut shell = home.shell(&command.replace(" hook ", "-gone hook "));
    assert!(shell.output().unwrap().status.success());
}

#[test]
fn init_names_a_projects_setting_that_switches_the_hooks_off() {
    let mut home = Home::new();
    home.file(
        "shop/.claude/settings.local.json",
        r#"{"disableAllHooks": true}"#,
    );
    home.cwd = home.at("shop");
    assert_contains(
        home.warnings("init --offline --agent claude"),
        "settings.local.json",
    );
}
