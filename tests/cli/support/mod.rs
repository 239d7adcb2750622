//! What the tests share: a scratch home, ways to run a command, agents' events, and checks.

mod events;
mod fixtures;
mod home;
pub mod hub;
mod killer;
mod process;
mod repositories;

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

pub use events::*;
pub use home::Home;
pub use killer::Killer;
pub use process::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_oncue");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const NONE: [&str; 0] = [];
pub const COMMIT_NOTE: &str = "Start each commit subject with the ticket number";

/// A memory file with a plain fact, a correction and a deprecated entry.
pub const MEMORY: &str = "\
# Memory

## Backups
- Backup schedule: nightly at 2, to the office disk
- Restores need a ticket

## Learnings
- Fonts load late on Safari
- The mailer drops attachments over 9 MB
- Never rename a published slug
- Backup schedule CHANGED: hourly, to the vault
- [DEPRECATED] Vendor the icon set by hand
";

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is missing from: {text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in: {text}");
}

/// Waits for something that must happen, however loaded the machine is.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    const PATIENCE: Duration = Duration::from_secs(120);

    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn jsonl(records: impl IntoIterator<Item = Value>) -> String {
    records
        .into_iter()
        .map(|record| format!("{record}\n"))
        .collect()
}

#[track_caller]
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Makes the file look as if it was last changed so many days ago.
pub fn backdate(path: impl AsRef<Path>, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
    File::open(path).unwrap().set_modified(then).unwrap();
}
