use serde_json::json;

use crate::support::*;

fn kinds(home: &Home) -> Vec<String> {
    home.json(&["review"])
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["kind"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_match_on_a_replaced_note_gives_the_latest_correction_and_never_the_old_text() {
    let home = Home::with_commit_note();
    home.run(&[
        "write",
        "Second wording",
        "--replaces",
        "commit",
        "--when",
        "choosing a font",
        "--id",
        "second",
    ]);
    home.run(&[
        "write",
        "Third wording",
        "--replaces",
        "second",
        "--id",
        "third",
    ]);
    let context = home.context(&commit_event("s"));
    assert!(
        context.contains("Correction of an earlier note: Third wording")
            && context.lines().count() == 2,
        "{context}"
    );
    assert!(home.hints(&commit_event("s")).is_empty());
    assert_eq!(
        home.json(&["search", COMMIT_NOTE])
            .as_array()
            .unwrap()
            .iter()
            .map(|note| &note["id"])
            .collect::<Vec<_>>(),
        ["third"]
    );
    home.run(&["write", "Old heat", "--keywords", "kiln", "--id", "old"]);
    home.run(&[
        "write",
        "New heat",
        "--keywords",
        "oven",
        "--replaces",
        "old",
        "--id",
        "new",
    ]);
    assert_eq!(home.hints(&prompt("s", "kiln")), ["new"]);
    home.fails(
        &["write", "x", "--replaces", "absent"],
        "no note has the id",
    );
}

#[test]
fn an_expired_note_is_silent_a_doubtful_one_says_so_and_confirming_mends_both() {
    let home = Home::without_models();
    let anchor = home.file("limits.toml", "a");
    home.run(&[
        "write",
        "Past",
        "--keywords",
        "kiln",
        "--expires",
        "2020-01-01",
        "--id",
        "past",
    ]);
    home.run(&[
        "write",
        "Anchored",
        "--keywords",
        "kiln",
        "--expires",
        "2w",
        "--anchor",
        &anchor,
        "--id",
        "anchored",
    ]);
    let context = home.context(&prompt("a", "kiln"));
    assert!(
        context.contains("Anchored") && !context.contains("Past") && !context.contains("Doubtful"),
        "{context}"
    );
    home.file("limits.toml", "b");
    assert!(
        home.context(&prompt("b", "kiln"))
            .contains("limits.toml has changed")
    );
    assert_eq!(kinds(&home), ["stale", "stale"]);
    home.run(&["review", "--confirm", "past", "anchored"]);
    let context = home.context(&prompt("c", "kiln"));
    assert!(
        context.contains("Past") && !context.contains("Doubtful") && kinds(&home).is_empty(),
        "{context}"
    );
    home.fails(
        &["write", "x", "--always", "--expires", "soon"],
        "--expires takes",
    );
    home.fails(
        &["write", "x", "--always", "--anchor", "absent"],
        "cannot anchor",
    );
}

#[test]
fn priority_decides_among_hints_that_compete() {
    let home = Home::new();
    (0..6).for_each(|n| {
        home.write(
            &n.to_string(),
            &format!("Commit trivia {n}"),
            "about to commit",
        )
    });
    home.run(&[
        "write",
        "Never leak a key",
        "--when",
        "making a git commit",
        "--priority",
        "high",
        "--id",
        "key",
    ]);
    assert_eq!(home.hints(&commit_event("s"))[0], "key");
}

#[test]
fn write_points_out_conflicts_and_review_settles_them_only_when_told() {
    let home = Home::new();
    let warning = |id, text, when| {
        String::from_utf8(
            home.command(&["write", text, "--when", when, "--id", id])
                .output()
                .unwrap()
                .stderr,
        )
        .unwrap()
    };
    assert_eq!(
        warning("npm", "Install packages with npm", "installing packages"),
        ""
    );
    assert_eq!(
        warning("sign", "Every commit must be signed", "about to commit"),
        ""
    );
    // A daemon that is still loading might miss the deadline of `write`.
    home.run(&["daemon", "start", "--wait"]);
    assert!(
        warning(
            "pnpm",
            "We no longer use npm, install packages with pnpm",
            "adding a package"
        )
        .contains("may contradict npm")
    );
    assert!(
        warning("twin", "All commits have to be signed", "committing")
            .contains("duplicate of sign")
    );
    assert!(warning("broad", "Be brief", "writing code").contains("so broad"));
    assert_eq!(kinds(&home), ["contradiction", "duplicate"]);
    assert!(
        home.run(&["review"]).contains("--supersede")
            && home.json(&["list"]).as_array().unwrap().len() == 5
    );
    home.run(&[
        "review",
        "--supersede",
        "npm",
        "pnpm",
        "--merge",
        "sign",
        "twin",
    ]);
    assert!(
        kinds(&home).is_empty()
            && home.json(&["show", "sign"])["when"] == "about to commit, or committing"
    );
}

#[test]
fn review_finds_the_old_the_unused_and_the_noisy() {
    let home = Home::without_models();
    let ago = |days: i64| {
        (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).to_string()
    };
    let note = |word: &str, days| {
        json!({ "content": word, "keywords": [word], "created": ago(days) }).to_string() + "\n"
    };
    home.run(&[
        "import",
        &home.file(
            "a.jsonl",
            [
                note("old", 200),
                note("unused", 30),
                note("kiln", 30),
                note("young", 1),
            ]
            .concat(),
        ),
    ]);
    (0..10)
        .for_each(|session| assert_eq!(home.hints(&prompt(&session.to_string(), "kiln")).len(), 1));
    assert_eq!(kinds(&home), ["stale", "noisy", "never-fired"]);
}
