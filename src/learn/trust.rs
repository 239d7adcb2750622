//! How far the detector's word on a statement holds, given the message around it.
//!
//! The detector reads one statement at a time. To it, a sentence of a manual, or one requirement
//! of a long task, looks just like the user's own rule.

use std::ops::Range;

use oncue_conversation::statements::statements;

use crate::phrases::Phrases;

/// Even a statement that the detector is sure of then ranks among the unlikely proposals.
const LOW_TRUST: f32 = 0.25;
/// A statement that the detector is sure of then stays likely, but ranks below the plain rules.
const HALF_TRUST: f32 = 0.5;

/// These say that a statement holds beyond the task at hand.
const LASTING: &str = "from now on, going forward, in future, in the future, next time, always, \
    never, every time, whenever, remember, prefer, again, as a rule, in general";
/// These say that it does not.
const PASSING: &str = "for now, this time, this once, for this one, in this pr, for this pr, \
    for this task, in this task, for this session, in this session, for the moment, for today";
/// A message with more statements sets out a task.
const MOST_STATEMENTS_OF_REMARK: usize = 5;

/// A paragraph with one of these is in the user's own voice.
const PERSONAL: &str = "i, im, id, ive, me, my, we, our, lets, please, pls, remember, from now on, \
    this repo, this project, this codebase";
/// A manual says these, and a person who talks to an agent hardly does.
const OF_MANUALS: &str = "we recommend, is recommended, for more information, for more details, \
    see also, learn more, this guide, this tutorial, this article";
/// Before a colon, these announce somebody else's text.
const SOURCES: &str = "from the docs, from their docs, from the documentation, from the readme, \
    from the manual, from the guide, from the spec, from the article, according to, per the docs, \
    the docs say, here are the docs, heres the documentation, here is the documentation";
const LEAST_STATEMENTS_OF_MANUAL: usize = 3;
/// An impersonal paragraph of so many statements is likelier pasted than typed.
const LEAST_STATEMENTS_OF_ESSAY: usize = 4;
/// Fewer words between quotation marks are a name or a wording that the user wants.
const LEAST_QUOTED_WORDS: usize = 10;

/// An English sentence of so many words nearly always has one of the common words.
const LEAST_WORDS_TO_TELL: usize = 8;
const COMMON_WORDS: &str = "the to and is it we you i not in of on for with that this be are our \
    my or use don t s should always never please can when before from at by all";

/// Returns a factor for the worth of each of the message's statements. It is zero for one that is
/// somebody else's.
pub fn of_statements(message: &str, ranges: &[Range<usize>]) -> Vec<f32> {
    let mut doubts = doubtful_paragraphs(message);
    doubts.extend(quotations(message));
    let is_task = ranges.len() > MOST_STATEMENTS_OF_REMARK;

    let mut trusts = Vec::new();
    for range in ranges {
        let mut trust = by_wording(&message[range.clone()], is_task);
        for doubt in &doubts {
            let overlap =
                (doubt.range.start.max(range.start)..doubt.range.end.min(range.end)).len();
            if 2 * overlap > range.len() {
                trust = trust.min(doubt.trust);
            }
        }
        trusts.push(trust);
    }
    trusts
}

/// A part of a message that may not be the user's own.
struct Doubt {
    range: Range<usize>,
    trust: f32,
}

fn by_wording(statement: &str, is_task: bool) -> f32 {
    let phrases = Phrases::of(statement);
    let says_it_lasts = phrases.has_any(LASTING);
    let is_passing = phrases.has_any(PASSING) && !says_it_lasts;
    // An agent or a reviewer opens an item with a label in bold, and a typing user does not.
    let is_labelled = statement.contains("**:") || statement.contains(":**");
    let is_step = statement.starts_with(|letter: char| letter.is_ascii_digit());

    if is_passing || is_labelled || !is_english(statement) {
        LOW_TRUST
    } else if (is_task || is_step) && !says_it_lasts {
        HALF_TRUST
    } else {
        1.0
    }
}

