//! `oncue-training messages`

use std::path::PathBuf;

use anyhow::{Context, Result};
use oncue_agents::Agent;
use oncue_conversation::event::Turn;
use oncue_conversation::statements::statements;
use serde_json::json;

#[derive(clap::Args)]
pub struct Messages {
    /// A transcript of Claude Code
    transcript: PathBuf,
}

impl Messages {
    pub fn run(self) -> Result<()> {
        let bytes = std::fs::read(&self.transcript)
            .with_context(|| format!("cannot read {}", self.transcript.display()))?;

        let mut start = 0;
        for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            let end = start + line.len() as u64;
            // A line is read only if the range holds the line break before it.
            let with_break = u64::saturating_sub(start, 1);
            for turn in Agent::default().turns(&self.transcript, with_break..end) {
                if let Turn::User(words) = turn {
                    let ranges = statements(&words).into_iter();
                    let texts: Vec<&str> = ranges.map(|range| &words[range]).collect();
                    let line = index + 1;
                    crate::print(&json!({ "line": line, "words": words, "statements": texts }))?;
                }
            }
            start = end;
        }
        Ok(())
    }
}
