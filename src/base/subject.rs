//! Tells a heading or label that names a subject ("Caching") from one that only says what kind of
//! text follows ("Recent learnings").

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::words::{self, Term};

/// These words of headings say what kind of thing follows, and not what it is about.
const GENERIC_WORDS: &str = "memory notes rules guidelines guide conventions preferences \
    learnings lessons recent known issues decisions historical critical important updated \
    procedures misc miscellaneous index overview context patterns best practices principles basic \
    key standards specifics instructions reference todo quirks gotchas tips added feedback agents \
    md mandatory examples";

static GENERIC_TERMS: LazyLock<HashSet<Term>> = LazyLock::new(|| words::terms(GENERIC_WORDS));
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)```.*?```|\]\([^)]*\)|https?://\S+|[*`\[\]\x22>|]").expect("a valid pattern")
});
static PARENTHESES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\([^)]*\)").expect("a valid pattern"));

/// Returns the heading without its generic words, or None if what is left names no subject.
pub fn own_subject(heading: &str) -> Option<String> {
    let plain = without_markup(heading);
    let plain = PARENTHESES.replace_all(&plain, " ");

    let kept: Vec<&str> = plain
        .split_whitespace()
        .filter(|word| words::terms(word).is_disjoint(&GENERIC_TERMS))
        .collect();
    let subject = kept.join(" ");
    let subject = subject.trim_matches([':', '-', '—', '&', ' ']);

    is_specific(subject).then(|| subject.to_owned())
}

/// Puts a space in place of each code block, link target, address and Markdown mark.
pub fn without_markup(text: &str) -> String {
    MARKUP.replace_all(text, " ").into_owned()
}

/// Returns true if the text has a word beyond those that describe any day of a coding agent.
pub fn is_specific(text: &str) -> bool {
    !words::terms(text).into_iter().all(words::is_everyday)
}

#[cfg(test)]
mod tests {
    use super::own_subject;

    #[test]
    fn a_subject_sheds_generic_words_markup_and_parentheses() {
        let subject = own_subject("**Caching** notes (May):");
        assert_eq!(subject.as_deref(), Some("Caching"));
    }

    #[test]
    fn generic_and_everyday_words_name_no_subject() {
        assert_eq!(own_subject("Recent project learnings"), None);
    }
}
