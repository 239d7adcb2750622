//! Input past each limit, and awkward input under it, with memory and processor time capped.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// The caps turn unbounded work into a failure. They are far from any target.
fn capped(home: &Home, arguments: &str) -> Command {
    home.shell(&format!(
        "ulimit -v 1500000 2>/dev/null; ulimit -t 20; exec \"$0\" {arguments}"
    ))
}

#[test]
fn a_command_refuses_what_is_over_a_limit_and_names_it() {
    let home = Home::without_models();
    let record = |name: &str, record: Value| home.file(name, record.to_string());
    record(
        "text.jsonl",
        json!({ "content": "a".repeat(70_000), "when": "x" }),
    );
    record(
        "when.jsonl",
        json!({ "content": "a", "when": "x".repeat(5000) }),
    );
    record(
        "field.jsonl",
        json!({ "content": "a", "when": "x", "mine": "x".repeat(300_000) }),
    );
    record(
        "glob.jsonl",
        json!({ "content": "a", "paths": ["{a,a,a,a,a,a,a,a,a,a}".repeat(9)] }),
    );
    home.file(
        "deep.jsonl",
        format!(
            "{{\"content\":\"a\",\"when\":\"x\",\"mine\":{}{}}}",
            "[".repeat(100),
            "]".repeat(100)
        ),
    );
    home.file("deeper.jsonl", "{\"a\":".repeat(100_000));
    succeeded(
        home.shell(
            "for name in a.jsonl MEMORY.md; do dd if=/dev/null of=$name bs=1024 seek=4000000; done",
        )
        .output()
        .unwrap(),
    );
    for name in [
        "text.jsonl",
        "when.jsonl",
        "field.jsonl",
        "glob.jsonl",
        "deep.jsonl",
        "deeper.jsonl",
        "a.jsonl",
        "MEMORY.md",
        "- </dev/zero",
    ] {
        let output = capped(&home, &format!("import {name}")).output().unwrap();
        assert!(output.stderr.len() < 1000, "{name}");
        failed(output, "limit");
    }
    assert!(home.texts().is_empty());
    home.run(&["write", "Slowly", "--keywords", "kiln", "--id", "slow"]);
    std::os::unix::fs::symlink("/dev/zero", home.path.join("config.toml")).unwrap();
    failed(capped(&home, "config").output().unwrap(), "limit");
    let event = prompt("s", "kiln");
    assert_eq!(
        hints_of(feed(&mut capped(&home, "hook"), event.to_string()), &event),
        ["slow"]
    );
}

#[test]
fn a_note_file_that_nests_or_multiplies_itself_is_broken_and_no_more() {
    let home = Home::without_models();
    let doubling: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    home.file(
        "home/notes/aliases.md",
        format!("---\nwhen: x\na0: &a0 x\n{doubling}---\ntext"),
    );
    home.file(
        "home/notes/deep.md",
        format!("---\nwhen: x\na: {}\n---\ntext", "[".repeat(100_000)),
    );
    home.run(&["write", "Slowly", "--keywords", "kiln", "--id", "slow"]);
    assert_eq!(
        succeeded(capped(&home, "status").output().unwrap())
            .matches("broken note")
            .count(),
        2
    );
    assert_eq!(home.hints(&prompt("s", "kiln")), ["slow"]);
    home.file(
        "MEMORY.md",
        format!(
            "# A\n- Fonts load late\n\n{}x\n\n{}y",
            "> ".repeat(20_000),
            "- ".repeat(20_000)
        ),
    );
    succeeded(capped(&home, "import MEMORY.md").output().unwrap());
}

#[test]
fn the_hook_is_silent_on_an_event_over_the_limit_takes_all_of_it_and_counts_it() {
    let home = Home::without_models();
    home.run(&["write", "Slowly", "--keywords", "kiln", "--id", "slow"]);
    let event = prompt("s", &"kiln ".repeat(14 << 20));
    let mut hook = capped(&home, "hook").spawn().unwrap();
    hook.stdin
        .take()
        .unwrap()
        .write_all(event.to_string().as_bytes())
        .unwrap();
    assert_eq!(hints_of(hook, &event), NONE);
    let crowded = format!(
        "{{\"hook_event_name\":\"PreToolUse\",\"tool_input\":[{}0]}}",
        "0,".repeat(15 << 20)
    );
    assert_eq!(
        hints_of(feed(&mut capped(&home, "hook"), crowded), &event),
        NONE
    );
    let doctor = String::from_utf8(home.command(&["doctor"]).output().unwrap().stdout).unwrap();
    assert_eq!(
        doctor
            .matches("1 skipped: the event is over the limit")
            .count(),
        2,
        "{doctor}"
    );
}

#[test]
fn a_long_path_folder_or_script_under_the_limit_still_gets_its_hint() {
    let home = Home::without_models();
    home.run(&[
        "write",
        "Slowly",
        "--keywords",
        "kiln",
        "--paths",
        "db/**/*.sql",
        "--command",
        "make bread",
        "--id",
        "slow",
    ]);
    let deep = "a/".repeat(400_000);
    let events = [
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
    ];
    for event in events {
        assert_eq!(
            hints_of(feed(&mut capped(&home, "hook"), event.to_string()), &event),
            ["slow"],
            "{}",
            event["session_id"]
        );
    }
}

#[test]
fn the_daemon_refuses_a_message_that_is_too_long_or_no_request_and_goes_on() {
    let home = Home::with_commit_note();
    home.run(&["daemon", "start", "--wait"]);
    let pid = home.pid();
    for (message, cause) in [
        ("x".repeat(9 << 20), "limit"),
        ("[".repeat(100_000) + "\n", "request"),
    ] {
        let mut stream = UnixStream::connect(home.path.join("run/daemon.sock")).unwrap();
        stream.write_all(message.as_bytes()).ok();
        let reply = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert!(reply.contains(cause), "{reply}");
    }
    assert!(home.hints(&commit_event("s")) == ["commit"] && home.pid() == pid);
}
