//! Writing, editing, forgetting and exporting notes, and changing settings.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::*;

#[test]
fn a_note_is_saved_as_it_was_typed_and_only_once() {
    let home = Home::new();
    let text = "-x: \"a\"\n---\nb";
    let when = "editing *.rs: #1";
    let write = ["write", text, "--when", when];

    let printed = home.run(&write);
    let id = printed
        .lines()
        .next()
        .unwrap()
        .strip_prefix("Saved ")
        .unwrap();
    assert_contains(home.run(&write), "Already saved");

    assert_eq!(home.column("list", "id"), [id]);
    assert_eq!(home.column("list", "content"), [text]);
    assert_eq!(home.column("list", "when"), [when]);
}

#[test]
fn an_edit_takes_the_start_of_an_id_and_keeps_the_other_fields() {
    let home = Home::new();
    home.write("migrations", "old", "editing *.rs: #1");

    home.run("edit migr --text 'new \u{1b}[2J'");
    assert_contains(
        home.run("show migrations"),
        "new \\u{1b}[2J\n  when: editing *.rs: #1",
    );
}

#[test]
fn an_edit_keeps_the_old_text() {
    let home = Home::with_kiln_note();
    home.run("edit slow --text Quickly");
    assert_eq!(home.column("list --forgotten", "content"), ["Slowly"]);
}

#[test]
fn a_forgotten_note_is_restored_as_it_was() {
    let home = Home::with_kiln_note();
    let before = home.json("list");

    home.run("forget slow");
    assert_eq!(home.json("list"), json!([]));
    assert_eq!(home.json("list --forgotten"), before);

    home.run("restore slow");
    assert_eq!(home.json("list"), before);
}

#[test]
fn forgetting_an_id_twice_keeps_both_notes() {
    let home = Home::new();
    for text in ["first", "second"] {
        home.write("a", text, "always");
        home.run("forget a");
    }

    home.run("restore a a~1");
    assert_eq!(home.json("show a")["content"], "second");
    assert_eq!(home.json("show a~1")["content"], "first");
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let home = Home::new();
    home.write("a", "text", "condition");
    let before = home.json("list");

    home.fails("write ' ' --when x", "text is empty");
    home.fails("write x --when ''", "condition (`when`) is empty");
    home.fails("write x --when x --id ../b", "cannot be an id");
    home.fails("write x --when x --id a", "a.md");
    home.fails("write x --when x --project=nowhere", "nowhere");
    home.fails("edit a --when ' '", "is empty");
    home.fails("forget a b", "no note has the id b");
    home.fails("import absent.jsonl", "absent.jsonl");
    assert_eq!(home.json("list"), before);
}

#[test]
fn a_file_saved_by_hand_loads_and_keeps_its_own_fields() {
    let home = Home::new();
    let text = "\u{feff}---\r\nWhen: about to commit\r\nowner: ops\r\n---\r\n\r\none\r\ntwo\r\n";
    home.file("home/notes/My note.MD", text);
    assert_contains(
        home.run("list"),
        "one\ntwo\n  when: about to commit\n  id: My note",
    );

    home.run("edit 'My note' --when pushing");
    assert_eq!(home.json("show 'My note'")["owner"], "ops");
}

#[test]
fn a_broken_file_is_named_and_hides_no_other_note() {
    let home = Home::with_kiln_note();
    home.file("home/notes/broken.md", "---\nwhen: a: b\n---\ntext");

    assert_contains(home.warnings("list"), "broken.md");
    assert_contains(home.run("list"), "Slowly");
    home.fails("show broken", "not YAML");
}

#[test]
fn an_editor_cannot_break_a_note() {
    let home = Home::new();
    home.write("a", "old", "condition");

    edit_in_an_editor(&home, "no frontmatter").fails("your edit is in");
    assert_eq!(home.json("show a")["content"], "old");

    edit_in_an_editor(&home, "---\nwhen: x\n---\nnew").succeeds();
    assert_eq!(home.json("show a")["content"], "new");
}

#[test]
fn an_editor_that_changes_nothing_saves_nothing() {
    let home = Home::with_kiln_note();
    let mut edit = home.command("edit slow");
    edit.env("VISUAL", "true").env("TMPDIR", &home.root);
    assert_eq!(edit.succeeds(), "Nothing was changed\n");
}

