//! What waits for `oncue trust`.

use std::fmt;

use anyhow::{Result, bail};
use oncue_base::paths::Paths;

use super::{Removed, Shared, named, removed, shared};
use crate::project::Location;
use crate::store;
use crate::trigger_cache::TriggerCache;
use crate::writer::Writer;

pub enum Change {
    /// A file is new, or differs from what the user accepted.
    Shared(Box<Shared>),
    Removed(Box<Removed>),
}

/// Returns the changes to the notes with these ids, or with no ids to all, and an error for each
/// file that cannot be read.
pub fn changes(
    paths: &Paths,
    here: &Location,
    ids: &[String],
) -> Result<(Vec<Change>, Vec<anyhow::Error>)> {
    let (mut files, errors) = shared(paths, here);
    let mut gone = removed(paths, &TriggerCache::load(paths, None), here);

    let mut chosen = Vec::new();
    for id in ids {
        let whole = gone.iter().find(|one| one.copy.id == *id);
        let mut by_start = gone.iter().filter(|one| store::is_prefix(id, &one.copy.id));
        let path = match (whole, named(&files, id), by_start.next(), by_start.next()) {
            (Some(one), ..) | (None, None, Some(one), None) => &one.path,
            (None, Some(one), ..) => &one.path,
            _ => match errors.first() {
                Some(error) => bail!("the team has no note {id} that can be read: {error:#}"),
                None => bail!("the team has no note {id} here, or several that start so"),
            },
        };
        chosen.push(path.clone());
    }
    files.retain(|one| one.is_waiting() && (ids.is_empty() || chosen.contains(&one.path)));
    gone.retain(|one| ids.is_empty() || chosen.contains(&one.path));

    // Removals come last, so that a renamed guard is never off.
    let mut all: Vec<Change> = files
        .into_iter()
        .map(|one| Change::Shared(one.into()))
        .collect();
    all.extend(gone.into_iter().map(|one| Change::Removed(one.into())));
    Ok((all, errors))
}

impl Change {
    /// Returns the id of the user's copy.
    pub fn accept(&self, writer: &mut Writer, here: &Location) -> Result<String> {
        match self {
            Self::Shared(file) => Ok(file.accept(writer, here)?.id),
            Self::Removed(file) => file.accept(writer),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Shared(file) => file.fmt(out),
            Self::Removed(file) => file.fmt(out),
        }
    }
}
