//! `oncue doctor`

use anyhow::{Result, ensure};
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_operations::doctor::{self, Check, State};
use serde_json::json;

use crate::output;

#[derive(clap::Args)]
pub struct Doctor {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let report = doctor::examine(environment)?;
        let failures = report.failures();

        if self.json {
            output::json(&json!({
                "ok": failures == 0,
                "checks": report.checks,
                "activity": report.activity,
            }))?;
        } else {
            for check in &report.checks {
                print_check(check)?;
            }
        }

        ensure!(failures == 0, "{} failed", counted(failures, "check"));
        Ok(())
    }
}

fn print_check(check: &Check) -> Result<()> {
    let label = match check.state {
        State::Ok => "ok",
        State::Note => "note",
        State::Failed => "FAIL",
    };
    say!("{label:<6}{}: {}", check.name, check.found);

    if let Some(remedy) = &check.remedy {
        say!("      remedy: {remedy}");
    }
    Ok(())
}
