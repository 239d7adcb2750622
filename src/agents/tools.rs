//! Turns a tool call, by the name and input that an agent gives it, into an `Action`.

use serde_json::Value;

use oncue_conversation::action::Action;

pub fn action(name: &str, input: &Value) -> Action {
    let field = |key: &str| input[key].as_str().unwrap_or_default().to_owned();
    let fields = |keys: &[&str]| {
        keys.iter()
            .map(|key| field(key))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let each = |list: &str, key: &str| {
        let items = input[list].as_array().into_iter().flatten();
        items
            .filter_map(|item| item[key].as_str())
            .collect::<Vec<_>>()
            .join("\n")
    };
    let other = |doing: &str, detail: String| Action::Other {
        doing: doing.to_owned(),
        detail,
    };
    match name {
        "Bash" => Action::Run {
            script: field("command"),
            purpose: field("description"),
        },
        "Read" => Action::Read {
            path: field("file_path"),
        },
        "Edit" => Action::Edit {
            path: field("file_path"),
            old: field("old_string"),
            new: field("new_string"),
        },
        "MultiEdit" => Action::Edit {
            path: field("file_path"),
            old: each("edits", "old_string"),
            new: each("edits", "new_string"),
        },
        "NotebookEdit" => Action::Edit {
            path: field("notebook_path"),
            old: String::new(),
            new: field("new_source"),
        },
        "Write" => Action::Write {
            path: field("file_path"),
            content: field("content"),
        },
        "Grep" => other(
            "searching the code for",
            fields(&["pattern", "path", "glob"]),
        ),
        "Glob" | "LS" => other("listing files", fields(&["pattern", "path"])),
        "Task" | "Agent" => other(
            "delegating to a subagent:",
            fields(&["description", "prompt"]),
        ),
        "TodoWrite" => other("updating the todo list:", current_todos(input)),
        "TaskCreate" | "TaskUpdate" => {
            other("updating the todo list:", fields(&["subject", "status"]))
        }
        "ExitPlanMode" => other("proposing a plan:", field("plan")),
        "AskUserQuestion" => other("asking the user:", each("questions", "question")),
        "WebSearch" => other("searching the web for", field("query")),
        "WebFetch" => other("fetching the web page", fields(&["url", "prompt"])),
        "KillShell" | "KillBash" | "TaskStop" => {
            other("killing a background process", String::new())
        }
        "BashOutput" | "TaskOutput" => {
            other("reading a background process's output", String::new())
        }
        _ if name.starts_with("mcp__oncue__") => Action::Own {
            arguments: vec![
                name.replace("mcp__oncue__", ""),
                field("content"),
                field("id"),
            ],
        },
        _ => other(
            &format!(
                "calling {}:",
                name.trim_start_matches("mcp__").replace("__", " ")
            ),
            flatten(input),
        ),
    }
}

/// The todo being worked on, or else all of them.
fn current_todos(input: &Value) -> String {
    let todos = input["todos"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default();
    let started = |todo: &&Value| todo["status"] == "in_progress";
    let any_started = todos.iter().any(|todo| started(&todo));
    let shown = todos.iter().filter(|todo| !any_started || started(todo));
    shown
        .filter_map(|todo| todo["content"].as_str())
        .collect::<Vec<_>>()
        .join("; ")
}

fn flatten(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(flatten).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| format!("{key}={}", flatten(value)))
            .collect::<Vec<_>>()
            .join(" "),
        Value::Null => String::new(),
        _ => value.to_string(),
    }
}
