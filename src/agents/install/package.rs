//! oncue as a package that an agent installs with its own command, such as a plugin.
//!
//! A package's files are made from what `init` writes, so that the two cannot drift apart. They
//! run the `oncue` that is on the `PATH`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    AgentConfigFiles, FileChange, HookSettings, Hooks, InstalledHook, Launch, RULE, ServerFormat,
};
use crate::Agent;

/// The folder that has a package for each agent, in a checkout and in a bundle.
const FOLDER: &str = "packaging";
const HOOKS_FILE: &str = "hooks/hooks.json";
const DESCRIPTION: &str = "Saved notes that reach the agent when they apply. It all works offline.";
const SKILL_FRONTMATTER: &str = "\
---
name: saving-notes
description: How to save a note with oncue. Use it when the user corrects you or states a lasting \
preference, or when you find out something that took effort and will matter again.
---

";

/// The kinds of package, each of which is one agent's.
#[derive(Clone, Copy)]
pub enum Package {
    ClaudePlugin,
    GeminiExtension,
}

pub struct PackageFile {
    /// The path from the top of a checkout or of a bundle's folder.
    pub path: PathBuf,
    pub text: String,
}

/// A package that the user has installed in an agent.
pub struct InstalledPackage {
    /// The agent's word for it, such as "plugin".
    pub kind: &'static str,
    pub hooks_file: PathBuf,
    /// The agent's command that removes it.
    pub removal: &'static str,
    /// What keeps the agent from loading it, if anything does.
    pub obstacle: Option<Obstacle>,
}

pub struct Obstacle {
    pub cause: String,
    pub remedy: &'static str,
}

/// Returns the files of every package.
pub fn package_files() -> Result<Vec<PackageFile>> {
    let mut files = Vec::new();
    for agent in Agent::ALL {
        if let Some(settings) = agent.hook_settings()
            && let Some(package) = settings.package
        {
            files.extend(package.files(agent, settings)?);
        }
    }
    Ok(files)
}

impl AgentConfigFiles {
    /// Returns oncue's package, if the user has installed it in this agent.
    pub fn installed_package(&self) -> Option<InstalledPackage> {
        match self.agent.hook_settings()?.package? {
            Package::ClaudePlugin => enabled_plugin(&self.folder),
            Package::GeminiExtension => installed_extension(&self.folder),
        }
    }

    pub fn hooks_of_package(&self, package: &InstalledPackage) -> Result<Vec<InstalledHook>> {
        let Some(settings) = self.agent.hook_settings() else {
            return Ok(Vec::new());
        };
        FileChange::open(&package.hooks_file)?.read(|text| settings.installed(text))
    }
}

impl Agent {
    fn hook_settings(self) -> Option<&'static HookSettings> {
        match &self.0.setup.hooks {
            Hooks::Commands(settings) => Some(settings),
            Hooks::Plugin(_) => None,
        }
    }
}

impl Package {
    fn files(self, agent: Agent, settings: &HookSettings) -> Result<Vec<PackageFile>> {
        let launch = Launch::from_path();
        let hooks = settings.set("", &settings.wanted(agent, &launch))?;
        let hooks = settings.syntax.read(&hooks)?;
        let server = ServerFormat::Json(settings.syntax).set("", Some(&launch))?;

        let mut manifest = json!({
            "name": "oncue",
            "version": env!("CARGO_PKG_VERSION"),
            "description": DESCRIPTION,
            "mcpServers": settings.syntax.read(&server)?["mcpServers"],
        });
        let folder = Path::new(FOLDER).join(agent.name());
        let mut files = vec![PackageFile::json(folder.join(HOOKS_FILE), &hooks)];

        match self {
            Self::ClaudePlugin => {
                manifest["author"] = json!({ "name": "oncue" });
                manifest["license"] = env!("CARGO_PKG_LICENSE").into();
                files.extend([
                    PackageFile::json(folder.join(".claude-plugin/plugin.json"), &manifest),
                    // A plugin has no instruction file, so its rule is a skill.
                    PackageFile {
                        path: folder.join("skills/saving-notes/SKILL.md"),
                        text: format!("{SKILL_FRONTMATTER}{RULE}"),
                    },
                    marketplace(&folder),
                ]);
            }
            Self::GeminiExtension => {
                manifest["contextFileName"] = "rule.md".into();
                files.extend([
                    PackageFile::json(folder.join("gemini-extension.json"), &manifest),
                    PackageFile {
                        path: folder.join("rule.md"),
                        text: RULE.to_owned(),
                    },
                ]);
            }
        }
        Ok(files)
    }
}

