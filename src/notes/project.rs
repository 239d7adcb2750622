//! Which project a folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use oncue_base::paths::Paths;
use serde::{Deserialize, Serialize};

use crate::note::Note;
use crate::repository;

/// No longer path can be opened. A path from an event is cut to this, since resolving it takes a
/// system call for each folder.
pub const LONGEST_PATH: usize = 4096;

static USERS_HOME: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::home_dir().as_deref().map(resolve));

/// Where an event happens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Location {
    folder: PathBuf,
    /// The git repository's main checkout, which its worktrees share. Outside git it is the folder.
    pub project: PathBuf,
    /// The top of the git checkout or worktree that the folder is in.
    pub checkout: Option<PathBuf>,
    /// The projects of this repository's other clones, and the paths that it has moved from.
    #[serde(default)]
    clones: Vec<PathBuf>,
    /// The projects whose paths lead here, but whose repositories are no longer there.
    #[serde(default)]
    excluded: Vec<PathBuf>,
    /// The other projects whose notes apply here: a submodule's superprojects, and both a bare
    /// repository and the folder that holds it.
    #[serde(default)]
    related: Vec<PathBuf>,
    /// Where the project's files were, in a conversation that took place elsewhere.
    #[serde(default)]
    former_roots: Vec<PathBuf>,
}

impl Location {
    /// Returns the location, knowing which notes are its repository's wherever they were written.
    /// The folder need not exist.
    pub fn find(paths: &Paths, folder: &Path) -> Self {
        Self::of(folder).recognised(paths)
    }

    /// Learns which projects are this repository's.
    pub fn recognised(mut self, paths: &Paths) -> Self {
        self.clones.clear();
        self.excluded.clear();
        repository::recognise(paths, &mut self);
        self
    }

    /// Goes by paths alone. To learn which notes apply in a folder, use [`Self::find`].
    pub fn of(folder: &Path) -> Self {
        let folder = resolve(folder);
        let checkout = folder
            .ancestors()
            .find(|ancestor| ancestor.join(".git").exists());
        let mut location = Self {
            checkout: checkout.map(Path::to_owned),
            project: folder.clone(),
            folder: folder.clone(),
            ..Self::default()
        };

        // A home that is kept in git does not make one project of all the folders in it.
        if let Some(top) = checkout.filter(|top| !holds_home(top)) {
            location.project = top.to_owned();
            if let Some(git_folder) = linked_git_folder(top) {
                location.follow_link(top, git_folder);
            }
        }
        location
    }

    /// Finds the project of a checkout whose `.git` is a file that points to `git_folder`.
    fn follow_link(&mut self, top: &Path, git_folder: PathBuf) {
        if let Some(common) = common_git_folder(&git_folder) {
            self.project = match common.parent() {
                Some(main_checkout) if common.ends_with(".git") => main_checkout.to_owned(),
                // A bare repository has no checkout of its own.
                _ => common,
            };
            self.related
                .extend(holder_of(&self.project).map(Path::to_owned));
        } else if git_folder.parent() == Some(top) {
            self.related.push(git_folder);
        } else if is_submodules(&git_folder)
            && let Some(above) = top.parent().map(Self::of)
            && above.checkout.is_some()
        {
            self.related = above.related;
            self.related.push(above.project);
        }
    }

    /// The location of the current folder.
    pub fn here(paths: &Paths) -> Result<Self> {
        let folder = std::env::current_dir().context("cannot find the current folder")?;
        Ok(Self::find(paths, &folder))
    }

