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
    let warning = write("pnpm", pnpm, "adding a package");
    assert_contains(&warning, "may contradict npm");
    assert!(!warning.contains("--supersede"), "{warning}");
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

const RULES: &str = "\
# Workshop

## Releases
- Tag each release with its version
- Releases go out on Tuesdays
- Write the release notes by hand

## Checklist for plugins
- The manifest has a name field
- The folder's name is in lowercase
- There is a test for each command
- The folder has a README

## Checklist for themes
- The manifest has a name field
- The folder's name is in lowercase
- The folder has a README
- The colours pass the contrast check
";

#[test]
fn review_quotes_the_item_that_a_note_contradicts_and_passes_over_like_sections() {
    let home = home_with_models();
    home.file("rules.md", RULES);
    home.run("import --global rules.md");
    assert_eq!(home.json("review"), json!([]));

    let text = "Releases go out on Fridays, never on Tuesdays";
    home.write("friday", text, "planning a release");

    let findings = home.items("review");
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_eq!(
        findings[0]["quotes"][0],
        json!({"text": "Releases go out on Tuesdays", "note_says_more": true})
    );
    assert_contains(home.run("review"), "To change only this part: oncue edit");

    home.run("edit friday --text 'Announce each release in the newsletter'");
    assert_eq!(home.json("review"), json!([]));
}

#[test]
fn notes_for_different_files_do_not_conflict() {
    let home = home_with_models();
    home.run("write 'Indent with spaces, never with tabs' --paths '*.py' --id python");
    home.run("write 'Indent with tabs, never with spaces' --paths '*.go' --id go");
    assert_eq!(home.json("review"), json!([]));

    home.run("edit go --paths 'tools/**'");
    assert_eq!(home.column("review", "kind"), ["contradiction"]);
}
