//! Feedback: the moments at which a user said that a note was wrong, or was missed.
//!
//! Each example is a file. It keeps the moment as text, so that it outlasts any model.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_base::{files, version};
use serde::{Deserialize, Serialize};

use crate::moment::Moment;

#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    format: u64,
    /// The note's id.
    pub note: String,
    /// Whether the note should have been given.
    pub holds: bool,
    pub moment: Moment,
    /// The taught cue that the note got with this example.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cue: Option<String>,
    pub created: Timestamp,
}

/// The examples in a home.
#[derive(Default)]
pub struct Feedback {
    /// Oldest first.
    pub examples: Vec<Example>,
    /// An error for each file that cannot be read.
    pub errors: Vec<anyhow::Error>,
}

impl Example {
    pub fn new(note: &str, holds: bool, moment: Moment) -> Self {
        Self {
            format: version::FORMAT,
            note: note.to_owned(),
            holds,
            moment,
            cue: None,
            created: Timestamp::now(),
        }
    }

    /// The id depends on the note and the moment, so a second verdict on both replaces the first.
    pub fn id(&self) -> String {
        let moment = serde_json::json!(self.moment).to_string();
        format!("{:08x}", fingerprint(&[&self.note, &moment]) >> 32)
    }

    /// The texts that the example keeps beyond its moment's `Display` form, such as the later
    /// windows of a long prompt.
    pub fn further_texts(&self) -> Vec<&str> {
        let displayed = self.moment.to_string();
        let texts = self.moment.parts().into_iter().map(|(_, text)| text);
        texts.filter(|text| !displayed.contains(text)).collect()
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        let path = paths.feedback().join(format!("{}.json", self.id()));
        version::spare_newer(read(&path))?;
        files::replace(&path, &serde_json::to_vec_pretty(self)?)
    }
}

impl Feedback {
    pub fn load(paths: &Paths) -> Self {
        let mut feedback = Self::default();
        for path in example_files(paths) {
            match read(&path) {
                Ok(example) => feedback.examples.push(example),
                Err(error) => feedback.errors.push(error),
            }
        }
        feedback.examples.sort_by_key(|example| example.created);
        feedback
    }
}

/// Removes the latest of the examples that are meant, and returns it.
pub fn remove_latest(paths: &Paths, is_meant: impl Fn(&Example) -> bool) -> Result<Example> {
    let (path, example) = example_files(paths)
        .filter_map(|path| read(&path).ok().map(|example| (path, example)))
        .filter(|(_, example)| is_meant(example))
        .max_by_key(|(_, example)| example.created)
        .context("there is no such example: `oncue feedback` lists them")?;
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    Ok(example)
}

fn example_files(paths: &Paths) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(paths.feedback())
        .into_iter()
        .flatten()
        .flatten();
    entries.map(|entry| entry.path()).filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    })
}

fn read(path: &Path) -> Result<Example> {
    version::read_json(path).with_context(|| format!("broken example {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example_of(prompt: &str) -> Example {
        Example::new("a", true, Moment::of_prompt(prompt, "shop").unwrap())
    }

    #[test]
    fn the_middle_of_a_long_prompt_is_among_the_further_texts() {
        let log = "the pool is waiting\n".repeat(50);
        let example = example_of(&format!("{log}CANARY\n{log}"));
        assert!(!example.moment.to_string().contains("CANARY"));
        assert!(example.further_texts().concat().contains("CANARY"));
    }

    #[test]
    fn a_short_prompt_has_no_further_text() {
        assert!(example_of("commit it").further_texts().is_empty());
    }
}
