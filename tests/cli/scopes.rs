//! Which notes reach which folders.

use serde_json::json;

use crate::support::*;

const REPOSITORY: &str = "r() { git init -q $1 && git -C $1 commit -qm one --allow-empty; }";

/// A home in which the script has run. In it, `r DIR` makes a repository with one commit.
fn home_after(script: &str) -> Home {
    let home = Home::new();
    home.shell(&format!("set -e; {REPOSITORY}; {script}"))
        .succeeds();
    home
}

fn write_in(home: &Home, folder: &str, id: &str) {
    home.run(&[
        "write",
        id,
        "--keywords",
        "kiln",
        "--id",
        id,
        "--project",
        folder,
    ]);
}

fn hints_in(home: &Home, folder: &str) -> Vec<String> {
    let event = with(prompt(folder, "kiln"), json!({ "cwd": home.at(folder) }));
    let mut ids = home.hints(&event);
    ids.sort();
    ids
}

#[test]
fn a_projects_notes_stop_at_a_separate_repository() {
    let home = home_after("r shop; r shop/tmp/theirs; r work/blog; mkdir work/drafts");
    write_in(&home, "shop", "shop");
    write_in(&home, "work", "work");

    assert_eq!(hints_in(&home, "shop/tmp"), ["shop"]);
    assert_eq!(hints_in(&home, "shop/tmp/theirs"), NONE);
    assert_eq!(hints_in(&home, "work/drafts"), ["work"]);
    assert_eq!(hints_in(&home, "work/blog"), NONE);
}

#[test]
fn a_projects_notes_reach_its_worktrees_and_submodules() {
    let home = home_after(
        "r shop; r lib; cd shop; git worktree add -q ../fix; \
         git -c protocol.file.allow=always submodule add -q ../lib vendor/lib",
    );
    write_in(&home, "shop", "shop");
    write_in(&home, "shop/vendor/lib", "lib");

    assert_eq!(hints_in(&home, "fix"), ["shop"]);
    assert_eq!(hints_in(&home, "shop"), ["shop"]);
    assert_eq!(hints_in(&home, "shop/vendor/lib"), ["lib", "shop"]);
}

#[test]
fn a_home_in_git_does_not_join_its_folders() {
    let home = home_after("r .; mkdir -p acme/docs other");
    write_in(&home, "acme", "acme");

    assert_eq!(hints_in(&home, "acme/docs"), ["acme"]);
    assert_eq!(hints_in(&home, "other"), NONE);
}

#[test]
fn the_home_and_the_folders_above_it_are_no_project() {
    let home = Home::with_kiln_note();
    for folder in [".", "..", "/"] {
        home.fails(
            &["write", "x", "--always", "--project", folder],
            "is no project",
        );
        home.fails(&["edit", "slow", "--project", folder], "is no project");
    }
}

#[test]
fn a_bare_repository_and_the_folder_that_holds_it_are_one_project() {
    let home = home_after(
        "r origin; git clone -q --bare origin store/.bare; cd store; \
         echo 'gitdir: .bare' > .git; git worktree add -q fix",
    );
    write_in(&home, "store", "above");
    write_in(&home, "store/fix", "within");

    assert_eq!(hints_in(&home, "store"), ["above", "within"]);
    assert_eq!(hints_in(&home, "store/fix"), ["above", "within"]);

    let opening = with(
        start("s", "startup"),
        json!({ "cwd": home.at("store/fix") }),
    );
    assert_contains(home.context(&opening), "Project store:");
}

#[test]
fn write_says_where_the_note_applies() {
    let home = home_after("r shop");
    assert_eq!(
        home.run("write a --always --id a"),
        "Saved a\nIt applies in every project\n"
    );

    let expected = format!(
        "Saved b\nIt applies only in {}\n",
        home.at("shop").display()
    );
    assert_eq!(home.run("write b --always --id b --project shop"), expected);
}