/// A document lasts from its first sign until the user's own voice returns.
fn doubtful_paragraphs(message: &str) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let mut is_document = false;
    let mut end = 0;
    for paragraph in message.split_inclusive("\n\n") {
        end += paragraph.len();
        let announced = after_source(paragraph);
        is_document |= announced.is_some();
        let text = announced.unwrap_or(paragraph);
        if text.trim().is_empty() {
            continue;
        }
        if !is_impersonal(text) {
            is_document = false;
            continue;
        }

        let range = end - text.len()..end;
        let length = statements(text).len();
        let has_manuals_words = Phrases::of(text).has_any(OF_MANUALS);
        is_document |= has_manuals_words && length >= LEAST_STATEMENTS_OF_MANUAL;
        let is_list = text.contains("\n-") || text.contains("\n*");
        if is_document {
            doubts.push(Doubt { range, trust: 0.0 });
        } else if length >= LEAST_STATEMENTS_OF_ESSAY && !is_list {
            let trust = LOW_TRUST;
            doubts.push(Doubt { range, trust });
        }
    }
    doubts
}

/// Returns what follows an opening such as "from the docs:".
fn after_source(paragraph: &str) -> Option<&str> {
    let (opening, rest) = paragraph.split_once(':')?;
    let names_source = Phrases::of(opening).has_any(SOURCES);
    (names_source && rest.starts_with(char::is_whitespace)).then_some(rest)
}

fn is_impersonal(paragraph: &str) -> bool {
    let text = paragraph.trim();
    let is_casual = text.starts_with(char::is_lowercase) || text.ends_with('?');
    !is_casual && !Phrases::of(text).without(OF_MANUALS).has_any(PERSONAL)
}

/// The user may also be dictating a rule, so a quotation is not left out.
fn quotations(message: &str) -> Vec<Doubt> {
    let marks = message.match_indices(['"', '“', '”']);
    let places: Vec<usize> = marks.map(|(at, _)| at).collect();

    let mut doubts = Vec::new();
    for (&start, &end) in places.iter().zip(places.iter().skip(1)).step_by(2) {
        let quoted = &message[start..end];
        if quoted.split_whitespace().count() >= LEAST_QUOTED_WORDS && !quoted.contains("\n\n") {
            doubts.push(Doubt {
                range: start..end,
                trust: LOW_TRUST,
            });
        }
    }
    doubts
}

/// The models read English only. A short statement is given the benefit of the doubt.
fn is_english(statement: &str) -> bool {
    let is_common = |word: &str| {
        let mut common = COMMON_WORDS.split(' ');
        common.any(|one| word.eq_ignore_ascii_case(one))
    };
    let mut words = statement.split(|letter: char| !letter.is_alphabetic());
    statement.split_whitespace().count() < LEAST_WORDS_TO_TELL || words.any(is_common)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trusts(message: &str) -> Vec<f32> {
        of_statements(message, &statements(message))
    }

    #[test]
    fn the_users_own_rules_are_trusted() {
        for message in [
            "Scripts under tools must run without any network at all",
            "This time it passed, but always run the linter",
            "Add a new page. Give it a table. Sort it by date. We never use inline styles.",
            "Some rules to follow:\n- Sign all your commits.\n- Run the hooks first.\n- Use tabs.",
            "name the button \"Save and close\" as we do elsewhere",
        ] {
            assert!(trusts(message).iter().all(|&one| one == 1.0), "{message}");
        }
    }

    #[test]
    fn what_is_passing_foreign_or_perhaps_pasted_ranks_low() {
        for message in [
            "Skip the slow tests for now",
            "kannst du bitte noch einmal alle Tests laufen lassen?",
            "- **Naming**: Use camelCase in the whole module.",
            "\"You should never pass any text of a visitor to eval\"",
            "Keys must be unique. Keys are never reused. Keys last one day. Old keys are refused.",
        ] {
            assert_eq!(trusts(message)[0], LOW_TRUST, "{message}");
        }
    }

    #[test]
    fn a_manual_is_not_the_users_until_their_voice_returns() {
        let announced = "from the docs:\n\nNever reuse a key.\n\nAlways send a key.\n\nwe use v4";
        assert_eq!(trusts(announced), [1.0, 0.0, 0.0, 1.0]);

        let bare = "Never reuse a key. We recommend random keys. Always send a key.\n\nwe use v4";
        assert_eq!(trusts(bare), [0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn in_a_long_task_only_what_is_said_to_last_is_fully_trusted() {
        let task = "we need one more column. ".repeat(5) + "we never use inline styles.";
        assert_eq!(trusts(&task)[4..], [HALF_TRUST, 1.0]);
    }
}
