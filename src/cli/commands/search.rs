//! `oncue search` and `oncue topics`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::topics;
use oncue_operations::search;

use crate::output;

#[derive(clap::Args)]
pub struct Search {
    /// What you want to know
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Show the best N
    #[arg(long, alias = "max", value_name = "N", default_value = "5")]
    limit: usize,
    /// Print a JSON array of notes, each with its score
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Topics {
    /// List this topic's notes
    topic: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Search {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let found = search::search(
            environment,
            &Location::here(&environment.paths)?,
            &self.query,
            self.limit,
        )?;
        output::warn_of(&found.broken);
        output::warn_of(found.model_error.as_slice());

        if self.json {
            return output::json(&found.notes);
        }
        output::notes(
            found.notes.iter().map(|scored| &scored.note),
            "No notes apply here.",
        )
    }
}

impl Topics {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let listing = search::notes_in(&environment.paths, &Location::here(&environment.paths)?)?;
        output::warn_of(&listing.errors);
        match &self.topic {
            Some(topic) => self.print_notes_on(topic, listing.notes),
            None => self.print_topics(&listing.notes),
        }
    }

    fn print_notes_on(&self, topic: &str, mut notes: Vec<Note>) -> Result<()> {
        notes.retain(|note| topics::is_about(note, topic));
        if self.json {
            return output::json(&notes);
        }
        output::notes(&notes, "No notes on that topic.")
    }

    fn print_topics(&self, notes: &[Note]) -> Result<()> {
        let topics = topics::of_notes(notes, topics::MANY);
        if self.json {
            return output::json(&topics);
        }
        if topics.is_empty() {
            say!("No topics yet.");
        }
        for topic in topics {
            say!("{:>5}  {}", topic.notes, topic.name);
        }
        Ok(())
    }
}
