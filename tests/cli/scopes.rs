//! Which notes reach which folders.

use serde_json::json;

use crate::support::*;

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

#[test]
fn a_projects_notes_stop_at_a_separate_repository() {
    let home = Home::after("r shop; r shop/tmp/theirs; r work/blog; mkdir work/drafts");
    write_in(&home, "shop", "shop");
    write_in(&home, "work", "work");

    assert_eq!(home.hints_in("shop/tmp"), ["shop"]);
    assert_eq!(home.hints_in("shop/tmp/theirs"), NONE);
    assert_eq!(home.hints_in("work/drafts"), ["work"]);
    assert_eq!(home.hints_in("work/blog"), NONE);
}

#[test]
fn a_projects_notes_reach_its_worktrees_and_submodules() {
    let home = Home::after(
        "r shop; r lib; cd shop; git worktree add -q ../fix; \
         git -c protocol.file.allow=always submodule add -q ../lib vendor/lib",
    );
    write_in(&home, "shop", "shop");
    write_in(&home, "shop/vendor/lib", "lib");

    assert_eq!(home.hints_in("fix"), ["shop"]);
    assert_eq!(home.hints_in("shop"), ["shop"]);
    assert_eq!(home.hints_in("shop/vendor/lib"), ["lib", "shop"]);
}

#[test]
fn a_home_in_git_does_not_join_its_folders() {
    let home = Home::after("r .; mkdir -p acme/docs other");
    write_in(&home, "acme", "acme");

    assert_eq!(home.hints_in("acme/docs"), ["acme"]);
    assert_eq!(home.hints_in("other"), NONE);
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
    let home = Home::after(
        "r origin; git clone -q --bare origin store/.bare; cd store; \
         echo 'gitdir: .bare' > .git; git worktree add -q fix",
    );
    write_in(&home, "store", "above");
    write_in(&home, "store/fix", "within");

    assert_eq!(home.hints_in("store"), ["above", "within"]);
    assert_eq!(home.hints_in("store/fix"), ["above", "within"]);

    let opening = with(
        start("s", "startup"),
        json!({ "cwd": home.at("store/fix") }),
    );
    assert_contains(home.context(&opening), "Project store:");
}

#[test]
fn write_says_where_the_note_applies() {
    let home = Home::after("r shop");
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
