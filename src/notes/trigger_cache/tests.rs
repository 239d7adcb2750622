use std::fs;
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::testing::{Home, note};

const GUARD: &str = "---\nguard: true\ncommands: rm\n---\ntext";

fn home_with_a_rule() -> Home {
    Home::with([json!({"id": "a", "keywords": "kiln"})])
}

fn ruled_files(cache: &TriggerCache) -> Vec<&str> {
    let mut files: Vec<&str> = cache.rules.iter().map(|rule| rule.file.as_str()).collect();
    files.sort();
    files
}

/// A file system may give two changes within one tick of its clock the same stamp.
fn wait_for_a_new_stamp() {
    std::thread::sleep(Duration::from_millis(20));
}

#[test]
fn a_file_copied_in_while_a_writer_works_is_not_lost() {
    for is_copied_first in [true, false] {
        let home = home_with_a_rule();
        let copy_in = || {
            wait_for_a_new_stamp();
            home.save_by_hand("guard", GUARD);
        };

        let mut writer = home.writer();
        if is_copied_first {
            copy_in();
        }
        writer
            .add(note(json!({"id": "b", "keywords": "glaze"})))
            .unwrap();
        if !is_copied_first {
            copy_in();
        }
        assert_eq!(ruled_files(&writer.finish()), ["a.md", "b.md", "guard.md"]);
    }
}

#[test]
fn adding_and_forgetting_patch_the_cache_without_the_catalog() {
    let home = home_with_a_rule();
    fs::remove_file(home.paths.catalog()).unwrap();

    let mut writer = home.writer();
    writer
        .add(note(json!({"id": "b", "keywords": "glaze"})))
        .unwrap();
    writer.forget(&home.paths.notes().join("a.md")).unwrap();
    drop(writer);

    let cache = TriggerCache::if_fresh(&home.paths).unwrap();
    assert_eq!(ruled_files(&cache), ["b.md"]);
    assert_eq!(cache.notes, 1);
    assert!(!home.paths.catalog().exists());
}

#[test]
fn a_rule_edited_in_place_is_read_again() {
    let home = home_with_a_rule();
    home.save_by_hand("a", GUARD);
    assert!(
        TriggerCache::load(&home.paths, None).rules[0]
            .triggers
            .guard
    );
}

#[test]
fn a_damaged_cache_is_made_again() {
    let home = home_with_a_rule();
    let mut bytes = fs::read(home.paths.trigger_cache()).unwrap();
    let keyword = bytes.windows(4).position(|word| word == b"kiln").unwrap();
    bytes[keyword] = b'x';
    fs::write(home.paths.trigger_cache(), bytes).unwrap();
    assert_eq!(
        TriggerCache::load(&home.paths, None).rules[0]
            .triggers
            .keywords,
        ["kiln"]
    );
}

#[test]
fn a_refresh_that_runs_out_of_time_is_finished_by_the_next() {
    let home = Home::with([]);
    home.save_by_hand("guard", GUARD);
    let past = Instant::now() - Duration::from_millis(1);
    assert!(
        TriggerCache::refresh(&home.paths, Some(past))
            .rules
            .is_empty()
    );
    assert_eq!(
        ruled_files(&TriggerCache::load(&home.paths, None)),
        ["guard.md"]
    );
}

#[test]
fn topics_count_only_the_notes_in_force() {
    let home = Home::with([
        json!({"when": "invoices", "expires": "2020-01-01"}),
        json!({"when": "refunds", "off": "muted"}),
        json!({"when": "shipping", "project": "/elsewhere"}),
        json!({"when": "npm", "id": "old"}),
        json!({"when": "pnpm", "replaces": "old"}),
    ]);
    let topics = TriggerCache::refresh(&home.paths, None).topics(&home.here);
    assert_eq!(topics::in_a_line(&topics), "pnpm (1)");
}

#[test]
fn guards_and_their_corrections_are_known_with_no_cache_and_no_time() {
    let home = Home::with([
        json!({"id": "a", "keywords": "kiln"}),
        json!({"id": "guard", "guard": true, "commands": "rm"}),
        json!({"id": "newer", "when": "removing", "replaces": "guard"}),
    ]);
    fs::remove_dir_all(home.paths.cache()).unwrap();

    let past = Instant::now() - Duration::from_millis(1);
    for cache in [
        TriggerCache::of_guards(&home.paths),
        TriggerCache::refresh(&home.paths, Some(past)),
    ] {
        assert!(cache.is_incomplete);
        assert_eq!(ruled_files(&cache), ["guard.md", "newer.md"]);
    }
}

#[test]
fn a_reader_saves_no_cache_while_a_writer_is_at_work() {
    let home = home_with_a_rule();
    let _writer = home.writer();
    fs::remove_file(home.paths.trigger_cache()).unwrap();

    assert_eq!(
        ruled_files(&TriggerCache::load(&home.paths, None)),
        ["a.md"]
    );
    assert!(!home.paths.trigger_cache().exists());
}

#[test]
fn a_refresh_sees_a_first_trigger_that_was_added_in_place() {
    let home = Home::with([json!({"id": "a", "when": "firing"})]);
    TriggerCache::refresh(&home.paths, None);

    home.save_by_hand("a", GUARD);
    let cache = TriggerCache::refresh(&home.paths, None);
    assert_eq!(ruled_files(&cache), ["a.md"]);
}

#[test]
fn an_edit_in_a_large_store_patches_its_rule_and_a_refresh_renews_the_topics() {
    let home = Home::with([json!({"id": "a", "when": "glazing"})]);
    for number in 0..MOST_NOTES_OF_SMALL_STORE {
        home.save_by_hand(&format!("pad-{number}"), "---\nwhen: firing\n---\ntext");
    }
    TriggerCache::refresh(&home.paths, None);
    fs::remove_file(home.paths.catalog()).unwrap();

    let edited = note(json!({"id": "a", "keywords": "kiln"}));
    home.writer().put(&edited).unwrap();
    let cache = TriggerCache::if_fresh(&home.paths).unwrap();
    assert_eq!(ruled_files(&cache), ["a.md"]);
    assert!(!home.paths.catalog().exists());

    let topics = TriggerCache::refresh(&home.paths, None).topics(&home.here);
    assert_eq!(topics::in_a_line(&topics), "firing (2000), kiln (1)");
}
