//! Trying notes out and correcting them: `retrieve`, `search`, `why`, feedback and `replay`.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

fn conversation() -> [Value; 2] {
    [
        user_record("the footer of canary7731 overlaps the form on small phones"),
        bash_record("1", COMMIT_COMMAND),
    ]
}

#[test]
fn retrieve_prints_no_more_than_it_is_asked_to() {
    let home = home_with_commit_note();
    home.write("sign", "Sign each commit", "about to commit");

    assert_eq!(
        home.run("retrieve 'commit these changes'").lines().count(),
        2
    );
    assert_eq!(
        home.run("retrieve --max 1 'commit these changes'")
            .lines()
            .count(),
        1
    );
}

#[test]
fn retrieve_judges_an_event_on_stdin() {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": COMMIT_COMMAND } });
    let home = home_with_commit_note();
    assert_contains(home.command("retrieve").pipe(call.to_string()), COMMIT_NOTE);
}

#[test]
fn search_ranks_by_meaning_and_by_text_and_never_abstains() {
    let home = home_with_models();
    let long = "Background. ".repeat(60) + " Zephyrine is the code name.";
    home.write("auth", "Sessions last 900 seconds", "working on login");
    home.write("long", &long, "about to commit");
    home.run("write 'Invoices round half up' --paths billing/ --id money");
    home.run("write 'Zephyrine elsewhere' --when Zephyrine --project /usr");
    let found = |query| home.column(&["search", query], "id");

    assert_eq!(found("how soon are people signed out?")[0], "auth");
    assert_eq!(found("zephyrine")[0], "long");
    assert_eq!(
        found("what happens to fractions of a cent on a bill")[0],
        "money"
    );
    assert_eq!(found("the weather on Mars").len(), 3);
}

#[test]
fn why_rebuilds_the_moment_after_a_restart_from_a_journal_that_holds_no_text() {
    let home = home_with_commit_note();
    home.write("font", "Use the variable font", "choosing a typeface");
    home.run("write Gone --when 'about to commit' --expires 2020-01-01 --id gone");

    // The agent adds a call to its transcript only after the call's hook has run.
    let [request, call] = conversation();
    let transcript = home.file("t.jsonl", jsonl([request.clone()]));
    let event = with_transcript(home.here(commit_event("s")), &transcript);
    assert_eq!(home.hints(&event), ["commit"]);
    home.file("t.jsonl", jsonl([request, call]));
    home.hints(&commit_event("elsewhere"));
    home.run("daemon stop");

    home.assert_stores_nowhere("canary7731");
    home.assert_stores_nowhere("Fix the footer");
    assert_eq!(home.column("log", "id"), ["commit"]);
    assert!(home.column("log", "probability")[0].is_number());

    let why = home.run("why commit");
    for part in [
        "canary7731",
        "git commit -m",
        "commit: given. Stage judge",
        "judge's logit",
    ] {
        assert_contains(&why, part);
    }
    assert_eq!(home.json("why font")["notes"][0]["stage"], "shortlist");
    assert_eq!(home.json("why gone")["notes"][0]["stage"], "scope");
}

#[test]
fn why_gives_the_threshold_that_applied_when_the_judge_was_missing() {
    let threshold = |home: &Home, session: &str| {
        assert_eq!(
            home.hints(&home.here(prompt(session, "commit these changes"))),
            ["commit"]
        );
        let why = home.json(&["why", "commit", "--session", session]);
        why["threshold"].as_f64().unwrap()
    };
    let whole = home_with_commit_note();
    let with_judge = threshold(&whole, "on");
    whole.run("config set judge false");
    let without_judge = threshold(&whole, "off");
    assert_ne!(with_judge, without_judge);

    let lacking = home_with_part_of_models("base/embedder");
    lacking.write("commit", COMMIT_NOTE, "about to commit");
    assert_eq!(threshold(&lacking, "missing"), without_judge);
}

/// The steps share their examples, and all but one share a daemon.
#[test]
fn wrong_and_missed_change_like_moments_at_once_and_can_be_undone_and_exported() {
    const TYPO: &str = "commit the typo fix in the changelog";
    const LIKE_TYPO: &str = "please commit that changelog typo correction";
    const SLANG: &str = "time to bottle the pickles";
    let home = home_with_commit_note();
    let hints = |session: &str, text: &str| home.hints(&home.here(prompt(session, text)));

    assert_eq!(hints("a", LIKE_TYPO), ["commit"]);
    assert_eq!(hints("b", TYPO), ["commit"]);
    assert_contains(home.run("wrong commit"), TYPO);
    assert_eq!(hints("c", TYPO), NONE);
    assert_eq!(hints("d", LIKE_TYPO), NONE);
    assert_eq!(home.hints(&commit_event("e")), ["commit"]);

    assert_eq!(hints("f", SLANG), NONE);
    home.run("missed commit");
    home.run("daemon stop");
    fs::remove_dir_all(home.at("home/cache")).unwrap();
    assert_eq!(hints("g", "ok, let's bottle those pickles"), ["commit"]);
    assert_eq!(hints("h", "make the logo a bit larger"), NONE);
    assert_eq!(
        home.json("why commit --session g")["notes"][0]["stage"],
        "feedback"
    );

    home.run("feedback export suite");
    let figures = &home.json("eval suite")["moments"];
    assert_eq!(figures["events"], 2);
    assert_eq!(
        figures["mistakes"].as_array().unwrap().len(),
        2,
        "{figures}"
    );

    home.run("wrong commit --undo");
    home.run("feedback undo");
    assert_eq!(hints("i", TYPO), ["commit"]);
    assert_eq!(hints("j", SLANG), NONE);
}

#[test]
fn replay_shows_where_notes_or_a_condition_would_have_fired() {
    let home = home_with_commit_note();
    home.file("t.jsonl", jsonl(conversation()));
    let events_for = |when| home.column(&["replay", "t.jsonl", "--when", when], "event");

    assert_eq!(home.column("replay t.jsonl", "event"), [2]);
    assert_eq!(events_for("the footer overlaps something on phones")[0], 1);
    assert_eq!(events_for("rotating a TLS certificate").len(), 0);

    home.file("junk", "{}");
    home.fails("replay junk", "no conversation");
}

#[test]
fn replay_sums_up_a_folder_by_note_and_goes_on_past_a_broken_file() {
    let home = home_with_commit_note();
    home.file("past/a.jsonl", jsonl(conversation()));
    home.file("past/deeper/b.jsonl", jsonl(conversation()));
    home.file("past/junk.jsonl", "{}");

    let total = json!({ "id": "commit", "content": COMMIT_NOTE, "hints": 2, "conversations": 2 });
    assert_eq!(home.items("replay past --by-note"), [total]);

    let output = home.attempt("replay past");
    assert_contains(stderr_of(&output), "junk.jsonl");
    assert_contains(succeeded(output), "2 hints in 4 events of 2 conversations");
}

#[test]
fn init_and_a_bare_replay_play_the_projects_last_conversation() {
    let mut home = home_with_commit_note();
    home.file("shop/.git/HEAD", "");
    home.cwd = home.at("shop");
    let records = conversation().map(|record| home.here(record));
    home.file(".claude/projects/-shop/a.jsonl", jsonl(records));

    assert_contains(
        home.run("init --small --agent claude"),
        "your last conversation here",
    );
    assert_eq!(home.column("replay", "id"), ["commit"]);
}
