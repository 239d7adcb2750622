//! `oncue eval` and `oncue demo`.

use serde_json::json;

use super::*;
use crate::support::*;

/// The calibration was fitted to this suite, so its figures do not measure quality. The floors
/// stand a little under them, so that a change that makes routing worse fails here.
#[test]
fn scores_on_a_fitted_suite_do_not_regress() {
    let suite = format!("{ROOT}/assets/suites/video");
    let figures = home_with_models().json(&["eval", &suite]);
    let figure = |kind: &str, name: &str| figures[kind][name].as_f64().unwrap();

    assert!(figure("moments", "f05") >= 0.84, "{figures}");
    assert!(figure("conversations", "recall") >= 0.72, "{figures}");
    assert!(figure("conversations", "wrong_per_100") <= 2.5, "{figures}");
}

#[test]
fn eval_scores_a_real_transcript() {
    let home = home_with_models();
    let notes = [
        json!({ "id": "timely", "content": COMMIT_NOTE, "when": "about to commit" }),
        json!({ "id": "missed", "content": "Use our CA", "when": "rotating a TLS certificate" }),
        json!({ "id": "wrong", "content": "Mind the margins", "keywords": ["footer"] }),
        json!({ "id": "allowed", "content": "Lint first", "commands": ["npm test"] }),
    ];
    let transcript = [
        user_record("the footer overlaps the form on small phones"),
        bash_record("1", "npm test"),
        result_record("1", "12 passing"),
        bash_record("2", COMMIT_COMMAND),
        result_record("2", "1 file changed"),
    ];
    let session = json!({
        "transcript": "t.jsonl",
        "due": { "timely": 2, "missed": 1 },
        "may": ["allowed"],
    });
    home.file("suite/notes.jsonl", jsonl(notes));
    home.file("suite/sessions.jsonl", jsonl([session]));
    home.file("transcripts/t.jsonl", jsonl(transcript));

    let figures = &home.json("eval suite --transcripts transcripts")["conversations"];
    assert_eq!(figures["events"], 3);
    assert_eq!(figures["due"], 2);
    assert_eq!(figures["precision"], 0.5);
    assert_eq!(figures["recall"], 0.5);

    let mistakes = figures["mistakes"].as_array().unwrap();
    let notes: Vec<_> = mistakes.iter().map(|mistake| &mistake["note"]).collect();
    assert_eq!(notes, ["wrong", "missed"]);
}

#[test]
fn the_demo_shows_hints_and_leaves_the_users_home_alone() {
    let home = home_with_models();
    let played = home.run("demo --offline");
    assert_contains(&played, "token-expiry: auth token expiry is 900s");
    assert_contains(&played, "keywords");

    assert_contains(
        home.run("demo 'ship it to the live site'"),
        "canary-first: Send 5%",
    );
    assert!(!home.path.exists());
}
