//! How an agent is to start oncue.

use std::path::Path;

use anyhow::{Context, Result};
use oncue_base::environment::{HOME_VARIABLE, MODELS_VARIABLE};
use oncue_base::paths::Paths;

use crate::description::HookMode;
use crate::folder::{DATA_VARIABLE, path_variable};

pub struct Launch {
    pub(super) binary: String,
    /// The variables that move oncue's folders, if those are moved. An agent may not pass them on.
    pub(super) variables: Vec<Variable>,
}

pub(super) struct Variable {
    pub name: &'static str,
    pub value: String,
}

impl Launch {
    pub fn new(binary: &Path, paths: &Paths) -> Result<Self> {
        let mut variables = Vec::new();
        for (name, folder) in [
            (HOME_VARIABLE, &paths.home),
            (MODELS_VARIABLE, &paths.models),
        ] {
            if path_variable(name).is_some() || path_variable(DATA_VARIABLE).is_some() {
                variables.push(Variable {
                    name,
                    value: as_text(folder)?,
                });
            }
        }

        Ok(Self {
            binary: as_text(binary)?,
            variables,
        })
    }

    /// Starts whichever oncue is on the agent's `PATH`, with the agent's variables.
    pub(super) fn from_path() -> Self {
        Self {
            binary: "oncue".to_owned(),
            variables: Vec::new(),
        }
    }

    /// Returns the variables that an earlier launch may have set, and this one does not.
    pub(super) fn unset_variables(&self) -> impl Iterator<Item = &'static str> {
        [HOME_VARIABLE, MODELS_VARIABLE]
            .into_iter()
            .filter(|name| self.variables.iter().all(|variable| variable.name != *name))
    }

    /// Returns a hook's shell command, without the ending that is the agent's own.
    pub(super) fn hook_command(&self, mode: HookMode) -> String {
        let variables = self.variables.iter();
        let variables = variables.map(|variable| (variable.name, variable.value.as_str()));
        shell_command(variables, &self.binary, &hook_arguments(mode))
    }
}

/// Returns a hook's arguments, without those that name the agent.
pub(super) fn hook_arguments(mode: HookMode) -> Vec<String> {
    let mut arguments = vec!["hook".to_owned(), "--offline".to_owned()];
    if mode == HookMode::Submit {
        arguments.push("--submit".to_owned());
    }
    arguments
}

/// Returns the line that runs a program with these variables, each given by its name and value.
pub(super) fn shell_command<'a>(
    variables: impl Iterator<Item = (&'a str, &'a str)>,
    program: &str,
    arguments: &[String],
) -> String {
    let mut words = Vec::new();
    for (name, value) in variables {
        words.push(format!("{}={}", quote(name), quote(value)));
    }
    words.push(quote(program));
    words.extend(arguments.iter().map(|argument| quote(argument)));
    words.join(" ")
}

pub(super) fn as_text(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.to_owned())
}

/// Quotes a word for the shell. The quotes close after each dollar sign, because an agent may
/// expand `$NAME` in its settings before any shell sees the command.
fn quote(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "/._-".contains(character);
    if word.chars().all(is_plain) {
        return word.to_owned();
    }

    let escaped = word.replace('\'', r"'\''").replace('$', "$''");
    format!("'{escaped}'")
}

#[cfg(test)]
mod tests {
    use super::quote;

    #[test]
    fn a_quoted_word_comes_back_whole_and_has_no_variable_in_it() {
        let word = "/it's $HOME/oncue";
        assert_eq!(shlex::split(&quote(word)).unwrap(), [word]);
        assert!(!quote(word).contains("$HOME"));
    }
}
