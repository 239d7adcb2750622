//! Puts oncue into each agent's settings, and takes it out again.

pub mod edit;
mod json;
mod rule;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, Item, Table, value};

use crate::Agent;
use edit::Edit;

const RULE: &str = include_str!("../../../assets/install/rule.md");
const SERVER: &str = "oncue";
const TIMEOUT_SECONDS: u64 = 10;
const CMR_PROGRAMS: [&str; 2] = ["cmr-memory", "claude-memory"];

/// Where one agent keeps what oncue adds to.
pub struct AgentConfigFiles {
    pub agent: Agent,
    folder: PathBuf,
    pub hooks: PathBuf,
    pub servers: PathBuf,
    rule: PathBuf,
}

/// How an agent is to start oncue.
pub struct Launch {
    binary: String,
    /// `ONCUE_HOME` and `ONCUE_MODELS` where they are set, since an agent may not pass them on.
    variables: Vec<(&'static str, String)>,
}

impl Launch {
    pub fn new(binary: &Path, paths: &oncue_base::paths::Paths) -> Result<Self> {
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{} is not UTF-8", path.display()))
        };
        let moved = [("ONCUE_HOME", &paths.home), ("ONCUE_MODELS", &paths.models)]
            .into_iter()
            .filter(|(name, _)| variable(name).is_some());
        Ok(Self {
            binary: text(binary)?,
            variables: moved
                .map(|(name, path)| Ok((name, text(path)?)))
                .collect::<Result<_>>()?,
        })
    }

    fn hook(&self, agent: Agent, submit: bool) -> String {
        // The quotes close after a dollar sign, because Gemini expands `$NAME` even inside them.
        let quote = |text: &str| match text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter))
        {
            true => text.to_owned(),
            false => format!("'{}'", text.replace('\'', r"'\''").replace('$', "$''")),
        };
        let variables: String = self
            .variables
            .iter()
            .map(|(name, path)| format!("{name}={} ", quote(path)))
            .collect();
        let ending = match agent {
            Agent::Claude => "",
            Agent::Codex => " --agent codex",
            // Gemini refuses the call if a hook exits 127, as one whose binary is gone would.
            Agent::Gemini => " --agent gemini || true",
        };
        format!(
            "{variables}{} hook --offline{}{ending}",
            quote(&self.binary),
            if submit { " --submit" } else { "" }
        )
    }
}

impl AgentConfigFiles {
    pub fn of(agent: Agent) -> Result<Self> {
        let home = || env::home_dir().context("cannot find the home folder: set HOME");
        let under = |moved: &str, usual: &str| {
            variable(moved).map_or_else(|| home().map(|home| home.join(usual)), Ok)
        };
        let (folder, [hooks, servers, rule]) = match agent {
            Agent::Claude => (
                under("CLAUDE_CONFIG_DIR", ".claude")?,
                ["settings.json", ".claude.json", "CLAUDE.md"],
            ),
            Agent::Codex => (
                under("CODEX_HOME", ".codex")?,
                ["hooks.json", "config.toml", "AGENTS.md"],
            ),
            Agent::Gemini => (
                under("GEMINI_CLI_HOME", "")?.join(".gemini"),
                ["settings.json", "settings.json", "GEMINI.md"],
            ),
        };
        let servers = if agent == Agent::Claude {
            under("CLAUDE_CONFIG_DIR", "")?
        } else {
            folder.clone()
        }
        .join(servers);
        Ok(Self {
            agent,
            hooks: folder.join(hooks),
            servers,
            rule: folder.join(rule),
            folder,
        })
    }

    /// Whether the agent has been run here, or is on the `PATH`.
    pub fn is_found(&self) -> bool {
        self.folder.is_dir() || on_path(self.agent.name()).is_some()
    }

