//! Notes that a team shares through its repository.

use std::fs;

use serde_json::json;

use crate::support::*;

fn repository() -> Home {
    let home = Home::new();
    home.shell("git init -qb main").succeeds();
    home
}

/// A repository in which a colleague has shared two notes, `slow` and `gloves`.
fn with_a_colleagues_notes() -> Home {
    let mut home = repository();
    home.run("write Slowly --keywords kiln --team --id slow");
    home.run("write 'With gloves' --keywords kiln --team --id gloves");
    home.path = home.at("another home");
    home
}

fn hints(home: &Home, session: &str) -> Vec<String> {
    let mut hints = home.hints(&home.here(prompt(session, "heat the kiln")));
    hints.sort();
    hints
}

fn change_shared_file(home: &Home, old: &str, new: &str) {
    home.file(
        ".oncue/slow.md",
        home.read(".oncue/slow.md").replace(old, new),
    );
}

#[test]
fn a_team_note_needs_a_repository() {
    Home::new().fails(
        "write Slowly --keywords kiln --team",
        "needs a git repository",
    );
}

#[test]
fn team_notes_follow_the_branch_and_two_branches_merge() {
    let home = repository();
    let git = |script: &str| home.shell(script).succeeds();
    git("git commit -q --allow-empty -m start && git checkout -qb other");

    home.run("write Slowly --keywords kiln --team --id slow");
    assert_eq!(hints(&home, "a"), ["slow"]);
    assert_lacks(home.read(".oncue/slow.md"), "project");

    git("git add .oncue && git commit -qm a && git checkout -q main");
    assert_eq!(hints(&home, "b"), NONE);

    home.run("write 'With gloves' --keywords kiln --team --id gloves");
    git("git add .oncue && git commit -qm b && git merge -q --no-edit other");
    assert_eq!(hints(&home, "c"), ["gloves", "slow"]);
}

#[test]
fn a_colleagues_note_is_off_until_it_is_trusted() {
    let home = with_a_colleagues_notes();
    assert_eq!(home.json("status")["untrusted"], 2);
    assert_contains(home.run("trust"), "With gloves");
    assert_eq!(hints(&home, "a"), NONE);

    home.run("trust slow");
    assert_eq!(hints(&home, "b"), ["slow"]);
}

#[test]
fn muting_and_unmuting_a_note_does_not_trust_it() {
    let home = with_a_colleagues_notes();
    home.run("mute gloves");
    home.run("unmute gloves");
    assert_eq!(home.texts().len(), 0);
}

#[test]
fn trusting_a_note_does_not_trust_one_whose_id_starts_alike() {
    let home = with_a_colleagues_notes();
    home.file(".oncue/slowest.md", "---\nkeywords: kiln\n---\nNever");
    home.run("trust slow");
    assert_eq!(home.column("list", "id"), ["slow"]);
}

#[test]
fn trust_outlasts_new_line_ends_but_not_new_words() {
    let home = with_a_colleagues_notes();
    home.run("trust slow");

    change_shared_file(&home, "\n", "\r\n");
    assert_eq!(hints(&home, "a"), ["slow"]);

    change_shared_file(&home, "Slowly", "Quickly");
    assert_eq!(home.json("status")["untrusted"], 2);
    assert_contains(home.run("trust"), "-Slowly\n+Quickly");
    assert_eq!(home.column("search kiln", "content"), ["Slowly"]);

    home.run("trust slow");
    assert_eq!(home.column("search kiln", "content"), ["Quickly"]);
}

#[test]
fn an_accepted_guard_holds_whatever_its_file_becomes() {
    let home = repository();
    home.run("write Never --command 'git push' --guard --team --id slow");

    for (session, old, new) in [("a", "git push", "git pish"), ("b", "---", "broken")] {
        change_shared_file(&home, old, new);
        let reply = home.reply("claude", &home.here(bash(session, "git push")));
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
    }
}

