//! Makes up a condition for a note whose source gives none, from its headings and its text.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::tags::pattern;
use crate::lexical;
use crate::text::excerpt;

/// Words of headings that say what kind of thing follows, and not what it is about.
const KINDS: &str = "memory notes rules guidelines guide conventions preferences learnings lessons recent known issues \
    decisions historical critical important updated procedures misc miscellaneous index overview context patterns best \
    practices principles basic key standards specifics instructions reference todo quirks gotchas tips added feedback \
    agents md mandatory examples";
const FILLERS: &str =
    "all before after not no over they she he how sometimes within per via using avoid prefer keep than";
const MOST_PHRASES: usize = 7;
const MOST_WORDS: usize = 14;

static KIND_TERMS: LazyLock<HashSet<lexical::Term>> = LazyLock::new(|| lexical::terms(KINDS));
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)```.*?```|\]\([^)]*\)|https?://\S+|\([^)]*\)|[*`\[\]\x22>|]"));
static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*([-+#]+|\d+[.)])\s"));
/// What turns a situation into an order.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(always|never|do not|don't|must( not)?( be)?|should( not)?( be)?|only|please|make sure( to)?|remember to|CHANGED|now)\b",
    )
});
static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.;!?](\s|$)| [—–-] |\n"));

/// The innermost heading that names a subject, less its words that do not.
pub fn subject(headings: &[String]) -> Option<String> {
    headings.iter().rev().find_map(|heading| own_subject(heading))
}

pub fn own_subject(heading: &str) -> Option<String> {
    let is_kind = |word: &&str| !lexical::terms(word).is_disjoint(&KIND_TERMS);
    let plain = MARKUP.replace_all(heading, " ");
    let kept: Vec<&str> = plain.split_whitespace().filter(|word| !is_kind(word)).collect();
    let subject = kept.join(" ").trim_matches([':', '-', '—', '&', ' ']).to_owned();
    lexical::terms(&subject).into_iter().any(|term| !lexical::is_everyday(term)).then_some(subject)
}

/// One piece gives its first clause. Several give their subject and each one's key words, as a list of topics.
pub fn condition(headings: &[String], pieces: &[&str]) -> String {
    let own = headings.last().and_then(|heading| own_subject(heading));
    let condition = match pieces {
        [piece] => own
            .into_iter()
            .chain([clause(piece).join(" ")])
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(": "),
        _ => {
            let step = pieces.len().div_ceil(MOST_PHRASES).max(1);
            let mut seen = HashSet::new();
            let topics = subject(headings)
                .into_iter()
                .chain(pieces.iter().step_by(step).filter_map(|piece| key_words(&clause(piece))));
            topics.filter(|topic| seen.insert(topic.to_lowercase())).collect::<Vec<_>>().join(", ")
        }
    };
    if condition.is_empty() {
        excerpt(&format!("{} {}", headings.join(" "), pieces.join(" ")), 100, 0)
    } else {
        condition
    }
}

/// The words of the first clause, with no commas: those would make each fragment a condition of its own.
fn clause(piece: &str) -> Vec<String> {
    let plain = MARKUP.replace_all(crate::text::head(piece, 2000), " ");
    let mut words: Vec<String> = Vec::new();
    for next in CLAUSE_END.split(&MARKER.replace_all(&plain, "")) {
        // A clause of a word or two, such as a label, takes the next one too.
        if words.len() < 3 {
            words.extend(
                ORDER
                    .replace_all(next, "")
                    .replace(", ", " ")
                    .split_whitespace()
                    .map(|word| word.trim_end_matches([':', ',']).to_owned()),
            );
        }
    }
    words.retain(|word| !word.is_empty());
    words.truncate(MOST_WORDS);
    while words.last().is_some_and(|word| !is_telling(word) && !word.contains(char::is_numeric)) {
        words.pop();
    }
    words
}

/// The first run of telling words. A single word would be too broad a topic, so it takes the next run too.
fn key_words(words: &[String]) -> Option<String> {
    let start = words.iter().position(|word| is_telling(word))?;
    let second = (start + 1..words.len()).find(|&at| is_telling(&words[at])).filter(|second| second - start <= 3)?;
    let end = (second..words.len())
        .take(if second == start + 1 { 3 } else { 2 })
        .take_while(|&at| is_telling(&words[at]))
        .last()?;
    Some(words[start..=end].join(" "))
}

fn is_telling(word: &str) -> bool {
    let is_filler = |word: &String| FILLERS.split(' ').any(|filler| filler == word);
    word.contains(char::is_alphabetic) && !lexical::words(word).iter().all(is_filler)
}

#[cfg(test)]
mod tests {
    use super::condition;

    #[test]
    fn a_condition_names_the_situation_and_not_the_order() {
        let under = |heading: &str| ["Project Memory".to_owned(), heading.to_owned()];
        assert_eq!(
            condition(&under("Recent learnings (May)"), &["- **Never** restart the `mailer` by hand — use the job"]),
            "restart the mailer by hand"
        );
        assert_eq!(
            condition(&under("Caching notes"), &["- Keys expire hourly.", "- Always flush after a release"]),
            "Caching, Keys expire hourly, flush after a release"
        );
    }
}
