//! What `init` finds to start from.

use crate::support::*;

const INIT: &str = "init --small --agent claude";

/// A repository with rules, a memory folder and a past conversation, in a folder with an odd name.
fn lived_in() -> Home {
    let mut home = Home::new();
    home.file("my 'shop'/.git/HEAD", "");
    home.file("my 'shop'/CLAUDE.md", "## Firing\n- Open the kiln slowly\n");
    home.file(
        ".claude/CLAUDE.md",
        "## Spelling\n- Write British English\n",
    );
    home.cwd = home.at("my 'shop'");

    let slug = home
        .cwd
        .to_str()
        .unwrap()
        .replace(|letter: char| !letter.is_alphanumeric(), "-");
    home.file(
        &format!(".claude/projects/{slug}/memory/MEMORY.md"),
        "## Glaze\n- Stir it first\n",
    );
    home.file(
        &format!(".claude/projects/{slug}/a.jsonl"),
        jsonl([home.here(user_record("hello"))]),
    );
    home
}

#[test]
fn without_a_terminal_init_saves_nothing_and_prints_commands_that_work() {
    let home = lived_in();
    let printed = home.run(INIT);
    assert_contains(&printed, "1 note in CLAUDE.md");
    assert_contains(
        &printed,
        "1 past conversation in this project\n    oncue learn\n",
    );
    assert_eq!(home.texts().len(), 0);

    for line in printed.lines() {
        if let Some(path) = line.strip_prefix("    oncue import ") {
            home.shell(&format!("\"$0\" import {path}")).succeeds();
        }
    }
    assert_eq!(home.texts().len(), 3);
    assert_lacks(home.run(INIT), "oncue import");
}

#[test]
fn at_a_terminal_init_brings_in_only_what_the_user_agrees_to() {
    let home = lived_in();
    let shown = home.at_terminal(INIT, "y\nn\n\nn\n");

    assert_contains(shown, "To do so later: oncue learn");
    assert_eq!(home.texts().len(), 2);
    assert_lacks(home.run("list"), "Stir it first");
}

#[test]
fn a_dry_run_asks_nothing() {
    let home = lived_in();
    assert_lacks(home.at_terminal(format!("{INIT} --dry-run"), ""), "[Y/n]");
    assert_eq!(home.texts().len(), 0);
}

#[test]
fn outside_a_project_init_searches_no_folder_and_offers_every_conversation() {
    let mut home = lived_in();
    home.cwd = home.root.clone();

    let printed = home.run(INIT);
    assert_eq!(printed.matches("oncue import").count(), 1, "{printed}");
    assert_contains(printed, "oncue learn --all");
}
