//! A remedy, and the steps from which it is put together.

use serde::Serialize;

/// A line for the shell that changes what becomes of a note.
#[derive(Debug, Serialize)]
pub struct Remedy {
    /// This is the start of a sentence, such as "To have it come at such moments".
    pub purpose: String,
    pub command: String,
}

/// The commands of a remedy so far. All changes of the note go into one `oncue edit`.
#[derive(Default)]
pub(super) struct Steps {
    /// These come before the edit.
    pub commands: Vec<String>,
    pub edit_flags: Vec<String>,
    /// This comes last, when the note is in force.
    pub teaching: Option<String>,
    /// These are what the user should know before running the commands.
    pub cautions: Vec<String>,
}

impl Steps {
    pub fn run(&mut self, command: &str, operands: &[&str], flags: &[&str]) {
        self.commands.push(command_line(command, operands, flags));
    }

    pub fn edit(&mut self, flags: &[&str]) {
        self.edit_flags
            .extend(flags.iter().map(ToString::to_string));
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.edit_flags.is_empty() && self.teaching.is_none()
    }

    /// Returns None if there is no step.
    pub fn into_remedy(self, id: &str, purpose: &str) -> Option<Remedy> {
        if self.is_empty() {
            return None;
        }
        let mut commands = self.commands;
        if !self.edit_flags.is_empty() {
            commands.push(command_line("edit", &[id], &self.edit_flags));
        }
        commands.extend(self.teaching);

        let mut purpose = purpose.to_owned();
        if !self.cautions.is_empty() {
            purpose += &format!(" ({})", self.cautions.join("; "));
        }
        Some(Remedy {
            purpose,
            command: commands.join(" && "),
        })
    }
}

/// Returns a call of oncue, quoted for the shell. `command` is taken as it is.
pub fn command_line(command: &str, operands: &[&str], flags: &[impl AsRef<str>]) -> String {
    let flags: Vec<&str> = flags.iter().map(AsRef::as_ref).collect();
    let words = if operands.iter().any(|operand| operand.starts_with('-')) {
        [&flags, ["--"].as_slice(), operands].concat()
    } else {
        [operands, &flags].concat()
    };

    let quoter = shlex::Quoter::new().allow_nul(true);
    let arguments = quoter.join(words).expect("only a NUL cannot be quoted");
    format!("oncue {command} {arguments}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_gets_each_word_back_as_it_was() {
        let text = "it's \"$(a)\" `b` !c\n\\ *";
        let line = command_line("edit", &["my note"], &["--text", text]);
        let words = ["oncue", "edit", "my note", "--text", text];
        assert_eq!(shlex::split(&line).unwrap(), words);
    }

    #[test]
    fn an_id_that_starts_with_a_dash_is_not_taken_for_a_flag() {
        let line = command_line("edit", &["-x"], &["--global"]);
        assert_eq!(line, "oncue edit --global -- -x");
    }
}
