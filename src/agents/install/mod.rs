//! Puts oncue into an agent's settings, and takes it out again.
//!
//! An installation has three parts: the hooks, the MCP server, and a rule in the agent's
//! instructions. Each part has a file here, and the agent's `Setup` says where each goes.

mod file_change;
mod hooks;
mod json_settings;
mod launch;
mod off_switch;
mod package;
mod rule;
mod server;

use std::path::PathBuf;

use anyhow::Result;
use oncue_notes::project::Location;

use crate::Agent;
use crate::folder::home_folder;
pub use file_change::FileChange;
pub use hooks::InstalledHook;
pub(crate) use hooks::{HookLayout, HookSettings, TimeUnit};
pub(crate) use json_settings::JsonSyntax;
pub use launch::Launch;
pub(crate) use off_switch::{OffSwitch, SwitchFile};
pub(crate) use package::Package;
pub use package::{InstalledPackage, PackageFile, package_files};
pub(crate) use server::{ServerFile, ServerFormat};

const RULE: &str = include_str!("../../../assets/install/rule.md");

/// The files of one agent that oncue adds to, as they are found for this user.
pub struct AgentConfigFiles {
    pub agent: Agent,
    folder: PathBuf,
    pub hooks: PathBuf,
    pub servers: PathBuf,
    rule: PathBuf,
}

/// The part of an agent's description that says how oncue is installed in it.
pub(crate) struct Setup {
    pub hooks: Hooks,
    pub server_file: ServerFile,
    pub server_format: ServerFormat,
    /// The name of the user's instruction file in the agent's folder.
    pub rule_file: &'static str,
    /// Whether cmr-memory installs itself in this agent, so that `init` may have to remove it.
    pub may_have_cmr: bool,
    pub advice: Advice,
}

/// How an agent is made to run oncue's hooks.
pub(crate) enum Hooks {
    /// The agent runs the shell commands that its settings list.
    Commands(HookSettings),
}

/// What a user has to do before an agent runs its hooks.
pub struct Advice {
    /// `init` says this once it has changed the agent's settings.
    pub after_init: Option<&'static str>,
    /// `doctor` gives this remedy if no hook has run yet.
    pub if_never_seen: &'static str,
}

/// The state that an agent's settings are to be brought to.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Install(&'a Launch),
    /// oncue is installed, and cmr-memory's hooks and rule are removed.
    ReplaceCmr(&'a Launch),
    Uninstall,
}

impl AgentConfigFiles {
    pub fn of(agent: Agent) -> Result<Self> {
        let setup = &agent.0.setup;
        let folder = agent.folder().path()?;
        let servers = match setup.server_file {
            ServerFile::InFolder(name) => folder.join(name),
            ServerFile::InHomeUnlessMoved(name) => match agent.folder().moved_path() {
                Some(moved) => moved.join(name),
                None => home_folder()?.join(name),
            },
        };

        Ok(Self {
            agent,
            hooks: folder.join(setup.hooks.file()),
            servers,
            rule: folder.join(setup.rule_file),
            folder,
        })
    }

    /// Returns whether the agent has been run by this user, or is on the `PATH`.
    pub fn is_found(&self) -> bool {
        self.folder.is_dir() || which::which(self.agent.name()).is_ok()
    }

    /// Works out the changes that would reach the goal. Nothing is written yet.
    pub fn plan(&self, goal: Goal) -> Result<Vec<FileChange>> {
        let setup = self.setup();
        let launch = match goal {
            Goal::Install(launch) | Goal::ReplaceCmr(launch) => Some(launch),
            Goal::Uninstall => None,
        };
        let removes_cmr = matches!(goal, Goal::ReplaceCmr(_)) && setup.may_have_cmr;

        let mut hooks = FileChange::open(&self.hooks)?;
        let mut rule = FileChange::open(&self.rule)?;
        let Hooks::Commands(settings) = &setup.hooks;
        if removes_cmr {
            hooks.change_with_backup(|text| settings.remove_cmr(text))?;
            rule.change_with_backup(|text| rule::remove_block(text, "cmr-memory"))?;
        }

        let wanted = launch
            .map(|launch| self.wanted_hooks(launch))
            .unwrap_or_default();
        hooks.change(|text| settings.set(text, &wanted))?;
        rule.change(|text| match launch {
            Some(_) => rule::set_block(text, "oncue", RULE),
            None => rule::remove_block(text, "oncue"),
        })?;

        let set_server = |text: &str| setup.server_format.set(text, launch);
        let mut changes = if self.servers == self.hooks {
            hooks.change(set_server)?;
            vec![hooks, rule]
        } else {
            let mut servers = FileChange::open(&self.servers)?;
            servers.change(set_server)?;
            vec![hooks, servers, rule]
        };

        changes.retain(FileChange::is_needed);
        Ok(changes)
    }

