//! Cues, the course of a conversation, and notes for the end of a turn.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

#[test]
fn a_cue_brings_back_an_abstract_note_and_why_names_it() {
    let home = home_with_models();
    home.run(
        "write 'Ask Ops first' --id ops --when 'doing something that is hard to undo' \
         --cue 'running kubectl delete namespace' --cue 'dropping a database table'",
    );
    assert_eq!(home.hints(&bash("s", "kubectl get pods")), NONE);
    assert_eq!(
        home.hints(&bash("s", "kubectl delete namespace billing")),
        ["ops"]
    );
    assert_contains(
        home.run("why ops --session s"),
        "running kubectl delete namespace",
    );
}

#[test]
fn a_cue_adds_nothing_to_the_verdict_on_a_condition_with_an_exception() {
    let home = home_with_models();
    home.write(
        "push",
        "Ask before you push",
        "pushing to git, unless it is to a fork",
    );
    // A low threshold keeps the early heads from ending the condition before it has a verdict.
    home.run("config set strictness -3");
    let verdict = |session: &str| {
        assert_eq!(home.hints(&bash(session, "git push my-fork main")), NONE);
        home.json(&["why", "push", "--session", session])["notes"][0]["scores"]["probability"]
            .clone()
    };
    let without_cue = verdict("before");
    assert!(without_cue.is_number());

    home.run("edit push --cue 'running git push my-fork main'");
    home.run("daemon start --wait");
    assert_eq!(verdict("after"), without_cue);
}

#[test]
fn installing_packages_is_recognised_in_any_package_manager() {
    let home = home_with_models();
    home.write(
        "pin",
        "Pin exact versions",
        "Installing JavaScript packages",
    );
    for command in ["npm install", "pnpm add zod"] {
        assert_eq!(home.hints(&bash(command, command)), ["pin"], "{command}");
    }
}

#[test]
fn a_verdict_does_not_depend_on_the_other_notes() {
    let home = home_with_commit_note();
    let verdict = |session: &str| {
        home.run("daemon start --wait");
        home.hints(&commit_event(session));
        let explained = home.json(&["why", "commit", "--session", session]);
        explained["notes"][0]["scores"]["probability"]
            .as_f64()
            .unwrap()
    };
    let alone = verdict("alone");

    let note = |n| json!({ "content": n, "when": "about to commit", "project": "/home/dev/blog" });
    home.file("others.jsonl", jsonl((0..200).map(note)));
    home.run("import others.jsonl");
    assert_eq!(verdict("among others"), alone);
}

#[test]
fn a_note_on_repeated_failures_waits_for_the_third() {
    const ERROR: &str = "Exit code 1\nFAIL cart.test.ts: expected 3, received 4";
    let home = home_with_models();
    home.write(
        "stop",
        "Step back",
        "the same command has failed three times in a row",
    );

    let mut records = vec![user_record(
        "get the tests of the shopping cart to pass again please",
    )];
    let mut hints = Vec::new();
    for id in ["1", "2", "3"] {
        records.push(bash_record(id, "npm test"));
        let transcript = home.file("t.jsonl", jsonl(records.clone()));
        hints.push(home.hints(&with_transcript(
            failure("s", "npm test", ERROR),
            &transcript,
        )));

        let mut result = result_record(id, ERROR);
        result["message"]["content"][0]["is_error"] = true.into();
        records.push(result);
    }
    assert_eq!(hints[0], NONE);
    assert_eq!(hints.concat(), ["stop"]);
}

fn turn_end(session: &str, name: &str, words: &str) -> Value {
    let fields = json!({ "last_assistant_message": words, "prompt_response": words });
    event(session, name, fields)
}

#[test]
fn only_a_note_for_the_end_of_a_turn_makes_each_agent_go_on() {
    const DONE: &str =
        "All done. The footer is fixed, and the work is complete and ready to commit.";
    let home = home_with_commit_note();
    assert_eq!(
        home.reply("claude", &turn_end("s", "Stop", DONE)),
        Value::Null
    );
    assert_eq!(home.pid(), None);

    home.run("write 'Run the linter' --when 'saying that the work is done' --at-end");
    let question = turn_end("s", "Stop", "Which of the two colours do you prefer?");
    assert_eq!(home.reply("claude", &question), Value::Null);
    assert_eq!(
        home.hints(&prompt("s", "tell me when the work is done")),
        NONE
    );

    for (agent, name) in [
        ("claude", "Stop"),
        ("codex", "Stop"),
        ("gemini", "AfterAgent"),
    ] {
        let event = turn_end(agent, name, DONE);
        let prolonged = with(event.clone(), json!({ "stop_hook_active": true }));
        assert_eq!(home.reply(agent, &prolonged), Value::Null);

        let reply = home.reply(agent, &event);
        assert_eq!(reply["decision"], "block", "{agent}");
        assert_contains(text_of(&reply["reason"]), "Run the linter");
        assert_lacks(text_of(&reply["reason"]), COMMIT_NOTE);
    }
}
