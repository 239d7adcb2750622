//! The course of a conversation: facts that no single step shows, counted from its recent turns.
//!
//! Each fact is a plain sentence, so that a condition such as "the same test has failed three
//! times" can be judged like any other.

use std::collections::HashSet;

use oncue_base::text::{head, tail};
use oncue_base::words::{Term, terms};

use crate::action::Action;
use crate::event::{EventKind, ToolResult, ToolStatus, Turn};
use crate::shell;

/// The facts are counted over so many of the latest tool calls.
pub const COUNTED_STEPS: usize = 30;

// A count is worth mentioning from these numbers on.
const REPEATED_FAILURES: usize = 2;
const FAILED_CALLS: usize = 3;
const EMPTY_SEARCHES: usize = 2;
const REPEATED_EDITS: usize = 4;
const REPEATED_READS: usize = 3;

/// A prompt repeats an earlier one if they share this part of their terms, and at least so many.
const REPEATED_SHARE: f32 = 0.5;
const FEWEST_SHARED_TERMS: usize = 3;

const SEARCH_PROGRAMS: [&str; 6] = ["grep", "rg", "ag", "ack", "find", "fd"];

/// The facts that the event, or the step just before it, has made true.
pub(super) fn facts(kind: &EventKind, history: &[Turn]) -> Vec<String> {
    // All steps here are newest first.
    let mut steps: Vec<&ToolResult> = Vec::new();
    if let EventKind::Failure(result) = kind {
        steps.push(result);
    }
    let earlier = history.iter().rev().filter_map(|turn| match turn {
        Turn::Tool(result) if !result.action.calls_oncue() => Some(result),
        _ => None,
    });
    steps.extend(earlier.take(COUNTED_STEPS));

    let mut facts = Vec::new();
    if steps
        .first()
        .is_some_and(|last| last.status == ToolStatus::Refused)
        || is_refusal(kind)
    {
        facts.push("the user has just rejected a tool call".to_owned());
    }
    match kind {
        EventKind::Call(action) => facts.extend(repeated_on_file(action, &steps)),
        _ if kind
            .prompt()
            .is_some_and(|words| repeats_a_prompt(words, history)) =>
        {
            facts.push("the user is repeating what they said before".to_owned());
        }
        _ => {}
    }
    // What the tools did before a prompt belongs to the last turn.
    let is_new_turn = kind.prompt().is_some() || matches!(history.last(), Some(Turn::User(_)));
    if !is_new_turn || matches!(kind, EventKind::Failure(_)) {
        facts.extend(
            empty_searches(&steps)
                .or_else(|| runs_of_command(&steps))
                .or_else(|| failed_calls(&steps)),
        );
    }
    facts
}

fn is_refusal(kind: &EventKind) -> bool {
    matches!(
        kind,
        EventKind::Results {
            refusal: Some(_),
            ..
        }
    )
}

fn repeats_a_prompt(words: &str, history: &[Turn]) -> bool {
    let terms_of = |words: &str| terms(head(words, 600));
    let is_repeat = |new: &HashSet<Term>, old: HashSet<Term>| {
        let shared = new.intersection(&old).count();
        shared >= FEWEST_SHARED_TERMS
            && shared as f32 >= REPEATED_SHARE * new.len().max(old.len()) as f32
    };
    // The transcript may have this very prompt already, as its last turn.
    let earlier = match history {
        [earlier @ .., Turn::User(last)] if last == words => earlier,
        _ => history,
    };
    let new = terms_of(words);
    earlier
        .iter()
        .any(|turn| matches!(turn, Turn::User(old) if is_repeat(&new, terms_of(old))))
}

/// What the action does to its file that was done to it before.
fn repeated_on_file(action: &Action, steps: &[&ToolResult]) -> Option<String> {
    let earlier = || {
        steps
            .iter()
            .filter(|step| step.status == ToolStatus::Succeeded)
            .map(|step| &step.action)
    };
    if let Action::Read { .. } = action {
        let reads = 1 + earlier().filter(|earlier| *earlier == action).count();
        return (reads >= REPEATED_READS).then(|| {
            format!(
                "the same file is being read again, {} times now",
                spelt(reads)
            )
        });
    }

    let path = action.changed_file()?;
    let edits = || earlier().filter(|earlier| earlier.changed_file() == Some(path));
    if edits().any(|earlier| undoes(action, earlier)) {
        return Some("this edit undoes an earlier change".to_owned());
    }
    let count = 1 + edits().count();
    (count >= REPEATED_EDITS).then(|| {
        format!(
            "the same file has been edited again and again, {} times",
            spelt(count)
        )
    })
}

