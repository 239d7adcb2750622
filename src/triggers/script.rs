//! Finds every command in a shell script, however it is nested.

use oncue_conversation::shell;

const MAX_NESTING: usize = 4;
/// These words may stand before a command's name.
const SHELL_KEYWORDS: [&str; 11] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{", "(", "",
];
/// The value of each of these flags is itself a script, as in `sh -c` and `psql -c`.
const SCRIPT_FLAGS: [&str; 8] = [
    "-c",
    "-lc",
    "-ec",
    "-ic",
    "-e",
    "--command",
    "--eval",
    "--execute",
];
/// Every argument of these programs may be a script.
const SCRIPT_RUNNERS: [&str; 2] = ["eval", "ssh"];

/// Returns the words of each command in chains, substitutions, `sh -c` and the lines of heredocs.
/// Calls of oncue itself are left out.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    collect(script, MAX_NESTING, &mut found);
    found
}

fn collect(script: &str, levels_left: usize, found: &mut Vec<Vec<String>>) {
    let script = shell::split(script);
    let mut calls_oncue = false;

    for command in &script.commands {
        if command.program() == "oncue" {
            calls_oncue = true;
            continue;
        }

        let words = split_words(&command.text);
        if levels_left > 0 {
            for nested in nested_scripts(command, &words) {
                collect(nested, levels_left - 1, found);
            }
        }

        for job in words.split(|word| word == "&") {
            let job = without_shell_syntax(job);
            if !job.is_empty() {
                found.push(job);
            }
        }
    }

    // A heredoc beside a call of oncue is probably a note's text.
    if calls_oncue {
        return;
    }
    // A heredoc is as often prose as code, so nothing nests in it.
    for line in script.heredocs.lines() {
        collect(line, 0, found);
    }
}

/// Splits as a shell would, or at spaces if a quote is left open.
fn split_words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect())
}

/// Returns the command's arguments that are scripts, and then its substitutions.
fn nested_scripts<'a>(command: &'a shell::Command, words: &'a [String]) -> Vec<&'a str> {
    let runs_scripts = SCRIPT_RUNNERS.contains(&command.program());

    let mut scripts = Vec::new();
    for [previous, word] in words.array_windows() {
        if runs_scripts || SCRIPT_FLAGS.contains(&previous.as_str()) {
            scripts.push(word.as_str());
        }
    }
    scripts.extend(substitutions(&command.text));
    scripts
}

/// Removes the keywords and variables before a command, and the parentheses around it.
fn without_shell_syntax(words: &[String]) -> Vec<String> {
    words
        .iter()
        .map(|word| word.trim_start_matches('(').trim_end_matches(')'))
        .skip_while(|word| SHELL_KEYWORDS.contains(word) || word.contains('='))
        .map(str::to_owned)
        .collect()
}

/// Returns the text inside each outermost `$(…)`, `<(…)` or pair of backticks.
fn substitutions(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut open_parentheses = 0;
    let mut open_quote = None;
    let mut is_in_backticks = false;
    let mut previous = ' ';

    for (offset, character) in text.char_indices() {
        let is_escaped = previous == '\\';
        let is_literal = is_escaped || open_quote == Some('\'');

        match character {
            '"' | '\'' if open_parentheses == 0 && !is_escaped => {
                if open_quote.is_none() {
                    open_quote = Some(character);
                } else if open_quote == Some(character) {
                    open_quote = None;
                }
            }
            '(' if open_parentheses > 0 => open_parentheses += 1,
            '(' if !is_literal && !is_in_backticks && matches!(previous, '$' | '<') => {
                start = offset + 1;
                open_parentheses = 1;
            }
            ')' if open_parentheses > 0 => {
                open_parentheses -= 1;
                if open_parentheses == 0 {
                    found.push(&text[start..offset]);
                }
            }
            '`' if !is_literal && open_parentheses == 0 => {
                if is_in_backticks {
                    found.push(&text[start..offset]);
                }
                start = offset + 1;
                is_in_backticks = !is_in_backticks;
            }
            _ => {}
        }
        previous = character;
    }

    // A substitution stays open if the script was split at an operator inside it.
    if open_parentheses > 0 || is_in_backticks {
        found.push(&text[start..]);
    }
    found
}

#[cfg(test)]
mod tests {
    use oncue_base::testing::awkward;

    use super::commands;
    use crate::{command, path};

    fn odd_text(random: &mut fastrand::Rng) -> String {
        let syntax = ["$(", ")", "`", " -c "];
        (0..6)
            .map(|_| awkward(random, 5) + syntax[random.usize(..syntax.len())])
            .collect()
    }

    #[test]
    fn no_script_is_too_odd() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let script = odd_text(&mut random);
            let found = commands(&script);

            // The matchers rely on every command having a first word.
            for words in &found {
                assert!(command::matches("*", words), "{words:?} in {script:?}");
                assert!(!command::matches("make", words), "{words:?} in {script:?}");
                assert!(!words[0].is_empty(), "{words:?} in {script:?}");
            }
            for file in path::touched_by(&found, "/absent".as_ref()) {
                assert!(file.is_absolute(), "{file:?} in {script:?}");
            }
        }
    }

    #[test]
    fn an_odd_argument_hides_no_later_command() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..1000 {
            let argument = odd_text(&mut random).replace('\'', "");
            // The splitter takes `<<` for a heredoc even in quotes.
            let argument = argument.replace("<<", "");
            let script = format!("echo '{argument}' && make all");

            let found = commands(&script);
            assert_eq!(found.last().unwrap(), &["make", "all"], "{script:?}");
        }
    }
}
