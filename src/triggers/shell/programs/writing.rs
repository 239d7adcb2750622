//! The text that a program prints or writes, where its arguments and its input tell.

use std::path::Path;

use super::arguments::Arguments;
use super::files::{file_operands, found_by};
use super::is_among;
use crate::path::{checkout_of, joined};
use crate::shell::{Replaced, Write, escapes};

/// One text is taken to be written to at most so many files.
const MOST_FILES: usize = 32;
/// `printf` repeats its format for further arguments, but only a format of this length is followed.
const LONGEST_REPEATED_FORMAT: usize = 256;

/// Whether the program may write text to a file without a redirection.
pub fn writes_text(program: &str) -> bool {
    matches!(program, "tee" | "sponge" | "sed" | "gsed" | "perl" | "dd")
}

/// Returns what the command prints, if that is known.
pub fn output_of(arguments: &Arguments, input: Option<String>, folder: &Path) -> Option<String> {
    let words = &arguments.words[1..];
    match arguments.command.as_str() {
        "echo" | "write-output" => Some(echoed(words)),
        "printf" => formatted(words),
        "cat" if arguments.operands.iter().all(|operand| operand.text == "-") => input,
        "tee" | "envsubst" | "sort" | "uniq" => input,
        "pwd" => Some(folder.display().to_string()),
        "git rev-parse" if arguments.has("--show-toplevel") => {
            Some(checkout_of(folder).display().to_string())
        }
        "which" | "command" | "realpath" | "ls" if !arguments.operands.is_empty() => {
            Some(arguments.plain_operands().join("\n"))
        }
        "find" => Some(found_by(arguments).join("\n")),
        _ => None,
    }
}

fn echoed(words: &[String]) -> String {
    let is_flag = |word: &&String| is_among(word, "-n -e -E -ne -en");
    let (flags, operands) = words.split_at(words.iter().take_while(is_flag).count());

    let line = operands.join(" ") + "\n";
    if flags.iter().any(|flag| flag.contains('e')) {
        escapes::in_c_string(&line)
    } else {
        line
    }
}

fn formatted(words: &[String]) -> Option<String> {
    let words = words.strip_prefix(&["--".to_owned()]).unwrap_or(words);
    let (format, values) = words.split_first()?;
    let format = escapes::in_c_string(format).replace("%%", "\0");

    let mut values = values.iter().peekable();
    let mut text = String::new();
    loop {
        let mut pieces = format.split('%');
        text += pieces.next().unwrap_or_default();
        for piece in pieces {
            let from_letter =
                piece.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
            text += values.next().map_or("", String::as_str);
            text += from_letter.get(1..).unwrap_or_default();
        }

        let repeats = format.contains('%') && format.len() <= LONGEST_REPEATED_FORMAT;
        if !repeats || values.peek().is_none() {
            return Some(text.replace('\0', "%"));
        }
    }
}

/// Returns the text that the command writes to the files that it names.
pub fn writes_of(arguments: &Arguments, input: Option<&str>, folder: &Path) -> Vec<Write> {
    if !writes_text(arguments.program()) {
        return Vec::new();
    }

    let edits = match (arguments.program(), input) {
        ("sed" | "gsed" | "perl", _) => edits_in_place(arguments),
        (_, Some(text)) => vec![Edit {
            new: text.to_owned(),
            old: None,
        }],
        (_, None) => Vec::new(),
    };
    let is_appended = arguments.has("--append -a") || arguments.has("--in-place -i");

    let mut writes = Vec::new();
    for name in file_operands(arguments).into_iter().take(MOST_FILES) {
        for edit in &edits {
            let replaced = match &edit.old {
                Some(pattern) => Replaced::Matches(pattern.clone()),
                None if is_appended => Replaced::Nothing,
                None => Replaced::WholeFile,
            };
            writes.push(Write {
                path: joined(name, folder),
                text: edit.new.clone(),
                replaced,
            });
        }
    }
    writes
}

struct Edit {
    new: String,
    /// The pattern of a substitution.
    old: Option<String>,
}

fn edits_in_place(arguments: &Arguments) -> Vec<Edit> {
    if !arguments.has("--in-place -i") {
        return Vec::new();
    }
    let mut scripts = arguments.values("-e -E --expression");
    if scripts.is_empty() {
        scripts.extend(
            arguments
                .plain_operands()
                .into_iter()
                .find(|operand| !operand.is_empty()),
        );
    }
    edits_of_script(&scripts.join("\n"))
}

/// Reads the substitutions of a `sed` script, and the lines that it appends, inserts or changes.
fn edits_of_script(script: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut rest = script;
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        match letter {
            '/' => rest = split_at_delimiter(rest, '/').1,
            's' | 'y' => {
                let Some(delimiter) = rest.chars().next() else {
                    break;
                };
                let (old, after_old) = split_at_delimiter(&rest[delimiter.len_utf8()..], delimiter);
                let (new, after_new) = split_at_delimiter(after_old, delimiter);
                rest = after_new.trim_start_matches(char::is_alphanumeric);

                let old = escapes::in_replacement(old);
                edits.push(Edit {
                    new: escapes::in_replacement(new),
                    old: Some(old),
                });
            }
            'a' | 'i' | 'c' => {
                let text = rest
                    .trim_start()
                    .trim_start_matches('\\')
                    .trim_start_matches('\n');
                let (new, after) = split_at_delimiter(text, '\n');
                rest = after;
                edits.push(Edit {
                    new: escapes::in_replacement(new),
                    old: None,
                });
            }
            _ => {}
        }
    }
    edits
}

/// Splits at the first delimiter that no backslash escapes.
fn split_at_delimiter(text: &str, delimiter: char) -> (&str, &str) {
    let mut letters = text.char_indices();
    while let Some((index, letter)) = letters.next() {
        if letter == delimiter {
            return (&text[..index], &text[index + letter.len_utf8()..]);
        }
        if letter == '\\' {
            letters.next();
        }
    }
    (text, "")
}
