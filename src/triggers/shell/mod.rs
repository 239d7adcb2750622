//! What a shell script would do, as far as its text tells: the commands that it runs, the files
//! that it touches and the text that it writes. Nothing is ever run.
//!
//! `syntax` parses the script, `evaluate` follows it as a shell would, and `programs` knows what
//! common programs make of their arguments. The time is linear in the script's length.

mod escapes;
mod evaluate;
mod expand;
pub mod programs;
mod scope;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use syntax::WriteMode;

#[derive(Default)]
pub struct Effects {
    /// A wrapper such as `sudo` and the command that it runs are both here. Calls of oncue are not.
    pub commands: Vec<Command>,
    pub files: Vec<NamedFile>,
    pub writes: Vec<Write>,
}

pub struct Command {
    /// The program and its arguments. There is at least one word.
    pub words: Vec<String>,
    pub folder: Rc<Path>,
}

/// A file that a command reads or changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedFile {
    /// The path is absolute, and may have the shell's wildcards.
    pub path: PathBuf,
    pub reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Itself,
    /// If the path is a folder, the command removes or moves all that is in it.
    AllWithin,
}

/// Text that a command writes to a file.
#[derive(Debug, PartialEq)]
pub struct Write {
    pub path: PathBuf,
    pub text: String,
    pub replaced: Replaced,
}

/// What a written text takes the place of.
#[derive(Debug, PartialEq)]
pub enum Replaced {
    Nothing,
    WholeFile,
    /// The matches of this pattern, which is given without its backslashes.
    Matches(String),
}

impl Effects {
    pub fn of(script: &str, cwd: &Path) -> Self {
        evaluate::effects(script, cwd)
    }
}

/// A script as a quick test sees it, which can tell without parsing that a trigger cannot match.
pub struct Outline {
    /// The script in lower case, and without the characters that may stand inside a word unseen.
    letters: String,
}

impl Outline {
    pub fn of(script: &str) -> Self {
        let mut letters = script.replace("\\\n", "");
        letters.retain(|letter| !matches!(letter, '"' | '\'' | '\\'));
        Self {
            letters: letters.to_lowercase(),
        }
    }

    pub fn may_have(&self, word: &str) -> bool {
        self.letters.contains(&word.to_lowercase())
    }

    pub fn may_touch_files(&self) -> bool {
        self.letters.contains(['<', '>']) || self.names(programs::files::takes_files)
    }

    pub fn may_write(&self) -> bool {
        self.letters.contains('>') || self.names(programs::writing::writes_text)
    }

    fn names(&self, is_wanted: fn(&str) -> bool) -> bool {
        let ends_name = |letter: char| !letter.is_alphanumeric() && letter != '-';
        self.letters.split(ends_name).any(is_wanted) || self.letters.contains(". ")
    }
}

impl From<WriteMode> for Replaced {
    fn from(mode: WriteMode) -> Self {
        match mode {
            WriteMode::Replace => Self::WholeFile,
            WriteMode::Append => Self::Nothing,
        }
    }
}
