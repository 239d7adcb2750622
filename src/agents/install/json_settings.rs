//! Reads and changes a JSON settings file. All else keeps its order, spacing and comments.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum JsonSyntax {
    Strict,
    WithComments,
}

impl JsonSyntax {
    pub fn read(self, text: &str) -> Result<Value> {
        Ok(self.parse(text)?.to_serde_value().unwrap_or_default())
    }

    /// Changes the object under one top-level key. The key is removed once its object is empty.
    pub fn change_section(
        self,
        text: &str,
        key: &str,
        change: impl FnOnce(&CstObject) -> Result<()>,
    ) -> Result<String> {
        let root = self.parse(text)?;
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
            remove(&settings, key);
        }
        Ok(root.to_string())
    }

    /// Gives the settings this top-level number while they have anything else, and removes it once
    /// they do not.
    pub fn keep_version(self, text: &str, key: &str, version: u64) -> Result<String> {
        let root = self.parse(text)?;
        let settings = root.object_value().context("it is not a JSON object")?;

        match (settings.get(key), settings.properties().len()) {
            (None, 1..) => drop(settings.insert(0, key, version.into())),
            (Some(property), 1) => property.remove(),
            _ => return Ok(text.to_owned()),
        }
        Ok(root.to_string())
    }

    fn parse(self, text: &str) -> Result<CstRootNode> {
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        if self == Self::Strict {
            serde_json::from_str::<IgnoredAny>(text)?;
        }

        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        Ok(CstRootNode::parse(text, &options)?)
    }
}

pub fn set(object: &CstObject, key: &str, value: CstInputValue) {
    if let Some(property) = object.get(key) {
        property.set_value(value);
    } else {
        object.append(key, value);
    }
}

pub fn remove(object: &CstObject, key: &str) {
    if let Some(property) = object.get(key) {
        property.remove();
    }
}
