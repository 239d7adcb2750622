//! Trying notes out and asking why: `retrieve`, `search`, `why`, `replay` and `eval`.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn retrieve_gives_exact_matches_though_the_models_are_missing() {
    let home = Home::with_kiln_note();
    home.write("commit", COMMIT_NOTE, "about to commit");

    assert_eq!(home.column("retrieve kiln", "id"), ["slow"]);
    assert_contains(home.warnings("retrieve kiln"), "only exact triggers");
    home.fails("retrieve anything", "oncue models pull");
}

#[test]
fn retrieve_for_an_agent_leaves_out_what_that_agent_loads_itself() {
    let home = Home::new();
    home.file(".git/HEAD", "");
    home.file("CLAUDE.md", "## Firing\n- Open the kiln slowly\n");
    home.run("import CLAUDE.md");
    let id = home.column("list", "id").remove(0);
    home.run(&[
        "edit",
        text_of(&id),
        "--no-triggers",
        "--when",
        "",
        "--keywords",
        "kiln",
    ]);

    assert_eq!(home.items("retrieve kiln").len(), 1);
    assert_eq!(home.items("retrieve kiln --agent codex").len(), 1);
    assert_eq!(home.items("retrieve kiln --agent claude").len(), 0);
}

#[test]
fn without_models_search_goes_by_words_and_says_so() {
    let home = Home::new();
    home.write("auth", "Sessions last 900 seconds", "working on login");
    home.run("write 'Invoices round half up' --paths billing/ --id money");
    home.write("commit", COMMIT_NOTE, "about to commit");

    assert_eq!(home.column("search 'invoice rounding'", "id")[0], "money");
    assert_contains(home.warnings("search x"), "words alone");
    home.fails("search ' '", "the query is empty");
}

#[test]
fn why_needs_a_conversation() {
    Home::with_kiln_note().fails("why", "no conversation");
}

#[test]
fn why_says_that_a_matching_note_was_over_the_budget() {
    let home = Home::new();
    home.run(&[
        "write",
        &"word ".repeat(400),
        "--keywords",
        "kiln",
        "--id",
        "long",
    ]);
    home.run("config set budget 1000");
    assert_eq!(home.hints(&home.here(prompt("s", "kiln"))), NONE);

    let explanation = explanation_of(&home, "long");
    assert_eq!(explanation["stage"], "delivery");
    assert_contains(&explanation["reason"], "budget");
}

#[test]
fn why_says_that_a_matching_note_had_no_room_in_the_reply() {
    let home = Home::new();
    let ids: Vec<String> = (0..20).map(|n| format!("long-{n:02}")).collect();
    let note = |id: &String| {
        let content = format!("{id} {}", "x".repeat(900));
        json!({ "id": id, "content": content, "keywords": ["kiln"] })
    };
    home.file("a.jsonl", jsonl(ids.iter().map(note)));
    home.run("import a.jsonl");

    let given = home.hints(&home.here(prompt("s", "kiln")));
    let left_out = ids.iter().find(|id| !given.contains(id)).unwrap();

    let explanation = explanation_of(&home, left_out);
    assert_eq!(explanation["stage"], "delivery");
    assert_contains(&explanation["reason"], "no room");
}

fn explanation_of(home: &Home, id: &str) -> Value {
    home.json(&["why", id])["notes"][0].clone()
}

#[test]
fn a_suite_with_a_misspelt_label_is_refused_instead_of_scored() {
    let home = Home::new();
    let note = json!({ "id": "canary", "content": "Use a canary", "when": "deploying" });
    home.file("suite/notes.jsonl", note.to_string());

    for (labels, cause) in [
        (json!({ "musts": ["canary"] }), "the moment has no `must`"),
        (json!({ "must": ["canry"] }), "no note has the id canry"),
        (
            json!({ "must": [], "may": ["canry"] }),
            "no note has the id canry",
        ),
    ] {
        let moment = with(json!({ "event": { "prompt": "ship it" } }), labels);
        home.file("suite/moments.jsonl", moment.to_string());
        home.fails("eval suite", cause);
    }
}

#[test]
fn a_suite_whose_transcript_is_missing_is_refused() {
    let home = Home::new();
    let note = json!({ "id": "canary", "content": "Use a canary", "when": "deploying" });
    let session = json!({ "transcript": "absent.jsonl", "due": { "canary": 0 } });
    home.file("suite/notes.jsonl", note.to_string());
    home.file("suite/sessions.jsonl", session.to_string());

    home.fails("eval suite", "cannot find absent.jsonl");
}
