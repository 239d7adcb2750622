//! `oncue show`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_notes::store::{self, Store};
use oncue_operations::timeline::Timeline;

use crate::{output, table};

#[derive(clap::Args)]
pub struct Show {
    /// The note's id, or its first four or more characters
    id: String,
    /// Print its history even into a pipe; with --json, print that in place of the note
    #[arg(long)]
    history: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let path = Store::new(paths).find(&self.id)?;
        let note = store::read(&path)?;
        if self.json && self.history {
            return output::json(&Timeline::of(paths, &note)?);
        }
        if self.json {
            return output::json(&note);
        }

        say!("{note}\n  file: {}", path.display());
        if self.history || table::is_for_person() {
            print_history(&Timeline::of(paths, &note)?)?;
        }
        Ok(())
    }
}

fn print_history(timeline: &Timeline) -> Result<()> {
    say!("\nHistory:");
    for change in &timeline.changes {
        say!("  {}  {}", output::local_time(change.at), change.what);
    }
    say!("{}", timeline.firing(output::local_time));
    Ok(())
}
