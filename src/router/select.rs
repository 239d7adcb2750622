//! The two cuts: which candidates the judge sees, and which become hints.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Candidate, Fate};
use oncue_conversation::moment::Part;

/// The bare action and the last output drown in their context, so each has places of its own.
const RESERVED_PLACES: [(Part, usize); 2] = [(Part::Gist, 2), (Part::Output, 1)];

const PRIORITY_PLACES: usize = 2;

/// The candidates worth judging. They come sorted by their retrieval log-odds.
pub fn shortlist(candidates: &[Candidate], floor: f32, places: usize) -> Vec<usize> {
    let is_open =
        |&n: &usize| candidates[n].fate != Fate::Delivered && candidates[n].prior >= floor;
    let mut open: Vec<usize> = (0..candidates.len()).filter(is_open).collect();
    let mut chosen: Vec<usize> = open.iter().copied().take(places).collect();
    // A principle must not lose its verdict to trivia that merely sound nearer.
    let least = chosen
        .iter()
        .map(|&n| candidates[n].note.metadata.priority)
        .min()
        .unwrap_or(0);
    chosen.extend(
        open.iter()
            .skip(chosen.len())
            .filter(|&&n| candidates[n].note.metadata.priority > least)
            .take(PRIORITY_PLACES),
    );
    for (part, places) in RESERVED_PLACES {
        let nearness = |n: usize| candidates[n].features.nearness(part);
        open.sort_by(|&a, &b| nearness(b).total_cmp(&nearness(a)));
        chosen.extend(open.iter().take(places).filter(|&&n| nearness(n) > 0.0));
    }
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

/// A note with several conditions is due if any holds. The first that was judged takes the chance of that.
pub fn join_conditions(candidates: &mut [Candidate]) {
    for later in 1..candidates.len() {
        let (earlier, [other, ..]) = candidates.split_at_mut(later) else {
            continue;
        };
        let mut same = earlier
            .iter_mut()
            .filter(|one| Arc::ptr_eq(&one.found, &other.found));
        if let Some((b, a)) = other
            .log_odds
            .and_then(|b| Some((b, same.find_map(|one| one.log_odds.as_mut())?)))
        {
            *a = (a.exp() + b.exp() + (*a + b).exp()).ln();
        }
    }
}

/// Settles the fate of each candidate that has log-odds, and sorts the likeliest first.
pub fn choose(candidates: &mut [Candidate], threshold: f32, most: usize) {
    // Priority counts only among those that pass.
    let rank = |one: &Candidate| {
        one.log_odds
            .map(|log_odds| (log_odds >= threshold).then_some(one.note.metadata.priority))
    };
    candidates.sort_by(|a, b| {
        rank(b).cmp(&rank(a)).then(
            b.log_odds
                .unwrap_or(0.0)
                .total_cmp(&a.log_odds.unwrap_or(0.0)),
        )
    });
    let mut hints = 0;
    for n in 0..candidates.len() {
        let Some(log_odds) = candidates[n].log_odds else {
            break;
        };
        let is_said = |other: &Candidate| {
            matches!(other.fate, Fate::Hinted | Fate::Delivered)
                && is_duplicate(&other.note.content, &candidates[n].note.content)
        };
        candidates[n].fate = if log_odds < threshold {
            Fate::Rejected
        } else if hints == most || candidates.iter().any(is_said) {
            Fate::Crowded
        } else {
            hints += 1;
            Fate::Hinted
        };
    }
}

/// Whether two texts differ only in case, punctuation and filler. Embeddings cannot tell this: a
/// number or a "not" makes another note, and hardly moves its vector.
fn is_duplicate(said: &str, text: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let words = text.split_whitespace().map(|word| {
            word.trim_matches(['.', ',', ';', ':', '!', '`', '"'])
                .to_lowercase()
        });
        let fillers = HashSet::from(["", "a", "an", "the", "please", "always"]);
        words
            .filter(|word| !fillers.contains(word.as_str()))
            .collect()
    };
    words(said) == words(text)
}

#[cfg(test)]
mod tests {
    use super::is_duplicate;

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
