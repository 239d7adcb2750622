//! `oncue list`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_notes::store::Store;

use crate::output;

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
        let store = Store::new(&environment.paths);
        let (listing, if_none) = if self.forgotten {
            (store.bin().list()?, "No forgotten notes.")
        } else {
            (store.list()?, "No notes yet.")
        };
        output::warn_of(&listing.errors);

        let shown: Vec<_> = listing
            .notes
            .iter()
            .take(self.limit.unwrap_or(usize::MAX))
            .collect();
        if self.json {
            output::json(&shown)
        } else if shown.is_empty() && !listing.notes.is_empty() {
            Ok(())
        } else {
            output::notes(shown, if_none)
        }
    }
}
