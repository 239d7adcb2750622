//! Repeats the imports whose files have changed.
//!
//! A root is a file or folder that the user has imported. The metadata of its files is compared
//! with a hash in the cache, so nothing is parsed or locked unless a file has changed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_notes::project::Location;
use oncue_notes::repository::Relocation;
use oncue_notes::writer::Writer;

use crate::discover::{Discovery, turn_of};
use crate::plan::{self, Occasion};
use crate::record::ImportRecord;
use crate::walk::{Walk, has_markdown_name};
use crate::{commit, follow_moves, loader};

/// Brings the imported notes that apply at a location in step with their sources. After
/// `search_until`, new files are looked for only beside the known ones.
///
/// An error with one root does not keep the others from being followed.
pub fn follow(paths: &Paths, location: &Location, search_until: Instant) -> Result<()> {
    follow_moves(paths, location)?;
    let location = &location.clone().recognised(paths);

    let records = ImportRecord::list(paths).records;
    let applies = |record: &&ImportRecord| location.may_admit(record.project.as_deref());

    let mut outcome = follow_rootless(paths, records.iter().filter(applies));
    for root in records.iter().filter(|record| record.is_root) {
        let known: Vec<&ImportRecord> = records
            .iter()
            .filter(|record| record.was_found_from(&root.path))
            .collect();

        // A clone that has an import of its own follows that one.
        let to_here = way_here(root, location);
        let own_root = to_here.as_ref().and_then(|way| way.of(&root.path));
        if records
            .iter()
            .any(|own| own.is_root && Some(&own.path) == own_root.as_ref())
        {
            continue;
        }

        let is_near = root.path.starts_with(&location.project);
        if is_near || known.is_empty() || known.iter().any(applies) {
            let followed = follow_root(paths, &root.path, to_here.as_ref(), &known, search_until)
                .with_context(|| format!("cannot import {} again", root.path.display()));
            outcome = outcome.and(followed);
        }
    }
    outcome
}

/// What was imported in another clone of the repository is read in the one that the session is in,
/// since the other may never be pulled again. A scope that the user chose is not that clone's own.
fn way_here(root: &ImportRecord, location: &Location) -> Option<Relocation> {
    let project = Location::of(&root.path).project;
    let is_other_clone = location.clones().contains(&project) && root.path.starts_with(&project);
    let is_for_repository = !root.is_scope_chosen || root.project.as_ref() == Some(&project);
    (is_other_clone && is_for_repository)
        .then(|| Relocation::to_other_clone(&project, &location.project))
}

fn follow_root(
    paths: &Paths,
    root: &Path,
    to_here: Option<&Relocation>,
    known: &[&ImportRecord],
    until: Instant,
) -> Result<()> {
    let known: Vec<PathBuf> = known
        .iter()
        .map(|file| place_of(&file.path, to_here))
        .collect();
    let mut walk = Walk::of(&place_of(root, to_here), Some(until))?;
    if walk.is_cut_short {
        walk.files = files_beside(&known);
    }

    let name = fingerprint(&[&root.to_string_lossy()]);
    let state_file = paths.followed().join(format!("{name:016x}"));
    let state = state_of(&walk, &known)?;
    if fs::read_to_string(&state_file).is_ok_and(|last| last == state) {
        return Ok(());
    }

    import_again(paths, root, to_here, walk)?;
    files::replace(&state_file, state.as_bytes())
}

fn place_of(path: &Path, to_here: Option<&Relocation>) -> PathBuf {
    let here = to_here.and_then(|way| way.of(path));
    here.unwrap_or_else(|| path.to_owned())
}

/// Files whose records name no root become roots once one of them changes. Indexes go first, since
/// a file that they link to is best read through them.
fn follow_rootless<'a>(
    paths: &Paths,
    records: impl Iterator<Item = &'a ImportRecord>,
) -> Result<()> {
    let mut records: Vec<_> = records.filter(|file| file.has_unknown_root()).collect();
    let is_stale = |file: &&ImportRecord| file.source_has_changed() || file.source_is_deleted();
    if !records.iter().any(is_stale) {
        return Ok(());
    }

    records.sort_by_key(|file| turn_of(&file.path));
    for file in records {
        if ImportRecord::load(paths, &file.path)?.has_unknown_root() {
            import_again(paths, &file.path, None, Walk::of(&file.path, None)?)?;
        }
    }
    Ok(())
}

/// The files are read under the lock, so that an older text cannot overwrite a newer one.
fn import_again(
    paths: &Paths,
    root: &Path,
    to_here: Option<&Relocation>,
    walk: Walk,
) -> Result<()> {
    let mut writer = Writer::lock(paths)?;
    let record = ImportRecord::load(paths, root)?;
    let is_taken_back = !record.is_root && !record.has_unknown_root();
    if is_taken_back {
        return Ok(());
    }

    let mut discovery = Discovery::read(&place_of(root, to_here), walk, &record.scope());
    if let Some(way) = to_here {
        discovery.read_in(way);
    }
    discovery.sources.retain(|source| {
        let mut taken_back = record.taken_back.iter();
        !taken_back.any(|path| source.path.starts_with(path))
    });

    // What is left out of a file is not tried again until the file changes, but a failed write is.
    let mut plan = plan::plan_sources(paths, discovery, Occasion::Followed)?;
    plan.report.errors.clear();
    let mut report = commit::commit(&mut writer, plan)?;
    if let Some(error) = report.errors.pop() {
        return Err(error);
    }

    // A copy that waits to be put in place must not bring back an outdated text.
    for source in report.sources.iter().filter(|file| !file.is_slimmed()) {
        if to_here.is_none() && source.slimmed_path(paths).exists() {
            source.write_slimmed_copy(paths)?;
        }
    }
    Ok(())
}

fn files_beside(known: &[PathBuf]) -> Vec<PathBuf> {
    let folders: BTreeSet<&Path> = known.iter().filter_map(|file| file.parent()).collect();
    let entries = folders.into_iter().flat_map(fs::read_dir).flatten();
    entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| has_markdown_name(file) && file.is_file())
        .collect()
}

/// Hashes the names and the metadata of all the files that bear on an import.
fn state_of(walk: &Walk, known: &[PathBuf]) -> Result<String> {
    let found: BTreeSet<&PathBuf> = walk.files.iter().collect();
    let mut others = BTreeSet::new();
    for file in known {
        others.insert(file.clone());
        others.extend(loader::neighbours(file));
    }

    let mut state = String::new();
    for file in found.into_iter().chain(&others) {
        state += &file.to_string_lossy();
        state += &serde_json::to_string(&files::stamp(file))?;
    }
    Ok(format!("{:016x}", fingerprint(&[&state])))
}
