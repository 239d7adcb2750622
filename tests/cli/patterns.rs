//! The triggers that are regular expressions: added text, a tool's output and a tool's name.

use serde_json::{Value, json};

use crate::support::*;

fn is_refused(home: &Home, agent: &str, event: &Value) -> bool {
    home.reply(agent, event).to_string().contains("deny")
}

fn gemini_call(name: &str, tool: &str, input: Value, response: Value) -> Value {
    let call = tool_event("s", name, tool, input);
    with(call, json!({ "tool_response": response }))
}

#[test]
fn added_text_guards_only_the_files_that_it_is_confined_to() {
    let home = Home::new();
    home.run(r"write 'Use the logger' --guard --adds 'console\.log' --adds-in '*.ts'");

    let refuses = |path, old, new| is_refused(&home, "claude", &edit("s", path, old, new));
    assert!(refuses("src/a.ts", "go()", "console.log(1)"));
    assert!(!refuses("notes.md", "go()", "console.log(1)"));
    assert!(!refuses("src/a.ts", "console.log(1)", "go()"));
}

#[test]
fn added_text_is_found_in_any_file_of_a_patch() {
    let home = Home::new();
    home.run("write 'No bees' --adds '^b$' --adds-in '*.sql'");
    let event = patch("s", &["a.txt", "db/1.sql"]);
    assert_contains(home.context_for("codex", &event), "No bees");
}

#[test]
fn gemini_is_told_after_a_write_of_what_that_added() {
    let home = Home::new();
    home.run("write 'Use the logger' --adds console");
    let input = json!({ "file_path": home.at("a.ts"), "content": "console.log(1)" });
    let call = |name| gemini_call(name, "write_file", input.clone(), json!({}));
    assert_eq!(home.reply("gemini", &call("BeforeTool")), Value::Null);

    home.file("a.ts", "console.log(1)");
    assert_contains(home.context_for("gemini", &call("AfterTool")), "logger");
}

#[test]
fn an_output_is_matched_after_a_success_and_after_a_failure() {
    let home = Home::new();
    home.run(r"write 'Free the port' --output 'EADDRINUSE.*:\d+' --id port");
    let error = "listen EADDRINUSE on :3000";
    let success = |session, response| {
        let fields = json!({ "tool_response": response });
        with(after_bash(session, "npm start"), fields)
    };

    let on_stderr = success("a", json!({ "stdout": "", "stderr": error }));
    assert_eq!(home.hints(&on_stderr), ["port"]);
    assert_eq!(home.hints(&failure("b", "npm start", error)), ["port"]);
    assert_contains(
        home.context_for("codex", &success("c", json!(error))),
        "port",
    );
    assert_eq!(home.hints(&bash("d", error)).len(), 0);
}

#[test]
fn gemini_is_told_of_a_tools_error_at_the_next_event_that_takes_text() {
    let home = Home::new();
    home.run("write 'Ask for access' --output EACCES");
    let after = |response| gemini_call("AfterTool", "read_file", json!({}), response);

    let failure = after(json!({ "error": { "message": "EACCES" } }));
    assert_eq!(home.reply("gemini", &failure), Value::Null);
    assert_contains(home.context_for("gemini", &after(json!({}))), "access");
}

#[test]
fn a_tools_name_guards() {
    let home = Home::new();
    home.run("write 'Ask first' --guard --tool WebFetch --tool 'mcp__github__.*'");

    let refuses = |tool| {
        let event = tool_event(tool, "PreToolUse", tool, json!({}));
        is_refused(&home, "claude", &event)
    };
    assert!(refuses("WebFetch"));
    assert!(refuses("mcp__github__create_issue"));
    assert!(!refuses("WebSearch"));
}

#[test]
fn a_trigger_that_could_not_work_is_refused_with_its_cause() {
    let home = Home::new();
    home.fails("write x --adds 'log('", "unclosed group, at character 4");
    home.fails("write x --tool 'mcp__github__*'", "write `.*`");
    home.fails("write x --guard --output failed", "cannot guard");
    home.fails("write x --adds-in '*.ts'", "the note has none");
    home.fails("write x --either --keywords a", "needs both");
    home.fails("write x --guard --when done --at-end", "cannot guard");
}

#[test]
fn a_bad_pattern_in_one_file_leaves_the_other_notes_working() {
    let home = Home::new();
    home.run("write 'Use the logger' --adds console --id logger");
    let notes = home
        .own_paths()
        .into_iter()
        .find(|path| path.ends_with("notes"));
    std::fs::write(notes.unwrap().join("bad.md"), "---\nadds: (\n---\nBad\n").unwrap();

    assert_eq!(home.hints(&edit("s", "a.ts", "", "console(")), ["logger"]);
}

#[test]
fn with_either_a_trigger_needs_no_verdict() {
    let home = Home::new();
    home.run("write 'Fix it' --when 'silencing a linter' --keywords nolint --id lint");
    assert_eq!(home.hints(&prompt("a", "add nolint")).len(), 0);

    home.run("edit lint --either");
    assert_eq!(home.hints(&prompt("b", "add nolint")), ["lint"]);
}

#[test]
fn added_text_goes_by_the_project_of_its_file() {
    let home = Home::after(
        "r shop; r blog; clone shop two; git -C shop worktree add -q ../tree
         o shop write 'Use the logger' --project --guard --adds console --adds-in 'src/**'
         o shop write 'Do not stop' --project --guard --adds debugger",
    );
    let refuses = |folder: &str, file: &str, text: &str| {
        let input = json!({ "file_path": home.at(file), "content": text });
        let event = tool_event(folder, "PreToolUse", "Write", input);
        is_refused(
            &home,
            "claude",
            &with(event, json!({ "cwd": home.at(folder) })),
        )
    };

    assert!(refuses("blog", "shop/src/a.ts", "console"));
    assert!(refuses("blog", "two/a.ts", "debugger"));
    assert!(refuses("shop", "tree/src/a.ts", "console"));
    assert!(!refuses("blog", "shop/a.ts", "console"));
    assert!(!refuses("shop", "blog/a.ts", "debugger"));
}
