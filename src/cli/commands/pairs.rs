//! `oncue pairs`: for the recipe, the features of labelled pairs of notes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::output;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_inference::Backend;
use oncue_inference::models::Models;
use oncue_notes::note::Note;
use oncue_router::Router;
use oncue_router::conflict;

#[derive(clap::Args)]
pub struct Pairs {
    /// JSONL with `label`, and the notes `a` and `b`
    file: PathBuf,
}

#[derive(Deserialize)]
struct Pair {
    label: String,
    a: Note,
    b: Note,
}

impl Pairs {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let router = Router::load(
            &Models::at(paths.models.clone()),
            &Backend::cpu(),
            true,
            None,
        )?;
        for (number, line) in files::numbered_lines(&files::read_text(&self.file)?) {
            let Pair { label, a, b } = serde_json::from_str(line)
                .with_context(|| format!("{}, line {number}", self.file.display()))?;
            output::json(
                &json!({ "label": label, "features": conflict::features(&router, &a, &b, f32::MIN)? }),
            )?;
        }
        Ok(())
    }
}
