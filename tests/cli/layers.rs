//! Unless a test says otherwise there are no models here, and so no daemon.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const NONE: [&str; 0] = [];

fn start(session: &str, source: &str) -> Value {
    event(session, "SessionStart", json!({ "source": source }))
}

fn read(session: &str, path: &str) -> Value {
    event(
        session,
        "PreToolUse",
        json!({ "tool_name": "Read", "tool_input": { "file_path": format!("/home/dev/shop/{path}") } }),
    )
}

#[test]
fn an_always_on_note_reaches_each_context_once_and_the_seventh_is_warned_of() {
    let home = Home::without_models();
    home.run(&["write", "Answer in English", "--always", "--id", "always"]);
    assert_eq!(home.hints(&start("s", "startup")), ["always"]);
    assert_eq!(
        (
            home.context(&start("s", "resume")),
            home.context(&bash("s", "ls"))
        ),
        (String::new(), String::new())
    );
    assert_eq!(
        home.hints(&event("s", "SubagentStart", json!({ "agent_id": "a" }))),
        ["always"]
    );
    assert_eq!(home.hints(&start("s", "compact")), ["always"]);
    let warns = |n: usize| {
        !home
            .command(&["write", &format!("Rule {n}"), "--always"])
            .output()
            .unwrap()
            .stderr
            .is_empty()
    };
    assert_eq!(
        [2, 3, 4, 5, 6, 7].map(warns),
        [false, false, false, false, false, true]
    );
}

#[test]
fn a_session_opens_with_its_project_git_state_and_topics() {
    let home = Home::without_models();
    home.write("a", "Canary first", "deploying to staging");
    home.write("b", "Tag it", "about to deploy");
    home.run(&[
        "write",
        "Elsewhere",
        "--when",
        "invoices",
        "--project",
        "/usr",
    ]);
    home.file("app/new.txt", "");
    let app = home.scratch.path().join("app");
    succeeded(
        Command::new("git")
            .args(["init", "-qb", "trunk"])
            .arg(&app)
            .output()
            .unwrap(),
    );
    // Git gets little time, which a loaded machine may miss.
    eventually(|| {
        home.context(&with(start("s", "clear"), json!({ "cwd": app })))
            .contains("app: on branch trunk, 1 file changed")
    });
    let context = home.context(&start("t", "startup"));
    assert!(
        context.contains("notes on: deploy (2).") && !context.contains("invoices"),
        "{context}"
    );
    assert_eq!(
        home.json(&["topics", "deploys"]).as_array().unwrap().len(),
        2
    );
    home.run(&["config", "set", "opening", "false"]);
    assert_eq!(home.context(&start("u", "startup")), "");
}

#[test]
fn paths_and_keywords_fire_once_and_follow_edits_by_hand() {
    let home = Home::without_models();
    home.run(&[
        "write",
        "Never edit an old migration",
        "--paths",
        "db/**/*.{sql,rb}",
        "--id",
        "sql",
    ]);
    home.run(&[
        "write",
        "Test keys only",
        "--keywords",
        "stripe,credit card",
        "--id",
        "pay",
    ]);
    assert_eq!(home.hints(&read("s", "db/schema.prisma")), NONE);
    assert_eq!(
        (
            home.hints(&read("s", "db/v1/a.sql")),
            home.hints(&read("s", "db/b.sql"))
        ),
        (vec!["sql".to_owned()], vec![])
    );
    assert_eq!(
        home.hints(&bash("shell", "cd db && sed -i s/a/b/ x.rb")),
        ["sql"]
    );
    assert_eq!(home.hints(&prompt("s", "make the rows striped")), NONE);
    assert_eq!(
        home.hints(&prompt("s", "the Credit\ncard form is slow")),
        ["pay"]
    );
    assert_eq!(home.hints(&bash("own", "oncue search stripe")), NONE);
    assert!(
        home.run(&["retrieve", "ask Stripe"])
            .contains("Test keys only")
    );
    home.file(
        "home/notes/mine.md",
        "\u{feff}---\r\nKeywords: kiln\r\n---\r\nSlowly",
    );
    assert_eq!(home.hints(&prompt("a", "heat the kiln")), ["mine"]);
    home.file("home/notes/mine.md", "---\nkeywords: [oven]\n---\nSlowly");
    assert_eq!(
        (
            home.hints(&prompt("b", "kiln")).len(),
            home.hints(&prompt("b", "oven")).len()
        ),
        (0, 1)
    );
    home.file("home/cache/compiled", "{\"cut");
    home.file("home/config.toml", "judge = ");
    assert_eq!(home.hints(&prompt("c", "oven")), ["mine"]);
    home.run(&["forget", "mine"]);
    assert_eq!(home.hints(&prompt("d", "oven")), NONE);
    home.run(&["edit", "sql", "--no-triggers", "--keywords", "migrate"]);
    assert_eq!(
        (
            home.hints(&read("e", "db/b.sql")).len(),
            home.hints(&prompt("e", "migrate")).len()
        ),
        (0, 1)
    );
}

#[test]
fn parallel_writers_lose_no_trigger() {
    let home = Home::without_models();
    home.run(&["write", "Rule", "--keywords", "kiln"]);
    let write = |n: usize| {
        home.command(&["write", &format!("Rule {n}"), "--keywords", "kiln"])
            .spawn()
            .unwrap()
    };
    (0..15)
        .map(write)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|child| drop(succeeded(child.wait_with_output().unwrap())));
    assert_eq!(home.hints(&prompt("s", "kiln")).len(), 16);
}

