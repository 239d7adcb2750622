//! The parts of cmr-memory's command line that oncue has no other use for.

use anyhow::{Result, ensure};

use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_import::record::Record;
use oncue_notes::store::Store;
use oncue_notes::trigger_cache::TriggerCache;

/// Their values are never stored or printed.
#[derive(clap::Args)]
pub struct ProviderFlags {
    #[arg(long, hide = true, allow_hyphen_values = true)]
    api_key: Option<String>,
    #[arg(long, hide = true)]
    provider: Option<String>,
    #[arg(long, hide = true)]
    model: Option<String>,
}

impl ProviderFlags {
    /// Returns whether any was given.
    pub fn dismiss(&self) -> Result<bool> {
        let is_given = self.api_key.is_some() || self.provider.is_some() || self.model.is_some();
        if is_given {
            say!("No API key, provider or model is needed: oncue's models run on this machine.");
        }
        Ok(is_given)
    }
}

#[derive(clap::Args)]
pub struct Reset {
    /// Say that you mean it
    #[arg(long, num_args = 0..=1, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    confirm: Option<bool>,
}

impl Reset {
    pub fn run(self, paths: &Paths) -> Result<()> {
        ensure!(self.confirm == Some(true), "reset requires --confirm");
        let store = Store::new(paths);
        let files = store.files()?;
        let errors: Vec<_> = files
            .iter()
            .filter_map(|path| store.forget(path).err())
            .collect();
        Record::all(paths)
            .0
            .iter()
            .try_for_each(|record| record.delete(paths))?;
        TriggerCache::refresh(paths, None);
        crate::output::fail_on(&errors, "note")?;
        say!("Memory reset complete.");
        say!(
            "`oncue list --forgotten` still has the {}.",
            counted(files.len(), "note")
        );
        Ok(())
    }
}
