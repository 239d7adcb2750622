//! Brings the registry up to date with the disk. Git is asked only about what has changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::git::{FolderId, GitFolder, is_bare};
use super::registry::{KnownClone, Origin, Registry};
use super::remote::Remote;
use crate::project::Location;

/// One survey asks git about no more clones than this, beside those that it is for. So a hook ends
/// in time and keeps what it has learnt, however many projects there are.
const MOST_CHANGED_CLONES: usize = 8;

#[derive(PartialEq)]
pub(super) enum Progress {
    Done,
    /// Some clones are left for the next survey.
    Partial,
}

impl Registry {
    /// Looks at the known clones and the `others`, and last at the projects that it is for, since
    /// a clone is recognised by what is known of the rest.
    pub(super) fn survey(&mut self, others: &[PathBuf], own: &[PathBuf]) -> Progress {
        let known: Vec<PathBuf> = self.clones.iter().map(|clone| clone.path.clone()).collect();
        let mut progress = Progress::Done;
        let mut changed = 0;
        for project in known.iter().chain(others) {
            if !self.has_changed(project) {
                continue;
            }
            if changed == MOST_CHANGED_CLONES {
                progress = Progress::Partial;
                break;
            }
            self.look_at(project);
            changed += 1;
        }

        for project in own {
            self.look_at(project);
        }
        progress
    }

    fn has_changed(&self, project: &Path) -> bool {
        let Some(git) = GitFolder::of(project) else {
            return false;
        };
        let is_as_recorded =
            |clone: &KnownClone| clone.is_current(&git) && clone.head_stamp == git.head_stamp();
        !self.with_id(&git.id).is_some_and(is_as_recorded) || !self.knows(project)
    }

    /// Records the clone at the project's path, if there is one, and returns its id.
    pub(super) fn look_at(&mut self, project: &Path) -> Option<FolderId> {
        let git = GitFolder::of(project)?;
        let position = self.clones.iter().position(|clone| clone.id == git.id);
        let index = position.unwrap_or(self.clones.len());
        if position.is_none() {
            let clone = KnownClone::new(git.id.clone(), project.to_owned());
            self.clones.push(clone);
        }

        if self.owner_of(project).is_none() {
            self.clones[index].projects.push(project.to_owned());
        }

        let before = self.clones[index].clone();
        let clone = &mut self.clones[index];
        if before.config_stamp.is_none() || before.head_stamp != git.head_stamp() {
            clone.head_stamp = git.head_stamp();
            clone.head = git.head();
        }
        if !before.is_current(&git) {
            // These are set first, since a clone's origin may lead back to it.
            clone.path = project.to_owned();
            clone.config_stamp = Some(git.config_stamp());

            let remote = git.origin(before.remote.as_deref());
            self.clones[index].origin = self.origin_of(&before, &git, remote.as_ref());
            self.clones[index].remote = remote.as_ref().map(Remote::hash);
        }
        Some(git.id)
    }

    fn origin_of(
        &mut self,
        before: &KnownClone,
        git: &GitFolder,
        remote: Option<&Remote>,
    ) -> Option<Origin> {
        // What was found out stands, even if a local origin has since moved or been replaced.
        let is_unchanged = before.remote == remote.map(Remote::hash);
        if is_unchanged && before.origin.is_some() {
            return before.origin.clone();
        }

        if let Some(Remote::Local(path)) = remote
            && path.join(".git").exists()
            && let Some(original) = GitFolder::of(&Location::of(path).project)
            && git.may_be_clone_of(&original)
        {
            return self.look_at(&original.project).map(Origin::Clone);
        }

        match remote {
            // A bundle, or a clone that is out of reach, does not say whose it is.
            Some(Remote::Local(path)) if !is_server(path) => self.origin_by_commit(git, |_| true),
            Some(server) => Some(Origin::Server(server.hash())),
            // A copy beside its original may be the start of another project, but one that turns
            // up when the original has gone was moved between disks.
            None if before.config_stamp.is_none() => {
                self.origin_by_commit(git, |clone| !self.has_server(clone) && !clone.is_present())
            }
            None => None,
        }
    }

    /// Finds the one repository whose latest known commit this clone has. A first commit would not
    /// do, since all that is made from one template shares it.
    fn origin_by_commit(
        &self,
        git: &GitFolder,
        may_be_origin: impl Fn(&KnownClone) -> bool,
    ) -> Option<Origin> {
        let mut candidates: Vec<&KnownClone> = self.clones.iter().collect();
        candidates.retain(|clone| clone.id != git.id && may_be_origin(clone));

        let heads: Vec<&str> = candidates
            .iter()
            .filter_map(|clone| clone.head.as_deref())
            .collect();
        if heads.is_empty() {
            return None;
        }
        let held = git.commits_among(&heads);
        candidates.retain(|clone| clone.head.as_ref().is_some_and(|head| held.contains(head)));

        let repositories: BTreeSet<Origin> = candidates
            .iter()
            .map(|clone| self.repository_of(&clone.id))
            .collect();
        (repositories.len() == 1).then(|| Origin::Clone(candidates[0].id.clone()))
    }

    fn has_server(&self, clone: &KnownClone) -> bool {
        matches!(self.repository_of(&clone.id), Origin::Server(_))
    }
}

/// A bare repository is published to, as a server is. Its own origin may be a mere template.
fn is_server(path: &Path) -> bool {
    is_bare(path) || path.extension().is_some_and(|extension| extension == "git")
}