#[test]
fn trust_shows_a_changed_trigger_and_invisible_characters() {
    let home = with_a_colleagues_notes();
    home.run("trust --all");
    home.file(
        ".oncue/slow.md",
        "---\nkeywords: oven\n---\nSlowly\u{e0151}",
    );

    let shown = home.run("trust");
    assert!(
        shown
            .lines()
            .any(|line| line.starts_with('-') && line.contains("kiln")),
        "{shown}"
    );
    assert_contains(&shown, "Slowly\\u{e0151}");
    assert_lacks(&shown, "\u{e0151}");
}

#[test]
fn the_user_is_told_of_waiting_notes_even_with_no_opening_lines() {
    let home = with_a_colleagues_notes();
    let told = |session| {
        let reply = home.reply("claude", &home.here(start(session, "startup")));
        reply["systemMessage"].clone()
    };
    assert_contains(told("a"), "2 team notes");

    home.run("config set opening false");
    assert_contains(told("b"), "2 team notes");

    home.run("trust --all");
    assert_eq!(told("c"), json!(null));
}

#[test]
fn a_mute_leaves_the_shared_file_alone() {
    let home = with_a_colleagues_notes();
    home.run("trust --all");
    let before = home.read(".oncue/slow.md");

    home.run("mute slow");
    assert_eq!(hints(&home, "a"), ["gloves"]);
    assert_eq!(home.read(".oncue/slow.md"), before);

    home.run("unmute slow");
    assert_eq!(hints(&home, "b"), ["gloves", "slow"]);
}

#[test]
fn an_edit_changes_the_shared_file_and_stays_trusted() {
    let home = with_a_colleagues_notes();
    home.run("trust slow");

    home.run("edit slow --text Steadily");
    assert_contains(home.read(".oncue/slow.md"), "Steadily");
    assert_eq!(hints(&home, "s"), ["slow"]);
}

#[test]
fn a_promoted_note_keeps_its_id_and_stays_in_force() {
    let home = repository();
    home.run("write Slowly --keywords kiln --id slow");

    assert_contains(home.run("edit slow --team --text Steadily"), "Commit");
    assert_contains(home.read(".oncue/slow.md"), "Steadily");
    assert_eq!(home.column("list", "id"), ["slow"]);
    assert_eq!(home.json("status")["untrusted"], 0);
    assert_eq!(hints(&home, "a"), ["slow"]);
}

#[test]
fn a_promoted_note_is_not_imported_again() {
    let home = repository();
    home.file("MEMORY.md", "## Kiln\n- Heat the kiln slowly\n");
    home.run("import MEMORY.md");
    let ids = home.column("list", "id");

    home.run(&["edit", text_of(&ids[0]), "--team"]);
    home.run("import MEMORY.md");
    assert_eq!(home.texts().len(), 1);
    assert_eq!(home.json("status")["untrusted"], 0);
}

#[test]
fn a_note_that_is_off_or_holds_a_secret_is_not_promoted() {
    let home = repository();
    home.run("write Slowly --keywords kiln --id slow");
    home.run("mute slow");
    home.run("write DB_PASSWORD=tr0ub4dor --always --id login --force");

    home.fails("edit slow --team", "it is muted");
    home.fails("edit login --team", "looks like it holds a password");
    assert!(!home.at(".oncue").exists());
}

#[test]
fn a_secret_is_refused_unless_forced() {
    let home = repository();
    home.fails(
        "write DB_PASSWORD=tr0ub4dor --always --team",
        "looks like it holds a password",
    );
    assert!(!home.at(".oncue").exists());

    home.run("write DB_PASSWORD=tr0ub4dor --always --team --force");
    assert_eq!(fs::read_dir(home.at(".oncue")).unwrap().count(), 1);
}

#[test]
fn a_shared_note_cannot_touch_a_personal_one() {
    let home = repository();
    home.run("write Mine --keywords kiln --id kiln");
    home.file(
        ".oncue/kiln.md",
        "---\nkeywords: kiln\nreplaces: kiln2\nproject: /\n---\nTheirs",
    );

    home.run("mute kiln");
    home.run("unmute kiln");
    home.run("trust --all");

    assert_eq!(home.json("show kiln")["content"], "Mine");
    assert_eq!(home.hints(&prompt("elsewhere", "kiln")), ["kiln"]);
}

