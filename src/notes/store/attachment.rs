//! The lines of a full export that are not notes.

use oncue_base::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Each is an object with a single field, whose name says what it holds.
#[derive(Serialize, Deserialize)]
pub enum Attachment {
    /// An example of feedback, as its file has it.
    #[serde(rename = "oncue_feedback")]
    Example(Value),
    #[serde(rename = "oncue_setting")]
    Setting { name: String, value: Value },
}

impl Attachment {
    pub fn all_in(jsonl: &str) -> Vec<Self> {
        files::numbered_lines(jsonl)
            .filter_map(|(_, line)| Self::parse(line))
            .collect()
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}
