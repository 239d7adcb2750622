use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn every_failure_is_silent_and_shows_in_status() {
    let home = Home::without_models();
    home.write("commit", COMMIT_NOTE, "about to commit");
    let event = commit_event("s");
    let check = |arguments: &[&str], input: &str, fault: &str| {
        assert_eq!(
            hints_of(feed(&mut home.command(arguments), input), &event),
            NONE
        );
        assert!(home.run(&["status"]).contains(fault), "{fault}");
    };
    check(&["hook"], "{\"cut", "not JSON");
    check(&["hook"], &"[".repeat(100_000), "recursion limit");
    check(&["hook"], "null", "no hook_event_name");
    check(
        &["hook"],
        r#"{"hook_event_name": "pretooluse"}"#,
        r#""pretooluse" is not an event"#,
    );
    check(
        &["hook", "--agent", "gemini"],
        &event.to_string(),
        "that oncue takes from Gemini CLI",
    );
    check(&["hook", "--bogus"], "", "--bogus");
    check(&["hook"], &event.to_string(), "there are no models");
    home.file("home/config.toml", "judge = ");
    check(&["hook"], &event.to_string(), "bad settings");
    let unusable = feed(
        home.command(&["hook"]).env("ONCUE_HOME", "/dev/null/home"),
        event.to_string(),
    );
    assert_eq!(hints_of(unusable, &event), NONE);
}

#[test]
fn no_daemon_is_started_for_no_notes() {
    let home = Home::new();
    assert_eq!(home.hints(&commit_event("s")), NONE);
    assert_eq!(home.pid(), None);
}

#[test]
fn the_hook_ends_though_stdin_does_not() {
    let home = Home::without_models();
    let mut hook = home
        .command(&["hook"])
        .env("ONCUE_DEADLINE_MS", "50")
        .spawn()
        .unwrap();
    let _open = hook.stdin.take();
    assert_eq!(succeeded(hook.wait_with_output().unwrap()), "");
}

#[test]
fn a_submitted_call_is_collected_by_the_next_hook() {
    let home = Home::with_commit_note();
    for (session, name) in [
        ("a", "PostToolUse"),
        ("b", "PostToolUseFailure"),
        ("c", "PostToolBatch"),
    ] {
        let call = commit_event(session);
        assert_eq!(
            hints_of(
                feed(&mut home.command(&["hook", "--submit"]), call.to_string()),
                &call
            ),
            NONE
        );
        assert_eq!(home.hints(&after_tool("another")), NONE);
        assert_eq!(
            home.hints(&with(
                after_tool(session),
                json!({ "hook_event_name": name })
            )),
            ["commit"]
        );
    }
}

#[test]
fn a_late_verdict_goes_out_with_the_next_event_unless_the_topic_changed() {
    let home = Home::with_commit_note();
    home.run(&["daemon", "start", "--wait"]);
    for session in ["same", "moved on"] {
        let call = commit_event(session);
        assert_eq!(
            hints_of(
                feed(
                    home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "0"),
                    call.to_string()
                ),
                &call
            ),
            NONE
        );
    }
    assert_eq!(home.hints(&bash("same", "ls")), ["commit"]);
    assert_eq!(
        home.hints(&prompt(
            "moved on",
            "now make the footer links a little larger on phones"
        )),
        NONE
    );
}

#[test]
fn twenty_conversations_at_once_each_get_their_own_hint_once() {
    let home = Home::new();
    let folder = |n: usize| format!("/home/dev/project-{n}");
    let note = |n| json!({ "id": n, "content": format!("Rule {n}"), "when": "about to commit", "project": folder(n) });
    home.run(&[
        "import",
        &home.file(
            "a.jsonl",
            (0..20)
                .map(|n| format!("{}\n", note(n)))
                .collect::<String>(),
        ),
    ]);
    let conversations = (0..20).chain([0; 11]).chain(1..20);
    let event = |(take, n): (usize, usize)| {
        (
            n,
            with(
                bash(&n.to_string(), &format!("git commit -m 'Take {take}'")),
                json!({ "cwd": folder(n) }),
            ),
        )
    };
    let events: Vec<_> = conversations.enumerate().map(event).collect();
    let hooks: Vec<_> = events
        .iter()
        .map(|(_, event)| feed(&mut home.command(&["hook"]), event.to_string()))
        .collect();
    let mut given = vec![Vec::new(); 20];
    hooks
        .into_iter()
        .zip(&events)
        .for_each(|(hook, (n, event))| given[*n].extend(hints_of(hook, event)));
    assert_eq!(
        given,
        (0..20).map(|n| vec![n.to_string()]).collect::<Vec<_>>()
    );
    assert_eq!(home.read("home/run/daemon.log"), "");
}

