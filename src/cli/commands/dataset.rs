//! `oncue dataset`: renders training data, so that the models are tuned on what they will be shown.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use oncue_evaluation::records;
use oncue_notes::note::condition_line;

#[derive(clap::Args)]
pub struct Dataset {
    /// Labelled moments or conversations, as JSONL
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

impl Dataset {
    pub fn run(self) -> Result<()> {
        for path in &self.files {
            let file = path.file_stem().unwrap_or_default().to_string_lossy();
            for episode in records::read(path)? {
                let line =
                    |name: &String| condition_line(episode.conditions.get(name).unwrap_or(name));
                for event in &episode.events {
                    let (Some(moment), labels) = (&event.moment, &event.labels) else {
                        continue;
                    };
                    let unnamed =
                        |key: &&String| !labels.holds.contains(key) && !labels.may.contains(key);
                    let row = json!({
                        "episode": format!("{file}/{}", episode.name),
                        "prefix": moment.prefix(0),
                        "parts": moment.parts(),
                        "holds": labels.holds.iter().chain(&labels.also).map(line).collect::<Vec<_>>(),
                        "may": labels.may.iter().map(line).collect::<Vec<_>>(),
                        "fails": labels.fails.iter().map(line).collect::<Vec<_>>(),
                        "sent": labels.sent,
                        "store": episode.conditions.keys().filter(unnamed).map(line).collect::<Vec<_>>(),
                    });
                    crate::output::json(&row)?;
                }
            }
        }
        Ok(())
    }
}
