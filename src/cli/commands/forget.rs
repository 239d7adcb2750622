//! `oncue forget`, and `oncue restore`, which undoes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::output;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_import::undo;
use oncue_notes::project::{Location, located};
use oncue_notes::store::{self, Store};
use oncue_notes::team;
use oncue_notes::writer::Writer;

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
        let paths = &environment.paths;
        self.source.map_or_else(
            || forget(paths, &self.ids),
            |source| take_back(paths, &source),
        )
    }
}

/// Nothing is forgotten unless every id is known.
pub fn forget(paths: &Paths, ids: &[String]) -> Result<()> {
    let mut writer = Writer::lock(paths)?;
    let store = Store::new(paths);
    let found: BTreeSet<_> = ids.iter().map(|id| store.find(id)).collect::<Result<_>>()?;
    let here = Location::here().unwrap_or_default();
    let notes: Vec<_> = found
        .iter()
        .filter_map(|path| store::read(path).ok())
        .collect();
    let ids = found
        .iter()
        .map(|path| team::forget(&mut writer, path, &here))
        .collect::<Result<Vec<_>>>()?;
    writer.finish();
    for id in ids {
        say!(
            "Forgot {id}; `oncue restore {}` brings it back",
            shlex::try_quote(&id)?
        );
    }
    for note in &notes {
        for old in note
            .metadata
            .replaces
            .iter()
            .filter(|old| store.existing(old).is_some())
        {
            output::complain(
                "warning",
                &format!("{old}, which {} replaced, is in force again", note.id),
            );
        }
        if let Some(file) = team::file_of(note, &here).filter(|file| !file.exists()) {
            say!(
                "Commit the removal of {} to forget it for the team; `oncue mute` silences a note for you alone",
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

impl Restore {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let store = Store::new(paths);
        let mut writer = Writer::lock(paths)?;
        // Nothing is restored unless every id is known.
        self.ids
            .iter()
            .try_for_each(|id| store.bin().find(id).map(drop))?;
        for id in &self.ids {
            let id = writer.restore(id)?;
            let (note, here) = (store.get(&id).ok(), Location::here().unwrap_or_default());
            if let Some(note) = note.filter(|note| {
                note.metadata.off.is_none()
                    && team::file_of(note, &here).is_some_and(|file| !file.exists())
            }) {
                team::share(&mut writer, &here, note, true)?;
            }
            say!("Restored {id}");
        }
        writer.finish();
        Ok(())
    }
}
