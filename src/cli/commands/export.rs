//! `oncue export`

use std::path::PathBuf;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_notes::store::Store;
use oncue_notes::store::export::{self, Replace};

use crate::output;

#[derive(clap::Args)]
pub struct Export {
    /// Where to write them, instead of stdout
    file: Option<PathBuf>,
    /// Replace an earlier export even if it has notes that this one lacks
    #[arg(long, requires = "file")]
    force: bool,
}

impl Export {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let store = Store::new(&environment.paths);
        let listing = store.list()?;
        let replace = if self.force {
            Replace::AnyExport
        } else {
            Replace::UnlessFuller
        };

        match self.file {
            Some(file) if file.as_os_str() != "-" => {
                export::write(&store, &listing.notes, &file, replace)?;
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
