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

/// A link stands in for a disk that ignores case, where `Auth.md` opens `auth.md`.
fn home_that_ignores_case() -> Home {
    let home = Home::with([json!({"id": "auth", "content": "old", "when": "x"})]);
    let link = home.writer().store().folder().join("Auth.md");
    if !link.exists() {
        std::os::unix::fs::symlink("auth.md", link).unwrap();
    }
    home
}

#[test]
fn a_note_keeps_its_own_id_on_a_disk_that_ignores_case() {
    assert_eq!(home_that_ignores_case().get("Auth").id, "auth");
}

#[test]
fn an_id_that_differs_only_in_case_overwrites_no_note() {
    let home = home_that_ignores_case();
    let other = note(json!({"id": "Auth", "content": "new", "when": "x"}));
    let listing = store::Listing {
        notes: vec![other.clone()],
        errors: Vec::new(),
    };

    assert!(home.writer().put(&other).is_err());
    assert_eq!(home.writer().import(listing).unwrap().errors.len(), 1);
    assert_eq!(home.get("auth").content, "old");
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
