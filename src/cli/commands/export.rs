//! `oncue export`

use std::path::PathBuf;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_notes::repository::{self, Registry};
use oncue_notes::store::export::{self, Replace};
use oncue_notes::store::{Listing, Store};
use oncue_operations::backup;

use crate::output;

#[derive(clap::Args)]
pub struct Export {
    /// Where to write them, instead of stdout
    file: Option<PathBuf>,
    /// Add your feedback, which holds parts of conversations, your settings and your imports
    #[arg(long)]
    all: bool,
    /// Replace an earlier export even if it has more than this one
    #[arg(long, requires = "file")]
    force: bool,
}

impl Export {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let store = Store::new(&environment.paths);
        let Listing {
            mut notes,
            mut errors,
        } = store.list()?;
        repository::label(&Registry::load(&environment.paths)?, &mut notes);
        let mut export = export::Export {
            notes,
            attachments: Vec::new(),
        };
        if self.all {
            let gathered = backup::gather(&environment.paths)?;
            export.attachments = gathered.attachments;
            errors.extend(gathered.errors);
        }

        let replace = if self.force {
            Replace::AnyExport
        } else {
            Replace::UnlessFuller
        };

        match self.file {
            Some(file) if file.as_os_str() != "-" => {
                export.write(&store, &file, replace)?;
                say!(
                    "Exported {} to {}",
                    counted(export.notes.len(), "note"),
                    file.display()
                );
            }
            _ => {
                for line in export.lines()? {
                    output::raw_line(&line)?;
                }
            }
        }
        output::fail_on(
            &errors,
            if self.all {
                "broken file"
            } else {
                "broken note"
            },
        )
    }
}
