//! Puts oncue into an agent's settings, and takes it out again.
//!
//! An installation has three parts: the hooks, the MCP server, and a rule in the agent's
//! instructions. Each part has a file here, and the agent's `Setup` says where each goes.

mod file_change;
mod hooks;
mod json_settings;
mod launch;
mod npm;
mod off_switch;
mod package;
mod plugin;
mod rule;
mod server;

use std::path::PathBuf;

use anyhow::{Result, ensure};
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
pub use package::{InstalledPackage, Obstacle, PackageFile, package_files};
pub(crate) use plugin::Plugin;
pub(crate) use server::{Server, ServerFile, ServerFormat};

const RULE: &str = include_str!("../../../assets/install/rule.md");

/// The files of one agent that oncue adds to, as they are found for this user.
pub struct AgentConfigFiles {
    pub agent: Agent,
    folder: PathBuf,
    pub hooks: PathBuf,
    /// The file that names the MCP server, if the agent gets one.
    pub servers: Option<PathBuf>,
    rule: PathBuf,
    /// The folders in which the agent runs npm before it loads a plugin.
    npm_folders: Vec<PathBuf>,
}

/// The part of an agent's description that says how oncue is installed in it.
pub(crate) struct Setup {
    pub hooks: Hooks,
    pub server: Server,
    /// The path of the instruction file that gets the rule, in the agent's folder.
    pub rule_file: &'static str,
    /// Whether cmr-memory installs itself in this agent, so that `init` may have to remove it.
    pub may_have_cmr: bool,
    pub advice: Advice,
}

/// How an agent is made to run oncue's hooks.
pub(crate) enum Hooks {
    /// The agent runs the shell commands that its settings list.
    Commands(HookSettings),
    /// The agent loads a plugin, which runs them.
    Plugin(Plugin),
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
        let mut files = Self::in_folder(agent, agent.folder().path()?);

        if let Server::InSettings(ServerFile::InHomeUnlessMoved(name), _) = files.setup().server
            && agent.folder().moved_path().is_none()
        {
            files.servers = Some(home_folder()?.join(name));
        }

