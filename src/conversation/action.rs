//! What a tool call does, in words that are the same for every agent.
//!
//! The models were tuned on these words and sizes, so changing them needs a new training run.

use std::collections::HashSet;
use std::path::Path;

use oncue_base::text::{excerpt, squeeze};

use crate::packages;
use crate::shell::{self, Command, Script};
use crate::telling_lines::shorten;

// Sizes, in characters.
const SUMMARY_COMMANDS: usize = 130;
const SUMMARY_DETAIL: usize = 60;
const PATH_END: usize = 90;
const PURPOSE: usize = 80;
const LEAST_HEREDOC: usize = 60;
const LEAST_COMMAND: usize = 28;

const MOST_SHELL_EDITS: usize = 3;

/// The first word of `doing`, for a tool that oncue does not know, such as an MCP server's.
pub const CALLING: &str = "calling";
/// This is `doing` for a search in files.
pub const SEARCHING_CODE: &str = "searching the code for";

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Run {
        script: String,
        /// The agent's own description of the script, if it gives one.
        purpose: String,
    },
    Read {
        path: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Write {
        path: String,
        content: String,
    },
    /// Any other tool. For a web search, `doing` is "searching the web for" and `detail` the query.
    Other {
        doing: String,
        detail: String,
    },
    /// A call of one of oncue's own MCP tools: the tool's name, and then its arguments.
    Own {
        arguments: Vec<String>,
    },
}

impl Action {
    /// The bare action, such as "editing src/auth.ts". None if it only calls oncue.
    pub fn summary(&self, cwd: &Path) -> Option<String> {
        let summary = match self {
            Self::Run { script, .. } => {
                format!(
                    "running {}",
                    chain(&without_oncue(script)?.commands, SUMMARY_COMMANDS)
                )
            }
            Self::Read { path } => format!("reading {}", short_path(path, cwd)),
            Self::Edit { path, .. } => format!("editing {}", short_path(path, cwd)),
            Self::Write { path, .. } => format!("writing {}", short_path(path, cwd)),
            Self::Other { doing, detail } => {
                format!("{doing} {}", excerpt(detail, SUMMARY_DETAIL, 0))
            }
            Self::Own { .. } => return None,
        };
        Some(squeeze(&relative(&summary, cwd)))
    }

    /// The action with about `size` characters of its detail. None if it only calls oncue.
    pub fn describe(&self, cwd: &Path, size: usize) -> Option<String> {
        let text = match self {
            Self::Run { script, purpose } => {
                describe_script(&relative(script, cwd), purpose, size)?
            }
            Self::Edit { old, new, .. } => {
                format!(
                    "{}: {}",
                    self.summary(cwd)?,
                    describe_change(old, new, size)
                )
            }
            Self::Write { content, .. } => {
                format!(
                    "{}: {}",
                    self.summary(cwd)?,
                    shorten(&lines_only_in(content, ""), size)
                )
            }
            Self::Other { doing, detail } => relative(
                &format!("{doing} {}", excerpt(detail, size * 4 / 5, 0)),
                cwd,
            ),
            Self::Read { .. } | Self::Own { .. } => self.summary(cwd)?,
        };
        Some(squeeze(&text))
    }

    /// What a script does that its words would not say: "editing PATH" for the first few files that
    /// it edits, and which kind of packages it installs.
    pub fn shell_effects(&self, cwd: &Path) -> Vec<String> {
        let Self::Run { script, .. } = self else {
            return Vec::new();
        };
        let commands = without_oncue(script).unwrap_or_default().commands;
        let mut files: Vec<&str> = commands.iter().filter_map(Command::edited_file).collect();
        files.dedup();
        files.truncate(MOST_SHELL_EDITS);
        let edits = files
            .iter()
            .map(|file| format!("editing {}", short_path(file, cwd)));
        edits
            .chain(commands.iter().find_map(packages::installation))
            .collect()
    }

    pub fn script(&self) -> Option<&str> {
        match self {
            Self::Run { script, .. } => Some(script),
            _ => None,
        }
    }

    /// The file of an edit or a write.
    pub fn changed_file(&self) -> Option<&str> {
        match self {
            Self::Edit { path, .. } | Self::Write { path, .. } => Some(path),
            _ => None,
        }
    }

    /// Whether the action runs or changes something, or is of a tool that might.
    pub fn may_change_something(&self) -> bool {
        match self {
            Self::Run { .. } | Self::Edit { .. } | Self::Write { .. } => true,
            Self::Other { doing, .. } => doing.starts_with(CALLING),
            Self::Read { .. } | Self::Own { .. } => false,
        }
    }

    pub fn searches_code(&self) -> bool {
        matches!(self, Self::Other { doing, .. } if doing == SEARCHING_CODE)
    }

    pub fn calls_oncue(&self) -> bool {
        !self.oncue_calls().is_empty()
    }

