use std::fs;

use serde_json::json;

use crate::support::{Home, failed, succeeded};

#[test]
fn a_note_is_written_edited_forgotten_and_restored() {
    let home = Home::without_models();
    let write = ["write", "-x: \"a\"\n---\nb", "--when", "editing *.rs: #1"];
    let id = home.run(&write).trim().replace("Saved ", "");
    assert!(home.run(&write).starts_with("Already saved"));
    let listed = home.json(&["list"]);
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(
        [&listed[0]["id"], &listed[0]["content"], &listed[0]["when"]],
        [&id, write[1], write[3]]
    );

    home.run(&["edit", &id[..4], "--text", "new \u{1b}[2J"]);
    assert!(
        home.run(&["show", &id])
            .contains("new \\u{1b}[2J\n  when: editing *.rs: #1")
    );
    let edited = home.json(&["list"]);
    home.run(&["forget", &id]);
    assert_eq!(home.json(&["list"]), json!([]));
    let forgotten = home.json(&["list", "--forgotten"]);
    assert_eq!(forgotten[0], edited[0]);
    assert_eq!(forgotten[1]["content"], write[1]);
    home.run(&["restore", &id]);
    assert_eq!(home.json(&["list"]), edited);
}

#[test]
fn forgetting_an_id_twice_keeps_both_notes() {
    let home = Home::without_models();
    for text in ["first", "second"] {
        home.write("a", text, "always");
        home.run(&["forget", "a"]);
    }
    home.run(&["restore", "a", "a~1"]);
    assert_eq!(
        [
            &home.json(&["show", "a"])["content"],
            &home.json(&["show", "a~1"])["content"]
        ],
        ["second", "first"]
    );
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let home = Home::without_models();
    home.write("a", "text", "condition");
    let before = home.json(&["list"]);
    home.fails(&["write", " ", "--when", "x"], "text is empty");
    home.fails(&["write", "x", "--when", ""], "condition (`when`) is empty");
    home.fails(
        &["write", "x", "--when", "x", "--id", "../b"],
        "cannot be an id",
    );
    home.fails(&["write", "x", "--when", "x", "--id", "a"], "a.md");
    home.fails(
        &["write", "x", "--when", "x", "--project=nowhere"],
        "nowhere",
    );
    home.fails(&["edit", "a", "--when", " "], "is empty");
    home.fails(&["forget", "a", "b"], "no note has the id b");
    home.fails(&["import", "absent.jsonl"], "absent.jsonl");
    home.fails(&["retrieve", "anything"], "oncue models pull");
    assert_eq!(home.json(&["list"]), before);
}

#[test]
fn files_saved_by_hand_load_beside_a_broken_one() {
    let home = Home::without_models();
    home.file(
        "home/notes/My note.MD",
        "\u{feff}---\r\nWhen: about to commit\r\nowner: ops\r\n---\r\n\r\none\r\ntwo\r\n",
    );
    home.file("home/notes/broken.md", "---\nwhen: a: b\n---\ntext");
    let output = home.command(&["list"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("broken.md"));
    assert!(succeeded(output).contains("one\ntwo\n  when: about to commit\n  id: My note"));
    home.fails(&["show", "broken"], "not YAML");
    home.run(&["edit", "My note", "--when", "pushing"]);
    assert_eq!(home.json(&["show", "My note"])["owner"], "ops");
}

#[test]
fn an_editor_cannot_break_a_note() {
    let home = Home::without_models();
    home.write("a", "old", "condition");
    let edit = |text: &str| {
        let editor = format!("cp {}", home.file("typed", text));
        home.command(&["edit", "a"])
            .env("VISUAL", editor)
            .env("TMPDIR", home.scratch.path())
            .output()
            .unwrap()
    };
    failed(edit("no frontmatter"), "your edit is in");
    assert_eq!(home.json(&["show", "a"])["content"], "old");
    succeeded(edit("---\nwhen: x\n---\nnew"));
    assert_eq!(home.json(&["show", "a"])["content"], "new");
}

#[test]
fn an_export_imports_as_it_was_and_only_once() {
    let (from, to) = (Home::without_models(), Home::without_models());
    from.write("a", "語 🙂\nline", "null");
    from.run(&["write", "--project", "here", "--when", "x"]);
    let file = to.file("notes.jsonl", from.run(&["export"]));
    assert!(to.run(&["import", &file]).contains("2 new"));
    assert!(to.run(&["import", &file]).contains("2 unchanged"));
    assert_eq!(to.json(&["list"]), from.json(&["list"]));
}

#[test]
fn an_import_reports_a_bad_line_takes_the_rest_and_keeps_what_it_replaces() {
    let home = Home::without_models();
    home.write("a", "mine", "x");
    let lines = "\u{feff}{\"id\":\"a\",\"content\":\"theirs\",\"when\":\"x\"}\r\n\r\n{\"content\":\"b\"}\r\n{\"Content\":\"c\",\"when\":\"x\"}";
    home.fails(
        &["import", &home.file("in.jsonl", lines)],
        "in.jsonl, line 3: the note's condition",
    );
    assert_eq!(home.json(&["list"]).as_array().unwrap().len(), 2);
    assert_eq!(home.json(&["list", "--forgotten"])[0]["content"], "mine");
}

#[test]
fn parallel_writers_lose_nothing_and_one_wins_an_id() {
    let home = Home::without_models();
    let spawn = |n: usize| {
        let id = if n < 10 {
            "same".to_owned()
        } else {
            n.to_string()
        };
        home.command(&["write", &format!("text {n}"), "--when", "x", "--id", &id])
            .spawn()
            .unwrap()
    };
    let writers: Vec<_> = (0..20).map(spawn).collect();
    assert_eq!(
        writers
            .into_iter()
            .filter_map(|mut writer| writer.wait().ok())
            .filter(|status| status.success())
            .count(),
        11
    );
    assert_eq!(fs::read_dir(home.path.join("notes")).unwrap().count(), 11);
}

#[test]
fn settings_keep_their_comments_and_refuse_bad_values() {
    let home = Home::without_models();
    let file = home.file(
        "home/config.toml",
        "# mine\nmax_hints = 2 # few\nJudge = false\ncolour = 1\n",
    );
    home.run(&["config", "set", "max-hints", "5"]);
    home.fails(&["config", "set", "max_hints", "6"], "from 1 to 5");
    home.fails(&["config", "set", "judge", "maybe"], "boolean");
    home.fails(&["config", "get", "colour"], "no setting colour");
    assert_eq!(
        fs::read_to_string(file).unwrap(),
        "# mine\nmax_hints = 5 # few\nJudge = false\ncolour = 1\n"
    );
    assert_eq!(home.run(&["config", "get", "judge"]), "false\n");
    assert_eq!(home.run(&["config", "unset", "judge"]), "judge = true\n");
    assert!(home.run(&["status"]).contains("unknown setting colour"));
}
