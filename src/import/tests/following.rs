//! What becomes of notes when their sources change.

use std::fs;
use std::time::Instant;

use oncue_notes::note::Off;

use super::Scratch;
use crate::record::ImportRecord;
use crate::{Input, Scope, undo};

const RULE: &str = ".cursor/rules/a.mdc";
const OTHER_RULE: &str = ".cursor/rules/b.mdc";

fn followed() -> Scratch {
    let scratch = Scratch::repository(&[("CLAUDE.md", "Indent with tabs"), (RULE, "Sort keys")]);
    scratch.import();
    scratch.follow();
    scratch
}

#[test]
fn added_changed_and_deleted_rules_take_effect() {
    let scratch = followed();
    scratch.write("CLAUDE.md", "Indent with spaces");
    scratch.write("api/AGENTS.md", "Page lists");
    fs::remove_dir_all(scratch.file.join(".cursor")).unwrap();

    scratch.follow();
    assert_eq!(scratch.texts(), ["Indent with spaces", "Page lists"]);
}

#[test]
fn with_no_time_to_search_the_known_folders_are_still_followed() {
    let scratch = followed();
    scratch.write("CLAUDE.md", "");
    scratch.write(OTHER_RULE, "Page lists");

    scratch.follow_until(Instant::now());
    assert_eq!(scratch.texts(), ["Page lists", "Sort keys"]);
}

#[test]
fn a_source_that_is_out_of_reach_loses_no_note() {
    let scratch = followed();
    let before = scratch.notes();

    fs::remove_dir_all(&scratch.file).unwrap();
    scratch.follow();
    assert_eq!(scratch.notes(), before);

    fs::create_dir(&scratch.file).unwrap();
    fs::remove_dir_all(scratch.paths.followed()).unwrap();
    scratch.follow();
    assert_eq!(scratch.texts(), ["Indent with tabs", "Sort keys"]);
}

#[test]
fn a_file_that_is_no_longer_included_takes_its_notes_along() {
    let scratch = Scratch::repository(&[("CLAUDE.md", "@a.md"), ("a.md", "Included")]);
    scratch.import();

    scratch.write("CLAUDE.md", "Alone");
    scratch.follow();
    assert_eq!(scratch.texts(), ["Alone"]);
}

#[test]
fn what_the_user_took_back_stays_away() {
    let scratch = followed();
    undo::take_back(&mut scratch.writer(), &scratch.file.join(RULE)).unwrap();

    scratch.write(RULE, "Sort all keys");
    scratch.follow();
    assert_eq!(scratch.texts(), ["Indent with tabs"]);
}

#[test]
fn an_edited_note_outlives_its_rule_and_no_longer_counts_as_loaded() {
    let scratch = followed();
    scratch.edit("tabs", |note| note.when = "indenting".into());

    scratch.write("CLAUDE.md", "");
    scratch.follow();
    assert_eq!(scratch.note_with("tabs").metadata.loaded, None);
}

#[test]
fn a_rule_that_comes_back_is_still_muted() {
    let scratch = followed();
    scratch.edit("tabs", |note| note.metadata.off = Some(Off::Muted));
    fs::remove_file(scratch.file.join("CLAUDE.md")).unwrap();
    scratch.follow();

    scratch.write("CLAUDE.md", "Indent with tabs");
    scratch.follow();
    assert_eq!(scratch.note_with("tabs").metadata.off, Some(Off::Muted));
}

#[test]
fn a_new_file_takes_the_scope_that_was_chosen_for_its_folder() {
    let scratch = Scratch::repository(&[(RULE, "Sort keys")]);
    let input = Input::read(&scratch.file, &Scope::Global).unwrap();
    crate::import(&scratch.paths, input).unwrap();

    scratch.write(OTHER_RULE, "Page lists");
    scratch.follow();
    assert_eq!(scratch.note_with("Page").project, None);
}

#[test]
fn a_record_that_names_no_root_is_followed_too() {
    let scratch = Scratch::with_imported(super::MEMORY);
    let mut record = ImportRecord::load(&scratch.paths, &scratch.file).unwrap();
    record.is_root = false;
    record.roots.clear();
    record.save(&scratch.paths).unwrap();

    scratch.change_file("two", "three");
    scratch.follow();
    assert!(scratch.note_with("nightly").content.contains("three"));
}

#[test]
fn a_rule_that_gains_a_secret_is_withdrawn_and_returns_as_the_user_left_it() {
    let scratch = followed();
    scratch.edit("tabs", |note| note.metadata.off = Some(Off::Muted));

    scratch.write("CLAUDE.md", "Indent with tabs, DB_PASSWORD=tr0ub4dor");
    scratch.follow();
    assert_eq!(scratch.texts(), ["Sort keys"]);

    let record = ImportRecord::load(&scratch.paths, &scratch.file.join("CLAUDE.md")).unwrap();
    assert!(record.problems[0].contains("line 1"));

    scratch.write("CLAUDE.md", "Indent with tabs");
    scratch.follow();
    assert_eq!(scratch.note_with("tabs").metadata.off, Some(Off::Muted));
}

#[test]
fn the_notes_of_a_file_that_becomes_invalid_are_withdrawn_until_it_is_mended() {
    let scratch = followed();
    for invalid in ["Sort\0keys", "---\nglobs: \"[\"\n---\nSort no keys"] {
        scratch.write(RULE, invalid);
        scratch.follow();
        assert_eq!(scratch.texts(), ["Indent with tabs"], "{invalid}");

        scratch.write(RULE, "Sort keys");
        scratch.follow();
        assert_eq!(scratch.texts(), ["Indent with tabs", "Sort keys"]);
    }
}