impl PackageFile {
    fn json(path: PathBuf, value: &Value) -> Self {
        let text = format!("{value:#}\n");
        Self { path, text }
    }
}

fn marketplace(plugin: &Path) -> PackageFile {
    let source = format!("./{}", plugin.display());
    let list = json!({
        "name": "oncue",
        "description": DESCRIPTION,
        "owner": { "name": "oncue" },
        "plugins": [{ "name": "oncue", "source": source, "description": DESCRIPTION }],
    });
    PackageFile::json(".claude-plugin/marketplace.json".into(), &list)
}

/// Returns the plugin, if the user has enabled it for every project, from any marketplace.
fn enabled_plugin(agents_folder: &Path) -> Option<InstalledPackage> {
    let settings = read_json(&agents_folder.join("settings.json"))?;
    let mut switches = settings["enabledPlugins"].as_object()?.iter();
    let (name, _) = switches.find(|(name, is_on)| name.starts_with("oncue@") && **is_on == true)?;

    let installed = read_json(&agents_folder.join("plugins/installed_plugins.json"))?;
    let folder = Path::new(installed["plugins"][name][0]["installPath"].as_str()?);
    Some(InstalledPackage {
        kind: "plugin",
        hooks_file: folder.join(HOOKS_FILE),
        removal: "claude plugin uninstall oncue",
        obstacle: missing_marketplace(agents_folder, name),
    })
}

/// Claude Code copies a plugin, and yet loads it only while its marketplace is there.
fn missing_marketplace(agents_folder: &Path, plugin: &str) -> Option<Obstacle> {
    let (_, marketplace) = plugin.split_once('@')?;
    let known = read_json(&agents_folder.join("plugins/known_marketplaces.json"))?;
    let folder = known[marketplace]["installLocation"].as_str()?;

    (!Path::new(folder).exists()).then(|| Obstacle {
        cause: format!("its marketplace, {folder}, is gone"),
        remedy: "put that folder back, or uninstall the plugin and run `oncue init`",
    })
}

/// An extension that is only linked stays where it was.
fn installed_extension(agents_folder: &Path) -> Option<InstalledPackage> {
    let mut folder = agents_folder.join("extensions/oncue");
    let origin = read_json(&folder.join(".gemini-extension-install.json")).unwrap_or_default();
    if origin["type"] == "link" {
        folder = origin["source"].as_str()?.into();
    }

    folder.is_dir().then(|| InstalledPackage {
        kind: "extension",
        hooks_file: folder.join(HOOKS_FILE),
        removal: "gemini extensions uninstall oncue",
        obstacle: disabled_extension(agents_folder),
    })
}

/// The last rule that covers the current folder decides, and one that begins with `!` disables.
fn disabled_extension(agents_folder: &Path) -> Option<Obstacle> {
    let switches = read_json(&agents_folder.join("extensions/extension-enablement.json"))?;
    let here = std::env::current_dir().ok()?;

    let rules = switches["oncue"]["overrides"].as_array()?.iter();
    let rule = rules.filter_map(Value::as_str).rfind(|rule| {
        let folder = rule.trim_start_matches('!');
        match folder.strip_suffix('*') {
            Some(top) => here.starts_with(top),
            None => here == Path::new(folder),
        }
    })?;

    rule.starts_with('!').then(|| Obstacle {
        cause: "it is disabled in this folder".to_owned(),
        remedy: "run `gemini extensions enable oncue`",
    })
}

fn read_json(path: &Path) -> Option<Value> {
    crate::json::parse(&std::fs::read(path).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_checkout_has_the_packages_as_they_are_made_now() {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        for PackageFile { path, text } in package_files().unwrap() {
            let file = checkout.join(&path);
            if std::env::var_os("ONCUE_RENEW_PACKAGES").is_some() {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(&file, &text).unwrap();
            }

            let found = fs::read_to_string(file).unwrap_or_default();
            let remedy = "run this test with ONCUE_RENEW_PACKAGES=1";
            assert_eq!(found, text, "{} is outdated: {remedy}", path.display());
        }
    }
}
