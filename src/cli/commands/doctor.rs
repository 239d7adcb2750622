//! `oncue doctor`

use anyhow::{Result, ensure};
use serde_json::json;

use crate::output;
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_operations::doctor::{self, State};

#[derive(clap::Args)]
pub struct Doctor {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let report = doctor::examine(environment)?;
        let failures = report
            .checks
            .iter()
            .filter(|check| check.state == State::Failed)
            .count();
        if self.json {
            output::json(
                &json!({ "ok": failures == 0, "checks": report.checks, "activity": report.activity }),
            )?;
        } else {
            for check in &report.checks {
                say!(
                    "{:<6}{}: {}",
                    ["ok", "note", "FAIL"][check.state as usize],
                    check.name,
                    check.found
                );
                if let Some(remedy) = &check.remedy {
                    say!("      remedy: {remedy}");
                }
            }
        }
        ensure!(failures == 0, "{} failed", counted(failures, "check"));
        Ok(())
    }
}
