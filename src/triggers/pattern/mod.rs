//! Matches the triggers that are regular expressions: added text, a tool's output, a tool's name,
//! and several requirements at once.

mod change;
mod text;

use std::cell::OnceCell;
use std::path::PathBuf;

use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, ToolStatus};
use oncue_notes::note::{Field, Requirement, Triggers};
use oncue_notes::project::Location;

use crate::glob::{self, Roots};
use crate::path;
use change::FileChange;
use text::{Text, matches_name};

/// The texts of one event in which patterns are looked for.
pub struct PatternInput<'a> {
    location: &'a Location,
    runs_script: bool,
    prompt: Option<Text<'a>>,
    /// The names by which the called tool is known.
    tool_names: Vec<String>,
    event: &'a Event,
    /// These are found only once a pattern needs them, since that may parse a script.
    steps: OnceCell<Vec<Step<'a>>>,
    outputs: Vec<Text<'a>>,
}

/// One thing that a call does. A patch has a step for each file.
enum Step<'a> {
    Run(Text<'a>),
    Read(PathBuf),
    Change(FileChange<'a>),
}

impl<'a> PatternInput<'a> {
    pub fn new(location: &'a Location, event: &'a Event, tool_names: Vec<String>) -> Self {
        // The output of oncue itself quotes the notes' own patterns.
        let outputs = event
            .kind
            .results()
            .iter()
            .filter(|result| result.status != ToolStatus::Refused && !result.action.calls_oncue())
            .map(|result| Text::new(&result.output));

        Self {
            location,
            runs_script: event.actions.iter().any(|call| call.script().is_some()),
            prompt: event.kind.prompt().map(Text::new),
            tool_names,
            event,
            steps: OnceCell::new(),
            outputs: outputs.collect(),
        }
    }

    /// Whether any of the triggers that are patterns matches.
    pub fn matches(&self, triggers: &Triggers) -> bool {
        triggers.tools.iter().any(|tool| self.calls(tool))
            || triggers.outputs.iter().any(|pattern| self.prints(pattern))
            || (!triggers.adds.is_empty() && self.adds_any(&triggers.adds, &triggers.adds_in))
            || self.meets_all(&triggers.all_of)
    }

    fn steps(&self) -> &[Step<'a>] {
        self.steps.get_or_init(|| steps_of(self.event))
    }

    fn calls(&self, tool: &str) -> bool {
        self.tool_names.iter().any(|name| matches_name(tool, name))
    }

    fn prints(&self, pattern: &str) -> bool {
        self.outputs.iter().any(|output| output.has(pattern))
    }

    fn adds_any(&self, patterns: &[String], globs: &[String]) -> bool {
        self.steps().iter().any(|step| {
            let Step::Change(change) = step else {
                return false;
            };
            let is_in_scope = globs.is_empty()
                || glob::is_selected(globs, &change.file, &Roots::at(self.location));
            is_in_scope && patterns.iter().any(|pattern| change.adds(pattern))
        })
    }

    /// The requirements must hold of one step, so that a patch's files do not lend each other text.
    fn meets_all(&self, requirements: &[Requirement]) -> bool {
        let hold_at = |step: Option<&Step>| {
            requirements
                .iter()
                .all(|requirement| self.finds(requirement, step) == Some(!requirement.absent))
        };
        !requirements.is_empty() && (hold_at(None) || self.steps().iter().map(Some).any(hold_at))
    }

    /// Whether the requirement's pattern is in its field. None if there is no such field here.
    fn finds(&self, requirement: &Requirement, step: Option<&Step>) -> Option<bool> {
        let pattern = &requirement.pattern;
        let is_in_path = |file: &PathBuf| Text::new(file.to_string_lossy()).has(pattern);

        Some(match (requirement.field, step) {
            (Field::Prompt, _) => self.prompt.as_ref()?.has(pattern),
            (Field::Tool, _) if !self.tool_names.is_empty() => self.calls(pattern),
            (Field::Command, Some(Step::Run(script))) => script.has(pattern),
            // A requirement on a file is for the tools that name one.
            _ if self.runs_script => return None,
            (Field::File, Some(Step::Read(file))) => is_in_path(file),
            (Field::File | Field::ChangedFile, Some(Step::Change(change))) => {
                is_in_path(&change.file)
            }
            (Field::OldText, Some(Step::Change(change))) => change.replaced_text().has(pattern),
            (Field::NewText, Some(Step::Change(change))) => change.new.has(pattern),
            _ => return None,
        })
    }
}

fn steps_of(event: &Event) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for action in &event.actions {
        match action {
            Action::Run { script, .. } => steps.push(Step::Run(Text::new(script))),
            Action::Read { path } => steps.push(Step::Read(path::absolute(path, &event.cwd))),
            _ => {}
        }
        steps.extend(
            FileChange::all_of(action, event)
                .into_iter()
                .map(Step::Change),
        );
    }
    steps
}

#[cfg(test)]
mod tests;
