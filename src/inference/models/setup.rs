//! Brings a model from any state to one in which it can be loaded.

use std::fs::File;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::verify::write_checksums;
use super::{Model, Models, Source, WEIGHTS};
use crate::weights::Weights;

const PREPARING_BAR: &str = "{msg:28} {wide_bar} {pos}/{len}";

impl Models {
    /// Sets up each wanted model that is not prepared yet, and calls `announce` before it does.
    pub fn set_up_missing(
        &self,
        wanted: &[Model],
        source: &Source,
        bar: &ProgressBar,
        mut announce: impl FnMut(Model) -> Result<()>,
    ) -> Result<()> {
        for &model in wanted {
            if !self.is_prepared(model) {
                announce(model)?;
                self.repair(model, source, bar)?;
            }
        }
        Ok(())
    }

    /// Checks all of the model's files, and replaces each that is missing or damaged.
    pub fn repair(&self, model: Model, source: &Source, bar: &ProgressBar) -> Result<()> {
        let is_valid = self.verify_prepared(model).is_ok();
        // A bundle installs only the prepared model, and that is enough.
        if is_valid && !self.has_base(model) && matches!(source, Source::Offline) {
            return Ok(());
        }

        self.fetch(model, source, bar)?;
        if is_valid {
            return Ok(());
        }
        if self.is_prepared(model) {
            self.discard_prepared(model)?;
        }
        self.prepare(model, bar)
    }

    /// Prepares the model if that is still to do, and checks the result. It needs no network.
    pub fn ensure_ready(&self, model: Model) -> Result<()> {
        self.prepare(model, &ProgressBar::hidden())?;
        self.verify_prepared_if_due(model)
    }

    /// Merges our adapter into the base model and quantizes it, unless that is done.
    fn prepare(&self, model: Model, bar: &ProgressBar) -> Result<()> {
        if self.is_prepared(model) {
            return Ok(());
        }
        self.ensure_present(model)?;

        let staging = self.stage()?;
        // Another process may have done it while this one waited for the lock.
        if self.is_prepared(model) {
            return Ok(());
        }
        self.verify_base(model)?;

        let folder = &staging.folder;
        restart_bar(bar, PREPARING_BAR, format!("{model}: merging, quantizing"))?;
        Weights::merged(self, model)
            .and_then(|weights| weights.quantize_into(folder, bar))
            .with_context(|| format!("cannot prepare the {model} in {}", folder.display()))?;
        File::open(folder.join(WEIGHTS))?.sync_all()?;
        write_checksums(folder)?;
        bar.finish_and_clear();

        self.install_prepared(model, &staging)
    }
}

/// Makes the bar show a new step, from zero.
pub(super) fn restart_bar(bar: &ProgressBar, template: &str, message: String) -> Result<()> {
    bar.set_style(ProgressStyle::with_template(template)?);
    bar.set_message(message);
    bar.reset();
    Ok(())
}
