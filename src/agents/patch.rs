//! The patches that begin with `*** Begin Patch`, which several agents' tools take.

use std::path::Path;

use oncue_conversation::action::Action;

use crate::tools;

/// Returns an action for each file that the patch changes.
pub fn actions(patch: &str) -> Vec<Action> {
    let mut actions = Vec::new();
    for line in patch.lines() {
        if let Some(action) = action_of_header(line) {
            actions.push(action);
        } else if let Some(action) = actions.last_mut() {
            add_line(action, line);
        }
    }
    actions
}

/// Returns the actions of a script that is `apply_patch` with a heredoc, perhaps after a `cd`.
pub fn actions_of_script(script: &str) -> Option<Vec<Action>> {
    let (first_line, patch) = script.trim_start().split_once('\n')?;
    let words = shlex::split(first_line.split_once("<<")?.0)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let folder = match words[..] {
        ["apply_patch"] => "",
        ["cd", folder, "&&", "apply_patch"] => folder,
        _ => return None,
    };

    let mut actions = actions(patch);
    for action in &mut actions {
        if let Action::Edit { path, .. } | Action::Write { path, .. } = action {
            *path = Path::new(folder).join(&path).display().to_string();
        }
    }
    Some(actions)
}

fn action_of_header(line: &str) -> Option<Action> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(": ")?;
    match verb {
        "Add File" => Some(tools::write(path.trim(), "")),
        "Update File" | "Move to" | "Delete File" => Some(tools::edit(path.trim(), "", "")),
        _ => None,
    }
}

/// Adds a line of a patch to the text that the action removes or adds.
pub fn add_line(action: &mut Action, line: &str) {
    let text = match (action, line.chars().next()) {
        (Action::Write { content, .. }, Some('+')) => content,
        (Action::Edit { new, .. }, Some('+')) => new,
        (Action::Edit { old, .. }, Some('-')) => old,
        _ => return,
    };
    text.push_str(&line[1..]);
    text.push('\n');
}
