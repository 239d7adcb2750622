//! Printing, for people and for programs.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::note::Note;
use crate::text::{counted, printable, squeeze};

pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

/// One line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

pub fn complain(level: &str, message: &str) {
    writeln!(io::stderr(), "{level}: {}", printable(message)).ok();
}

pub fn warn_of(faults: &[anyhow::Error]) {
    faults.iter().for_each(|fault| complain("warning", &format!("{fault:#}")));
}

/// Reports the faults of a command that did the rest of its work, and fails if there are any.
pub fn fail_on(faults: &[anyhow::Error], noun: &str) -> Result<()> {
    warn_of(faults);
    ensure!(faults.is_empty(), "{} left out", counted(faults.len(), noun));
    Ok(())
}

pub fn note(note: &Note) -> io::Result<()> {
    line(&format!("[{}] {}", note.date().unwrap_or_default(), note.content))?;
    line(&format!("  when: {}", squeeze(&note.when)))?;
    if let Some(project) = &note.project {
        line(&format!("  project: {}", project.display()))?;
    }
    line(&format!("  id: {}", note.id))
}
