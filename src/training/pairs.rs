//! `oncue-training pairs`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_inference::models::Models;
use oncue_inference::{Backend, load_judge};
use oncue_notes::note::Note;
use oncue_router::Router;
use oncue_router::conflict::{Pair, read_pair};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::records;

/// Each of these reads JSONL on standard input.
#[derive(clap::Subcommand)]
pub enum Pairs {
    /// Print the nearest statements of each line's notes `a` and `b`
    Statements,
    /// Print the pairs of statements that the notes of one store make, each note's nearest first
    Neighbours,
    /// Print the relation that oncue finds between each line's notes `a` and `b`, if any
    Relations {
        /// Do without the large judge
        #[arg(long)]
        small: bool,
    },
    /// Print a judge's hidden state for each line's statements `first` and `second`
    Read {
        /// The judge's name in the manifest
        model: String,
    },
}

#[derive(Deserialize)]
struct TwoNotes {
    a: Note,
    b: Note,
}

#[derive(Deserialize)]
struct TwoStatements {
    first: String,
    second: String,
}

impl Pairs {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let models = Models::at(environment.paths.models.clone());
        let (backend, _) = Backend::open(environment.default_settings().device)?;
        match self {
            Self::Statements => {
                let mut router = Router::without_judge(&models, &backend, None)?;
                for TwoNotes { a, b } in records()? {
                    let pair = router.pair(&a, b)?;
                    crate::print(&json!(pair.map(|pair| record(&a, &pair))))?;
                }
            }
            Self::Neighbours => {
                let notes: Vec<Note> = records()?;
                let mut router = Router::without_judge(&models, &backend, None)?;
                router.set_notes(notes.clone())?;
                for note in &notes {
                    let pairs = router.pairs(note, &[])?;
                    let pairs: Vec<Value> = pairs.iter().map(|pair| record(note, pair)).collect();
                    crate::print(&json!({ "pairs": pairs }))?;
                }
            }
            Self::Relations { small } => {
                let mut settings = environment.default_settings();
                settings.large_judge = !small;
                let mut router = Router::open(&models, &settings, None)?;
                for TwoNotes { mut a, b } in records()? {
                    a.id = "a".to_owned();
                    router.set_notes(vec![a])?;
                    let relation = router.conflicts(&b, &[])?.pop().map(|found| found.relation);
                    crate::print(&json!({ "relation": relation }))?;
                }
            }
            Self::Read { model } => {
                let judge = load_judge(&models, crate::model_named(&model)?, &backend)?;
                for TwoStatements { first, second } in records()? {
                    crate::print(&json!({ "state": read_pair(&judge, &first, &second)? }))?;
                }
            }
        }
        Ok(())
    }
}

fn record(note: &Note, pair: &Pair) -> Value {
    json!({
        "ids": [note.id, pair.other.id],
        "first": pair.own.to_string(),
        "second": pair.theirs.to_string(),
        "cosine": pair.cosine,
        "may_be_duplicate": pair.may_be_duplicate,
    })
}
