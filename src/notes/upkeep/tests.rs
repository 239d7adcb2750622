use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::testing::{Home, note};

fn merge_of(mut keep: Value, mut other: Value) -> Result<Note> {
    keep["id"] = "keep".into();
    other["id"] = "other".into();
    let home = Home::with([keep, other]);
    let merged = merge(&mut home.writer(), &home.here, "keep", "other")?;
    Ok(merged.kept)
}

fn error_of<T>(result: Result<T>) -> String {
    result.err().expect("it should have failed").to_string()
}

fn ids(ids: &[&str]) -> Vec<String> {
    ids.iter().map(|id| (*id).to_owned()).collect()
}

/// A colleague's note `theirs`, which the user has not yet seen.
fn home_with_team_note() -> Home {
    let home = Home::with([]);
    write_team_note(&home, "first");
    home
}

fn write_team_note(home: &Home, text: &str) {
    let folder = home.here.top().join(".oncue");
    fs::create_dir_all(&folder).unwrap();
    fs::write(
        folder.join("theirs.md"),
        format!("---\n# by Kim\nwhen: x\n---\n{text}\n"),
    )
    .unwrap();
}

fn team_note(home: &Home) -> team::Shared {
    let (mut shared, _) = team::shared(&home.paths, &home.here);
    shared.remove(0)
}

#[test]
fn plain_conditions_merge_into_one() {
    let kept = merge_of(
        json!({"when": "about to commit"}),
        json!({"when": "pushing"}),
    )
    .unwrap();
    assert_eq!(kept.conditions(), ["about to commit, or pushing"]);
}

#[test]
fn a_merge_keeps_a_condition_out_of_the_others_exception() {
    let excepting = "editing a migration, unless it is new";
    for pair in [
        [excepting, "changing the schema"],
        ["changing the schema", excepting],
    ] {
        let kept = merge_of(json!({"when": pair[0]}), json!({"when": pair[1]})).unwrap();
        assert_eq!(kept.conditions(), pair);
    }
}

#[test]
fn a_merge_keeps_derived_conditions_apart() {
    let derived = json!({"when": "linting; testing", "derived": true});
    let written = json!({"when": "a; b"});
    let kept = merge_of(written.clone(), derived.clone()).unwrap();
    assert_eq!(kept.conditions(), ["a; b", "linting", "testing"]);
    let kept = merge_of(derived, written).unwrap();
    assert_eq!(kept.conditions(), ["linting", "testing", "a; b"]);
}

#[test]
fn a_merge_lifts_an_expiry_that_the_other_note_lacks() {
    let expired = json!({"keywords": "npm", "expires": "2020-01-01"});
    let kept = merge_of(expired, json!({"keywords": "npm, pnpm"})).unwrap();
    assert_eq!(kept.metadata.expires, None);
    assert_eq!(kept.triggers.keywords, ["npm", "pnpm"]);
}

