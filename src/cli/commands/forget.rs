//! `oncue forget`, and `oncue restore`, which undoes it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_import::undo;
use oncue_notes::project::{Location, located};
use oncue_notes::store::Store;
use oncue_notes::upkeep::{self, Forgotten};
use oncue_notes::writer::Writer;

use crate::output;

#[derive(clap::Args)]
pub struct Forget {
    /// The notes' ids, or their first four or more characters
    #[arg(required_unless_present = "source")]
    ids: Vec<String>,
    /// Take back the import of this file or folder
    #[arg(long, value_name = "PATH", conflicts_with = "ids")]
    source: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Restore {
    /// Ids from `oncue list --forgotten`
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Forget {
    pub fn run(self, environment: &Environment) -> Result<()> {
        match self.source {
            Some(source) => take_back(&environment.paths, &source),
            None => forget_ids(&environment.paths, &self.ids),
        }
    }
}

impl Restore {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let here = Location::here(paths).unwrap_or_default();

        // Nothing is restored unless every id is known.
        let forgotten = Store::new(paths).bin();
        for id in &self.ids {
            forgotten.find(id)?;
        }

        for id in &self.ids {
            let id = upkeep::restore(&mut Writer::lock(paths)?, &here, id)?;
            say!("Restored {id}");
        }
        Ok(())
    }
}

pub fn forget_ids(paths: &Paths, ids: &[String]) -> Result<()> {
    let here = Location::here(paths).unwrap_or_default();
    let forgotten = upkeep::forget(&mut Writer::lock(paths)?, &here, ids)?;

    for Forgotten {
        id,
        uncorrected,
        team_file,
    } in forgotten
    {
        let quoted = shlex::try_quote(&id)?;
        say!("Forgot {id}; `oncue restore {quoted}` brings it back");
        for old in uncorrected {
            output::complain(
                "warning",
                &format!("{old}, which {id} replaced, is in force again"),
            );
        }
        if let Some(file) = team_file {
            say!(
                "Commit the removal of {} to forget it for the team; \
                 `oncue mute` silences a note for you alone",
                file.display()
            );
        }
    }
    Ok(())
}

fn take_back(paths: &Paths, source: &Path) -> Result<()> {
    let source = located(source)?;
    let taken_back = undo::take_back(&mut Writer::lock(paths)?, &source)?;
    output::warn_of(&taken_back.broken_records);
    ensure!(
        taken_back.sources > 0,
        "nothing was imported from {}",
        source.display()
    );

    say!(
        "Forgot {} from {}; they are in `oncue list --forgotten`",
        counted(taken_back.forgotten_notes, "note"),
        source.display()
    );
    Ok(())
}