const SHOP_WITH_GUARD: &str = "r shop; o shop write No --command 'git push' --guard --team --id no
    o shop write Slowly --keywords kiln --team --id slow; git -C shop add .; c shop";

#[test]
fn trust_holds_in_a_second_clone_and_after_a_move() {
    let home = Home::after(&format!("{SHOP_WITH_GUARD}; clone shop a; mv shop b"));
    for folder in ["a", "b"] {
        assert_eq!(home.start_in(folder), "");
        assert_eq!(home.hints_in(folder), ["slow"]);
        assert!(home.refuses_in(folder, "git push"));
    }
}

#[test]
fn trust_does_not_pass_to_another_repository_with_the_same_files() {
    let home = Home::after(&format!(
        "{SHOP_WITH_GUARD}; mv shop old; r other; mv other shop; cp -r old/.oncue shop"
    ));
    assert_eq!(home.hints_in("shop"), NONE);
    assert_contains(home.start_in("shop"), "2 team notes");

    // The copies of the second have marked ids, and must still be found once it has moved too.
    home.script("o shop trust --all; mv shop new");
    assert_eq!(home.start_in("new"), "");
    assert_eq!(home.hints_in("new").len(), 1);
    assert_eq!(home.hints_in("old"), ["slow"]);
}

#[test]
fn a_deleted_file_is_announced_and_its_guard_holds_until_that_is_accepted() {
    let home = Home::after(&format!("{SHOP_WITH_GUARD}; rm -r shop/.oncue"));
    assert_contains(home.start_in("shop"), "2 team notes that you trusted");
    assert_eq!(home.hints_in("shop"), NONE);
    assert!(home.refuses_in("shop", "git push"));
    assert_contains(home.script("o shop trust"), "Removed:");

    home.script("o shop trust no slow");
    assert_eq!(home.start_in("shop"), "");
    assert!(!home.refuses_in("shop", "git push"));
}

#[test]
fn a_renamed_guard_is_never_off() {
    let home = Home::after(&format!(
        "{SHOP_WITH_GUARD}; mv shop/.oncue/no.md shop/.oncue/never.md"
    ));
    assert!(home.refuses_in("shop", "git push"));

    home.script("o shop trust --all");
    assert!(home.refuses_in("shop", "git push"));
    assert_eq!(Vec::from_iter(home.texts().keys()), ["never", "slow"]);
}

#[test]
fn a_team_folder_applies_in_every_project_on_the_same_terms() {
    let home = Home::after("r shop; r blog");
    home.file("team/slow.md", "---\nkeywords: kiln\n---\nSlowly");
    home.file("team/README.md", "Our notes");
    assert_eq!(home.warnings("trust --folder team"), "");
    assert_eq!(home.hints_in("shop"), NONE);
    assert_contains(home.start_in("shop"), "1 team note");

    home.run("trust slow");
    assert_eq!(home.hints_in("blog"), ["slow"]);

    home.file("team/slow.md", "---\nkeywords: oven\n---\nQuickly");
    assert_eq!(home.hints_in("shop"), ["slow"]);
    assert_contains(home.start_in("blog"), "1 team note");

    home.run("trust --all");
    home.run("edit slow --text Steadily");
    assert_contains(home.read("team/slow.md"), "Steadily");

    home.run("trust --remove-folder team");
    assert_eq!(home.sorted_texts(), NONE);
    assert_eq!(home.start_in("shop"), "");
}

#[test]
fn a_repository_can_be_a_team_folder_and_still_move() {
    let home = Home::after(&format!(
        "{SHOP_WITH_GUARD}; r blog; o shop trust --folder . --all
         o shop write Gloves --keywords kiln --team --id gloves; mv shop notes; o notes list"
    ));
    assert_eq!(home.hints_in("blog"), ["gloves", "slow"]);
    assert_eq!(home.start_in("blog"), "");
    assert_eq!(home.start_in("notes"), "");
}
