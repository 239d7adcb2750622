//! Splits a condition into the cases that it names.

/// A longer condition with full stops is a description, such as a skill's, and not a list.
const LONGEST_LIST: usize = 160;
const EXCEPTIONS: [&str; 5] = ["unless", "except", "but not", "other than", "as long as"];
/// These words only sometimes start an exception.
const DOUBTFUL_WORDS: [&str; 11] = [
    "unless",
    "except",
    "excluding",
    "not",
    "no",
    "never",
    "but",
    "only",
    "without",
    "other",
    "if",
];
/// A sentence of a description that has one of these says when the condition does not hold.
const DISCLAIMERS: [&str; 7] = [
    "do not ", "don't ", "not for ", "never ", "skip ", "unless ", "except ",
];

/// The items of a list, up to its first exception. For a description, the sentences that are no
/// disclaimers, and the phrases that those quote.
pub fn clauses(condition: &str) -> Vec<&str> {
    let pieces: Vec<&str> = if is_description(condition) {
        let sentences: Vec<&str> = condition
            .split(". ")
            .filter(|sentence| !is_disclaimer(sentence))
            .collect();
        let quoted = sentences
            .iter()
            .flat_map(|sentence| sentence.split(['"', '“', '”']).skip(1).step_by(2));
        sentences.iter().copied().chain(quoted).collect()
    } else {
        let list = &condition[..exception_start(condition).unwrap_or(condition.len())];
        let items = list.split([',', ';']).flat_map(|piece| piece.split(" or "));
        items
            .take_while(|item| !starts_with_negation(item))
            .collect()
    };
    pieces
        .into_iter()
        .map(|piece| piece.trim_matches([' ', '\n', ',', '(']))
        .filter(|piece| piece.len() > 1)
        .collect()
}

/// Whether a part of the condition takes back what the rest says.
pub fn has_exception(condition: &str) -> bool {
    !is_description(condition)
        && (exception_start(condition).is_some()
            || condition
                .split([',', ';', '('])
                .skip(1)
                .any(starts_with_negation))
}

/// Whether the condition has an exception, or a word that could start one. An exception would
/// cover whatever is joined to the condition.
pub fn may_have_exception(condition: &str) -> bool {
    let lower_case = condition.to_lowercase();
    let mut words = lower_case.split(|letter: char| !letter.is_alphabetic());
    exception_start(condition).is_some()
        || lower_case.contains("n't")
        || words.any(|word| DOUBTFUL_WORDS.contains(&word))
}

pub fn is_description(condition: &str) -> bool {
    condition.len() > LONGEST_LIST && condition.contains(". ")
}

fn is_disclaimer(sentence: &str) -> bool {
    let sentence = sentence.trim().to_lowercase();
    DISCLAIMERS.iter().any(|start| sentence.starts_with(start))
}

fn starts_with_negation(item: &str) -> bool {
    let item = item.trim().to_lowercase();
    ["not ", "do not ", "don't "]
        .iter()
        .any(|start| item.starts_with(start))
}

/// Where the first word of exception stands. One that starts the condition is a topic, as in
/// "except blocks".
fn exception_start(condition: &str) -> Option<usize> {
    let lower_case = condition.to_ascii_lowercase();
    let starts = EXCEPTIONS
        .iter()
        .flat_map(|word| lower_case.match_indices(word))
        .filter(|(at, word)| {
            lower_case[..*at].ends_with([' ', '('])
                && lower_case[at + word.len()..].starts_with(' ')
        });
    starts.map(|(at, _)| at).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_ends_at_its_exception() {
        let condition = "auth, tokens, or editing config.ts unless in tests or docs";
        assert_eq!(clauses(condition), ["auth", "tokens", "editing config.ts"]);
        assert!(has_exception(condition));
        assert!(has_exception("deploying, not to staging"));
        assert!(!has_exception("an exception is swallowed"));
    }

    #[test]
    fn whatever_has_an_exception_may_have_one() {
        for word in EXCEPTIONS {
            assert!(
                may_have_exception(&format!("deploying {word} on staging")),
                "{word}"
            );
        }
    }

    #[test]
    fn a_description_gives_its_sentences_and_quotes_but_no_disclaimer() {
        let first = "Draws up the notes for a release from the merged changes since the last tag";
        let second = "Use when asked \"what changed\" or \"draft the changelog\"";
        let description = format!("{first}. Do not use for \"commit messages\". {second}");
        assert_eq!(
            clauses(&description),
            [first, second, "what changed", "draft the changelog"]
        );
    }
}