    /// Returns oncue's hooks in the agent's settings.
    pub fn installed_hooks(&self) -> Result<Vec<InstalledHook>> {
        let Hooks::Commands(settings) = &self.setup().hooks;
        FileChange::open(&self.hooks)?.read(|text| settings.installed(text))
    }

    /// Returns the events that should have a hook, and have none among these.
    pub fn events_without_hook(&self, installed: &[InstalledHook]) -> Vec<&'static str> {
        let names = self.agent.0.events.iter().map(|event| event.name);
        names
            .filter(|name| installed.iter().all(|hook| hook.event != *name))
            .collect()
    }

    /// Says which setting keeps all hooks from running, if one is set for the present project.
    pub fn hooks_switched_off(&self) -> Result<Option<String>> {
        let Hooks::Commands(hooks) = &self.setup().hooks;
        let here = Location::of(&std::env::current_dir()?);
        for switch in hooks.off_switches {
            if let Some(path) = switch.find(&self.folder, here.top()) {
                let setting = format!("`{}` in {}", switch.key, path.display());
                return Ok(Some(format!("{setting} switches all hooks off")));
            }
        }
        Ok(None)
    }

    /// Returns the program of oncue's MCP server in the agent's settings.
    pub fn installed_server(&self) -> Result<Option<String>> {
        FileChange::open(&self.servers)?.read(|text| self.setup().server_format.program(text))
    }

    fn wanted_hooks(&self, launch: &Launch) -> Vec<InstalledHook> {
        let Hooks::Commands(settings) = &self.setup().hooks;
        settings.wanted(self.agent, launch)
    }

    fn setup(&self) -> &'static Setup {
        &self.agent.0.setup
    }
}

impl Hooks {
    /// The path of the hooks' file in the agent's folder.
    fn file(&self) -> &'static str {
        match self {
            Self::Commands(settings) => settings.file,
        }
    }
}

impl Advice {
    /// The advice for an agent that only needs to read its settings again.
    pub(crate) const RESTART: Self = Self {
        after_init: None,
        if_never_seen: "restart the agent, in a folder that it trusts",
    };
}

#[cfg(test)]
mod tests {
    use oncue_base::paths::Paths;

    use super::*;

    #[test]
    fn every_agent_can_be_installed_once_and_uninstalled_without_a_trace() {
        for agent in Agent::ALL {
            let root = tempfile::tempdir().unwrap();
            let paths = Paths {
                home: root.path().join("oncue"),
                models: root.path().join("models"),
            };
            let folder = root.path().join("agent");
            let files = AgentConfigFiles {
                agent,
                hooks: folder.join("hooks"),
                servers: folder.join("servers"),
                rule: folder.join("rule"),
                folder,
            };
            let launch = Launch::new("/opt/my tools/oncue".as_ref(), &paths).unwrap();
            let reach = |goal| {
                for change in files.plan(goal).unwrap() {
                    change.apply(&paths).unwrap();
                }
            };

            reach(Goal::Install(&launch));
            assert_eq!(
                files.installed_hooks().unwrap(),
                files.wanted_hooks(&launch)
            );
            assert_eq!(files.installed_server().unwrap().unwrap(), launch.binary);
            assert!(files.plan(Goal::Install(&launch)).unwrap().is_empty());

            reach(Goal::Uninstall);
            assert_eq!(files.folder.read_dir().unwrap().count(), 0);
        }
    }
}