#[test]
fn a_hundred_matching_events_and_a_hook_registered_twice_give_one_hint() {
    let home = Home::with_commit_note();
    home.run(&[
        "write",
        "Sign it",
        "--command",
        "git commit",
        "--id",
        "sign",
    ]);
    let (event, mut given) = (commit_event("s"), Vec::new());
    for round in 0..10 {
        let mut hook = home.command(&["hook"]);
        hook.envs([("RUST_LOG", "trace"), ("RUST_BACKTRACE", "full")]);
        let hooks: Vec<_> = (0..10)
            .map(|_| feed(&mut hook, event.to_string()))
            .collect();
        given.extend(hooks.into_iter().flat_map(|hook| hints_of(hook, &event)));
        if round == 4 {
            home.run(&["daemon", "stop"]);
        }
    }
    given.sort();
    assert_eq!(given, ["commit", "sign"]);
}

#[test]
fn our_own_hints_and_commands_set_off_no_other_note() {
    let home = Home::new();
    let text = "Rotate the TLS certificate now";
    home.write("tls", "Use the internal CA", "rotating a TLS certificate");
    home.run(&[
        "write",
        "Ask first",
        "--keywords",
        "certificate",
        "--id",
        "word",
    ]);
    assert_eq!(home.hints(&prompt("control", text)), ["word", "tls"]);
    let call = json!({ "type": "tool_use", "id": "1", "name": "Bash", "input": { "command": "oncue list" } });
    let lines = [
        json!({ "type": "user", "message": { "content": "make the footer links a little larger on phones" } }),
        json!({ "type": "assistant", "message": { "content": [call] } }),
        json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": "1", "content": text }] } }),
        json!({ "type": "attachment", "attachment": { "type": "hook_additional_context", "content": [text] } }),
    ];
    let transcript = home.file("t.jsonl", lines.map(|line| format!("{line}\n")).concat());
    for command in [
        "ls",
        &format!("oncue write '{text}' --when 'rotating a TLS certificate'"),
    ] {
        assert_eq!(
            home.hints(&with(
                bash("s", command),
                json!({ "transcript_path": transcript })
            )),
            NONE
        );
    }
}

#[test]
fn a_new_daemon_keeps_none_of_the_agents_pipes() {
    let home = Home::with_commit_note();
    let event = commit_event("s");
    let mut shell = home.shell("\"$0\" hook 3>&1 4>&2");
    // This reads both pipes to their end, which a copy in the daemon would put off until it exits.
    assert_eq!(
        hints_of(feed(&mut shell, event.to_string()), &event),
        ["commit"]
    );
    assert!(home.pid().is_some());
}

#[test]
fn an_unreadable_huge_or_replaced_transcript_costs_no_hint() {
    let home = Home::with_commit_note();
    succeeded(home.shell("mkfifo pipe").output().unwrap());
    let huge = home.file("huge", "");
    fs::File::options()
        .write(true)
        .open(&huge)
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let junk = home.file("junk", b"\xff\0\n{\"type\":\"user\",\"mess");
    let paths = json!([
        null,
        7,
        "/absent",
        "/dev/zero",
        "/",
        home.scratch.path().join("pipe"),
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
        json!({ "type": "user", "message": { "content": "rotate the TLS certificate" } })
            .to_string(),
    );
    let session = json!(huge).to_string();
    assert_eq!(
        home.hints(&with(
            prompt(&session, "yes, do it"),
            json!({ "transcript_path": huge })
        )),
        ["tls"]
    );
}

#[test]
fn exact_triggers_still_answer_with_bad_settings_and_a_hint_that_could_not_be_printed_comes_again()
{
    let home = Home::without_models();
    home.run(&[
        "write",
        "Sign it",
        "--command",
        "git commit",
        "--id",
        "sign",
    ]);
    home.file("home/config.toml", "judge = ");
    let (mut hook, event) = (home.command(&["hook"]), commit_event("s"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        hints_of(feed(hook.stdout(writer), event.to_string()), &event),
        NONE
    );
    assert_eq!(home.hints(&event), ["sign"]);
}
