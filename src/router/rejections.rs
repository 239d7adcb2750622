//! Whether a tool call is worth a pass of the judge.
//!
//! Most events are tool calls, and a conversation's calls come near the same few notes again and
//! again. So each rejection of a note raises the floor that it must reach at a call, while a note
//! that is new to the conversation is judged on little evidence.

use std::collections::VecDeque;

use oncue_conversation::outcome::Fate;
use oncue_notes::note::TextKey;
use serde::{Deserialize, Serialize};

use crate::Candidate;
use crate::calibration::CallFloor;

/// Only the latest rejections count, since the work moves on.
const MOST_REMEMBERED: usize = 64;

/// The notes that the small judge has lately rejected in one conversation, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rejections(VecDeque<TextKey>);

impl Rejections {
    /// Adds the rejected candidates. Call it before the large judge changes their verdicts.
    pub fn record(&mut self, candidates: &[Candidate]) {
        let rejected = candidates.iter().filter(|one| one.fate == Fate::Rejected);
        self.0.extend(rejected.map(|one| one.note.key()));

        let excess = self.0.len().saturating_sub(MOST_REMEMBERED);
        self.0.drain(..excess);
    }

    /// Whether the likeliest open candidate reaches its floor. The candidates must come likeliest
    /// first.
    pub(crate) fn is_worth_a_pass(&self, floor: &CallFloor, candidates: &[Candidate]) -> bool {
        let Some(likeliest) = candidates.iter().find(|one| one.is_open()) else {
            return false;
        };
        let key = likeliest.note.key();
        let count = self.0.iter().filter(|&&rejected| rejected == key).count();

        let raised = floor.lowest + floor.step * count as f32;
        likeliest.retrieval >= raised.min(floor.highest)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use oncue_notes::note::Note;

    use super::*;

    const FLOOR: CallFloor = CallFloor {
        lowest: -4.0,
        step: 0.5,
        highest: -2.0,
    };

    fn candidate(text: &str, retrieval: f32, fate: Fate) -> Candidate {
        let note = Note {
            content: text.to_owned(),
            ..Note::default()
        };
        Candidate {
            note: Arc::new(note),
            retrieval,
            fate,
            ..Candidate::default()
        }
    }

    fn record(rejections: &mut Rejections, text: &str, fate: Fate, times: usize) {
        for _ in 0..times {
            rejections.record(&[candidate(text, 0.0, fate)]);
        }
    }

    fn is_judged(rejections: &Rejections, text: &str, retrieval: f32) -> bool {
        rejections.is_worth_a_pass(&FLOOR, &[candidate(text, retrieval, Fate::default())])
    }

    #[test]
    fn a_rejection_raises_the_floor_of_that_note_alone() {
        let mut rejections = Rejections::default();
        record(&mut rejections, "rejected", Fate::Rejected, 1);
        record(&mut rejections, "crowded", Fate::Crowded, 1);

        assert!(!is_judged(&rejections, "rejected", -3.8));
        assert!(is_judged(&rejections, "rejected", -3.4));
        assert!(is_judged(&rejections, "crowded", -3.8));
        assert!(is_judged(&rejections, "new", -3.8));
    }

    #[test]
    fn a_likely_note_is_judged_however_often_it_was_rejected() {
        let mut rejections = Rejections::default();
        record(&mut rejections, "a", Fate::Rejected, MOST_REMEMBERED);

        assert!(!is_judged(&rejections, "a", -2.1));
        assert!(is_judged(&rejections, "a", -1.9));
    }

    #[test]
    fn old_rejections_are_forgotten() {
        let mut rejections = Rejections::default();
        record(&mut rejections, "old", Fate::Rejected, 4);
        record(&mut rejections, "recent", Fate::Rejected, MOST_REMEMBERED);

        assert!(is_judged(&rejections, "old", -3.8));
    }

    #[test]
    fn a_note_that_the_conversation_holds_is_worth_no_pass() {
        let candidates = [
            candidate("held", 2.0, Fate::Delivered),
            candidate("far", -4.2, Fate::default()),
        ];
        assert!(!Rejections::default().is_worth_a_pass(&FLOOR, &candidates));
    }
}
