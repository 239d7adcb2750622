//! Nothing from outside leads out of our folders, and nothing of a conversation into them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use walkdir::WalkDir;

use crate::support::*;

fn names_beside_home(home: &Home) -> Vec<String> {
    let entries = fs::read_dir(home.scratch.path()).unwrap().flatten();
    let mut names: Vec<String> = entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn an_odd_session_or_agent_id_gets_its_hint_once_and_writes_only_in_the_home() {
    let home = Home::without_models();
    home.run(&["write", "Slowly", "--keywords", "kiln", "--id", "slow"]);
    let absolute = home.scratch.path().join("out");
    for id in [
        json!("../../../out"),
        json!(absolute),
        json!("a\0b\n語"),
        json!("x".repeat(100_000)),
        json!(7),
        json!(8),
        json!(null),
    ] {
        for field in ["session_id", "agent_id"] {
            let event = with(prompt("s", "kiln"), json!({ field: id }));
            assert_eq!(
                (home.hints(&event).len(), home.hints(&event).len()),
                (1, 0),
                "{field} {id:.20}"
            );
        }
    }
    assert_eq!(names_beside_home(&home), ["home"]);
}

#[test]
fn no_id_or_field_of_an_import_reaches_a_file_elsewhere() {
    let home = Home::without_models();
    let victim = home.file("victim.md", "---\nwhen: x\n---\nMine");
    let ids = [
        "../../victim",
        victim.trim_end_matches(".md"),
        "..",
        "a\\..\\b",
        "a\0",
    ];
    let records = ids.map(|id| {
        format!(
            "{}\n",
            json!({ "id": id, "content": "Theirs", "when": "x" })
        )
    });
    home.fails(
        &["import", &home.file("a.jsonl", records.concat())],
        "5 records left out",
    );
    for command in ["show", "forget", "restore", "edit", "mute"] {
        home.fails(&[command, "../../victim"], "cannot be an id");
    }
    home.file("app/.git/HEAD", "");
    let project = fs::canonicalize(home.scratch.path().join("app")).unwrap();
    symlink("..", project.join(".oncue")).unwrap();
    let hash = succeeded(
        home.shell("sha256sum victim.md || shasum -a 256 victim.md")
            .output()
            .unwrap(),
    );
    for file in ["victim.md", "../../victim.md"] {
        let team = json!({ "id": "t", "content": "Theirs", "when": "x", "project": project, "team": { "file": file, "hash": hash[..64] } });
        home.command(&["import", &home.file("a.jsonl", team.to_string())])
            .output()
            .unwrap();
        home.command(&["edit", "t", "--text", "Changed"])
            .output()
            .unwrap();
        home.command(&["forget", "t"]).output().unwrap();
        assert_eq!(home.read("victim.md"), "---\nwhen: x\n---\nMine");
    }
    home.file(
        "app/MEMORY.md",
        "- [Out](../victim.md) — x\n- Fonts load late on Safari",
    );
    home.run(&["import", "app/MEMORY.md"]);
    assert!(home.texts().values().all(|text| !text.contains("Mine")));
}

#[test]
fn a_secret_in_a_conversation_is_in_none_of_our_files_and_all_of_them_are_private() {
    const SECRET: &str = "canary7731";
    let home = Home::with_commit_note();
    home.run(&["write", "Ask first", "--guard", "--command", "curl"]);
    let call = bash("s", &format!("curl -u me:{SECRET} example.com"));
    let result = json!({ "type": "tool_result", "tool_use_id": "1", "content": SECRET });
    let transcript = home.file(
        "t.jsonl",
        json!({ "type": "user", "message": { "content": [result] } }).to_string(),
    );
    let events = [
        prompt(
            "s",
            &format!("no, my key is {SECRET}, now commit these changes"),
        ),
        call.clone(),
        call.clone(),
        with(
            call.clone(),
            json!({ "hook_event_name": "PostToolUseFailure", "error": format!("bad key {SECRET}") }),
        ),
        with(
            call,
            json!({ "hook_event_name": "PostToolUse", "tool_response": { "stdout": SECRET } }),
        ),
        edit("s", &format!("{SECRET}.env"), "", SECRET),
    ];
    for event in events {
        let event = with(event, json!({ "transcript_path": transcript }));
        home.reply("claude", &event);
        succeeded(
            feed(&mut home.command(&["hook"]), &event.to_string()[1..])
                .wait_with_output()
                .unwrap(),
        );
    }
    home.run(&["search", SECRET]);
    home.run(&["daemon", "stop"]);
    let entries: Vec<_> = WalkDir::new(&home.path)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert!(entries.len() > 12);
    for path in entries.iter().map(walkdir::DirEntry::path) {
        assert!(
            !String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(SECRET),
            "{}",
            path.display()
        );
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{}",
            path.display()
        );
    }
}
