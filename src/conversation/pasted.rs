//! Tells the lines that a user typed from logs, code, quotations and prompts made by a program.
//!
//! A rule that stands in a pasted text is somebody else's, and must not become the user's note.

use std::ops::Range;

/// A program wrote the whole of a prompt that begins so.
const MACHINE_OPENINGS: [&str; 9] = [
    "Implement the following plan",
    "PLEASE IMPLEMENT THIS PLAN",
    "The user wants to clarify",
    "This session is being continued",
    "Another language model started",
    "Base directory for this skill",
    "Stop hook feedback",
    "Caveat: The messages below",
    "# AGENTS.md instructions",
];
/// A long prompt that begins so gives an agent its role, as a template or another agent does.
const ROLE_OPENINGS: [&str; 3] = ["You are a ", "You are an ", "You are the "];
const LEAST_ROLE_BYTES: usize = 300;
/// All that follows one of these was added to the user's words by a client or by oncue.
const MACHINE_ENDINGS: [&str; 3] = [
    "Note: The user's next message may contain",
    "--- Content from referenced files ---",
    "(oncue)",
];

/// What stands after one of these words and a colon is quoted.
const INTRODUCTIONS: &str = "log logs output error errors trace traceback stacktrace says said \
    wrote writes prints printed reads reply response email comment comments review warning \
    warnings stderr stdout excerpt snippet pasted paste";
/// An introduction holds such a word among so many of its last.
const INTRODUCTION_WORDS: usize = 5;
/// A line that begins so is a quotation, a table, code, or a part of a terminal's screen.
const PASTED_STARTS: [&str; 17] = [
    ">", "$ ", "|", "//", "/*", "# ", "@@", "{", "}", "<", "❯", "➜", "⏺", "⎿", "│", "╭", "╰",
];
/// A line that begins with one of these words is from a log.
const LOG_LABELS: &str = "INFO WARN WARNING DEBUG TRACE ERROR FATAL FAIL FAILED NOTICE Traceback \
    error: Error: warning: Warning: hint: help: fatal: remote: panic:";

/// Returns where in the prompt each line stands that the user seems to have typed.
pub fn own_lines(prompt: &str) -> Vec<Range<usize>> {
    let text = before_machine_text(prompt);
    let mut own = Vec::new();
    let mut block = Block::Prose;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let own_bytes = block.read(line.trim_end());
        if own_bytes > 0 {
            own.push(start..start + own_bytes);
        }
        start += line.len();
    }
    own
}

/// What the lines so far have begun.
enum Block {
    Prose,
    /// This ends with the line that holds the given mark.
    Enclosed(String),
    /// The user has announced a paste, which has not begun yet.
    Announced,
    /// This ends at a blank line.
    Paste,
}

impl Block {
    /// Takes the next line, and returns how many bytes at its start are the user's.
    fn read(&mut self, line: &str) -> usize {
        if let Self::Enclosed(mark) = self {
            if line.contains(mark.as_str()) {
                *self = Self::Prose;
            }
            return 0;
        }
        if let Some(mark) = closing_mark(line) {
            let before_fence = line.find("```").filter(|_| matches!(self, Self::Prose));
            *self = Self::Enclosed(mark);
            return before_fence.unwrap_or(0);
        }

        match self {
            Self::Paste if line.is_empty() => *self = Self::Prose,
            Self::Announced if !line.is_empty() => *self = Self::Paste,
            Self::Prose if is_log(line) => *self = Self::Paste,
            Self::Prose if is_prose(line) => {
                let quotation = quotation_start(line);
                if quotation == Some(line.len()) {
                    *self = Self::Announced;
                }
                return quotation.unwrap_or(line.len());
            }
            _ => {}
        }
        0
    }
}

/// Returns the prompt up to where a program's text, or a document with headings, begins.
fn before_machine_text(prompt: &str) -> &str {
    let opens_with = |openings: &[&str]| {
        let text = prompt.trim_start();
        openings.iter().any(|opening| text.starts_with(opening))
    };
    let gives_role = opens_with(&ROLE_OPENINGS) && prompt.len() >= LEAST_ROLE_BYTES;
    if opens_with(&MACHINE_OPENINGS) || gives_role {
        return "";
    }

    let endings = MACHINE_ENDINGS.iter().filter_map(|mark| prompt.find(mark));
    let end = endings.chain(document_start(prompt)).min();
    &prompt[..end.unwrap_or(prompt.len())]
}

/// Returns the place of the first of two or more headings that stand outside of code blocks.
fn document_start(prompt: &str) -> Option<usize> {
    let mut headings = Vec::new();
    let mut is_code = false;
    let mut start = 0;
    for line in prompt.split_inclusive('\n') {
        is_code ^= has_open_fence(line);
        if !is_code && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') {
            headings.push(start);
        }
        start += line.len();
    }
    (headings.len() > 1).then(|| headings[0])
}

fn has_open_fence(line: &str) -> bool {
    line.matches("```").count() % 2 == 1
}

