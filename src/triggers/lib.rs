//! Matches a note's exact triggers, which are commands, paths, keywords and patterns, against an
//! event. This needs no model and no daemon.

mod command;
mod files;
mod glob;
mod keyword;
mod locator;
mod path;
mod pattern;
mod shell;

use std::cell::OnceCell;
use std::path::Path;

use oncue_base::paths::Paths;
use oncue_conversation::action::Action;
use oncue_notes::note::Triggers;
use oncue_notes::project::{Location, resolve};

pub use pattern::PatternInput;

use command::Pattern;
use files::Files;
use keyword::Haystack;
use locator::Locator;
use shell::{Effects, NamedFile, Outline, Reach};

const LARGE_CALL_BYTES: usize = 64 << 10;

/// The commands, files and text of one prompt or tool call. Each is worked out only once a trigger
/// needs it.
pub struct TriggerInput<'a> {
    location: &'a Location,
    cwd: &'a Path,
    prompt: &'a str,
    actions: &'a [Action],
    scripts: Vec<Script<'a>>,
    files: OnceCell<Files>,
    text: OnceCell<Haystack>,
    locator: Locator<'a>,
}

struct Script<'a> {
    text: &'a str,
    outline: OnceCell<Outline>,
    effects: OnceCell<Effects>,
}

impl<'a> TriggerInput<'a> {
    pub fn new(
        location: &'a Location,
        cwd: &'a Path,
        prompt: &'a str,
        actions: &'a [Action],
    ) -> Self {
        let scripts = actions
            .iter()
            .filter_map(Action::script)
            .map(|text| Script {
                text,
                outline: OnceCell::new(),
                effects: OnceCell::new(),
            });
        Self {
            location,
            cwd,
            prompt,
            actions,
            scripts: scripts.collect(),
            files: OnceCell::new(),
            text: OnceCell::new(),
            locator: Locator::default(),
        }
    }

    /// Lets a call that reaches into another clone of a repository meet that repository's notes.
    pub fn with_home(mut self, paths: &'a Paths) -> Self {
        self.locator.paths = Some(paths);
        self
    }

    /// Returns where a note of this project applies, if a command, file or keyword matches one of
    /// its triggers. That is the event's location, unless the call reaches into the project from
    /// outside.
    pub fn find(&self, triggers: &Triggers, project: Option<&Path>) -> Option<Location> {
        let applies_here = self.location.may_admit(project);
        if applies_here && self.has_keyword(&triggers.keywords) {
            return Some(self.location.clone());
        }
        self.find_command(&triggers.commands, project)
            .or_else(|| self.find_file(&triggers.paths, project))
    }

    /// Whether the call has so much text that looking for keywords in it takes a while.
    pub fn is_large(&self) -> bool {
        let size_of = |action: &Action| match action {
            Action::Run { script: text, .. }
            | Action::Edit { new: text, .. }
            | Action::Write { content: text, .. }
            | Action::Other { detail: text, .. } => text.len(),
            Action::Read { .. } | Action::Own { .. } => 0,
        };
        self.actions.iter().map(size_of).sum::<usize>() > LARGE_CALL_BYTES
    }

    fn find_command(&self, patterns: &[String], project: Option<&Path>) -> Option<Location> {
        if self.scripts.is_empty() {
            return None;
        }
        for words in patterns.iter().map(|pattern| command::words_of(pattern)) {
            let pattern = Pattern::new(&words);
            for script in self
                .scripts
                .iter()
                .filter(|script| pattern.may_match(script.outline()))
            {
                let commands = &script.effects(self.cwd).commands;
                let matching = commands
                    .iter()
                    .filter(|command| pattern.matches(&command.words));
                if let Some(location) =
                    self.locate(matching.map(|command| &*command.folder), project)
                {
                    return Some(location);
                }
            }
        }
        None
    }

