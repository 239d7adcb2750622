//! The ledger: what a conversation already holds, so that nothing is said twice.
//!
//! It is a file with a line for each mark that was added or removed, and for each amount of the
//! budget that was spent. A hook holds the file's lock while it checks, prints and records. So
//! parallel hooks cannot print one note twice, and a hook that is killed blocks no other.
//!
//! On a full or read-only disk, what guards must remember goes to a spare file in a temporary
//! folder. The spare's lines follow the ledger's, and are moved there once it has room again.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_notes::note::TextKey;

use crate::event::ConversationId;

/// Twice as long as Claude Code keeps a conversation by default.
const KEPT_FOR: Duration = Duration::from_secs(60 * 24 * 3600);
/// The changes of nearly any event fit in so many bytes.
const ROOM_NEEDED: usize = 512;
const SPARE_PREFIX: &str = "oncue-ledger-";
/// Linux keeps this folder in memory, so it has room when every disk is full.
const MEMORY_FOLDER: &str = "/dev/shm";
/// A spare cannot empty the ledger's file, so this line cancels all the lines before it.
const CLEARING_LINE: &str = "clear";

/// A fact about a conversation. Only its hash is stored, so the ledger holds no text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// The conversation holds this text: a note's, or a remark of oncue's own.
    Said(TextKey),
    /// A call that guards have refused has come this far.
    Call(CallKey, CallStage),
    /// A command with this summary has failed.
    FailedCommand(String),
    /// A pattern of the note with this file has matched at an event that could make no use of it.
    MatchPutOff(String),
    Repeat(RepeatMark),
    /// The ledger was cleared for the compaction with this id.
    Compaction(u64),
    /// What the rewind with this id removed has been taken out of the ledger.
    Rewind(u64),
    /// A note has made the agent go on since the last prompt.
    TurnProlonged,
    /// The user has been told that the budget is spent.
    BudgetNoticeShown,
    /// This one of the nudges that may come in a row has been used.
    NudgeUsed(u8),
    OpeningGiven,
    /// The session's start took no text, so its opening lines wait for an event that does.
    OpeningPutOff,
}

/// The hash of all that a tool call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallKey(pub u64);

/// Each `attempt` is the agent's id for one attempt at the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallStage {
    /// The next attempt may pass.
    RetryOwed,
    /// The guard with this text has given its reason.
    ExplainedBy(TextKey),
    Refused {
        attempt: String,
    },
    /// This registration of the hook refused the attempt, and has not seen its id since.
    RefusedBy {
        attempt: String,
        registration: String,
    },
    Passed {
        attempt: String,
    },
}

/// A fact that decides when a note that repeats may come again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RepeatMark {
    /// The conversation holds some note that repeats.
    Counting,
    /// The attempt with this hash has been counted, by any registration or by one.
    Counted(u64),
    /// So many events have begun since the note was given.
    Age(TextKey, u8),
    /// The note has applied at the present event.
    StillApplies(TextKey),
    /// The present event's output has come, if it has one.
    OutputSeen,
    /// All verdicts up to the present event have come.
    VerdictsSeen,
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
    /// Where a spare may be, in order of preference.
    spares: Vec<PathBuf>,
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
            Self::Call(call, stage) => stage.key(*call),
            Self::FailedCommand(summary) => TextKey(fingerprint(&["failed", summary])),
            Self::MatchPutOff(file) => TextKey(fingerprint(&["put off", file])),
            Self::Repeat(mark) => TextKey(fingerprint(&["repeat", &mark.name()])),
            Self::Compaction(id) | Self::Rewind(id) => TextKey(*id),
            Self::TurnProlonged => TextKey::of("(oncue) turn prolonged"),
            Self::BudgetNoticeShown => TextKey::of("(oncue) budget notice"),
            Self::NudgeUsed(number) => TextKey::of(&format!("(oncue) nudge {number}")),
            Self::OpeningGiven => TextKey::of("(oncue) opening"),
            Self::OpeningPutOff => TextKey::of("(oncue) opening, put off"),
        }
    }
}

impl CallStage {
    fn key(&self, call: CallKey) -> TextKey {
        let call = call.0.to_string();
        TextKey(match self {
            Self::RetryOwed => fingerprint(&["retry owed", &call]),
            Self::ExplainedBy(guard) => fingerprint(&["explained", &call, &guard.0.to_string()]),
            Self::Refused { attempt } => fingerprint(&["refused", &call, attempt]),
            Self::RefusedBy {
                attempt,
                registration,
            } => fingerprint(&["refused by", &call, attempt, registration]),
            Self::Passed { attempt } => fingerprint(&["passed", &call, attempt]),
        })
    }
}

impl Change {
    /// Whether the change records a refusal or its retry.
    pub fn is_for_guards(&self) -> bool {
        matches!(
            self,
            Self::Add(Mark::Call(..)) | Self::Remove(Mark::Call(..))
        )
    }
}

