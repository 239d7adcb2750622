//! The moments at which a user said that a note was wrong, or was missed: a file each.
//! They are kept as text, so that they outlast any model.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::moment::Moment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_base::version;

#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    format: u64,
    pub note: String,
    /// Whether the note should have been given.
    pub holds: bool,
    pub moment: Moment,
    pub created: Timestamp,
}

impl Example {
    pub fn new(note: &str, holds: bool, moment: Moment) -> Self {
        Self {
            format: version::FORMAT,
            note: note.to_owned(),
            holds,
            moment,
            created: Timestamp::now(),
        }
    }

    /// A second verdict on the same note and moment takes the first one's place.
    pub fn id(&self) -> String {
        format!(
            "{:08x}",
            fingerprint(&[&self.note, &serde_json::json!(self.moment).to_string()]) >> 32
        )
    }

    fn path(&self, paths: &Paths) -> PathBuf {
        paths.feedback().join(format!("{}.json", self.id()))
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        version::spare_newer(version::read_json::<Self>(&self.path(paths)))?;
        files::replace(&self.path(paths), &serde_json::to_vec_pretty(self)?)
    }
}

/// Oldest first and each with its file, and an error for each file that cannot be read.
pub fn examples(paths: &Paths) -> (Vec<(PathBuf, Example)>, Vec<anyhow::Error>) {
    let (mut examples, mut errors) = (Vec::new(), Vec::new());
    for path in fs::read_dir(paths.feedback())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if path.extension().is_some_and(|ending| ending == "json") {
            match version::read_json::<Example>(&path)
                .with_context(|| format!("broken example {}", path.display()))
            {
                Ok(example) => examples.push((path, example)),
                Err(error) => errors.push(error),
            }
        }
    }
    examples.sort_by_key(|(_, example)| example.created);
    (examples, errors)
}
