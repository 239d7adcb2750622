//! Two choices: which candidates the judge reads, and which become hints.

use std::collections::HashMap;
use std::sync::Arc;

use oncue_conversation::outcome::Fate;

use crate::Candidate;

/// A principle must not lose its verdict to trivia that merely sound nearer.
const PRIORITY_SLOTS: usize = 2;

/// The indexes of the candidates that are worth judging. They must come likeliest first.
pub fn shortlist(candidates: &[Candidate], floor: f32, slots: usize) -> Vec<usize> {
    let open: Vec<usize> = (0..candidates.len())
        .filter(|&index| candidates[index].is_open() && candidates[index].retrieval >= floor)
        .collect();
    let (best, others) = open.split_at(slots.min(open.len()));
    let mut chosen = best.to_vec();

    let priority = |index: &usize| candidates[*index].note.metadata.priority;
    let lowest_priority = best.iter().map(priority).min().unwrap_or(0);
    chosen.extend(
        others
            .iter()
            .filter(|index| priority(index) > lowest_priority)
            .take(PRIORITY_SLOTS),
    );

    chosen
}

/// Combines one note's conditions by noisy-OR, and stores the result on the first that was judged.
pub fn combine_conditions(candidates: &mut [Candidate]) {
    let mut firsts: HashMap<_, &mut f32> = HashMap::new();
    for candidate in candidates {
        let Some(log_odds) = &mut candidate.log_odds else {
            continue;
        };
        let note = Arc::as_ptr(&candidate.found);
        match firsts.get_mut(&note) {
            Some(first) => {
                **first = (first.exp() + log_odds.exp() + (**first + *log_odds).exp()).ln()
            }
            None => drop(firsts.insert(note, log_odds)),
        }
    }
}

/// Settles the fate of each candidate that has a verdict, and sorts the hints first.
pub fn choose_hints(candidates: &mut [Candidate], threshold: f32, max_hints: usize) {
    // Priority counts only among those that pass.
    let tier = |candidate: &Candidate| {
        let priority = candidate
            .passes(threshold)
            .then_some(candidate.note.metadata.priority);
        (candidate.log_odds.is_some(), priority)
    };
    let log_odds = |candidate: &Candidate| candidate.log_odds.unwrap_or(0.0);
    candidates.sort_by(|a, b| {
        tier(b)
            .cmp(&tier(a))
            .then(log_odds(b).total_cmp(&log_odds(a)))
    });

    // A second selection, after the large judge, starts afresh.
    for candidate in candidates
        .iter_mut()
        .filter(|candidate| candidate.log_odds.is_some())
    {
        candidate.fate = Fate::Rejected;
    }
    let mut hints = 0;
    for index in 0..candidates.len() {
        let candidate = &candidates[index];
        if candidate.log_odds.is_none() {
            break;
        }
        let says_the_same = |other: &Candidate| {
            matches!(other.fate, Fate::Hinted | Fate::Delivered)
                && is_duplicate(&other.note.content, &candidate.note.content)
        };
        candidates[index].fate = if !candidate.passes(threshold) {
            Fate::Rejected
        } else if hints == max_hints || candidates.iter().any(says_the_same) {
            Fate::Crowded
        } else {
            hints += 1;
            Fate::Hinted
        };
    }
}

/// Whether two texts differ only in case, punctuation and filler.
///
/// Embeddings cannot tell this: a number or a "not" makes another note, and hardly moves a vector.
fn is_duplicate(a: &str, b: &str) -> bool {
    const FILLERS: [&str; 6] = ["", "a", "an", "the", "please", "always"];
    fn words(text: &str) -> impl Iterator<Item = String> {
        text.split_whitespace()
            .map(|word| {
                word.trim_matches(['.', ',', ';', ':', '!', '`', '"'])
                    .to_lowercase()
            })
            .filter(|word| !FILLERS.contains(&word.as_str()))
    }
    words(a).eq(words(b))
}

#[cfg(test)]
mod tests {
    use oncue_notes::note::Note;

    use super::*;
    use crate::probability;

    fn candidate(text: &str, log_odds: f32, priority: i8) -> Candidate {
        let mut note = Note {
            id: text.into(),
            content: text.into(),
            ..Note::default()
        };
        note.metadata.priority = priority;
        let note = Arc::new(note);
        Candidate {
            found: note.clone(),
            note,
            retrieval: log_odds,
            log_odds: Some(log_odds),
            ..Candidate::default()
        }
    }

    #[test]
    fn the_shortlist_has_the_best_and_the_important_but_nothing_held_or_hopeless() {
        let mut candidates = [
            candidate("held", 3.0, 0),
            candidate("best", 2.0, 0),
            candidate("next", 1.0, 0),
            candidate("important", 0.0, 1),
            candidate("hopeless", -9.0, 1),
        ];
        candidates[0].fate = Fate::Delivered;
        assert_eq!(shortlist(&candidates, -4.0, 1), [1, 3]);
    }

    #[test]
    fn two_even_chances_of_one_note_make_three_in_four() {
        let mut candidates = [
            candidate("a", 0.0, 0),
            candidate("b", 0.0, 0),
            candidate("a", 0.0, 0),
        ];
        candidates[2].found = candidates[0].found.clone();
        combine_conditions(&mut candidates);
        let chances = candidates.map(|one| (100.0 * probability(one.log_odds.unwrap())).round());
        assert_eq!(chances, [75.0, 50.0, 50.0]);
    }

    #[test]
    fn hints_go_by_priority_without_duplicates_up_to_the_limit() {
        let mut candidates = [
            candidate("Use pnpm.", 5.0, 0),
            candidate("use pnpm", 4.0, 0),
            candidate("second", 3.0, 0),
            candidate("third", 2.0, 0),
            candidate("important", 1.0, 1),
            candidate("important, but it does not hold", -1.0, 1),
        ];
        choose_hints(&mut candidates, 0.0, 3);
        let hints = candidates.iter().filter(|one| one.fate == Fate::Hinted);
        let hints: Vec<&str> = hints.map(|hint| hint.note.id.as_str()).collect();
        assert_eq!(hints, ["important", "Use pnpm.", "second"]);
    }

    #[test]
    fn only_a_rewording_without_news_is_a_duplicate() {
        assert!(is_duplicate(
            "Always use `pnpm`, never npm.",
            "use pnpm never npm"
        ));
        assert!(!is_duplicate("use pnpm, never npm", "use npm, never pnpm"));
        assert!(!is_duplicate("the timeout is 30s", "the timeout is 45s"));
    }
}
