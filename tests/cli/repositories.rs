//! A project's notes follow its repository, and reach no other.

use std::fs;

use serde_json::json;

use crate::support::*;

/// Makes `shop` with a note, and runs the script. The note must then reach `yes`, and not `no`,
/// both before and after the stored notes have followed.
#[track_caller]
fn check(script: &str, yes: &[&str], no: &[&str]) {
    let home = Home::after(&format!("r shop; {script}"));
    for _ in 0..2 {
        for folder in yes {
            assert_eq!(home.hints_in(folder), ["shop"], "{folder} after: {script}");
        }
        for folder in no {
            assert_eq!(home.hints_in(folder), NONE, "{folder} after: {script}");
        }
        home.run("list");
    }
}

#[test]
fn notes_follow_a_move() {
    check("note shop; mv shop store", &["store"], &[]);
    check("note shop; cp -r shop usb; rm -rf shop", &["usb"], &[]);
    check(
        "rm -rf shop; git init -q shop; note shop; mv shop store; git init -q other",
        &["store"],
        &["other"],
    );
}

#[test]
fn notes_reach_each_clone_of_a_remote_however_it_is_spelled() {
    check(
        "url shop acme/shop; note shop; clone --depth 1 file://$PWD/shop shallow
         git -C shallow remote set-url origin https://example.com/Acme/shop
         git -C shallow worktree add -q ../fix",
        &["shallow", "fix", "shop"],
        &[],
    );
}

#[test]
fn notes_reach_a_clone_of_a_folder_or_of_a_bundle() {
    check("note shop; clone shop a; clone a b", &["a", "b"], &[]);
    check("note shop; clone shop a; mv shop b", &["a", "b"], &[]);
    check(
        "note shop; git -C shop bundle create -q ../usb.bundle --all; clone usb.bundle a; c a",
        &["a"],
        &[],
    );
    check(
        "clone --bare shop server.git; git -C shop remote add origin ../server.git; note shop
         clone server.git a",
        &["a"],
        &[],
    );
}

#[test]
fn notes_stay_when_a_remote_is_added_renamed_or_changed() {
    let second = "clone shop a; url a acme/shop";
    check(
        &format!("note shop; url shop acme/shop; {second}"),
        &["a", "shop"],
        &[],
    );
    check(
        &format!("url shop acme/old; note shop; {second}; url shop acme/shop"),
        &["a", "shop"],
        &[],
    );
    check(
        &format!(
            "url shop acme/shop; note shop; {second}; git -C shop remote rename origin hub
             git -C shop remote add lib git@example.com:acme/lib"
        ),
        &["a", "shop"],
        &[],
    );
}

#[test]
fn notes_do_not_reach_a_fork_or_another_project_from_the_same_template() {
    check(
        "url shop acme/shop; note shop; clone shop fork; url fork dev/shop
         git -C fork remote add upstream git@example.com:acme/shop",
        &["shop"],
        &["fork"],
    );
    check("note shop; cp -r shop copy", &["shop"], &["copy"]);
    check(
        "mv shop template; cp -r template shop; cp -r template blog; c shop; note shop
         git -C blog bundle create -q ../usb.bundle --all; clone usb.bundle a; rm -rf shop",
        &[],
        &["blog", "a", "template"],
    );
    check(
        "url shop acme/shop; note shop; r app; git -C app remote add lib git@example.com:acme/shop",
        &["shop"],
        &["app"],
    );
}

#[test]
fn clones_that_part_ways_each_keep_the_notes_that_were_written_in_them() {
    let home = Home::after("r template; clone template a; clone template b; note a; note b");
    assert_eq!(home.hints_in("a"), ["a", "b"]);

    home.script("url b acme/b");
    assert_eq!(home.hints_in("a"), ["a"]);
    assert_eq!(home.hints_in("b"), ["b"]);
}

#[test]
fn notes_do_not_reach_another_repository_at_their_path() {
    check("note shop; rm -rf shop; git init -q shop", &[], &["shop"]);
    check("note shop; mv shop a; mkdir shop", &["a"], &["shop"]);
    check(
        "note shop; r a; mv shop b; mv a shop; mv b a",
        &["a"],
        &["shop"],
    );
    check(
        "url shop acme/shop; note shop; rm -rf shop; r shop; url shop acme/shop",
        &["shop"],
        &[],
    );
}

