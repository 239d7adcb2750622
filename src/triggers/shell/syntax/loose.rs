//! Reads text that is no valid script, so that it hides no command that it plainly names.
//!
//! Nothing here trusts quotes to pair, so a command is found in quotes and heredocs too. This also
//! serves for SQL, whose statements a trigger may name.

use std::collections::HashSet;

use super::{Part, Quoting, Redirection, Token};

const SEPARATORS: [char; 8] = ['\n', ';', '&', '|', '(', ')', '`', '\0'];
const QUOTES: [char; 2] = ['"', '\''];

/// Returns the tokens of each distinct command. A command with quotes is read once without them,
/// and once more with each as a separator.
pub fn commands(text: &str) -> Vec<Vec<Token>> {
    let text = text
        .replace("\\\n", "")
        .replace('\\', "")
        .replace(">|", ">");

    let mut seen = HashSet::new();
    let mut commands = Vec::new();
    for command in text.split(SEPARATORS) {
        for reading in std::iter::once(command).chain(command.split(QUOTES)) {
            if seen.insert(reading) && !reading.trim().is_empty() {
                commands.push(tokens(&reading.replace(QUOTES, "")));
            }
        }
    }
    commands
}

fn tokens(command: &str) -> Vec<Token> {
    let word = |text: &str| Token::Word(vec![Part::Text(text.to_owned(), Quoting::Quoted)]);

    let mut tokens = Vec::new();
    for mut rest in command.split_whitespace() {
        while let Some(index) = rest.find(['<', '>']) {
            let (before, from_operator) = rest.split_at(index);
            let is_descriptor = before.bytes().all(|byte| byte.is_ascii_digit());
            if !is_descriptor {
                tokens.push(word(before));
            }

            let descriptor = if is_descriptor { before } else { "" };
            tokens.push(Token::Redirection(Redirection::at_start_of(
                from_operator,
                descriptor,
            )));
            rest = from_operator.trim_start_matches(['<', '>']);
        }
        if !rest.is_empty() {
            tokens.push(word(rest));
        }
    }
    tokens
}
