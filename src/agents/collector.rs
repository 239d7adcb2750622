//! Gathers a transcript's turns from its end, until there are enough.

use oncue_conversation::action::Action;
use oncue_conversation::event::{ToolResult, Turn};
use oncue_conversation::moment::stands_alone;

/// This is more tool calls than a moment holds, since calls of oncue itself do not count there.
pub const RECENT_CALLS: usize = 6;
const MAX_PROMPTS: usize = 4;

pub struct TurnCollector {
    extent: Extent,
    /// The newest comes first.
    entries: Vec<Entry>,
    calls: usize,
    prompts: usize,
    /// Whether the prompt that set the topic has been reached.
    has_topic: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Moment,
    All,
}

pub struct Entry {
    pub turn: Turn,
    /// Whether the turn is a tool call that the transcript shows to have failed.
    pub has_failed: bool,
}

/// What a tool call gave.
#[derive(Default)]
pub struct Output {
    pub text: String,
    pub has_failed: bool,
}

impl TurnCollector {
    /// Takes as many turns as a moment needs.
    pub fn for_moment() -> Self {
        Self::new(Extent::Moment)
    }

    /// Takes every turn, even a call that has no output yet.
    pub fn for_all() -> Self {
        Self::new(Extent::All)
    }

    fn new(extent: Extent) -> Self {
        Self {
            extent,
            entries: Vec::new(),
            calls: 0,
            prompts: 0,
            has_topic: false,
        }
    }

    pub fn add_prompt(&mut self, words: String) {
        self.prompts += 1;
        let sets_topic = stands_alone(&words) || self.prompts == MAX_PROMPTS;
        self.add(Turn::User(words), false);
        self.has_topic |= sets_topic;
    }

    pub fn add_agent_text(&mut self, text: String) {
        self.add(Turn::Agent(text), false);
    }

    /// A call with no output is the current one, or runs beside it, so a moment leaves it out.
    pub fn add_call(&mut self, action: Action, output: Option<Output>) {
        if output.is_none() && self.extent == Extent::Moment {
            return;
        }

        let Output { text, has_failed } = output.unwrap_or_default();
        self.calls += 1;
        self.add(
            Turn::Tool(ToolResult {
                action,
                output: text,
            }),
            has_failed,
        );
    }

    fn add(&mut self, turn: Turn, has_failed: bool) {
        if !self.has_enough() {
            self.entries.push(Entry { turn, has_failed });
        }
    }

    /// Once this is true, older turns are ignored, and the reader should stop.
    pub fn has_enough(&self) -> bool {
        self.extent == Extent::Moment && self.has_topic
    }

    /// Once this is true, the reader need not parse lines that hold no prompt.
    pub fn needs_only_prompts(&self) -> bool {
        self.extent == Extent::Moment && self.calls >= RECENT_CALLS
    }

    pub fn oldest_first(mut self) -> Vec<Entry> {
        self.entries.reverse();
        self.entries
    }
}
