//! `oncue models`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::output;
use oncue_base::environment::Environment;
use oncue_inference::models::{Model, Models, Source};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download both models, merge oncue's adapters into them and quantize; repairs damaged files too
    Pull {
        /// Take the files from anywhere under this folder instead
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
    },
    /// Show each model's origin and state
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Check every file against its checksum
    Verify,
}

impl Command {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let models = Models::at(paths.models.clone());
        match self {
            Self::Pull { from } => {
                let source =
                    from.map_or_else(|| hub_unless(environment.is_offline), Source::Folder);
                for model in Model::ALL {
                    pull(&models, model, &source)?;
                    say!(
                        "The {model} is ready in {}",
                        models.prepared_dir(model).display()
                    );
                }
                Ok(())
            }
            Self::List { json } => list(&models, json),
            Self::Verify => verify(&models),
        }
    }
}

pub fn hub_unless(offline: bool) -> Source {
    let setting = std::env::var("HF_HUB_OFFLINE")
        .unwrap_or_default()
        .to_lowercase();
    if offline || ["1", "true", "yes", "on"].contains(&setting.as_str()) {
        return Source::Offline;
    }
    // SAFETY: commands choose their source before they start any thread.
    unsafe { std::env::set_var("HF_HUB_DISABLE_TELEMETRY", "1") };
    Source::Hub
}

pub fn pull(models: &Models, model: Model, source: &Source) -> Result<()> {
    let is_sound = models.verify_prepared(model).is_ok();
    if is_sound && !models.has_base(model) && matches!(source, Source::Offline) {
        return Ok(());
    }
    let bar = |template| {
        anyhow::Ok(ProgressBar::no_length().with_style(ProgressStyle::with_template(template)?))
    };
    let fetching = bar("{msg:28} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}")?;
    models.fetch(model, source, &fetching)?;
    fetching.finish_and_clear();
    if !is_sound {
        if models.is_prepared(model) {
            models.discard_prepared(model)?;
        }
        let merging = bar("{msg:28} {wide_bar} {pos}/{len}")?
            .with_message(format!("{model}: merging, quantizing"));
        oncue_inference::prepare(models, model, &|done, all| {
            merging.set_length(all as u64);
            merging.set_position(done as u64);
        })?;
        merging.finish_and_clear();
    }
    Ok(())
}

fn list(models: &Models, as_json: bool) -> Result<()> {
    let mut rows = Vec::new();
    for model in Model::ALL {
        let origin = model.origin();
        let state = match (models.is_prepared(model), models.has_base(model)) {
            (true, _) => "ready",
            (false, true) => "downloaded",
            (false, false) => "missing",
        };
        if !as_json {
            let megabytes = (model.download_bytes() + 500_000) / 1_000_000;
            say!(
                "{model:<9} {state:<11} {}@{:.8}, {megabytes} MB, {}",
                origin.repository,
                origin.revision,
                origin.licence
            );
        }
        rows.push(json!({
            "name": model.name(), "state": state, "repository": origin.repository, "revision": origin.revision,
            "licence": origin.licence, "download_bytes": model.download_bytes(), "base": models.base_dir(model),
            "prepared": models.prepared_dir(model),
        }));
    }
    if as_json { output::json(&rows) } else { Ok(()) }
}

fn verify(models: &Models) -> Result<()> {
    let mut errors = Vec::new();
    for model in Model::ALL {
        match models.verify(model) {
            Ok(()) => say!("The {model} is sound"),
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}
