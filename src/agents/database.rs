//! Conversations that an agent keeps in an SQLite database.
//!
//! Such a conversation's path is the database's, followed by the conversation's id as if that were
//! a file in it.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

/// A reader waits only while the agent recovers or closes its database.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

/// Opens a database for reading, which does not hold up an agent that is writing to it.
pub fn open(path: &Path) -> Option<Connection> {
    // Opening a pipe would block.
    if !path.is_file() {
        return None;
    }

    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).ok()?;
    connection.busy_timeout(LOCK_TIMEOUT).ok()?;
    Some(connection)
}

/// Opens the database that holds a conversation, and returns the conversation's id with it.
pub fn open_conversation(transcript: &Path) -> Option<(Connection, &str)> {
    let id = transcript.file_name()?.to_str()?;
    Some((open(transcript.parent()?)?, id))
}
