//! The actions that agents' tools have in common. Each agent maps its own tools to these.
//!
//! The models were trained on these words, so changing them needs a new training run.

use oncue_conversation::action::{Action, CALLING, SEARCHING_CODE};
use serde_json::Value;

use crate::Agent;
use crate::json::field;

/// oncue's own MCP tools have the first prefix, or the second if a plugin brought them.
const OWN_TOOL_PREFIXES: [&str; 2] = ["mcp__oncue__", "mcp__plugin_oncue_oncue__"];

/// Returns the action of a tool call in a suite. Suites name tools as the default agent does.
pub fn action(name: &str, input: &Value) -> Action {
    (Agent::default().0.action)(name, input)
}

pub(crate) fn run(script: &str, purpose: &str) -> Action {
    Action::Run {
        script: script.to_owned(),
        purpose: purpose.to_owned(),
    }
}

pub(crate) fn read(path: &str) -> Action {
    Action::Read {
        path: path.to_owned(),
    }
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> Action {
    Action::Edit {
        path: path.to_owned(),
        old: old.to_owned(),
        new: new.to_owned(),
    }
}

pub(crate) fn write(path: &str, content: &str) -> Action {
    Action::Write {
        path: path.to_owned(),
        content: content.to_owned(),
    }
}

pub(crate) fn search_code(pattern: &str, path: &str, glob: &str) -> Action {
    other(SEARCHING_CODE, &[pattern, path, glob])
}

pub(crate) fn list_files(pattern: &str, path: &str) -> Action {
    other("listing files", &[pattern, path])
}

pub(crate) fn delegate(description: &str, prompt: &str) -> Action {
    other("delegating to a subagent:", &[description, prompt])
}

pub(crate) fn update_todos(details: &[&str]) -> Action {
    other("updating the todo list:", details)
}

/// Returns the todos that are in progress, or all of them if none is.
pub(crate) fn current_todos(todos: &[Value]) -> String {
    let is_started = |todo: &Value| todo["status"] == "in_progress";
    let any_started = todos.iter().any(is_started);

    let shown: Vec<_> = todos
        .iter()
        .filter(|todo| !any_started || is_started(todo))
        .filter_map(|todo| todo["content"].as_str())
        .collect();
    shown.join("; ")
}

pub(crate) fn propose_plan(plan: &str) -> Action {
    other("proposing a plan:", &[plan])
}

pub(crate) fn ask_user(questions: &str) -> Action {
    other("asking the user:", &[questions])
}

pub(crate) fn search_web(query: &str) -> Action {
    other("searching the web for", &[query])
}

pub(crate) fn fetch_page(url: &str, prompt: &str) -> Action {
    other("fetching the web page", &[url, prompt])
}

pub(crate) fn kill_process() -> Action {
    other("killing a background process", &[])
}

pub(crate) fn read_process_output() -> Action {
    other("reading a background process's output", &[])
}

/// A call of one of oncue's own MCP tools, named without the agent's prefix.
pub(crate) fn call_oncue(tool: &str, input: &Value) -> Action {
    let arguments = [tool, field(input, "content"), field(input, "id")];
    Action::Own {
        arguments: arguments.map(str::to_owned).into(),
    }
}

/// A call of a tool that has no words of its own. An MCP tool may be named `mcp__SERVER__TOOL`.
pub(crate) fn call_other(name: &str, input: &Value) -> Action {
    let mut prefixes = OWN_TOOL_PREFIXES.iter();
    if let Some(tool) = prefixes.find_map(|prefix| name.strip_prefix(prefix)) {
        return call_oncue(tool, input);
    }

    let name = name.trim_start_matches("mcp__").replace("__", " ");
    other(&format!("{CALLING} {name}:"), &[&flatten(input)])
}

fn other(doing: &str, details: &[&str]) -> Action {
    Action::Other {
        doing: doing.to_owned(),
        detail: details.join(" "),
    }
}

fn flatten(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(flatten).collect();
            items.join(", ")
        }
        Value::Object(fields) => {
            let pairs: Vec<_> = fields
                .iter()
                .map(|(key, value)| format!("{key}={}", flatten(value)))
                .collect();
            pairs.join(" ")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_tool_is_described_by_its_name_and_input() {
        let input = json!({ "title": "Crash", "labels": ["bug", 2] });
        let expected = other("calling tracker file_bug:", &["title=Crash labels=bug, 2"]);
        assert_eq!(action("mcp__tracker__file_bug", &input), expected);
    }
}
