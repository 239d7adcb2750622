//! Evidence: one place in one conversation that speaks for a note.

use std::path::PathBuf;

use jiff::Timestamp;
use oncue_base::text::fingerprint;
use serde::Serialize;

#[derive(Clone, Debug)]
pub struct Evidence {
    pub finding: Finding,
    pub place: Place,
}

/// What the turns of a conversation show, whichever conversation that is.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// The user's own words, or for a fix an account of the agent's commands.
    pub text: String,
    /// The one sentence of the text by which findings are compared.
    pub gist: String,
    /// The user's words around the text, if the message has more.
    pub context: Option<String>,
    /// The probability that it will matter in another conversation.
    pub worth: f32,
    /// For a fix, the command that failed.
    pub failed_command: Option<String>,
    pub cues: Vec<String>,
    /// The call that the words answer, if that is plain.
    pub taught_cue: Option<String>,
    /// The index of its turn.
    pub turn: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Correction,
    Preference,
    /// A command failed, and it took effort to make it work.
    Fix,
}

/// Where something was said.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    /// A path that is not UTF-8 is spelled with replacement characters.
    pub transcript: String,
    pub agent: &'static str,
    /// The user's messages are counted from 1. A fix has the number of the last one before it.
    pub message: usize,
    /// When the transcript last changed.
    pub modified: Timestamp,
    /// The project that the conversation began in, if it began in one.
    pub project: Option<PathBuf>,
}

impl Finding {
    /// Returns the hash by which a rejection is stored. Case and punctuation do not change it.
    pub fn key(&self) -> u64 {
        let lower_case = self.gist.to_lowercase();
        let words = lower_case.split(|letter: char| !letter.is_alphanumeric());
        fingerprint(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::said;

    #[test]
    fn a_key_stays_what_stored_rejections_hold() {
        let key = |words| said(words, "a", "/shop").finding.key();
        assert_eq!(key("No,  use PNPM!"), key("no use pnpm"));
        assert_eq!(key("no use pnpm"), 0x2e06_a883_0a03_82ad);
    }
}