fn undoes(edit: &Action, earlier: &Action) -> bool {
    match (edit, earlier) {
        (
            Action::Edit { old, new, .. },
            Action::Edit {
                old: earlier_old,
                new: earlier_new,
                ..
            },
        ) => {
            !old.is_empty() && old.trim() == earlier_new.trim() && new.trim() == earlier_old.trim()
        }
        _ => false,
    }
}

/// Reading a file between two searches does not end their run.
fn empty_searches(steps: &[&ToolResult]) -> Option<String> {
    let found_nothing = |step: &&&ToolResult| {
        let output = step
            .output
            .trim()
            .trim_start_matches("Exit code 1")
            .trim()
            .to_lowercase();
        let says_none = ["no matches", "no files", "(bash completed with no output"]
            .iter()
            .any(|start| output.starts_with(start));
        is_search(&step.action) && (output.is_empty() || says_none)
    };
    steps.first().filter(found_nothing)?;
    let without_reads = steps
        .iter()
        .filter(|step| !matches!(step.action, Action::Read { .. }));
    let count = without_reads.take_while(found_nothing).count();
    (count >= EMPTY_SEARCHES)
        .then(|| format!("the last {} searches in a row found nothing", spelt(count)))
}

fn is_search(action: &Action) -> bool {
    match action {
        Action::Other { doing, .. } => {
            doing.starts_with("searching the code") || doing.starts_with("listing files")
        }
        _ => command_name(action).is_some_and(|name| {
            SEARCH_PROGRAMS.contains(&name.split(' ').next().unwrap_or_default())
        }),
    }
}

/// How the last step's command went this time and before.
fn runs_of_command(steps: &[&ToolResult]) -> Option<String> {
    let last = steps.first()?;
    let name = command_name(&last.action)?;
    let is_same_command = |step: &&&ToolResult| command_name(&step.action).as_ref() == Some(&name);

    let failures = steps
        .iter()
        .filter(is_same_command)
        .take_while(|step| has_failed(step))
        .count();
    if failures >= REPEATED_FAILURES {
        return Some(format!(
            "the same command has failed {} times in a row",
            spelt(failures)
        ));
    }

    // Only the very same script tells of a change in its result.
    let previous = 1 + steps[1..]
        .iter()
        .position(|step| step.action.script() == last.action.script())?;
    let was_edited = steps[1..previous]
        .iter()
        .any(|step| step.action.changed_file().is_some());
    let fact = match (has_failed(steps[previous]), has_failed(last)) {
        (false, true) if was_edited => {
            "this command passed before the agent's edits, and fails now"
        }
        (true, false) if previous == 1 => "this command failed, and then passed with no change",
        _ => return None,
    };
    Some(fact.to_owned())
}

fn failed_calls(steps: &[&ToolResult]) -> Option<String> {
    let count = steps.iter().take_while(|step| has_failed(step)).count();
    (count >= FAILED_CALLS)
        .then(|| format!("the last {} tool calls in a row have failed", spelt(count)))
}

