//! Carries the identity of notes' repositories in an export, so that they find them elsewhere.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_base::paths::Paths;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Relocation;
use super::git::FolderId;
use super::moves::former_name;
use super::registry::{KnownClone, Origin, Registry};
use crate::note::Note;
use crate::project::{Location, users_home};

/// An exported note has this field, and a stored one never does.
const FIELD: &str = "oncue_repository";

#[derive(Serialize, Deserialize)]
struct Label {
    clone: FolderId,
    origin: Origin,
    head: Option<String>,
}

/// The repositories that an export's notes belong to.
#[derive(Default)]
pub struct Arrival {
    labels: BTreeMap<PathBuf, Label>,
    /// The user's home folder on the machine that they come from.
    former_home: Option<PathBuf>,
}

/// Adds to each note which repository its project is.
pub fn label(registry: &Registry, notes: &mut [Note]) {
    for note in notes {
        let project = note.project.as_deref();
        if let Some(clone) = project.and_then(|project| registry.owner_of(project)) {
            let label = Label {
                clone: clone.id.clone(),
                origin: registry.repository_of(&clone.id),
                head: clone.head.clone(),
            };
            note.extra.insert(FIELD.to_owned(), json!(label));
        }
    }
}

impl Arrival {
    /// Takes the labels off the notes.
    pub fn of(notes: &mut [Note], former_home: Option<PathBuf>) -> Self {
        let mut labels = BTreeMap::new();
        for note in notes {
            if let Some(field) = note.extra.shift_remove(FIELD)
                && let Ok(label) = serde_json::from_value(field)
                && let Some(project) = &note.project
            {
                labels.insert(project.clone(), label);
            }
        }
        Self {
            labels,
            former_home,
        }
    }

    /// Records the repositories, and returns how the export's paths must change here.
    pub fn settle(&self, paths: &Paths) -> Result<Vec<Relocation>> {
        if self.labels.is_empty() {
            return Ok(Vec::from_iter(self.change_of_home()));
        }
        Registry::change(paths, |registry| self.place_in(registry))
    }

    /// Returns the same, and writes nothing.
    pub fn preview(&self, paths: &Paths) -> Vec<Relocation> {
        self.place_in(&mut Registry::load(paths).unwrap_or_default())
    }

    /// The innermost project comes first in the result, and the home last.
    fn place_in(&self, registry: &mut Registry) -> Vec<Relocation> {
        let homes = Vec::from_iter(self.change_of_home());
        if self.labels.is_empty() {
            return homes;
        }

        let mut likely_paths = Vec::new();
        for (project, label) in &self.labels {
            let mut path = project.clone();
            Relocation::apply(&homes, &mut path);
            registry.introduce(label, &path);
            likely_paths.push(path);
        }
        let mut places = likely_paths.clone();
        places.extend(std::env::current_dir().map(|here| Location::of(&here).project));
        places.extend(registry.clones.iter().map(|clone| clone.path.clone()));
        registry.survey(&[], &places);

        let mut relocations = Vec::new();
        for ((project, label), likely) in self.labels.iter().zip(likely_paths) {
            relocations.push(registry.place(label, project, likely));
        }
        relocations.sort_by_key(|one| Reverse(one.from.components().count()));
        relocations.extend(homes);
        relocations
    }

    fn change_of_home(&self) -> Option<Relocation> {
        let from = self.former_home.as_ref()?;
        // Every path is under the root, and few of them are the user's.
        from.parent()?;
        Some(Relocation::to_other_clone(from, users_home()?))
    }
}

impl Registry {
    /// Adds another machine's clone. Each clone here that has no origin may be its copy.
    fn introduce(&mut self, label: &Label, path: &Path) {
        if self.with_id(&label.clone).is_some() {
            return;
        }
        for clone in self.clones.iter_mut().filter(|own| own.origin.is_none()) {
            clone.config_stamp = None;
        }

        let is_own_origin = label.origin == Origin::Clone(label.clone.clone());
        self.clones.push(KnownClone {
            origin: (!is_own_origin).then(|| label.origin.clone()),
            head: label.head.clone(),
            ..KnownClone::new(label.clone.clone(), path.to_owned())
        });
    }

    /// Chooses the project for a label's notes: that of a clone of their repository, or else a path
    /// that nothing else has, under which they wait for one.
    fn place(&mut self, label: &Label, project: &Path, likely: PathBuf) -> Relocation {
        let mut clones: Vec<_> = self.clones_of(self.repository_of(&label.clone)).collect();
        clones.sort_by_key(|clone| (!clone.is_present(), clone.id != label.clone));
        let known = clones.iter().find_map(|clone| clone.projects.last());

        let to = match known {
            Some(known) => known.clone(),
            None if likely.exists() || self.knows(&likely) => former_name(&likely, &label.clone),
            None => likely,
        };
        if known.is_none() {
            for clone in self.clones.iter_mut().filter(|one| one.id == label.clone) {
                clone.projects.push(to.clone());
            }
        }
        Relocation::to_other_clone(project, &to)
    }
}
