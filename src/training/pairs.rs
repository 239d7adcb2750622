//! `oncue-training pairs`

use std::path::PathBuf;

use anyhow::{Context, Result};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_inference::models::Models;
use oncue_notes::note::Note;
use oncue_router::Router;
use serde::Deserialize;
use serde_json::json;

#[derive(clap::Args)]
pub struct Pairs {
    /// JSONL with a `label`, the older note `a` and the newer note `b`
    file: PathBuf,
}

#[derive(Deserialize)]
struct Pair {
    label: String,
    a: Note,
    b: Note,
}

impl Pairs {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let models = Models::at(environment.paths.models.clone());
        let mut settings = environment.default_settings();
        settings.large_judge = false;
        let router = Router::open(&models, &settings, None)?;
        for (number, line) in files::numbered_lines(&files::read_text(&self.file)?) {
            let pair: Pair = serde_json::from_str(line)
                .with_context(|| format!("{}, line {number}", self.file.display()))?;
            let features = router.pair_features(&pair.a, &pair.b, f32::MIN)?;
            crate::print(&json!({ "label": pair.label, "features": features }))?;
        }
        Ok(())
    }
}
