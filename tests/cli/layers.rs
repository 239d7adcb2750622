//! What reaches the agent without the models: always-on notes, the opening, exact triggers, guards
//! and the nudge.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_always_on_note_reaches_each_context_once() {
    let home = Home::new();
    home.run("write 'Answer in English' --always --id always");

    assert_eq!(home.hints(&start("s", "startup")), ["always"]);
    assert_eq!(home.context(&start("s", "resume")), "");
    assert_eq!(home.context(&bash("s", "ls")), "");

    let subagent = event("s", "SubagentStart", json!({ "agent_id": "a" }));
    assert_eq!(home.hints(&subagent), ["always"]);
    assert_eq!(home.hints(&start("s", "compact")), ["always"]);
}

#[test]
fn the_seventh_always_on_note_is_warned_of() {
    let home = Home::new();
    for number in 1..=6 {
        assert_eq!(home.warnings(format!("write 'Rule {number}' --always")), "");
    }
    assert_contains(home.warnings("write 'Rule 7' --always"), "warning");
}

#[test]
fn a_session_opens_with_its_git_state() {
    let home = Home::with_kiln_note();
    home.file("app/new.txt", "");
    home.shell("git init -qb trunk app").succeeds();
    let event = with(start("s", "clear"), json!({ "cwd": home.at("app") }));

    // Git gets little time, which a loaded machine may miss.
    eventually(|| {
        home.context(&event)
            .contains("app: on branch trunk, 1 file changed")
    });
}

#[test]
fn a_session_opens_with_its_projects_topics_unless_that_is_off() {
    let home = Home::new();
    home.write("a", "Canary first", "deploying to staging");
    home.write("b", "Tag it", "about to deploy");
    home.run("write Elsewhere --when invoices --project /usr");

    let context = home.context(&start("a", "startup"));
    assert_contains(&context, "notes on: deploy (2).");
    assert_lacks(&context, "invoices");
    assert_eq!(home.items("topics deploys").len(), 2);

    home.run("config set opening false");
    assert_eq!(home.context(&start("b", "startup")), "");
}

#[test]
fn a_path_fires_once_for_a_tool_or_a_shell() {
    let home = Home::new();
    home.run("write 'Never edit an old migration' --paths 'db/**/*.{sql,rb}' --id sql");

    assert_eq!(home.hints(&read("s", "db/schema.prisma")), NONE);
    assert_eq!(home.hints(&read("s", "db/v1/a.sql")), ["sql"]);
    assert_eq!(home.hints(&read("s", "db/b.sql")), NONE);
    assert_eq!(
        home.hints(&bash("shell", "cd db && sed -i s/a/b/ x.rb")),
        ["sql"]
    );
}

#[test]
fn a_keyword_fires_on_whole_words_but_not_in_a_call_of_oncue() {
    let home = Home::new();
    home.run("write 'Test keys only' --keywords 'stripe,credit card' --id pay");

    assert_eq!(home.hints(&prompt("s", "make the rows striped")), NONE);
    assert_eq!(
        home.hints(&prompt("s", "the Credit\ncard form is slow")),
        ["pay"]
    );
    assert_eq!(home.hints(&bash("own", "oncue search stripe")), NONE);
    assert_contains(home.run("retrieve 'ask Stripe'"), "Test keys only");
}

#[test]
fn triggers_follow_a_file_that_is_added_and_changed_by_hand() {
    let home = Home::new();
    home.run("write Other --keywords glaze");

    home.file(
        "home/notes/mine.md",
        "\u{feff}---\r\nKeywords: kiln\r\n---\r\nSlowly",
    );
    assert_eq!(home.hints(&prompt("a", "heat the kiln")), ["mine"]);

    home.file("home/notes/mine.md", "---\nkeywords: [oven]\n---\nSlowly");
    assert_eq!(home.hints(&prompt("b", "kiln")), NONE);
    assert_eq!(home.hints(&prompt("b", "oven")), ["mine"]);
}

