//! `oncue bench`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::settings::MOST_THREADS;
use oncue_evaluation::bench::{self, MAX_PASSES, MIN_PASSES, Report};

use crate::output;

#[derive(clap::Args)]
pub struct Bench {
    /// Print a JSON object, or with --compare an array of them
    #[arg(long)]
    json: bool,
    /// Time nothing, and set results saved with --json side by side
    #[arg(long, value_name = "FILE", num_args = 1..)]
    compare: Vec<PathBuf>,
    /// Also draw the results as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Use so many threads, whatever the setting
    #[arg(long, conflicts_with = "compare")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS as i64))]
    threads: Option<u16>,
}

impl Bench {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let reports = if self.compare.is_empty() {
            vec![self.measure(environment)?]
        } else {
            self.compare
                .iter()
                .map(|path| read_report(path))
                .collect::<Result<_>>()?
        };
        match reports.as_slice() {
            [report] if self.json => output::json(report)?,
            _ if self.json => output::json(&reports)?,
            [report] => describe(report)?,
            _ => say!("{}", bench::table(&reports)),
        }

        if let Some(path) = self.chart {
            files::replace(&path, bench::chart(&reports).as_bytes())?;
        }
        Ok(())
    }

    fn measure(&self, environment: &Environment) -> Result<Report> {
        let settings = environment.settings()?;
        let threads =
            oncue_inference::use_threads(self.threads.map_or(settings.threads, usize::from));
        let spinner = ProgressBar::new_spinner()
            .with_message("Timing, for about a minute. Keep the machine quiet.");
        spinner.enable_steady_tick(Duration::from_secs(1));
        let report = bench::measure(&environment.paths, &settings, threads);
        spinner.finish_and_clear();
        report
    }
}

fn read_report(path: &Path) -> Result<Report> {
    serde_json::from_str(&files::read_text(path)?).with_context(|| {
        format!(
            "{} is not a result of this version's `oncue bench --json`",
            path.display()
        )
    })
}

fn describe(report: &Report) -> Result<()> {
    say!(
        "One pass of {} tokens, nothing cached, {} threads; median of {MIN_PASSES} to {MAX_PASSES}",
        report.tokens,
        report.threads
    );
    for (judge, speeds) in report.judges() {
        say!("The {judge}");
        for (kernel, speed) in speeds {
            say!("  {kernel:<28} {:>6} tokens/s", speed.to_string());
        }
    }
    say!("\n{}", bench::table(std::slice::from_ref(report)));
    if let Some(reason) = &report.no_gpu {
        say!("\nNo GPU was timed, since {reason}");
    }
    Ok(())
}
