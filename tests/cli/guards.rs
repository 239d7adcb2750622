//! Guards hold, whatever the disk, the cache and the hook's registrations are like.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn guarded_home() -> Home {
    let home = Home::new();
    home.run("write 'Ask first' --guard --command 'git push' --paths '*.lock'");
    home
}

fn is_refused(home: &Home, event: &Value) -> bool {
    home.reply("claude", event)["hookSpecificOutput"]["permissionDecision"] == "deny"
}

#[test]
fn every_tool_that_runs_a_shell_is_guarded() {
    let home = guarded_home();
    for tool in ["Bash", "Monitor", "PowerShell"] {
        let call = tool_event(tool, "PreToolUse", tool, json!({ "command": "git push" }));
        assert!(is_refused(&home, &call), "{tool}");
    }
}

#[test]
fn each_file_that_gemini_reads_at_once_is_guarded() {
    let input = json!({ "include": ["README.md", "yarn.lock"] });
    let call = tool_event("s", "BeforeTool", "read_many_files", input);
    assert_eq!(guarded_home().reply("gemini", &call)["decision"], "deny");
}

#[test]
fn hooks_that_run_side_by_side_refuse_once_between_them() {
    let home = guarded_home();
    let refusals = ["1", "2", "3", "4"].map(|id| {
        let attempt = with(bash("s", "git push"), json!({ "tool_use_id": id })).to_string();
        let hooks = ["hook", "hook", "hook --submit"].map(|line| home.command(line).feed(&attempt));
        hooks.map(finished).concat().contains("deny")
    });
    assert_eq!(refusals, [true, false, true, false]);
}

#[test]
fn a_ledger_that_cannot_be_written_stops_neither_the_refusal_nor_the_retry() {
    let home = guarded_home();
    let obstacle = home.file("home/state/ledger", "");
    let is_refused = || {
        let mut hook = home.command("hook");
        hook.env("TMPDIR", home.at(""));
        finished(hook.feed(bash("s", "git push").to_string())).contains("deny")
    };
    assert_eq!([(); 3].map(|()| is_refused()), [true, false, true]);

    fs::remove_file(obstacle).unwrap();
    assert!(!is_refused());
}

#[test]
fn a_guard_refuses_a_write_that_has_the_keywords_of_many_notes() {
    let home = guarded_home();
    let words: Vec<String> = (0..500).map(|number| format!("word{number}")).collect();
    let notes = words
        .iter()
        .map(|word| json!({ "content": word, "keywords": word }));
    home.file("notes.jsonl", jsonl(notes));
    home.run("import notes.jsonl");

    let input = json!({ "file_path": "yarn.lock", "content": words.join(" ").repeat(20) });
    assert!(is_refused(
        &home,
        &tool_event("s", "PreToolUse", "Write", input)
    ));
}

#[test]
fn a_projects_guard_refuses_an_edit_from_outside_the_project() {
    let home = Home::new();
    let file = home.file("shop/db/1.sql", "a");
    let mut write = home.command("write Frozen --guard --paths 'db/*.sql' --project");
    write.current_dir(home.at("shop")).succeeds();

    let input = json!({ "file_path": file, "old_string": "a", "new_string": "b" });
    let call = tool_event("s", "PreToolUse", "Edit", input);
    assert!(is_refused(&home, &home.here(call)));
}

#[test]
fn a_guard_follows_the_folder_that_codex_has_recorded_for_a_command() {
    let home = Home::new();
    home.run("write 'Merged ones stay' --guard --paths 'db/*.sql'");
    let record = |id: &str, folder: &str| {
        let arguments = json!({ "cmd": "rm 1.sql", "workdir": home.at(folder) }).to_string();
        let call = json!({ "type": "function_call", "call_id": id, "arguments": arguments });
        json!({ "type": "response_item", "payload": call })
    };
    home.file(".git/HEAD", "");
    let transcript = home.file(
        "rollout.jsonl",
        jsonl([record("a", "db"), record("b", "tmp")]),
    );
    let reply = |id: &str| {
        let event = with(bash(id, "rm 1.sql"), json!({ "tool_use_id": id }));
        home.reply("codex", &with_transcript(event, &transcript))
    };

    assert_contains(reply("a"), "deny");
    assert_lacks(reply("b"), "deny");
}

#[test]
fn a_guard_on_a_file_holds_for_a_search_in_it() {
    let home = Home::new();
    home.run("write 'It holds keys' --guard --paths .env");
    home.file(".env", "A=1");
    let reply = |path: &str| {
        let input = json!({ "pattern": ".env", "path": home.at(path) });
        home.reply("claude", &tool_event("s", "PreToolUse", "Grep", input))
    };

    assert_contains(reply(".env"), "deny");
    assert_lacks(reply("."), "deny");
}
