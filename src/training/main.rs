//! `oncue-training` prints, as JSONL, the data that the scripts in `models/recipe` need.
//!
//! It renders moments and computes features with the product's own code, so that training and
//! calibration cannot drift from what the daemon does. It is not installed with oncue.

mod dataset;
mod features;
mod guards;
mod judge;
mod lessons;
mod messages;
mod pairs;

use std::io::{Write, stdin};

use anyhow::{Context, Result};
use clap::Parser;
use oncue_base::environment::{Environment, GlobalFlags};
use oncue_inference::models::Model;
use serde::de::DeserializeOwned;

#[derive(Parser)]
enum Command {
    /// Render labelled events as the models will read them
    Dataset(dataset::Dataset),
    /// Route suites, and print each candidate's features
    Features(features::Features),
    /// Print what the map and the heads of judged guards are fitted on
    #[command(subcommand)]
    Guards(guards::Guards),
    /// Print a judge's logits for the moments and conditions on standard input
    Judge(judge::Judge),
    /// Print what the detector of lessons reads of each statement on standard input
    Lessons(lessons::Lessons),
    /// Print the user's messages in a transcript, with their lines and statements
    Messages(messages::Messages),
    /// Print what the heads for contradictions and duplicates are fitted on
    #[command(subcommand)]
    Pairs(pairs::Pairs),
}

fn main() -> Result<()> {
    let environment = Environment::resolve(GlobalFlags::default())?;
    match Command::parse() {
        Command::Dataset(command) => command.run(&environment),
        Command::Features(command) => command.run(&environment),
        Command::Guards(command) => command.run(&environment),
        Command::Judge(command) => command.run(&environment),
        Command::Lessons(command) => command.run(&environment),
        Command::Messages(command) => command.run(),
        Command::Pairs(command) => command.run(&environment),
    }
}

/// Reads the JSONL on standard input.
fn records<T: DeserializeOwned>() -> Result<Vec<T>> {
    let lines = stdin().lines();
    lines
        .map(|line| Ok(serde_json::from_str(&line?)?))
        .collect()
}

fn model_named(name: &str) -> Result<Model> {
    let model = Model::ALL.into_iter().find(|model| model.name() == name);
    model.with_context(|| format!("no model is named {name}"))
}

fn print(record: &serde_json::Value) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{record}")?)
}
