//! Mending a miss without the models: `log --all`, and the remedies of `why`, which are run here.

use serde_json::{Value, json};

use crate::support::*;

const REQUEST: &str = "heat the kiln";

/// A home whose commands run in the repository `shop`.
fn shop() -> Home {
    let mut home = Home::new();
    home.file("shop/.git/HEAD", "");
    home.cwd = home.at("shop");
    home
}

fn ask(home: &Home, session: &str) -> Vec<String> {
    home.hints(&home.here(prompt(session, REQUEST)))
}

/// Plays the event with a transcript that has this record of it.
fn play(home: &Home, event: Value, record: &Value) -> Vec<String> {
    let transcript = home.file("t.jsonl", jsonl([record.clone()]));
    home.hints(&with_transcript(home.here(event), &transcript))
}

/// Checks that no note comes, and that one does after the remedy for this one. Returns its id.
#[track_caller]
fn mend(home: &Home, id: &str) -> String {
    assert_eq!(ask(home, "before"), NONE);
    home.run_remedy(&["why", "--", id]);

    let mut given = ask(home, "after");
    assert_eq!(given.len(), 1, "{given:?}");
    given.remove(0)
}

#[test]
fn one_remedy_lifts_all_that_keeps_a_note_off_whatever_its_id() {
    let home = shop();
    let id = "-it's $(odd)";
    let note = json!({
        "id": id,
        "content": "Slowly",
        "keywords": ["kiln"],
        "project": "/usr",
        "expires": "2020-01-01",
        "off": "muted",
    });
    home.file("shop/a.jsonl", note.to_string());
    home.run("import a.jsonl");

    assert_eq!(mend(&home, id), id);
}

#[test]
fn an_unconfirmed_deprecated_or_forgotten_note_is_brought_back() {
    for off in ["unconfirmed", "deprecated"] {
        let home = shop();
        let text = format!("---\nkeywords: kiln\noff: {off}\n---\n- It's \"slow\"!\n$HOME `too`");
        home.file("home/notes/slow.md", text);

        let id = mend(&home, "slow");
        assert_eq!(home.texts()[&id], home.texts()["slow"]);
    }

    let home = shop();
    home.run("write Slowly --keywords kiln --id slow");
    home.run("forget slow");
    assert_eq!(mend(&home, "slow"), "slow");
}

#[test]
fn a_replaced_note_comes_once_its_corrections_are_forgotten() {
    let home = shop();
    home.run("write Slowly --keywords kiln --id slow");
    home.run("write Fast --replaces slow --id fast");
    home.run("write Faster --replaces fast --id faster");
    assert_eq!(ask(&home, "before"), ["faster"]);

    home.run_remedy("why slow");
    assert_eq!(ask(&home, "after"), ["slow"]);
}

#[test]
fn a_team_note_is_trusted_even_if_it_was_muted_first() {
    for is_muted in [false, true] {
        let home = shop();
        home.file("shop/.oncue/slow.md", "---\nkeywords: kiln\n---\nSlowly");
        if is_muted {
            home.run("mute slow");
        }
        assert_eq!(mend(&home, "slow"), "slow");
    }
}

#[test]
fn a_team_note_whose_file_is_gone_or_elsewhere_is_copied() {
    for folder in ["shop", "barn"] {
        let mut home = shop();
        home.run("write Slowly --keywords kiln --team --id slow");
        std::fs::remove_file(home.at("shop/.oncue/slow.md")).unwrap();
        home.file("barn/.git/HEAD", "");
        home.cwd = home.at(folder);

        let copy = mend(&home, "slow");
        assert_eq!(home.texts()[&copy], "Slowly");
    }
}

#[test]
fn a_note_that_the_agent_loads_itself_can_be_hinted_too() {
    let home = shop();
    home.file("shop/CLAUDE.md", "## Firing\n- Open the kiln slowly\n");
    home.run("import CLAUDE.md");
    let id = home.column("list", "id").remove(0);
    home.run(&["edit", text_of(&id), "--when", "", "--keywords", "kiln"]);

    let copy = mend(&home, text_of(&id));
    assert_contains(&home.texts()[&copy], "Open the kiln slowly");
}

