//! `oncue trust`, `oncue mute` and `oncue unmute`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_notes::project::Location;
use oncue_notes::team::{self, Change};
use oncue_notes::upkeep;
use oncue_notes::writer::Writer;
use serde_json::json;

use crate::output;

#[derive(clap::Args)]
pub struct Trust {
    /// Accept these, after showing them
    ids: Vec<String>,
    /// Accept all that are shown
    #[arg(long, visible_alias = "yes", short_alias = 'y', conflicts_with = "ids")]
    all: bool,
    /// Print the waiting notes as a JSON array, and accept none
    #[arg(long, conflicts_with_all = ["ids", "all"])]
    json: bool,
    /// First add a folder of a team's notes, which are to apply in every project
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Stop using such a folder, and forget its notes
    #[arg(long, value_name = "DIR", conflicts_with_all = ["ids", "all", "json", "folder"])]
    remove_folder: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Mute {
    /// The notes' ids, or their first four or more characters
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Trust {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        if let Some(folder) = &self.remove_folder {
            return remove_folder(paths, folder);
        }
        if let Some(folder) = &self.folder {
            ensure!(folder.is_dir(), "{} is not a folder", folder.display());
            team::add_folder(&Writer::lock(paths)?, team::folder_at(folder)?)?;
        }

        let here = Location::here(paths)?;
        let (waiting, errors) = team::changes(paths, &here, &self.ids)?;
        output::warn_of(&errors);

        if self.json {
            print_json(&waiting)
        } else if waiting.is_empty() {
            say!("No team note is waiting here.");
            Ok(())
        } else if self.all || !self.ids.is_empty() {
            accept_all(paths, &here, &waiting)
        } else if std::io::stdin().is_terminal() {
            ask_about_each(paths, &here, &waiting)
        } else {
            show_all(&waiting)
        }
    }
}

impl Mute {
    pub fn mute(self, environment: &Environment) -> Result<()> {
        let here = Location::here(&environment.paths)?;
        let ids = upkeep::mute(&mut Writer::lock(&environment.paths)?, &here, &self.ids)?;
        for id in ids {
            say!("Muted {id}");
        }
        Ok(())
    }

    pub fn unmute(self, environment: &Environment) -> Result<()> {
        let here = Location::here(&environment.paths)?;
        let ids = upkeep::unmute(&mut Writer::lock(&environment.paths)?, &here, &self.ids)?;
        for id in ids {
            say!("Unmuted {id}");
        }
        Ok(())
    }
}

fn remove_folder(paths: &Paths, folder: &Path) -> Result<()> {
    let forgotten = team::remove_folder(&mut Writer::lock(paths)?, folder)?;
    say!(
        "Forgot {} of {}",
        counted(forgotten, "note"),
        folder.display()
    );
    Ok(())
}

fn print_json(waiting: &[Change]) -> Result<()> {
    let record = |change: &Change| match change {
        Change::Shared(one) => json!({"file": one.path, "note": one.note, "before": one.accepted}),
        Change::Removed(one) => {
            json!({"file": one.path, "note": one.copy, "before": one.copy, "removed": true})
        }
    };
    output::json(&waiting.iter().map(record).collect::<Vec<_>>())
}

/// The notes are shown before the lock is taken, since a pager may hold up the output.
fn accept_all(paths: &Paths, here: &Location, waiting: &[Change]) -> Result<()> {
    for one in waiting {
        show(one)?;
    }

    let mut writer = Writer::lock(paths)?;
    let accepted: Vec<_> = waiting
        .iter()
        .map(|one| one.accept(&mut writer, here))
        .collect();
    drop(writer);

    let mut errors = Vec::new();
    for (one, result) in waiting.iter().zip(accepted) {
        match result {
            Ok(id) => print_accepted(one, &id)?,
            Err(error) => errors.push(error),
        }
    }
    output::fail_with(errors)
}

fn ask_about_each(paths: &Paths, here: &Location, waiting: &[Change]) -> Result<()> {
    for one in waiting {
        show(one)?;
        let answer = output::ask(match one {
            Change::Shared(_) => "Let your agent be given this? [y/N] ",
            Change::Removed(_) => "Forget it too? [y/N] ",
        })?;
        if answer.is_some_and(|answer| answer.starts_with('y')) {
            let id = one.accept(&mut Writer::lock(paths)?, here)?;
            print_accepted(one, &id)?;
        }
        say!("");
    }
    Ok(())
}

fn print_accepted(change: &Change, id: &str) -> Result<()> {
    match change {
        Change::Shared(_) => say!("Trusted {id}"),
        Change::Removed(_) => say!("Forgot {id}"),
    }
    Ok(())
}

fn show_all(waiting: &[Change]) -> Result<()> {
    for one in waiting {
        show(one)?;
    }
    say!(
        "A new note is off, and a changed one stays as you accepted it. Accept them with \
         `oncue trust ID` or `oncue trust --all`, or silence one with `oncue mute ID`."
    );
    Ok(())
}

fn show(one: &Change) -> Result<()> {
    say!("{one}\n");
    Ok(())
}
