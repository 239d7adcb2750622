//! Makes up conditions for a note whose source gives none: one for each of its statements, from that and the heading.
//!
//! The judge says whether a situation holds, and a fact or an order is no situation. So a statement becomes a list of its
//! topics. The wording was chosen on half of `assets/memories`.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::tags::pattern;
use oncue_base::text::{excerpt, head};
use oncue_base::words;
use oncue_notes::note::{ALTERNATIVES, MAX_CONDITION_BYTES};

/// Words of headings that say what kind of thing follows, and not what it is about.
const KINDS: &str = "memory notes rules guidelines guide conventions preferences learnings lessons recent known issues \
    decisions historical critical important updated procedures misc miscellaneous index overview context patterns best \
    practices principles basic key standards specifics instructions reference todo quirks gotchas tips added feedback \
    agents md mandatory examples";
const FILLERS: &str = "all before after not no over they she he how sometimes within per via using uses avoid prefer keep \
    than always never must should only don every each go goes instead because without unless until through changed now";
/// A topic ends at these, in any of their forms.
const VERBS: &str = "own handle need run live return require take call send store mean cause come get give hold make show stay \
    belong contain include allow let want follow start end fail break expect provide support treat carry leave look drop \
    depend exist happen become see say set put chose choose like";
const MOST_STATEMENTS: usize = 16;
const MOST_TOPICS: usize = 8;
const STATEMENT_SIZE: usize = 200;

static KIND_TERMS: LazyLock<HashSet<words::Term>> = LazyLock::new(|| words::terms(KINDS));
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)```.*?```|\]\([^)]*\)|https?://\S+|[*`\[\]\x22>|]"));
static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)"));
static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*([-+*#]+|\d+[.)])\s|\n\s*\n"));
static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```.*?```"));
static WORD_OR_STOP: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w./'+#-]*\w|[,;:()—→.!?]"));

/// The heading less its words that name no subject, if any is left.
pub fn own_subject(heading: &str) -> Option<String> {
    let plain = ASIDE
        .replace_all(&MARKUP.replace_all(heading, " "), " ")
        .into_owned();
    let kept: Vec<&str> = plain
        .split_whitespace()
        .filter(|word| words::terms(word).is_disjoint(&KIND_TERMS))
        .collect();
    let subject = kept
        .join(" ")
        .trim_matches([':', '-', '—', '&', ' '])
        .to_owned();
    is_specific(&subject).then_some(subject)
}

pub fn condition(headings: &[String], pieces: &[&str]) -> String {
    // A file's title would be a topic of everything in the project.
    let inner = &headings[usize::from(headings.len() > 1)..];
    let subject = inner
        .iter()
        .rev()
        .find_map(|heading| own_subject(heading))
        .unwrap_or_default();
    let subject = excerpt(&subject.replace([',', ';'], " "), 60, 0).to_lowercase();
    let prose = CODE.replace_all(&pieces.join("\n\n"), "").into_owned();
    let mut lists: Vec<Vec<String>> = BREAK
        .split(&prose)
        .map(topics)
        .filter(|topics| !topics.is_empty())
        .collect();
    lists.extend((lists.is_empty() && !subject.is_empty()).then(Vec::new));
    let (mut seen, mut size) = (HashSet::new(), 0);
    let conditions = lists
        .iter()
        .step_by(lists.len().div_ceil(MOST_STATEMENTS).max(1))
        .map(|topics| {
            let own = topics
                .iter()
                .filter(|topic| topic.to_lowercase() != subject)
                .take(MOST_TOPICS);
            let all: Vec<&str> = [&subject]
                .into_iter()
                .chain(own)
                .map(String::as_str)
                .filter(|topic| !topic.is_empty())
                .collect();
            match all.split_last() {
                Some((last, others @ [_, ..])) => {
                    format!("anything related to {}, or {last}", others.join(", "))
                }
                _ => format!("anything related to {}", all.concat()),
            }
        });
    let conditions = conditions
        .filter(|condition| seen.insert(condition.clone()))
        .take_while(|condition| {
            size += condition.len() + ALTERNATIVES.len();
            // Some room is left for an index's hook.
            size <= MAX_CONDITION_BYTES * 3 / 4
        });
    let whole = conditions.reduce(|whole, condition| whole + ALTERNATIVES + &condition);
    whole.unwrap_or_else(|| {
        excerpt(
            &format!("{} {}", headings.join(" "), pieces.join(" ")),
            100,
            0,
        )
    })
}

/// The runs of telling words, less those of everyday words alone.
fn topics(statement: &str) -> Vec<String> {
    let plain = excerpt(
        &MARKUP.replace_all(head(statement, 2000), " "),
        STATEMENT_SIZE,
        0,
    );
    let words: Vec<&str> = WORD_OR_STOP
        .find_iter(&plain)
        .map(|word| word.as_str())
        .collect();
    let runs = words.split(|word| !is_telling(word) || is_verb_or_adverb(word));
    runs.map(|run| run.join(" "))
        .filter(|topic| is_specific(topic))
        .collect()
}

fn is_verb_or_adverb(word: &str) -> bool {
    let word = word.to_lowercase();
    let is_form_of = |verb| {
        word.strip_prefix(verb)
            .is_some_and(|ending| ["", "s", "es", "d", "ed"].contains(&ending))
    };
    VERBS.split_whitespace().any(is_form_of) || (word.len() > 5 && word.ends_with("ly"))
}

fn is_specific(text: &str) -> bool {
    !words::terms(text).into_iter().all(words::is_everyday)
}

fn is_telling(word: &str) -> bool {
    let is_filler = |word: &String| FILLERS.split(' ').any(|filler| filler == word);
    word.contains(char::is_alphabetic) && !words::words(word).iter().all(is_filler)
}

#[cfg(test)]
mod tests {
    use super::condition;

    #[test]
    fn each_statement_gives_its_topics_and_not_its_order() {
        let under = |heading: &str| ["Shop Memory".to_owned(), heading.to_owned()];
        assert_eq!(
            condition(
                &under("Recent learnings (May)"),
                &["- **Never** restart the `mailer` by hand — use the job"]
            ),
            "anything related to restart, mailer, or hand"
        );
        assert_eq!(
            condition(
                &under("Caching notes"),
                &[
                    "- Keys expire hourly.",
                    "- Always flush after a release\n```\nx\n```"
                ]
            ),
            "anything related to caching, or Keys expire; anything related to caching, flush, or release"
        );
    }
}
