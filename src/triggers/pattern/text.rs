//! Looks for a pattern in a text.
//!
//! Compiling a pattern takes far longer than parsing it. So each is first reduced to some words of
//! which every match has one, and is compiled only if the text has one of those.

use std::borrow::Cow;
use std::cell::OnceCell;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Ast, RepetitionKind, RepetitionRange};

pub struct Text<'a> {
    text: Cow<'a, str>,
    /// The text in lower case, so that one search serves patterns that ignore case too.
    folded: OnceCell<String>,
}

impl<'a> Text<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            text: text.into(),
            folded: OnceCell::new(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn has(&self, pattern: &str) -> bool {
        self.regex_if_found(pattern).is_some()
    }

    /// Returns the compiled pattern if it has a match here. `^` and `$` match at each line.
    pub fn regex_if_found(&self, pattern: &str) -> Option<Regex> {
        if !self.may_have(pattern) {
            return None;
        }
        let regex = compile(pattern)?;
        regex.is_match(&self.text).then_some(regex)
    }

    fn may_have(&self, pattern: &str) -> bool {
        let Ok(parsed) = Parser::new().parse(pattern) else {
            return false;
        };
        let Some(words) = required_words(&parsed) else {
            return true;
        };
        let folded = self.folded.get_or_init(|| fold(&self.text));
        words.iter().any(|word| folded.contains(word))
    }
}

/// Whether the pattern matches the whole name, in any case.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    if !pattern.contains(|character| character != '-' && regex_syntax::is_meta_character(character))
    {
        return pattern.eq_ignore_ascii_case(name);
    }
    Text::new(name).has(&format!(r"(?i)\A(?:{pattern})\z"))
}

fn compile(pattern: &str) -> Option<Regex> {
    let mut builder = RegexBuilder::new(pattern);
    builder.multi_line(true).crlf(true).build().ok()
}

/// The long s and the Kelvin sign are the only other letters that match ASCII ones in any case.
fn fold(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    if lower.is_ascii() {
        return lower;
    }
    lower.replace('\u{17f}', "s").replace('\u{212a}', "k")
}

/// Returns folded words of which every match has at least one, or None if no such are known.
fn required_words(pattern: &Ast) -> Option<Vec<String>> {
    match pattern {
        Ast::Group(group) => required_words(&group.ast),
        Ast::Repetition(repetition) if is_mandatory(&repetition.op.kind) => {
            required_words(&repetition.ast)
        }
        Ast::Alternation(alternation) => {
            let mut words = Vec::new();
            for choice in &alternation.asts {
                words.extend(required_words(choice)?);
            }
            Some(words)
        }
        Ast::Concat(sequence) => rarest_words(&sequence.asts),
        _ => Some(vec![letter_of(pattern)?.into()]),
    }
}

/// Any part of a sequence will do, and the one whose shortest word is longest rules out most.
fn rarest_words(sequence: &[Ast]) -> Option<Vec<String>> {
    let are_letters = |a: &Ast, b: &Ast| letter_of(a).is_some() && letter_of(b).is_some();
    let parts = sequence
        .chunk_by(are_letters)
        .filter_map(|part| match part {
            [single] => required_words(single),
            letters => Some(vec![letters.iter().filter_map(letter_of).collect()]),
        });
    parts.max_by_key(|words| words.iter().map(String::len).min())
}

/// Returns the folded character that the part stands for. One that has a case outside ASCII counts
/// as none, since the text is not folded there.
fn letter_of(part: &Ast) -> Option<char> {
    let Ast::Literal(literal) = part else {
        return None;
    };
    let letter = literal.c;
    let is_caseless = letter.is_alphabetic() && !letter.is_lowercase() && !letter.is_uppercase();
    let is_stable = is_caseless && letter.to_lowercase().eq([letter]);
    (letter.is_ascii() || is_stable).then(|| letter.to_ascii_lowercase())
}

fn is_mandatory(repetition: &RepetitionKind) -> bool {
    use RepetitionRange::{AtLeast, Bounded, Exactly};
    match repetition {
        RepetitionKind::OneOrMore => true,
        RepetitionKind::ZeroOrOne | RepetitionKind::ZeroOrMore => false,
        RepetitionKind::Range(Exactly(least) | AtLeast(least) | Bounded(least, _)) => *least > 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_whose_words_are_absent_is_ruled_out() {
        let text = Text::new("let total = compute(items);");
        for pattern in [
            r"console\.log\(",
            r"(?i)\b(todo|fixme)\b",
            r"\w+\.unwrap",
            "错误",
        ] {
            assert!(!text.may_have(pattern), "{pattern}");
        }
    }

    #[test]
    fn ruling_out_never_loses_a_match() {
        const PARTS: [&str; 22] = [
            "a", "b", "K", "s", "é", "語", " ", "(", ")", "(?i)", "(?x)", "|", "?", "*", "+",
            "{0}", "{2}", "{0,1}", ".", "[ab]", r"\b", "^",
        ];
        const LETTERS: [&str; 11] = [
            "a", "A", "b", "k", "K", "\u{212a}", "ſ", "É", "語", " ", "\n",
        ];

        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |parts: &[&str], most: usize| -> String {
            let count = random.usize(..=most);
            (0..count)
                .map(|_| parts[random.usize(..parts.len())])
                .collect()
        };
        for _ in 0..3000 {
            let pattern = draw(&PARTS, 6);
            let text = draw(&LETTERS, 8);
            let expected = compile(&pattern).is_some_and(|regex| regex.is_match(&text));
            assert_eq!(
                Text::new(&text).has(&pattern),
                expected,
                "{pattern} in {text}"
            );
        }
    }

    #[test]
    fn a_name_must_match_as_a_whole() {
        assert!(matches_name("webfetch", "WebFetch"));
        assert!(matches_name("mcp__github__.*", "mcp__github__create_issue"));
        assert!(matches_name("Edit|Write", "Write"));
        assert!(!matches_name("Edit|Write", "TodoWrite"));
        assert!(!matches_name("Edit", "NotebookEdit"));
    }
}
