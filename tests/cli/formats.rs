//! What users have stored. Each folder of `tests/fixtures` is a home as a released version wrote
//! it. Never change one: add a folder for each new format.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn commands_print_what_they_printed_when_each_home_was_written() {
    for home in [
        Home::new().holding_format_1(),
        Home::new().holding_every_kind(),
    ] {
        let printed: Value = serde_json::from_str(&home.read("expected.json")).unwrap();
        for (command, expected) in printed.as_object().unwrap() {
            let mut found = home.json(command.as_str());
            let mut expected = expected.clone();
            if command == "list" {
                // A note that was typed by hand takes its date, and so its place, from its file.
                sort_by_id(&mut found);
                sort_by_id(&mut expected);
            }
            assert_has_all_of(&found, &expected, command);
        }
    }
}

fn sort_by_id(notes: &mut Value) {
    let notes = notes.as_array_mut().unwrap();
    notes.sort_by_key(|note| note["id"].to_string());
}

/// Later versions may add fields. `place` says where in the output the two values are.
fn assert_has_all_of(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_has_all_of(&found[name], value, &format!("{place}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(
                found.as_array().map(Vec::len),
                Some(items.len()),
                "{place}: {found}"
            );
            for (index, item) in items.iter().enumerate() {
                assert_has_all_of(&found[index], item, &format!("{place}[{index}]"));
            }
        }
        // A probability has single precision, however many digits are printed.
        Value::Number(number) if number.is_f64() => {
            let single = |value: &Value| value.as_f64().map(|double| double as f32);
            assert_eq!(single(found), single(expected), "{place}");
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

#[test]
fn a_file_of_a_newer_format_is_named_and_left_untouched() {
    let home = Home::new().holding_format_1();
    let first_in = |folder: &str| {
        let mut entries = fs::read_dir(home.path.join(folder)).unwrap();
        entries.next().unwrap().unwrap().path()
    };
    let newer = [
        (
            home.at("home/notes/commit.md"),
            "---\nformat: 2\nwhen: {new: shape}\n---\nText",
        ),
        (
            home.at("home/config.toml"),
            "format = 2\n[judge]\nnew = \"shape\"\n",
        ),
        (first_in("feedback"), "{\"format\": 2}"),
        (first_in("sources"), "{\"format\": 2}"),
    ];
    for (path, text) in &newer {
        fs::write(path, text).unwrap();
    }

    let status = home.run("status");
    for (path, _) in &newer {
        let line = status
            .lines()
            .find(|line| line.contains(path.to_str().unwrap()));
        assert_contains(line.unwrap_or_default(), "upgrade oncue");
    }

    home.file(
        "a.jsonl",
        json!({ "id": "commit", "content": "Other", "when": "x" }).to_string(),
    );
    for command in [
        "edit commit --text Other",
        "mute commit",
        "forget commit",
        "import a.jsonl",
        "review --confirm commit",
        "config set judge false",
        "config unset judge",
    ] {
        home.fails(command, "upgrade oncue");
    }
    home.attempt("reset --confirm");
    for (path, text) in &newer {
        assert_eq!(fs::read_to_string(path).unwrap(), *text);
    }
}

/// The home that has every kind of thing. Its conditions and feedback are tried in `with_models`.
mod every_kind {
    use super::*;

    fn opened() -> Home {
        Home::new().holding_every_kind()
    }

    /// An import's record hashes each note with its project, to notice the user's edits. So that
    /// the stored hashes apply, the notes here stay in the project in which they were written.
    fn opened_with_its_first_project() -> Home {
        let home = opened();
        let moved = home.cwd.display();
        let in_note = format!(r#"project: "{moved}""#);
        let in_record = format!(r#""is_scoped":false,"project":"{moved}""#);

        for path in home.own_paths().iter().filter(|path| path.is_file()) {
            let text = fs::read_to_string(path)
                .unwrap()
                .replace(&in_note, r#"project: "/home/dev/shop""#)
                .replace(&in_record, r#""is_scoped":true,"project":"/home/dev/shop""#);
            fs::write(path, text).unwrap();
        }
        home
    }

    /// The hints for an event in the repository, without the always-on note that opens a session.
    fn hints(home: &Home, event: Value) -> Vec<String> {
        let mut hints = home.hints(&home.here(event));
        hints.retain(|id| id != "brief");
        hints
    }

    #[test]
    fn no_file_is_broken_and_no_source_has_changed() {
        let home = opened();
        assert_eq!(home.texts().len(), 29);

        let status = home.run("status");
        assert_lacks(&status, "broken");
        assert_lacks(&status, "Changed:");
    }

    #[test]
    fn each_keyword_note_fires_or_stays_silent_as_it_should() {
        let home = opened();
        for (keyword, expected, kind) in [
            (
                "kiln",
                Some("trusted"),
                "trusted, beside muted, declined and untrusted",
            ),
            ("oven", Some("new-heat"), "a correction"),
            ("giftcard", Some("expiring"), "not yet expired"),
            ("burst", Some("anchored"), "anchored"),
            ("sale", None, "expired"),
            ("currency", None, "of another project"),
            ("pottery", None, "forgotten"),
        ] {
            assert_eq!(
                hints(&home, prompt(keyword, keyword)),
                expected.as_slice(),
                "{kind}"
            );
        }
    }

    #[test]
    fn a_projects_note_fires_in_that_project() {
        let mut home = opened();
        home.cwd = home.at("other");
        assert_eq!(hints(&home, prompt("s", "currency")), ["elsewhere"]);
        assert_eq!(hints(&home, prompt("s", "burst")), NONE);
    }

    #[test]
    fn path_and_command_triggers_fire() {
        let home = opened();
        assert_eq!(hints(&home, bash("s", "cat api/cart.proto")), ["proto"]);
        assert_eq!(hints(&home, bash("s", "make seed")), ["seed"]);
        assert_eq!(hints(&home, bash("s", "cat report.sql")), ["62c7a7b609"]);
        // This path only narrows a condition.
        assert_eq!(hints(&home, bash("s", "cat db/schema.rb")), NONE);
    }

    #[test]
    fn an_imported_always_on_note_waits_to_be_confirmed() {
        let home = opened();
        assert_eq!(home.hints(&home.here(start("a", "startup"))), ["brief"]);

        home.run("review --confirm b9630150ad");
        assert_eq!(hints(&home, start("b", "startup")), ["b9630150ad"]);
    }

    #[test]
    fn guards_refuse() {
        let home = opened();
        for (command, reason) in [
            ("git push --force", "ask first"),
            ("rm .env", "is generated"),
        ] {
            let reply = home.reply("claude", &home.here(bash("s", command)));
            assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
            assert_contains(
                &reply["hookSpecificOutput"]["permissionDecisionReason"],
                reason,
            );
        }
    }

    #[test]
    fn an_anchor_holds_until_its_file_changes() {
        let home = opened();
        assert_lacks(
            home.context(&home.here(prompt("a", "burst"))),
            "has changed",
        );

        home.file("shop/limits.toml", "burst = 30\n");
        assert_contains(
            home.context(&home.here(prompt("b", "burst"))),
            "has changed",
        );
    }

    #[test]
    fn an_edit_keeps_the_fields_that_were_typed_by_hand() {
        let home = opened();
        home.run("edit by-hand --text 'Keep it for a week.'");

        let note = home.json("show by-hand");
        assert_eq!(note["when"], "rotating the signing key");
        assert_eq!(note["owner"], "platform");
        assert_eq!(note["tags"], json!(["keys", 2]));
    }

    #[test]
    fn forgotten_notes_are_restored() {
        let home = opened();
        home.run("restore gone twice twice~1");

        assert_eq!(hints(&home, prompt("s", "pottery")), ["gone"]);
        assert_eq!(home.texts()["twice"], "A later wording");
        assert_eq!(home.texts()["twice~1"], "An earlier wording");
    }

    #[test]
    fn each_import_can_be_taken_back() {
        let home = opened();
        for (source, notes) in [
            ("notes.jsonl", 1),
            ("../.claude-memory", 1),
            ("CLAUDE.md", 2),
            ("MEMORY.md", 4),
            (".cursor", 2),
            (".claude", 1),
        ] {
            let before = home.texts().len();
            let path = match source.strip_prefix("../") {
                Some(name) => home.at(name),
                None => home.cwd.join(source),
            };
            home.run(&["forget", "--source", path.to_str().unwrap()]);
            assert_eq!(before - home.texts().len(), notes, "{source}");
        }
    }

    #[test]
    fn importing_again_changes_nothing_and_keeps_the_users_edit() {
        let home = opened();
        let before = home.texts();
        assert_contains(home.run("import ."), "0 new, 0 updated");

        assert_eq!(home.texts(), before);
        assert_eq!(home.json("show 0c8e5b4275")["when"], "changing coupons");
    }

    #[test]
    fn an_import_follows_a_change_to_its_source() {
        let home = opened_with_its_first_project();
        home.file(
            "shop/MEMORY.md",
            home.read("shop/MEMORY.md").replace("9 MB", "12 MB"),
        );

        assert_contains(home.run("import MEMORY.md"), "0 new, 1 updated");
        assert_contains(&home.texts()["3e4d4546c6"], "12 MB");
    }

    #[test]
    fn feedback_can_be_undone() {
        let home = opened();
        home.run("feedback undo");
        assert_eq!(home.column("feedback", "id"), ["dc7ff7c8", "c85f4b5c"]);
    }

    #[test]
    fn trust_is_given_to_a_waiting_note_and_outlasts_a_changed_file() {
        let home = opened();
        home.run("trust untrusted");
        home.file(
            "shop/.oncue/trusted.md",
            "---\nkeywords: [kiln]\n---\nChanged\n",
        );

        assert_eq!(hints(&home, prompt("s", "kiln")), ["trusted", "untrusted"]);
        assert_lacks(home.context(&home.here(prompt("t", "kiln"))), "Changed");
    }

    #[test]
    fn unmuting_wakes_a_personal_note_and_does_not_trust_a_team_note() {
        let home = opened();
        home.run("unmute muted declined");

        let mut given = hints(&home, prompt("s", "kiln"));
        given.sort();
        assert_eq!(given, ["muted", "trusted"]);
    }

    #[test]
    fn the_settings_apply() {
        let home = opened();
        let correction = home.here(prompt("s", "No, we use pnpm here"));
        assert_lacks(home.context(&correction), "oncue write");

        home.run("config unset nudge");
        assert_contains(home.context(&correction), "oncue write");
    }

    #[test]
    fn the_ledger_knows_what_its_conversation_holds() {
        let home = opened();
        assert_eq!(home.hints(&home.here(prompt("earlier", "kiln"))), NONE);
        assert_eq!(
            home.hints(&home.here(prompt("earlier", "oven"))),
            ["new-heat"]
        );
    }

    #[test]
    fn the_journal_explains_its_hints() {
        let why = opened().json("why staging");
        assert_eq!(why["event"], 2);
        assert_eq!(why["notes"][0]["given"], true);
        assert_eq!(why["notes"][0]["stage"], "judge");
    }
}