/// The program and subcommand of a script's main command, such as "cargo test". A retry often
/// differs in its flags, its files or the filter that its output is piped into.
fn command_name(action: &Action) -> Option<String> {
    let commands = shell::split(action.script()?).commands;
    let is_main = |command: &&shell::Command| {
        command.operator != "|"
            && !["cd", "echo", "sleep", "export", "source", ""].contains(&command.program())
    };
    let command = commands.iter().rfind(is_main)?;
    let program = command.program();
    let is_subcommand = |word: &&str| {
        word.chars()
            .all(|letter| letter.is_ascii_lowercase() || "-:_".contains(letter))
    };
    let subcommands = command
        .arguments()
        .filter(|word| !word.starts_with('-'))
        .take_while(is_subcommand)
        .take(2);
    Some(
        std::iter::once(program)
            .chain(subcommands)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// A pipe into `tail` hides a command's exit code, so its output is looked at too.
fn has_failed(step: &ToolResult) -> bool {
    const SIGNS: [&str; 8] = [
        "FAIL",
        "error:",
        "error[",
        "error TS",
        "Error:",
        "ERR!",
        "Traceback (most",
        "panicked at",
    ];
    if step.status == ToolStatus::Failed {
        return true;
    }
    if step.action.script().is_none() || is_search(&step.action) {
        return false;
    }
    let end = tail(&step.output, 2000);
    let counts_failures = end.match_indices(" failed").any(|(at, _)| {
        let count = end[..at]
            .rsplit(|letter: char| !letter.is_ascii_digit())
            .next();
        count
            .and_then(|count| count.parse::<u32>().ok())
            .is_some_and(|count| count > 0)
    });
    counts_failures || SIGNS.iter().any(|sign| end.contains(sign))
}

/// The models read "three" better than "3".
fn spelt(count: usize) -> &'static str {
    const NUMBERS: [&str; 10] = [
        "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine",
    ];
    NUMBERS.get(count).unwrap_or(&"ten or more")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str) -> Action {
        Action::Run {
            script: script.into(),
            purpose: String::new(),
        }
    }

    fn edit(old: &str, new: &str) -> Action {
        Action::Edit {
            path: "a.rs".into(),
            old: old.into(),
            new: new.into(),
        }
    }

    fn step(action: Action, status: ToolStatus, output: &str) -> Turn {
        Turn::Tool(ToolResult {
            action,
            other_files: Vec::new(),
            output: output.into(),
            status,
        })
    }

    fn passed(action: Action, output: &str) -> Turn {
        step(action, ToolStatus::Succeeded, output)
    }

    fn at_next_call(history: &[Turn]) -> Vec<String> {
        facts(&EventKind::Call(run("ls")), history)
    }

    #[test]
    fn a_command_fails_in_a_row_across_edits_and_spellings() {
        let history = [
            passed(run("cargo test"), "ok. 4 passed; 0 failed"),
            step(
                run("cd app && cargo test --lib"),
                ToolStatus::Failed,
                "Exit code 101",
            ),
            passed(edit("a", "b"), ""),
            passed(run("cargo test 2>&1 | tail -5"), "3 passed; 1 failed"),
            passed(run("cargo build"), "Finished"),
        ];
        let failure = ToolResult {
            action: run("cargo test"),
            other_files: Vec::new(),
            output: String::new(),
            status: ToolStatus::Failed,
        };
        assert_eq!(
            facts(&EventKind::Failure(failure), &history),
            ["the same command has failed three times in a row"]
        );
        assert_eq!(at_next_call(&history), [""; 0]);
    }

    #[test]
    fn a_changed_result_is_named_with_its_cause() {
        let passing = || passed(run("make check"), "fine");
        let failing = || step(run("make check"), ToolStatus::Failed, "");
        assert_eq!(
            at_next_call(&[passing(), passed(edit("a", "b"), ""), failing()]),
            ["this command passed before the agent's edits, and fails now"]
        );
        assert_eq!(
            at_next_call(&[failing(), passing()]),
            ["this command failed, and then passed with no change"]
        );
        assert_eq!(
            at_next_call(&[failing(), passed(edit("a", "b"), ""), passing()]),
            [""; 0]
        );
    }

    #[test]
    fn empty_searches_count_until_one_finds_something() {
        let history = [
            passed(run("rg alpha"), "a.rs:1: alpha"),
            step(run("rg beta"), ToolStatus::Failed, "Exit code 1"),
            passed(
                Action::Read {
                    path: "a.rs".into(),
                },
                "text",
            ),
            passed(
                Action::Other {
                    doing: "searching the code for".into(),
                    detail: "gamma".into(),
                },
                "No matches found",
            ),
        ];
        assert_eq!(
            at_next_call(&history),
            ["the last two searches in a row found nothing"]
        );
        assert_eq!(at_next_call(&history[..2]), [""; 0]);
    }

    #[test]
    fn edits_of_one_file_are_counted_and_an_undo_is_named() {
        let history: Vec<Turn> = (0..5)
            .map(|n| passed(edit(&n.to_string(), &(n + 1).to_string()), ""))
            .collect();
        assert_eq!(
            facts(&EventKind::Call(edit("5", "6")), &history),
            ["the same file has been edited again and again, six times"]
        );
        assert_eq!(
            facts(&EventKind::Call(edit("5", "4")), &history),
            ["this edit undoes an earlier change"]
        );
    }

    #[test]
    fn a_refusal_and_a_repeated_request_are_named() {
        let request = "use the shared logger in the billing worker";
        let history = [
            Turn::User(request.into()),
            step(run("make"), ToolStatus::Refused, ""),
        ];
        assert_eq!(
            facts(
                &EventKind::Prompt("again: the shared logger, in the billing worker!".into()),
                &history
            ),
            [
                "the user has just rejected a tool call",
                "the user is repeating what they said before"
            ]
        );
        assert_eq!(
            facts(&EventKind::Prompt(request.into()), &history[..1]),
            [""; 0]
        );
    }
}
