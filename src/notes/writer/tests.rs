use std::thread;

use serde_json::json;

use super::*;
use crate::note::Off;
use crate::testing::{Home, note};

#[test]
fn a_changed_text_is_kept_but_a_mute_makes_no_copy() {
    let home = Home::with([json!({"id": "a", "content": "old", "when": "x"})]);
    let mut note = home.get("a");
    note.metadata.off = Some(Off::Muted);
    home.writer().put(&note).unwrap();
    assert!(home.forgotten_texts().is_empty());

    note.content = "new".into();
    home.writer().put(&note).unwrap();
    assert_eq!(home.forgotten_texts(), ["old"]);
}

#[test]
fn a_muted_note_is_still_the_twin_of_its_text() {
    let home = Home::with([json!({"when": "x", "off": "muted"})]);
    let added = home.writer().add(note(json!({"when": "x"}))).unwrap();
    assert!(matches!(added, Added::Twin(_)));
}

#[test]
fn a_newer_format_is_never_overwritten() {
    let home = Home::with([]);
    home.save_by_hand("a", "---\nformat: 2\n---\ntext");
    let error = home
        .writer()
        .put(&note(json!({"id": "a", "when": "x"})))
        .unwrap_err();
    assert!(format!("{error:#}").contains("upgrade oncue"));
}

#[test]
fn parallel_changes_to_one_note_all_count() {
    const WRITERS: i8 = 8;

    let home = Home::with([json!({"id": "a", "when": "x"})]);
    let raise_priority = || {
        let mut writer = home.writer();
        let mut note = writer.store().get("a").unwrap();
        note.metadata.priority += 1;
        writer.put(&note).unwrap();
    };
    thread::scope(|scope| {
        for _ in 0..WRITERS {
            scope.spawn(raise_priority);
        }
    });
    assert_eq!(home.get("a").metadata.priority, WRITERS);
}
