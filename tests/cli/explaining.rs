use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// An event in the folder that the commands run in.
fn here(home: &Home, event: Value) -> Value {
    with(event, json!({ "cwd": home.scratch.path() }))
}

fn line(role: &str, block: Value) -> String {
    format!(
        "{}\n",
        json!({ "type": role, "message": { "content": [block] } })
    )
}

fn conversation() -> [String; 2] {
    let call = json!({ "type": "tool_use", "id": "1", "name": "Bash", "input": { "command": "git commit -m 'Fix the footer'" } });
    [
        line(
            "user",
            json!({ "type": "text", "text": "the footer of canary7731 overlaps the form on small phones" }),
        ),
        line("assistant", call),
    ]
}

#[test]
fn why_rebuilds_the_moment_after_a_restart_from_a_journal_that_holds_no_text() {
    let home = Home::with_commit_note();
    home.write("font", "Use the variable font", "choosing a typeface");
    home.run(&[
        "write",
        "Gone",
        "--when",
        "about to commit",
        "--expires",
        "2020-01-01",
        "--id",
        "gone",
    ]);
    home.fails(&["why"], "no conversation");
    let transcript = home.file("t.jsonl", &conversation()[0]);
    assert_eq!(
        home.hints(&with(
            here(&home, commit_event("s")),
            json!({ "transcript_path": transcript })
        )),
        ["commit"]
    );
    home.hints(&commit_event("elsewhere"));
    fs::write(&transcript, conversation().concat()).unwrap();
    home.run(&["daemon", "stop"]);
    assert_eq!(
        Command::new("grep")
            .args(["-rqE", "canary7731|Fix the footer"])
            .arg(&home.path)
            .status()
            .unwrap()
            .code(),
        Some(1)
    );
    assert!(
        home.json(&["log"])[0]["id"] == "commit"
            && home.json(&["log"])[0]["probability"].is_number()
    );
    let why = home.run(&["why", "commit"]);
    assert!(
        [
            "canary7731",
            "git commit -m",
            "commit: given. Stage judge",
            "judge's logit"
        ]
        .iter()
        .all(|part| why.contains(part)),
        "{why}"
    );
    let stage = |id| home.json(&["why", id])["notes"][0]["stage"].clone();
    assert_eq!([stage("font"), stage("gone")], ["shortlist", "scope"]);
}

#[test]
fn wrong_and_missed_change_like_moments_at_once_and_can_be_undone_and_exported() {
    let home = Home::with_commit_note();
    let fires =
        |session: &str, text: &str| !home.hints(&here(&home, prompt(session, text))).is_empty();
    let (docs, alike) = (
        "commit the typo fix in the changelog",
        "please commit that changelog typo correction",
    );
    assert!(fires("a", alike) && fires("b", docs));
    assert!(home.run(&["wrong", "commit"]).contains(docs));
    assert!(!fires("c", docs) && !fires("d", alike) && !home.hints(&commit_event("e")).is_empty());
    let slang = "time to bottle the pickles";
    assert!(!fires("f", slang));
    home.run(&["missed", "commit"]);
    home.run(&["daemon", "stop"]);
    fs::remove_dir_all(home.path.join("cache")).unwrap();
    assert!(
        fires("g", "ok, let's bottle those pickles") && !fires("h", "make the logo a bit larger")
    );
    assert_eq!(
        home.json(&["why", "commit", "--session", "g"])["notes"][0]["stage"],
        "feedback"
    );

    home.run(&["feedback", "export", "suite"]);
    let figures = &home.json(&["eval", "suite"])["moments"];
    assert!(
        figures["events"] == 2 && figures["mistakes"].as_array().unwrap().len() == 2,
        "{figures}"
    );
    home.run(&["wrong", "commit", "--undo"]);
    home.run(&["feedback", "undo"]);
    assert!(fires("i", docs) && !fires("j", slang));
}

#[test]
fn replay_shows_where_notes_or_a_condition_would_have_fired() {
    let home = Home::with_commit_note();
    let transcript = home.file("t.jsonl", conversation().concat());
    let events = |more: &[&str]| {
        home.json(&[&["replay", &transcript], more].concat())
            .as_array()
            .unwrap()
            .iter()
            .map(|hint| hint["event"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(events(&[]), [2]);
    assert_eq!(
        events(&["--when", "the footer overlaps something on phones"])[0],
        1
    );
    assert!(events(&["--when", "rotating a TLS certificate"]).is_empty());
    home.fails(&["replay", &home.file("junk", "{}")], "no conversation");
}
