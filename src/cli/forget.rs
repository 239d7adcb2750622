//! `oncue forget`, and `oncue restore`, which undoes it.

use anyhow::Result;

use crate::paths::Paths;
use crate::store::Store;
use crate::triggers::compiled::{Change, Compiled};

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
        let change = Change::begin(paths);
        let ids = found.iter().map(|path| store.forget(path)).collect::<Result<Vec<_>>>()?;
        change.finish(&ids);
        for id in ids {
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
        Compiled::refresh(paths, None);
        Ok(())
    }
}
