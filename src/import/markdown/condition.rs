//! Derives conditions for a note whose file gives none: one for each statement in the note.
//!
//! The judge says whether a situation holds, and a fact or an order is no situation. So a statement
//! becomes a list of its topics. The wording was chosen on half of `assets/memories`.

use std::collections::HashSet;
use std::sync::LazyLock;

use oncue_base::subject::{is_specific, own_subject, without_markup};
use oncue_base::text::{excerpt, head};
use oncue_base::words;
use oncue_notes::note::{ALTERNATIVES, MAX_CONDITION_BYTES};
use regex::Regex;

use crate::regex;

/// A topic ends at any of these words.
const FILLERS: &str = "all before after not no over they she he how sometimes within per via \
    using uses avoid prefer keep than always never must should only don every each go goes instead \
    because without unless until through changed now";
/// A topic also ends at any of these verbs, with any of the endings.
const VERBS: &str = "own handle need run live return require take call send store mean cause come \
    get give hold make show stay belong contain include allow let want follow start end fail break \
    expect provide support treat carry leave look drop depend exist happen become see say set put \
    chose choose like";
const VERB_ENDINGS: [&str; 5] = ["", "s", "es", "d", "ed"];
/// A shorter word that ends in "ly", such as "reply", is seldom an adverb.
const MIN_ADVERB_BYTES: usize = 6;

const MAX_STATEMENTS: usize = 16;
const MAX_TOPICS: usize = 8;
const MAX_SUBJECT_BYTES: usize = 60;
/// These limit how much of a statement is read, before and after its markup is removed.
const MAX_MARKED_UP_BYTES: usize = 2000;
const MAX_STATEMENT_BYTES: usize = 200;
/// This limit leaves room for an index's blurb.
const MAX_DERIVED_BYTES: usize = MAX_CONDITION_BYTES * 3 / 4;
/// A note with no topic has this much of its own start as its condition.
const FALLBACK_BYTES: usize = 100;

static STATEMENT_BREAK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^\s*([-+*#]+|\d+[.)])\s|\n\s*\n"));
static CODE_BLOCK: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)```.*?```"));
static WORD_OR_PUNCTUATION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[\w./'+#-]*\w|[,;:()—→.!?]"));

/// Returns the conditions of a note with these headings and blocks, joined by `ALTERNATIVES`.
pub fn derive(headings: &[String], blocks: &[&str]) -> String {
    let subject = subject(headings);
    let mut statements = topics_by_statement(blocks);
    if statements.is_empty() && !subject.is_empty() {
        statements.push(Vec::new());
    }

    // A note with too many statements gets an even sample of them.
    let step = statements.len().div_ceil(MAX_STATEMENTS).max(1);
    let mut conditions = Vec::new();
    let mut seen = HashSet::new();
    let mut size = 0;
    for topics in statements.iter().step_by(step) {
        let condition = phrase(&subject, topics);
        if !seen.insert(condition.clone()) {
            continue;
        }

        size += condition.len() + ALTERNATIVES.len();
        if size > MAX_DERIVED_BYTES {
            break;
        }
        conditions.push(condition);
    }

    if conditions.is_empty() {
        let text = format!("{} {}", headings.join(" "), blocks.join(" "));
        return excerpt(&text, FALLBACK_BYTES, 0);
    }
    conditions.join(ALTERNATIVES)
}

/// Returns the subject of the innermost heading that has one, in lower case. It may be empty.
fn subject(headings: &[String]) -> String {
    // A file's title would be a topic of everything in the project.
    let inner = match headings {
        [_title, inner @ ..] if !inner.is_empty() => inner,
        _ => headings,
    };

    let subject = inner.iter().rev().find_map(|heading| own_subject(heading));
    let subject = subject.unwrap_or_default().replace([',', ';'], " ");
    excerpt(&subject, MAX_SUBJECT_BYTES, 0).to_lowercase()
}

/// Each list item and paragraph is a statement. Those with no topic are left out.
fn topics_by_statement(blocks: &[&str]) -> Vec<Vec<String>> {
    let text = blocks.join("\n\n");
    let prose = CODE_BLOCK.replace_all(&text, "");

    STATEMENT_BREAK
        .split(&prose)
        .map(topics)
        .filter(|topics| !topics.is_empty())
        .collect()
}

/// A topic is a run of content words, of which at least one is not an everyday word.
fn topics(statement: &str) -> Vec<String> {
    let plain = without_markup(head(statement, MAX_MARKED_UP_BYTES));
    let plain = excerpt(&plain, MAX_STATEMENT_BYTES, 0);

    let tokens: Vec<&str> = WORD_OR_PUNCTUATION
        .find_iter(&plain)
        .map(|token| token.as_str())
        .collect();
    tokens
        .split(|token| !is_content_word(token) || is_verb_or_adverb(token))
        .map(|run| run.join(" "))
        .filter(|topic| is_specific(topic))
        .collect()
}

fn is_content_word(token: &str) -> bool {
    let is_filler = |word: &String| FILLERS.split(' ').any(|filler| filler == word);
    token.contains(char::is_alphabetic) && !words::words(token).iter().all(is_filler)
}

fn is_verb_or_adverb(word: &str) -> bool {
    let word = word.to_lowercase();
    let is_adverb = word.len() >= MIN_ADVERB_BYTES && word.ends_with("ly");
    let is_verb = VERBS
        .split_whitespace()
        .filter_map(|verb| word.strip_prefix(verb))
        .any(|ending| VERB_ENDINGS.contains(&ending));
    is_verb || is_adverb
}

/// Words one statement's condition.
fn phrase(subject: &str, topics: &[String]) -> String {
    let mut items = Vec::new();
    if !subject.is_empty() {
        items.push(subject);
    }
    let others = topics
        .iter()
        .filter(|topic| topic.to_lowercase() != subject);
    items.extend(others.take(MAX_TOPICS).map(String::as_str));

    let last = items.pop().unwrap_or_default();
    if items.is_empty() {
        format!("anything related to {last}")
    } else {
        format!("anything related to {}, or {last}", items.join(", "))
    }
}

#[cfg(test)]
mod tests {
    fn derive(heading: &str, blocks: &[&str]) -> String {
        super::derive(&["Shop Memory".to_owned(), heading.to_owned()], blocks)
    }

    #[test]
    fn an_order_gives_only_its_topics() {
        let order = "- **Never** restart the `mailer` by hand — use the job";
        assert_eq!(
            derive("Recent learnings (May)", &[order]),
            "anything related to restart, mailer, or hand"
        );
    }

    #[test]
    fn each_statement_gives_a_condition_with_the_subject_of_the_heading() {
        let blocks = [
            "- Keys expire hourly.",
            "- Always flush after a release\n```\nx\n```",
        ];
        assert_eq!(
            derive("Caching notes", &blocks),
            "anything related to caching, or Keys expire; \
             anything related to caching, flush, or release"
        );
    }
}
