//! Finds the commands that failed, and that it took effort to make work.
//!
//! A finding tells only what the agent ran and changed. The judge reads the failure's output, to
//! tell a trouble of the set-up from a bug of the day, but no word of an output is passed on.

use std::path::Path;

use anyhow::Result;
use oncue_base::text::{counted, excerpt, squeeze};
use oncue_conversation::action::Action;
use oncue_conversation::event::{EventKind, ToolResult, ToolStatus, Turn};
use oncue_conversation::moment::{Moment, Workplace};
use oncue_conversation::shell;
use oncue_router::probability;

use crate::cues::{cue_of, holds_secret};
use crate::evidence::{Finding, Kind};

/// These programs look around or do chores, and their failures teach nothing.
const CHORES: &str = "ls cat head tail grep rg find which command type echo printf test [ cd pwd \
    sed awk wc sort stat file sleep mkdir rm cp mv touch true for do done if then fi while \
    ps pgrep pkill kill lsof ssh curl diff jq tree open";
/// So do these subcommands of git.
const GIT_CHORES: [&str; 7] = ["status", "diff", "log", "show", "branch", "add", "stash"];
/// So do these subcommands of any program.
const LOOKS: [&str; 6] = ["whoami", "view", "info", "list", "ls", "version"];
/// A failure that has not been mended after so many turns was given up.
const MOST_TURNS: usize = 60;
/// It took effort if the failures and the steps between them are at least so many.
const LEAST_EFFORT: usize = 3;
/// After so many failures it took effort, whatever the cause.
const MANY_FAILURES: usize = 3;
/// A fix is worth at most this, so that it ranks below what the user has plainly asked for.
const MOST_WORTH: f32 = 0.4;
const MOST_STEPS_TOLD: usize = 3;
const COMMAND_CHARACTERS: usize = 160;

/// A command's way from its first failure to its success.
struct Struggle<'a> {
    first: &'a ToolResult,
    failed: String,
    failures: usize,
    /// What the agent ran and changed meanwhile.
    steps: Vec<&'a Action>,
    worked: String,
    /// So many turns after the first failure it worked.
    length: usize,
}

/// `is_setup` returns the log-odds that a failure comes from the set-up, and not from the code.
pub fn find(
    turns: &[Turn],
    cwd: &Path,
    mut is_setup: impl FnMut(&Moment) -> Result<f32>,
) -> Result<Vec<Finding>> {
    let workplace = Workplace {
        cwd,
        project: "",
        notes_folder: None,
    };
    let mut findings = Vec::new();
    let mut index = 0;
    while index < turns.len() {
        let Some(struggle) = Struggle::at(&turns[index..]).filter(Struggle::took_effort) else {
            index += 1;
            continue;
        };

        let failure = EventKind::Failure(struggle.first.clone());
        if let Some(moment) = Moment::new(&failure, &[], &workplace) {
            let log_odds = is_setup(&moment)?;
            if log_odds > 0.0 || struggle.failures >= MANY_FAILURES {
                findings.push(struggle.finding(index, probability(log_odds), cwd));
            }
        }
        index += struggle.length;
    }
    Ok(findings)
}

impl<'a> Struggle<'a> {
    /// Returns the struggle that begins with the first of the turns, if it ends well.
    fn at(turns: &'a [Turn]) -> Option<Self> {
        let Turn::Tool(first) = &turns[0] else {
            return None;
        };
        if first.status != ToolStatus::Failed || holds_secret(&first.action) {
            return None;
        }
        let failed = commands(&first.action).pop()?;
        let task = task_of(&failed);

        let mut failures = 1;
        let mut steps = Vec::new();
        for (length, turn) in turns.iter().enumerate().take(MOST_TURNS).skip(1) {
            let Turn::Tool(result) = turn else {
                continue;
            };
            let commands = commands(&result.action);
            let retry = commands.iter().find(|command| does(command, &task));
            let has_effect = !commands.is_empty() || result.action.changed_file().is_some();

            match (retry, result.status) {
                (Some(_), ToolStatus::Failed) => failures += 1,
                (Some(_), ToolStatus::Succeeded) if holds_secret(&result.action) => return None,
                (Some(_), ToolStatus::Succeeded) => {
                    return Some(Self {
                        first,
                        failed,
                        failures,
                        steps,
                        worked: commands.join(" && "),
                        length,
                    });
                }
                (None, ToolStatus::Succeeded) if has_effect => steps.push(&result.action),
                _ => {}
            }
        }
        None
    }

    /// A command that works again with nothing changed was only flaky.
    fn took_effort(&self) -> bool {
        let has_new_form = self.worked != self.failed;
        let changes = self.steps.len() + usize::from(has_new_form);
        changes > 0 && self.failures + changes >= LEAST_EFFORT
    }

