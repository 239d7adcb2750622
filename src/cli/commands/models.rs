//! `oncue models`

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use oncue_base::environment::Environment;
use oncue_inference::models::{Model, Models, NO_TELEMETRY_VARIABLE, Source};
use serde::Serialize;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download both models, merge oncue's adapters into them and quantize; repairs damaged files
    /// too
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

/// One model in the output of `list`.
#[derive(Serialize)]
struct Listing {
    name: &'static str,
    state: &'static str,
    repository: &'static str,
    revision: &'static str,
    licence: &'static str,
    download_bytes: u64,
    base: PathBuf,
    prepared: PathBuf,
}

impl Command {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let models = Models::at(environment.paths.models.clone());
        match self {
            Self::Pull { from: Some(folder) } => pull(&models, &Source::Folder(folder)),
            Self::Pull { from: None } => pull(&models, &default_source(environment)?),
            Self::List { json } => list(&models, json),
            Self::Verify => verify(&models),
        }
    }
}

/// Returns the hub, unless downloads are forbidden.
///
/// A command must call this before it prints or changes anything, because the command may start
/// again from here: only a new process can safely be given the variable that stops telemetry.
pub fn default_source(environment: &Environment) -> Result<Source> {
    if environment.is_offline {
        return Ok(Source::Offline);
    }
    if env::var(NO_TELEMETRY_VARIABLE).is_ok_and(|value| value == "1") {
        return Ok(Source::Hub);
    }

    let binary = env::current_exe().context("cannot find oncue's own file")?;
    let error = std::process::Command::new(binary)
        .args(env::args_os().skip(1))
        .env(NO_TELEMETRY_VARIABLE, "1")
        .exec();
    Err(error).with_context(|| format!("cannot restart with {NO_TELEMETRY_VARIABLE}=1"))
}

/// Sets up the wanted models that are missing, and shows the progress.
pub fn set_up(models: &Models, wanted: &[Model], source: &Source) -> Result<()> {
    let announce = |model| {
        say!(
            "Setting up the {model} in {}, once",
            models.root().display()
        );
        Ok(())
    };
    models.set_up_missing(wanted, source, &ProgressBar::no_length(), announce)
}

fn pull(models: &Models, source: &Source) -> Result<()> {
    for model in Model::ALL {
        models.repair(model, source, &ProgressBar::no_length())?;
        let folder = models.prepared_dir(model);
        say!("The {model} is ready in {}", folder.display());
    }
    Ok(())
}

fn list(models: &Models, as_json: bool) -> Result<()> {
    let listings = Model::ALL.map(|model| Listing::new(models, model));
    if as_json {
        return output::json(&listings);
    }

    for listing in listings {
        let megabytes = listing.download_bytes as f64 / 1e6;
        say!(
            "{:<9} {:<11} {}@{:.8}, {megabytes:.0} MB, {}",
            listing.name,
            listing.state,
            listing.repository,
            listing.revision,
            listing.licence
        );
    }
    Ok(())
}

fn verify(models: &Models) -> Result<()> {
    let mut errors = Vec::new();
    for model in Model::ALL {
        match models.verify(model) {
            Ok(()) => say!("The {model} is OK"),
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}

impl Listing {
    fn new(models: &Models, model: Model) -> Self {
        let state = if models.is_prepared(model) {
            "ready"
        } else if models.has_base(model) {
            "downloaded"
        } else {
            "missing"
        };

        let origin = model.origin();
        Self {
            name: model.name(),
            state,
            repository: &origin.repository,
            revision: &origin.revision,
            licence: &origin.licence,
            download_bytes: model.download_bytes(),
            base: models.base_dir(model),
            prepared: models.prepared_dir(model),
        }
    }
}
