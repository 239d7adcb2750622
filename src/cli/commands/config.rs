//! `oncue config`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::settings::{SETTINGS, Settings};
use oncue_operations::config::{change, known_name};

use super::cmr::ConfigFlags;
use crate::output;

#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print a JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    cmr: ConfigFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one setting
    Get {
        /// As `oncue config` lists it
        name: String,
    },
    /// Change a setting
    Set {
        /// As `oncue config` lists it
        name: String,
        /// Its new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Return a setting to its default
    Unset {
        /// As `oncue config` lists it
        name: String,
    },
}

impl Config {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        if self.cmr.is_given() {
            self.cmr.apply(paths)?;
            if self.command.is_none() {
                return Ok(());
            }
        }

        match self.command {
            None if self.json => output::json(&stored_values(paths)?),
            None => print_all(paths),
            Some(Command::Get { name }) => output::json(&stored_values(paths)?[known_name(&name)?]),
            Some(Command::Set { name, value }) => set(paths, &name, Some(&value)),
            Some(Command::Unset { name }) => set(paths, &name, None),
        }
    }
}

fn print_all(paths: &Paths) -> Result<()> {
    let values = stored_values(paths)?;
    say!("# {}", paths.config().display());
    for (name, meaning) in SETTINGS {
        let assignment = format!("{name} = {}", values[name]);
        say!("{assignment:<26} # {meaning}");
    }
    Ok(())
}

fn set(paths: &Paths, name: &str, value: Option<&str>) -> Result<()> {
    let name = known_name(name)?;
    change(paths, &name, value)?;
    say!("{name} = {}", stored_values(paths)?[&name]);
    Ok(())
}

/// The settings as the file has them, without the overrides of flags and variables.
fn stored_values(paths: &Paths) -> Result<serde_json::Value> {
    Ok(serde_json::to_value(Settings::load(&paths.config())?)?)
}