#[test]
fn a_spent_budget_is_raised() {
    let home = shop();
    home.run(&[
        "write",
        &"word ".repeat(900),
        "--keywords",
        "kiln",
        "--id",
        "long",
    ]);
    home.run("config set budget 1000");
    assert_eq!(mend(&home, "long"), "long");
}

#[test]
fn a_note_that_had_no_room_is_put_first() {
    let home = shop();
    for number in 0..14 {
        let id = format!("long-{number:02}");
        home.run(&["write", &id.repeat(130), "--keywords", "kiln", "--id", &id]);
    }
    assert!(!ask(&home, "before").contains(&"long-13".to_owned()));

    home.run_remedy("why long-13");
    assert_eq!(ask(&home, "after")[0], "long-13");
}

#[test]
fn a_note_that_was_held_back_comes_again() {
    let home = shop();
    home.run("write Slowly --keywords kiln --id slow");
    ask(&home, "s");
    assert_eq!(ask(&home, "s"), NONE);

    home.run_remedy("why slow");
    for _ in 0..10 {
        home.hints(&home.here(prompt("s", "sweep the floor")));
    }
    assert_eq!(ask(&home, "s"), ["slow"]);
}

#[test]
fn a_trigger_is_added_for_a_prompt_a_command_or_a_file_and_the_old_ones_stay() {
    let file = json!({ "file_path": "ovens/[a], b.rs" });
    let call = json!({ "type": "tool_use", "id": "1", "name": "Read", "input": file });
    let script = "cd web && sudo npm publish --tag 'a b' | tail";
    let cases = [
        (
            prompt("s", "light the furnace"),
            user_record("light the furnace"),
        ),
        (bash("s", script), bash_record("1", script)),
        (
            tool_event("s", "PreToolUse", "Read", file),
            json!({ "type": "assistant", "message": { "content": [call] } }),
        ),
    ];

    for (event, record) in cases {
        let home = shop();
        home.run("write Slowly --keywords kiln --command fire --paths '*.{a,b}' --id slow");
        assert_eq!(play(&home, event.clone(), &record), NONE);

        home.run_remedy("why slow");
        assert_eq!(play(&home, event, &record), ["slow"]);
        assert_eq!(ask(&home, "old"), ["slow"]);
    }
}

#[test]
fn a_trigger_that_misfired_is_silenced() {
    let home = shop();
    home.run("write Slowly --keywords kiln --id slow");
    assert_eq!(ask(&home, "before"), ["slow"]);

    home.run_remedy("why");
    assert_eq!(ask(&home, "after"), NONE);
}

#[test]
fn a_guard_that_misfired_only_hints() {
    let home = shop();
    home.run("write 'Sign it' --guard --command 'git commit' --id sign");
    assert_contains(
        home.reply("claude", &home.here(commit_event("before"))),
        "deny",
    );

    home.run_remedy("why sign");
    assert_eq!(home.hints(&home.here(commit_event("after"))), ["sign"]);
}

#[test]
fn missing_models_are_named_as_the_remedy() {
    let home = shop();
    home.write("slow", "Slowly", "firing");
    ask(&home, "s");
    assert!(home.run("why slow").ends_with("  oncue models pull\n"));
}

/// A conversation in which the agent adds a suppression, and the user then complains of it.
fn conversation_with_suppression() -> Home {
    let home = shop();
    home.write("reason", "Give a reason", "silencing a warning");
    home.run("write Slowly --keywords kiln --id slow");

    let script = "golangci-lint run --disable gosec ./...";
    let complaint = "why did you disable gosec?";
    let records = [
        user_record(REQUEST),
        bash_record("1", script),
        user_record(complaint),
    ];
    let transcript = home.file("t.jsonl", jsonl(records));
    for event in [
        prompt("s", REQUEST),
        bash("s", script),
        prompt("s", complaint),
    ] {
        home.hints(&with_transcript(home.here(event), &transcript));
    }
    home
}

