//! The moment: an event with its recent context, cut down to what the models read.
//!
//! The models were tuned on this form and on these sizes, so a change needs a new training run.

mod course;
mod cue;
mod output;
mod prompt;

use std::fmt;
use std::path::Path;

use oncue_base::text::{excerpt, head, windows};
use serde::{Deserialize, Serialize};

pub use course::COUNTED_STEPS;
pub use cue::{Focus, command_in_focus};
pub use prompt::stands_alone;

use crate::action::{Action, relative};
use crate::event::{EventKind, ToolResult, Turn};

// Sizes, in characters. A pair is how much of a text's start and of its end is kept.
const PROJECT_NAME: usize = 40;
pub(crate) const ACTION: usize = 260;
const ACTION_WINDOW: usize = 400;
const LAST_STEP: usize = 70;
const LAST_WORDS: (usize, usize) = (50, 130);
const ENDING: (usize, usize) = (200, 260);

/// Each further file costs an embedding, and lengthens what the judge reads.
const MOST_OTHER_FILES: usize = 8;

const QUESTION: &str = "Does this apply now:";

/// Each text is one short line, and is empty where there is nothing to say.
///
/// Feedback examples store moments under these field names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    project: String,
    /// What the user asked for before this event: a prompt, and perhaps a short follow-up.
    request: Vec<String>,
    last_step: String,
    last_output: String,
    /// What the agent last said.
    last_words: String,
    /// The new prompt, in overlapping windows.
    prompt: Vec<String>,
    /// The action's summary, and one for each further effect of a script or a patch.
    #[serde(rename = "gists")]
    summaries: Vec<String>,
    action: String,
    /// Windows over an action that is too long for `action`.
    action_windows: Vec<String>,
    /// Facts on the conversation's course, such as that a command has failed three times.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    course: Vec<String>,
    /// Whether the event is the failure of the last step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_failure: bool,
    /// At the end of a turn: the start and the end of the agent's last words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ending: Vec<String>,
}

/// Where an event happens.
pub struct Workplace<'a> {
    pub cwd: &'a Path,
    pub project: &'a str,
    /// What the agent reads there is left out of moments, so that no note sets off another.
    pub notes_folder: Option<&'a Path>,
}

/// Where in a moment a text comes from. The router weighs each part on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Prompt,
    Summary,
    Action,
    Request,
    Words,
    Output,
    Course,
    Ending,
}

/// What the judge reads before the conditions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prefix {
    /// This stays the same over a topic's events, so the judge caches it.
    pub request: String,
    pub event: String,
}

impl Prefix {
    /// What the judge reads of a piece of a call, with no context.
    pub fn of_call(piece: &str) -> Self {
        Self {
            request: String::new(),
            event: line("Now ", piece) + QUESTION,
        }
    }
}

impl Part {
    /// Whether the part is the event itself, and not its context.
    pub fn is_event(self) -> bool {
        matches!(
            self,
            Self::Prompt | Self::Summary | Self::Action | Self::Ending
        )
    }
}

impl Moment {
    /// None if there is nothing to route, such as an empty prompt or a call of oncue itself.
    pub fn new(kind: &EventKind, history: &[Turn], workplace: &Workplace) -> Option<Self> {
        let cwd = workplace.cwd;
        let project = head(workplace.project, PROJECT_NAME).to_owned();
        let mut moment = Self {
            project,
            ..Self::default()
        };

        match kind {
            EventKind::Call(action) => {
                moment.set_action(action, cwd)?;
                moment.set_context(history, workplace);
            }
            EventKind::Failure(ToolResult { action, output, .. }) => {
                if action.calls_oncue() {
                    return None;
                }
                moment.set_context(history, workplace);
                moment.last_step = action.summary(cwd)?;
                moment.last_output = output::of_failure(output, cwd);
                moment.is_failure = true;
            }
            EventKind::TurnEnd(words) => {
                moment.ending = start_and_end(&relative(words, cwd))?;
                moment.request = prompt::request(history, cwd);
                return Some(moment);
            }
            _ => {
                let words = kind.prompt()?;
                moment.prompt = prompt::in_windows(&relative(words, cwd));
                if moment.prompt.is_empty() {
                    return None;
                }
                if !stands_alone(words) {
                    moment.set_context(history, workplace);
                }
            }
        }
        moment.course = course::facts(kind, history);
        Some(moment)
    }

    /// The moment of a conversation's first prompt.
    pub fn of_prompt(prompt: &str, project: &str) -> Option<Self> {
        let workplace = Workplace {
            cwd: Path::new(""),
            project,
            notes_folder: None,
        };
        Self::new(&EventKind::Prompt(prompt.to_owned()), &[], &workplace)
    }

    /// Returns None if the action only calls oncue.
    fn set_action(&mut self, action: &Action, cwd: &Path) -> Option<()> {
        self.action = action.describe(cwd, ACTION)?;
        let longer = action.describe(cwd, 2 * ACTION_WINDOW)?;
        if longer.len() > self.action.len() + ACTION / 2 {
            self.action_windows = windows(&longer, ACTION_WINDOW, 2);
        }

        self.summaries = vec![action.summary(cwd)?];
        for effect in action.shell_effects(cwd) {
            self.add_effect(effect);
        }
        Some(())
    }

