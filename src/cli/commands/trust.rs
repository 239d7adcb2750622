//! `oncue trust`, `oncue mute` and `oncue unmute`

use std::io::IsTerminal;

use anyhow::{Context, Result};
use serde_json::json;

use crate::output;
use oncue_base::environment::Environment;
use oncue_notes::note::{Off, Team};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::team::{self, Shared};
use oncue_notes::writer::Writer;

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
        let (mut shared, errors) = team::shared(paths, &Location::here()?);
        output::warn_of(&errors);
        let file = |id: &String| {
            let one = team::named(&shared, id).with_context(|| {
                format!("this repository's .oncue has no note {id}, or several that start so")
            })?;
            Ok(one.path.clone())
        };
        let chosen = self.ids.iter().map(file).collect::<Result<Vec<_>>>()?;
        shared.retain(|one| one.is_waiting() && (chosen.is_empty() || chosen.contains(&one.path)));
        if self.json {
            let record = |one: &Shared| json!({ "file": one.path, "note": one.note, "before": one.accepted });
            return output::json(&shared.iter().map(record).collect::<Vec<_>>());
        }
        let is_decided = self.all || !self.ids.is_empty();
        let asks = !is_decided && std::io::stdin().is_terminal();
        for one in &shared {
            say!(
                "{} {}\n{}",
                if one.accepted.is_some() {
                    "Changed:"
                } else {
                    "New:"
                },
                one.path.display(),
                one.note
            );
            if let Some(before) = one
                .accepted
                .as_ref()
                .filter(|before| before.content != one.note.content)
            {
                say!("  it said before: {}", before.content);
            }
            if is_decided
                || (asks
                    && output::ask("Let your agent be given this? [y/N] ")?
                        .is_some_and(|answer| answer.starts_with('y')))
            {
                one.accept(&mut Writer::lock(paths)?)?;
                say!("Trusted {}", one.note.id);
            }
            say!("");
        }

        if shared.is_empty() {
            say!("No team note is waiting here.");
        } else if !is_decided && !asks {
            say!(
                "These are off. Accept them with `oncue trust ID` or `oncue trust --all`, or hide one with `oncue mute ID`."
            );
        }
        Ok(())
    }
}

impl Mute {
    /// Only the user's own store changes, whoever wrote the note.
    pub fn run(self, environment: &Environment, mutes: bool) -> Result<()> {
        let paths = &environment.paths;
        let mut writer = Writer::lock(paths)?;
        let (store, (shared, _)) = (Store::new(paths), team::shared(paths, &Location::here()?));
        let find = |id: &String| match team::named(&shared, id).filter(|one| one.accepted.is_none())
        {
            // The copy has no hash, so it is never trusted.
            Some(Shared { note, .. }) if store.existing(id).is_none() => {
                let mut note = note.clone();
                note.metadata.team = note.metadata.team.map(|team| Team {
                    hash: String::new(),
                    ..team
                });
                Ok(note)
            }
            _ => store.get(id),
        };
        for mut note in self.ids.iter().map(find).collect::<Result<Vec<_>>>()? {
            note.metadata.off = if mutes {
                note.metadata.off.or(Some(Off::Muted))
            } else {
                note.metadata.off.filter(|off| *off != Off::Muted)
            };
            let is_untrusted = note
                .metadata
                .team
                .as_ref()
                .is_some_and(|team| team.hash.is_empty());
            if mutes || !is_untrusted {
                writer.put(&note)?;
            } else if let Some(copy) = store.existing(&note.id) {
                writer.remove(&copy)?;
            }
            say!("{} {}", if mutes { "Muted" } else { "Unmuted" }, note.id);
        }

        Ok(())
    }
}
