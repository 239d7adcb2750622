//! `oncue models`

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use oncue_base::environment::Environment;
use oncue_inference::models::{Model, Models, PRIVACY_VARIABLES, Source};
use serde::Serialize;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download the models, merge oncue's adapters into them and quantize; repairs damaged files
    /// too
    Pull {
        /// Take the files from anywhere under this folder instead
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
        /// Get the large judge too: 3.4 GB to download, and 1.1 GB of memory while it runs
        #[arg(long)]
        large: bool,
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
            Self::Pull { from, large } => {
                let source = match from {
                    Some(folder) => Source::Folder(folder),
                    None => default_source(environment)?,
                };
                pull(&models, &source, large)
            }
            Self::List { json } => list(&models, json),
            Self::Verify => verify(&models),
        }
    }
}

/// Returns the hub, unless downloads are forbidden.
///
/// A command must call this before it prints or changes anything, because the command may start
/// again from here: only a new process can safely be given the variables that keep it private.
pub fn default_source(environment: &Environment) -> Result<Source> {
    if environment.is_offline {
        return Ok(Source::Offline);
    }
    let is_set = |name| env::var(name).is_ok_and(|value| value == "1");
    if PRIVACY_VARIABLES.into_iter().all(is_set) {
        return Ok(Source::Hub);
    }

    let binary = env::current_exe().context("cannot find oncue's own file")?;
    let error = std::process::Command::new(binary)
        .args(env::args_os().skip(1))
        .envs(PRIVACY_VARIABLES.map(|name| (name, "1")))
        .exec();
    Err(error).with_context(|| format!("cannot restart with {PRIVACY_VARIABLES:?} set"))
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

/// The large judge is left alone unless it is wanted, damaged or not yet prepared.
fn pull(models: &Models, source: &Source, wants_large: bool) -> Result<()> {
    let needs_repair = |model| {
        models.is_present(model) && !(models.is_prepared(model) && models.verify(model).is_ok())
    };
    let is_wanted = |model: &Model| model.is_required() || wants_large || needs_repair(*model);
    for model in Model::ALL.into_iter().filter(is_wanted) {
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

    for (model, listing) in Model::ALL.into_iter().zip(listings) {
        let megabytes = model.download_megabytes();
        say!(
            "{:<11} {:<11} {}@{:.8}, {megabytes} MB, {}",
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
    for model in models.installed() {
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