    /// Adds the further files of a call that changes several, as a patch does.
    pub fn add_other_files(&mut self, actions: &[Action], cwd: &Path) {
        let most_summaries = self.summaries.len() + MOST_OTHER_FILES;
        for summary in actions.iter().filter_map(|action| action.summary(cwd)) {
            if self.summaries.len() == most_summaries {
                break;
            }
            if !self.summaries.contains(&summary) {
                self.add_effect(summary);
            }
        }
    }

    /// The embedder reads the summary on its own, and the judge reads it in the action's line.
    fn add_effect(&mut self, summary: String) {
        self.action += &format!(" ({summary})");
        self.summaries.push(summary);
    }

    /// Fills in the request, and the last step and the agent's last words since the last prompt.
    fn set_context(&mut self, history: &[Turn], workplace: &Workplace) {
        self.request = prompt::request(history, workplace.cwd);

        let mut has_step = false;
        for turn in history.iter().rev() {
            match turn {
                Turn::User(_) => break,
                Turn::Agent(words) if self.last_words.is_empty() => {
                    self.last_words = excerpt(words, LAST_WORDS.0, LAST_WORDS.1);
                }
                Turn::Agent(_) => {}
                Turn::Tool(result) if result.action.calls_oncue() => {}
                Turn::Tool(_) if has_step => break,
                Turn::Tool(result) => {
                    has_step = true;
                    let summary = result.action.summary(workplace.cwd).unwrap_or_default();
                    self.last_step = excerpt(&summary, LAST_STEP, 0);
                    self.last_output = output::of_step(result, workplace);
                }
            }
        }
    }

    pub fn is_prompt(&self) -> bool {
        !self.prompt.is_empty()
    }

    pub fn is_turn_end(&self) -> bool {
        !self.ending.is_empty()
    }

    /// The event alone, in a line.
    pub fn headline(&self) -> &str {
        match self.prompt.first().or(self.ending.last()) {
            Some(words) => words,
            None if self.action.is_empty() => &self.last_output,
            None => &self.action,
        }
    }

    /// The texts to embed. A prompt's windows come first, in order.
    pub fn parts(&self) -> Vec<(Part, &str)> {
        use std::slice::from_ref;
        let groups = [
            (Part::Prompt, self.prompt.as_slice()),
            (Part::Summary, &self.summaries),
            (Part::Action, from_ref(&self.action)),
            (Part::Action, &self.action_windows),
            (Part::Request, &self.request),
            (Part::Words, from_ref(&self.last_words)),
            (Part::Output, from_ref(&self.last_output)),
            (Part::Course, &self.course),
            (Part::Ending, &self.ending),
        ];
        let mut parts = Vec::new();
        for (part, texts) in groups {
            let texts = texts.iter().filter(|text| !text.is_empty());
            parts.extend(texts.map(|text| (part, text.as_str())));
        }
        parts
    }

    /// What the judge reads, with the given window of a long prompt.
    pub fn prefix(&self, window: usize) -> Prefix {
        let mut request = line("Project: ", &self.project);
        for text in &self.request {
            request += &line("User: ", text);
        }

        let mut event = line("Before: ", &self.last_step);
        event += &line("Output: ", &self.last_output);
        event += &line("Agent: ", &self.last_words);

        event += &line("So far: ", &self.course.join("; "));

        let has_context = !self.request.is_empty() || !event.is_empty();
        match self.prompt.get(window) {
            Some(prompt) if has_context => event += &line("Now the user says: ", prompt),
            Some(prompt) => request += &line("User: ", prompt),
            None if self.is_failure => event += "Now that call has failed\n",
            None if self.is_turn_end() => {
                event += &line(
                    "Now the agent ends its turn, saying: ",
                    &self.ending.join(" "),
                )
            }
            None => event += &line("Now ", &self.action),
        }
        Prefix {
            request,
            event: event + QUESTION,
        }
    }
}

/// The moment as the judge reads it, with the first window of a long prompt.
impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Prefix { request, event } = self.prefix(0);
        let text = request + event.trim_end_matches(QUESTION);
        out.write_str(text.trim_end())
    }
}

/// A closing message claims the work at its start, and asks or admits something at its end.
/// None if there are no words.
fn start_and_end(words: &str) -> Option<Vec<String>> {
    let text = excerpt(&words.replace(['*', '#', '|', '`'], ""), ENDING.0, ENDING.1);
    let start = head(&text, ENDING.0);
    let split = if start.len() < text.len() {
        start.rfind(' ')
    } else {
        None
    };
    let pieces = match split {
        Some(at) => vec![text[..at].to_owned(), text[at + 1..].to_owned()],
        None => vec![text],
    };
    Some(pieces).filter(|pieces| !pieces[0].is_empty())
}

/// A labelled line, or nothing if the text is empty.
fn line(label: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("{label}{text}\n")
    }
}

#[cfg(test)]
mod tests;
