//! The moment: what is happening in a conversation, cut down to what the models read.
//!
//! The models were tuned on this rendering, so a change of its form needs a new training run.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::action;
pub use crate::action::Action;

use oncue_base::text::{excerpt, head, tail, windows};

const PROMPT_WINDOW: usize = 600;
const MOST_PROMPT_WINDOWS: usize = 6;
const END_WINDOW: usize = 200;
const ACTION_SIZE: usize = 260;
const ACTION_WINDOW: usize = 400;
const QUESTION: &str = "Does this apply now:";

/// One step of a conversation's history.
#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    User(String),
    Agent(String),
    Tool { action: Action, output: String },
}

/// The event that a moment is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Cue {
    Prompt(String),
    Call(Action),
    Failure { action: Action, output: String },
}

/// Every text is one short line, and empty where there is nothing to say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    project: String,
    /// What the user asked for before this event: a prompt, and maybe a short follow-up.
    request: Vec<String>,
    last_step: String,
    last_output: String,
    last_words: String,
    /// The new prompt, in windows.
    prompt: Vec<String>,
    /// The bare action, and any edits that it makes from a shell.
    gists: Vec<String>,
    action: String,
    /// Windows over an action that is too long for `action`.
    action_windows: Vec<String>,
}

/// Where in a moment a text comes from. Fusion weighs each part on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Prompt,
    Gist,
    Action,
    Request,
    Words,
    Output,
}

impl Part {
    pub const ALL: [Self; 6] = [
        Self::Prompt,
        Self::Gist,
        Self::Action,
        Self::Request,
        Self::Words,
        Self::Output,
    ];
}

/// What the judge reads before the conditions. `request` stays the same over a topic's events.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prefix {
    pub request: String,
    pub event: String,
}

impl Moment {
    /// None if there is nothing to route: an empty prompt, or a call of oncue itself.
    pub fn new(cue: &Cue, history: &[Turn], cwd: &Path, project: &str) -> Option<Self> {
        let mut moment = Self {
            project: head(project, 40).to_owned(),
            ..Self::default()
        };
        match cue {
            Cue::Prompt(prompt) => {
                moment.prompt = prompt_windows(&action::relative(prompt, cwd));
                moment.prompt.first()?;
                if !stands_alone(prompt) {
                    moment.recall(history, cwd);
                }
            }
            Cue::Call(action) => {
                let edits = action.shell_edits(cwd);
                moment.action = action.describe(cwd, ACTION_SIZE)?;
                let whole = action.describe(cwd, 2 * ACTION_WINDOW)?;
                if whole.len() > moment.action.len() + ACTION_SIZE / 2 {
                    moment.action_windows = windows(&whole, ACTION_WINDOW, 2);
                }
                moment
                    .action
                    .extend(edits.iter().map(|edit| format!(" ({edit})")));
                moment.gists = [vec![action.gist(cwd)?], edits].concat();
                moment.recall(history, cwd);
            }
            Cue::Failure { action, output } => {
                action.own_calls().is_empty().then_some(())?;
                moment.recall(history, cwd);
                moment.last_step = action.gist(cwd)?;
                moment.last_output = telling_part(output, cwd);
            }
        }
        Some(moment)
    }

    /// A query, routed as a first prompt would be.
    pub fn of_prompt(prompt: &str, project: &str) -> Option<Self> {
        Self::new(&Cue::Prompt(prompt.to_owned()), &[], Path::new(""), project)
    }

    /// Fills in the request, and the last step and words since the last prompt.
    fn recall(&mut self, history: &[Turn], cwd: &Path) {
        let mut prompts = history.iter().rev().filter_map(|turn| match turn {
            Turn::User(text) => Some(action::relative(text, cwd)),
            _ => None,
        });
        match prompts.next() {
            Some(last) if stands_alone(&last) => self.request = vec![excerpt(&last, 200, 110)],
            Some(last) => {
                let earlier: Vec<String> = prompts.collect();
                let topic = earlier
                    .iter()
                    .find(|text| stands_alone(text))
                    .or(earlier.first());
                self.request
                    .extend(topic.map(|text| excerpt(text, 150, 70)));
                self.request.push(excerpt(&last, 120, 0));
            }
            None => {}
        }
        let mut steps = 0;
        for turn in history.iter().rev() {
            match turn {
                Turn::User(_) => break,
                Turn::Agent(text) if self.last_words.is_empty() => {
                    self.last_words = excerpt(text, 50, 130)
                }
                Turn::Agent(_) => {}
                Turn::Tool { action, .. } if !action.own_calls().is_empty() => {}
                Turn::Tool { .. } if steps > 0 => break,
                Turn::Tool { action, output } => {
                    steps += 1;
                    self.last_step = excerpt(&action.gist(cwd).unwrap_or_default(), 70, 0);
                    self.last_output = match action {
                        Action::Read { path } if path.contains("oncue/notes/") => String::new(),
                        Action::Read { .. } => {
                            excerpt(&without_line_numbers(head(output, 2000)), 130, 0)
                        }
                        Action::Edit { .. } | Action::Write { .. }
                            if !looks_wrong(head(output, 20)) =>
                        {
                            String::new()
                        }
                        _ => telling_part(output, cwd),
                    };
                }
            }
        }
    }