fn edit_in_an_editor(home: &Home, typed: &str) -> Command {
    let editor = format!("cp {}", home.file("typed", typed));
    let mut edit = home.command("edit a");
    edit.env("VISUAL", editor).env("TMPDIR", &home.root);
    edit
}

#[test]
fn an_export_imports_as_it_was_and_only_once() {
    let from = Home::new();
    from.write("a", "語 🙂\nline", "null");
    from.run("write here --project /usr --when x");
    let to = Home::new();
    to.file("notes.jsonl", from.run("export"));

    assert_contains(to.run("import notes.jsonl"), "2 new");
    assert_contains(to.run("import notes.jsonl"), "2 unchanged");
    assert_eq!(to.json("list"), from.json("list"));
}

#[test]
fn an_export_replaces_a_fuller_one_only_by_force() {
    let mut home = Home::with_kiln_note();
    home.run("export all.jsonl");
    let backup = home.read("all.jsonl");

    home.path = home.at("another home");
    home.fails("export all.jsonl", "has 1 note that this export would lack");
    home.run("write One --always");
    home.run("write Two --always");
    home.fails("export all.jsonl", "has 1 note that this export would lack");
    assert_eq!(home.read("all.jsonl"), backup);

    home.run("export all.jsonl --force");
    assert_eq!(home.read("all.jsonl").lines().count(), 2);
}

#[test]
fn an_export_may_drop_a_forgotten_note_if_it_is_no_shorter() {
    let home = Home::with_kiln_note();
    home.run("export all.jsonl");
    home.run("forget slow");
    home.fails("export all.jsonl", "would lack");

    home.run("write Other --always");
    home.run("export all.jsonl");
    assert_lacks(home.read("all.jsonl"), "Slowly");
}

#[test]
fn importing_jsonl_again_leaves_what_the_user_did() {
    let home = Home::new();
    let import = |text: &str| {
        let record = |id| json!({ "id": id, "content": text, "keywords": "kiln" });
        home.file("in.jsonl", jsonl(["a", "b", "c"].map(record)));
        home.run("import in.jsonl");
    };
    import("first");
    home.run("forget a");
    home.run("mute b");
    home.run("edit c --text mine");

    import("first");
    assert_eq!(home.hints(&prompt("s", "kiln")), ["c"]);
    assert_eq!(home.texts()["c"], "mine");

    import("second");
    assert_eq!(home.hints(&prompt("t", "kiln")), ["c"]);
    assert_eq!(home.texts()["b"], "second");
}

#[test]
fn a_forgotten_id_does_not_name_a_note_whose_id_starts_alike() {
    let home = Home::with_kiln_note();
    home.run("write Precious --always --id slowest");
    home.run("forget slow");

    for command in ["edit slow --text x", "forget slow", "mute slow"] {
        home.fails(command, "which is forgotten");
    }
    assert_eq!(home.json("show slowe")["content"], "Precious");
}

#[test]
fn a_sync_tools_conflict_copy_is_reported_and_not_given() {
    let home = Home::with_kiln_note();
    let copy = "home/notes/slow.sync-conflict-20260101-090000-ABCDEFG.md";
    home.file(copy, "---\nkeywords: kiln\n---\nQuickly");

    assert_eq!(home.hints(&prompt("s", "kiln")), ["slow"]);
    assert_contains(&home.json("status")["problems"], "conflict copy");
}

#[test]
fn saving_a_muted_or_replaced_note_again_says_that_it_is_not_in_force() {
    let home = Home::with_kiln_note();
    let again = "write Slowly --keywords kiln --id slow";
    assert_eq!(home.warnings(again), "");

    home.run("mute slow");
    assert_contains(home.warnings(again), "not in force, since it is muted");

    home.run("write Quickly --replaces slow --id fast");
    assert_contains(home.warnings(again), "--replaces fast");

    home.run("write Slowly --replaces fast --id back");
    assert_eq!(home.hints(&prompt("s", "kiln")), ["back"]);
}