    /// A bare repository such as `shop/.bare` has the name of the folder that holds it.
    pub fn name(&self) -> String {
        let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
        let mut named = self.project.as_path();
        if named.file_name().is_some_and(is_hidden) {
            named = holder_of(named).unwrap_or(named);
        }
        named
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// The project to confine a new note to. A folder that holds unrelated work is none.
    pub fn project_for_notes(&self) -> Result<PathBuf> {
        let is_shared = holds_home(&self.project)
            || self.project.parent().is_none()
            || self.project == resolve(&std::env::temp_dir());
        ensure!(!is_shared, "{} is no project", self.project.display());
        Ok(self.project.clone())
    }

    pub fn admits(&self, note: &Note) -> bool {
        self.is_in(note.project.as_deref()) || self.inherits(note)
    }

    /// Agents load a plain folder's rule file in every repository below it. Its notes must reach
    /// as far, or slimming the file would lose its rules there.
    fn inherits(&self, note: &Note) -> bool {
        let (Some(folder), Some(source)) = (&note.project, &note.metadata.source) else {
            return false;
        };
        source.parent() == Some(folder)
            && self.is_below(Some(folder))
            && !folder.join(".git").exists()
    }

    /// Whether [`Self::admits`] could hold for a note of the project `scope`.
    pub fn may_admit(&self, scope: Option<&Path>) -> bool {
        self.is_in(scope) || self.is_below(scope)
    }

    /// Whether the notes of the project `scope` apply here. Those of None apply everywhere, and no
    /// others reach into a separate repository.
    pub fn is_in(&self, scope: Option<&Path>) -> bool {
        let Some(scope) = scope else {
            return true;
        };
        if self.excluded.iter().any(|other| other == scope) {
            return false;
        }
        if self.is_project(scope) || self.related.iter().any(|related| related == scope) {
            return true;
        }
        self.folder.starts_with(scope)
            && self
                .checkout
                .as_ref()
                .is_none_or(|top| scope.starts_with(top))
    }

    /// Whether the project is this one, in this clone or in another.
    pub fn is_project(&self, project: &Path) -> bool {
        let is_excluded = self.excluded.iter().any(|other| other == project);
        (self.project == project && !is_excluded) || self.clones.iter().any(|own| own == project)
    }

    /// The projects of this repository's other clones, and the paths that it has moved from.
    pub fn clones(&self) -> &[PathBuf] {
        &self.clones
    }

    /// Where a file of any of this repository's clones is in this checkout.
    pub fn own_copy_of(&self, file: &Path) -> Option<PathBuf> {
        let checkout = self.checkout.as_ref()?;
        if file.starts_with(checkout) {
            return None;
        }
        let mut projects = self.clones.iter().chain([&self.project]);
        let relative = projects.find_map(|project| file.strip_prefix(project).ok())?;
        Some(checkout.join(relative))
    }

    /// Whether this is below the folder, in whichever repository. Everything is below None.
    pub fn is_below(&self, folder: Option<&Path>) -> bool {
        let Some(above) = folder else {
            return true;
        };
        let is_above = |folder: &Path| self.folder.starts_with(folder);
        self.project.starts_with(above)
            || is_above(above)
            || self.own_copy_of(above).is_some_and(|own| is_above(&own))
    }

    /// The project, and then those that are related to it.
    pub(crate) fn projects(&self) -> impl Iterator<Item = &Path> {
        let projects = [&self.project].into_iter().chain(&self.related);
        projects.map(PathBuf::as_path)
    }

    /// Lets the notes of `clones` apply wherever those of one of [`Self::projects`] do.
    pub(crate) fn add_clones(&mut self, project: &Path, clones: &[PathBuf]) {
        let others = clones.iter().filter(|clone| *clone != project).cloned();
        if project == self.project {
            self.clones.extend(others);
        } else {
            self.related.extend(others);
        }
    }

    pub(crate) fn exclude(&mut self, project: &Path) {
        self.excluded.push(project.to_owned());
    }

    /// The checkout's top, or outside git the folder itself.
    pub fn top(&self) -> &Path {
        self.checkout.as_ref().unwrap_or(&self.folder)
    }

    /// Where a project's files are: in this checkout, if it is one of that repository's.
    pub fn top_of<'a>(&'a self, project: Option<&'a Path>) -> &'a Path {
        project
            .filter(|project| !self.is_project(project))
            .unwrap_or(self.top())
    }

    /// What a relative glob may start from.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.checkout
            .iter()
            .chain([&self.folder])
            .chain(&self.former_roots)
    }

    /// Lets relative globs match the files of a conversation that took place at `former`.
    pub fn add_former_roots(&mut self, former: &Self) {
        self.former_roots.extend(former.roots().cloned());
    }
}

/// The path with the symlinks in its existing part resolved.
pub fn resolve(path: &Path) -> PathBuf {
    for start in path.ancestors() {
        if let Ok(resolved) = fs::canonicalize(start)
            && let Ok(rest) = path.strip_prefix(start)
        {
            return resolved.components().chain(rest.components()).collect();
        }
    }
    path.to_owned()
}

/// Makes a path absolute. A file that is a link, as CLAUDE.md often is, keeps its own name.
pub fn located(path: &Path) -> Result<PathBuf> {
    let path =
        std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => Ok(resolve(folder).join(name)),
        _ => Ok(resolve(&path)),
    }
}

/// The user's home folder, with its links resolved.
pub fn users_home() -> Option<&'static Path> {
    USERS_HOME.as_deref()
}

/// Whether the folder is the user's home, or is above it.
pub(crate) fn holds_home(folder: &Path) -> bool {
    users_home().is_some_and(|home| home.starts_with(folder))
}

/// Where the checkout's `.git` points, if that is a file.
pub(crate) fn linked_git_folder(top: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(top.join(".git")).ok()?;
    fs::canonicalize(top.join(pointer.strip_prefix("gitdir:")?.trim())).ok()
}

/// The git folder that a linked worktree shares with the repository's other checkouts.
fn common_git_folder(git_folder: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(git_folder.join("commondir")).ok()?;
    fs::canonicalize(git_folder.join(pointer.trim())).ok()
}

/// The folder above a bare repository, if that folder's `.git` points to it.
fn holder_of(repository: &Path) -> Option<&Path> {
    let above = repository.parent()?;
    (linked_git_folder(above)? == repository).then_some(above)
}

/// Git keeps a submodule's git folder under `modules` in that of its superproject.
fn is_submodules(git_folder: &Path) -> bool {
    git_folder
        .ancestors()
        .any(|ancestor| ancestor.ends_with("modules") && ancestor.with_file_name("HEAD").is_file())
}
