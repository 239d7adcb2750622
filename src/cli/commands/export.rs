//! `oncue export`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::text::counted;
use oncue_notes::note::Note;
use oncue_notes::store::Store;
use oncue_notes::store::import::parse_jsonl;

use crate::output;

#[derive(clap::Args)]
pub struct Export {
    /// Where to write them, instead of stdout
    file: Option<PathBuf>,
}

impl Export {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let listing = Store::new(&environment.paths).list()?;
        match self.file {
            Some(file) if file.as_os_str() != "-" => {
                write_file(&file, &listing.notes)?;
                say!(
                    "Exported {} to {}",
                    counted(listing.notes.len(), "note"),
                    file.display()
                );
            }
            _ => {
                for note in &listing.notes {
                    output::json(note)?;
                }
            }
        }
        output::fail_on(&listing.errors, "broken note")
    }
}

fn write_file(file: &Path, notes: &[Note]) -> Result<()> {
    if file.is_file() {
        ensure!(
            parse_jsonl(&files::read_text(file)?, "").errors.is_empty(),
            "{} is there already, and is not an earlier export: give another file",
            file.display()
        );
    }

    let mut text = String::new();
    for note in notes {
        text += &serde_json::to_string(note)?;
        text.push('\n');
    }
    files::replace(file, text.as_bytes())
}
