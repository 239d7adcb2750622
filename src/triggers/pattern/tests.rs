use std::fs;

use oncue_conversation::event::{EventKind, ToolResult};
use serde_json::{Value, json};

use super::*;

fn matches(triggers: Value, event: &Event) -> bool {
    let triggers: Triggers = serde_json::from_value(triggers).unwrap();
    let location = event.location();
    let input = PatternInput::new(&location, event, vec!["Edit".to_owned()]);
    input.find(&triggers, None).is_some()
}

fn call(actions: &[Action]) -> Event {
    Event {
        actions: actions.to_vec(),
        ..Event::new(EventKind::Call(actions[0].clone()), "/absent/shop".into())
    }
}

fn edit(path: &str, old: &str, new: &str) -> Action {
    Action::Edit {
        path: path.to_owned(),
        old: old.to_owned(),
        new: new.to_owned(),
    }
}

fn adds_log(action: Action) -> bool {
    matches(json!({ "adds": r"console\.log" }), &call(&[action]))
}

#[test]
fn only_a_match_that_was_not_there_is_added() {
    assert!(adds_log(edit("a.ts", "go();", "console.log(1); go();")));
    assert!(adds_log(edit(
        "a.ts",
        "console.log(1)",
        "console.log(1)\nconsole.log(1)"
    )));
    assert!(!adds_log(edit(
        "a.ts",
        "go(); console.log(1)",
        "stop(); console.log(1)"
    )));
    assert!(!adds_log(edit("a.ts", "console.log(1)", "")));
}

#[test]
fn a_write_adds_only_what_the_file_lacked() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.ts");
    let write = || Action::Write {
        path: file.display().to_string(),
        content: "start();\nconsole.log(1);\n".to_owned(),
    };
    assert!(adds_log(write()));

    fs::write(&file, "console.log(1);\n").unwrap();
    assert!(!adds_log(write()));

    let past = Event {
        is_past: true,
        ..call(&[write()])
    };
    assert!(matches(json!({ "adds": "console" }), &past));
}

#[test]
fn an_edit_of_a_notebook_is_compared_with_its_cell() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.ipynb");
    let cells =
        json!({ "cells": [{ "source": ["load()\n", "console.log(1)"] }, { "source": "b" }] });
    fs::write(&file, cells.to_string()).unwrap();

    let path = file.display().to_string();
    assert!(!adds_log(edit(&path, "", "load()\nconsole.log(2)")));
    assert!(adds_log(edit(&path, "", "b\nconsole.log(2)")));
}

#[test]
fn a_confined_pattern_must_be_added_to_a_file_that_it_names() {
    let triggers = || json!({ "adds": "debugger", "adds_in": "*.ts,!*.test.ts" });
    let elsewhere = [edit("a.ts", "", "go()"), edit("a.test.ts", "", "debugger")];
    let in_second = [edit("a.md", "", "words"), edit("src/a.ts", "", "debugger")];
    assert!(!matches(triggers(), &call(&elsewhere)));
    assert!(matches(triggers(), &call(&in_second)));
}

#[test]
fn requirements_must_hold_of_one_file() {
    let triggers = || {
        json!({ "all_of": [
            { "field": "changed_file", "pattern": r"\.sql$" },
            { "field": "new_text", "pattern": "DELETE" },
            { "field": "new_text", "pattern": "WHERE", "absent": true },
        ] })
    };
    let apart = [edit("a.sql", "", "SELECT"), edit("a.md", "", "DELETE")];
    assert!(matches(triggers(), &call(&[edit("a.sql", "", "DELETE")])));
    assert!(!matches(
        triggers(),
        &call(&[edit("a.sql", "", "DELETE WHERE")])
    ));
    assert!(!matches(triggers(), &call(&apart)));
}

#[test]
fn a_pattern_is_not_absent_from_a_field_that_the_event_lacks() {
    let triggers = json!({ "all_of": [{ "field": "command", "pattern": "x", "absent": true }] });
    assert!(!matches(triggers, &call(&[edit("a.ts", "", "")])));
}

#[test]
fn an_output_matches_line_by_line_unless_it_is_oncues_own() {
    let after = |script: &str| {
        let result = ToolResult {
            action: Action::Run {
                script: script.to_owned(),
                purpose: String::new(),
            },
            other_files: Vec::new(),
            output: "building\r\nerror E42\r\ndone".to_owned(),
            status: ToolStatus::Failed,
        };
        Event::new(EventKind::after(result), "/absent/shop".into())
    };
    let triggers = || json!({ "outputs": r"^error E\d+$" });
    assert!(matches(triggers(), &after("make")));
    assert!(!matches(triggers(), &after("oncue list")));
}

#[test]
fn a_script_adds_what_it_writes_to_a_file() {
    for (script, expected) in [
        ("cat >a.ts <<E\nconsole.log(1)\nE", true),
        ("echo 'console.log(1)' | tee -a a.ts", true),
        ("sed -i 's/go()/console.log(1)/' a.ts", true),
        (r"sed -i 's/console\.log(1)/console.log(2)/' a.ts", false),
        ("sed -i '/console.log/d' a.ts", false),
        ("grep -r console.log src >found", false),
    ] {
        let action = Action::Run {
            script: script.to_owned(),
            purpose: String::new(),
        };
        assert_eq!(adds_log(action), expected, "{script}");
    }
}