#[test]
fn beside_a_condition_a_trigger_narrows_it_and_the_daemon_sees_one_added_in_place() {
    let home = Home::with_commit_note();
    home.run(&["edit", "commit", "--keywords", "footer"]);
    assert_eq!(
        home.hints(&bash("s", "git commit -m 'Fix the header'")),
        NONE
    );
    assert_eq!(home.hints(&bash("s", "grep -r footer .")), NONE);
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    home.write("later", "Slowly", "choosing a font");
    home.file("home/notes/later.md", "---\nkeywords: kiln\n---\nSlowly");
    eventually(|| home.hints(&prompt("t", "kiln")) == ["later"]);
}

#[test]
fn a_guard_refuses_each_call_once_and_is_armed_again_after_its_retry() {
    let home = Home::without_models();
    home.run(&[
        "write",
        "Ask before forcing",
        "--guard",
        "--command",
        "git push --force",
    ]);
    home.run(&["write", "It is generated", "--guard", "--paths", "*.pb.go"]);
    let refuses = |event: &Value| {
        let reply = home.reply("claude", event);
        assert!(
            reply.is_null() || reply["hookSpecificOutput"]["permissionDecision"] == "deny",
            "{reply}"
        );
        !reply.is_null()
    };
    let (push, other) = (
        bash("s", "make && git push origin --force"),
        bash("s", "git push mirror --force"),
    );
    assert_eq!(
        [&push, &other, &push, &push, &other, &push].map(refuses),
        [true, true, false, true, false, false]
    );
    assert!(!refuses(&bash("s", "git push")) && !refuses(&prompt("s", "git push --force")));
    let reply = home.reply("claude", &edit("s", "api/a.pb.go", "a", "b"));
    assert!(
        reply["hookSpecificOutput"]["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .contains("It is generated")
    );
    home.fails(
        &[
            "write",
            "x",
            "--guard",
            "--command",
            "rm",
            "--when",
            "deleting",
        ],
        "only commands and paths can guard",
    );
    home.fails(&["write", "x", "--guard"], "a guard needs");
    home.fails(
        &["write", "x", "--always", "--keywords", "a"],
        "takes no condition",
    );
    home.fails(&["write", "x", "--paths", "src/{a"], "not a glob");
}

#[test]
fn what_does_not_fit_the_limit_comes_later_until_the_budget_is_spent() {
    let home = Home::without_models();
    let note = |n: usize| {
        json!({ "content": format!("{n} {}", "語".repeat(900)), "keywords": ["kiln"] }).to_string()
            + "\n"
    };
    home.run(&[
        "import",
        &home.file("notes.jsonl", (0..40).map(note).collect::<String>()),
    ]);
    home.run(&["config", "set", "budget", "25000"]);
    let sizes = [0; 4].map(|_| home.context(&prompt("s", "kiln")).encode_utf16().count());
    assert!(
        sizes.iter().all(|&size| size <= 10_000) && sizes[2] > 0 && sizes[3] == 0,
        "{sizes:?}"
    );
    assert!(
        (24_000..=25_000).contains(&sizes.iter().sum::<usize>()),
        "{sizes:?}"
    );
    home.run(&["config", "unset", "budget"]);
    assert_eq!(
        [0; 3].map(|_| home.hints(&prompt("s", "kiln")).len()),
        [10, 4, 0]
    );
}

#[test]
fn the_user_sees_a_line_for_each_hint_unless_that_is_off() {
    let home = Home::without_models();
    home.run(&[
        "write",
        "Slowly \u{1b}[2J\nand twice",
        "--keywords",
        "kiln",
        "--id",
        "kiln",
    ]);
    let shown = home.reply("claude", &prompt("a", "kiln"))["systemMessage"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        shown.starts_with("oncue [kiln, 20") && !shown.contains(['\n', '\u{1b}']),
        "{shown}"
    );
    home.run(&["config", "set", "show_hints", "false"]);
    assert!(
        home.reply("claude", &prompt("b", "kiln"))
            .get("systemMessage")
            .is_none()
    );
}

#[test]
fn the_nudge_follows_a_correction_or_a_fix_once() {
    let home = Home::without_models();
    let nudges = |event: &Value| home.context(event).contains("oncue write");
    let correction = prompt("s", "No, we use pnpm here");
    assert_eq!(
        [&prompt("s", "add a footer"), &correction, &correction].map(nudges),
        [false, true, false]
    );
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said: use make";
    assert!(nudges(&event(
        "r",
        "PostToolBatch",
        json!({ "tool_calls": [{ "tool_name": "Bash", "tool_response": refusal }] })
    )));
    let after = |name: &str, command| {
        with(
            bash("s", command),
            json!({ "hook_event_name": name, "error": "Exit code 1" }),
        )
    };
    let (fails, passes) = (
        after("PostToolUseFailure", "make"),
        after("PostToolUse", "make"),
    );
    assert_eq!(
        [
            &passes,
            &fails,
            &after("PostToolUse", "ls"),
            &passes,
            &passes
        ]
        .map(nudges),
        [false, false, false, true, false]
    );
    home.run(&["config", "set", "nudge", "always"]);
    assert_eq!(
        [&passes, &passes, &after("PostToolUse", "oncue list")].map(nudges),
        [true, true, false]
    );
    home.run(&["config", "set", "nudge", "off"]);
    assert!(!nudges(&prompt("t", "No, we use pnpm here")));
}
