//! The proposals that the user has decided on, remembered as hashes of their wordings.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use oncue_base::files;
use oncue_base::paths::Paths;

use crate::Proposal;
use crate::grouping::Group;

pub(crate) struct Rejections {
    hashes: HashSet<String>,
}

/// For the id of each proposal that was offered, the hashes of its wordings.
type Offered = HashMap<String, Vec<u64>>;

/// Keeps the proposals with these ids from coming again. If an id is unknown, nothing changes.
pub fn reject(paths: &Paths, ids: &[String]) -> Result<()> {
    let offered = offered(paths);
    // The first line break ends any line that a full disk has cut short.
    let mut lines = "\n".to_owned();
    for id in ids {
        let keys = offered.get(id);
        for key in keys.with_context(|| format!("no proposal has the id {id:?}"))? {
            lines += &format!("{key:016x}\n");
        }
    }

    let path = paths.rejections();
    let mut file = files::open_private(&path)?;
    file.write_all(lines.as_bytes())
        .and_then(|()| file.sync_all())
        .with_context(|| format!("cannot write {}", path.display()))
}

impl Rejections {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = paths.rejections();
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = String::from_utf8_lossy(&bytes);
        Ok(Self {
            hashes: text.lines().map(str::to_owned).collect(),
        })
    }

    /// A point stays rejected when it is made again in other words.
    pub fn has_any_of(&self, group: &Group) -> bool {
        let mut keys = group.keys().into_iter();
        keys.any(|key| self.hashes.contains(&format!("{key:016x}")))
    }
}

/// Lets a later process reject these proposals by their ids.
pub(crate) fn remember_offered(paths: &Paths, proposals: &[Proposal]) -> Result<()> {
    let mut offered = offered(paths);
    for proposal in proposals {
        offered.insert(proposal.id.clone(), proposal.keys.clone());
    }
    files::replace(&offered_file(paths), &serde_json::to_vec(&offered)?)
}

fn offered(paths: &Paths) -> Offered {
    let bytes = std::fs::read(offered_file(paths)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn offered_file(paths: &Paths) -> PathBuf {
    paths.learn_cache().join("offered")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{group_of, home, said};

    fn group(wordings: &[&str]) -> Group {
        let evidence = wordings.iter().map(|words| said(words, "a", "/shop"));
        group_of(evidence.collect())
    }

    fn offer(paths: &Paths, wordings: &[&str]) -> String {
        let proposals = [Proposal::of(&group(wordings))];
        remember_offered(paths, &proposals).unwrap();
        proposals[0].id.clone()
    }

    #[test]
    fn a_rejection_holds_for_each_wording_and_outlasts_the_cache() {
        let (_folder, paths) = home();
        reject(&paths, &[offer(&paths, &["use pnpm", "pnpm please"])]).unwrap();
        std::fs::remove_dir_all(paths.cache()).unwrap();

        let rejections = Rejections::load(&paths).unwrap();
        assert!(rejections.has_any_of(&group(&["never npm", "pnpm please"])));
        assert!(!rejections.has_any_of(&group(&["no tabs"])));
    }

    #[test]
    fn an_unknown_id_is_named_and_nothing_is_rejected() {
        let (_folder, paths) = home();
        let ids = [offer(&paths, &["use pnpm"]), "nope".to_owned()];
        let error = reject(&paths, &ids).unwrap_err();
        assert_eq!(error.to_string(), "no proposal has the id \"nope\"");
        assert!(!paths.rejections().exists());
    }
}
