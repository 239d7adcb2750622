//! `oncue-training guards`

use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_agents::{Playback, tools};
use oncue_base::environment::Environment;
use oncue_conversation::event::EventKind;
use oncue_conversation::pieces;
use oncue_inference::models::Models;
use oncue_inference::{Backend, load_embedder, load_judge};
use oncue_router::guards::read_call;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{model_named, records};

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
        /// The judge's name in the manifest
        model: String,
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
                for Call { tool, input } in records()? {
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
                for Text { text } in records()? {
                    crate::print(&json!({ "vector": embedder.embed(&[&text])?[0] }))?;
                }
            }
            Self::Read { model } => {
                let judge = load_judge(&models, model_named(&model)?, &backend)?;
                for Question { piece, conditions } in records()? {
                    let states = read_call(&judge, &piece, &conditions)?;
                    crate::print(&json!({ "states": states }))?;
                }
            }
        }
        Ok(())
    }
}
