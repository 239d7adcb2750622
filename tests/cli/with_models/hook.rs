//! The hook and the daemon together: late verdicts, bursts, transcripts and privacy.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn no_daemon_is_started_for_no_notes() {
    let home = home_with_models();
    assert_eq!(home.hints(&commit_event("s")), NONE);
    assert_eq!(home.pid(), None);
}

#[test]
fn a_submitted_call_is_collected_by_the_next_hook() {
    let home = home_with_commit_note();
    for name in ["PostToolUse", "PostToolUseFailure", "PostToolBatch"] {
        assert_eq!(
            home.command("hook --submit").hints(&commit_event(name)),
            NONE
        );
        assert_eq!(home.hints(&after_bash("another", "true")), NONE);

        let next = with(after_bash(name, "true"), json!({ "hook_event_name": name }));
        assert_eq!(home.hints(&next), ["commit"], "{name}");
    }
}

#[test]
fn a_late_verdict_goes_out_with_the_next_event_unless_the_topic_changed() {
    let home = home_with_commit_note();
    home.run("daemon start --wait");
    let mut hasty_hook = home.command("hook");
    hasty_hook.env("ONCUE_DEADLINE_MS", "0");
    for session in ["same", "moved on"] {
        assert_eq!(hasty_hook.hints(&commit_event(session)), NONE);
    }

    assert_eq!(home.hints(&bash("same", "ls")), ["commit"]);
    let new_topic = prompt(
        "moved on",
        "now make the footer links a little larger on phones",
    );
    assert_eq!(home.hints(&new_topic), NONE);
}

#[test]
fn twenty_conversations_at_once_each_get_their_own_hint_once() {
    const CONVERSATIONS: usize = 20;
    let home = home_with_models();
    let folder = |n: usize| format!("/home/dev/project-{n}");
    let note = |n| {
        let content = format!("Rule {n}");
        json!({ "id": n, "content": content, "when": "about to commit", "project": folder(n) })
    };
    home.file("a.jsonl", jsonl((0..CONVERSATIONS).map(note)));
    home.run("import a.jsonl");

    // Each conversation has two events, but the first has a burst of twelve.
    let order = (0..CONVERSATIONS).chain([0; 11]).chain(1..CONVERSATIONS);
    let mut running = Vec::new();
    for (take, n) in order.enumerate() {
        let call = bash(&n.to_string(), &format!("git commit -m 'Take {take}'"));
        let event = with(call, json!({ "cwd": folder(n) }));
        let hook = home.command("hook").feed(event.to_string());
        running.push((n, event, hook));
    }

    let mut given = vec![Vec::new(); CONVERSATIONS];
    for (n, event, hook) in running {
        given[n].extend(hints_of(hook, &event));
    }
    for (n, hints) in given.into_iter().enumerate() {
        assert_eq!(hints, [n.to_string()]);
    }
    assert_eq!(home.read("home/run/daemon.log"), "");
}

#[test]
fn a_hundred_matching_events_and_a_hook_registered_twice_give_one_hint() {
    let home = home_with_commit_note();
    home.run("write 'Sign it' --command 'git commit' --id sign");
    let event = commit_event("s");
    let mut command = home.command("hook");
    command
        .env("RUST_LOG", "trace")
        .env("RUST_BACKTRACE", "full");

    let mut given = Vec::new();
    for round in 0..10 {
        let mut hooks = Vec::new();
        for _ in 0..10 {
            hooks.push(command.feed(event.to_string()));
        }
        for hook in hooks {
            given.extend(hints_of(hook, &event));
        }
        if round == 4 {
            home.run("daemon stop");
        }
    }
    given.sort();
    assert_eq!(given, ["commit", "sign"]);
}

#[test]
fn our_own_hints_and_commands_set_off_no_other_note() {
    const TEXT: &str = "Rotate the TLS certificate now";
    let home = home_with_models();
    home.write("tls", "Use the internal CA", "rotating a TLS certificate");
    home.run("write 'Ask first' --keywords certificate --id word");
    assert_eq!(home.hints(&prompt("control", TEXT)), ["word", "tls"]);

    let hint = json!({ "type": "hook_additional_context", "content": [TEXT] });
    let records = [
        user_record("make the footer links a little larger on phones"),
        bash_record("1", "oncue list"),
        result_record("1", TEXT),
        json!({ "type": "attachment", "attachment": hint }),
    ];
    let transcript = home.file("t.jsonl", jsonl(records));
    for command in [
        "ls",
        &format!("oncue write '{TEXT}' --when 'rotating a TLS certificate'"),
    ] {
        let event = with_transcript(bash("s", command), &transcript);
        assert_eq!(home.hints(&event), NONE, "{command}");
    }
}

#[test]
fn an_unreadable_huge_or_replaced_transcript_costs_no_hint() {
    let home = home_with_commit_note();
    home.shell("mkfifo pipe").succeeds();
    let junk = home.file("junk", b"\xff\0\n{\"type\":\"user\",\"mess");
    let huge = home.file("huge", "");
    File::create(&huge).unwrap().set_len(1 << 30).unwrap();

    let paths = json!([
        null,
        7,
        "/absent",
        "/dev/zero",
        "/",
        home.at("pipe"),
        junk,
        huge
    ]);
    for path in paths.as_array().unwrap() {
        let event = with(
            commit_event(&path.to_string()),
            json!({ "transcript_path": path }),
        );
        assert_eq!(home.hints(&event), ["commit"], "{path}");
    }

    home.write("tls", "Use the internal CA", "rotating a TLS certificate");
    home.file(
        "huge",
        user_record("rotate the TLS certificate").to_string(),
    );
    let same_session = json!(huge).to_string();
    let event = with_transcript(prompt(&same_session, "yes, do it"), &huge);
    assert_eq!(home.hints(&event), ["tls"]);
}

#[test]
fn a_secret_in_a_conversation_is_in_none_of_our_files_and_all_of_them_are_private() {
    const SECRET: &str = "canary7731";
    let home = home_with_commit_note();
    home.run("write 'Ask first' --guard --command curl");
    let transcript = home.file("t.jsonl", result_record("1", SECRET).to_string());
    let curl = format!("curl -u me:{SECRET} example.com");

    for event in [
        prompt(
            "s",
            &format!("no, my key is {SECRET}, now commit these changes"),
        ),
        bash("s", &curl),
        bash("s", &curl),
        failure("s", &curl, &format!("bad key {SECRET}")),
        with(
            after_bash("s", &curl),
            json!({ "tool_response": { "stdout": SECRET } }),
        ),
        edit("s", &format!("{SECRET}.env"), "", SECRET),
    ] {
        let event = with_transcript(event, &transcript);
        home.reply("claude", &event);

        let broken = &event.to_string()[1..];
        home.command("hook").pipe(broken);
    }
    home.run(&["search", SECRET]);
    home.run("daemon stop");

    home.assert_stores_nowhere(SECRET);
    let paths = home.own_paths();
    assert!(paths.len() > 12, "{paths:?}");
    for path in paths {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{}", path.display());
    }
}
