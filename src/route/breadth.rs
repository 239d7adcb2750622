//! Tells a condition that nearly every conversation would meet.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::index::clauses;
use super::lexical::{Term, terms};

/// Words that describe a coding agent's every day, and so narrow nothing down.
const EVERYDAY: &str = "always all every everything everywhere each anytime anywhere whatever time times general generally \
    ever else other matter no regardless case situation context relevant applicable needed necessary appropriate useful \
    helpful true just now here am being get got go going make making made take thing stuff kind sort new current \
    code coding codebase program programming software develop developer development dev engineering implement source \
    project repo repository app application file task job work worked help assist request question prompt message \
    conversation session chat agent assistant claude ai llm ask say said tell told talk want need answer respond response \
    reply write wrote written edit change modify touch update read open look run execute call using doing done command \
    tool shell terminal bash action step before after during start begin happen you're i'm we're re";

static EVERYDAY_TERMS: LazyLock<HashSet<Term>> = LazyLock::new(|| terms(EVERYDAY));

pub fn is_too_broad(condition: &str) -> bool {
    // Names such as `app.c`, `C++` and `Q3` narrow a condition though they leave no term of their own.
    let is_name = |word: &str| {
        let word = word.trim_end_matches(['.', '!', '?']);
        word.contains(['.', '/', '_', '+', '#', '`'])
            || word.contains(|letter: char| letter.is_numeric())
            || ["C", "R", "Go", "Make", "make"].contains(&word)
    };
    let is_broad = |clause: &str| terms(clause).is_subset(&EVERYDAY_TERMS) && !clause.split_whitespace().any(is_name);
    let says_any = |clause: &str| {
        clause
            .split_whitespace()
            .any(|word| ["always", "any", "anything", "everything"].contains(&&*word.to_lowercase()))
    };
    // In a list, "reading or changing invoices" has an everyday item, and is narrow all the same.
    is_broad(condition) || clauses(condition).into_iter().any(|clause| says_any(clause) && is_broad(clause))
}

#[cfg(test)]
mod tests {
    use super::is_too_broad;

    #[test]
    fn only_a_condition_of_everyday_words_is_too_broad() {
        let broad = [
            "always",
            "*",
            "When writing code.",
            "the user asks a question",
            "editing any file",
            "auth, or anything else",
        ];
        let narrow =
            ["about to commit", "writing Go code", "editing app.c", "reading or changing invoices", "writing tests"];
        assert_eq!(broad.map(is_too_broad), [true; 6]);
        assert_eq!(narrow.map(is_too_broad), [false; 5]);
    }
}
