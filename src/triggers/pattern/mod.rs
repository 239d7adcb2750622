//! Matches the triggers that are regular expressions: added text, a tool's output, a tool's name,
//! and several requirements at once.

mod change;
mod text;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_base::paths::Paths;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, ToolStatus};
use oncue_notes::note::{Field, Requirement, Triggers};
use oncue_notes::project::Location;

use crate::files::Files;
use crate::locator::Locator;
use crate::path;
use crate::shell::{NamedFile, Reach};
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
    /// The steps' files, each of which is placed in its project only once.
    files: RefCell<HashMap<PathBuf, Files>>,
    locator: Locator<'a>,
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
            files: RefCell::default(),
            locator: Locator::default(),
        }
    }

    /// Lets a call that reaches into another clone of a repository meet that repository's notes.
    pub fn with_home(mut self, paths: &'a Paths) -> Self {
        self.locator.paths = Some(paths);
        self
    }

    /// Returns where a note of this project applies, if one of its patterns matches. Added text
    /// goes by the project of its file, wherever the agent stands.
    pub fn find(&self, triggers: &Triggers, project: Option<&Path>) -> Option<Location> {
        let applies_here = self.location.may_admit(project);
        if applies_here && self.matches_here(triggers) {
            return Some(self.location.clone());
        }

        let added = self.find_added(triggers, project);
        if applies_here {
            return added;
        }
        added.or_else(|| self.find_required(&triggers.all_of, project))
    }

    fn matches_here(&self, triggers: &Triggers) -> bool {
        triggers.tools.iter().any(|tool| self.calls(tool))
            || triggers.outputs.iter().any(|pattern| self.prints(pattern))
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

    fn find_added(&self, triggers: &Triggers, project: Option<&Path>) -> Option<Location> {
        if triggers.adds.is_empty() {
            return None;
        }
        self.steps().iter().find_map(|step| {
            let Step::Change(change) = step else {
                return None;
            };
            let location = self.place(&change.file, &triggers.adds_in, project)?;
            let is_added = triggers.adds.iter().any(|pattern| change.adds(pattern));
            is_added.then_some(location)
        })
    }

    /// Tries the requirements on each step that reaches into the project from outside.
    fn find_required(
        &self,
        requirements: &[Requirement],
        project: Option<&Path>,
    ) -> Option<Location> {
        if requirements.is_empty() {
            return None;
        }
        self.steps().iter().find_map(|step| {
            let file = match step {
                Step::Run(_) => return None,
                Step::Read(file) => file,
                Step::Change(change) => &change.file,
            };
            let location = self.place(file, &[], project)?;
            self.hold_at(requirements, Some(step)).then_some(location)
        })
    }

    /// Returns where a note of this project applies to the file, if the globs select it. Without
    /// globs, every file of the project is selected.
    fn place(&self, file: &Path, globs: &[String], project: Option<&Path>) -> Option<Location> {
        let every_file = ["*".to_owned()];
        let globs = if globs.is_empty() { &every_file } else { globs };

        let mut known = self.files.borrow_mut();
        let files = known.entry(file.to_owned()).or_insert_with(|| {
            Files::new(vec![NamedFile {
                path: file.to_owned(),
                reach: Reach::Itself,
            }])
        });
        files.find(globs, project, self.location, &self.locator)
    }

    /// The requirements must hold of one step, so that a patch's files do not lend each other text.
    fn meets_all(&self, requirements: &[Requirement]) -> bool {
        let hold_at = |step| self.hold_at(requirements, step);
        !requirements.is_empty() && (hold_at(None) || self.steps().iter().map(Some).any(hold_at))
    }

    fn hold_at(&self, requirements: &[Requirement], step: Option<&Step>) -> bool {
        requirements
            .iter()
            .all(|requirement| self.finds(requirement, step) == Some(!requirement.absent))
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
