//! Saving a guard, being told to, and rewording one.

use serde_json::{Value, json};

use crate::mcp::call;
use crate::support::*;

fn guards(home: &Home, id: &str) -> bool {
    home.json(&["show", id])["guard"] == true
}

/// Runs the `oncue edit` command that ends a line of the text.
fn run_suggested(home: &Home, text: &str) -> String {
    let (_, rest) = text.split_once(": oncue ").expect(text);
    home.run(rest.lines().next().unwrap())
}

#[test]
fn the_suggested_command_makes_a_guard() {
    for rule in [
        "--when 'cleaning a cache'",
        "--command 'uv cache'",
        "--keywords uv",
    ] {
        let home = Home::new();
        let write = format!("write \"Never run uv cache clean, we're offline\" --id uv {rule}");
        run_suggested(&home, &home.warnings(write.as_str()));
        assert!(guards(&home, "uv"), "{rule}");
    }
}

#[test]
fn an_edit_says_how_a_condition_and_a_trigger_combine() {
    let home = Home::new();
    home.write("lint", "Fix the cause", "silencing a linter");

    let both = home.run("edit lint --keywords nolint");
    assert_contains(&both, "only when both");
    let either = run_suggested(&home, &both);
    assert_contains(&either, "when either");
    assert_eq!(run_suggested(&home, &either), both);
}

#[test]
fn a_judged_guard_outlasts_each_change_of_its_wording() {
    let home = Home::new();
    home.run("write Old --guard --when 'dropping a table' --paths '*.sql' --id old");

    home.run("edit old --text Newer --when 'dropping tables' --no-triggers");
    assert!(guards(&home, "old"));

    home.run("write Newest --when 'deleting tables' --replaces old --id new");
    assert!(guards(&home, "new"));

    let line = json!({ "id": "new", "content": "Reworded", "when": "deleting tables" });
    home.run(&["import", &home.file("notes.jsonl", jsonl([line]))]);
    assert!(guards(&home, "new"));

    home.run("write Plain --when 'emptying tables' --id plain");
    home.fails("review --merge plain new", "a guard with a condition");

    home.run("edit new --no-guard");
    assert!(!guards(&home, "new"));
}

#[test]
fn an_imported_note_that_the_user_made_a_guard_stays_one() {
    let home = Home::new();
    let file = home.file(
        "memory.md",
        "## Backups\nKeep the nightly backups of the replica.\n",
    );
    home.run(&["import", &file]);
    let id = home.texts().into_keys().next().unwrap();
    home.run(&["edit", &id, "--guard"]);

    home.file(
        "memory.md",
        "## Backups\nKeep all the nightly backups of the replica.\n",
    );
    home.run(&["import", &file]);
    assert_contains(&home.texts()[&id], "Keep all");
    assert!(guards(&home, &id));
}

#[test]
fn an_agent_can_save_every_kind_of_rule() {
    let home = Home::new();
    let rules = [
        json!({ "guard": true, "when": "dropping a table" }),
        json!({ "guard": true, "commands": ["git push"], "tools": ["WebFetch"] }),
        json!({ "adds": ["[\"']use client"], "adds_in": ["*.ts"], "when": "x", "either": true }),
        json!({ "outputs": ["ENOSPC"], "repeat": true }),
    ];
    for rule in rules {
        let note = with(
            rule.clone(),
            json!({ "content": "Mind it", "global": true }),
        );
        let reply = call(&home, "write_memory", note).unwrap();

        let id = reply.split_whitespace().nth(1).unwrap();
        let saved: Value = home.json(&["show", id]);
        assert_eq!(with(saved.clone(), rule), saved);
    }
}

#[test]
fn hookifys_rules_are_found_followed_and_enforced() {
    let mut home = Home::new();
    let rule = |pattern: &str| {
        format!("---\nname: fire\nevent: bash\naction: block\npattern: {pattern}\n---\nAsk first\n")
    };
    home.file("shop/.git/HEAD", "");
    home.file("shop/.gitignore", ".claude/*.local.md\n");
    home.file(
        "shop/.claude/hookify.fire.local.md",
        rule(r"kilnctl\s+fire"),
    );
    home.file(
        "shop/.claude/hookify.end.local.md",
        "---\nname: end\nevent: stop\n---\nTest\n",
    );
    home.cwd = home.at("shop");
    assert_contains(home.warnings("import ."), "the rule `end` is left out");

    let refuses = |command| {
        let reply = home.reply("claude", &home.here(bash(command, command)));
        reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    };
    assert!(refuses("KILNCTL  fire"));
    assert!(!refuses("kilnctl cool"));

    home.file(
        "shop/.claude/hookify.fire.local.md",
        rule("kilnctl (fire|vent)"),
    );
    home.hints(&home.here(start("s", "startup")));
    eventually(|| home.run("list").contains("vent"));
    assert!(refuses("kilnctl vent"));
}
