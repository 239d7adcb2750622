//! The few lines of a tool's output that a moment shows.

use std::path::Path;

use oncue_base::text::{excerpt, head, tail};

use super::Workplace;
use crate::action::{Action, relative};
use crate::event::ToolResult;

// Sizes, in characters. A pair is how much of a text's start and of its end is kept.
const FILE_START: usize = 130;
const WITH_ERROR: (usize, usize) = (110, 130);
const OF_FAILURE: (usize, usize) = (200, 160);
const WITHOUT_ERROR: (usize, usize) = (60, 110);
/// An error is looked for in so much of an output's end, and in so much of each line.
const SEARCHED_OUTPUT: usize = 20_000;
const SEARCHED_LINE: usize = 300;

const ERROR_WORDS: [&str; 10] = [
    "error",
    "fail",
    "fatal",
    "panic",
    "exception",
    "denied",
    "refused",
    "not found",
    "timed out",
    "conflict",
];

/// What is worth showing of an earlier step's output.
pub(super) fn of_step(
    ToolResult { action, output, .. }: &ToolResult,
    workplace: &Workplace,
) -> String {
    let is_note = |path: &str| {
        workplace
            .notes_folder
            .is_some_and(|notes| Path::new(path).starts_with(notes))
    };
    match action {
        Action::Read { path } if is_note(path) => String::new(),
        Action::Read { .. } => excerpt(&without_line_numbers(head(output, 2000)), FILE_START, 0),
        // An edit that worked only echoes itself.
        Action::Edit { .. } | Action::Write { .. } if !looks_wrong(head(output, 20)) => {
            String::new()
        }
        _ => telling_part(output, workplace.cwd),
    }
}

/// A failure's output is its event, so the moment shows more of it than of an earlier step's.
pub(super) fn of_failure(output: &str, cwd: &Path) -> String {
    let output = match output.split_once('\n') {
        Some((first, rest)) if first.starts_with("Exit code") && !rest.trim().is_empty() => rest,
        _ => output,
    };
    let (from_error, _) = from_first_error(output, cwd);
    excerpt(&from_error, OF_FAILURE.0, OF_FAILURE.1)
}

/// An output's first error and its end; or, if it has no error, its start and its end.
fn telling_part(output: &str, cwd: &Path) -> String {
    let (text, has_error) = from_first_error(output, cwd);
    let (start, end) = if has_error { WITH_ERROR } else { WITHOUT_ERROR };
    excerpt(&text, start, end)
}

/// A long output from its first error on, and whether it has an error.
fn from_first_error(output: &str, cwd: &Path) -> (String, bool) {
    let recent = tail(output, SEARCHED_OUTPUT);
    let error = recent
        .lines()
        .find(|line| looks_wrong(head(line, SEARCHED_LINE)));
    let is_too_long = recent.len() > WITH_ERROR.0 + WITH_ERROR.1;
    let from_error = match error.and_then(|line| recent.find(line)) {
        Some(start) if is_too_long => &recent[start..],
        _ => output,
    };

    // Paths shrink as they become relative, so the first cut leaves room to spare.
    (
        relative(&excerpt(from_error, 400, 400), cwd),
        error.is_some(),
    )
}

fn looks_wrong(line: &str) -> bool {
    let line = line.to_lowercase();
    ERROR_WORDS.iter().any(|word| line.contains(word))
}

fn without_line_numbers(listing: &str) -> String {
    let lines = listing
        .lines()
        .map(|line| match line.split_once(['→', '\t']) {
            Some((number, code)) if number.trim().parse::<u32>().is_ok() => code,
            _ => line,
        });
    lines.collect::<Vec<_>>().join("\n")
}
