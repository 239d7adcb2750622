//! Gathers a transcript's turns from its end, until there are enough for a moment.

use oncue_conversation::event::Turn;
use oncue_conversation::moment::stands_alone;

/// More steps than a moment holds, since calls of oncue itself don't count there.
pub const RECENT_STEPS: usize = 6;
const MOST_PROMPTS: usize = 4;

#[derive(Default)]
pub struct Recent {
    turns: Vec<Turn>,
    steps: usize,
    prompts: usize,
    /// Take every turn, and calls that have no result yet.
    is_whole: bool,
}

impl Recent {
    pub fn whole() -> Self {
        Self {
            is_whole: true,
            ..Self::default()
        }
    }

    /// A call with no result is the current one, or runs beside it, and is no part of a history.
    pub fn output(&self, result: Option<String>) -> Option<String> {
        result.or(self.is_whole.then(String::new))
    }

    /// Takes the next older turn. True once it is the prompt that set the topic.
    pub fn push(&mut self, turn: Turn) -> bool {
        self.steps += usize::from(matches!(turn, Turn::Tool(_)));
        self.prompts += usize::from(matches!(turn, Turn::User(_)));
        let is_enough = matches!(&turn, Turn::User(words) if stands_alone(words) || self.prompts == MOST_PROMPTS);
        self.turns.push(turn);
        is_enough && !self.is_whole
    }

    pub fn needs_only_prompts(&self) -> bool {
        self.steps >= RECENT_STEPS && !self.is_whole
    }

    pub fn oldest_first(self) -> Vec<Turn> {
        self.turns.into_iter().rev().collect()
    }
}