impl RepeatMark {
    fn name(self) -> String {
        match self {
            Self::Counting => "counting".to_owned(),
            Self::Counted(attempt) => format!("{attempt} counted"),
            Self::Age(TextKey(note), age) => format!("{note} is {age} old"),
            Self::StillApplies(TextKey(note)) => format!("{note} applies"),
            Self::OutputSeen => "output".to_owned(),
            Self::VerdictsSeen => "verdicts".to_owned(),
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
            if line == CLEARING_LINE {
                state.apply(&Change::Clear);
            } else if let Some(size) = line.strip_prefix('=') {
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
        let path = paths.ledgers().join(conversation.to_string());
        let hash = fingerprint(&[&path.to_string_lossy()]);
        let spare_name = format!("{SPARE_PREFIX}{hash:016x}");

        let mut spares = vec![
            std::env::temp_dir().join(&spare_name),
            Path::new(MEMORY_FOLDER).join(&spare_name),
        ];
        spares.dedup();
        Self { path, spares }
    }

    /// Reads without the lock, so the state may lack a hint that is being printed just now.
    pub fn read(&self) -> ConversationState {
        let mut bytes = fs::read(&self.path).unwrap_or_default();
        bytes.extend(self.read_spares());
        ConversationState::parse(&bytes)
    }

    /// Fails on a full disk, since a hint that could not be recorded would go out at every event.
    pub fn lock(&self) -> Result<LockedLedger> {
        let mut file = files::open_private(&self.path)?;
        file.lock()?;
        check_space(&mut file)?;

        for spare in self.spares.iter().filter(|spare| is_own_file(spare)) {
            file.write_all(&fs::read(spare)?)?;
            fs::remove_file(spare)?;
        }

        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(LockedLedger {
            file,
            state: ConversationState::parse(&bytes),
        })
    }

    /// Locks the first spare that has room.
    pub fn lock_spare(&self) -> Result<LockedLedger> {
        let file = self
            .spares
            .iter()
            .find_map(|spare| open_spare(spare).ok())
            .context("no temporary folder has room for the ledger")?;
        Ok(LockedLedger {
            file,
            state: self.read(),
        })
    }

    fn read_spares(&self) -> Vec<u8> {
        let existing = self.spares.iter().filter(|spare| is_own_file(spare));
        existing
            .flat_map(|spare| fs::read(spare).unwrap_or_default())
            .collect()
    }
}

/// Opens and locks a spare. Its folder is shared with other users, whose files are refused.
fn open_spare(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(0o600);
    if options.open(path).is_ok()
        && let Some(folder) = path.parent()
    {
        files::remove_old(folder, SPARE_PREFIX, KEPT_FOR);
    }
    ensure!(is_own_file(path), "cannot create {}", path.display());

    let mut file = OpenOptions::new().append(true).open(path)?;
    file.lock()?;
    check_space(&mut file)?;
    Ok(file)
}

fn is_own_file(path: &Path) -> bool {
    fs::symlink_metadata(path)
        .is_ok_and(|file| file.is_file() && file.uid() == rustix::process::geteuid().as_raw())
}

/// Appends blank lines to a locked file, and takes them off again.
fn check_space(file: &mut File) -> Result<()> {
    let length = file.metadata()?.len();
    let written = file.write_all(&[b'\n'; ROOM_NEEDED]);
    file.set_len(length)?;
    written.context("cannot write the ledger")
}

impl LockedLedger {
    pub fn record(mut self, changes: &[Change]) -> Result<()> {
        // Each line starts with its line break, which ends a line that a full disk cut short.
        let mut lines = String::new();
        for change in changes {
            match change {
                Change::Clear => {
                    self.file.set_len(0)?;
                    lines = format!("\n{CLEARING_LINE}");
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

    fn ledger_in(folder: &Path) -> Ledger {
        Ledger {
            path: folder.join("ledger"),
            spares: vec![folder.join("absent/spare"), folder.join("spare")],
        }
    }

    #[test]
    fn a_spare_continues_the_ledger_and_is_then_moved_into_it() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger_in(folder.path());
        ledger
            .lock()
            .unwrap()
            .record(&[Change::Add(said("a"))])
            .unwrap();

        let changes = [Change::Clear, Change::Add(said("b"))];
        ledger.lock_spare().unwrap().record(&changes).unwrap();
        let expected = HashSet::from([TextKey::of("b")]);
        assert_eq!(ledger.read().keys, expected);

        assert_eq!(ledger.lock().unwrap().state.keys, expected);
        assert!(!ledger.spares[1].exists());
    }

    #[test]
    fn a_link_is_not_taken_for_a_spare() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger_in(folder.path());
        let target = folder.path().join("target");
        fs::write(&target, "=5").unwrap();
        std::os::unix::fs::symlink(target, &ledger.spares[1]).unwrap();

        assert!(ledger.lock_spare().is_err());
        assert_eq!(ledger.read().spent, 0);
    }

    #[test]
    fn the_file_reads_back_as_the_state_that_its_changes_make() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger_in(folder.path());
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
        let ledger = ledger_in(folder.path());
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
