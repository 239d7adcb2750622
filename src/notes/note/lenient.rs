//! Readers for a note's fields, which people write by hand.
//!
//! Each takes null for a field's default, and a number where text is wanted. Their errors do not
//! name the field, which `format::from_fields` adds.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Off, parse_priority, parse_time, split_list};

pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    text_of(Value::deserialize(input)?)
}

/// Takes an empty text for none.
pub fn optional_text<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: From<String>,
{
    let text = text(input)?;
    Ok((!text.is_empty()).then(|| text.into()))
}

pub fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    match Value::deserialize(input)? {
        Value::Null => Ok(false),
        Value::Bool(flag) => Ok(flag),
        Value::String(text) if text.eq_ignore_ascii_case("true") => Ok(true),
        Value::String(text) if text.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err(Error::custom("it must be true or false")),
    }
}

/// Takes a single text for a list of one, since its items may have commas.
pub fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Array(items) => items.into_iter().map(item_of).collect(),
        single => {
            let text = text_of::<D::Error>(single)?;
            Ok(if text.is_empty() {
                Vec::new()
            } else {
                vec![text]
            })
        }
    }
}

/// Splits a single text at its commas.
pub fn comma_list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Array(items) => items.into_iter().map(item_of).collect(),
        single => Ok(split_list(&text_of::<D::Error>(single)?)),
    }
}

pub fn records<'de, D, T>(input: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

pub fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<jiff::Timestamp>, D::Error> {
    parsed(input, parse_time)
}

pub fn priority<'de, D: Deserializer<'de>>(input: D) -> Result<i8, D::Error> {
    Ok(parsed(input, parse_priority)?.unwrap_or_default())
}

pub fn off<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Off>, D::Error> {
    parsed(input, |name| {
        Ok(serde_json::from_value(name.to_lowercase().into())?)
    })
}

fn parsed<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: impl Fn(&str) -> anyhow::Result<T>,
) -> Result<Option<T>, D::Error> {
    let text = text(input)?;
    if text.is_empty() {
        return Ok(None);
    }
    parse(&text).map(Some).map_err(Error::custom)
}

fn text_of<E: Error>(value: Value) -> Result<String, E> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(E::custom("it must be text")),
    }
}

/// Refuses a fraction, because YAML has already turned 3.10 into 3.1.
fn item_of<E: Error>(value: Value) -> Result<String, E> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) if number.is_i64() => Ok(number.to_string()),
        _ => Err(E::custom("it must list texts: quote each item")),
    }
}
