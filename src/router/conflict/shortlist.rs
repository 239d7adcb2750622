//! Which of a note's pairs the judges read.
//!
//! A statement that contradicts or repeats another is nearly always its nearest, and stands out
//! from the notes that only share its topic. A pair's prominence is its cosine, plus its lead over
//! such a note.

const MOST_PAIRS: usize = 2;
/// A second pair is read only if its cosine is this near to the first's.
const SECOND_PAIRS_GAP: f32 = 0.1;
/// The pair of this rank stands for the notes that only share the topic.
const BACKGROUND_RANK: usize = 3;
/// A store with fewer pairs than that has this cosine as its background.
const USUAL_BACKGROUND: f32 = 0.25;
const LEAST_PROMINENCE: f32 = 0.5;
/// In a store of more notes, more pairs are near by chance.
const SMALL_STORE: f32 = 250.0;
/// So each doubling from there asks for this much more prominence, up to `HIGHEST_BAR`.
const PROMINENCE_PER_DOUBLING: f32 = 0.08;
const HIGHEST_BAR: f32 = 0.75;

/// Returns how many of the pairs to read. Their cosines come in falling order.
pub fn shortlist_length(cosines: &[f32], notes_in_store: usize) -> usize {
    let doublings = (notes_in_store as f32 / SMALL_STORE).log2().max(0.0);
    let bar = HIGHEST_BAR.min(LEAST_PROMINENCE + PROMINENCE_PER_DOUBLING * doublings);
    let background = cosines.get(BACKGROUND_RANK).unwrap_or(&USUAL_BACKGROUND);

    let is_worth_reading = |&&cosine: &&f32| {
        let prominence = cosine + (cosine - background);
        prominence >= bar && cosine >= cosines[0] - SECOND_PAIRS_GAP
    };
    let nearest = cosines.iter().take(MOST_PAIRS);
    nearest.take_while(is_worth_reading).count()
}

#[cfg(test)]
mod tests {
    use super::shortlist_length;

    #[test]
    fn only_the_nearest_pairs_are_read() {
        assert_eq!(shortlist_length(&[], 10), 0);
        assert_eq!(shortlist_length(&[0.3], 10), 0);
        assert_eq!(shortlist_length(&[0.8, 0.6], 10), 1);
        assert_eq!(shortlist_length(&[0.8, 0.8, 0.8], 10), 2);
    }

    #[test]
    fn in_a_large_store_a_pair_must_stand_out() {
        let crowded = [0.55, 0.54, 0.53, 0.52];
        assert_eq!(shortlist_length(&crowded, 100), 2);
        assert_eq!(shortlist_length(&crowded, 1000), 0);
        assert_eq!(shortlist_length(&[0.55, 0.4, 0.4, 0.4], 1000), 1);
    }
}
