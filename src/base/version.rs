//! The format version that each stored file states. A file of a newer one is never changed.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::files;

/// This is the format of notes, settings, examples and the records of imports.
pub const FORMAT: u64 = 1;

/// The error for a file that a later oncue wrote.
#[derive(Debug)]
pub struct Newer(u64);

impl std::error::Error for Newer {}

impl fmt::Display for Newer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "it has format {}, and this oncue reads up to {FORMAT}: upgrade oncue",
            self.0
        )
    }
}

pub fn check(format: Option<u64>) -> Result<(), Newer> {
    match format {
        Some(format) if format > FORMAT => Err(Newer(format)),
        _ => Ok(()),
    }
}

/// Returns an error only if the read failed because the file has a newer format.
pub fn spare_newer<T>(read: Result<T>) -> Result<()> {
    readable_or_broken(read).map(drop)
}

/// What was read, or None for a file that is merely broken and so may be replaced. A newer format
/// stays an error.
pub fn readable_or_broken<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is::<Newer>() => Err(error),
        Err(_) => Ok(None),
    }
}

/// The version is looked at first, since a newer file may have any shape.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let record: Value = serde_json::from_str(&files::read_text(path)?)?;
    check(record["format"].as_u64())?;
    Ok(serde_json::from_value(record)?)
}
