use serde_json::{Value, json};

use crate::support::*;

fn with_every_layer() -> Home {
    let home = Home::with_commit_note();
    home.run(&["write", "Answer in English", "--always"]);
    home.run(&[
        "write",
        "Never edit an old migration",
        "--paths",
        "db/*.sql",
    ]);
    home.run(&[
        "write",
        "Ask before forcing",
        "--guard",
        "--command",
        "git push --force",
    ]);
    home
}

fn call(name: &str, tool: &str, input: Value) -> Value {
    event(
        "s",
        name,
        json!({ "tool_name": tool, "tool_input": input, "tool_use_id": "c1", "transcript_path": null }),
    )
}

#[test]
fn codex_gets_hints_for_each_file_of_a_patch_and_a_failure_from_its_transcript() {
    let home = with_every_layer();
    let gives = |event: Value, text: &str| {
        home.reply("codex", &event)["hookSpecificOutput"]
            .to_string()
            .contains(text)
    };
    assert!(gives(
        event("s", "SessionStart", json!({ "source": "startup" })),
        "Answer in English"
    ));
    let patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Update File: db/1.sql\n@@\n-a\n+b\n*** End Patch";
    assert!(gives(
        call("PreToolUse", "apply_patch", json!({ "command": patch })),
        "old migration"
    ));
    assert!(gives(
        call(
            "PreToolUse",
            "Bash",
            json!({ "command": "git commit -m 'Fix the footer'" })
        ),
        COMMIT_NOTE
    ));
    assert!(gives(
        call(
            "PreToolUse",
            "Bash",
            json!({ "command": "git push --force" })
        ),
        "\"deny\""
    ));
    home.write("port", "Run make stop", "a port is already in use");
    let ended =
        json!({ "type": "event_msg", "payload": { "item": { "id": "c1", "exit_code": 1 } } });
    let failure = json!({
        "transcript_path": home.file("rollout.jsonl", ended.to_string()),
        "tool_response": "Error: listen EADDRINUSE: address already in use :::3000",
    });
    assert!(gives(
        with(
            call("PostToolUse", "Bash", json!({ "command": "npm start" })),
            failure
        ),
        "make stop"
    ));
}

#[test]
fn gemini_gets_hints_only_where_it_passes_them_on() {
    let home = with_every_layer();
    let reply = |event: Value| home.reply("gemini", &event);
    let gives = |event: Value, text: &str| {
        reply(event)["hookSpecificOutput"]
            .to_string()
            .contains(text)
    };
    assert!(reply(event("s", "SessionStart", json!({ "source": "clear" }))).is_null());
    let first = reply(event("s", "BeforeAgent", json!({ "prompt": "hello" }))).to_string();
    assert!(
        first.contains("Answer in English") && first.contains("Project shop"),
        "{first}"
    );
    let (commit, file) = (
        json!({ "command": "git commit -m 'Fix the footer'" }),
        json!({ "file_path": "db/1.sql" }),
    );
    assert!(reply(call("BeforeTool", "run_shell_command", commit.clone())).is_null());
    assert!(gives(
        call("AfterTool", "run_shell_command", commit),
        COMMIT_NOTE
    ));
    assert!(reply(call("BeforeTool", "read_file", file.clone())).is_null());
    assert!(
        reply(with(
            call("AfterTool", "read_file", file.clone()),
            json!({ "tool_response": { "error": {} } })
        ))
        .is_null()
    );
    assert!(gives(call("AfterTool", "read_file", file), "old migration"));
    assert_eq!(
        reply(call(
            "BeforeTool",
            "run_shell_command",
            json!({ "command": "git push --force" })
        ))["decision"],
        "deny"
    );

    let transcript = home.file("chat.jsonl", "");
    let is_told = || {
        gives(
            event(
                "s",
                "BeforeAgent",
                json!({ "prompt": "hello", "transcript_path": transcript }),
            ),
            "English",
        )
    };
    assert!(!is_told());
    home.file("chat.jsonl", "{\"$patch\":{\"removeIds\":[\"1\"]}}\n");
    assert_eq!([is_told(), is_told()], [true, false]);
}
