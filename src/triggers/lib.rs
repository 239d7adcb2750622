//! Matches a note's exact triggers, which are commands, paths and keywords, against an event. This
//! needs no model and no daemon.

mod command;
mod keyword;
mod path;
mod pattern;
mod script;

use std::path::{Path, PathBuf};

use oncue_conversation::action::Action;
use oncue_notes::note::Triggers;
use oncue_notes::project::Location;

pub use pattern::PatternInput;

/// The commands, files and text of one prompt or tool call.
pub struct TriggerInput<'a> {
    location: &'a Location,
    /// Each command is a list of its words.
    commands: Vec<Vec<String>>,
    files: Vec<PathBuf>,
    /// Keywords are looked for in this text, which is normalized as they are.
    text: String,
}

impl<'a> TriggerInput<'a> {
    pub fn new(location: &'a Location, cwd: &Path, prompt: &str, actions: &[Action]) -> Self {
        let mut commands = Vec::new();
        let mut files = Vec::new();
        let mut texts = vec![prompt.to_owned()];

        for action in actions {
            match action {
                Action::Run { script, .. } => {
                    let found = script::commands(script);
                    texts.extend(found.iter().map(|words| words.join(" ")));
                    files.extend(path::touched_by(&found, cwd));
                    commands.extend(found);
                }
                Action::Read { path } => {
                    texts.push(relative_name(path, cwd));
                    files.push(path::absolute(path, cwd));
                }
                Action::Edit {
                    path, new: content, ..
                }
                | Action::Write { path, content } => {
                    texts.push(relative_name(path, cwd));
                    texts.push(content.clone());
                    files.push(path::absolute(path, cwd));
                }
                Action::Other { detail, .. } => texts.push(detail.clone()),
                Action::Own { .. } => {}
            }
        }

        Self {
            location,
            commands,
            files,
            text: keyword::normalize(&texts.join(" ; ")),
        }
    }

    /// Returns the first command, file or keyword that matches any of the triggers.
    pub fn first_match(&self, triggers: &Triggers) -> Option<String> {
        self.matching_command(&triggers.commands)
            .or_else(|| self.matching_file(&triggers.paths))
            .or_else(|| self.matching_keyword(&triggers.keywords))
    }

    fn matching_command(&self, patterns: &[String]) -> Option<String> {
        for words in &self.commands {
            let matches = |pattern: &String| command::matches(pattern, words);
            if patterns.iter().any(matches) {
                return Some(words.join(" "));
            }
        }
        None
    }

    fn matching_file(&self, globs: &[String]) -> Option<String> {
        for file in &self.files {
            if path::is_selected(globs, file, self.location) {
                return Some(file.display().to_string());
            }
        }
        None
    }

    fn matching_keyword(&self, keywords: &[String]) -> Option<String> {
        let occurs = |word: &&String| keyword::occurs_in(&keyword::normalize(word), &self.text);
        keywords.iter().find(occurs).cloned()
    }
}

/// Leaves out the working directory, so that the names of its folders match no keyword.
fn relative_name(file: &str, cwd: &Path) -> String {
    let file = Path::new(file);
    file.strip_prefix(cwd).unwrap_or(file).display().to_string()
}
