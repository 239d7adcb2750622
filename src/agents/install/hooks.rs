//! oncue's hooks, for an agent that runs the shell commands that its JSON settings list.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstObject};
use jsonc_parser::json;

use super::{JsonSyntax, Launch, OffSwitch, Package};
use crate::Agent;
use crate::json::{field, items};

const TIMEOUT_SECONDS: u64 = 10;
const FLAT_LAYOUT_VERSION: u64 = 1;
const FLAGS_WITH_VALUES: [&str; 3] = ["--agent", "--device", "--max"];
const CMR_PROGRAMS: [&str; 2] = ["cmr-memory", "claude-memory"];

pub struct HookSettings {
    /// The name of the settings file in the agent's folder.
    pub file: &'static str,
    pub syntax: JsonSyntax,
    pub layout: HookLayout,
    /// What follows `oncue hook` and its shared flags in each command.
    pub command_ending: &'static str,
    pub timeout_unit: TimeUnit,
    pub off_switches: &'static [OffSwitch],
    /// The kind of package that brings the same hooks, if the agent has one.
    pub package: Option<Package>,
}

/// What each event has under `hooks`. A handler is `{"type": "command", "command": COMMAND}`.
#[derive(Clone, Copy, PartialEq)]
pub enum HookLayout {
    /// It has a list of groups, and each group has a list of handlers under `hooks`.
    Groups,
    /// It has a list of handlers, and the file must state its `version`.
    Flat,
}

pub enum TimeUnit {
    Seconds,
    Milliseconds,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InstalledHook {
    pub event: String,
    pub command: String,
}

impl HookSettings {
    /// Returns a hook for each of the agent's events.
    pub(super) fn wanted(&self, agent: Agent, launch: &Launch) -> Vec<InstalledHook> {
        let events = agent.0.events.iter();
        events
            .map(|event| InstalledHook {
                event: event.name.to_owned(),
                command: launch.hook_command(event.mode) + self.command_ending,
            })
            .collect()
    }

    /// Returns the settings with these hooks, and with no other hook of oncue's.
    pub(super) fn set(&self, text: &str, wanted: &[InstalledHook]) -> Result<String> {
        let changed = self.syntax.change_section(text, "hooks", |events| {
            // A wanted hook that is there already stays, with whatever the user has added to it.
            let mut missing = wanted.to_vec();
            let emptied = remove_hooks(events, self.layout, |hook| {
                let Some(index) = missing.iter().position(|wanted| wanted == hook) else {
                    return is_ours(&hook.command);
                };
                missing.remove(index);
                false
            });

            for hook in missing {
                self.add_hook(events, hook)?;
            }
            remove_if_empty(events, &emptied);
            Ok(())
        })?;

        match self.layout {
            HookLayout::Groups => Ok(changed),
            HookLayout::Flat => self
                .syntax
                .keep_version(&changed, "version", FLAT_LAYOUT_VERSION),
        }
    }

    /// Returns the settings without cmr-memory's hooks.
    pub(super) fn remove_cmr(&self, text: &str) -> Result<String> {
        self.syntax.change_section(text, "hooks", |events| {
            let emptied = remove_hooks(events, self.layout, |hook| is_cmrs(&hook.command));
            remove_if_empty(events, &emptied);
            Ok(())
        })
    }

    /// Returns oncue's hooks in the settings.
    pub(super) fn installed(&self, text: &str) -> Result<Vec<InstalledHook>> {
        let settings = self.syntax.read(text)?;

        let mut hooks = Vec::new();
        for (event, entries) in settings["hooks"].as_object().into_iter().flatten() {
            let handlers = items(entries).iter().flat_map(|entry| match self.layout {
                HookLayout::Groups => items(&entry["hooks"]),
                HookLayout::Flat => std::slice::from_ref(entry),
            });
            for handler in handlers {
                let command = field(handler, "command");
                if is_ours(command) {
                    hooks.push(InstalledHook {
                        event: event.clone(),
                        command: command.to_owned(),
                    });
                }
            }
        }
        Ok(hooks)
    }

