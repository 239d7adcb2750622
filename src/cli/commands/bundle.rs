//! `oncue bundle`

use std::path::PathBuf;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_inference::models::Models;
use oncue_operations::bundle::{self, Executable};

use crate::output;

#[derive(clap::Args)]
pub struct Bundle {
    /// The archive to write, instead of oncue-VERSION-PLATFORM.tar; a name that ends in .gz is
    /// compressed
    file: Option<PathBuf>,
    /// Pack this build, which may be for another platform, instead of the running one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

impl Bundle {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let binary = match self.binary {
            Some(binary) => binary,
            None => std::env::current_exe()?,
        };
        let executable = Executable::read(&binary)?;
        if !executable.has_our_adapters() {
            let warning = format!(
                "{} is not a build of this version of oncue, and will not take its models",
                binary.display()
            );
            output::complain("warning", &warning);
        }

        let models = Models::at(environment.paths.models.clone());
        let archive = executable.archive_path(self.file);
        bundle::write(&archive, &executable, &models)?;

        let megabytes = archive.metadata()?.len() / 1_000_000;
        let platform = executable.platform;
        say!(
            "Wrote {}, {megabytes} MB, for {platform}",
            archive.display()
        );

        let name = archive.file_name().unwrap_or_default().to_string_lossy();
        let name = shlex::try_quote(&name)?;
        say!("On the other machine: tar xf {name} && ./oncue init --offline");
        Ok(())
    }
}
