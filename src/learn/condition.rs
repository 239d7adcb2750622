//! A first condition for a proposal, which the user or an agent may better.

use oncue_base::text::excerpt;
use oncue_base::words::words;

use crate::evidence::Finding;

/// A rule says when it holds with one of these.
const CONJUNCTIONS: [&str; 6] = [
    "before ",
    "whenever ",
    "when ",
    "every time ",
    "each time ",
    "any time ",
];
/// People say these words in a correction, and they are no part of its subject.
const MANNERS: &str = "no nope ok okay hey hmm oh ugh wait actually again also just please pls \
    remember forget forgot sure make stop told said dont don't didn't shouldn't isn't can't could \
    would why how let's lets i'd i'm rather here btw fyi really anything way ensure however \
    yes yeah fine wrong incorrect did";
const CLAUSE_CHARACTERS: usize = 120;

pub fn of(finding: &Finding) -> String {
    if let Some(command) = &finding.failed_command {
        return format!("running {command}");
    }
    if let Some(clause) = own_clause(&finding.gist) {
        return clause;
    }

    let mut condition = topics(&finding.gist);
    for word in words_of_calls(finding) {
        if !condition.to_lowercase().contains(&word) {
            condition += &format!(", or {word}");
        }
    }
    condition
}

/// Returns the user's words that the agent's calls had too. Even an everyday word is a topic then,
/// as "requests" is after `requests.get(url)`.
fn words_of_calls(finding: &Finding) -> Vec<String> {
    let mut in_calls = Vec::new();
    for cue in &finding.cues {
        // A cue's first word only says what kind of call it is.
        in_calls.extend(words(cue).into_iter().skip(1));
    }

    let mut shared = words(&finding.text);
    shared.retain(|word| in_calls.contains(word) && !is_manner(word));
    shared
}

fn is_manner(word: &str) -> bool {
    MANNERS.split(' ').any(|one| word.eq_ignore_ascii_case(one))
}

/// Returns the part in which the words themselves say when they hold: "before committing".
pub fn own_clause(text: &str) -> Option<String> {
    let lower_case = format!(" {}", text.to_lowercase());
    let starts = CONJUNCTIONS.map(|conjunction| lower_case.find(&format!(" {conjunction}")));
    let start = starts.into_iter().flatten().min()? + 1;

    let rest = &lower_case[start..];
    let end = [", ", "; ", ". ", " - "]
        .iter()
        .filter_map(|mark| rest.find(mark));
    let end = end.min();
    // With no comma, a clause that opens the sentence cannot be told from the rule that follows.
    if start == 1 && end.is_none() {
        return None;
    }

    let clause = rest[..end.unwrap_or(rest.len())].trim_end_matches(['.', '!', '?']);
    let has_verb = clause.split(' ').count() > 2 || clause.ends_with("ing");
    has_verb.then(|| excerpt(clause, CLAUSE_CHARACTERS, 0))
}

fn topics(text: &str) -> String {
    let mut plain = String::new();
    for word in text.replace('’', "'").split_whitespace() {
        let bare = word.trim_matches(|letter: char| !letter.is_alphanumeric());
        plain += if is_manner(bare) { "," } else { word };
        plain += " ";
    }
    oncue_import::derive_condition(&[], &[&plain])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::said;

    fn condition(words: &str) -> String {
        of(&said(words, "a", "/shop").finding)
    }

    #[test]
    fn a_rule_that_says_when_gives_its_own_condition() {
        assert_eq!(
            condition("Run lint before committing!"),
            "before committing"
        );
        assert_eq!(
            condition("When you add a route, document it"),
            "when you add a route"
        );
    }

    #[test]
    fn any_other_gives_its_topics() {
        assert_eq!(
            condition("No, don't use npm, we use pnpm here"),
            "anything related to npm, or pnpm"
        );
    }

    #[test]
    fn a_word_that_the_call_had_too_is_a_topic() {
        let mut finding = said("use our wrapper, not requests", "a", "/shop").finding;
        finding.cues = vec!["editing a.py: requests.get(url)".to_owned()];
        assert_eq!(of(&finding), "anything related to wrapper, or requests");
    }
}
