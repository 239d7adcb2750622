//! Keeps keys, tokens and passwords out of notes, since a note goes to a model's provider whenever
//! it fires.

mod patterns;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use patterns::{Secret, find};

use crate::note::Note;

/// What becomes of a note that looks like it holds a secret.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SecretPolicy {
    #[default]
    Refuse,
    /// A person has given `--force`.
    Allow,
}

/// One text of a note, with the name of the field that holds it.
struct Field {
    name: String,
    text: String,
}

impl SecretPolicy {
    /// Refuses a secret in any field of the note, unless its `stored` version has that already.
    /// The error never quotes the secret.
    pub fn check(self, note: &Note, stored: Option<&Note>) -> Result<()> {
        if self == Self::Allow {
            return Ok(());
        }

        let stored_fields = stored.map(fields_of).unwrap_or_default();
        let known: Vec<Secret> = stored_fields
            .iter()
            .flat_map(|field| find(&field.text))
            .collect();

        for Field { name, text } in fields_of(note) {
            let is_new = |secret: &Secret| known.iter().all(|old| old.text != secret.text);
            if let Some(secret) = find(&text).into_iter().find(is_new) {
                bail!(
                    "the note looks like it holds {} (in `{name}`), and notes are sent to models: \
                     say where the secret is kept instead. Only the user may override this, \
                     with --force",
                    secret.kind
                );
            }
        }
        Ok(())
    }
}

/// Counts the lines before the text's first secret, if it has one.
pub fn lines_before(text: &str) -> Option<usize> {
    let start = find(text).iter().map(|secret| secret.start).min()?;
    Some(text[..start].matches('\n').count())
}

/// Returns the text with `[secret]` in the place of each secret.
pub fn redacted(text: &str) -> String {
    let mut secrets: Vec<&str> = find(text).iter().map(|secret| secret.text).collect();
    // One secret may be a part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

    let mut redacted = text.to_owned();
    for secret in secrets {
        redacted = redacted.replace(secret, "[secret]");
    }
    redacted
}

/// The fields come from the note's serde form, so that a new field is checked too.
fn fields_of(note: &Note) -> Vec<Field> {
    let mut fields = Vec::new();
    for (name, value) in json!(note).as_object().into_iter().flatten() {
        collect(name, value, &mut fields);
    }
    fields
}

/// Each text follows its name, which may be all that marks it as a password.
fn collect(name: &str, value: &Value, fields: &mut Vec<Field>) {
    match value {
        Value::String(text) => fields.push(Field {
            name: name.to_owned(),
            text: format!("{name}: {text}"),
        }),
        Value::Array(items) => {
            for item in items {
                collect(name, item, fields);
            }
        }
        Value::Object(inner) => {
            for (inner_name, item) in inner {
                collect(inner_name, item, fields);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
