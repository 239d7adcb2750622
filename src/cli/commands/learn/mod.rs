//! `oncue learn`

mod dialogue;
mod display;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_learn::{Report, Selection, rejections};
use oncue_notes::project::Location;

use crate::output;

#[derive(clap::Args)]
pub struct Learn {
    /// Transcripts, or folders of them. By default, this project's conversations with every agent
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read the conversations of every project
    #[arg(long, conflicts_with = "paths")]
    all: bool,
    /// Print the proposals as a JSON array, and ask nothing
    #[arg(long)]
    json: bool,
    /// Never make these proposals again
    #[arg(long, value_name = "ID", num_args = 1.., conflicts_with_all = ["paths", "all", "json"])]
    reject: Vec<String>,
}

impl Learn {
    pub fn run(self, environment: &Environment) -> Result<()> {
        if !self.reject.is_empty() {
            rejections::reject(&environment.paths, &self.reject)?;
            say!("Rejected {}", counted(self.reject.len(), "proposal"));
            return Ok(());
        }

        let selection = if self.all {
            Selection::All
        } else if self.paths.is_empty() {
            Selection::Project
        } else {
            Selection::Paths(self.paths)
        };
        let here = Location::here(&environment.paths)?;
        if self.json {
            let report = read(environment, &here, &selection)?;
            return output::json(&report.proposals);
        }
        propose(environment, &here, &selection).map(drop)
    }
}

/// Reads the conversations and shows the proposals. At a terminal it asks about each. Returns how
/// many notes were saved.
pub fn propose(environment: &Environment, here: &Location, selection: &Selection) -> Result<usize> {
    let report = read(environment, here, selection)?;
    say!("{}", report.summary());
    if report.conversations() == 0 && matches!(selection, Selection::Project) {
        say!("`oncue learn --all` reads those of every project.");
    }

    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        return dialogue::ask_about_each(environment, here, &report.proposals);
    }
    for proposal in &report.proposals {
        say!("\n[{}] {}", proposal.id, display::describe(proposal, here));
    }
    if !report.proposals.is_empty() {
        say!("\nNothing was saved. Run this at a terminal to accept, edit or reject each.");
    }
    Ok(0)
}

/// This fails only if none of the transcripts could be read.
fn read(environment: &Environment, here: &Location, selection: &Selection) -> Result<Report> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let mut report = oncue_learn::learn(environment, here, selection, None, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(if done < total { "Reading" } else { "Grouping" });
    })?;
    bar.finish_and_clear();

    if report.conversations() == 0 {
        output::fail_with(std::mem::take(&mut report.unreadable))?;
    }
    output::warn_of(&report.unreadable);
    Ok(report)
}
