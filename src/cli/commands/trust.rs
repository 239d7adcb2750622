//! `oncue trust`, `oncue mute` and `oncue unmute`

use std::io::IsTerminal;

use anyhow::{Context, Result};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_notes::project::Location;
use oncue_notes::team::{self, Shared};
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
        let here = Location::here()?;
        let waiting = self.waiting(paths, &here)?;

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

    /// Returns the waiting notes: those that were named, or else all.
    fn waiting(&self, paths: &Paths, here: &Location) -> Result<Vec<Shared>> {
        let (mut shared, errors) = team::shared(paths, here);
        output::warn_of(&errors);

        let mut named = Vec::new();
        for id in &self.ids {
            let one = team::named(&shared, id).with_context(|| {
                format!("this repository's .oncue has no note {id}, or several that start so")
            })?;
            named.push(one.path.clone());
        }
        shared.retain(|one| one.is_waiting() && (named.is_empty() || named.contains(&one.path)));
        Ok(shared)
    }
}

impl Mute {
    pub fn mute(self, environment: &Environment) -> Result<()> {
        let here = Location::here()?;
        let ids = upkeep::mute(&mut Writer::lock(&environment.paths)?, &here, &self.ids)?;
        for id in ids {
            say!("Muted {id}");
        }
        Ok(())
    }

    pub fn unmute(self, environment: &Environment) -> Result<()> {
        let here = Location::here()?;
        let ids = upkeep::unmute(&mut Writer::lock(&environment.paths)?, &here, &self.ids)?;
        for id in ids {
            say!("Unmuted {id}");
        }
        Ok(())
    }
}

fn print_json(waiting: &[Shared]) -> Result<()> {
    let record = |one: &Shared| json!({"file": one.path, "note": one.note, "before": one.accepted});
    output::json(&waiting.iter().map(record).collect::<Vec<_>>())
}

/// The notes are shown before the lock is taken, since a pager may hold up the output.
fn accept_all(paths: &Paths, here: &Location, waiting: &[Shared]) -> Result<()> {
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
    for result in accepted {
        match result {
            Ok(copy) => say!("Trusted {}", copy.id),
            Err(error) => errors.push(error),
        }
    }
    output::fail_with(errors)
}

fn ask_about_each(paths: &Paths, here: &Location, waiting: &[Shared]) -> Result<()> {
    for one in waiting {
        show(one)?;
        let answer = output::ask("Let your agent be given this? [y/N] ")?;
        if answer.is_some_and(|answer| answer.starts_with('y')) {
            let copy = one.accept(&mut Writer::lock(paths)?, here)?;
            say!("Trusted {}", copy.id);
        }
        say!("");
    }
    Ok(())
}

fn show_all(waiting: &[Shared]) -> Result<()> {
    for one in waiting {
        show(one)?;
    }
    say!(
        "A new note is off, and a changed one stays as you accepted it. Accept them with \
         `oncue trust ID` or `oncue trust --all`, or silence one with `oncue mute ID`."
    );
    Ok(())
}

fn show(one: &Shared) -> Result<()> {
    say!("{one}\n");
    Ok(())
}
