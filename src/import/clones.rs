//! Keeps one import for a repository, in whichever clone or worktree its files are named.

use std::path::{Path, PathBuf};

use oncue_base::paths::Paths;
use oncue_notes::project::Location;
use oncue_notes::repository::Relocation;

use crate::discover::Discovery;
use crate::record::ImportRecord;

/// Makes the files stand for those that were imported in another checkout of their repository. As
/// an import of their own they would double each note, and bring back those that were forgotten.
pub(crate) fn join_earlier_import(paths: &Paths, discovery: &mut Discovery) {
    if !discovery.scope.is_chosen()
        && let Some(way) = way_from_earlier_import(paths, &discovery.root)
    {
        discovery.read_in(&way);
    }
}

/// Returns the path under which a file or folder was imported, which may be in another checkout.
pub(crate) fn imported_path(paths: &Paths, path: &Path) -> PathBuf {
    let way = way_from_earlier_import(paths, path);
    let elsewhere = way.and_then(|way| way.reversed().of(path));
    elsewhere.unwrap_or_else(|| path.to_owned())
}

fn way_from_earlier_import(paths: &Paths, root: &Path) -> Option<Relocation> {
    let records = ImportRecord::list(paths).records;
    let is_imported = records.iter().any(|record| record.path.starts_with(root));
    if is_imported || records.is_empty() {
        return None;
    }

    let location = Location::find(paths, root);
    let checkout = location.checkout.as_ref()?;
    let inner_path = root.strip_prefix(checkout).ok()?;
    let has_import = |clone: &Path| {
        let own_root = clone.join(inner_path);
        records.iter().any(|record| {
            record.path.starts_with(&own_root)
                && record
                    .project
                    .as_deref()
                    .is_some_and(|project| location.is_project(project))
        })
    };

    let mut clones = location.clones().iter().chain([&location.project]);
    let clone = clones.find(|clone| has_import(clone))?;
    Some(Relocation::to_other_clone(clone, checkout))
}