#[test]
fn triggers_follow_edit_and_forget() {
    let home = Home::new();
    home.run("write 'Never edit an old migration' --paths '*.sql' --id sql");

    home.run("edit sql --no-triggers --keywords migrate");
    assert_eq!(home.hints(&read("a", "db/b.sql")), NONE);
    assert_eq!(home.hints(&prompt("a", "migrate")), ["sql"]);

    home.run("forget sql");
    assert_eq!(home.hints(&prompt("b", "migrate")), NONE);
}

/// In each round, every command that can add a trigger does so while several `write`s run.
#[test]
fn parallel_writers_lose_no_trigger() {
    const ROUNDS: usize = 8;
    let home = Home::new();
    home.file(".git/HEAD", "");

    for round in 0..ROUNDS {
        let word = format!("word{round}");
        let id = |name: &str| format!("{name}-{round}");
        let write = |name: &str| format!("write {0} --keywords {word} --id {0}", id(name));

        home.run(format!("write {0} --keywords other --id {0}", id("edited")));
        home.run(write("restored"));
        home.run(&["forget", &id("restored")]);
        let record = json!({ "id": id("imported"), "content": id("imported"), "keywords": word });
        home.file("a.jsonl", record.to_string());
        let shared = format!("---\nkeywords: {word}\n---\n{}", id("trusted"));
        home.file(&format!(".oncue/{}.md", id("trusted")), shared);

        let mut commands = [
            write("a"),
            format!("edit {} --no-triggers --keywords {word}", id("edited")),
            write("b"),
            "import a.jsonl".to_owned(),
            write("c"),
            format!("trust {}", id("trusted")),
            write("d"),
            format!("restore {}", id("restored")),
        ];
        commands.rotate_left(round);
        let children = commands.map(|line| home.command(line).spawn().unwrap());
        for child in children {
            finished(child);
        }

        let mut given = home.hints(&home.here(prompt(&word, &word)));
        given.sort();
        let expected = [
            "a", "b", "c", "d", "edited", "imported", "restored", "trusted",
        ];
        assert_eq!(given, expected.map(id));
    }
}

fn is_refused(home: &Home, event: &Value) -> bool {
    let reply = home.reply("claude", event);
    if reply.is_null() {
        return false;
    }
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
    true
}

#[test]
fn a_guard_refuses_each_call_once_and_is_armed_again_after_its_retry() {
    let home = Home::new();
    home.run("write 'Ask before forcing' --guard --command 'git push --force'");
    let origin = bash("s", "make && git push origin --force");
    let mirror = bash("s", "git push mirror --force");

    let calls = [&origin, &mirror, &origin, &origin, &mirror, &origin];
    let refusals = calls.map(|call| is_refused(&home, call));
    assert_eq!(refusals, [true, true, false, true, false, false]);
}

#[test]
fn a_guard_refuses_neither_another_command_nor_a_prompt() {
    let home = Home::new();
    home.run("write 'Ask before forcing' --guard --command 'git push --force'");

    assert!(!is_refused(&home, &bash("s", "git push")));
    assert!(!is_refused(&home, &prompt("s", "git push --force")));
}

#[test]
fn a_guard_on_a_path_refuses_an_edit_with_its_text() {
    let home = Home::new();
    home.run("write 'It is generated' --guard --paths '*.pb.go'");

    let reply = home.reply("claude", &edit("s", "api/a.pb.go", "a", "b"));
    assert_contains(
        &reply["hookSpecificOutput"]["permissionDecisionReason"],
        "It is generated",
    );
}

#[test]
fn triggers_that_make_no_sense_are_refused() {
    let home = Home::new();
    home.fails(
        "write x --guard --command rm --keywords delete",
        "keywords cannot guard",
    );
    home.fails("write x --guard", "a guard needs");
    home.fails("write x --always --keywords a", "takes no condition");
    home.fails("write x --paths src/{a", "not a glob");
}

