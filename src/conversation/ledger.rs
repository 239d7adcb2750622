//! The ledger: what a conversation already holds, so that nothing is said twice.
//!
//! It is a file with a line for each mark that was added or removed, and for each amount of the
//! budget that was spent. A hook holds the file's lock while it checks, prints and records. So
//! parallel hooks cannot print one note twice, and a hook that is killed blocks no other.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_notes::note::TextKey;

use crate::event::ConversationId;

/// Twice as long as Claude Code keeps a conversation by default.
const KEPT_FOR: Duration = Duration::from_secs(60 * 24 * 3600);

/// A fact about a conversation. Only its hash is stored, so the ledger holds no text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// The conversation holds this text: a note's, or a remark of oncue's own.
    Said(TextKey),
    /// A guard has refused a call, and will let its retry through.
    RefusedCall {
        guard_text: String,
        /// The command or file that matched the guard.
        matched: String,
        /// Tells apart two registrations of the hook, which both see each call.
        registration: String,
    },
    /// A command with this summary has failed.
    FailedCommand(String),
    /// A pattern of the note with this file has matched at an event that could make no use of it.
    MatchPutOff(String),
    /// The ledger was cleared for the compaction with this id.
    Compaction(u64),
    /// A note has made the agent go on since the last prompt.
    TurnProlonged,
    /// The user has been told that the budget is spent.
    BudgetNoticeShown,
    OpeningGiven,
    /// The session's start took no text, so its opening lines wait for an event that does.
    OpeningPutOff,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Clear,
    Add(Mark),
    Remove(Mark),
    /// Hooks have added so much text to the conversation.
    Spend(usize),
}

/// A conversation's state since its last compaction.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConversationState {
    keys: HashSet<TextKey>,
    /// How much of the budget is used.
    pub spent: usize,
}

pub struct Ledger {
    path: PathBuf,
}

/// A ledger that no other hook can change until this is dropped.
pub struct LockedLedger {
    file: File,
    pub state: ConversationState,
}

impl Mark {
    fn key(&self) -> TextKey {
        match self {
            Self::Said(key) => *key,
            Self::RefusedCall {
                guard_text,
                matched,
                registration,
            } => TextKey(fingerprint(&["refused", guard_text, matched, registration])),
            Self::FailedCommand(summary) => TextKey(fingerprint(&["failed", summary])),
            Self::MatchPutOff(file) => TextKey(fingerprint(&["put off", file])),
            Self::Compaction(id) => TextKey(*id),
            Self::TurnProlonged => TextKey::of("(oncue) turn prolonged"),
            Self::BudgetNoticeShown => TextKey::of("(oncue) budget notice"),
            Self::OpeningGiven => TextKey::of("(oncue) opening"),
            Self::OpeningPutOff => TextKey::of("(oncue) opening, put off"),
        }
    }
}

impl ConversationState {
    pub fn has(&self, mark: &Mark) -> bool {
        self.keys.contains(&mark.key())
    }

    /// The hashes of all marks. Those of the notes that the conversation holds are among them.
    pub fn keys(&self) -> &HashSet<TextKey> {
        &self.keys
    }

    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::Clear => *self = Self::default(),
            Change::Add(mark) => drop(self.keys.insert(mark.key())),
            Change::Remove(mark) => drop(self.keys.remove(&mark.key())),
            Change::Spend(size) => self.spent = self.spent.saturating_add(*size),
        }
    }

    fn parse(bytes: &[u8]) -> Self {
        let parse_key = |hex: &str| u64::from_str_radix(hex, 16).ok().map(TextKey);
        let mut state = Self::default();
        for line in String::from_utf8_lossy(bytes).lines() {
            if let Some(size) = line.strip_prefix('=') {
                state.apply(&Change::Spend(size.parse().unwrap_or(0)));
            } else if let Some(removed) = line.strip_prefix('-').and_then(parse_key) {
                state.keys.remove(&removed);
            } else if let Some(added) = parse_key(line) {
                state.keys.insert(added);
            }
        }
        state
    }
}

impl Ledger {
    pub fn of(paths: &Paths, conversation: ConversationId) -> Self {
        Self {
            path: paths.ledgers().join(conversation.to_string()),
        }
    }

    /// Reads without the lock, so the state may lack a hint that is being printed just now.
    pub fn read(&self) -> ConversationState {
        ConversationState::parse(&fs::read(&self.path).unwrap_or_default())
    }

    pub fn lock(&self) -> Result<LockedLedger> {
        let mut file = files::open_private(&self.path)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(LockedLedger {
            file,
            state: ConversationState::parse(&bytes),
        })
    }
}

impl LockedLedger {
    /// Fails on a full disk. A hint that could not be recorded would go out at every event.
    pub fn check_space(&mut self) -> Result<()> {
        Ok(self.file.write_all(b"\n")?)
    }

    pub fn record(mut self, changes: &[Change]) -> Result<()> {
        // Each line starts with its line break, which ends a line that a full disk cut short.
        let mut lines = String::new();
        for change in changes {
            match change {
                Change::Clear => {
                    self.file.set_len(0)?;
                    lines.clear();
                }
                Change::Add(mark) => lines += &format!("\n{:016x}", mark.key().0),
                Change::Remove(mark) => lines += &format!("\n-{:016x}", mark.key().0),
                Change::Spend(size) => lines += &format!("\n={size}"),
            }
        }
        Ok(self.file.write_all(lines.as_bytes())?)
    }
}

/// Removes the ledgers and journals of conversations that ended long ago.
pub fn prune(paths: &Paths) {
    for folder in [paths.ledgers(), paths.journals()] {
        files::remove_old(&folder, "", KEPT_FOR);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(text: &str) -> Mark {
        Mark::Said(TextKey::of(text))
    }

    #[test]
    fn the_file_reads_back_as_the_state_that_its_changes_make() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger {
            path: folder.path().join("ledger"),
        };
        let rounds = [
            vec![Change::Add(said("a")), Change::Spend(10)],
            vec![
                Change::Add(said("b")),
                Change::Remove(said("a")),
                Change::Spend(5),
            ],
            vec![
                Change::Add(said("c")),
                Change::Clear,
                Change::Add(Mark::Compaction(7)),
            ],
        ];
        let mut expected = ConversationState::default();
        for changes in rounds {
            for change in &changes {
                expected.apply(change);
            }
            ledger.lock().unwrap().record(&changes).unwrap();
            assert_eq!(ledger.read(), expected);
        }
        assert_eq!(expected.keys, HashSet::from([TextKey(7)]));
    }

    #[test]
    fn a_line_that_was_cut_short_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger {
            path: folder.path().join("ledger"),
        };
        fs::write(&ledger.path, "\n=12\n00ab").unwrap();
        ledger
            .lock()
            .unwrap()
            .record(&[Change::Add(said("a"))])
            .unwrap();
        assert!(ledger.read().has(&said("a")));
        assert_eq!(ledger.read().spent, 12);
    }
}
