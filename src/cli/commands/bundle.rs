//! `oncue bundle`

use std::path::PathBuf;

use anyhow::Result;

use crate::output;
use oncue_base::environment::Environment;
use oncue_inference::models::{Model, Models};
use oncue_operations::bundle::{self, Build};

#[derive(clap::Args)]
pub struct Bundle {
    /// The archive to write, instead of oncue-VERSION-PLATFORM.tar; a name that ends in .gz is compressed
    file: Option<PathBuf>,
    /// Pack this build, which may be for another platform, instead of the running one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

impl Bundle {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let binary = self.binary.map_or_else(std::env::current_exe, Ok)?;
        let (build, models) = (Build::read(&binary)?, Models::at(paths.models.clone()));
        if !build.has_our_adapters() {
            let warning = format!(
                "{} is not a build of this version of oncue, and will not take its models",
                binary.display()
            );
            output::complain("warning", &warning);
        }
        for model in Model::ALL {
            oncue_inference::prepare(&models, model, &|_, _| ())?;
            models.verify_prepared(model)?;
        }
        let name = format!("oncue-{}-{}.tar", env!("CARGO_PKG_VERSION"), build.platform);
        let archive = self.file.map_or_else(
            || name.clone().into(),
            |path| {
                if path.is_dir() {
                    path.join(&name)
                } else {
                    path
                }
            },
        );
        bundle::write(&archive, &build, &models)?;
        say!(
            "Wrote {}, {} MB, for {}",
            archive.display(),
            archive.metadata()?.len() / 1_000_000,
            build.platform
        );
        let file = archive.file_name().unwrap_or_default().to_string_lossy();
        say!(
            "On the other machine: tar xf {} && ./oncue init --offline",
            shlex::try_quote(&file)?
        );
        Ok(())
    }
}
