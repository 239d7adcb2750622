//! Rewrites one of Python's regular expressions where the same text would mean something else here.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use oncue_notes::note::check_pattern;
use regex::Regex;

use crate::regex;

/// This matches one part of a pattern: an escape, a class, a repetition, or any other character.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?s)\\.",
        r"|(?<class>\[\^?\]?(?:\\.|[^\]\\])*\])",
        r"|(?<repetition>[*+?]|\{(?:\d+,?\d*|,\d*)\})(?<possessive>\+)?",
        r"|.",
    ))
});
/// In a class, Python takes these for themselves, where they would nest or combine classes here.
static IN_CLASS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)\\.|--|[\[&~]"));

/// Returns a pattern that ignores case, and whose `^` and `$` stand for the ends of the whole text.
pub fn translate(pattern: &str) -> Result<String> {
    let mut translated = String::new();
    let mut flags = "(?i)";
    for part in PART.captures_iter(pattern) {
        if part.name("possessive").is_some() {
            bail!("the possessive repetition in `{pattern}` needs backtracking");
        }

        let text = &part[0];
        if matches!(text, "^" | "$") {
            flags = "(?i-m)";
        }
        translated += &match text {
            _ if part.name("class").is_some() => class(text),
            _ if part.name("repetition").is_some() => text.replace("{,", "{0,"),
            r"\p" | r"\P" => bail!("Python cannot read the `{text}` in `{pattern}`"),
            r"\<" | r"\>" => text[1..].to_owned(),
            r"\Z" => r"\z".to_owned(),
            "{" => r"\{".to_owned(),
            _ => text.to_owned(),
        };
    }

    check_pattern(&translated)?;
    Ok(format!("{flags}{translated}"))
}

fn class(text: &str) -> String {
    let inside = IN_CLASS.replace_all(&text[1..], |part: &regex::Captures| match &part[0] {
        "--" => r"-\-".to_owned(),
        bracket @ (r"\<" | r"\>") => bracket[1..].to_owned(),
        escape if escape.starts_with('\\') => escape.to_owned(),
        character => format!(r"\{character}"),
    });
    format!("[{inside}")
}

#[cfg(test)]
mod tests {
    use super::translate;

    #[test]
    fn what_python_takes_literally_stays_literal() {
        for (python, ours) in [
            (r"\<script\>", "(?i)<script>"),
            (r"\${HOME}", r"(?i)\$\{HOME}"),
            ("[[:alpha:]]", r"(?i)[\[:alpha:]]"),
            ("[a&&b]{2}", r"(?i)[a\&\&b]{2}"),
            (r"a{,3}\Z", r"(?i)a{0,3}\z"),
            (r"^sudo [^$]\++", r"(?i-m)^sudo [^$]\++"),
        ] {
            assert_eq!(translate(python).unwrap(), ours);
        }
    }

    #[test]
    fn what_cannot_keep_its_meaning_is_an_error() {
        for python in ["a*+a", r"\pL", "push(?! origin)", r"(a)\1"] {
            assert!(translate(python).is_err(), "{python}");
        }
    }
}