#[test]
fn what_does_not_fit_a_reply_comes_later_until_the_budget_is_spent() {
    const CLAUDE_CODES_LIMIT: usize = 10_000;
    let home = Home::new();
    let note = |n| json!({ "content": format!("{n} {}", "語".repeat(900)), "keywords": ["kiln"] });
    home.file("notes.jsonl", jsonl((0..40).map(note)));
    home.run("import notes.jsonl");
    home.run("config set budget 25000");
    let event = prompt("s", "kiln");

    let mut spent = 0;
    for _ in 0..3 {
        let size = home.context(&event).encode_utf16().count();
        assert!((1..=CLAUDE_CODES_LIMIT).contains(&size), "{size}");
        spent += size;
    }
    assert!((24_000..=25_000).contains(&spent), "{spent}");
    assert_eq!(home.context(&event), "");

    home.run("config unset budget");
    for expected in [10, 4, 0] {
        assert_eq!(home.hints(&event).len(), expected);
    }
}

#[test]
fn the_user_sees_a_line_for_each_hint_unless_that_is_off() {
    let home = Home::new();
    home.run("write 'Slowly \u{1b}[2J\nand twice' --keywords kiln --id kiln");

    let reply = home.reply("claude", &prompt("a", "kiln"));
    let shown = text_of(&reply["systemMessage"]);
    assert!(shown.starts_with("oncue [kiln, 20"), "{shown}");
    assert!(!shown.contains(['\n', '\u{1b}']), "{shown}");

    home.run("config set show_hints false");
    let reply = home.reply("claude", &prompt("b", "kiln"));
    assert_eq!(reply.get("systemMessage"), None);
}

fn is_nudged(home: &Home, event: &Value) -> bool {
    home.context(event).contains("oncue write")
}

#[test]
fn the_nudge_follows_a_correction_once() {
    let home = Home::new();
    let correction = prompt("s", "No, we use pnpm here");

    assert!(!is_nudged(&home, &prompt("s", "add a footer")));
    assert!(is_nudged(&home, &correction));
    assert!(!is_nudged(&home, &correction));
}

#[test]
fn the_nudge_follows_each_new_correction_and_slows_down_in_a_long_row() {
    let home = Home::new();
    let nudged = |number| is_nudged(&home, &prompt("s", &format!("Never touch file {number}")));

    let expected = [true, true, true, true, false, true, false];
    assert_eq!([1, 2, 3, 4, 5, 6, 7].map(nudged), expected);
}

#[test]
fn the_nudge_follows_a_refused_call() {
    let refusal = "The user doesn't want to proceed with this tool use. \
        To tell you how to proceed, the user said: use make";
    let calls = json!([{ "tool_name": "Bash", "tool_response": refusal }]);
    let batch = event("s", "PostToolBatch", json!({ "tool_calls": calls }));

    assert!(is_nudged(&Home::new(), &batch));
}

#[test]
fn the_nudge_follows_a_fix_once() {
    let home = Home::new();
    let passes = after_bash("s", "make");

    assert!(!is_nudged(&home, &passes));
    assert!(!is_nudged(&home, &failure("s", "make", "Exit code 1")));
    assert!(!is_nudged(&home, &after_bash("s", "ls")));
    assert!(is_nudged(&home, &passes));
    assert!(!is_nudged(&home, &passes));
}

#[test]
fn the_nudge_can_follow_every_call_or_nothing() {
    let home = Home::new();
    home.run("config set nudge always");
    assert!(is_nudged(&home, &after_bash("s", "make")));
    assert!(is_nudged(&home, &after_bash("s", "make")));
    assert!(!is_nudged(&home, &after_bash("s", "oncue list")));

    home.run("config set nudge off");
    assert!(!is_nudged(&home, &prompt("t", "No, we use pnpm here")));
}
