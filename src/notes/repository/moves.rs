//! Decides whose notes must be rewritten, since their `project` is no longer where they apply.
//!
//! While its notes are rewritten, a clone has both the old project and the new one. So a kill at
//! any point leaves each note with its repository, and the move is taken up again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_base::paths::Paths;

use super::Relocation;
use super::git::FolderId;
use super::registry::{KnownClone, Origin, Registry};

/// A project that has lost its path is named with this sign and the start of its clone's id.
const FORMER_MARK: char = '@';
const FORMER_DIGITS: usize = 6;

struct Move {
    relocation: Relocation,
    /// The clone that gets the notes.
    receiver: FolderId,
}

/// Returns the next move, if there is any. The caller holds the writer, and rewrites the notes.
pub fn begin_move(paths: &Paths) -> Result<Option<Relocation>> {
    Registry::change(paths, |registry| {
        let next = registry.next_move()?;
        let to = &next.relocation.to;
        for clone in &mut registry.clones {
            if clone.id == next.receiver && !clone.projects.contains(to) {
                clone.projects.push(to.clone());
            }
        }
        Some(next.relocation)
    })
}

/// Records that no note has the relocation's old project any more. A clone at that path now has it.
pub fn end_move(paths: &Paths, relocation: &Relocation) -> Result<()> {
    Registry::change(paths, |registry| {
        for clone in &mut registry.clones {
            clone.projects.retain(|project| *project != relocation.from);
        }
        registry.look_at(&relocation.from);

        // A submodule moves with its superproject.
        for nested in &relocation.except {
            if let Ok(rest) = nested.strip_prefix(&relocation.from) {
                registry.look_at(&relocation.to.join(rest));
            }
        }
    })
}

/// Drops the clones that have gone and that nothing refers to. `used` has every note's project.
pub fn forget_unused(paths: &Paths, used: &HashSet<PathBuf>) -> Result<()> {
    Registry::change(paths, |registry| {
        let origins: Vec<Origin> = registry
            .clones
            .iter()
            .filter_map(|clone| clone.origin.clone())
            .collect();
        registry.clones.retain(|clone| {
            clone.projects.iter().any(|project| used.contains(project))
                || origins.contains(&Origin::Clone(clone.id.clone()))
                || clone.is_present()
        });
    })
}

impl Registry {
    pub fn has_move(&self) -> bool {
        self.next_move().is_some()
    }

    /// Counts the clones that are no longer where they were seen.
    pub fn absent_clones(&self) -> usize {
        self.clones.iter().filter(|one| !one.is_present()).count()
    }

    fn next_move(&self) -> Option<Move> {
        for clone in &self.clones {
            for project in &clone.projects {
                if let Some(next) = self.move_of(clone, project) {
                    return Some(next);
                }
            }
        }
        None
    }

    /// Notes go to their own clone, or else to another of their repository. If they can go to
    /// neither yet, they still make way for whatever has taken their path.
    fn move_of(&self, clone: &KnownClone, project: &Path) -> Option<Move> {
        let mut clones = self.clones_of(self.repository_of(&clone.id));
        let heir = std::iter::once(clone)
            .chain(&mut clones)
            .find(|other| other.is_present());
        if heir.is_some_and(|heir| heir.id == clone.id && heir.path == project) {
            return None;
        }

        if let Some(heir) = heir
            && self.may_take_its_path(heir, project)
        {
            let mut relocation = self.relocation(project, &heir.path);
            relocation.is_other_clone = heir.id != clone.id;
            return Some(Move {
                relocation,
                receiver: heir.id.clone(),
            });
        }

        let former = former_name(project, &clone.id);
        project.exists().then(|| Move {
            relocation: self.relocation(project, &former),
            receiver: clone.id.clone(),
        })
    }

    /// A clone may have its path unless notes of another still use that, besides those that are
    /// about to move.
    fn may_take_its_path(&self, heir: &KnownClone, moving: &Path) -> bool {
        let owner = self.owner_of(&heir.path);
        heir.path == moving || owner.is_none_or(|owner| owner.id == heir.id)
    }

    /// A repository that is nested in the one that moves has a move of its own.
    pub fn relocation(&self, from: &Path, to: &Path) -> Relocation {
        let projects = self.clones.iter().flat_map(|clone| &clone.projects);
        let nested = projects.filter(|project| *project != from && project.starts_with(from));
        Relocation {
            from: from.to_owned(),
            to: to.to_owned(),
            except: nested.cloned().collect(),
            is_other_clone: false,
        }
    }
}

/// A path that no folder has, for notes that wait for their repository to turn up.
pub(super) fn former_name(project: &Path, id: &FolderId) -> PathBuf {
    let mut name = project.as_os_str().to_owned();
    let digits: String = id.0.chars().take(FORMER_DIGITS).collect();
    name.push(format!("{FORMER_MARK}{digits}"));
    name.into()
}
