//! One export, and one import on a machine where the paths differ.

use serde_json::json;

use crate::support::*;

/// Runs a script on each of two machines. The second has the first's `usb` folder, and nothing else
/// of it is left.
#[track_caller]
fn after_moving(there: &str, here: &str) -> Home {
    let old = Home::after(&format!("mkdir usb; {there}"));
    let home = Home::after(&format!("cp -r {} usb", old.at("usb").display()));
    drop(old);
    home.script(here);
    home
}

#[test]
fn notes_find_their_repository_whether_it_is_cloned_before_the_import_or_after() {
    for export in ["export", "export --all"] {
        let home = after_moving(
            &format!(
                "r shop; url shop acme/shop; note shop; r blog; url blog acme/blog; note blog
                 o . {export} usb/all"
            ),
            "r work/a; url work/a acme/shop; o work/a import ../../usb/all
             r work/b; url work/b acme/blog",
        );
        assert_eq!(home.hints_in("work/a"), ["shop"]);
        assert_eq!(home.hints_in("work/b"), ["blog"]);
        assert_lacks(home.run("list --json"), "oncue_repository");
    }
}

#[test]
fn notes_find_a_repository_that_came_on_a_stick() {
    let home = after_moving(
        "r shop; note shop; git -C shop bundle create -q ../usb/shop --all
         r blog; note blog; cp -r blog usb/blog; o . export --all usb/all",
        "clone usb/shop a; cp -r usb/blog b; o a write Other --keywords oven; o . import usb/all",
    );
    assert_eq!(home.hints_in("a"), ["shop"]);
    assert_eq!(home.hints_in("b"), ["blog"]);
}

#[test]
fn notes_wait_while_another_repository_has_their_path() {
    let home = after_moving(
        "r shop; url shop acme/shop; note shop; o . export --all usb/all",
        "r shop; url shop other/shop; o . import usb/all",
    );
    assert_eq!(home.hints_in("shop"), NONE);
    assert_contains(home.run("status"), "oncue adopt");

    home.script("r a; url a acme/shop");
    assert_eq!(home.hints_in("a"), ["shop"]);
}

#[test]
fn a_plain_folder_is_found_in_the_new_home() {
    let home = after_moving(
        "mkdir -p work/plain; note work/plain; o . export --all usb/all",
        "mkdir -p work/plain; o . import usb/all",
    );
    assert_eq!(home.hints_in("work/plain"), ["plain"]);
}

#[test]
fn imports_are_followed_on_the_new_machine_and_lose_nothing_that_it_lacks() {
    let home = after_moving(
        "r shop; url shop acme/shop; echo 'Use npm' >shop/AGENTS.md; echo Mine >shop/CLAUDE.local.md
         mkdir .claude; echo 'Be brief' >.claude/CLAUDE.md
         o shop import .; o . import .claude; o . export --all usb/all",
        "o . import usb/all; mkdir .claude; echo 'Speak French' >.claude/CLAUDE.md
         r a; url a acme/shop; echo 'Use pnpm' >a/AGENTS.md",
    );
    home.start_in("a");
    assert_eq!(
        home.sorted_texts(),
        ["Be brief", "Mine", "Speak French", "Use pnpm"]
    );
}

#[test]
fn a_file_that_both_machines_imported_gives_its_notes_once() {
    let shop = "r a; url a acme/shop; echo 'Use npm' >a/AGENTS.md; o a import .";
    let home = after_moving(
        &format!("{shop}; o . export --all usb/all"),
        &format!("{shop}; o . import usb/all"),
    );
    home.start_in("a");
    assert_eq!(home.sorted_texts(), ["Use npm"]);
}

#[test]
fn importing_the_export_again_undoes_no_later_edit() {
    let home = after_moving(
        "r shop; url shop acme/shop; note shop; o . export --all usb/all",
        "o . import usb/all; r a; url a acme/shop; o a edit shop --text New; o . import usb/all",
    );
    assert_eq!(home.sorted_texts(), ["New"]);
}

#[test]
fn trust_moves_with_the_notes() {
    let mut home = after_moving(
        "r shop; url shop acme/shop; o shop write No --command 'git push' --guard --team
         cp -r shop/.oncue usb; o . export --all usb/all",
        "r a; url a acme/shop; cp -r usb/.oncue a; o . import usb/all",
    );
    assert!(home.refuses_in("a", "git push"));

    home.cwd = home.at("a");
    assert_eq!(home.json("trust"), json!([]));
}

#[test]
fn a_chosen_project_does_not_get_the_notes_of_several() {
    let home = after_moving(
        "r shop; note shop; r blog; note blog; o . export usb/all",
        "r a; o a import ../usb/all --project",
    );
    assert_eq!(home.hints_in("a"), NONE);
}
