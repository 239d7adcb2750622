//! What users have stored. `tests/fixtures/format-1` is a home as oncue 0.1 wrote it: never change it, and add a folder
//! beside it for each new format.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

/// A copy of the fixture, with its repository moved to where the commands run.
fn opened(home: Home) -> Home {
    let top = fs::canonicalize(home.scratch.path()).unwrap();
    for entry in WalkDir::new(FIXTURE)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let text = fs::read_to_string(entry.path()).unwrap();
        // An import's record is named after its source's path.
        let is_moved = !entry.path().parent().unwrap().ends_with("sources");
        let text = if is_moved {
            text.replace("/home/dev/shop", top.to_str().unwrap())
        } else {
            text
        };
        home.file(
            entry
                .path()
                .strip_prefix(FIXTURE)
                .unwrap()
                .to_str()
                .unwrap(),
            text,
        );
    }
    home.file(".git/HEAD", "");
    home
}

/// Later versions may add fields.
fn has_all_of(found: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, value)| has_all_of(&found[key], value)),
        Value::Array(items) => found.as_array().is_some_and(|all| {
            all.len() == items.len() && all.iter().zip(items).all(|(a, b)| has_all_of(a, b))
        }),
        _ => found == expected,
    }
}

#[test]
fn a_home_of_format_1_opens_whole() {
    let home = opened(Home::new());
    let expected: Value = serde_json::from_str(&home.read("expected.json")).unwrap();
    for (command, expected) in expected.as_object().unwrap() {
        let found = home.json(&command.split(' ').collect::<Vec<_>>());
        assert!(has_all_of(&found, expected), "{command}: {found}");
    }
    let hints = |session: &str, text: &str| {
        home.hints(&with(
            prompt(session, text),
            json!({ "cwd": home.scratch.path() }),
        ))
    };
    assert_eq!(hints("earlier", "kiln"), NONE, "the ledger");
    assert_eq!(
        hints("new", "kiln"),
        ["trusted"],
        "trust, a mute and an untrusted note"
    );
    assert_eq!(hints("new", "oven"), ["new-heat"], "a correction");
    assert_eq!(
        hints("new", "commit the typo fix in the changelog"),
        NONE,
        "`wrong`"
    );
    assert_eq!(
        hints("new", "time to bottle the pickles"),
        ["commit"],
        "`missed`"
    );
    assert!(
        home.run(&["forget", "--source", "/home/dev/shop"])
            .contains("Forgot 2 notes")
    );
    home.run(&["restore", "gone"]);
}

#[test]
fn a_file_of_a_newer_format_is_named_and_left_untouched() {
    let home = opened(Home::without_models());
    let first_in = |folder: &str| {
        fs::read_dir(home.path.join(folder))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    let newer = [
        (
            home.path.join("notes/commit.md"),
            "---\nformat: 2\nwhen: {new: shape}\n---\nText",
        ),
        (
            home.path.join("config.toml"),
            "format = 2\n[judge]\nnew = \"shape\"\n",
        ),
        (first_in("feedback"), "{\"format\": 2}"),
        (first_in("sources"), "{\"format\": 2}"),
    ];
    newer
        .iter()
        .for_each(|(path, text)| fs::write(path, text).unwrap());
    let status = home.run(&["status"]);
    let is_named = |path: &Path| {
        status
            .lines()
            .any(|line| line.contains(path.to_str().unwrap()) && line.contains("upgrade oncue"))
    };
    assert!(newer.iter().all(|(path, _)| is_named(path)), "{status}");
    let import = home.file(
        "a.jsonl",
        json!({ "id": "commit", "content": "Other", "when": "x" }).to_string(),
    );
    let commands: [&[&str]; 7] = [
        &["edit", "commit", "--text", "Other"],
        &["mute", "commit"],
        &["forget", "commit"],
        &["import", &import],
        &["review", "--confirm", "commit"],
        &["config", "set", "judge", "false"],
        &["config", "unset", "judge"],
    ];
    commands
        .iter()
        .for_each(|command| home.fails(command, "upgrade oncue"));
    home.command(&["reset", "--confirm"]).output().unwrap();
    assert!(
        newer
            .iter()
            .all(|(path, text)| fs::read_to_string(path).unwrap() == *text)
    );
}