#[test]
fn a_merge_that_would_lose_a_way_of_firing_is_refused() {
    for (keep, cause) in [
        (
            json!({"when": "x", "off": "muted", "project": "/shop"}),
            "it is muted",
        ),
        (
            json!({"keywords": "x"}),
            "keep (exact triggers) with other (a condition)",
        ),
        (
            json!({"when": "x", "project": "/blog"}),
            "different projects",
        ),
    ] {
        let error = error_of(merge_of(keep, json!({"when": "y", "project": "/shop"})));
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn superseding_refuses_a_cycle() {
    let home = Home::with(["a", "b", "c"].map(|id| json!({"id": id, "when": "x"})));
    let mut writer = home.writer();
    supersede(&mut writer, &home.here, "a", "b").unwrap();
    supersede(&mut writer, &home.here, "b", "c").unwrap();
    let cycle = supersede(&mut writer, &home.here, "c", "a");
    assert_eq!(error_of(cycle), "c already replaces a");
}

#[test]
fn confirming_turns_on_an_expired_and_unconfirmed_note() {
    let fields = json!({"id": "a", "when": "x", "expires": "2020-01-01", "off": "unconfirmed"});
    let home = Home::with([fields]);
    confirm(&mut home.writer(), &home.here, "a").unwrap();
    assert_eq!(home.get("a").metadata.expires, None);
    assert_eq!(home.get("a").metadata.off, None);
}

#[test]
fn a_correction_inherits_each_derived_condition() {
    let home = Home::with([json!({"id": "old-note", "when": "a; b", "derived": true})]);
    let mut correction = Note::default();
    correction.metadata.replaces = ids(&["old-"]);
    complete_correction(&Store::new(&home.paths), &mut correction).unwrap();
    assert_eq!(correction.conditions(), ["a", "b"]);
    assert_eq!(correction.metadata.replaces, ["old-note"]);
}

#[test]
fn a_new_condition_takes_the_place_of_all_the_old() {
    let mut note = note(json!({"when": "a; b", "derived": true, "or_when": ["c"]}));
    let changes = Edit {
        when: Some("d; e".into()),
        ..Edit::default()
    };
    changes.apply(&mut note, &Location::default()).unwrap();
    assert_eq!(note.conditions(), ["d; e"]);
}

#[test]
fn an_editors_text_is_refused_if_the_note_changed_meanwhile() {
    let home = Home::with([]);
    let path = home.save_by_hand("a", "---\nwhen: x\n---\ntheirs");
    let saved = save_edited_file(
        &mut home.writer(),
        &path,
        "older",
        "---\nwhen: x\n---\nmine",
        SecretPolicy::Refuse,
    );
    assert!(error_of(saved).contains("meanwhile"));
}

#[test]
fn an_expiry_in_m_is_refused_as_ambiguous() {
    assert!(error_of("6m".parse::<Expiry>()).contains("minutes or months"));
    for text in [
        "6mo",
        "30min",
        "2w",
        "2027-03-01",
        "2027-03-01T10:00",
        "never",
    ] {
        assert!(text.parse::<Expiry>().is_ok(), "{text}");
    }
}

#[test]
fn nothing_is_forgotten_if_an_id_is_unknown() {
    let home = Home::with([json!({"id": "a", "when": "x"})]);
    assert!(forget(&mut home.writer(), &home.here, &ids(&["a", "b"])).is_err());
    assert!(home.forgotten_texts().is_empty());
}

#[test]
fn a_team_file_that_changed_since_it_was_shown_is_not_accepted() {
    let home = home_with_team_note();
    let shown = team_note(&home);
    write_team_note(&home, "second");
    let accepted = shown.accept(&mut home.writer(), &home.here);
    assert!(error_of(accepted).contains("has changed"));
}

#[test]
fn muting_and_unmuting_does_not_trust_a_team_note() {
    let home = home_with_team_note();
    mute(&mut home.writer(), &home.here, &ids(&["theirs"])).unwrap();
    assert!(!team_note(&home).is_waiting());
    unmute(&mut home.writer(), &home.here, &ids(&["theirs"])).unwrap();
    assert!(team_note(&home).is_waiting());
}

#[test]
fn a_team_note_is_edited_forgotten_and_restored_in_the_repository() {
    let home = home_with_team_note();
    let shared = team_note(&home);
    let mut writer = home.writer();
    shared.accept(&mut writer, &home.here).unwrap();

    let changes = Edit {
        text: Some("second".into()),
        ..Edit::default()
    };
    edit(
        &mut writer,
        &home.here,
        "theirs",
        changes,
        SecretPolicy::Refuse,
    )
    .unwrap();
    assert!(
        fs::read_to_string(&shared.path)
            .unwrap()
            .contains("# by Kim")
    );

    forget(&mut writer, &home.here, &ids(&["theirs"])).unwrap();
    assert!(!shared.path.exists());
    restore(&mut writer, &home.here, "theirs").unwrap();
    assert_eq!(team_note(&home).note.content, "second");
}
