//! `oncue-training lessons`

use std::io::stdin;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_inference::models::Models;
use oncue_router::Router;
use serde::Deserialize;
use serde_json::json;

#[derive(clap::Args)]
pub struct Lessons {}

/// One line of the input.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Question {
    /// What the detector reads of this statement.
    Statement(String),
    /// The overlaps of each of these statements with each.
    Overlaps(Vec<String>),
    /// What the judge reads of this pair.
    Pair([String; 2]),
}

impl Lessons {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let models = Models::at(environment.paths.models.clone());
        let mut settings = environment.default_settings();
        settings.large_judge = false;
        let router = Router::open(&models, &settings, None)?;

        for line in stdin().lines() {
            let features = match serde_json::from_str(&line?)? {
                Question::Statement(text) => json!(router.lesson_features(&text)?),
                Question::Overlaps(texts) => json!(overlaps(&router, &texts)?),
                Question::Pair([first, second]) => {
                    json!(router.sameness_features(&first, &second)?)
                }
            };
            crate::print(&json!({ "features": features }))?;
        }
        Ok(())
    }
}

fn overlaps(router: &Router, texts: &[String]) -> Result<Vec<Vec<[f32; 2]>>> {
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    let meanings = router.meanings(&texts)?;

    let mut rows = Vec::new();
    for meaning in &meanings {
        rows.push(meanings.iter().map(|one| meaning.overlaps(one)).collect());
    }
    Ok(rows)
}
