//! What a tool call does, in words that are the same for every agent.

use std::collections::HashSet;
use std::path::Path;

use super::shell::{self, Command};
use oncue_base::text::{excerpt, squeeze};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Run {
        script: String,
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
    /// Any other tool: "searching the web for", and what for.
    Other {
        doing: String,
        detail: String,
    },
    /// A call of one of oncue's own tools, with its arguments.
    Own {
        arguments: Vec<String>,
    },
}

impl Action {
    /// The bare action, such as "editing src/auth.ts". None if it only calls oncue.
    pub fn gist(&self, cwd: &Path) -> Option<String> {
        let gist = match self {
            Self::Run { script, .. } => {
                format!("running {}", chain(&foreign_commands(script)?.0, 130))
            }
            Self::Read { path } => format!("reading {}", short_path(path, cwd)),
            Self::Edit { path, .. } => format!("editing {}", short_path(path, cwd)),
            Self::Write { path, .. } => format!("writing {}", short_path(path, cwd)),
            Self::Other { doing, detail } => format!("{doing} {}", excerpt(detail, 60, 0)),
            Self::Own { .. } => return None,
        };
        Some(squeeze(&relative(&gist, cwd)))
    }

    /// The action with about `size` characters of its detail. None if it only calls oncue.
    pub fn describe(&self, cwd: &Path, size: usize) -> Option<String> {
        let text = match self {
            Self::Run { script, purpose } => {
                let (commands, heredocs) = foreign_commands(&relative(script, cwd))?;
                let mut text = format!("running {}", chain(&commands, size));
                if !heredocs.is_empty() {
                    text += &format!(
                        " [{}]",
                        excerpt(&heredocs, size.saturating_sub(text.len()).max(60), 0)
                    );
                }
                if !purpose.is_empty() {
                    text += &format!(" ({})", excerpt(purpose, 80, 0));
                }
                text
            }
            Self::Edit { old, new, .. } => {
                let (added, removed) = (lines_missing_from(old, new), lines_missing_from(new, old));
                let change = match (added.is_empty(), removed.is_empty()) {
                    (true, true) => excerpt(new, size / 2, 0),
                    (false, true) => format!("adding {}", excerpt(&added, size * 3 / 4, size / 4)),
                    (true, false) => format!("removing {}", excerpt(&removed, size * 2 / 3, 0)),
                    (false, false) => {
                        format!(
                            "{} (was: {})",
                            excerpt(&added, size * 3 / 5, size / 5),
                            excerpt(&removed, size / 4, 0)
                        )
                    }
                };
                format!("{}: {change}", self.gist(cwd)?)
            }
            Self::Write { content, .. } => format!(
                "{}: {}",
                self.gist(cwd)?,
                excerpt(content, size * 3 / 4, size / 4)
            ),
            Self::Other { doing, detail } => relative(
                &format!("{doing} {}", excerpt(detail, size * 4 / 5, 0)),
                cwd,
            ),
            Self::Read { .. } | Self::Own { .. } => self.gist(cwd)?,
        };
        Some(squeeze(&text))
    }

    /// "editing PATH" for the first few files that a script edits, which its words would not say.
    pub fn shell_edits(&self, cwd: &Path) -> Vec<String> {
        let Self::Run { script, .. } = self else {
            return Vec::new();
        };
        let commands = foreign_commands(script).unwrap_or_default().0;
        let mut files: Vec<&str> = commands.iter().filter_map(Command::edited_file).collect();
        files.dedup();
        files
            .iter()
            .take(3)
            .map(|file| format!("editing {}", short_path(file, cwd)))
            .collect()
    }

    /// The arguments of each call of oncue in this action.
    pub fn own_calls(&self) -> Vec<Vec<String>> {
        match self {
            Self::Own { arguments } => vec![arguments.clone()],
            Self::Run { script, .. } if script.contains("oncue") => {
                let own = shell::split(script).0.into_iter().filter(is_own);
                let arguments = |command: Command| {
                    let words = shlex::split(&command.text).unwrap_or_default().into_iter();
                    words
                        .skip_while(|word| word.contains('=') || !word.ends_with("oncue"))
                        .skip(1)
                        .collect()
                };
                own.map(arguments).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn is_own(command: &Command) -> bool {
    command.program() == "oncue"
}

/// The script's commands and heredocs, less oncue's own with their pipelines, and less `cd`.
fn foreign_commands(script: &str) -> Option<(Vec<Command>, String)> {
    let (all, mut heredocs) = shell::split(script);
    let calls_us = all.iter().any(is_own);
    let mut commands: Vec<Command> = Vec::new();
    let mut all = all.into_iter().peekable();
    while let Some(first) = all.next() {
        let mut pipeline = vec![first];
        pipeline.extend(std::iter::from_fn(|| all.next_if(|next| next.joint == "|")));
        if !pipeline.iter().any(is_own) {
            commands.extend(pipeline);
        }
    }
    if calls_us {
        heredocs.clear();
    }
    if calls_us || commands.iter().any(|command| command.program() != "cd") {
        commands.retain(|command| command.program() != "cd");
    }
    (!commands.is_empty()).then_some((commands, heredocs))
}

/// The commands in about `size` characters, shared so that a long one hides no other.
/// The middle ones of a long script keep their first two words, once each.
fn chain(commands: &[Command], size: usize) -> String {
    const AT_EACH_END: usize = 5;
    const IN_THE_MIDDLE: usize = 16;
    let middle = AT_EACH_END..commands.len().saturating_sub(AT_EACH_END);
    let (mut shown, mut briefs) = (Vec::new(), HashSet::new());
    for (number, command) in commands.iter().enumerate() {
        let brief = command
            .text
            .split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ");
        if !middle.contains(&number) {
            shown.push((command.joint, command.text.clone()));
        } else if command.joint != "|"
            && command.program() != "echo"
            && briefs.len() < IN_THE_MIDDLE
            && briefs.insert(brief.clone())
        {
            shown.push((command.joint, brief));
        }
    }
    let fits = |each: &usize| {
        shown
            .iter()
            .map(|(_, command)| command.len().min(*each))
            .sum::<usize>()
            <= size
    };
    let each = (28..=size).rev().find(fits).unwrap_or(28);
    let mut text = String::new();
    for (joint, command) in shown {
        if !text.is_empty() {
            text.extend([" ", joint, " "]);
        }
        text += &excerpt(
            &command,
            each - each / 5,
            if each > 60 { each / 5 } else { 0 },
        );
    }
    text
}

/// The lines of `text` that `other` lacks. An edit repeats its surroundings, which say little.
fn lines_missing_from(other: &str, text: &str) -> String {
    let known: HashSet<&str> = other.lines().map(str::trim).collect();
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !known.contains(line));
    lines.collect::<Vec<_>>().join(" ")
}

fn short_path(path: &str, cwd: &Path) -> String {
    excerpt(&relative(path, cwd), 0, 90)
}

/// The text with paths under `cwd` made relative.
pub fn relative(text: &str, cwd: &Path) -> String {
    match cwd.to_str().map(|cwd| cwd.trim_end_matches('/')) {
        Some(cwd) if cwd.len() > 1 => text.replace(&format!("{cwd}/"), ""),
        _ => text.to_owned(),
    }
}
