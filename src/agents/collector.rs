//! Gathers a transcript's turns from its end, until there are enough.

use oncue_conversation::action::Action;
use oncue_conversation::event::{ToolResult, ToolStatus, Turn};
use oncue_conversation::moment::{COUNTED_STEPS, stands_alone};

use crate::reply::is_continuation;

/// A moment reads no more prompts than this, even if none of them set a topic.
const MAX_PROMPTS: usize = 6;

pub struct TurnCollector {
    extent: Extent,
    /// The newest comes first.
    turns: Vec<Turn>,
    calls: usize,
    prompts: usize,
    /// Whether the prompt that set the topic has been reached.
    has_topic: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Moment,
    All,
    /// All but a subagent's turns, whose prompts are another agent's words.
    MainChain,
}

/// What a tool call gave.
#[derive(Default)]
pub struct Output {
    pub text: String,
    pub status: ToolStatus,
}

impl Output {
    pub fn of_action(self, action: Action) -> ToolResult {
        ToolResult {
            action,
            other_files: Vec::new(),
            output: self.text,
            status: self.status,
        }
    }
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

    /// Takes every turn that is not a subagent's.
    pub fn for_main_chain() -> Self {
        Self::new(Extent::MainChain)
    }

    pub fn takes_subagents(&self) -> bool {
        self.extent != Extent::MainChain
    }

    /// Drops the turns so far, which have turned out to be a subagent's.
    pub fn drop_turns(&mut self) {
        self.turns.clear();
    }

    fn new(extent: Extent) -> Self {
        Self {
            extent,
            turns: Vec::new(),
            calls: 0,
            prompts: 0,
            has_topic: false,
        }
    }

    pub fn add_prompt(&mut self, words: String) {
        if is_continuation(&words) {
            return;
        }
        let sets_topic = stands_alone(&words);
        self.add(Turn::User(words));
        self.prompts += 1;
        self.has_topic |= sets_topic;
    }

    pub fn add_agent_text(&mut self, text: String) {
        self.add(Turn::Agent(text));
    }

    pub fn add_call(&mut self, action: Action, output: Option<Output>) {
        self.add_call_with_files(vec![action], output);
    }

    /// Adds a call that has an action for each file that it changes.
    ///
    /// A call with no output is the current one, or runs beside it, so a moment leaves it out.
    pub fn add_call_with_files(&mut self, actions: Vec<Action>, output: Option<Output>) {
        if output.is_none() && self.extent == Extent::Moment {
            return;
        }
        let mut actions = actions.into_iter();
        let Some(first) = actions.next() else {
            return;
        };

        let mut result = output.unwrap_or_default().of_action(first);
        result.other_files = actions.collect();
        self.add(Turn::Tool(result));
        self.calls += 1;
    }

    fn add(&mut self, turn: Turn) {
        if !self.has_enough() {
            self.turns.push(turn);
        }
    }

    /// Once this is true, older turns are ignored, and the reader should stop.
    pub fn has_enough(&self) -> bool {
        let has_course = self.has_topic && self.calls >= COUNTED_STEPS;
        self.extent == Extent::Moment && (has_course || self.prompts >= MAX_PROMPTS)
    }

    /// Once this is true, the reader need not parse lines that hold no prompt.
    pub fn needs_only_prompts(&self) -> bool {
        self.extent == Extent::Moment && self.calls >= COUNTED_STEPS
    }

    pub fn oldest_first(mut self) -> Vec<Turn> {
        self.turns.reverse();
        self.turns
    }
}
