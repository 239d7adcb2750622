//! Keeping notes true: corrections, expiry, anchors and `review`.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::*;

#[test]
fn a_replaced_notes_trigger_gives_its_correction() {
    let home = Home::with_kiln_note();
    home.run("write Quickly --keywords oven --replaces slow --id quick");
    assert_eq!(home.hints(&prompt("s", "kiln")), ["quick"]);
}

#[test]
fn a_correction_cannot_cross_projects() {
    let home = Home::new();
    home.file("shop/.git/HEAD", "");
    home.file("blog/.git/HEAD", "");
    home.run("write Old --keywords kiln --project shop --id shop");
    home.run("write Other --keywords kiln --project blog --id blog");

    home.fails(
        "write New --replaces shop --project blog",
        "cannot replace it",
    );
    home.fails(
        "write New --replaces shop --replaces blog",
        "cannot replace it",
    );
    home.fails("review --supersede shop blog", "cannot replace it");
    assert_contains(home.run("write New --replaces shop"), "only in");
}

#[test]
fn a_corrected_guard_refuses_with_the_new_text_until_it_is_forgotten() {
    let home = Home::new();
    let reply =
        |session| home.reply("claude", &bash(session, "git push"))["hookSpecificOutput"].take();
    home.run("write Old --guard --command 'git push' --id guard");

    let warnings = home.warnings("write Newer --keywords oven --replaces guard --id second");
    assert_contains(warnings, "guard still guards");
    assert_contains(&reply("a")["permissionDecisionReason"], "Newer");

    home.run("write Newest --keywords stove --id third");
    home.run("review --supersede second third");
    assert_contains(&reply("b")["permissionDecisionReason"], "Newest");

    home.run("forget guard");
    assert_eq!(reply("c"), json!(null));
}

#[test]
fn a_return_to_an_earlier_wording_is_given_once() {
    let corrections = [
        "write Quickly --replaces slow --id quick",
        "write Slowly --replaces quick",
    ];
    let edits = ["edit slow --text Quickly", "edit slow --text Slowly"];
    for [away, back] in [corrections, edits] {
        let home = Home::with_kiln_note();
        let context = || home.context(&prompt("s", "kiln"));
        assert_contains(context(), "Slowly");

        home.run(away);
        assert_contains(context(), "Quickly");

        home.run(back);
        assert_contains(context(), "Slowly");
        assert_eq!(context(), "");
    }
}

#[test]
fn only_a_note_that_exists_can_be_replaced() {
    Home::new().fails("write x --replaces absent", "no note has the id");
}

#[test]
fn an_expired_note_is_silent_until_it_is_confirmed() {
    let home = Home::new();
    home.run("write Past --keywords kiln --expires 2020-01-01 --id past");
    home.run("write Present --keywords kiln --expires 2w --id present");
    assert_eq!(home.hints(&prompt("a", "kiln")), ["present"]);
    assert_eq!(home.column("review", "kind"), ["stale"]);

    home.run("review --confirm past");
    assert_contains(home.context(&prompt("b", "kiln")), "Past");
    assert_eq!(home.json("review"), json!([]));
}

#[test]
fn a_note_whose_anchor_has_changed_says_so_until_it_is_confirmed() {
    let home = Home::new();
    let anchor = home.file("limits.toml", "a");
    home.run(&[
        "write",
        "Anchored",
        "--keywords",
        "kiln",
        "--anchor",
        &anchor,
        "--id",
        "a",
    ]);
    let context = home.context(&prompt("a", "kiln"));
    assert_contains(&context, "Anchored");
    assert_lacks(&context, "Doubtful");

    home.file("limits.toml", "b");
    assert_contains(
        home.context(&prompt("b", "kiln")),
        "limits.toml has changed",
    );
    assert_eq!(home.column("review", "kind"), ["stale"]);

    home.run("review --confirm a");
    assert_lacks(home.context(&prompt("c", "kiln")), "Doubtful");
    assert_eq!(home.json("review"), json!([]));
}

#[test]
fn a_bad_expiry_or_anchor_is_refused() {
    let home = Home::new();
    home.fails("write x --always --expires soon", "--expires takes");
    home.fails("write x --always --anchor absent", "cannot anchor");
}

#[test]
fn review_finds_the_old_the_unused_and_the_noisy() {
    let home = Home::new();
    let note = |word: &str, days: i64| {
        let created = Timestamp::now() - SignedDuration::from_hours(24 * days);
        json!({ "content": word, "keywords": [word], "created": created })
    };
    let notes = [
        note("old", 200),
        note("unused", 30),
        note("kiln", 30),
        note("young", 1),
    ];
    home.file("a.jsonl", jsonl(notes));
    home.run("import a.jsonl");

    for session in 0..10 {
        assert_eq!(home.hints(&prompt(&session.to_string(), "kiln")).len(), 1);
    }
    assert_eq!(
        home.column("review", "kind"),
        ["stale", "noisy", "never-fired"]
    );
}
