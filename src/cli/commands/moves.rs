//! `oncue adopt`, and the following of moved projects that precedes other commands.

use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_notes::project::{Location, located};

use crate::arguments::project_of;
use crate::output;

#[derive(clap::Args)]
pub struct Adopt {
    /// The project that is gone, as `oncue status` names it
    project: PathBuf,
}

impl Adopt {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let here = project_of(Path::new("."))?;
        let moved = oncue_import::adopt(&environment.paths, &located(&self.project)?, &here)?;
        say!("Moved {} to {}", counted(moved, "note"), here.display());
        Ok(())
    }
}

/// A failure is only a warning, since notes apply in their repositories without being rewritten.
pub fn follow(paths: &Paths) {
    let here = std::env::current_dir().map(|folder| Location::of(&folder));
    if let Err(error) = oncue_import::follow_moves(paths, &here.unwrap_or_default()) {
        output::warn_of(&[error.context("cannot follow the projects that have moved")]);
    }
}
