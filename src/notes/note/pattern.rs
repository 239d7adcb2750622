//! The regular expressions among a note's triggers, as data. `oncue_triggers` matches them.

use std::fmt;

use anyhow::{Result, anyhow, ensure};
use regex_syntax::ast::Span;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::{is_default, lenient};

/// The time to compile and match a pattern grows with its size, which is about the number of
/// characters that it has once its repetitions are written out.
const MAX_PATTERN_SIZE: usize = 2000;
/// A class with so many ranges of characters costs as much as one more character.
const RANGES_PER_CHARACTER: usize = 50;

/// One of several patterns that must all hold of an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub field: Field,
    #[serde(deserialize_with = "lenient::text")]
    pub pattern: String,
    /// Whether the event must have the field, with no match in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub absent: bool,
}

/// A text of an event that a pattern can be looked for in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Prompt,
    /// The name of the tool that is called.
    Tool,
    /// The whole text that a shell is given.
    Command,
    /// The absolute path of a file that a tool reads, edits or writes.
    File,
    /// The absolute path of a file that a tool edits or writes.
    ChangedFile,
    /// The text that an edit replaces.
    OldText,
    /// The text that an edit or a write leaves, with the lines that it only repeats.
    NewText,
}

/// Checks that the pattern is a regular expression of bounded size. It compiles nothing, since
/// every reader of a note does this.
pub fn check_pattern(pattern: &str) -> Result<()> {
    parse_bounded(pattern).map(drop)
}

fn parse_bounded(pattern: &str) -> Result<Hir> {
    let parsed = regex_syntax::parse(pattern).map_err(|error| describe(pattern, &error))?;
    ensure!(
        size(&parsed) <= MAX_PATTERN_SIZE,
        "the pattern `{pattern}` is too large: with its repetitions written out, it is over the \
         limit of {MAX_PATTERN_SIZE} characters. Use * or + in place of a large count"
    );
    Ok(parsed)
}

/// Does what [`check_pattern`] does, and also refuses a pattern such as `x*`, which matches every
/// text.
pub(super) fn check_selective(pattern: &str) -> Result<()> {
    let parsed = parse_bounded(pattern)?;
    let properties = parsed.properties();
    ensure!(
        properties.minimum_len() != Some(0) || !properties.look_set().is_empty(),
        "the pattern `{pattern}` matches even an empty text, and so every text: \
         use + in place of *, or take out an empty choice"
    );
    Ok(())
}

/// Names the cause in one line, which is all that some reports show, and then points to it.
fn describe(pattern: &str, error: &regex_syntax::Error) -> anyhow::Error {
    let (cause, span): (String, &Span) = match error {
        regex_syntax::Error::Parse(error) => (error.kind().to_string(), error.span()),
        regex_syntax::Error::Translate(error) => (error.kind().to_string(), error.span()),
        _ => return anyhow!("the pattern is not a regular expression: {error}"),
    };
    let line = pattern.lines().nth(span.start.line - 1).unwrap_or_default();
    let column = span.start.column;
    let width = span.end.column.saturating_sub(column).max(1);

    anyhow!(
        "the pattern `{line}` is not a regular expression: {cause}, at character {column}\n    \
         {line}\n    {}{}",
        " ".repeat(column - 1),
        "^".repeat(width)
    )
}

fn size(pattern: &Hir) -> usize {
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => 1 + class.ranges().len() / RANGES_PER_CHARACTER,
        HirKind::Class(Class::Bytes(_)) | HirKind::Look(_) | HirKind::Empty => 1,
        HirKind::Capture(group) => size(&group.sub),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            size(&repetition.sub).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(size).fold(0, usize::saturating_add)
        }
    }
}

/// Ids are derived from this form, so it is fixed.
impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let field = match self.field {
            Field::Prompt => "prompt",
            Field::Tool => "tool",
            Field::Command => "command",
            Field::File => "file",
            Field::ChangedFile => "changed file",
            Field::OldText => "old text",
            Field::NewText => "new text",
        };
        let relation = if self.absent { "lacks" } else { "matches" };
        write!(out, "{field} {relation} {}", self.pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::{check_pattern, check_selective};

    fn error(pattern: &str) -> String {
        check_pattern(pattern).unwrap_err().to_string()
    }

    #[test]
    fn an_error_points_to_the_character_that_caused_it() {
        assert_eq!(
            error("größe.log("),
            "the pattern `größe.log(` is not a regular expression: unclosed group, \
             at character 10\n    größe.log(\n             ^"
        );
    }

    #[test]
    fn a_pattern_that_matches_every_text_is_no_trigger() {
        for pattern in ["x*", "nolint|", "(todo)?"] {
            assert!(check_selective(pattern).is_err(), "{pattern}");
        }
        for pattern in ["x+", r"^\s*$"] {
            assert!(check_selective(pattern).is_ok(), "{pattern}");
        }
    }

    #[test]
    fn what_needs_backtracking_is_refused() {
        assert!(error("rm(?! -i)").contains("look-around"));
        assert!(error(r"(a)\1").contains("backreferences"));
    }

    #[test]
    fn repetitions_count_towards_the_size() {
        assert!(check_pattern(r"key.{0,200}\w{40}").is_ok());
        assert!(error("((a{1000}){1000}){1000}").contains("too large"));
        assert!(error(r"\w{500}").contains("too large"));
    }
}
