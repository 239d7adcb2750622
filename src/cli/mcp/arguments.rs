//! Takes a tool's arguments as models send them, and refuses those that the tool would ignore.

use anyhow::{Context, Result, bail, ensure};
use oncue_base::text::excerpt;
use oncue_notes::note::split_list;
use serde_json::{Map, Value};

type Object = Map<String, Value>;

/// As plain text, these lists are split at their commas. Any other text is one item.
const COMMA_LISTS: [&str; 4] = ["paths", "keywords", "adds_in", "tools"];
/// An item of these lists may begin with a bracket and a quote, as `["']use client` does.
const PATTERN_LISTS: [&str; 2] = ["adds", "outputs"];
/// This tells a client how to order its calls, and is not meant for the tool.
const CLIENTS_ARGUMENT: &str = "wait_for_previous";
const QUOTED_CHARACTERS: usize = 60;

/// Returns the arguments with the types that the schema names. A null counts as left out.
pub fn conform(given: Object, schema: &Object) -> Result<Object> {
    let no_properties = Object::new();
    let known = schema
        .get("properties")
        .and_then(Value::as_object)
        .unwrap_or(&no_properties);

    let mut conformed = Object::new();
    for (name, value) in given {
        if value.is_null() || name == CLIENTS_ARGUMENT {
            continue;
        }
        let Some(property) = known.get(&name) else {
            let names: Vec<_> = known.keys().collect();
            let name = excerpt(&name, QUOTED_CHARACTERS, 0);
            bail!("there is no argument {name:?}, only {names:?}");
        };
        let value =
            conform_value(value, &name, property).with_context(|| format!("in `{name}`"))?;
        conformed.insert(name, value);
    }
    Ok(conformed)
}

fn conform_value(value: Value, name: &str, schema: &Value) -> Result<Value> {
    let wanted = schema["type"].as_str().unwrap_or_default();
    match (wanted, value) {
        ("array", value) => {
            let items = items_of(value, name)?
                .into_iter()
                .filter(|item| !item.is_null());
            items
                .map(|item| conform_value(item, name, &schema["items"]))
                .collect()
        }
        ("object", Value::Object(fields)) => {
            let schema = schema.as_object().context("the schema is not an object")?;
            Ok(conform(fields, schema)?.into())
        }
        ("object" | "boolean" | "integer", Value::String(text)) => {
            match serde_json::from_str(&text) {
                Ok(Value::String(_)) | Err(_) => bail!("the type must be {wanted}"),
                Ok(parsed) => conform_value(parsed, name, schema),
            }
        }
        // An id may have only digits.
        ("string", Value::Number(number)) => Ok(number.to_string().into()),
        // A note's file has a list for `replaces`, so a model may send one.
        ("string", Value::Array(mut items)) => {
            ensure!(items.len() <= 1, "give one text, and not a list of several");
            conform_value(items.pop().unwrap_or_else(|| "".into()), name, schema)
        }
        (_, value) => Ok(value),
    }
}

/// A list may come as its JSON text, or as its only item.
fn items_of(value: Value, name: &str) -> Result<Vec<Value>> {
    let text = match value {
        Value::Array(items) => return Ok(items),
        Value::String(text) => text,
        item => return Ok(vec![item]),
    };
    let text = text.trim();
    if text.is_empty() || text == "null" {
        return Ok(Vec::new());
    }
    if let Ok(items) = serde_json::from_str(text) {
        return Ok(items);
    }

    // A glob may begin with a bracket too, but no quote follows that.
    let after_bracket = text.strip_prefix('[').unwrap_or_default().trim_start();
    ensure!(
        PATTERN_LISTS.contains(&name) || !after_bracket.starts_with(['"', '\'', '{']),
        "the list is not valid JSON"
    );

    if COMMA_LISTS.contains(&name) {
        Ok(split_list(text).into_iter().map(Value::from).collect())
    } else {
        Ok(vec![text.into()])
    }
}
