//! `oncue learn`, as far as it goes without the models.

use crate::support::*;

#[test]
fn no_conversations_are_no_error() {
    let home = Home::new();
    assert_contains(home.run("learn"), "No past conversations");
    assert!(home.items("learn --all").is_empty());
}

#[test]
fn bad_input_is_named() {
    let home = Home::new();
    home.file("notes.jsonl", "plain words");
    home.fails("learn missing.jsonl", "missing.jsonl");
    home.fails("learn notes.jsonl", "notes.jsonl has no conversation");
    home.fails("learn --reject 12ab", "12ab");
}

#[test]
fn missing_models_are_named() {
    let home = Home::new();
    home.file("talk.jsonl", jsonl([user_record("No, use pnpm here")]));
    home.fails("learn talk.jsonl", "models pull");
}