#[test]
fn two_repositories_that_have_had_one_path_keep_their_notes_and_imports_apart() {
    let import =
        "mkdir shop/rules; printf -- '---\\ntriggers: kiln\\n---\\nVent it' >shop/rules/a.md
                  o shop import .";
    let home = Home::after(&format!(
        "r shop; note shop; {import}; mv shop old; r other; mv other shop; {import}"
    ));
    assert_eq!(home.hints_in("shop").len(), 1);
    assert_eq!(home.hints_in("old").len(), 2);
}

#[test]
fn a_guard_holds_for_a_call_that_reaches_into_a_second_clone() {
    let home = Home::after(
        "r shop; r blog; clone shop a; o shop write No --command 'git push' --guard --project",
    );
    assert!(home.refuses_in("blog", "cd ../a && git push"));

    home.script("mv shop old; r other; mv other shop");
    assert!(!home.refuses_in("blog", "cd ../shop && git push"));
}

#[test]
fn a_credential_in_a_remote_is_not_stored() {
    let home = Home::after(
        "r shop; git -C shop remote add origin https://dev:hunter2@example.com/shop?key=hunter2
         note shop; o . export --all home/export.jsonl",
    );
    home.assert_stores_nowhere("hunter2");
}

#[test]
fn a_moved_note_keeps_its_anchor_and_its_mute_and_gets_its_new_project() {
    let home = Home::after(
        "r shop; echo a >shop/schema; note shop; o shop edit shop --anchor schema
         o shop write Quiet --keywords kiln --id quiet --project; o . mute quiet
         o shop write Gone --keywords kiln --id gone --project; o . forget gone; mv shop store",
    );
    let event = with(prompt("a", "kiln"), json!({ "cwd": home.at("store") }));
    assert_lacks(home.context(&event), "Doubtful");

    home.run("restore gone");
    assert_eq!(home.json("show shop")["project"], json!(home.at("store")));
    assert_eq!(home.hints_in("store"), ["gone", "shop"]);
}

#[test]
fn a_clone_can_correct_and_merge_the_notes_of_another() {
    let home = Home::after("r shop; note shop; clone shop a; note a");
    home.script("o a review --merge a shop; o shop write New --replaces a --id new --project");
    assert_eq!(home.hints_in("a"), ["new"]);
}

#[test]
fn an_import_is_followed_at_its_new_place() {
    let home = Home::after("r shop; echo 'Use npm' >shop/AGENTS.md; o shop import .");
    let id = home.column("list", "id");

    home.script("mv shop store; echo 'Use pnpm' >store/AGENTS.md");
    home.start_in("store");
    assert_eq!(home.sorted_texts(), ["Use pnpm"]);
    assert_eq!(home.column("list", "id"), id);

    home.script("mv store shop; rm shop/AGENTS.md");
    home.start_in("shop");
    assert_eq!(home.sorted_texts(), NONE);
}

#[test]
fn an_import_is_followed_in_the_clone_in_use_which_need_not_have_every_file() {
    let home = Home::after(
        "r shop; echo 'Use npm' >shop/AGENTS.md; git -C shop add .; c shop
         echo Mine >shop/CLAUDE.local.md; o shop import .
         clone shop a; echo 'Use pnpm' >a/AGENTS.md",
    );
    home.start_in("a");
    assert_eq!(home.sorted_texts(), ["Mine", "Use pnpm"]);

    home.script("rm a/AGENTS.md");
    home.start_in("a");
    assert_eq!(home.sorted_texts(), ["Mine"]);

    home.start_in("shop");
    assert_eq!(home.sorted_texts(), ["Mine", "Use npm"]);

    home.script("rm -rf shop; echo 'Use bun' >a/AGENTS.md");
    home.start_in("a");
    assert_eq!(home.sorted_texts(), ["Mine", "Use bun"]);
}

