//! What git knows of one clone. Only the id and the stamps are cheap enough for every event.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use oncue_base::files::{FileStamp, stamp};
use oncue_base::text::fingerprint;
use serde::{Deserialize, Serialize};

use super::remote::Remote;
use crate::project::{holds_home, linked_git_folder};

/// No more of a clone's remote branches are compared with its origin.
const MOST_BRANCHES: usize = 100;

/// A project's `.git`, or a bare repository.
pub struct GitFolder {
    pub id: FolderId,
    pub project: PathBuf,
    path: PathBuf,
}

/// A git folder keeps its id when it moves within its disk. No copy has it, and no later folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FolderId(pub(super) String);

impl GitFolder {
    /// Returns None unless the project is the top of a repository.
    pub fn of(project: &Path) -> Option<Self> {
        if holds_home(project) || project.to_str().is_none() {
            return None;
        }
        let mut path = project.join(".git");
        if !path.exists() && is_bare(project) {
            path = project.to_owned();
        }

        let id = FolderId::of(&path)?;
        if path.is_file() {
            path = linked_git_folder(project)?;
        }
        Some(Self {
            id,
            project: project.to_owned(),
            path,
        })
    }

    /// This changes whenever a remote does.
    pub fn config_stamp(&self) -> FileStamp {
        stamp(&self.path.join("config")).unwrap_or_default()
    }

    /// This changes whenever another commit is checked out.
    pub fn head_stamp(&self) -> Option<FileStamp> {
        stamp(&self.path.join("logs/HEAD"))
    }

    pub fn head(&self) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", "HEAD"])
            .pop()
    }

    /// Returns those of the commits that this clone has.
    pub fn commits_among(&self, commits: &[&str]) -> Vec<String> {
        let is_hash = |commit: &&str| commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut arguments = vec!["rev-list", "--no-walk", "--ignore-missing"];
        arguments.extend(commits.iter().copied().filter(is_hash));
        self.run(&arguments)
    }

    /// Whether what this clone has fetched may have come from the other. A path that a remote names
    /// may hold another repository by now.
    pub fn may_be_clone_of(&self, other: &Self) -> bool {
        let fetched = self.run(&["rev-parse", "--remotes"]);
        let fetched: Vec<&str> = fetched
            .iter()
            .map(String::as_str)
            .take(MOST_BRANCHES)
            .collect();
        fetched.is_empty() || !other.commits_among(&fetched).is_empty()
    }

    /// The remote that this is a clone of. A remote with another name than `origin` may be only a
    /// template or a library. It counts if it had the hash `known` before, if it is the only one
    /// that branches track, or if it is the only one of all and is named as the project is.
    pub fn origin(&self, known: Option<&str>) -> Option<Remote> {
        let mut remotes = self.remotes();
        if remotes.is_empty() || remotes.contains_key("origin") {
            return remotes.remove("origin");
        }

        let was_origin = |remote: &Remote| Some(remote.hash().as_str()) == known;
        if remotes.values().any(was_origin) {
            return remotes.into_values().find(was_origin);
        }
        if remotes.len() == 1 && remotes.values().all(|one| one.has_name_of(&self.project)) {
            return remotes.into_values().next();
        }

        let tracking = self.run(&["config", "--get-regexp", r"^branch\..*\.remote$"]);
        let is_tracked = |name| {
            tracking
                .iter()
                .any(|line| line.ends_with(&format!(" {name}")))
        };
        remotes.retain(|name, _| is_tracked(name.clone()));
        let (_, first) = remotes.pop_first()?;
        remotes.is_empty().then_some(first)
    }

    fn remotes(&self) -> BTreeMap<String, Remote> {
        let mut remotes = BTreeMap::new();
        for line in self.run(&["remote", "--verbose"]) {
            if let Some((name, rest)) = line.split_once('\t')
                && let Some((url, _)) = rest.rsplit_once(" (fetch)")
            {
                remotes.insert(name.to_owned(), Remote::parse(url, &self.project));
            }
        }
        remotes
    }

    /// Returns the lines that git prints, of which there are none if it is missing or fails.
    fn run(&self, arguments: &[&str]) -> Vec<String> {
        let output = Command::new("git")
            .arg("--git-dir")
            .arg(&self.path)
            .args(arguments)
            // A partial clone would otherwise ask its server for a commit that it lacks.
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "")
            .stdin(Stdio::null())
            .output();

        let printed = output.map(|output| output.stdout).unwrap_or_default();
        let text = String::from_utf8_lossy(&printed);
        text.lines().map(str::to_owned).collect()
    }
}

impl FolderId {
    /// File systems reuse inodes at once, so the time of the folder's making counts too. Where
    /// that is not kept, a file that git writes only then stands for it.
    fn of(git_folder: &Path) -> Option<Self> {
        let metadata = fs::metadata(git_folder).ok()?;
        let made = metadata
            .created()
            .or_else(|_| fs::metadata(git_folder.join("description"))?.modified());
        let made = made.ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());

        let nanoseconds = made.unwrap_or_default().as_nanos();
        let hash = fingerprint(&[&metadata.ino().to_string(), &nanoseconds.to_string()]);
        Some(Self(format!("{hash:016x}")))
    }
}

pub fn is_bare(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}
