//! Which projects are one repository, and where each is now.
//!
//! A note's `project` is the path of the clone in which it was written. The registry remembers
//! which clone that was, so the note applies in all clones of its repository, wherever they are,
//! and in no other repository that takes the path. Rewriting the notes after a move comes later,
//! and no hint depends on it.

mod git;
mod moves;
mod registry;
mod relocation;
mod remote;
mod survey;
mod travel;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use oncue_base::paths::Paths;

use git::GitFolder;
pub use moves::{begin_move, end_move, forget_unused};
pub use registry::Registry;
pub use relocation::Relocation;
use survey::Progress;
pub use travel::{Arrival, label};

use crate::project::Location;
use crate::trigger_cache::TriggerCache;

/// An event waits no longer than this to learn which projects have notes.
const CATALOG_TIME: Duration = Duration::from_millis(100);
/// This ends a full survey even if some clone looks changed every time.
const MOST_SURVEYS: usize = 100;

/// Tells the location which projects are its repository's. This reads one small file, unless the
/// clone is new, or its place or its settings have changed.
pub(crate) fn recognise(paths: &Paths, location: &mut Location) {
    let own: Vec<GitFolder> = location.projects().filter_map(GitFolder::of).collect();
    let mut registry = Registry::load(paths).unwrap_or_default();

    if !own.iter().all(|git| registry.is_current(git)) && paths.notes().exists() {
        let others = projects_with_notes(paths, Some(Instant::now() + CATALOG_TIME));
        let own = projects_of(location);
        let surveyed = Registry::change(paths, |stored| {
            stored.survey(&others, &own);
            stored.clone()
        });
        match surveyed {
            Ok(surveyed) => registry = surveyed,
            // Guards must hold on a full disk too.
            Err(_) => {
                registry.survey(&others, &own);
            }
        }
    }

    let mut ours = Vec::new();
    for git in &own {
        let clones = registry.clones_of(registry.repository_of(&git.id));
        let projects: Vec<PathBuf> = clones.flat_map(|clone| clone.projects.clone()).collect();
        location.add_clones(&git.project, &projects);
        ours.extend(projects);
    }
    for project in registry.clones.iter().flat_map(|clone| &clone.projects) {
        if !ours.contains(project) && location.is_in(Some(project)) && project.exists() {
            location.exclude(project);
        }
    }
}

/// Records how this location's clone, every known one and every one with notes stand now.
pub fn survey(paths: &Paths, location: &Location) -> Result<Registry> {
    let others = projects_with_notes(paths, None);
    for _ in 0..MOST_SURVEYS {
        if Registry::change(paths, |registry| registry.survey(&others, &[]))? == Progress::Done {
            break;
        }
    }
    Registry::change(paths, |registry| {
        registry.survey(&[], &projects_of(location));
        registry.clone()
    })
}

/// Asks git whether two projects are clones of one repository, and records neither.
pub fn are_clones(one: &Path, other: &Path) -> bool {
    let mut registry = Registry::default();
    let Some(one) = registry.look_at(one) else {
        return false;
    };
    let Some(other) = registry.look_at(other) else {
        return false;
    };
    registry.repository_of(&one) == registry.repository_of(&other)
}

/// Records the clone that a note is about to be saved for.
pub(crate) fn register(paths: &Paths, project: &Path) -> Result<()> {
    if GitFolder::of(project).is_none() {
        return Ok(());
    }
    let is_owner = Registry::change(paths, |registry| {
        let id = registry.look_at(project);
        registry.owner_of(project).map(|owner| &owner.id) == id.as_ref()
    })?;
    ensure!(
        is_owner,
        "{} still has the notes of an earlier repository: try again",
        project.display()
    );
    Ok(())
}

/// The cache lists the projects as of its last refresh. The writer has registered any later one,
/// unless the registry is gone.
fn projects_with_notes(paths: &Paths, until: Option<Instant>) -> Vec<PathBuf> {
    let cache = if paths.repositories().exists() {
        TriggerCache::load(paths, until)
    } else {
        TriggerCache::refresh(paths, until)
    };
    cache.projects().map(Path::to_owned).collect()
}

fn projects_of(location: &Location) -> Vec<PathBuf> {
    location.projects().map(Path::to_owned).collect()
}

impl Registry {
    /// Whether this clone, and each other that shares its notes, is as it was recorded.
    fn is_current(&self, git: &GitFolder) -> bool {
        let is_known = self.with_id(&git.id).is_some_and(|own| own.is_current(git));
        let mut clones = self.clones_of(self.repository_of(&git.id));
        is_known
            && clones.all(|other| {
                other.id == git.id || other.git_folder().is_none_or(|git| other.is_current(&git))
            })
    }

    /// Whether the notes of this project have no folder to apply in.
    pub fn is_gone(&self, project: &Path) -> bool {
        let Some(owner) = self.owner_of(project) else {
            return !project.exists();
        };
        let mut clones = self.clones_of(self.repository_of(&owner.id));
        !clones.any(|clone| clone.is_present())
    }

    /// The values of a note's `project` that stand for any clone of this project's repository.
    pub fn projects_of_repository(&self, project: &Path) -> Vec<PathBuf> {
        let Some(owner) = self.owner_of(project) else {
            return Vec::new();
        };
        let clones = self.clones_of(self.repository_of(&owner.id));
        clones.flat_map(|clone| clone.projects.clone()).collect()
    }

    /// Whether oncue would know the project's repository if it saw it again.
    pub fn knows(&self, project: &Path) -> bool {
        self.owner_of(project).is_some()
    }
}
