//! Input past each limit, and awkward input under it, with memory and processor time capped.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::support::*;

/// The caps turn unbounded work into a failure. They are far from any target.
fn capped(home: &Home, arguments: &str) -> Command {
    home.shell(&format!(
        "ulimit -v 1500000 2>/dev/null; ulimit -t 20; exec \"$0\" {arguments}"
    ))
}

#[track_caller]
fn assert_import_is_over_a_limit(home: &Home, source: &str) {
    let output = capped(home, &format!("import {source}")).output().unwrap();
    assert!(
        output.stderr.len() < 1000,
        "the error about {source} quotes too much"
    );
    failed(output, "limit");
    assert_eq!(home.texts().len(), 0);
}

#[test]
fn an_import_refuses_a_record_that_is_over_a_limit() {
    let home = Home::new();
    let mut nested = json!([]);
    for _ in 0..100 {
        nested = json!([nested]);
    }
    let glob = "{a,a,a,a,a,a,a,a,a,a}".repeat(9);

    for (name, record) in [
        (
            "text.jsonl",
            json!({ "content": "a".repeat(70_000), "when": "x" }),
        ),
        (
            "when.jsonl",
            json!({ "content": "a", "when": "x".repeat(5000) }),
        ),
        (
            "field.jsonl",
            json!({ "content": "a", "when": "x", "mine": "x".repeat(300_000) }),
        ),
        ("glob.jsonl", json!({ "content": "a", "paths": [glob] })),
        (
            "deep.jsonl",
            json!({ "content": "a", "when": "x", "mine": nested }),
        ),
    ] {
        home.file(name, record.to_string());
        assert_import_is_over_a_limit(&home, name);
    }

    home.file("deeper.jsonl", "{\"a\":".repeat(100_000));
    assert_import_is_over_a_limit(&home, "deeper.jsonl");
}

#[test]
fn an_import_refuses_a_huge_or_endless_source() {
    let home = Home::new();
    for name in ["a.jsonl", "MEMORY.md"] {
        File::create(home.at(name))
            .unwrap()
            .set_len(4 << 30)
            .unwrap();
        assert_import_is_over_a_limit(&home, name);
    }
    assert_import_is_over_a_limit(&home, "- </dev/zero");
}

#[test]
fn endless_settings_are_refused_and_cost_no_exact_hint() {
    let home = Home::with_kiln_note();
    symlink("/dev/zero", home.at("home/config.toml")).unwrap();

    capped(&home, "config").fails("limit");
    assert_eq!(capped(&home, "hook").hints(&prompt("s", "kiln")), ["slow"]);
}

#[test]
fn a_note_file_that_nests_or_multiplies_itself_is_broken_and_no_more() {
    let home = Home::new();
    let mut aliases = "a0: &a0 x\n".to_owned();
    for n in 1..40 {
        aliases += &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
    }
    let nesting = "[".repeat(100_000);
    home.file(
        "home/notes/aliases.md",
        format!("---\nwhen: x\n{aliases}---\ntext"),
    );
    home.file(
        "home/notes/deep.md",
        format!("---\nwhen: x\na: {nesting}\n---\ntext"),
    );
    home.run("write Slowly --keywords kiln --id slow");

    let status = capped(&home, "status").succeeds();
    assert_eq!(status.matches("broken note").count(), 2, "{status}");
    assert_eq!(home.hints(&prompt("s", "kiln")), ["slow"]);
}

#[test]
fn deeply_nested_markdown_is_imported() {
    let home = Home::new();
    let quotes = "> ".repeat(20_000);
    let lists = "- ".repeat(20_000);
    home.file(
        "MEMORY.md",
        format!("# A\n- Fonts load late\n\n{quotes}x\n\n{lists}y"),
    );

    capped(&home, "import MEMORY.md").succeeds();
    assert_contains(home.json("list"), "Fonts load late");
}

#[test]
fn the_hook_is_silent_on_an_event_over_the_limit_takes_all_of_it_and_counts_it() {
    let home = Home::with_kiln_note();
    let event = prompt("s", &"kiln ".repeat(14 << 20));
    let mut hook = capped(&home, "hook").spawn().unwrap();
    let mut stdin = hook.stdin.take().unwrap();
    stdin.write_all(event.to_string().as_bytes()).unwrap();
    drop(stdin);
    assert_eq!(hints_of(hook, &event), NONE);

    let values = "0,".repeat(15 << 20);
    let crowded = format!(r#"{{"hook_event_name":"PreToolUse","tool_input":[{values}0]}}"#);
    assert_eq!(hints_of(capped(&home, "hook").feed(crowded), &event), NONE);

    let report = stdout_of(&home.attempt("doctor"));
    assert_eq!(
        report
            .matches("1 skipped: the event is over the limit")
            .count(),
        2,
        "{report}"
    );
}

#[test]
fn a_long_path_folder_or_script_under_the_limit_still_gets_its_hint() {
    let home = Home::new();
    home.run("write Slowly --keywords kiln --paths 'db/**/*.sql' --command 'make bread' --id slow");
    let deep = "a/".repeat(400_000);

    for event in [
        edit("path", &deep, "", "kiln"),
        with(
            prompt("folder", "kiln"),
            json!({ "cwd": format!("/{deep}") }),
        ),
        bash(
            "chain",
            &format!("{}cat x; make bread", "cd somewhere; ".repeat(100_000)),
        ),
        bash("nested", &format!("make bread; {}", "$(".repeat(200_000))),
    ] {
        assert_eq!(
            capped(&home, "hook").hints(&event),
            ["slow"],
            "{}",
            event["session_id"]
        );
    }
}
