//! Corrections, priorities and conflicts among notes that have conditions.

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn a_match_on_a_replaced_note_gives_the_latest_correction_and_never_the_old_text() {
    let home = home_with_commit_note();
    home.run("write 'Second wording' --replaces commit --when 'choosing a font' --id second");
    home.run("write 'Third wording' --replaces second --id third");

    let context = home.context(&commit_event("s"));
    assert_contains(&context, "Correction of an earlier note: Third wording");
    assert_eq!(context.lines().count(), 2, "{context}");

    assert_eq!(home.hints(&commit_event("s")), NONE);
    assert_eq!(home.column(&["search", COMMIT_NOTE], "id"), ["third"]);
}

#[test]
fn priority_decides_among_hints_that_compete() {
    let home = home_with_models();
    for n in 0..6 {
        home.write(
            &n.to_string(),
            &format!("Commit trivia {n}"),
            "about to commit",
        );
    }
    home.run("write 'Never leak a key' --when 'making a git commit' --priority high --id key");

    assert_eq!(home.hints(&commit_event("s"))[0], "key");
}

#[test]
fn write_points_out_conflicts_and_review_settles_them_only_when_told() {
    let home = home_with_models();
    let write = |id, text, when| home.warnings(&["write", text, "--when", when, "--id", id]);
    assert_eq!(
        write("npm", "Install packages with npm", "installing packages"),
        ""
    );
    assert_eq!(
        write("sign", "Every commit must be signed", "about to commit"),
        ""
    );

    // A daemon that is still loading might miss the deadline of `write`.
    home.run("daemon start --wait");
    let pnpm = "We no longer use npm, install packages with pnpm";
    assert_contains(
        write("pnpm", pnpm, "adding a package"),
        "may contradict npm",
    );
    let twin = "All commits have to be signed";
    assert_contains(write("twin", twin, "committing"), "duplicate of sign");
    assert_contains(write("broad", "Be brief", "writing code"), "so broad");

    assert_eq!(
        home.column("review", "kind"),
        ["contradiction", "duplicate"]
    );
    assert_contains(home.run("review"), "--supersede");
    assert_eq!(home.texts().len(), 5);

    home.run("review --supersede npm pnpm --merge sign twin");
    assert_eq!(home.json("review"), json!([]));
    assert_eq!(
        home.json("show sign")["when"],
        "about to commit, or committing"
    );
}
