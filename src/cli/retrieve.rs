//! `oncue retrieve`

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use super::output;
use crate::config::Config;
use crate::daemon::{Client, Hint, Visit};
use crate::moment::Moment;
use crate::paths::Paths;
use crate::project::Place;
use crate::store::Store;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Retrieve {
    /// What you might say to your agent
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Print a JSON array, with each note's id, content, when and probability
    #[arg(long)]
    json: bool,
}

impl Retrieve {
    pub fn run(self, paths: &Paths) -> Result<()> {
        Config::load(&paths.config())?;
        let place = Place::of(&std::env::current_dir().context("cannot find the current folder")?);
        let moment = Moment::of_prompt(&self.query, &place.name()).context("the query is empty")?;
        let has_notes = !Store::new(paths).is_empty();
        let mut hints = Vec::new();
        if has_notes {
            let client = Client::new(paths);
            client.start(true)?;
            hints = route(
                &client,
                Visit { conversation: fastrand::u64(..), moment: Some(moment), place, ..Visit::default() },
            )?;
        }
        if self.json {
            let record = |Hint { note, probability }: &Hint| json!({ "id": note.id, "content": note.content, "when": note.when, "probability": probability });
            return output::json(&hints.iter().map(record).collect::<Vec<_>>());
        }
        if hints.is_empty() {
            say!("{}", if has_notes { "No matches." } else { "No notes yet." });
        }
        for Hint { note, .. } in hints {
            say!("[{}] {}", note.date().unwrap_or_default(), note.content);
        }
        Ok(())
    }
}

/// The visit's hints, however long they take.
pub fn route(client: &Client, visit: Visit) -> Result<Vec<Hint>> {
    client.visit(Visit { wait_ms: Some(2 * PATIENCE.as_millis() as u64), ..visit }, Instant::now() + PATIENCE)
}
