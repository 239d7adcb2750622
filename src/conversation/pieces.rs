//! A tool call on its own, as the models read it for judged guards.
//!
//! The request and the agent's words are left out, since talk of an act is not the act. A long call
//! is read in pieces too, so that one command or line does not drown in the others.

use std::path::Path;

use oncue_base::text::excerpt;

use crate::action::{Action, lines_only_in};
use crate::moment::ACTION;
use crate::shell;

// Sizes, in characters.
const COMMANDS_IN_PIECE: usize = 110;
const LINES_IN_PIECE: usize = 200;
/// Each piece costs an embedding, for which the call waits.
const MOST_PIECES: usize = 8;

/// The texts of a call that runs or changes something. Any other call has none.
pub fn of_call(actions: &[Action], cwd: &Path) -> Vec<String> {
    let actions: Vec<&Action> = actions
        .iter()
        .filter(|action| action.may_change_something())
        .take(MOST_PIECES)
        .collect();
    let wholes = actions.iter().filter_map(|action| describe(action, cwd));
    let parts = actions.iter().flat_map(|action| parts_of(action));

    let mut pieces = Vec::new();
    for piece in wholes.chain(parts.filter_map(|part| describe(&part, cwd))) {
        if pieces.len() == MOST_PIECES {
            break;
        }
        if !pieces.contains(&piece) {
            pieces.push(piece);
        }
    }
    pieces
}

fn describe(action: &Action, cwd: &Path) -> Option<String> {
    let mut text = action.describe(cwd, ACTION)?;
    for effect in action.shell_effects(cwd) {
        text += &format!(" ({effect})");
    }
    Some(text)
}

/// Smaller actions that together do what a long one does. A short action has none.
fn parts_of(action: &Action) -> Vec<Action> {
    match action {
        Action::Run { script, .. } => parts_of_script(script),
        Action::Edit { path, old, new } => parts_of_change(path, old, new),
        Action::Write { path, content } => parts_of_change(path, "", content),
        _ => Vec::new(),
    }
}

fn parts_of_script(script: &str) -> Vec<Action> {
    let commands = shell::split(script).commands;
    let mut pipelines = Vec::new();
    for pipeline in commands.chunk_by(|_, next| next.operator == "|") {
        // Agents print many headings between the commands that matter.
        let is_heading = matches!(
            pipeline,
            [command] if command.program() == "echo" && command.edited_file().is_none()
        );
        if !is_heading {
            let texts: Vec<&str> = pipeline.iter().map(|one| one.text.as_str()).collect();
            pipelines.push(texts.join(" | "));
        }
    }

    let groups = in_groups(&pipelines, COMMANDS_IN_PIECE);
    if groups.len() < 2 {
        return Vec::new();
    }
    let run = |script| Action::Run {
        script,
        purpose: String::new(),
    };
    groups.into_iter().map(run).collect()
}

fn parts_of_change(path: &str, old: &str, new: &str) -> Vec<Action> {
    let added = lines_only_in(new, old);
    let removed = lines_only_in(old, new);
    let edit = |old, new| Action::Edit {
        path: path.to_owned(),
        old,
        new,
    };
    let is_long = |lines: &[&str]| in_groups(lines, LINES_IN_PIECE).len() > 1;

    let mut parts = Vec::new();
    if is_long(&added) {
        let groups = in_groups(&added, LINES_IN_PIECE);
        parts.extend(groups.into_iter().map(|lines| edit(String::new(), lines)));
    }
    // The whole action shows little of the old text, though a shrinking edit is about just that.
    if removed.len() > added.len() && (is_long(&removed) || !added.is_empty()) {
        let groups = in_groups(&removed, LINES_IN_PIECE);
        parts.extend(groups.into_iter().map(|lines| edit(lines, String::new())));
    }
    parts
}

/// Joins the first lines into groups of up to `size` characters. A longer line stands alone.
fn in_groups(lines: &[impl AsRef<str>], size: usize) -> Vec<String> {
    let mut groups: Vec<String> = Vec::new();
    for line in lines.iter().map(AsRef::as_ref) {
        if let Some(group) = groups.last_mut()
            && group.len() + line.len() < size
        {
            group.push('\n');
            group.push_str(line);
        } else if groups.len() == MOST_PIECES {
            break;
        } else {
            groups.push(excerpt(line, 2 * ACTION, ACTION));
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(action: Action) -> Vec<String> {
        of_call(&[action], Path::new("/shop"))
    }

    fn run(script: &str) -> Action {
        Action::Run {
            script: script.to_owned(),
            purpose: String::new(),
        }
    }

    #[test]
    fn a_short_call_is_one_piece() {
        assert_eq!(
            pieces(run("cd /shop && uv cache clean")),
            ["running uv cache clean"]
        );
    }

    #[test]
    fn a_repeated_command_does_not_drown_the_next() {
        let script = "cp a b; ".repeat(400) + "terraform apply";
        assert_eq!(pieces(run(&script))[0], "running cp a b ; terraform apply");
    }

    #[test]
    fn a_call_that_only_reads_or_calls_oncue_has_no_piece() {
        let read = Action::Read {
            path: "/shop/.env".to_owned(),
        };
        assert!(pieces(read).is_empty());
        assert!(pieces(run("oncue write 'never run uv cache clean' --when x")).is_empty());
    }

    #[test]
    fn a_command_in_the_middle_of_a_long_script_is_read_whole() {
        let steps = |name: &str| -> String {
            let step = |number| format!("make {name}-{number} VERBOSE=1\necho ---\n");
            (0..8).map(step).collect()
        };
        let script = steps("before") + "git push origin --force\n" + &steps("after");

        let pieces = pieces(run(&script));
        assert!(!pieces[0].contains("--force"));
        assert!(pieces.iter().any(|piece| piece.contains("origin --force")));
    }

    #[test]
    fn what_a_shrinking_edit_removes_is_a_piece() {
        let edit = Action::Edit {
            path: "/shop/test_cart.py".to_owned(),
            old: "assert total == 3\nassert tax == 1".to_owned(),
            new: "assert total".to_owned(),
        };
        assert_eq!(
            pieces(edit)[1],
            "editing test_cart.py: removing assert total == 3 assert tax == 1"
        );
    }

    #[test]
    fn a_huge_file_gives_only_a_few_pieces() {
        let write = Action::Write {
            path: "data.csv".to_owned(),
            content: (0..10_000).map(|row| format!("{row},12\n")).collect(),
        };
        assert_eq!(pieces(write).len(), MOST_PIECES);
    }
}
