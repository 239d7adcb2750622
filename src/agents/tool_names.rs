//! The names by which a trigger can know a tool, so that one note serves every agent.

use oncue_conversation::action::Action;
use oncue_conversation::event::Event;

use crate::{Agent, tools};

impl Agent {
    /// Returns the name of the tool that the event calls, and then the default agent's name for a
    /// tool that does the same. An event that has no actions has none.
    pub fn tool_names(self, event: &Event) -> Vec<String> {
        let mut names = Vec::new();
        if event.actions.is_empty() {
            return names;
        }
        if !event.tool.is_empty() {
            names.push(event.tool.clone());
        }
        if self != Self::default() || event.tool.is_empty() {
            names.extend(
                event
                    .actions
                    .iter()
                    .filter_map(usual_name)
                    .map(str::to_owned),
            );
            names.extend(usual_mcp_name(&event.tool));
        }
        names
    }
}

fn usual_name(action: &Action) -> Option<&'static str> {
    match action {
        Action::Run { .. } => Some("Bash"),
        Action::Read { .. } => Some("Read"),
        Action::Edit { .. } => Some("Edit"),
        Action::Write { .. } => Some("Write"),
        Action::Own { .. } => None,
        Action::Other { doing, .. } => {
            let examples = [
                ("WebFetch", tools::fetch_page("", "")),
                ("WebSearch", tools::search_web("")),
                ("Grep", tools::search_code("", "", "")),
                ("Glob", tools::list_files("", "")),
            ];
            let does_the_same = |example: &Action| matches!(example, Action::Other { doing: own, .. } if own == doing);
            let (name, _) = examples
                .iter()
                .find(|(_, example)| does_the_same(example))?;
            Some(name)
        }
    }
}

/// Some agents write `mcp_SERVER_TOOL` for `mcp__SERVER__TOOL`.
fn usual_mcp_name(name: &str) -> Option<String> {
    let (server, tool) = name.strip_prefix("mcp_")?.split_once('_')?;
    (!server.is_empty()).then(|| format!("mcp__{server}__{tool}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(agent: &str, event_name: &str, tool: &str) -> Vec<String> {
        let agent = Agent::with_id(&agent.into()).unwrap();
        let wire = json!({ "hook_event_name": event_name, "tool_name": tool }).to_string();
        agent.tool_names(&agent.parse_event(wire.as_bytes(), None).unwrap())
    }

    #[test]
    fn another_agents_tool_has_the_usual_name_too() {
        assert_eq!(
            names("gemini", "BeforeTool", "web_fetch"),
            ["web_fetch", "WebFetch"]
        );
        assert_eq!(
            names("gemini", "BeforeTool", "mcp_github_create_issue"),
            ["mcp_github_create_issue", "mcp__github__create_issue"]
        );
    }

    #[test]
    fn the_default_agents_tool_has_only_its_own_name() {
        assert_eq!(names("claude", "PreToolUse", "MultiEdit"), ["MultiEdit"]);
    }
}