#[test]
fn a_rule_is_not_hinted_in_a_worktree_that_has_another_version_of_it() {
    let home = Home::after(
        "r shop; mkdir shop/rules; printf -- '---\\ntriggers: kiln\\n---\\nVent it' >shop/rules/a.md
         git -C shop add .; c shop; o shop import .; git -C shop worktree add -q ../fix",
    );
    assert_eq!(home.hints_in("fix").len(), 1);

    home.file("fix/rules/a.md", "---\ntriggers: kiln\n---\nSeal it");
    assert_eq!(home.hints_in("fix"), NONE);
}

#[test]
fn status_names_a_project_that_is_gone_and_adopt_moves_its_notes() {
    let home = Home::after("mkdir plain; note plain; r shop; note shop; mv plain moved");
    let remedy = format!("oncue adopt {}", home.at("plain").display());
    assert_contains(home.run("status"), &remedy);

    home.script("o moved adopt ../plain");
    assert_eq!(home.hints_in("moved"), ["plain"]);
    assert_eq!(home.json("status")["gone_projects"], json!([]));
}

#[test]
fn a_note_that_is_moved_by_hand_from_a_gone_project_keeps_its_anchor() {
    let home = Home::after(
        "mkdir plain; echo a >plain/schema; note plain; o plain edit plain --anchor schema
         mv plain moved; o moved edit plain --project",
    );
    assert_eq!(home.json("show plain")["anchor"], "schema");
}

#[test]
fn a_clone_whose_origin_was_replaced_unseen_does_not_join_the_newcomer() {
    check(
        "note shop; r blog; clone blog a; mv blog b; mv shop blog",
        &["blog"],
        &["a", "b"],
    );
}

#[test]
fn adopt_takes_no_notes_from_a_project_that_is_there() {
    let mut home = Home::after("r shop; note shop; r blog");
    home.cwd = home.at("blog");
    home.fails("adopt ../shop", "is not gone");
    home.fails("adopt ../shpo", "no note belongs to");
}

#[test]
fn a_released_home_follows_its_repository_after_any_first_event() {
    let mut home = Home::new().holding_every_kind();
    let in_project = |home: &Home, folder: &str| {
        let projects = home.column("list", "project");
        let project = json!(home.at(folder));
        projects.iter().filter(|own| **own == project).count()
    };

    home.hints_in("other");
    fs::rename(home.at("shop"), home.at("store")).unwrap();
    home.cwd = home.at("store");
    assert_eq!(in_project(&home, "shop"), 0);
    assert!(in_project(&home, "store") > 0);
    assert_eq!(home.json("status")["changed_sources"], json!([]));
}

#[test]
fn a_broken_list_of_repositories_is_made_again() {
    let home = Home::after("r shop; note shop; echo broken >home/repositories.json; clone shop a");
    assert_eq!(home.hints_in("a"), ["shop"]);
}

#[test]
fn many_projects_are_all_recorded_in_the_end() {
    let home = Home::after(
        "for n in $(seq 12); do git init -q p$n; note p$n; done; rm home/repositories.json",
    );
    home.start_in("p1");

    for number in 1..=12 {
        let name = format!("p{number}");
        fs::rename(home.at(&name), home.at(&format!("moved-{name}"))).unwrap();
    }
    for number in 1..=12 {
        assert_eq!(
            home.hints_in(&format!("moved-p{number}")),
            [format!("p{number}")]
        );
    }
}

#[test]
fn an_import_in_another_checkout_continues_the_first() {
    for checkout in ["clone shop a", "git -C shop worktree add -q ../a"] {
        let home = Home::after(&format!(
            "r shop; echo 'Use npm' >shop/AGENTS.md; echo 'Use tabs' >shop/GEMINI.md
             git -C shop add .; c shop; o shop import .; {checkout}"
        ));
        let texts = home.texts();
        let (tabs, _) = texts
            .iter()
            .find(|(_, text)| text.contains("tabs"))
            .unwrap();
        home.run(format!("forget {tabs}").as_str());
        home.start_in("shop");

        home.script("echo 'Use pnpm' >a/AGENTS.md; o a import .");
        assert_eq!(home.sorted_texts(), ["Use pnpm"]);

        home.start_in("shop");
        assert_eq!(home.sorted_texts(), ["Use npm"]);

        home.script("o a forget --source AGENTS.md");
        assert_eq!(home.sorted_texts(), NONE);
    }
}
