//! Conditions at the events of Codex CLI and Gemini CLI.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

#[test]
fn codex_gets_hints_for_each_file_of_a_patch() {
    let home = home_with_models();
    home.write("ignore", "Keep the entries sorted", "editing .gitignore");
    home.write("image", "Pin the base image", "editing the Dockerfile");
    let hints = |session: &str, files: &[&str]| {
        let mut hints = home
            .command("hook --agent codex")
            .hints(&patch(session, files));
        hints.sort();
        hints
    };

    assert_eq!(hints("none", &["README.md", "src/cart.rs"]), NONE);
    assert_eq!(hints("first", &[".gitignore", "README.md"]), ["ignore"]);
    assert_eq!(hints("second", &["README.md", ".gitignore"]), ["ignore"]);
    assert_eq!(
        hints("both", &["README.md", ".gitignore", "Dockerfile"]),
        ["ignore", "image"]
    );
}

#[test]
fn codex_gets_hints_for_a_command_and_for_a_failure_that_its_transcript_tells_of() {
    let home = home_with_commit_note();
    home.write("port", "Run make stop", "a port is already in use");
    assert_contains(home.context_for("codex", &commit_event("s")), COMMIT_NOTE);

    let item = json!({ "id": "c1", "exit_code": 1 });
    let ended = json!({ "type": "event_msg", "payload": { "item": item } });
    let fields = json!({
        "tool_use_id": "c1",
        "transcript_path": home.file("rollout.jsonl", ended.to_string()),
        "tool_response": "Error: listen EADDRINUSE: address already in use :::3000",
    });
    let failure = with(after_bash("s", "npm start"), fields);
    assert_contains(home.context_for("codex", &failure), "make stop");
}

#[test]
fn gemini_gets_a_verdict_after_the_call() {
    let home = home_with_commit_note();
    let input = json!({ "command": COMMIT_COMMAND });
    let commit = |name| tool_event("s", name, "run_shell_command", input.clone());

    assert_eq!(home.reply("gemini", &commit("BeforeTool")), Value::Null);
    assert_contains(
        home.context_for("gemini", &commit("AfterTool")),
        COMMIT_NOTE,
    );
}
