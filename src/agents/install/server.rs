//! oncue's entry in an agent's list of MCP servers.

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::CstObject;
use jsonc_parser::json;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::json_settings::{self, JsonSyntax};
use super::launch::{Launch, Variable};

const SERVER: &str = "oncue";
const JSON_SECTION: &str = "mcpServers";
const TOML_SECTION: &str = "mcp_servers";

/// How an agent learns of oncue's MCP server.
pub enum Server {
    InSettings(ServerFile, ServerFormat),
    /// oncue's plugin tells the agent.
    InPlugin,
    /// The agent gets no server, and runs oncue's commands instead.
    None,
}

/// Where an agent lists its MCP servers.
pub enum ServerFile {
    /// The file of this name is in the agent's folder.
    InFolder(&'static str),
    /// The file of this name is in the home folder, or in the agent's folder if that was moved.
    InHomeUnlessMoved(&'static str),
}

#[derive(Clone, Copy)]
pub enum ServerFormat {
    /// The servers are under `mcpServers`.
    Json(JsonSyntax),
    /// The servers are under `mcpServers`, and the model sees the tools only of those that have
    /// the `exposure` "direct".
    JsonExposed,
    /// The servers are under `mcp_servers`.
    Toml,
}

impl ServerFormat {
    /// Returns the settings with oncue's server, or without it if there is no launch. Whatever
    /// else the user has set for that server stays.
    pub(super) fn set(self, text: &str, launch: Option<&Launch>) -> Result<String> {
        match self {
            Self::Json(syntax) => {
                syntax.change_section(text, JSON_SECTION, |servers| set_json(servers, launch))
            }
            Self::JsonExposed => JsonSyntax::Strict.change_section(text, JSON_SECTION, |servers| {
                set_json(servers, launch)?;
                if let Some(server) = servers.object_value(SERVER)
                    && server.get("exposure").is_none()
                {
                    server.append("exposure", "direct".into());
                }
                Ok(())
            }),
            Self::Toml => set_toml(text, launch),
        }
    }

    /// Returns the program that the settings name for oncue's server.
    pub(super) fn program(self, text: &str) -> Result<Option<String>> {
        match self {
            Self::Json(syntax) => {
                let settings = syntax.read(text)?;
                let program = settings[JSON_SECTION][SERVER]["command"].as_str();
                Ok(program.map(str::to_owned))
            }
            Self::JsonExposed => Self::Json(JsonSyntax::Strict).program(text),
            Self::Toml => {
                let settings: DocumentMut = text.parse()?;
                let program = settings
                    .get(TOML_SECTION)
                    .and_then(|servers| servers.get(SERVER)?.get("command")?.as_str());
                Ok(program.map(str::to_owned))
            }
        }
    }
}

fn set_json(servers: &CstObject, launch: Option<&Launch>) -> Result<()> {
    let Some(launch) = launch else {
        json_settings::remove(servers, SERVER);
        return Ok(());
    };

    let server = servers
        .object_value_or_create(SERVER)
        .with_context(|| format!("`{JSON_SECTION}.{SERVER}` is not an object"))?;
    json_settings::set(&server, "command", launch.binary.as_str().into());
    json_settings::set(&server, "args", json!(["mcp"]));

    for Variable { name, value } in &launch.variables {
        let variables = server.object_value_or_set("env");
        json_settings::set(&variables, name, value.as_str().into());
    }
    if let Some(variables) = server.object_value("env") {
        for name in launch.unset_variables() {
            json_settings::remove(&variables, name);
        }
    }
    Ok(())
}

fn set_toml(text: &str, launch: Option<&Launch>) -> Result<String> {
    let mut settings: DocumentMut = text.parse()?;

    // An implicit table gets no header of its own.
    let mut new_section = Table::new();
    new_section.set_implicit(true);
    let servers = settings
        .entry(TOML_SECTION)
        .or_insert(Item::Table(new_section))
        .as_table_like_mut()
        .with_context(|| format!("`{TOML_SECTION}` is not a table"))?;

    let Some(launch) = launch else {
        return match servers.remove(SERVER) {
            Some(_) => Ok(settings.to_string()),
            None => Ok(text.to_owned()),
        };
    };

    let server = servers.entry(SERVER).or_insert(toml_edit::table());
    ensure!(
        server.is_table_like(),
        "`{TOML_SECTION}.{SERVER}` is not a table"
    );
    ensure!(
        server.get("env").is_none_or(Item::is_table_like),
        "`{TOML_SECTION}.{SERVER}.env` is not a table"
    );

    server["command"] = value(&launch.binary);
    server["args"] = value(Array::from_iter(["mcp"]));
    for variable in &launch.variables {
        server["env"][variable.name] = value(&variable.value);
    }
    let variables = server
        .as_table_like_mut()
        .and_then(|server| server.get_mut("env"));
    if let Some(variables) = variables.and_then(Item::as_table_like_mut) {
        for name in launch.unset_variables() {
            variables.remove(name);
        }
    }
    Ok(settings.to_string())
}
