//! Writing and changing a note's cues, and its flag for the end of a turn.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn cues_are_saved_replaced_removed_and_kept_by_an_export() {
    let home = Home::new();
    home.run(
        "write 'Sign it' --id a --when committing --cue 'running git commit, then push' --cue b",
    );
    assert_eq!(
        home.json("show a")["cues"],
        json!(["running git commit, then push", "b"])
    );

    let other = Home::new();
    other.file("all.jsonl", home.run("export"));
    other.run("import all.jsonl");
    assert_eq!(other.json("show a"), home.json("show a"));

    home.run("edit a --cue c");
    assert_contains(home.warnings("edit a --when pushing"), "old condition");
    assert_eq!(home.json("show a")["cues"], json!(["c"]));

    home.run("edit a --no-cues");
    assert_eq!(home.json("show a")["cues"], Value::Null);
}

#[test]
fn writing_a_note_again_with_cues_gives_them_to_the_same_note() {
    let home = Home::new();
    home.run("write 'Sign it' --when committing");
    home.run("write 'Sign it' --when committing --cue 'running git commit'");
    assert_eq!(home.column("list", "cues"), [json!(["running git commit"])]);
}

#[test]
fn a_correction_takes_over_the_cues_and_the_flag() {
    let home = Home::new();
    home.run("write 'Run make' --id old --when 'saying it is done' --cue 'all done' --at-end");
    home.run("write 'Run just' --id new --replaces old");
    assert_eq!(home.json("show new")["cues"], json!(["all done"]));
    assert_eq!(home.json("show new")["at_end"], true);
}

#[test]
fn bad_cues_and_flags_are_errors_that_name_the_cause() {
    let home = Home::new();
    let nine: String = (0..9).map(|n| format!(" --cue {n}")).collect();
    home.fails(format!("write a --when b{nine}"), "limit of 8 cues");
    home.fails(
        format!("write a --when b --cue {}", "x".repeat(201)),
        "limit of 200",
    );
    home.fails("write a --keywords b --cue c", "the note has none");
    home.fails("write a --when b --keywords c --at-end", "takes no trigger");
    assert!(home.texts().is_empty());
}

#[test]
fn write_suggests_the_flag_for_a_condition_on_the_end_of_a_turn() {
    let home = Home::new();
    let warning = home.warnings("write 'Run make' --id a --when 'before saying it is done'");
    assert_contains(warning, "oncue edit a --at-end");
    assert_lacks(home.warnings("edit a --at-end"), "--at-end");
}
