use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "sk-canary-4471";
const ID: &str = "7b1e04c2-93aa-4f10-8c55-2d6e0b7c9e31";

#[test]
fn replacing_it_brings_its_notes_and_removes_only_its_hooks_and_rule() {
    let home = Home::without_models();
    let notes = json!({ "notes": [{ "id": ID, "content": "Bake for 45s", "when": "editing oven.toml", "timestamp": 1_775_000_000_000u64 }] });
    home.file(".claude-memory/chunks/chunk-001.json", notes.to_string());
    home.file(".claude-memory/chunks/chunk-002.json", "{}");
    home.file(
        ".claude-memory/config.json",
        json!({ "apiKey": KEY }).to_string(),
    );
    let handlers = json!([{ "command": "cmr-memory retrieve" }, { "command": "lint" }]);
    let settings = json!({ "hooks": { "PreToolUse": [{ "hooks": handlers }], "PostToolUse": [{ "hooks": [{ "command": "cmr-memory remind" }] }] } });
    home.file(".claude/settings.json", settings.to_string());
    home.file(
        ".claude/CLAUDE.md",
        "Mine\n<!-- cmr-memory:start -->\nIts\n<!-- cmr-memory:end -->\nMine too\n",
    );
    let printed = home.run(&["init", "--offline", "--replace-cmr", "--api-key", KEY]);
    assert!(
        printed.contains("No API key") && printed.contains("1 new") && !printed.contains(KEY),
        "{printed}"
    );
    let (now, rules) = (
        home.read(".claude/settings.json"),
        home.read(".claude/CLAUDE.md"),
    );
    assert!(
        now.contains("lint")
            && !now.contains("cmr-memory")
            && rules.starts_with("Mine\nMine too\n"),
        "{now}{rules}"
    );
    assert_eq!(
        home.read(".claude/settings.json.1.bak"),
        settings.to_string()
    );
    assert!(
        home.run(&["list", "--limit", "1"])
            .starts_with("[2026-03-31] Bake for 45s\n  when: editing oven.toml")
    );
    assert_eq!(
        Command::new("grep")
            .args(["-rq", KEY])
            .arg(&home.path)
            .status()
            .unwrap()
            .code(),
        Some(1)
    );

    home.run(&["forget", &ID[..8]]);
    home.file(
        ".claude-memory/chunks/chunk-1000.json",
        json!({ "notes": [{ "content": "no condition" }, { "content": "a", "when": "b" }] })
            .to_string(),
    );
    home.fails(&["import", ".claude-memory"], "chunk-1000.json, note 1");
    home.file(
        ".claude-memory/chunks/chunk-1000.json",
        json!({ "Notes": [] }).to_string(),
    );
    home.fails(
        &["import", ".claude-memory"],
        r#"it has "Notes", but no "notes""#,
    );
    assert_eq!(home.json(&["list"]).as_array().unwrap().len(), 1);
}

#[test]
fn its_command_lines_work() {
    let home = Home::with_commit_note();
    home.write("sign", "Sign each commit", "about to commit");
    assert_eq!(
        home.run(&["retrieve", "--max", "1", "commit these changes"])
            .lines()
            .count(),
        1
    );
    let pipe = |command: &str, input: &str| {
        succeeded(
            feed(&mut home.command(&[command]), input)
                .wait_with_output()
                .unwrap(),
        )
    };
    let call =
        json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -m 'Fix the footer'" } }).to_string();
    let reply: Value = serde_json::from_str(&pipe("retrieve", &call)).unwrap();
    assert!(
        reply["hookSpecificOutput"]["hookEventName"] == "PreToolUse"
            && reply.to_string().contains(COMMIT_NOTE)
    );
    assert_eq!(
        (pipe("retrieve", "junk"), pipe("remind", "junk")),
        ("{}\n".to_owned(), String::new())
    );
    assert!(pipe("remind", &call).contains("PostToolUse"));
    assert_eq!(
        home.run(&["config", "--max-hints=2", "--reminder", "off"]),
        "Updated configuration.\n"
    );
    assert!(home.json(&["config"])["max_hints"] == 2 && pipe("remind", &call).is_empty());
    assert!(
        home.run(&["config", "--provider", "openai", "--reasoning-pairs", "3"])
            .contains("No API key")
    );
    home.fails(&["reset"], "reset requires --confirm");
    assert!(
        home.run(&["reset", "--confirm=yes"])
            .starts_with("Memory reset complete.")
    );
    assert_eq!(
        (
            home.run(&["list"]),
            home.json(&["list", "--forgotten"])
                .as_array()
                .unwrap()
                .len()
        ),
        ("No notes yet.\n".into(), 2)
    );
}