    /// The events that get a hook.
    pub fn events(&self) -> &'static [&'static str] {
        const CLAUDE: [&str; 7] = [
            "SessionStart",
            "SubagentStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "PostToolBatch",
        ];
        match self.agent {
            Agent::Claude => &CLAUDE,
            Agent::Codex => &CLAUDE[..5],
            Agent::Gemini => &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool"],
        }
    }

    /// Gemini without a terminal puts a session start's text before the first prompt, and on resuming drops both.
    fn only_submits(&self, event: &str) -> bool {
        matches!(event, "PreToolUse" | "BeforeTool")
            || (self.agent == Agent::Gemini && event == "SessionStart")
    }

    /// What would add oncue, or with no `launch` remove it. Nothing is written yet.
    pub fn plan(&self, launch: Option<&Launch>, remove_cmr: bool) -> Result<Vec<Edit>> {
        let allows_comments = self.agent == Agent::Gemini;
        let timeout = if self.agent == Agent::Gemini {
            1000 * TIMEOUT_SECONDS
        } else {
            TIMEOUT_SECONDS
        };
        let commands = |launch: &Launch| {
            let command = |event: &str| launch.hook(self.agent, self.only_submits(event));
            self.events()
                .iter()
                .map(|&event| (event, command(event)))
                .collect::<Vec<_>>()
        };
        let is_replaced = |command: &str| is_ours(command) || (remove_cmr && is_cmrs(command));
        let mut edits = vec![Edit::open(&self.hooks)?];
        let wanted = launch.map(commands).unwrap_or_default();
        edits[0].change(|text| {
            json::set_hooks(text, allows_comments, &wanted, timeout, &is_replaced)
        })?;
        edits.extend(
            (self.servers != self.hooks)
                .then(|| Edit::open(&self.servers))
                .transpose()?,
        );
        edits
            .last_mut()
            .expect("there is one")
            .change(|text| match self.agent {
                Agent::Codex => set_toml_server(text, launch),
                _ => json::set_server(text, allows_comments, launch),
            })?;
        let mut rule = Edit::open(&self.rule)?;
        if remove_cmr {
            rule.change(|text| rule::set_block(text, "cmr-memory", None))?;
        }
        rule.change(|text| rule::set_block(text, "oncue", launch.map(|_| RULE)))?;
        edits.push(rule);
        edits.retain(Edit::is_change);
        Ok(edits)
    }

    /// Our hooks in the agent's settings: each event, with its command.
    pub fn installed_hooks(&self) -> Result<Vec<(String, String)>> {
        let settings = self.read_json(&self.hooks)?;
        let mut found = Vec::new();
        for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
            let handlers = groups
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|group| group["hooks"].as_array())
                .flatten();
            let commands = handlers
                .filter_map(|handler| handler["command"].as_str())
                .filter(|command| is_ours(command));
            found.extend(commands.map(|command| (event.clone(), command.to_owned())));
        }
        Ok(found)
    }

    /// The setting that keeps all hooks from running, if it is on.
    pub fn hooks_switched_off(&self) -> Result<Option<&'static str>> {
        let settings = self.read_json(&self.hooks)?;
        let switches = [
            (settings["disableAllHooks"] == true, "disableAllHooks"),
            (
                settings["hooksConfig"]["enabled"] == false,
                "hooksConfig.enabled",
            ),
        ];
        Ok(switches
            .into_iter()
            .find_map(|(is_off, name)| is_off.then_some(name)))
    }

    /// The program of our MCP server.
    pub fn installed_server(&self) -> Result<Option<String>> {
        if self.agent != Agent::Codex {
            return Ok(
                self.read_json(&self.servers)?["mcpServers"][SERVER]["command"]
                    .as_str()
                    .map(str::to_owned),
            );
        }
        let settings: DocumentMut = Edit::open(&self.servers)?.read(|text| Ok(text.parse()?))?;
        Ok(["mcp_servers", SERVER, "command"]
            .iter()
            .try_fold(settings.as_item(), |item, key| item.get(key))
            .and_then(Item::as_str)
            .map(str::to_owned))
    }

    fn read_json(&self, path: &Path) -> Result<serde_json::Value> {
        Edit::open(path)?.read(|text| {
            Ok(json::parse(text, self.agent == Agent::Gemini)?
                .to_serde_value()
                .unwrap_or_default())
        })
    }
}

/// Keeps whatever else the user has set for our server.
fn set_toml_server(text: &str, launch: Option<&Launch>) -> Result<String> {
    let mut settings: DocumentMut = text.parse()?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = settings
        .entry("mcp_servers")
        .or_insert(Item::Table(implicit));
    let servers = servers
        .as_table_like_mut()
        .context("`mcp_servers` is not a table")?;
    let Some(launch) = launch else {
        return Ok(if servers.remove(SERVER).is_some() {
            settings.to_string()
        } else {
            text.to_owned()
        });
    };
    let server = servers.entry(SERVER).or_insert(toml_edit::table());
    server
        .as_table_like()
        .context("`mcp_servers.oncue` is not a table")?;
    server["command"] = value(&launch.binary);
    server["args"] = value(toml_edit::Array::from_iter(["mcp"]));
    ensure!(
        server.get("env").is_none_or(Item::is_table_like),
        "`mcp_servers.oncue.env` is not a table"
    );
    for (name, folder) in &launch.variables {
        server["env"][name] = value(folder);
    }
    Ok(settings.to_string())
}

fn runs(command: &str, is_program: impl Fn(&str) -> bool, subcommands: &[&str]) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let is_call = |pair: &[String]| {
        is_program(pair[0].rsplit('/').next().unwrap_or_default())
            && subcommands.contains(&pair[1].as_str())
    };
    // Inside a script of the user's own, it is not ours to remove.
    words
        .windows(2)
        .find(|pair| !pair[0].contains('=') && pair[0] != "npx")
        .is_some_and(is_call)
}

fn is_ours(command: &str) -> bool {
    let own = env::current_exe().unwrap_or_default();
    runs(
        command,
        |name| name == "oncue" || own.ends_with(name),
        &["hook", "retrieve", "remind"],
    )
}

fn is_cmrs(command: &str) -> bool {
    runs(
        command,
        |name| CMR_PROGRAMS.contains(&name),
        &["retrieve", "remind"],
    )
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}
