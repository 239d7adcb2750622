//! `oncue-training guards`

use std::io::stdin;
use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_agents::{Playback, tools};
use oncue_base::environment::Environment;
use oncue_conversation::event::EventKind;
use oncue_conversation::pieces;
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, load_embedder, load_judge};
use oncue_router::guards::read_call;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(clap::Subcommand)]
pub enum Guards {
    /// Print the pieces of each call on standard input, which has a `tool` and its `input`
    Pieces,
    /// Print the number and the pieces of each call in a transcript
    Calls { transcript: PathBuf },
    /// Print the embedding of each `text` on standard input
    Embed,
    /// Print a judge's states for each `piece` and its `conditions` on standard input
    Read {
        /// Use the large judge
        #[arg(long)]
        large: bool,
    },
}

#[derive(Deserialize)]
struct Call {
    tool: String,
    input: Value,
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

#[derive(Deserialize)]
struct Question {
    piece: String,
    conditions: Vec<String>,
}

impl Guards {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let models = Models::at(environment.paths.models.clone());
        let (backend, _) = Backend::open(environment.default_settings().device)?;
        match self {
            Self::Pieces => {
                for line in stdin().lines() {
                    let Call { tool, input } = serde_json::from_str(&line?)?;
                    let pieces = pieces::of_call(&[tools::action(&tool, &input)], Path::new(""));
                    crate::print(&json!({ "pieces": pieces }))?;
                }
            }
            Self::Calls { transcript } => {
                for (number, event) in Playback::read(&transcript)?.events {
                    if let EventKind::Call(_) = event.kind {
                        let pieces = pieces::of_call(&event.actions, &event.cwd);
                        crate::print(&json!({ "number": number, "pieces": pieces }))?;
                    }
                }
            }
            Self::Embed => {
                let embedder = load_embedder(&models, &backend)?;
                for line in stdin().lines() {
                    let Text { text } = serde_json::from_str(&line?)?;
                    crate::print(&json!({ "vector": embedder.embed(&[&text])?[0] }))?;
                }
            }
            Self::Read { large } => {
                let model = if large {
                    Model::LargeJudge
                } else {
                    Model::Judge
                };
                let mut judge = load_judge(&models, model, &backend)?;
                for line in stdin().lines() {
                    let Question { piece, conditions } = serde_json::from_str(&line?)?;
                    let states = read_call(&mut judge, &piece, &conditions)?;
                    crate::print(&json!({ "states": states }))?;
                }
            }
        }
        Ok(())
    }
}