    fn finding(&self, turn: usize, setup_probability: f32, cwd: &Path) -> Finding {
        let failed = excerpt(&self.failed, COMMAND_CHARACTERS, 0);
        let mut text = format!("`{failed}` failed {}.", counted(self.failures, "time"));
        text += " It worked";
        if self.worked != self.failed {
            text += &format!(" as `{}`", excerpt(&self.worked, COMMAND_CHARACTERS, 0));
        }

        let safe_steps = self.steps.iter().filter(|step| !holds_secret(step));
        let mut steps: Vec<String> = safe_steps.filter_map(|step| step.summary(cwd)).collect();
        steps.dedup();
        if !steps.is_empty() {
            let last = &steps[steps.len().saturating_sub(MOST_STEPS_TOLD)..];
            text += &format!(" after {}", last.join(", "));
        }

        Finding {
            kind: Kind::Fix,
            gist: text.clone(),
            text: text + ".",
            context: None,
            worth: MOST_WORTH * setup_probability,
            failed_command: Some(task_of(&self.failed).join(" ")),
            cues: cue_of(&self.first.action, cwd).into_iter().collect(),
            taught_cue: None,
            turn,
        }
    }
}

/// Returns a call's commands that do real work. A script with a heredoc is made for one use.
fn commands(action: &Action) -> Vec<String> {
    let script = shell::split(action.script().unwrap_or_default());
    if !script.heredocs.is_empty() || action.calls_oncue() {
        return Vec::new();
    }

    let mut texts = Vec::new();
    for command in script.commands {
        let program = command.program();
        let argument = command.arguments().next().unwrap_or_default();
        let is_chore = CHORES.split(' ').any(|chore| chore == program)
            || program == "git" && GIT_CHORES.contains(&argument)
            || LOOKS.contains(&argument)
            || ["-c", "-e", "--version", "--help"].contains(&argument);
        if command.operator != "|" && !program.is_empty() && !is_chore {
            texts.push(squeeze(&command.text.replace("2>&1", "")));
        }
    }
    texts
}

/// Returns the program and its subcommands, such as `npm run build`.
fn task_of(command: &str) -> Vec<String> {
    let Some(command) = shell::split(command).commands.pop() else {
        return Vec::new();
    };
    let is_name = |word: &&str| {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-:_".contains(letter);
        word.starts_with(char::is_alphabetic) && word.chars().all(is_plain)
    };
    let subcommands = command.arguments().take_while(is_name).take(2);
    let words = [command.program()].into_iter().chain(subcommands);
    words.map(str::to_owned).collect()
}

/// Returns whether the command does the task, perhaps through a wrapper: `uv run pytest` does.
fn does(command: &str, task: &[String]) -> bool {
    let words = command.split(' ');
    let names: Vec<&str> = words.filter_map(|word| word.rsplit('/').next()).collect();
    let installs_it = names.contains(&"install") || names.contains(&"add");
    let is_installation = task.iter().any(|word| word == "install" || word == "add");

    let has_task = task.iter().all(|word| names.contains(&word.as_str()));
    has_task && installs_it == is_installation
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{failed, ran, wrote};

    const SETUP: f32 = 3.0;
    const BUG: f32 = -3.0;

    fn texts(turns: &[Turn], log_odds: f32) -> Vec<String> {
        let found = find(turns, Path::new("/shop"), |_| Ok(log_odds)).unwrap();
        found.into_iter().map(|finding| finding.text).collect()
    }

    #[test]
    fn a_subcommand_that_only_looks_does_no_real_work() {
        let action = Action::Run {
            script: "npm whoami && npm view zod && npm publish".to_owned(),
            purpose: String::new(),
        };
        assert_eq!(commands(&action), ["npm publish"]);
    }

    #[test]
    fn a_fix_tells_the_commands_and_none_of_the_output() {
        let turns = [
            failed("pytest 2>&1 | tail"),
            ran("ls"),
            ran("pip install pytest"),
            failed("pytest -x"),
            ran("uv run pytest"),
        ];
        assert_eq!(
            texts(&turns, SETUP),
            [
                "`pytest` failed 2 times. It worked as `uv run pytest` after running pip install \
              pytest."
            ]
        );
    }

    #[test]
    fn an_everyday_bug_is_no_fix() {
        let turns = [failed("make"), wrote("a.c"), wrote("b.c"), ran("make")];
        assert!(texts(&turns, BUG).is_empty());
    }

    #[test]
    fn a_bug_that_took_many_tries_is_one() {
        let mut turns = vec![[failed("make"), wrote("a.c")]; MANY_FAILURES].concat();
        turns.push(ran("make"));
        assert_eq!(
            texts(&turns, BUG),
            ["`make` failed 3 times. It worked after writing a.c."]
        );
    }

    #[test]
    fn what_was_flaky_quick_or_never_mended_is_no_fix() {
        for turns in [
            vec![failed("make"), failed("make"), failed("make"), ran("make")],
            vec![failed("git push"), ran("git pull"), ran("git push")],
            vec![failed("make"), wrote("a.c"), failed("make"), ran("ls")],
            vec![failed("ls a"), wrote("a"), failed("ls a"), ran("ls a")],
        ] {
            assert!(texts(&turns, SETUP).is_empty(), "{turns:?}");
        }
    }
}
