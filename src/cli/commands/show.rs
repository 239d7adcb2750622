//! `oncue show`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_notes::store::{self, Store};

use crate::output;

#[derive(clap::Args)]
pub struct Show {
    /// The note's id, or its first four or more characters
    id: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let path = Store::new(paths).find(&self.id)?;
        let note = store::read(&path)?;
        if self.json {
            return output::json(&note);
        }
        say!("{note}\n  file: {}", path.display());
        Ok(())
    }
}