    pub fn is_prompt(&self) -> bool {
        !self.prompt.is_empty()
    }

    /// The event alone, in a line.
    pub fn headline(&self) -> &str {
        self.prompt.first().unwrap_or(if self.action.is_empty() {
            &self.last_output
        } else {
            &self.action
        })
    }

    /// The texts to embed. A prompt's windows come first, in order.
    pub fn parts(&self) -> Vec<(Part, &str)> {
        let mut parts: Vec<(Part, &String)> = self
            .prompt
            .iter()
            .map(|text| (Part::Prompt, text))
            .collect();
        parts.extend(self.gists.iter().map(|text| (Part::Gist, text)));
        parts.push((Part::Action, &self.action));
        parts.extend(self.action_windows.iter().map(|text| (Part::Action, text)));
        parts.extend(self.request.iter().map(|text| (Part::Request, text)));
        parts.extend([
            (Part::Words, &self.last_words),
            (Part::Output, &self.last_output),
        ]);
        parts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(part, text)| (part, text.as_str()))
            .collect()
    }

    /// The judge's view, with the given window of a long prompt.
    pub fn prefix(&self, window: usize) -> Prefix {
        let line = |label: &str, text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!("{label}{text}\n")
            }
        };
        let mut request = line("Project: ", &self.project);
        request.extend(self.request.iter().map(|text| line("User: ", text)));
        let mut event = line("Before: ", &self.last_step) + &line("Output: ", &self.last_output);
        event += &line("Agent: ", &self.last_words);
        match self.prompt.get(window) {
            Some(prompt) if self.request.is_empty() && event.is_empty() => {
                request += &line("User: ", prompt)
            }
            Some(prompt) => event += &line("Now the user says: ", prompt),
            None => event += &line("Now ", &self.action),
        }
        Prefix {
            request,
            event: event + QUESTION,
        }
    }
}

impl std::fmt::Display for Moment {
    /// As the judge reads it, with the first window of a long prompt.
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Prefix { request, event } = self.prefix(0);
        write!(
            out,
            "{}",
            (request + event.trim_end_matches(QUESTION)).trim_end()
        )
    }
}

/// Whether a prompt starts a new topic, unlike "yes, do it" or "why does that fail?".
pub fn stands_alone(prompt: &str) -> bool {
    const POINTERS: [&str; 22] = [
        "it", "its", "that", "this", "those", "these", "them", "they", "there", "same", "again",
        "too", "yes", "yeah", "yep", "ok", "okay", "sure", "no", "still", "one", "ahead",
    ];
    let words: Vec<String> = prompt
        .split_whitespace()
        .take(17)
        .map(str::to_lowercase)
        .collect();
    let points_back = words
        .iter()
        .flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
        .any(|word| POINTERS.contains(&word));
    head(prompt, 160).len() < prompt.len() || words.len() > if points_back { 16 } else { 6 }
}

/// In a long prompt the first and last lines also get windows of their own: a request that stands
/// before or after a pasted log would drown in it.
fn prompt_windows(prompt: &str) -> Vec<String> {
    let mut pieces = windows(prompt, PROMPT_WINDOW, MOST_PROMPT_WINDOWS);
    if pieces.len() > 1 {
        let mut lines = prompt.trim().lines();
        let first = lines.next().unwrap_or_default();
        pieces.extend([
            excerpt(first, END_WINDOW, 0),
            excerpt(lines.next_back().unwrap_or(first), 0, END_WINDOW),
        ]);
    }
    pieces
}

/// An output's end, after its first error if it has one, or else after its start.
fn telling_part(output: &str, cwd: &Path) -> String {
    let recent = tail(output, 20_000);
    let error = recent.lines().find(|line| looks_wrong(head(line, 300)));
    let from = error
        .and_then(|line| recent.find(line))
        .filter(|_| recent.len() > 240);
    let text = action::relative(
        &excerpt(from.map_or(output, |at| &recent[at..]), 400, 400),
        cwd,
    );
    if error.is_some() {
        excerpt(&text, 110, 130)
    } else {
        excerpt(&text, 60, 110)
    }
}

fn looks_wrong(line: &str) -> bool {
    const SIGNS: [&str; 10] = [
        "error",
        "fail",
        "fatal",
        "panic",
        "exception",
        "denied",
        "refused",
        "not found",
        "timed out",
        "conflict",
    ];
    let line = line.to_lowercase();
    SIGNS.iter().any(|sign| line.contains(sign))
}

fn without_line_numbers(listing: &str) -> String {
    let lines = listing
        .lines()
        .map(|line| match line.split_once(['→', '\t']) {
            Some((number, code)) if number.trim().parse::<u32>().is_ok() => code,
            _ => line,
        });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests;
