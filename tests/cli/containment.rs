//! Nothing from outside leads out of oncue's folders.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

const VICTIM: &str = "---\nwhen: x\n---\nMine";

#[test]
fn an_odd_session_or_agent_id_gets_its_hint_once_and_writes_only_in_the_home() {
    let home = Home::with_kiln_note();
    let ids = [
        json!("../../../out"),
        json!(home.at("out")),
        json!("a\0b\n語"),
        json!("x".repeat(100_000)),
        json!(7),
        json!(8),
        json!(null),
    ];
    for id in ids {
        for field in ["session_id", "agent_id"] {
            let event = with(prompt("s", "kiln"), json!({ field: id }));
            let label = format!("{field} {:.20}", id.to_string());
            assert_eq!(home.hints(&event), ["slow"], "{label}");
            assert_eq!(home.hints(&event), NONE, "{label}");
        }
    }

    let entries = fs::read_dir(&home.root).unwrap();
    let names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, ["home"]);
}

#[test]
fn no_id_reaches_a_file_elsewhere() {
    let home = Home::new();
    let victim = home.file("victim.md", VICTIM);

    let ids = [
        "../../victim",
        victim.trim_end_matches(".md"),
        "..",
        "a\\..\\b",
        "a\0",
    ];
    let records = ids.map(|id| json!({ "id": id, "content": "Theirs", "when": "x" }));
    home.file("a.jsonl", jsonl(records));
    home.fails("import a.jsonl", "5 records left out");

    for command in ["show", "forget", "restore", "edit", "mute"] {
        home.fails(&[command, "../../victim"], "cannot be an id");
    }
    assert_eq!(home.read("victim.md"), VICTIM);
}

#[test]
fn an_imported_team_field_reaches_no_file_elsewhere() {
    let home = Home::new();
    home.file("victim.md", VICTIM);
    home.file("app/.git/HEAD", "");
    symlink("..", home.at("app/.oncue")).unwrap();
    let printed = home
        .shell("sha256sum victim.md || shasum -a 256 victim.md")
        .succeeds();
    let (hash, _) = printed.split_once(' ').unwrap();

    for file in ["victim.md", "../../victim.md"] {
        let record = json!({
            "id": "t",
            "content": "Theirs",
            "when": "x",
            "project": home.at("app"),
            "team": { "file": file, "hash": hash },
        });
        home.file("a.jsonl", record.to_string());

        home.attempt("import a.jsonl");
        home.attempt("edit t --text Changed");
        home.attempt("forget t");
        assert_eq!(home.read("victim.md"), VICTIM, "{file}");
    }
}

#[test]
fn an_import_follows_no_link_out_of_its_folder() {
    let home = Home::new();
    home.file("victim.md", VICTIM);
    home.file("app/.git/HEAD", "");
    home.file(
        "app/MEMORY.md",
        "- [Out](../victim.md) — x\n- Fonts load late on Safari",
    );

    home.run("import app/MEMORY.md");
    assert_contains(home.json("list"), "Fonts");
    assert_lacks(home.json("list"), "Mine");
}