    /// The arguments of each call of oncue in this action, from the command's or tool's name on.
    pub fn oncue_calls(&self) -> Vec<Vec<String>> {
        match self {
            Self::Own { arguments } => vec![arguments.clone()],
            Self::Run { script, .. } if script.contains("oncue") => {
                let commands = shell::split(script).commands;
                commands
                    .iter()
                    .filter(|command| is_oncue(command))
                    .map(oncue_arguments)
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

fn is_oncue(command: &Command) -> bool {
    command.program() == "oncue"
}

fn oncue_arguments(command: &Command) -> Vec<String> {
    let words = shlex::split(&command.text).unwrap_or_default();
    let is_program = |word: &String| word.ends_with("oncue") && !word.contains('=');
    words
        .into_iter()
        .skip_while(|word| !is_program(word))
        .skip(1)
        .collect()
}

/// The script without the pipelines that call oncue, and without `cd`. None if nothing is left.
fn without_oncue(script: &str) -> Option<Script> {
    let mut script = shell::split(script);
    let calls_oncue = script.commands.iter().any(is_oncue);
    if calls_oncue {
        let pipelines = script.commands.chunk_by(|_, next| next.operator == "|");
        let others = pipelines.filter(|pipeline| !pipeline.iter().any(is_oncue));
        script.commands = others.flatten().cloned().collect();
        // A heredoc may be the text of a note.
        script.heredocs.clear();
    }

    let is_cd = |command: &Command| command.program() == "cd";
    if calls_oncue || !script.commands.iter().all(is_cd) {
        script.commands.retain(|command| !is_cd(command));
    }
    (!script.commands.is_empty()).then_some(script)
}

fn describe_script(script: &str, purpose: &str, size: usize) -> Option<String> {
    let Script { commands, heredocs } = without_oncue(script)?;
    let mut text = format!("running {}", chain(&commands, size));
    if !heredocs.is_empty() {
        let room = size.saturating_sub(text.len()).max(LEAST_HEREDOC);
        text += &format!(" [{}]", excerpt(&heredocs, room, 0));
    }
    if !purpose.is_empty() {
        text += &format!(" ({})", excerpt(purpose, PURPOSE, 0));
    }
    Some(text)
}

/// An edit's changed lines. The lines around them, which it repeats, say little.
fn describe_change(old: &str, new: &str, size: usize) -> String {
    let added = lines_only_in(new, old);
    let removed = lines_only_in(old, new);
    match (added.is_empty(), removed.is_empty()) {
        (true, true) => excerpt(new, size / 2, 0),
        (false, true) => format!("adding {}", shorten(&added, size)),
        (true, false) => format!("removing {}", shorten(&removed, size * 2 / 3)),
        (false, false) => {
            let added = shorten(&added, size * 4 / 5);
            format!(
                "{added} (was: {})",
                excerpt(&removed.join(" "), size / 4, 0)
            )
        }
    }
}

/// The lines of `text` that `other` lacks.
pub(crate) fn lines_only_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let known: HashSet<&str> = other.lines().map(str::trim).collect();
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !known.contains(line));
    lines.collect()
}

/// The commands in about `size` characters, which they share so that a long one hides no other.
fn chain(commands: &[Command], size: usize) -> String {
    let shown = with_middle_shortened(commands);
    let fits = |share: &usize| {
        shown
            .iter()
            .map(|command| command.text.len().min(*share))
            .sum::<usize>()
            <= size
    };
    let share = (LEAST_COMMAND..=size)
        .rev()
        .find(fits)
        .unwrap_or(LEAST_COMMAND);
    // Only a command with room to spare shows its end too.
    let end = if share > 60 { share / 5 } else { 0 };

    let mut text = String::new();
    for command in shown {
        if !text.is_empty() {
            text += &format!(" {} ", command.operator);
        }
        text += &excerpt(&command.text, share - share / 5, end);
    }
    text
}

/// In a long script, each middle command keeps only its first two words, and appears only once.
/// A command that is repeated at once is shown once.
fn with_middle_shortened(commands: &[Command]) -> Vec<Command> {
    const WHOLE_AT_EACH_END: usize = 5;
    const MOST_IN_THE_MIDDLE: usize = 16;
    let mut commands: Vec<&Command> = commands.iter().collect();
    commands.dedup_by_key(|command| &command.text);
    let middle = WHOLE_AT_EACH_END..commands.len().saturating_sub(WHOLE_AT_EACH_END);

    let mut shown = Vec::new();
    let mut seen = HashSet::new();
    for (index, command) in commands.into_iter().enumerate() {
        if !middle.contains(&index) {
            shown.push(command.clone());
            continue;
        }
        let text = command
            .text
            .split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ");
        let says_little = command.operator == "|" || command.program() == "echo";
        if !says_little && seen.len() < MOST_IN_THE_MIDDLE && seen.insert(text.clone()) {
            shown.push(Command {
                operator: command.operator,
                text,
            });
        }
    }
    shown
}

fn short_path(path: &str, cwd: &Path) -> String {
    excerpt(&relative(path, cwd), 0, PATH_END)
}

/// The text with paths under `cwd` made relative.
pub(crate) fn relative(text: &str, cwd: &Path) -> String {
    match cwd.to_str().map(|cwd| cwd.trim_end_matches('/')) {
        Some(cwd) if cwd.len() > 1 => text.replace(&format!("{cwd}/"), ""),
        _ => text.to_owned(),
    }
}
