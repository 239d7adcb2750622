//! Which notes a conversation already holds: a file of their keys, one to a line.
//!
//! Holding the file's lock is a hook's reservation. It covers reading, printing and recording, so
//! that parallel hooks cannot print one note twice, and it ends when its holder dies.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::files;
use crate::note::Key;
use crate::paths::Paths;

/// Claude Code keeps a conversation for 30 days unless told otherwise.
const KEPT_FOR: Duration = Duration::from_secs(60 * 24 * 3600);

pub struct Ledger {
    path: PathBuf,
}

pub struct Reservation {
    file: File,
    pub delivered: HashSet<Key>,
}

impl Ledger {
    pub fn of(paths: &Paths, conversation: u64) -> Self {
        Self { path: paths.ledgers().join(format!("{conversation:016x}")) }
    }

    /// Without the lock, so it may lack a hint that is being printed.
    pub fn delivered(&self) -> HashSet<Key> {
        keys(&fs::read(&self.path).unwrap_or_default())
    }

    pub fn reserve(&self) -> Result<Reservation> {
        let mut file = files::open_private(&self.path)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(Reservation { file, delivered: keys(&bytes) })
    }

    pub fn clear(&self) -> Result<()> {
        if self.path.exists() {
            self.reserve()?.file.set_len(0)?;
        }
        Ok(())
    }
}

impl Reservation {
    /// Fails on a full disk, where a hint could not be recorded and so would go out at every event.
    pub fn check_space(&mut self) -> Result<()> {
        Ok(self.file.write_all(b"\n")?)
    }

    pub fn confirm(mut self, keys: &[Key]) -> Result<()> {
        // The line break comes first, to end a line that a full disk may have cut short.
        let lines: String =
            keys.iter().filter(|key| !self.delivered.contains(key)).map(|key| format!("\n{:016x}", key.0)).collect();
        Ok(self.file.write_all(lines.as_bytes())?)
    }
}

fn keys(bytes: &[u8]) -> HashSet<Key> {
    String::from_utf8_lossy(bytes).lines().filter_map(|line| u64::from_str_radix(line, 16).ok()).map(Key).collect()
}

/// Removes the ledgers of conversations that ended long ago.
pub fn prune(paths: &Paths) {
    for entry in fs::read_dir(paths.ledgers()).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|meta| meta.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
