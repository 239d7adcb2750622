//! Taking the place of cmr-memory.

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "sk-canary-4471";
const ID: &str = "7b1e04c2-93aa-4f10-8c55-2d6e0b7c9e31";
const RULES: &str = "Mine\n<!-- cmr-memory:start -->\nIts\n<!-- cmr-memory:end -->\nMine too\n";

/// A user who has cmr-memory, with one note and an API key.
fn cmr_user() -> Home {
    let home = Home::new();
    let note = json!({
        "id": ID,
        "content": "Bake for 45s",
        "when": "editing oven.toml",
        "timestamp": 1_775_000_000_000u64,
    });
    home.file(
        ".claude-memory/chunks/chunk-001.json",
        json!({ "notes": [note] }).to_string(),
    );
    home.file(".claude-memory/chunks/chunk-002.json", "{}");
    home.file(
        ".claude-memory/config.json",
        json!({ "apiKey": KEY }).to_string(),
    );

    let before = json!([{ "command": "cmr-memory retrieve" }, { "command": "lint" }]);
    let after = json!([{ "command": "cmr-memory remind" }]);
    let hooks = json!({ "PreToolUse": [{ "hooks": before }], "PostToolUse": [{ "hooks": after }] });
    home.file(
        ".claude/settings.json",
        json!({ "hooks": hooks }).to_string(),
    );
    home.file(".claude/CLAUDE.md", RULES);
    home
}

/// cmr-memory's hooks take an event that has no name.
fn unnamed_call() -> String {
    json!({ "tool_name": "Bash", "tool_input": { "command": COMMIT_COMMAND } }).to_string()
}

#[test]
fn replacing_it_brings_its_notes() {
    let home = cmr_user();
    assert_contains(home.run("init --offline --replace-cmr"), "1 new");

    let listed = home.run("list --limit 1");
    assert_contains(
        listed,
        "[2026-03-31] Bake for 45s\n  when: editing oven.toml",
    );
}

#[test]
fn replacing_it_removes_only_its_hooks_and_rule() {
    let home = cmr_user();
    let before = home.read(".claude/settings.json");
    home.run("init --offline --replace-cmr");

    let settings = home.read(".claude/settings.json");
    assert_contains(&settings, "lint");
    assert_lacks(&settings, "cmr-memory");
    assert_eq!(home.read(".claude/settings.json.1.bak"), before);

    let rules = home.read(".claude/CLAUDE.md");
    assert!(rules.starts_with("Mine\nMine too\n"), "{rules}");
}

#[test]
fn an_api_key_is_neither_printed_nor_stored() {
    let home = cmr_user();
    let printed = home.run(format!("init --offline --replace-cmr --api-key {KEY}"));

    assert_contains(&printed, "No API key");
    assert_lacks(&printed, KEY);
    home.assert_stores_nowhere(KEY);
}

#[test]
fn a_second_import_names_a_bad_chunk_and_leaves_a_forgotten_note_out() {
    const CHUNK: &str = ".claude-memory/chunks/chunk-1000.json";
    let home = cmr_user();
    home.run("import .claude-memory");
    home.run(&["forget", &ID[..8]]);

    let notes = json!([{ "content": "no condition" }, { "content": "a", "when": "b" }]);
    home.file(CHUNK, json!({ "notes": notes }).to_string());
    home.fails("import .claude-memory", "chunk-1000.json, note 1");

    home.file(CHUNK, json!({ "Notes": [] }).to_string());
    home.fails("import .claude-memory", r#"it has "Notes", but no "notes""#);
    assert_eq!(home.column("list", "content"), ["a"]);
}

#[test]
fn retrieve_answers_an_event_on_stdin() {
    let home = Home::new();
    home.run("write 'Sign it' --command 'git commit'");

    let printed = home.command("retrieve").pipe(unnamed_call());
    let reply: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(reply["hookSpecificOutput"]["hookEventName"], "PreToolUse");
    assert_contains(reply, "Sign it");

    assert_eq!(home.command("retrieve").pipe("junk"), "{}\n");
}

#[test]
fn remind_answers_an_event_unless_it_is_off() {
    let home = Home::with_kiln_note();
    assert_eq!(home.command("remind").pipe("junk"), "");
    assert_contains(home.command("remind").pipe(unnamed_call()), "PostToolUse");

    home.run("config --reminder off");
    assert_eq!(home.command("remind").pipe(unnamed_call()), "");
}

#[test]
fn config_takes_its_flags() {
    let home = Home::new();
    assert_eq!(
        home.run("config --max-hints=2 --reminder off"),
        "Updated configuration.\n"
    );
    assert_eq!(home.json("config")["max_hints"], 2);
    assert_contains(
        home.run("config --provider openai --reasoning-pairs 3"),
        "No API key",
    );
}

#[test]
fn reset_forgets_every_note_once_it_is_confirmed() {
    let home = Home::with_kiln_note();
    home.write("sign", "Sign each commit", "about to commit");
    home.fails("reset", "reset requires --confirm");

    assert_contains(home.run("reset --confirm=yes"), "Memory reset complete.");
    assert_eq!(home.run("list"), "No notes yet.\n");
    assert_eq!(home.items("list --forgotten").len(), 2);
}
