//! `oncue search` and `oncue topics`

use anyhow::Result;

use crate::output;
use oncue_base::environment::Environment;
use oncue_notes::project::Location;
use oncue_notes::topics;
use oncue_operations::search;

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
        let found = search::search(environment, &Location::here()?, &self.query, self.limit)?;
        output::warn_of(&found.errors);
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
        let paths = &environment.paths;
        let mut listing = search::notes_in(paths, &Location::here()?)?;
        output::warn_of(&listing.errors);
        if let Some(topic) = &self.topic {
            listing.notes.retain(|note| topics::is_about(note, topic));
            return if self.json {
                output::json(&listing.notes)
            } else {
                output::notes(&listing.notes, "No notes on that topic.")
            };
        }
        let topics = topics::of_notes(&listing.notes, topics::MANY);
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
