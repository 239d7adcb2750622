//! `oncue write`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output;
use crate::hook::LONGEST_HINT;
use crate::note::{Note, check_id};
use crate::paths::Paths;
use crate::project::Place;
use crate::route::is_too_broad;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Write {
    /// What the agent should know
    #[arg(allow_hyphen_values = true, required_unless_present = "project")]
    text: Option<String>,
    /// When it should be told, in plain English: "about to commit"
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    when: String,
    /// A name for the note, instead of a generated one
    #[arg(long)]
    id: Option<String>,
    /// Apply only in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1, )]
    project: Option<Option<String>>,
}

impl Write {
    pub fn run(self, paths: &Paths) -> Result<()> {
        self.id.as_deref().map(check_id).transpose()?;
        // In `write --project TEXT`, what looks like the flag's value is the note.
        let (content, folder) = match (self.text, self.project) {
            (Some(text), folder) => (text, folder),
            (None, text) => (text.flatten().unwrap_or_default(), Some(None)),
        };
        let project = folder.map(|folder| project_of(Path::new(folder.as_deref().unwrap_or(".")))).transpose()?;
        let note = Note { id: self.id.unwrap_or_default(), content, when: self.when, project, ..Note::default() };
        let (note, is_new) = Store::new(paths).add(note)?;
        say!("{} {}", if is_new { "Saved" } else { "Already saved as" }, note.id);
        warn_if_unfit(&note);
        Ok(())
    }
}

pub fn project_of(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().with_context(|| format!("cannot find the project {}", folder.display()))?;
    ensure!(folder.is_dir(), "the project {} is not a folder", folder.display());
    ensure!(folder.to_str().is_some(), "the project's path {} is not UTF-8", folder.display());
    Ok(Place::of(&folder).project)
}

pub fn warn_if_unfit(note: &Note) {
    let letters = || note.when.chars().filter(|letter| letter.is_alphabetic());
    let is_latin = |letter: &char| *letter <= '\u{24f}';
    if 2 * letters().filter(is_latin).count() < letters().count() {
        output::complain(
            "warning",
            "the models read English, and will judge a condition in this script badly or not at all",
        );
    }
    if is_too_broad(&note.when) {
        output::complain(
            "warning",
            "this condition is so broad that it would hold nearly always: name a topic, action or file, \
             or put the rule in your agent's standing instructions",
        );
    }
    if note.content.encode_utf16().count() > LONGEST_HINT {
        output::complain(
            "warning",
            &format!("a hint holds {LONGEST_HINT} characters, so the agent will only be pointed to this note"),
        );
    }
}
