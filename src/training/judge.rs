//! `oncue-training judge`

use std::io::stdin;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_inference::models::Models;
use oncue_inference::{Backend, load_judge};
use serde::Deserialize;
use serde_json::json;

#[derive(clap::Args)]
pub struct Judge {
    /// The judge's name in the manifest
    model: String,
}

/// One line of the input: a moment as a judge reads it, and the conditions to judge there.
#[derive(Deserialize)]
struct Question {
    request: String,
    event: String,
    conditions: Vec<String>,
}

impl Judge {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let model = crate::model_named(&self.model)?;
        let (backend, _) = Backend::open(environment.default_settings().device)?;
        let mut judge = load_judge(
            &Models::at(environment.paths.models.clone()),
            model,
            &backend,
        )?;

        for line in stdin().lines() {
            let question: Question = serde_json::from_str(&line?)?;
            let conditions: Vec<&str> = question.conditions.iter().map(String::as_str).collect();
            let no_early_exits = vec![[]; conditions.len()];
            let logits = judge.judge(
                &question.request,
                &question.event,
                &conditions,
                &no_early_exits,
            )?;
            crate::print(&json!({ "logits": logits }))?;
        }
        Ok(())
    }
}
