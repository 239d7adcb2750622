//! What a conversation already holds: a file with a line for each key gained or withdrawn, and each size spent.
//! Most keys are notes'. The others mark a remark made, a call refused or a command that failed.
//!
//! Holding the file's lock is a hook's reservation. It covers reading, printing and recording, so
//! that parallel hooks cannot print one note twice, and it ends when its holder dies.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_notes::note::Key;

/// Twice as long as Claude Code keeps a conversation, unless told otherwise.
const KEPT_FOR: Duration = Duration::from_secs(60 * 24 * 3600);

pub struct Ledger {
    path: PathBuf,
}

pub struct Reservation {
    file: File,
    pub keys: HashSet<Key>,
    /// The size of all that hooks have said in this context.
    pub spent: usize,
}

impl Ledger {
    pub fn of(paths: &Paths, conversation: u64) -> Self {
        Self {
            path: paths.ledgers().join(format!("{conversation:016x}")),
        }
    }

    /// Without the lock, so it may lack a hint that is being printed.
    pub fn keys(&self) -> HashSet<Key> {
        parse(&fs::read(&self.path).unwrap_or_default()).0
    }

    pub fn reserve(&self) -> Result<Reservation> {
        let mut file = files::open_private(&self.path)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        let (keys, spent) = parse(&bytes);
        Ok(Reservation { file, keys, spent })
    }

    pub fn clear(&self) -> Result<()> {
        if self.path.exists() {
            self.reserve()?.file.set_len(0)?;
        }
        Ok(())
    }

    /// Clears it unless it has been cleared for this mark before.
    pub fn clear_once(&self, mark: Key) -> Result<()> {
        let reservation = self.reserve()?;
        if !reservation.keys.contains(&mark) {
            reservation.file.set_len(0)?;
            reservation.confirm(&[mark], 0)?;
        }
        Ok(())
    }
}

// Each line break comes before its line, to end one that a full disk may have cut short.
impl Reservation {
    /// Fails on a full disk, where a hint could not be recorded and so would go out at every event.
    pub fn check_space(&mut self) -> Result<()> {
        Ok(self.file.write_all(b"\n")?)
    }

    pub fn confirm(mut self, keys: &[Key], size: usize) -> Result<()> {
        let new = keys
            .iter()
            .filter(|key| !self.keys.contains(key))
            .map(|key| format!("\n{:016x}", key.0));
        let lines: String = new
            .chain((size > 0).then(|| format!("\n={size}")))
            .collect();
        Ok(self.file.write_all(lines.as_bytes())?)
    }

    pub fn withdraw(mut self, keys: &[Key]) -> Result<()> {
        let lines: String = keys
            .iter()
            .map(|key| format!("\n-{:016x}", key.0))
            .collect();
        Ok(self.file.write_all(lines.as_bytes())?)
    }
}

fn parse(bytes: &[u8]) -> (HashSet<Key>, usize) {
    let (mut keys, mut spent) = (HashSet::new(), 0usize);
    let key = |hex: &str| u64::from_str_radix(hex, 16).ok().map(Key);
    for line in String::from_utf8_lossy(bytes).lines() {
        if let Some(size) = line.strip_prefix('=') {
            spent = spent.saturating_add(size.parse().unwrap_or(0));
        } else if let Some(withdrawn) = line.strip_prefix('-').and_then(key) {
            keys.remove(&withdrawn);
        } else {
            keys.extend(key(line));
        }
    }
    (keys, spent)
}

/// Removes the ledgers and journals of conversations that ended long ago.
pub fn prune(paths: &Paths) {
    [paths.ledgers(), paths.journals()]
        .iter()
        .for_each(|folder| files::remove_old(folder, "", KEPT_FOR));
}