#[test]
fn log_all_lists_every_event_with_its_text() {
    let home = conversation_with_suppression();
    assert_eq!(
        home.column("log --all", "kind"),
        ["prompt", "call", "prompt"]
    );
    assert_eq!(home.column("log --all", "given")[0], json!(["slow"]));
    assert_eq!(home.column("log --all --limit 1", "event"), [3]);
    assert_contains(home.run("log --all"), "running golangci-lint run");
}

#[test]
fn words_find_the_call_and_not_the_complaint_and_a_script_must_agree_to_it() {
    let home = conversation_with_suppression();
    let shown = home.run("missed reason disabled gosec");
    assert_contains(&shown, "Event 2: a call");
    assert_contains(&shown, "Other events have those words too: 3");
    assert_eq!(home.items("feedback").len(), 0);

    home.run_remedy("missed reason gosec");
    let cues = &home.json("show reason")["taught_cues"];
    assert_eq!(cues, &json!(["running golangci-lint run --disable gosec"]));
    home.fails("missed reason zebra", "oncue log --all");
}

#[test]
fn words_are_found_in_an_earlier_conversation() {
    let home = conversation_with_suppression();
    ask(&home, "later");
    assert_eq!(home.json("why reason gosec")["event"], 2);
}

#[test]
fn at_a_terminal_missed_asks_first_and_takes_a_typed_cue_that_has_no_secret() {
    let home = conversation_with_suppression();
    home.at_terminal("missed reason gosec", "n\n");
    assert_eq!(home.items("feedback").len(), 0);

    let typed = "y\nrunning curl -u admin:hunter2Hunter9\nturning off a Linter\n";
    assert_contains(
        home.at_terminal("missed reason gosec", typed),
        "looks like it holds",
    );
    assert_eq!(
        home.json("show reason")["taught_cues"],
        json!(["turning off a Linter"])
    );
    home.assert_stores_nowhere("hunter2");
}

#[test]
fn taking_an_example_back_or_calling_it_wrong_takes_its_cue_too() {
    let home = conversation_with_suppression();
    for command in [
        "missed reason --undo",
        "feedback undo",
        "wrong reason --event 2",
    ] {
        home.run("missed reason gosec --yes");
        assert!(home.json("show reason")["taught_cues"].is_array());

        home.run(command);
        assert!(
            home.json("show reason")["taught_cues"].is_null(),
            "{command}"
        );
    }
}

#[test]
fn a_script_that_names_no_words_saves_the_example_and_leaves_the_note() {
    let home = conversation_with_suppression();
    let before = home.json("show reason");
    home.run("missed reason --event 2");

    assert_eq!(home.items("feedback").len(), 1);
    assert_eq!(home.json("show reason"), before);
}

#[test]
fn a_cue_reaches_a_teams_file_only_once_the_user_has_seen_it() {
    let home = conversation_with_suppression();
    home.run("edit reason --team");
    home.run("missed reason gosec --yes");
    assert_lacks(home.read("shop/.oncue/reason.md"), "gosec");

    assert_contains(
        home.at_terminal("missed reason gosec", "\n\n"),
        "your team reads",
    );
    assert_contains(home.read("shop/.oncue/reason.md"), "--disable gosec");
}

#[test]
fn no_cue_is_made_from_an_event_with_a_secret() {
    let home = shop();
    home.write("slow", "Slowly", "firing");
    home.run("missed slow --yes --prompt 'fire it. Use postgres://app:CANARY77@db/shop'");
    assert!(home.json("show slow")["taught_cues"].is_null());
}

#[test]
fn missed_says_when_an_example_cannot_be_enough() {
    let home = conversation_with_suppression();
    home.run("mute reason");
    assert!(
        home.run("missed reason gosec --yes")
            .ends_with("oncue unmute reason\n")
    );
}
