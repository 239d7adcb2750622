//! The MCP server, with the arguments that models really send.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::*;

fn home_in_project() -> Home {
    let mut home = Home::new();
    home.file("shop/.git/HEAD", "");
    home.cwd = home.at("shop");
    home
}

/// Calls one tool of a new server, and returns its text, or its error's.
pub fn call(home: &Home, tool: &str, arguments: impl ToString) -> Result<String, String> {
    let client = json!({ "name": "test", "version": "1" });
    let greeting =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let parameters = json!({ "name": tool, "arguments": "ARGUMENTS" });
    let messages = jsonl([
        json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters }),
    ]);
    let messages = messages.replace("\"ARGUMENTS\"", &arguments.to_string());

    let mut server = home.command("mcp").spawn().unwrap();
    server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(messages.as_bytes())
        .unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let reply: Value = serde_json::from_str(&replies.nth(1).unwrap().unwrap()).unwrap();
    server.wait().unwrap();

    let text = text_of(&reply["result"]["content"][0]["text"]).to_owned();
    if reply["result"]["isError"] == true {
        Err(text)
    } else {
        Ok(text)
    }
}

#[test]
fn an_unknown_argument_is_refused_by_name_and_nothing_is_saved() {
    let home = home_in_project();
    let nested = json!([{ "id": "a", "cues": [], "urgent": true }]);
    for (tool, arguments) in [
        (
            "write_memory",
            json!({ "content": "a", "paths": ["a"], "urgent": true }),
        ),
        ("search_memories", json!({ "query": "a", "urgent": true })),
        ("list_memories_without_cues", json!({ "urgent": true })),
        ("add_cues", json!({ "notes": nested })),
    ] {
        assert_contains(
            call(&home, tool, arguments).unwrap_err(),
            "no argument \"urgent\"",
        );
    }
    assert_eq!(home.texts().len(), 0);
}

#[test]
fn a_null_counts_as_left_out() {
    let home = home_in_project();
    let note = json!({ "content": "Cents", "keywords": ["sum"], "when": null, "global": null });
    assert_contains(call(&home, "write_memory", note).unwrap(), "only in");

    let search = json!({ "query": "cents", "limit": null });
    assert_contains(call(&home, "search_memories", search).unwrap(), "Cents");
}

#[test]
fn a_list_or_a_flag_may_come_as_text() {
    for (sent, meant) in [
        (r#"["*.sql", "db/*"]"#, json!(["*.sql", "db/*"])),
        ("*.{c,h}, [ab].rs", json!(["*.{c,h}", "[ab].rs"])),
        ("[ab].rs", json!(["[ab].rs"])),
    ] {
        let home = home_in_project();
        let note = json!({ "content": "a", "paths": sent, "global": "true" });
        assert_contains(call(&home, "write_memory", note).unwrap(), "every project");
        assert_eq!(home.column("list", "paths"), [meant]);
    }
}

#[test]
fn a_broken_list_is_not_taken_for_an_item() {
    let note = json!({ "content": "a", "keywords": "['a', 'b']" });
    let error = call(&home_in_project(), "write_memory", note).unwrap_err();
    assert_contains(error, "`keywords`: the list is not valid JSON");
}

#[test]
fn cues_may_come_as_text_within_text() {
    let home = home_in_project();
    home.write("1234", "Sign it", "about to commit");
    let notes = json!([{ "id": 1234, "cues": "running git commit, with a message" }]);

    let reply = call(&home, "add_cues", json!({ "notes": notes.to_string() }));
    assert_eq!(reply.unwrap(), "1234 has 1 cue");
}

#[test]
fn half_an_emoji_costs_only_itself() {
    let home = home_in_project();
    call(
        &home,
        "write_memory",
        r#"{"content": "cut \ud83d", "keywords": ["a"]}"#,
    )
    .unwrap();
    assert_eq!(home.column("list", "content"), ["cut \u{fffd}"]);
}

#[test]
fn in_the_home_only_a_global_note_is_saved() {
    let home = Home::new();
    let note = json!({ "content": "a", "keywords": ["a"] });
    assert_contains(
        call(&home, "write_memory", &note).unwrap_err(),
        "is no project",
    );

    let global = with(note, json!({ "global": true }));
    assert_contains(
        call(&home, "write_memory", global).unwrap(),
        "every project",
    );
}

#[test]
fn the_note_to_correct_may_come_as_a_list_of_one() {
    let home = home_in_project();
    home.run("write Slowly --keywords kiln --id kiln");
    let correct = |ids| {
        call(
            &home,
            "write_memory",
            json!({ "content": "Fast", "replaces": ids }),
        )
    };

    assert_contains(correct(json!(["kiln", "oven"])).unwrap_err(), "`replaces`");
    correct(json!(["kiln"])).unwrap();
    assert_contains(home.context(&prompt("s", "kiln")), "Fast");
}
