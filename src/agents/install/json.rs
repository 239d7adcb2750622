//! Our entries in an agent's JSON settings. All else keeps its order, spacing and comments.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde::de::IgnoredAny;

use super::{Launch, SERVER};

pub fn parse(text: &str, allows_comments: bool) -> Result<CstRootNode> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    if !allows_comments {
        serde_json::from_str::<IgnoredAny>(text)?;
    }
    let strict = ParseOptions {
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    Ok(CstRootNode::parse(text, &strict)?)
}

/// Changes the object under one top-level key, which is there only while it has something in it.
fn change(
    text: &str,
    allows_comments: bool,
    key: &str,
    change: impl FnOnce(&CstObject) -> Result<()>,
) -> Result<String> {
    let root = parse(text, allows_comments)?;
    let settings = root.object_value().context("it is not a JSON object")?;
    let section = settings
        .object_value_or_create(key)
        .with_context(|| format!("`{key}` is not an object"))?;
    let before = section.to_serde_value();
    change(&section)?;
    if section.to_serde_value() == before {
        return Ok(text.to_owned());
    }
    if section.properties().is_empty() {
        settings
            .get(key)
            .into_iter()
            .for_each(|property| property.remove());
    }
    Ok(root.to_string())
}

/// Leaves one handler for each wanted event and command, and none of the others that `is_replaced`.
pub fn set_hooks(
    text: &str,
    allows_comments: bool,
    wanted: &[(&str, String)],
    timeout: u64,
    is_replaced: &dyn Fn(&str) -> bool,
) -> Result<String> {
    change(text, allows_comments, "hooks", |hooks| {
        let mut missing = wanted.to_vec();
        for property in hooks.properties() {
            let (Some(event), Some(groups)) = (property.decoded_name(), property.array_value())
            else {
                continue;
            };
            let has_removed = remove_handlers(&groups, |command| {
                let place = missing
                    .iter()
                    .position(|wanted| wanted.0 == event && wanted.1 == command);
                place.map(|place| missing.remove(place)).is_none() && is_replaced(command)
            });
            if has_removed
                && groups.elements().is_empty()
                && missing.iter().all(|(wanted, _)| *wanted != event)
            {
                property.remove();
            }
        }
        for (event, command) in missing {
            let groups = hooks
                .array_value_or_create(event)
                .with_context(|| format!("`hooks.{event}` is not a list"))?;
            groups.append(
                json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
            );
        }
        Ok(())
    })
}

/// A group goes only with its last handler, so others' handlers beside ours stay.
fn remove_handlers(groups: &CstArray, mut is_unwanted: impl FnMut(&str) -> bool) -> bool {
    let mut has_removed = false;
    for group in groups.elements() {
        let Some(handlers) = group
            .as_object()
            .and_then(|group| group.array_value("hooks"))
        else {
            continue;
        };
        let mut unwanted = handlers.elements();
        unwanted.retain(|handler| {
            handler
                .to_serde_value()
                .is_some_and(|handler| handler["command"].as_str().is_some_and(&mut is_unwanted))
        });
        has_removed |= !unwanted.is_empty();
        if !unwanted.is_empty() && unwanted.len() == handlers.elements().len() {
            group.remove();
        } else {
            unwanted.into_iter().for_each(|handler| handler.remove());
        }
    }
    has_removed
}

/// Keeps whatever else the user has set for our server.
pub fn set_server(text: &str, allows_comments: bool, launch: Option<&Launch>) -> Result<String> {
    change(text, allows_comments, "mcpServers", |servers| {
        let Some(Launch { binary, variables }) = launch else {
            servers
                .get(SERVER)
                .into_iter()
                .for_each(|server| server.remove());
            return Ok(());
        };
        let server = servers
            .object_value_or_create(SERVER)
            .context("`mcpServers.oncue` is not an object")?;
        set(&server, "command", binary.as_str().into());
        set(&server, "args", json!(["mcp"]));
        variables.iter().for_each(|(name, path)| {
            set(
                &server.object_value_or_set("env"),
                name,
                path.as_str().into(),
            )
        });
        Ok(())
    })
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(property) => property.set_value(value),
        None => drop(object.append(key, value)),
    }
}