    /// Returns where the project's notes apply to a command that runs in one of the folders.
    fn locate<'f>(
        &self,
        mut folders: impl Iterator<Item = &'f Path>,
        project: Option<&Path>,
    ) -> Option<Location> {
        if self.location.may_admit(project) {
            return folders.next().map(|_| self.location.clone());
        }
        let folders = folders.take(files::MOST_FOLDERS);
        let mut locations = folders.map(|folder| self.locator.locate(folder));
        locations.find(|location| location.may_admit(project))
    }

    fn find_file(&self, globs: &[String], project: Option<&Path>) -> Option<Location> {
        if globs.is_empty() {
            return None;
        }
        let files = self.files.get_or_init(|| Files::new(self.named_files()));
        files.find(globs, project, self.location, &self.locator)
    }

    fn named_files(&self) -> Vec<NamedFile> {
        let mut files = Vec::new();
        for action in self.actions {
            if let Action::Read { path } | Action::Edit { path, .. } | Action::Write { path, .. } =
                action
            {
                files.push(NamedFile {
                    path: path::joined(path, self.cwd),
                    reach: Reach::Itself,
                });
            }
        }
        for script in self
            .scripts
            .iter()
            .filter(|script| script.outline().may_touch_files())
        {
            files.extend_from_slice(&script.effects(self.cwd).files);
        }
        files
    }

    fn has_keyword(&self, keywords: &[String]) -> bool {
        let text = || {
            self.text
                .get_or_init(|| Haystack::new(&self.texts().join(" ; ")))
        };
        keywords.iter().any(|keyword| text().has(keyword))
    }

    /// Returns the texts in which keywords are looked for.
    fn texts(&self) -> Vec<String> {
        let mut texts = vec![self.prompt.to_owned()];
        for action in self.actions {
            match action {
                Action::Read { path } => texts.push(relative_name(path, self.cwd)),
                Action::Edit {
                    path, new: content, ..
                }
                | Action::Write { path, content } => {
                    texts.push(relative_name(path, self.cwd));
                    texts.push(content.clone());
                }
                // A call of oncue quotes notes and their keywords, so only other commands count.
                Action::Run { script, .. } if action.calls_oncue() => {
                    let commands = Effects::of(script, self.cwd).commands;
                    texts.extend(commands.iter().map(|command| command.words.join(" ")));
                }
                Action::Run { script: text, .. } | Action::Other { detail: text, .. } => {
                    texts.push(text.clone())
                }
                Action::Own { .. } => {}
            }
        }
        texts
    }
}

impl Script<'_> {
    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(self.text))
    }

    fn effects(&self, cwd: &Path) -> &Effects {
        self.effects
            .get_or_init(|| Effects::of(self.text, &resolve(cwd)))
    }
}

/// Leaves out the working directory, so that the names of its folders match no keyword.
fn relative_name(file: &str, cwd: &Path) -> String {
    let file = Path::new(file);
    file.strip_prefix(cwd).unwrap_or(file).display().to_string()
}

#[cfg(test)]
mod testing {
    use super::*;

    pub const SHOP: &str = "/absent/shop";

    /// Whether a global note's triggers match the script, when it runs in the folder.
    pub fn matches_script(triggers: &Triggers, script: &str, cwd: &Path) -> bool {
        let actions = [Action::Run {
            script: script.to_owned(),
            purpose: String::new(),
        }];
        let location = Location::of(cwd);
        TriggerInput::new(&location, cwd, "", &actions)
            .find(triggers, None)
            .is_some()
    }

    /// Checks all the scripts, and names each that gives the wrong answer.
    #[track_caller]
    pub fn check_scripts(triggers: &Triggers, cwd: &Path, hits: &[&str], misses: &[&str]) {
        let matches = |script: &&&str| matches_script(triggers, script, cwd);
        let missed: Vec<_> = hits.iter().filter(|script| !matches(script)).collect();
        let overmatched: Vec<_> = misses.iter().filter(matches).collect();
        assert!(
            missed.is_empty() && overmatched.is_empty(),
            "{triggers:?} misses {missed:#?} and wrongly matches {overmatched:#?}"
        );
    }
}
