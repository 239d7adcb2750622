use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::*;

const NONE: [&str; 0] = [];

#[test]
fn every_failure_is_silent_and_shows_in_status() {
    let home = Home::without_models();
    home.write("commit", COMMIT_NOTE, "about to commit");
    let event = commit_event("s");
    let check = |arguments: &[&str], input: &str, fault: &str| {
        assert_eq!(hints_of(feed(&mut home.command(arguments), input), &event), NONE);
        assert!(home.run(&["status"]).contains(fault), "{fault}");
    };
    check(&["hook"], "{\"cut", "not JSON");
    check(&["hook"], &"[".repeat(100_000), "recursion limit");
    check(&["hook"], "null", "no hook_event_name");
    check(&["hook", "--bogus"], "", "--bogus");
    check(&["hook"], &event.to_string(), "there are no models");
    home.file("home/config.toml", "judge = ");
    check(&["hook"], &event.to_string(), "bad settings");
    let unusable = feed(home.command(&["hook"]).env("ONCUE_HOME", "/dev/null/home"), event.to_string());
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
    let mut hook = home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "50").spawn().unwrap();
    let _open = hook.stdin.take();
    assert_eq!(succeeded(hook.wait_with_output().unwrap()), "");
}

#[test]
fn a_submitted_call_is_collected_by_the_next_hook() {
    let home = Home::with_commit_note();
    for (session, name) in [("a", "PostToolUse"), ("b", "PostToolUseFailure"), ("c", "PostToolBatch")] {
        let call = commit_event(session);
        assert_eq!(hints_of(feed(&mut home.command(&["hook", "--submit"]), call.to_string()), &call), NONE);
        assert_eq!(home.hints(&after_tool("another")), NONE);
        assert_eq!(home.hints(&with(after_tool(session), json!({ "hook_event_name": name }))), ["commit"]);
    }
}

#[test]
fn a_late_verdict_goes_out_with_the_next_event_unless_the_topic_changed() {
    let home = Home::with_commit_note();
    home.run(&["daemon", "start", "--wait"]);
    for session in ["same", "moved on"] {
        let call = commit_event(session);
        assert_eq!(
            hints_of(feed(home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "0"), call.to_string()), &call),
            NONE
        );
    }
    assert_eq!(home.hints(&bash("same", "ls")), ["commit"]);
    assert_eq!(home.hints(&prompt("moved on", "now make the footer links a little larger on phones")), NONE);
}

#[test]
fn parallel_hooks_from_cold_start_one_daemon_and_give_each_conversation_one_hint() {
    let home = Home::with_commit_note();
    let events: Vec<_> = (0..24).map(|n| commit_event(&(n % 3).to_string())).collect();
    let hooks: Vec<_> = events.iter().map(|event| feed(&mut home.command(&["hook"]), event.to_string())).collect();
    let mut given = [0; 3];
    for (n, (hook, event)) in hooks.into_iter().zip(&events).enumerate() {
        given[n % 3] += hints_of(hook, event).len();
    }
    assert_eq!(given, [1, 1, 1]);
    assert_eq!(fs::read_to_string(home.path.join("run/daemon.log")).unwrap(), "");
}

#[test]
fn a_new_daemon_keeps_none_of_the_agents_pipes() {
    let home = Home::with_commit_note();
    let event = commit_event("s");
    let mut shell = home.command_of("sh".as_ref(), &["-c", "\"$0\" hook 3>&1 4>&2", BINARY]);
    // This reads both pipes to their end, which a copy in the daemon would put off until it exits.
    assert_eq!(hints_of(feed(&mut shell, event.to_string()), &event), ["commit"]);
    assert!(home.pid().is_some());
}

#[test]
fn an_unreadable_transcript_costs_no_hint_and_no_conversation_reaches_the_disk() {
    let home = Home::with_commit_note();
    let pipe = home.scratch.path().join("pipe");
    succeeded(Command::new("mkfifo").arg(&pipe).output().unwrap());
    let paths =
        [json!(null), json!("/absent"), json!(pipe), json!(home.file("junk", b"\xff\0\n{\"type\":\"user\",\"mess"))];
    for path in paths {
        let event = with(
            bash(&path.to_string(), "git commit -m 'Fix the footer' # canary7731"),
            json!({ "transcript_path": path }),
        );
        assert_eq!(home.hints(&event), ["commit"], "{path}");
    }
    home.hints(&prompt("s", "my key is canary7731"));
    home.run(&["daemon", "stop"]);
    assert_eq!(Command::new("grep").args(["-rq", "canary7731"]).arg(&home.path).status().unwrap().code(), Some(1));
}
