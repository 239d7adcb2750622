//! The lines of a full export that are not notes.

use std::path::PathBuf;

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
    /// The record of a followed import, as its file has it.
    #[serde(rename = "oncue_import")]
    Import(Value),
    #[serde(rename = "oncue_team_folder")]
    TeamFolder(PathBuf),
    /// The user's home folder, which paths in the other lines may start with.
    #[serde(rename = "oncue_home")]
    Home(PathBuf),
}

impl Attachment {
    pub fn all_in(jsonl: &str) -> Vec<Self> {
        files::numbered_lines(jsonl)
            .filter_map(|(_, line)| Self::parse(line))
            .collect()
    }

    /// Whether the user made it. The other kinds come and go with the files that they describe.
    pub(super) fn is_users_own(&self) -> bool {
        matches!(self, Self::Example(_) | Self::Setting { .. })
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}
