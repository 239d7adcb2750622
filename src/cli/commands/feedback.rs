//! `oncue wrong`, `oncue missed` and `oncue feedback`

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::conversation::{self, Which};
use crate::output;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::feedback::{self, Example};
use oncue_conversation::moment::Moment;
use oncue_notes::note::{Metadata, Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::store::Store;

#[derive(clap::Args)]
pub struct Teach {
    /// The note's id, or its first four or more characters
    id: String,
    /// The event's number, as `log` and `why` show it
    #[arg(long, value_name = "N")]
    event: Option<usize>,
    /// Use this prompt as the moment, instead of a recorded event
    #[arg(long, conflicts_with = "event", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Take back the last such example for this note
    #[arg(long, conflicts_with_all = ["event", "prompt"])]
    undo: bool,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Feedback {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove an example: the one with this id, or else the last
    Undo {
        /// The example's id, as `oncue feedback` lists it, or its note's
        id: Option<String>,
    },
    /// Write the examples and their notes as a suite for `eval`
    Export {
        /// Where to put the suite's files
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Teach {
    pub fn run(self, paths: &Paths, holds: bool) -> Result<()> {
        let store = Store::new(paths);
        let note = store.get(&self.id)?;
        if self.undo {
            return undo(paths, |example| {
                example.note == note.id && example.holds == holds
            });
        }
        let is_judged = !note.when.is_empty()
            || note
                .metadata
                .replaces
                .iter()
                .any(|old| store.get(old).is_ok_and(|old| !old.when.is_empty()));
        ensure!(
            is_judged,
            "{} fires by exact triggers, which examples do not change: use `oncue edit` or `oncue mute`",
            note.id
        );
        let moment = match &self.prompt {
            Some(prompt) => Moment::of_prompt(prompt, &Location::here()?.name())
                .context("the prompt is empty")?,
            None => {
                let records = self.which.records(paths)?;
                let place = match self.event {
                    Some(number) => conversation::numbered(&records, number)?,
                    None if holds => conversation::nearest_miss(&records, &note.id),
                    None => conversation::last_given(&records, &note.id).with_context(|| {
                        format!("this conversation was never given {}", note.id)
                    })?,
                };
                let moment = conversation::moment_of(paths, &records[place]);
                conversation::show(place, &records[place], moment.as_ref())?;
                moment.context("there is no moment to learn from: give one with --prompt")?
            }
        };
        let example = Example::new(&note.id, holds, moment);
        example.save(paths)?;
        let (effect, id) = (if holds { "be given" } else { "stay quiet" }, example.id());
        say!(
            "Saved this moment's text as example {id}: {} will {effect} at moments like it. `oncue feedback undo {id}` takes it back.",
            note.id
        );
        Ok(())
    }
}

impl Feedback {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let (examples, errors) = feedback::examples(paths);
        output::warn_of(&errors);
        let examples = examples.iter().map(|(_, example)| example);
        let verdict = |example: &Example| if example.holds { "missed" } else { "wrong" };
        match self.command {
            Some(Command::Undo { id }) => undo(paths, |example| {
                id.as_ref()
                    .is_none_or(|id| *id == example.id() || *id == example.note)
            }),
            Some(Command::Export { folder }) => {
                export(paths, &examples.collect::<Vec<_>>(), &folder)
            }
            None if self.json => {
                let row = |one: &Example| json!({ "id": one.id(), "note": one.note, "verdict": verdict(one), "moment": one.moment.to_string(), "created": one.created });
                output::json(&examples.map(row).collect::<Vec<_>>())
            }
            None => {
                let line = |one: &Example| {
                    format!(
                        "{}  {:<6}  {}  {}",
                        one.id(),
                        verdict(one),
                        one.note,
                        excerpt(one.moment.headline(), 80, 0)
                    )
                };
                say!(
                    "{}",
                    examples
                        .map(line)
                        .reduce(|text, more| format!("{text}\n{more}"))
                        .unwrap_or_else(|| "No examples yet.".to_owned())
                );
                Ok(())
            }
        }
    }
}

fn undo(paths: &Paths, is_meant: impl Fn(&Example) -> bool) -> Result<()> {
    let Some((path, example)) = feedback::examples(paths)
        .0
        .into_iter()
        .rfind(|(_, example)| is_meant(example))
    else {
        bail!("there is no such example: `oncue feedback` lists them")
    };
    std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    say!("Removed example {} for {}", example.id(), example.note);
    Ok(())
}

fn export(paths: &Paths, examples: &[&Example], folder: &std::path::Path) -> Result<()> {
    let mut notes = Store::new(paths).list()?.notes;
    notes.retain(|note| {
        !note.when.is_empty() && examples.iter().any(|example| example.note == note.id)
    });
    let known: HashSet<String> = notes.iter().map(|note| note.id.clone()).collect();
    let moment = |one: &&Example| {
        let must: Vec<_> = one.holds.then_some(&one.note).into_iter().collect();
        format!(
            "{}\n",
            json!({ "id": one.id(), "moment": one.moment, "must": must, "judged": [one.note] })
        )
    };
    let moments: Vec<String> = examples
        .iter()
        .filter(|example| known.contains(&example.note))
        .map(moment)
        .collect();
    ensure!(!moments.is_empty(), "there are no examples to export");
    let bare = |note: Note| {
        format!(
            "{}\n",
            json!(Note {
                project: None,
                triggers: Triggers::default(),
                metadata: Metadata::default(),
                ..note
            })
        )
    };
    let texts = [
        ("notes.jsonl", notes.into_iter().map(bare).collect()),
        ("moments.jsonl", moments.concat()),
    ];
    for (name, _) in &texts {
        ensure!(
            !folder.join(name).exists(),
            "{} is there already: give another folder",
            folder.join(name).display()
        );
    }
    texts.iter().try_for_each(|(name, text): &(_, String)| {
        files::replace(&folder.join(name), text.as_bytes())
    })?;
    say!(
        "Exported {} to {}",
        counted(moments.len(), "example"),
        folder.display()
    );
    Ok(())
}
