//! The projects whose notes have nowhere to apply.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use oncue_base::text::counted;
use oncue_notes::note::Note;
use oncue_notes::repository::Registry;
use serde::Serialize;

#[derive(Serialize)]
pub struct GoneProject {
    pub project: PathBuf,
    pub notes: usize,
    /// Whether oncue would know the repository if a session started in it.
    #[serde(skip)]
    is_known: bool,
}

/// Returns those of the notes' projects that are gone.
pub fn gone(registry: &Registry, notes: &[Note]) -> Vec<GoneProject> {
    let mut counts: BTreeMap<&Path, usize> = BTreeMap::new();
    for project in notes.iter().filter_map(|note| note.project.as_deref()) {
        *counts.entry(project).or_default() += 1;
    }
    counts.retain(|project, _| registry.is_gone(project));

    let describe = |(project, notes): (&Path, usize)| GoneProject {
        project: project.to_owned(),
        notes,
        is_known: registry.knows(project),
    };
    counts.into_iter().map(describe).collect()
}

impl fmt::Display for GoneProject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let project = self.project.to_string_lossy();
        let quoted = shlex::try_quote(&project).unwrap_or(project.clone());
        write!(out, "{project}, with {}: ", counted(self.notes, "note"))?;
        if self.is_known {
            out.write_str("they apply again once you work in its repository, or ")?;
        }
        write!(
            out,
            "run `oncue adopt {quoted}` in the project that should have them"
        )
    }
}
