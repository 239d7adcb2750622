//! Exact triggers: always-on notes, paths, keywords and commands. They need no model and no daemon.

mod command;
mod path;

use std::path::{Path, PathBuf};

use oncue_base::text::squeeze;
use oncue_conversation::action::Action;
use oncue_notes::note::Triggers;
use oncue_notes::project::Location;

/// What a prompt or tool call offers to be matched.
pub struct TriggerInput<'a> {
    place: &'a Location,
    /// In lower case, with single spaces.
    text: String,
    commands: Vec<Vec<String>>,
    files: Vec<PathBuf>,
}

impl<'a> TriggerInput<'a> {
    pub fn new(place: &'a Location, cwd: &Path, prompt: &str, actions: &[Action]) -> Self {
        let (mut texts, mut commands, mut files) =
            (vec![prompt.to_owned()], Vec::new(), Vec::new());
        for action in actions {
            match action {
                Action::Run { script, .. } => {
                    let found = command::all_in(script);
                    texts.extend(found.iter().map(|words| words.join(" ")));
                    files.extend(path::touched_by(&found, cwd));
                    commands.extend(found);
                }
                Action::Read { path } | Action::Edit { path, .. } | Action::Write { path, .. } => {
                    texts.push(
                        Path::new(path)
                            .strip_prefix(cwd)
                            .unwrap_or(path.as_ref())
                            .display()
                            .to_string(),
                    );
                    files.push(path::absolute(path, cwd));
                    if let Action::Edit { new: text, .. } | Action::Write { content: text, .. } =
                        action
                    {
                        texts.push(text.clone());
                    }
                }
                Action::Other { detail, .. } => texts.push(detail.clone()),
                Action::Own { .. } => {}
            }
        }
        Self {
            place,
            text: squeeze(&texts.join(" ; ")).to_lowercase(),
            commands,
            files,
        }
    }

    /// The first command, file or keyword that meets any of the triggers.
    pub fn meets(&self, triggers: &Triggers) -> Option<String> {
        let runs = |words: &&Vec<String>| {
            triggers
                .commands
                .iter()
                .any(|pattern| command::matches(pattern, words))
        };
        let touches = |file: &&PathBuf| {
            triggers
                .paths
                .iter()
                .any(|glob| path::matches(glob, file, self.place))
        };
        let says = |keyword: &&String| has_words(&self.text, &squeeze(keyword).to_lowercase());
        (self.commands.iter().find(runs).map(|words| words.join(" ")))
            .or_else(|| {
                self.files
                    .iter()
                    .find(touches)
                    .map(|file| file.display().to_string())
            })
            .or_else(|| triggers.keywords.iter().find(says).cloned())
    }
}

fn has_words(text: &str, words: &str) -> bool {
    // From here up lie the scripts that put no space between words.
    let is_in_word = |letter: Option<char>| {
        letter.is_some_and(|letter| letter.is_alphanumeric() && letter < '\u{2e80}')
    };
    text.match_indices(words).any(|(at, _)| {
        let joins_before =
            is_in_word(text[..at].chars().next_back()) && is_in_word(words.chars().next());
        let joins_after = is_in_word(text[at + words.len()..].chars().next())
            && is_in_word(words.chars().next_back());
        !joins_before && !joins_after
    })
}

#[cfg(test)]
mod tests {
    use super::has_words;

    #[test]
    fn a_keyword_is_whole_words() {
        assert!(has_words("see github, then git.", "git") && has_words("a .env file", ".env"));
        assert!(has_words("请部署一下", "部署") && has_words("in c++20", "c++"));
        assert!(
            !has_words("see github", "git")
                && !has_words("legit", "git")
                && !has_words("гитара", "гит")
        );
    }
}
