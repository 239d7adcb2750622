//! The hook never fails or stalls the agent, and cleans up after itself.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn every_failure_is_silent_and_shows_in_status() {
    let home = Home::new();
    home.write("commit", COMMIT_NOTE, "about to commit");
    let event = commit_event("s");
    let check = |command: &str, input: &str, error: &str| {
        assert_eq!(hints_of(home.command(command).feed(input), &event), NONE);
        assert_contains(home.run("status"), error);
    };

    check("hook", "{\"cut", "not JSON");
    check("hook", &"[".repeat(100_000), "recursion limit");
    check("hook", "null", "no hook_event_name");
    check(
        "hook",
        r#"{"hook_event_name": "pretooluse"}"#,
        r#""pretooluse" is not an event"#,
    );
    check(
        "hook --agent gemini",
        &event.to_string(),
        "that oncue takes from Gemini CLI",
    );
    check("hook --bogus", "", "--bogus");
    check("hook", &event.to_string(), "there are no models");

    home.file("home/config.toml", "judge = ");
    check("hook", &event.to_string(), "bad settings");
}

#[test]
fn the_hook_is_silent_with_a_home_that_cannot_exist() {
    let home = Home::new();
    let below_a_file = home.file("file", "") + "/home";
    let mut hook = home.command("hook");
    hook.env("ONCUE_HOME", below_a_file);
    assert_eq!(hook.hints(&commit_event("s")), NONE);
}

#[test]
fn the_hook_ends_though_stdin_does_not() {
    let home = Home::new();
    let mut hook = home
        .command("hook")
        .env("ONCUE_DEADLINE_MS", "50")
        .spawn()
        .unwrap();
    let _open = hook.stdin.take();
    assert_eq!(finished(hook), "");
}

#[test]
fn exact_triggers_still_answer_with_bad_settings() {
    let home = Home::with_kiln_note();
    home.file("home/config.toml", "judge = ");
    assert_eq!(home.hints(&prompt("s", "kiln")), ["slow"]);
}

#[test]
fn a_hint_that_could_not_be_printed_comes_again() {
    let home = Home::with_kiln_note();
    let event = prompt("s", "kiln");
    assert_eq!(
        home.command("hook").stdout(closed_pipe()).hints(&event),
        NONE
    );
    assert_eq!(home.hints(&event), ["slow"]);
}

#[test]
fn a_cache_that_is_cut_short_is_rebuilt() {
    let home = Home::with_kiln_note();
    home.file("home/cache/compiled", "{\"cut");
    assert_eq!(home.hints(&prompt("s", "kiln")), ["slow"]);
}

#[test]
fn a_cache_with_one_letter_changed_is_not_believed() {
    let home = Home::with_kiln_note();
    let mut damaged = 0;
    for entry in fs::read_dir(home.at("home/cache")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        if let Some(start) = bytes.windows(4).position(|word| word == b"kiln") {
            bytes[start] ^= 1;
            fs::write(&path, bytes).unwrap();
            damaged += 1;
        }
    }

    assert_ne!(damaged, 0);
    assert_eq!(home.hints(&prompt("s", "heat the kiln")), ["slow"]);
}

#[test]
fn old_ledgers_and_journals_are_removed_though_no_daemon_ever_runs() {
    let home = Home::with_kiln_note();
    let aged = |name: &str, days| {
        let path = home.file(&format!("home/state/{name}"), "");
        backdate(&path, days);
        path
    };
    let old = [aged("ledger/old", 61), aged("journal/old", 61)];
    let recent = [aged("ledger/recent", 59), aged("journal/recent", 59)];

    home.hints(&start("s", "startup"));

    assert_eq!(old.map(|path| fs::exists(path).unwrap()), [false, false]);
    assert_eq!(recent.map(|path| fs::exists(path).unwrap()), [true, true]);
}

#[test]
fn a_note_of_marks_and_escapes_reaches_the_agent_as_it_was_written_but_drives_no_terminal() {
    let home = Home::new();
    let text = "a: \"b\" 'c' \\n $(d) <e> &f *g\n---\nformat: 9\n\u{1b}[2J\u{202e}語";
    home.run(&["write", text, "--keywords", "kiln", "--id", "odd"]);
    assert_eq!(home.texts()["odd"], text);

    let reply = home.reply("claude", &prompt("s", "kiln"));
    assert_contains(
        text_of(&reply["hookSpecificOutput"]["additionalContext"]),
        text,
    );

    let mut shown = vec![text_of(&reply["systemMessage"]).to_owned()];
    for command in ["show odd", "list", "search kiln", "topics kiln"] {
        shown.push(home.run(command));
    }
    for printed in shown {
        assert!(!printed.contains(['\u{1b}', '\u{202e}']), "{printed:?}");
    }
}

#[test]
fn a_fork_is_not_given_the_hints_that_it_inherited() {
    let home = Home::new();
    for id in ["compacted", "kept", "edited"] {
        home.run(&[
            "write",
            &format!("The {id} text"),
            "--keywords",
            id,
            "--id",
            id,
        ]);
    }
    let reply_to = |words| {
        let content = [home.context(&prompt("parent", words))];
        let attachment = json!({ "type": "hook_additional_context", "content": content });
        json!({ "type": "attachment", "attachment": attachment })
    };
    let compaction = json!({ "type": "system", "subtype": "compact_boundary" });
    let records = [
        reply_to("compacted"),
        compaction,
        reply_to("kept and edited"),
    ];
    let transcript = home.file("fork.jsonl", jsonl(records));
    home.run("edit edited --text Changed");

    home.context(&with_transcript(start("fork", "resume"), &transcript));
    let mut hints = home.hints(&prompt("fork", "compacted, kept and edited"));
    hints.sort();
    assert_eq!(hints, ["compacted", "edited"]);
}
