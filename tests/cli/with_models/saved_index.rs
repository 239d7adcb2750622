//! A large store's daemon starts from a saved index, and the notes' files are still the truth.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::*;

/// A store of this size has a saved index, and is searched by it.
const PADDING_NOTES: usize = 2100;
const INDEX: &str = "home/cache/index";
const COMMIT_FILE: &str = "home/notes/commit.md";

/// Makes a home whose daemon has saved its index and stopped. Its padding needs only two vectors.
fn home_with_saved_index() -> Home {
    let home = home_with_commit_note();
    for number in 0..PADDING_NOTES {
        let name = format!("home/notes/pad-{number}.md");
        home.file(&name, "---\nwhen: firing a kiln\n---\nHeat slowly.\n");
    }
    home.run("daemon start --wait");
    home.run("daemon stop");
    home
}

fn index_has(home: &Home, text: &str) -> bool {
    let bytes = fs::read(home.at(INDEX)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).contains(text)
}

#[test]
fn it_is_private_and_is_not_written_again_if_nothing_has_changed() {
    let home = home_with_saved_index();
    let saved = home.at(INDEX).metadata().unwrap();
    assert_eq!(saved.permissions().mode() & 0o777, 0o600);

    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    home.run("daemon stop");
    let after = home.at(INDEX).metadata().unwrap();
    assert_eq!(after.modified().unwrap(), saved.modified().unwrap());
}

#[test]
fn a_note_edited_in_place_with_no_daemon_fires_in_its_new_form_at_once() {
    let home = home_with_saved_index();
    let of_same_length = COMMIT_NOTE.to_uppercase();
    let text = home.read(COMMIT_FILE).replace(COMMIT_NOTE, &of_same_length);
    fs::write(home.at(COMMIT_FILE), text).unwrap();

    let context = home.context(&commit_event("s"));
    assert_contains(&context, &of_same_length);
    assert_lacks(&context, COMMIT_NOTE);
}

#[test]
fn a_note_removed_or_added_with_no_daemon_is_so_at_the_first_event() {
    let home = home_with_saved_index();
    fs::remove_file(home.at(COMMIT_FILE)).unwrap();
    let text = "---\nwhen: about to commit\n---\nSign it.\n";
    home.file("home/notes/added.md", text);
    assert_eq!(home.hints(&commit_event("s")), ["added"]);

    home.run("daemon stop");
    assert!(!index_has(&home, COMMIT_NOTE));
    assert!(index_has(&home, "Sign it."));
}

#[test]
fn a_note_broken_with_no_daemon_is_silent_until_it_is_mended() {
    let home = home_with_saved_index();
    let text = home.read(COMMIT_FILE);
    fs::write(home.at(COMMIT_FILE), "no frontmatter").unwrap();
    assert!(home.hints(&commit_event("broken")).is_empty());

    home.run("daemon stop");
    fs::write(home.at(COMMIT_FILE), text).unwrap();
    assert_eq!(home.hints(&commit_event("mended")), ["commit"]);
}

#[test]
fn a_damaged_index_or_one_without_its_vectors_is_made_again() {
    let home = home_with_saved_index();
    let whole = fs::read(home.at(INDEX)).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;

    let damages = [
        (INDEX, &whole[..whole.len() / 2]),
        (INDEX, &flipped),
        (INDEX, &[]),
        ("home/cache/vectors", &[]),
    ];
    for (number, (file, bytes)) in damages.into_iter().enumerate() {
        fs::write(home.at(file), bytes).unwrap();
        home.run("daemon start --wait");
        let indexed = &home.json("status")["process"]["indexed"];
        assert_eq!(*indexed, json!(PADDING_NOTES + 1), "damage {number}");
        assert_eq!(home.hints(&commit_event(&number.to_string())), ["commit"]);

        home.run("daemon stop");
        assert!(index_has(&home, COMMIT_NOTE), "damage {number}");
    }
}

#[test]
fn it_goes_once_no_note_is_left_that_would_start_a_daemon() {
    let home = home_with_saved_index();
    fs::remove_dir_all(home.at("home/notes")).unwrap();
    home.run("write Wait. --keywords kiln");
    assert!(!home.at(INDEX).exists());
}

#[test]
fn a_search_finds_a_word_deep_in_a_text_and_gives_only_what_is_in_force() {
    let home = home_with_saved_index();
    let text = "Keep the shelves clean. ".repeat(40) + "Ask Zorblatt.";
    for id in ["old", "muted"] {
        home.write(id, &format!("{text} ({id})"), "sweeping");
    }
    home.run("mute muted");
    assert_eq!(home.column("search zorblatt --limit 1", "id"), ["old"]);

    home.run("write Vacuum. --replaces old --id new");
    assert_eq!(home.column("search zorblatt --limit 1", "id"), ["new"]);
}
