//! Tells a condition that nearly every conversation would meet.

use oncue_base::words::{is_everyday, terms};
use oncue_notes::clauses::clauses;

pub fn is_too_broad(condition: &str) -> bool {
    // Names such as `app.c`, `C++` and `Q3` narrow a condition though they leave no term of their
    // own.
    let is_name = |word: &str| {
        let word = word.trim_end_matches(['.', '!', '?']);
        word.contains(['.', '/', '_', '+', '#', '`'])
            || word.contains(|letter: char| letter.is_numeric())
            || ["C", "R", "Go", "Make", "make"].contains(&word)
    };
    let is_broad = |clause: &str| {
        terms(clause).into_iter().all(is_everyday) && !clause.split_whitespace().any(is_name)
    };
    let says_any = |clause: &str| {
        let clause = clause.to_lowercase();
        clause
            .split_whitespace()
            .any(|word| ["always", "any", "anything", "everything"].contains(&word))
    };

    // In a list, "reading or changing invoices" has an everyday item, and is narrow all the same.
    is_broad(condition)
        || clauses(condition)
            .into_iter()
            .any(|clause| says_any(clause) && is_broad(clause))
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
        let narrow = [
            "about to commit",
            "writing Go code",
            "editing app.c",
            "reading or changing invoices",
            "writing tests",
        ];
        assert_eq!(broad.map(is_too_broad), [true; 6]);
        assert_eq!(narrow.map(is_too_broad), [false; 5]);
    }
}
