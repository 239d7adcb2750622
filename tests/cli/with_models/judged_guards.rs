//! Guards that have a condition.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

pub const REASON: &str = "We are offline, so nothing can be downloaded again";
const CONDITION: &str = "wiping a package manager's download cache";
pub const BREACH: &str = "npm cache clean --force";

pub fn add_guard(home: &Home) {
    home.run(&[
        "write", REASON, "--guard", "--when", CONDITION, "--id", "cache",
    ]);
    home.run("daemon start --wait");
}

fn guarded_home() -> Home {
    let home = home_with_models();
    add_guard(&home);
    home
}

/// The reason with which the hook before a call refuses it.
pub fn refusal(home: &Home, event: &Value) -> Option<String> {
    let reply = home.reply("claude", event);
    let reason = reply["hookSpecificOutput"]["permissionDecisionReason"].as_str();
    reason.map(str::to_owned)
}

#[test]
fn a_judged_guard_refuses_a_call_once_however_it_is_spelt() {
    let home = guarded_home();
    for command in [BREACH, "cd api && pip cache purge"] {
        let call = bash("s", command);
        assert_contains(refusal(&home, &call).unwrap(), REASON);
        assert_eq!(refusal(&home, &call), None, "the retry of {command}");
        assert_eq!(home.context(&after_bash("s", command)), "");
    }
}

#[test]
fn talk_of_the_act_and_other_calls_are_not_refused() {
    let home = guarded_home();
    let search = json!({ "pattern": BREACH });
    for event in [
        prompt("s", "should we clear the npm cache?"),
        bash("s", "npm test"),
        bash("s", "git status"),
        tool_event("s", "PreToolUse", "Grep", search),
    ] {
        assert_eq!(refusal(&home, &event), None, "{event}");
    }
}

#[test]
fn only_a_note_in_force_that_asks_to_guard_refuses() {
    let home = home_with_models();
    home.write("hint", "Keep the cache", CONDITION);
    add_guard(&home);
    home.run("mute cache");
    home.run("daemon start --wait");

    assert_eq!(refusal(&home, &bash("s", BREACH)), None);
}

#[test]
fn a_corrected_guard_refuses_with_the_new_wording() {
    let home = guarded_home();
    home.run(&["write", "The mirror is gone", "--replaces", "cache"]);
    home.run("daemon start --wait");

    let reason = refusal(&home, &bash("s", BREACH)).unwrap();
    assert_contains(&reason, "The mirror is gone");
    assert!(!reason.contains(REASON));
}

#[test]
fn a_missed_call_teaches_a_guard_a_spelling_that_the_models_do_not_know() {
    let home = guarded_home();
    let command = "just fresh-start";
    assert_eq!(refusal(&home, &bash("s", command)), None);

    home.run(&[
        "missed",
        "cache",
        "--session",
        "s",
        "--cue",
        "running just fresh-start",
    ]);
    home.run("daemon start --wait");
    assert!(refusal(&home, &bash("next", command)).is_some());
}

#[test]
fn wrong_ends_a_refusal_at_such_calls() {
    let home = guarded_home();
    assert!(refusal(&home, &bash("s", BREACH)).is_some());
    home.run("wrong cache --session s");

    assert_eq!(refusal(&home, &bash("next", BREACH)), None);
}

#[test]
fn without_a_verdict_in_time_the_note_follows_as_a_hint_and_doctor_counts_it() {
    let home = guarded_home();
    home.run("init --agent claude");
    let hurried = home
        .command("hook --submit")
        .env("ONCUE_DEADLINE_MS", "0")
        .pipe(bash("s", BREACH).to_string());
    assert_eq!(hurried, "");

    assert_contains(home.context(&after_bash("s", BREACH)), REASON);
    let report = String::from_utf8(home.attempt("doctor").stdout).unwrap();
    assert_contains(report, "1 call went on before the judged guards");
}
