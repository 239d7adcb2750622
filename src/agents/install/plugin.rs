//! oncue's hooks, for an agent that loads a JavaScript plugin.
//!
//! The plugin is one file, which is put together from a heading, a JSON value that says how to
//! start oncue, the code that all plugins share, and the agent's own code.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::InstalledHook;
use super::launch::{self, Launch};
use crate::Agent;

/// A file is ours only if it begins with these words, so they must never change.
const MARK: &str = "// This file belongs to oncue.";
const NOTICE: &str = "`oncue init` rewrites it, and `oncue uninstall` removes it.";
const DECLARATION: &str = "\nconst ONCUE = ";
const SHARED_CODE: &str = include_str!("../../../assets/plugins/hook.js");

pub struct Plugin {
    /// The path of the plugin in the agent's folder.
    pub file: &'static str,
    pub code: &'static str,
    /// The plugin gives up on a hook after this long.
    pub timeout_ms: u64,
    /// Whether the agent installs an npm package in each of its folders before it loads a plugin.
    pub waits_for_npm: bool,
}

/// The value that a plugin knows as `ONCUE`. `assets/plugins/types.d.ts` describes it too.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PluginSettings {
    program: String,
    variables: BTreeMap<String, String>,
    /// The program's arguments at each event.
    hooks: BTreeMap<String, Vec<String>>,
    timeout_ms: u64,
    /// The path of the rule, for an agent that does not find that by itself.
    rule: String,
}

impl Plugin {
    /// Returns the new text of the plugin's file. A file of the user's own is an error.
    pub(super) fn install(
        &self,
        text: &str,
        agent: Agent,
        launch: &Launch,
        rule: &Path,
    ) -> Result<String> {
        ensure!(
            text.is_empty() || is_ours(text),
            "it is not a plugin that oncue wrote: give it another name"
        );

        let mut hooks = BTreeMap::new();
        for event in agent.0.events {
            let mut arguments = launch::hook_arguments(event.mode);
            arguments.extend(["--agent", agent.name()].map(str::to_owned));
            hooks.insert(event.name.to_owned(), arguments);
        }

        let variables = launch.variables.iter();
        let settings = PluginSettings {
            program: launch.binary.clone(),
            variables: variables
                .map(|variable| (variable.name.to_owned(), variable.value.clone()))
                .collect(),
            hooks,
            timeout_ms: self.timeout_ms,
            rule: launch::as_text(rule)?,
        };
        let settings = serde_json::to_string_pretty(&settings)?;
        Ok(format!(
            "{MARK} {NOTICE}{DECLARATION}{settings}{}",
            self.body()
        ))
    }

    /// Returns whether the file has the code that this version of oncue installs.
    pub(super) fn is_current(&self, text: &str) -> bool {
        text.ends_with(&self.body())
    }

    fn body(&self) -> String {
        format!(";\n\n{SHARED_CODE}\n{}", self.code)
    }
}

/// Returns what is left of a plugin's file. That is all of it if it is the user's own.
pub(super) fn uninstall(text: &str) -> String {
    if is_ours(text) {
        String::new()
    } else {
        text.to_owned()
    }
}

/// Returns the plugin's hooks, each as the shell command that does the same.
pub(super) fn installed(text: &str) -> Result<Vec<InstalledHook>> {
    let Some(settings) = settings_in(text)? else {
        return Ok(Vec::new());
    };

    let mut hooks = Vec::new();
    for (event, arguments) in settings.hooks {
        let variables = settings.variables.iter();
        let variables = variables.map(|(name, value)| (name.as_str(), value.as_str()));
        let command = launch::shell_command(variables, &settings.program, &arguments);
        hooks.push(InstalledHook { event, command });
    }
    Ok(hooks)
}

/// Returns the program that the plugin runs.
pub(super) fn program(text: &str) -> Result<Option<String>> {
    Ok(settings_in(text)?.map(|settings| settings.program))
}

fn settings_in(text: &str) -> Result<Option<PluginSettings>> {
    if !is_ours(text) {
        return Ok(None);
    }
    let (_, rest) = text.split_once(DECLARATION).context("it is cut short")?;
    let mut reader = serde_json::Deserializer::from_str(rest);
    Ok(Some(PluginSettings::deserialize(&mut reader)?))
}

fn is_ours(text: &str) -> bool {
    text.starts_with(MARK)
}
