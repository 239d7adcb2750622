//! `oncue list`

use anyhow::Result;

use crate::output;
use oncue_base::environment::Environment;
use oncue_notes::store::Store;

#[derive(clap::Args)]
pub struct List {
    /// Show only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// List the forgotten notes instead
    #[arg(long)]
    forgotten: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let store = Store::new(paths);
        let listing = if self.forgotten { store.bin() } else { store }.list()?;
        output::warn_of(&listing.errors);
        let shown = &listing.notes[..self.limit.unwrap_or(usize::MAX).min(listing.notes.len())];
        if self.json {
            return output::json(&shown);
        }
        if shown.is_empty() && !listing.notes.is_empty() {
            return Ok(());
        }
        output::notes(
            shown,
            if self.forgotten {
                "No forgotten notes."
            } else {
                "No notes yet."
            },
        )
    }
}
