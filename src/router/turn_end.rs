//! Recognises a condition that can hold only as the agent ends its turn, so that `write` can
//! suggest `--at-end`.

/// The stems of verbs by which an agent tells of its work, and of the words for finished work.
const TELLING: [&str; 7] = [
    "say", "claim", "declar", "report", "tell", "announc", "call",
];
const FINISHED: [&str; 6] = ["done", "finish", "complet", "fixed", "ready", "success"];
const PHRASES: [&str; 13] = [
    "end of a turn",
    "end of the turn",
    "end of your turn",
    "ending a turn",
    "ending the turn",
    "ending your turn",
    "before finishing",
    "before you finish",
    "about to finish",
    "wrapping up",
    "final answer",
    "final summary",
    "handing back",
];

pub fn is_about_turn_end(condition: &str) -> bool {
    let condition = condition.to_lowercase();
    if PHRASES.iter().any(|phrase| condition.contains(phrase)) {
        return true;
    }

    let has_stem = |word: &str, stems: &[&str]| stems.iter().any(|stem| word.starts_with(stem));
    let words: Vec<&str> = condition
        .split(|letter: char| !letter.is_alphabetic())
        .collect();
    let Some(verb) = words.iter().position(|word| has_stem(word, &TELLING)) else {
        return false;
    };
    let is_users = words[..verb].contains(&"user");
    !is_users && words[verb..].iter().any(|word| has_stem(word, &FINISHED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_of_finished_work_is_about_the_end_of_a_turn_unless_it_is_the_users() {
        for condition in [
            "before saying it is done",
            "Claiming that a bug is fixed",
            "wrapping up a task",
        ] {
            assert!(is_about_turn_end(condition), "{condition}");
        }
        for condition in [
            "the user says it is done",
            "about to commit",
            "editing the report page",
        ] {
            assert!(!is_about_turn_end(condition), "{condition}");
        }
    }
}
