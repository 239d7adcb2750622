//! `oncue export`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::output;
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::text::counted;
use oncue_notes::store::Store;
use oncue_notes::store::import::parse_jsonl;

#[derive(clap::Args)]
pub struct Export {
    /// Where to write them, instead of stdout
    file: Option<PathBuf>,
}

impl Export {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let listing = Store::new(paths).list()?;
        if let Some(file) = self.file.filter(|file| file.as_os_str() != "-") {
            let before = if file.is_file() {
                files::read_text(&file)?
            } else {
                String::new()
            };
            ensure!(
                parse_jsonl(&before, "").errors.is_empty(),
                "{} is there already, and is not an earlier export: give another file",
                file.display()
            );
            let lines = listing
                .notes
                .iter()
                .map(|note| Ok(serde_json::to_string(note)? + "\n"));
            files::replace(&file, lines.collect::<Result<String>>()?.as_bytes())?;
            say!(
                "Exported {} to {}",
                counted(listing.notes.len(), "note"),
                file.display()
            );
        } else {
            listing.notes.iter().try_for_each(output::json)?;
        }
        output::fail_on(&listing.errors, "broken note")
    }
}
