//! `oncue feedback`

use std::path::PathBuf;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::feedback::{self, Example};
use oncue_evaluation::export::write_suite;
use oncue_notes::store::Store;
use oncue_operations::mending::teaching;
use serde_json::json;

use crate::output;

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

impl Feedback {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let feedback::Feedback { examples, errors } = feedback::Feedback::load(paths);
        output::warn_of(&errors);
        match self.command {
            Some(Command::Undo { id: None }) => undo(paths, |_| true),
            Some(Command::Undo { id: Some(id) }) => {
                undo(paths, |example| id == example.id() || id == example.note)
            }
            Some(Command::Export { folder }) => {
                let count = write_suite(&folder, &examples, Store::new(paths).list()?.notes)?;
                say!(
                    "Exported {} to {}",
                    counted(count, "example"),
                    folder.display()
                );
                Ok(())
            }
            None if self.json => print_json(&examples),
            None => print(&examples),
        }
    }
}

/// Removes the latest of the examples that are meant.
pub fn undo(paths: &Paths, is_meant: impl Fn(&Example) -> bool) -> Result<()> {
    let example = teaching::undo(paths, is_meant)?;
    say!("Removed example {} for {}", example.id(), example.note);
    if let Some(cue) = &example.cue {
        say!("Took back its cue: {cue}");
    }
    Ok(())
}

fn print(examples: &[Example]) -> Result<()> {
    if examples.is_empty() {
        say!("No examples yet.");
    }
    for example in examples {
        let headline = excerpt(example.moment.headline(), 80, 0);
        say!(
            "{}  {:<6}  {}  {headline}",
            example.id(),
            verdict(example),
            example.note
        );
    }
    Ok(())
}

fn print_json(examples: &[Example]) -> Result<()> {
    let records = examples.iter().map(|example| {
        json!({
            "id": example.id(),
            "note": example.note,
            "verdict": verdict(example),
            "moment": example.moment.to_string(),
            "further_texts": example.further_texts(),
            "cue": example.cue,
            "created": example.created,
        })
    });
    output::json(&records.collect::<Vec<_>>())
}

fn verdict(example: &Example) -> &'static str {
    if example.holds { "missed" } else { "wrong" }
}
