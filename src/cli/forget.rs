//! `oncue forget`, and `oncue restore`, which undoes it.

use anyhow::Result;

use crate::paths::Paths;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Forget {
    /// The notes' ids, or their first four or more characters
    #[arg(required = true)]
    ids: Vec<String>,
}

#[derive(clap::Args)]
pub struct Restore {
    /// Ids from `oncue list --forgotten`
    #[arg(required = true)]
    ids: Vec<String>,
}

impl Forget {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let store = Store::new(paths);
        // Nothing is forgotten unless every id is known.
        let found: std::collections::BTreeSet<_> = self.ids.iter().map(|id| store.find(id)).collect::<Result<_>>()?;
        for path in found {
            let id = store.forget(&path)?;
            say!("Forgot {id}; `oncue restore {}` brings it back", shlex::try_quote(&id)?);
        }
        Ok(())
    }
}

impl Restore {
    pub fn run(self, paths: &Paths) -> Result<()> {
        for id in &self.ids {
            say!("Restored {}", Store::new(paths).restore(id)?);
        }
        Ok(())
    }
}
