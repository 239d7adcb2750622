//! A note as `list` and `show` print it.

use std::fmt;

use oncue_base::text::squeeze;
use serde_json::{Value, json};

use super::Note;

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(date) = self.date() {
            write!(out, "[{date}] ")?;
        }
        writeln!(out, "{}", self.content)?;
        writeln!(out, "  when: {}", squeeze(&self.firing_rule()))?;
        for cue in &self.cues {
            writeln!(out, "  cue: {cue}")?;
        }
        for cue in &self.taught_cues {
            writeln!(out, "  taught cue: {cue}")?;
        }
        if let Some(project) = &self.project {
            writeln!(out, "  project: {}", project.display())?;
        }

        let metadata = json!(self.metadata);
        for (name, value) in metadata.as_object().into_iter().flatten() {
            match name.as_str() {
                "anchor_hash" => {}
                "loaded" => writeln!(out, "  loaded by: {}", summary(value))?,
                _ => writeln!(out, "  {name}: {}", summary(value))?,
            }
        }
        write!(out, "  id: {}", self.id)
    }
}

/// Puts a value in a few words. An object's first field stands for it.
fn summary(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(summary).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields.values().next().map(summary).unwrap_or_default(),
        _ => value.to_string(),
    }
}
