//! Joins the neighbouring statements of a message that make one point.

use std::ops::Range;

use oncue_base::words::{is_everyday, terms};
use oncue_router::lesson::LessonScore;

use crate::phrases::Phrases;
use crate::proposal::LIKELY_SCORE;

const BANS: &str = "dont, do not, never, stop, avoid, shouldnt, should not, must not, no more";
const ABSOLUTES: &str = "always, never";
/// These point back to the statement before.
const REFERENCES: &str = "instead, them, those, it, otherwise";
/// A statement that opens with one of these turns to another point.
const TURNS: &str = "also, and, another, oh and, plus, second, finally, btw";

pub struct Statement<'a> {
    pub text: &'a str,
    /// Whether it stands on the line of the statement before it.
    pub continues_line: bool,
    pub score: LessonScore,
    /// How far the score holds in this message.
    pub trust: f32,
}

/// Neighbouring statements that make one point.
pub struct Passage {
    pub statements: Range<usize>,
    /// The index of the first lasting statement, or else of the likeliest to last.
    pub gist: usize,
    /// The worth of its best statement.
    pub worth: f32,
}

/// A run of lessons is one passage, but a lasting statement may begin a point of its own. Of the
/// unlikely passages, only a message's best is returned, and only if it has no likely one.
pub fn of(statements: &[Statement]) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let open = passages.last_mut();
        match open.filter(|passage| passage.takes(index, statements)) {
            Some(passage) => passage.add(index, statements),
            None if statement.is_lesson() => passages.push(Passage {
                statements: index..index + 1,
                gist: index,
                worth: statement.worth(),
            }),
            None => {}
        }
    }

    let worths = passages.iter().map(|passage| passage.worth);
    let least = worths.fold(0.0, f32::max).min(LIKELY_SCORE);
    passages.retain(|passage| passage.worth >= least);
    passages
}

impl Passage {
    fn takes(&self, index: usize, statements: &[Statement]) -> bool {
        if self.statements.end != index {
            return false;
        }
        let next = &statements[index];
        let last = &statements[index - 1];
        if !next.is_lesson() {
            return next.answers(last);
        }
        let both_last = next.score.is_lasting() && statements[self.gist].score.is_lasting();
        !both_last || next.completes(last)
    }

    fn add(&mut self, index: usize, statements: &[Statement]) {
        self.statements.end += 1;
        let next = &statements[index];
        if next.is_lesson() && next.worth() > self.worth {
            self.worth = next.worth();
            if !statements[self.gist].score.is_lasting() {
                self.gist = index;
            }
        }
    }
}

impl Statement<'_> {
    fn is_lesson(&self) -> bool {
        self.score.is_lesson() && self.trust > 0.0
    }

    fn worth(&self) -> f32 {
        self.trust * self.score.worth()
    }

    /// After "why did you add a helper?" comes what the agent should have known.
    fn answers(&self, earlier: &Self) -> bool {
        let asks_why = Phrases::of(earlier.text).has_any("why") && earlier.text.ends_with('?');
        asks_why && self.continues_line
    }

    /// Returns whether this is the other half of the earlier rule, such as what to do in place of
    /// what that bans.
    fn completes(&self, earlier: &Self) -> bool {
        let own = Phrases::of(self.text);
        if !self.continues_line || own.starts_with_any(TURNS) {
            return false;
        }

        let other = Phrases::of(earlier.text);
        let are_opposite = own.has_any(BANS) != other.has_any(BANS);
        let are_both_absolute = own.has_any(ABSOLUTES) && other.has_any(ABSOLUTES);
        own.has_any(REFERENCES)
            || are_opposite && (!are_both_absolute || self.shares_topic(earlier))
    }

    fn shares_topic(&self, other: &Self) -> bool {
        let own = terms(self.text);
        let others = terms(other.text);
        own.intersection(&others).any(|&term| !is_everyday(term))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The statements are lessons on one line, each with these log-odds of lasting.
    fn count(lasting: &[(&str, f32)]) -> usize {
        let mut statements = Vec::new();
        for &(text, lasting) in lasting {
            let score = LessonScore {
                lesson: if text.is_empty() { -9.0 } else { 9.0 },
                lasting,
                preference: 0.0,
            };
            statements.push(Statement {
                text,
                continues_line: true,
                score,
                trust: 1.0,
            });
        }
        of(&statements).len()
    }

    #[test]
    fn a_ban_and_what_to_do_in_its_place_are_one_point() {
        for [first, second] in [
            ["Don't use npm here.", "We use pnpm in this repo."],
            ["Use pnpm to install.", "Do not ever run npm."],
            ["Never edit the stubs.", "Always run make to update them."],
            ["Never mock the database.", "Always start a real database."],
        ] {
            assert_eq!(count(&[(first, 9.0), (second, 9.0)]), 1, "{first}");
        }
    }

    #[test]
    fn unrelated_rules_stay_apart() {
        for [first, second] in [
            ["Never push to main.", "Always run the linter."],
            ["Don't push to main.", "Also, write in British English."],
        ] {
            assert_eq!(count(&[(first, 9.0), (second, 9.0)]), 2, "{first}");
        }
    }

    #[test]
    fn a_message_gives_at_most_one_unlikely_passage() {
        assert_eq!(count(&[("Not so.", -3.0), ("", 0.0), ("Undo.", -4.0)]), 1);
    }
}
