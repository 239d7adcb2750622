//! Seeing the store: `list`'s table and filters, and `show`'s history.

use std::fs;

use crate::support::*;

/// A repository with a note from each source, in several states.
fn furnished() -> Home {
    let mut home = Home::with_kiln_note();
    home.file("shop/.git/HEAD", "");
    home.file("shop/MEMORY.md", "## Backups\n- Restores need a ticket\n");
    home.file("shop/.oncue/theirs.md", "---\nwhen: glazing\n---\nThinly");
    home.cwd = home.at("shop");

    home.run("import MEMORY.md");
    home.run("write Evenly --when drying --project --id even");
    home.run("write Gone --when drying --expires 2020-01-01 --id past");
    home.run("mute even");
    home
}

#[test]
fn list_filters_by_project_source_and_state() {
    let home = furnished();
    for (flags, expected) in [
        ("--global", vec!["Gone", "Slowly"]),
        ("--project --source written", vec!["Evenly"]),
        ("--project /nowhere", vec![]),
        ("--state muted,expired", vec!["Gone", "Evenly"]),
        ("--state active --global", vec!["Slowly"]),
        ("--state untrusted", vec!["Thinly"]),
    ] {
        assert_eq!(
            home.column(format!("list {flags}"), "content"),
            expected,
            "{flags}"
        );
    }
    for source in ["imported", "MEMORY.md", "."] {
        assert_eq!(
            home.items(&["list", "--source", source]).len(),
            1,
            "{source}"
        );
    }
    assert_eq!(home.run("list --source team"), "No note matches.\n");
}

#[test]
fn at_a_terminal_list_gives_a_line_a_note() {
    let home = furnished();
    home.run(&["write", &"Long\n窯 ".repeat(90), "--always"]);

    let shown = home.at_terminal("list", "");
    assert_eq!(shown.lines().count(), 6, "{shown}");
    assert!(
        shown.lines().all(|line| line.chars().count() <= 80),
        "{shown}"
    );
    assert_contains(&shown, "shop    condition  0      (muted) Evenly");
    assert_eq!(home.at_terminal("list --long", ""), home.run("list"));
}

#[test]
fn how_often_a_note_fired_outlasts_the_journals_and_keeps_no_text() {
    let home = Home::with_kiln_note();
    for session in ["a", "a", "b"] {
        home.hints(&prompt(session, "the kiln of canary7731"));
    }
    fs::remove_dir_all(home.at("home/state/journal")).unwrap();

    assert_contains(home.at_terminal("list", ""), "trigger  2      Slowly");
    assert_contains(home.at_terminal("show slow", ""), "It fired 2 times");
    home.assert_stores_nowhere("canary7731");
}

#[test]
fn a_new_note_does_not_inherit_the_count_of_a_forgotten_one() {
    let home = Home::with_kiln_note();
    home.hints(&prompt("a", "kiln"));
    home.run("forget slow");
    home.run("write Other --keywords oven --id slow");

    assert_contains(home.run("show slow --history"), "It has not fired");
}

#[test]
fn show_tells_a_notes_history_in_order() {
    let home = Home::new();
    home.write("slow", "Slowly", "firing");
    home.write("twin", "Slowly too", "heating");
    for command in [
        "edit slow --text Gently",
        "mute slow",
        "unmute slow",
        "review --merge slow twin",
        "missed slow --prompt 'warm the oven'",
        "write Fast --replaces slow --id fast",
    ] {
        home.run(command);
    }

    let shown = home.run("show slow --history");
    let mut rest = shown.as_str();
    for part in [
        "written",
        "it said: Slowly",
        "edited: content",
        "turned off",
        "turned on",
        "merged with twin",
        "called missed",
        "corrected by fast",
    ] {
        assert_contains(rest, part);
        rest = rest.split_once(part).unwrap().1;
    }
}

#[test]
fn show_names_an_imported_notes_source_and_its_updates() {
    let home = furnished();
    let id = home.column("list --source imported", "id").remove(0);
    home.file(
        "shop/MEMORY.md",
        "## Backups\n- Restores need a signed ticket\n",
    );
    home.run("import MEMORY.md");

    let changes = &home.json(&["show", text_of(&id), "--history"])["changes"];
    assert_contains(&changes[0]["what"], "imported from");
    assert_contains(changes, "updated by an import: content");
}

#[test]
fn into_a_pipe_show_prints_the_note_alone() {
    assert_lacks(Home::with_kiln_note().run("show slow"), "History");
}
