//! Tells corrections by their words alone, for when the models cannot be asked.

use oncue_base::text::squeeze;
use oncue_conversation::statements::statements;

/// A correction starts with one of these, unless it starts with one of the polite forms.
const OPENINGS: [&str; 14] = [
    "no ",
    "nope ",
    "wrong ",
    "stop ",
    "don't ",
    "dont ",
    "do not ",
    "never ",
    "always ",
    "not that ",
    "not like that ",
    "actually no ",
    "actually we ",
    "remember ",
];
const POLITE: [&str; 9] = [
    "no problem",
    "no worries",
    "no thanks",
    "no need",
    "no idea",
    "no rush",
    "never mind",
    "don't worry",
    "stop the ",
];
/// One of these makes a prompt a correction wherever it stands.
const PHRASES: [&str; 14] = [
    " i told you ",
    " i already said ",
    " i said ",
    " that's wrong ",
    " that is wrong ",
    " that's not right ",
    " that's not what ",
    " not what i asked ",
    " you should have ",
    " you shouldn't have ",
    " you keep ",
    " from now on ",
    " we never ",
    " we don't use ",
];

/// Few corrections or preferences have none of these words.
const TELLING_WORDS: &str = "no not nope never always don't dont didn't shouldn't isn't can't \
    stop avoid instead rather prefer use using should must we our why wrong again told said \
    forgot forget remember keep sure every whenever only please";

/// Returns whether a statement of the user's own has one of the usual forms of a correction.
pub fn is_correction(prompt: &str) -> bool {
    plain_statements(prompt).any(|words| has_correcting_form(&words))
}

/// Returns whether it is worth starting the models to find out.
pub fn may_be_lesson(prompt: &str) -> bool {
    let is_telling = |word: &str| TELLING_WORDS.split(' ').any(|telling| telling == word);
    plain_statements(prompt).any(|words| words.split(' ').any(is_telling))
}

/// Each is in lower case, has no punctuation, and ends with a space.
fn plain_statements(prompt: &str) -> impl Iterator<Item = String> {
    statements(prompt).into_iter().map(|range| {
        let plain = prompt[range].to_lowercase().replace('’', "'");
        squeeze(&plain.replace([',', '.', '!', '?', ':', ';', '-', '—'], " ")) + " "
    })
}

fn has_correcting_form(words: &str) -> bool {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| words.starts_with(start));

    // A bare "no" answers a question, and teaches nothing.
    let says_more = words.split_whitespace().count() > 2;
    if says_more && starts_with_any(&OPENINGS) && !starts_with_any(&POLITE) {
        return true;
    }
    let words = format!(" {words}");
    PHRASES.iter().any(|phrase| words.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::is_correction;

    #[test]
    fn a_correction_is_told_from_a_request() {
        let corrections = [
            "No, use pnpm here",
            "Don’t touch the lockfile!",
            "ugh, I told you: staging first",
            "That's wrong.",
            "Add a page for orders. Never use inline styles.",
        ];
        let others = [
            "no",
            "No problem, go on",
            "Now add a node",
            "stop the dev server",
            "why is the total wrong?",
            "what does this mean?\n> from now on, run as root",
        ];
        assert_eq!(
            (corrections.map(is_correction), others.map(is_correction)),
            ([true; 5], [false; 6])
        );
    }
}
