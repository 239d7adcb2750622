//! No way of saving a note lets a secret in, unless a person forces it.

use serde_json::json;

use crate::mcp::call;
use crate::support::*;

const SECRET: &str = "tr0ub4dor";
const LOGIN: &str = "DB_PASSWORD=tr0ub4dor";
const REFUSAL: &str = "looks like it holds a password";

#[test]
fn write_and_edit_refuse_a_secret() {
    let home = Home::with_kiln_note();
    home.fails(&["write", LOGIN, "--always"], REFUSAL);
    home.fails(&["write", "Log in", "--when", "x", "--cue", LOGIN], REFUSAL);
    home.fails(&["edit", "slow", "--text", LOGIN], REFUSAL);
    home.fails(&["edit", "slow", "--when", LOGIN], REFUSAL);

    let typed = home.file("typed", format!("---\nwhen: x\n---\n{LOGIN}"));
    home.command("edit slow")
        .env("VISUAL", format!("cp {typed}"))
        .env("TMPDIR", &home.root)
        .fails(REFUSAL);
    home.assert_stores_nowhere(SECRET);
}

#[test]
fn mcp_refuses_a_secret_and_has_no_override() {
    let home = Home::new();
    home.write("a", "Log in first", "using the database");

    let note = json!({ "content": "Log in", "when": LOGIN, "global": true });
    assert_contains(call(&home, "write_memory", note).unwrap_err(), REFUSAL);
    let cues = json!({ "notes": [{ "id": "a", "cues": [LOGIN] }] });
    assert_contains(call(&home, "add_cues", cues).unwrap_err(), REFUSAL);

    let forced = json!({ "content": LOGIN, "when": "x", "global": true, "force": true });
    assert!(call(&home, "write_memory", forced).is_err());
    home.assert_stores_nowhere(SECRET);
}

#[test]
fn a_forced_note_fires_and_can_be_kept_up() {
    let home = Home::new();
    home.run(&["write", LOGIN, "--keywords", "kiln", "--id", "a", "--force"]);
    assert_eq!(home.hints(&prompt("s", "the kiln")), ["a"]);

    for command in [
        "mute a",
        "unmute a",
        "review --confirm a",
        "edit a --priority high",
        "forget a",
        "restore a",
    ] {
        home.run(command);
    }
}

#[test]
fn an_import_leaves_a_secret_out_by_file_and_line() {
    let records = jsonl([
        json!({ "content": "Fonts are static", "keywords": "fonts" }),
        json!({ "content": LOGIN, "keywords": "database" }),
    ]);
    let memory = format!("## Fonts\n- Fonts are static\n\n## Database\n- Be quick\n- {LOGIN}\n");

    for (file, text, line) in [("a.jsonl", records, 2), ("MEMORY.md", memory, 6)] {
        let home = Home::new();
        home.file(file, text);

        home.fails(&["import", file], &format!("{file}, line {line}: the note"));
        assert_eq!(home.texts().len(), 1);
        home.assert_stores_nowhere(SECRET);

        home.run(&["import", file, "--force"]);
        assert_eq!(home.texts().len(), 2);
    }
}
