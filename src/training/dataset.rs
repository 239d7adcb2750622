//! `oncue-training dataset`

use std::path::PathBuf;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_conversation::moment::Moment;
use oncue_evaluation::episode::{Episode, Labels};
use oncue_evaluation::records;
use oncue_notes::note::condition_line;
use oncue_pipeline::moment_of;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Dataset {
    /// Labelled moments or conversations, as JSONL
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

impl Dataset {
    pub fn run(self, environment: &Environment) -> Result<()> {
        for path in &self.files {
            let file = path.file_stem().unwrap_or_default().to_string_lossy();
            for episode in records::read(path)? {
                for labelled in &episode.events {
                    if let Some(moment) = moment_of(&environment.paths, None, &labelled.event) {
                        crate::print(&row(&file, &episode, &moment, &labelled.labels))?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn row(file: &str, episode: &Episode, moment: &Moment, labels: &Labels) -> Value {
    // A label is the key of one of the episode's conditions, or else a condition written out.
    let condition = |label: &String| condition_line(episode.conditions.get(label).unwrap_or(label));
    let is_false = |key: &&String| !labels.holds.contains(key) && !labels.may.contains(key);
    json!({
        "episode": format!("{file}/{}", episode.name),
        "prefix": moment.prefix(0),
        "parts": moment.parts(),
        "holds": labels.holds.iter().chain(&labels.also).map(condition).collect::<Vec<_>>(),
        "may": labels.may.iter().map(condition).collect::<Vec<_>>(),
        "fails": labels.fails.iter().map(condition).collect::<Vec<_>>(),
        "sent": labels.sent,
        "store": episode.conditions.keys().filter(is_false).map(condition).collect::<Vec<_>>(),
    })
}