        // The agent runs npm in this folder too, which its installer makes for the program.
        if !files.npm_folders.is_empty() {
            let beside = home_folder()?.join(agent.folder().name);
            files.npm_folders.extend(beside.is_dir().then_some(beside));
        }
        Ok(files)
    }

    fn in_folder(agent: Agent, folder: PathBuf) -> Self {
        let setup = &agent.0.setup;
        let hooks = folder.join(setup.hooks.file());
        let servers = match setup.server {
            Server::InSettings(
                ServerFile::InFolder(name) | ServerFile::InHomeUnlessMoved(name),
                _,
            ) => Some(folder.join(name)),
            Server::InPlugin => Some(hooks.clone()),
            Server::None => None,
        };
        let waits_for_npm = matches!(&setup.hooks, Hooks::Plugin(plugin) if plugin.waits_for_npm);

        Self {
            agent,
            hooks,
            servers,
            rule: folder.join(setup.rule_file),
            npm_folders: Vec::from_iter(waits_for_npm.then(|| folder.clone())),
            folder,
        }
    }

    /// Returns whether the agent has been run by this user, or is on the `PATH`.
    pub fn is_found(&self) -> bool {
        self.folder.is_dir() || which::which(self.agent.name()).is_ok()
    }

    /// Works out the changes that would reach the goal. Nothing is written yet.
    pub fn plan(&self, goal: Goal) -> Result<Vec<FileChange>> {
        let mut changes = vec![self.plan_hooks(goal)?];

        if let Server::InSettings(_, format) = self.setup().server
            && let Some(path) = &self.servers
        {
            let set_server = |text: &str| format.set(text, goal.launch());
            if *path == self.hooks {
                changes[0].change(set_server)?;
            } else {
                let mut servers = FileChange::open(path)?;
                servers.change(set_server)?;
                changes.push(servers);
            }
        }

        changes.push(self.plan_rule(goal)?);
        for folder in &self.npm_folders {
            changes.extend(match goal.launch() {
                Some(_) => npm::install(folder)?,
                None => npm::uninstall(folder)?,
            });
        }

        changes.retain(FileChange::is_needed);
        Ok(changes)
    }

    fn plan_hooks(&self, goal: Goal) -> Result<FileChange> {
        let mut hooks = FileChange::open(&self.hooks)?;
        match &self.setup().hooks {
            Hooks::Commands(settings) => {
                if self.removes_cmr(goal) {
                    hooks.change_with_backup(|text| settings.remove_cmr(text))?;
                }
                let wanted = goal
                    .launch()
                    .map(|launch| settings.wanted(self.agent, launch));
                hooks.change(|text| settings.set(text, &wanted.unwrap_or_default()))?;
            }
            Hooks::Plugin(plugin) => {
                hooks = hooks.removed_once_empty();
                hooks.change(|text| match goal.launch() {
                    Some(launch) => plugin.install(text, self.agent, launch, &self.rule),
                    None => Ok(plugin::uninstall(text)),
                })?;
            }
        }
        Ok(hooks)
    }

    fn plan_rule(&self, goal: Goal) -> Result<FileChange> {
        let mut rule = FileChange::open(&self.rule)?;
        if self.removes_cmr(goal) {
            rule.change_with_backup(|text| rule::remove_block(text, "cmr-memory"))?;
        }
        rule.change(|text| match goal.launch() {
            Some(_) => rule::set_block(text, "oncue", RULE),
            None => rule::remove_block(text, "oncue"),
        })?;
        Ok(rule)
    }

    fn removes_cmr(&self, goal: Goal) -> bool {
        matches!(goal, Goal::ReplaceCmr(_)) && self.setup().may_have_cmr
    }

    /// Returns oncue's hooks in the agent's settings, or in its plugin.
    pub fn installed_hooks(&self) -> Result<Vec<InstalledHook>> {
        FileChange::open(&self.hooks)?.read(|text| match &self.setup().hooks {
            Hooks::Commands(settings) => settings.installed(text),
            Hooks::Plugin(_) => plugin::installed(text),
        })
    }

    /// Fails if the agent's plugin is not the one that this version of oncue installs.
    pub fn check_plugin(&self) -> Result<()> {
        if let Hooks::Plugin(plugin) = &self.setup().hooks {
            ensure!(
                FileChange::open(&self.hooks)?.read(|text| Ok(plugin.is_current(text)))?,
                "{} has been changed, or is from another version of oncue",
                self.hooks.display()
            );
        }
        Ok(())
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
        let Hooks::Commands(hooks) = &self.setup().hooks else {
            return Ok(None);
        };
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
        let Some(servers) = &self.servers else {
            return Ok(None);
        };
        FileChange::open(servers)?.read(|text| match self.setup().server {
            Server::InSettings(_, format) => format.program(text),
            Server::InPlugin => plugin::program(text),
            Server::None => Ok(None),
        })
    }

    fn setup(&self) -> &'static Setup {
        &self.agent.0.setup
    }
}

impl<'a> Goal<'a> {
    /// Returns how oncue is to be started, unless it is to be removed.
    fn launch(self) -> Option<&'a Launch> {
        match self {
            Self::Install(launch) | Self::ReplaceCmr(launch) => Some(launch),
            Self::Uninstall => None,
        }
    }
}

impl Hooks {
    /// The path of the hooks' file in the agent's folder.
    fn file(&self) -> &'static str {
        match self {
            Self::Commands(settings) => settings.file,
            Self::Plugin(plugin) => plugin.file,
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
            let files = AgentConfigFiles::in_folder(agent, root.path().join("agent"));
            let launch = Launch::new("/opt/my tools/oncue".as_ref(), &paths).unwrap();
            let reach = |goal| {
                for change in files.plan(goal).unwrap() {
                    change.apply(&paths).unwrap();
                }
            };

            reach(Goal::Install(&launch));
            let installed = files.installed_hooks().unwrap();
            assert_eq!(installed.len(), agent.0.events.len());
            assert!(files.events_without_hook(&installed).is_empty());
            let server = files.servers.as_ref().map(|_| launch.binary.clone());
            assert_eq!(files.installed_server().unwrap(), server);
            assert!(files.plan(Goal::Install(&launch)).unwrap().is_empty());

            reach(Goal::Uninstall);
            assert!(!files.folder.exists());
        }
    }
}
