//! Accepted notes whose files are gone. A guard among them holds until the user accepts that.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use oncue_base::paths::Paths;

use crate::eligibility::TEAM_FOLDER;
use crate::note::Note;
use crate::project::Location;
use crate::trigger_cache::TriggerCache;
use crate::writer::Writer;

pub struct Removed {
    /// Where the file was.
    pub path: PathBuf,
    pub copy: Note,
}

/// Returns the notes of this repository and of the team folders that have lost their files, apart
/// from those that were off anyway.
pub fn removed(paths: &Paths, cache: &TriggerCache, location: &Location) -> Vec<Removed> {
    let mut all = Vec::new();
    for rule in &cache.rules {
        let Some(file) = &rule.team_file else {
            continue;
        };
        let path = location.top().join(TEAM_FOLDER).join(file);
        let is_here = rule
            .project
            .as_ref()
            .is_none_or(|own| location.is_project(own));

        if is_here
            && !path.is_file()
            && let Some(copy) = rule.note(paths)
            && copy.metadata.off.is_none()
        {
            all.push(Removed { path, copy });
        }
    }
    all
}

impl Removed {
    /// Forgets the copy. If its file comes back, it waits to be accepted as a new one.
    pub fn accept(&self, writer: &mut Writer) -> Result<String> {
        ensure!(
            !self.path.is_file(),
            "{} is back: run `oncue trust` again",
            self.path.display()
        );
        let file = writer.store().find(&self.copy.id)?;
        writer.forget(&file)
    }
}