#[test]
fn a_full_export_moves_cues_mutes_feedback_and_settings() {
    let mut home = Home::new();
    home.run("write Slowly --when firing --cue 'heating the kiln' --id slow");
    home.run("missed slow --prompt 'warm the oven'");
    home.run("mute slow");
    for setting in ["nudge off", "strictness 0.5", "max_hints 2", "threads 2"] {
        home.run(format!("config set {setting}").as_str());
    }
    let notes = home.json("list");
    let feedback = home.json("feedback");
    home.run("export --all all.jsonl");
    home.fails("export all.jsonl", "has feedback or settings");

    home.path = home.at("another home");
    home.run("config set max_hints 5");
    assert_contains(
        home.run("import all.jsonl --dry-run"),
        "Would restore 1 example",
    );
    assert_eq!(home.json("feedback"), json!([]));

    home.run("import all.jsonl");
    assert_eq!(home.json("list"), notes);
    assert_eq!(home.json("feedback"), feedback);
    let settings = home.json("config");
    assert_eq!(settings["nudge"], "off");
    assert_eq!(settings["strictness"], 0.5);
    assert_eq!(settings["max_hints"], 5);
    assert_eq!(settings["threads"], 0);
    assert_lacks(home.run("import all.jsonl"), "Restored");
}

#[test]
fn a_bad_setting_or_example_in_an_export_is_left_out() {
    let home = Home::new();
    let lines = [
        json!({ "oncue_setting": { "name": "max_hints", "value": 99 } }),
        json!({ "oncue_setting": { "name": "colour", "value": true } }),
        json!({ "oncue_feedback": { "format": 99 } }),
        json!({ "content": "Slowly", "keywords": "kiln" }),
    ];
    home.file("all.jsonl", jsonl(lines));

    home.fails("import all.jsonl", "3 records left out");
    assert_eq!(home.texts().len(), 1);
    assert_eq!(home.json("config")["max_hints"], 3);
}

#[test]
fn an_import_reports_a_bad_line_takes_the_rest_and_keeps_what_it_replaces() {
    let home = Home::new();
    home.write("a", "mine", "x");
    let lines = [
        r#"{"id":"a","content":"theirs","when":"x"}"#,
        "",
        r#"{"content":"b"}"#,
        r#"{"Content":"c","when":"x"}"#,
    ];
    home.file("in.jsonl", format!("\u{feff}{}", lines.join("\r\n")));

    home.fails("import in.jsonl", "in.jsonl, line 3: the note's condition");
    assert_eq!(home.texts().len(), 2);
    assert_eq!(home.column("list --forgotten", "content"), ["mine"]);
}

#[test]
fn parallel_writers_lose_nothing_and_one_wins_an_id() {
    let home = Home::new();
    let mut writers = Vec::new();
    for n in 0..10 {
        for id in ["same".to_owned(), n.to_string()] {
            let line = format!("write 'text {n} of {id}' --when x --id {id}");
            writers.push(home.command(line).spawn().unwrap());
        }
    }

    let mut winners = 0;
    for writer in writers {
        if writer.wait_with_output().unwrap().status.success() {
            winners += 1;
        }
    }
    assert_eq!(winners, 11);
    assert_eq!(fs::read_dir(home.at("home/notes")).unwrap().count(), 11);
}

const SETTINGS: &str = "# mine\nmax_hints = 2 # few\nJudge = false\ncolour = 1\n";

#[test]
fn settings_keep_their_comments_and_spelling() {
    let home = Home::new();
    home.file("home/config.toml", SETTINGS);

    home.run("config set max-hints 5");
    assert_eq!(home.read("home/config.toml"), SETTINGS.replace('2', "5"));
    assert_eq!(home.run("config get judge"), "false\n");
    assert_eq!(home.run("config unset judge"), "judge = true\n");
}

#[test]
fn a_bad_setting_is_named_and_changes_nothing() {
    let home = Home::new();
    home.file("home/config.toml", SETTINGS);

    home.fails("config set max_hints 6", "from 1 to 5");
    home.fails("config set judge maybe", "boolean");
    home.fails("config set device tpu", "auto, cpu, cuda or metal");
    home.fails("config get colour", "no setting colour");
    assert_contains(home.run("status"), "unknown setting colour");
    assert_eq!(home.read("home/config.toml"), SETTINGS);
}
