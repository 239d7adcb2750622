//! The remedies of `why` that need the models, which are run here, and the reach of a taught cue.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

fn commits(home: &Home, session: &str) -> Vec<String> {
    home.hints(&home.here(commit_event(session)))
}

fn adds(home: &Home, session: &str, file: &str, line: &str) -> Vec<String> {
    let input = json!({ "file_path": home.cwd.join(file), "old_string": "", "new_string": line });
    home.hints(&home.here(tool_event(session, "PreToolUse", "Edit", input)))
}

fn turn_end(home: &Home, session: &str, words: &str) -> Value {
    let stop = event(session, "Stop", json!({ "last_assistant_message": words }));
    home.reply("claude", &home.here(stop))
}

#[test]
fn a_taught_cue_reaches_like_cases_and_travels_with_a_team_note() {
    let mut home = home_with_models();
    home.file("shop/.git/HEAD", "");
    home.cwd = home.at("shop");
    home.write(
        "reason",
        "Give a reason",
        "silencing a warning instead of fixing it",
    );
    home.run("edit reason --team");
    assert_eq!(
        adds(&home, "a", "hash/sum.go", "h := md5.New() //nolint:gosec"),
        NONE
    );

    home.run_remedy("why reason nolint");
    assert_eq!(
        adds(&home, "b", "hash/sum.go", "h := md5.New() //nolint:gosec"),
        ["reason"]
    );
    assert_eq!(adds(&home, "c", "hash/sum.go", "h := sha256.New()"), NONE);
    home.run("daemon stop");

    home.path = home.at("teammate");
    home.run("trust --all");
    assert_eq!(
        adds(&home, "d", "main.go", "defer db.Close() //nolint:errcheck"),
        ["reason"]
    );
    assert_eq!(adds(&home, "e", "main.go", "defer db.Close()"), NONE);
}

/// The steps share a daemon.
#[test]
fn a_note_that_was_narrowed_crowded_out_or_wrong_is_mended() {
    let home = home_with_commit_note();
    for (name, change) in [
        ("narrowed", "edit commit --paths '*.sql'"),
        ("at the end", "edit commit --no-triggers --at-end"),
        (
            "far",
            "edit commit --when 'choosing a typeface' --paths '*.sql'",
        ),
    ] {
        home.run(change);
        assert_eq!(commits(&home, name), NONE);
        home.run_remedy("why commit");
        assert_eq!(
            commits(&home, &format!("{name}, mended")),
            ["commit"],
            "{name}"
        );
    }

    home.run("feedback undo");
    home.run("edit commit --when 'about to commit'");
    home.write("sign", "Sign each commit", "about to commit");
    home.run("config set max_hints 1");
    let given = commits(&home, "crowded");
    let crowded = if given == ["sign"] { "commit" } else { "sign" };
    home.run_remedy(&["why", crowded]);
    assert_eq!(commits(&home, "roomy").len(), 2);

    home.run_remedy("why sign");
    assert_eq!(commits(&home, "quiet"), ["commit"]);
    home.run_remedy("why sign");
    assert_eq!(commits(&home, "again").len(), 2);
}

#[test]
fn a_note_about_the_end_of_a_turn_is_moved_there_and_can_be_taught_there() {
    const DONE: &str = "All done: the bug is fixed, and the work is complete.";
    const SLANG: &str = "The pickles are in the jar.";
    let home = home_with_models();
    home.write(
        "proof",
        "Run the tests first",
        "saying that the work is done",
    );
    turn_end(&home, "a", DONE);

    home.run_remedy("why proof");
    assert_contains(turn_end(&home, "b", DONE), "Run the tests first");

    assert!(turn_end(&home, "c", SLANG).is_null());
    home.run("missed proof");
    assert_contains(turn_end(&home, "d", SLANG), "Run the tests first");
}