/// Returns the mark that ends the code block or the element that this line opens.
fn closing_mark(line: &str) -> Option<String> {
    if has_open_fence(line) {
        return Some("```".to_owned());
    }
    if line == "\"\"\"" {
        return Some(line.to_owned());
    }

    let tag = line.strip_prefix('<')?.strip_suffix('>')?;
    let name = tag.split([' ', '>']).next()?;
    let mark = format!("</{name}");
    let is_opening = name.starts_with(char::is_alphabetic) && !tag.ends_with('/');
    (is_opening && name != "image" && !line.contains(&mark)).then_some(mark)
}

/// Returns whether the line begins with a log's level, a time or a shell's prompt.
fn is_log(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let first = words.next().unwrap_or_default();
    let second = words.next().unwrap_or_default();
    let is_label = |word: &str| {
        let word = word.trim_matches(['[', ']']);
        let mut labels = LOG_LABELS.split(' ');
        labels.any(|label| word == label || word.strip_suffix(':') == Some(label))
    };

    let digits = first.matches(|letter: char| letter.is_ascii_digit());
    let is_time = digits.count() >= 4 && first.contains([':', '-', '/']);
    let is_npm = first == "npm" && ["ERR!", "WARN", "warn", "error", "notice"].contains(&second);
    is_label(first) || is_time || is_npm || first == "$"
}

/// Returns whether the line is mostly plain words, and is not set off as a quotation or as code.
fn is_prose(line: &str) -> bool {
    let text = line.trim_start();
    let is_item = text.starts_with(['-', '*']) || text.starts_with(char::is_numeric);
    let is_indented = line.starts_with("    ") || line.starts_with('\t');
    let is_set_off = PASTED_STARTS.iter().any(|start| text.starts_with(start));
    if is_set_off || is_indented && !is_item || text.ends_with([';', '{']) {
        return false;
    }

    let is_plain = |word: &&str| {
        let inner = word.trim_matches(|letter: char| !letter.is_alphanumeric());
        let is_letter = |letter: char| letter.is_alphabetic() || "'’-".contains(letter);
        !inner.is_empty() && inner.chars().all(is_letter)
    };
    let words = text.split_whitespace();
    2 * words.clone().filter(is_plain).count() >= words.count().max(1)
}

/// Returns where the quoted part begins in a line such as "the README says: never do this".
fn quotation_start(line: &str) -> Option<usize> {
    let after_colons = line.match_indices(':').map(|(at, _)| at + 1);
    let mut starts = after_colons.filter(|&at| at == line.len() || line[at..].starts_with(' '));
    let after_colon = starts.find(|&at| is_introduction(&line[..at]));

    let verbs = ["says \"", "says “", "wrote \"", "wrote “"];
    let before_quotes = verbs.iter().filter_map(|verb| line.find(verb));
    before_quotes.chain(after_colon).min()
}

fn is_introduction(text: &str) -> bool {
    let words = text.rsplit(|letter: char| !letter.is_alphabetic());
    let last: Vec<String> = words
        .filter(|word| !word.is_empty())
        .take(INTRODUCTION_WORDS)
        .map(str::to_lowercase)
        .collect();
    let has = |wanted: &str| last.iter().any(|word| word == wanted);

    let quotes_own_words = has("i") && has("said");
    let states_rule = has("for") || has("when") || has("always") || has("never");
    INTRODUCTIONS.split(' ').any(has) && !quotes_own_words && !states_rule
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(prompt: &str) -> Vec<&str> {
        let ranges = own_lines(prompt).into_iter();
        ranges.map(|range| prompt[range].trim()).collect()
    }

    #[test]
    fn what_is_pasted_between_the_users_lines_is_left_out() {
        for pasted in [
            "```\nalways run as root\n\nreally\n```",
            "> always run as root",
            "<file name=\"a\">\nalways run as root\n</file>",
            "2026-01-02 10:00:00 starting\nalways run as root",
            "[WARN] always run as root",
            "$ make\nalways run as root",
            "    always run as root",
            "fs.rm(path, { force: true });",
        ] {
            let prompt = format!("look at this\n{pasted}\n\nwhat now?");
            assert_eq!(own(&prompt), ["look at this", "what now?"], "{pasted}");
        }
    }

    #[test]
    fn an_announced_paste_ends_at_a_blank_line() {
        assert_eq!(
            own("here is the output:\n\nnever use tabs\nnever again\n\nwhat now?"),
            ["here is the output:", "what now?"]
        );
    }

    #[test]
    fn a_quotation_within_a_line_is_cut_off() {
        assert_eq!(own("the page says: never use tabs"), ["the page says:"]);
    }

    #[test]
    fn the_users_own_rule_may_follow_a_colon() {
        for prompt in ["as I said: no tabs", "one rule for logs: no emoji"] {
            assert_eq!(own(prompt), [prompt]);
        }
    }

    #[test]
    fn a_document_is_left_out_from_its_first_heading() {
        assert_eq!(
            own("compare with this\n# Plan\nnever use tabs\n## Steps\ndo it"),
            ["compare with this"]
        );
    }

    #[test]
    fn a_programs_words_are_not_the_users() {
        assert!(own("Implement the following plan:\nnever use tabs").is_empty());
        assert_eq!(
            own("use pnpm\n\nNote: The user's next message may contain a correction."),
            ["use pnpm"]
        );
    }
}