    fn add_hook(&self, events: &CstObject, hook: InstalledHook) -> Result<()> {
        let InstalledHook { event, command } = hook;
        let timeout = match self.timeout_unit {
            TimeUnit::Seconds => TIMEOUT_SECONDS,
            TimeUnit::Milliseconds => TIMEOUT_SECONDS * 1000,
        };

        let entries = events
            .array_value_or_create(&event)
            .with_context(|| format!("`hooks.{event}` is not a list"))?;
        entries.append(match self.layout {
            HookLayout::Groups => json!({
                "hooks": [{ "type": "command", "command": command, "timeout": timeout }]
            }),
            HookLayout::Flat => {
                json!({ "type": "command", "command": command, "timeoutSec": timeout })
            }
        });
        Ok(())
    }
}

/// Removes the unwanted hooks, and returns the events that lost their last hook.
fn remove_hooks(
    events: &CstObject,
    layout: HookLayout,
    mut is_unwanted: impl FnMut(&InstalledHook) -> bool,
) -> Vec<String> {
    let mut emptied = Vec::new();
    for property in events.properties() {
        let (Some(event), Some(entries)) = (property.decoded_name(), property.array_value()) else {
            continue;
        };

        let mut is_unwanted = |command: &str| {
            is_unwanted(&InstalledHook {
                event: event.clone(),
                command: command.to_owned(),
            })
        };
        let is_emptied = match layout {
            HookLayout::Groups => remove_from_groups(&entries, &mut is_unwanted),
            HookLayout::Flat => remove_handlers(&entries, &mut is_unwanted),
        };
        if is_emptied {
            emptied.push(event);
        }
    }
    emptied
}

/// A group goes only with its last handler, so that the user's handlers beside ours stay. Returns
/// whether the last group went.
fn remove_from_groups(groups: &CstArray, is_unwanted: &mut impl FnMut(&str) -> bool) -> bool {
    let had_groups = !groups.elements().is_empty();
    for group in groups.elements() {
        let handlers = group
            .as_object()
            .and_then(|group| group.array_value("hooks"));
        if handlers.is_some_and(|handlers| remove_handlers(&handlers, is_unwanted)) {
            group.remove();
        }
    }
    had_groups && groups.elements().is_empty()
}

/// Returns whether the last handler went.
fn remove_handlers(handlers: &CstArray, is_unwanted: &mut impl FnMut(&str) -> bool) -> bool {
    let had_handlers = !handlers.elements().is_empty();
    for handler in handlers.elements() {
        let value = handler.to_serde_value().unwrap_or_default();
        if is_unwanted(field(&value, "command")) {
            handler.remove();
        }
    }
    had_handlers && handlers.elements().is_empty()
}

fn remove_if_empty(events: &CstObject, names: &[String]) {
    for name in names {
        let groups = events.array_value(name);
        if groups.is_some_and(|groups| groups.elements().is_empty()) {
            super::json_settings::remove(events, name);
        }
    }
}

/// A command that does more than run oncue with flags is the user's own.
fn is_ours(command: &str) -> bool {
    let own_binary = std::env::current_exe().unwrap_or_default();
    let is_oncue = |name: &str| name == "oncue" || own_binary.ends_with(name);
    let command = command.trim_end().trim_end_matches("|| true");
    arguments_of(command, is_oncue, &["hook", "retrieve", "remind"])
        .is_some_and(|arguments| are_only_flags(&arguments))
}

fn are_only_flags(arguments: &[String]) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-=".contains(letter);
    let mut previous = "";
    for word in arguments {
        let is_expected = word.starts_with("--") || FLAGS_WITH_VALUES.contains(&previous);
        if !is_expected || !word.chars().all(is_plain) {
            return false;
        }
        previous = word;
    }
    true
}

fn is_cmrs(command: &str) -> bool {
    let is_cmr = |name: &str| CMR_PROGRAMS.contains(&name);
    arguments_of(command, is_cmr, &["retrieve", "remind"]).is_some()
}

/// Returns the further words, if the command begins by running the program with one of these
/// subcommands. A call further on is part of the user's own script, and is not ours to remove.
fn arguments_of(
    command: &str,
    is_program: impl Fn(&str) -> bool,
    subcommands: &[&str],
) -> Option<Vec<String>> {
    let mut words = shlex::split(command)?
        .into_iter()
        .skip_while(|word| word.contains('=') || word == "npx");
    let program = words.next()?;
    let subcommand = words.next()?;

    let name = program.rsplit('/').next().unwrap_or_default();
    (is_program(name) && subcommands.contains(&subcommand.as_str())).then(|| words.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_begins_with_oncue_is_ours() {
        assert!(is_ours(
            "ONCUE_HOME=/notes '/my tools/oncue' hook --offline"
        ));
        assert!(!is_ours("date >> log; oncue hook"));
        assert!(!is_ours("oncue export"));
    }

    #[test]
    fn a_command_that_does_more_is_the_users() {
        assert!(is_ours("oncue hook --offline --agent gemini || true"));
        for command in [
            "oncue retrieve 'release checklist'",
            "oncue hook --offline && load-tickets",
            "oncue hook --offline;load-tickets",
            "oncue hook --agent codex | tee log",
            "oncue hook\nload-tickets",
        ] {
            assert!(!is_ours(command), "{command}");
        }
    }
}
