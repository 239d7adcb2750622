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
use oncue_notes::writer::Writer;

use crate::discover::{Discovery, turn_of};
use crate::plan::{self, Occasion};
use crate::record::ImportRecord;
use crate::walk::{Walk, has_markdown_name};
use crate::{commit, loader};

/// Brings the imported notes that apply at a location in step with their sources. After
/// `search_until`, new files are looked for only beside the known ones.
///
/// An error with one root does not keep the others from being followed.
pub fn follow(paths: &Paths, location: &Location, search_until: Instant) -> Result<()> {
    let records = ImportRecord::list(paths).records;
    let applies = |record: &&ImportRecord| location.may_admit(record.project.as_deref());

    let mut outcome = follow_rootless(paths, records.iter().filter(applies));
    for root in records.iter().filter(|record| record.is_root) {
        let known: Vec<&ImportRecord> = records
            .iter()
            .filter(|record| record.was_found_from(&root.path))
            .collect();

        let is_near = root.path.starts_with(&location.project);
        if is_near || known.is_empty() || known.iter().any(applies) {
            let followed = follow_root(paths, &root.path, &known, search_until)
                .with_context(|| format!("cannot import {} again", root.path.display()));
            outcome = outcome.and(followed);
        }
    }
    outcome
}

fn follow_root(paths: &Paths, root: &Path, known: &[&ImportRecord], until: Instant) -> Result<()> {
    let mut walk = Walk::of(root, Some(until))?;
    if walk.is_cut_short {
        walk.files = files_beside(known);
    }

    let name = fingerprint(&[&root.to_string_lossy()]);
    let state_file = paths.followed().join(format!("{name:016x}"));
    let state = state_of(&walk, known)?;
    if fs::read_to_string(&state_file).is_ok_and(|last| last == state) {
        return Ok(());
    }

    import_again(paths, root, walk)?;
    files::replace(&state_file, state.as_bytes())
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
            import_again(paths, &file.path, Walk::of(&file.path, None)?)?;
        }
    }
    Ok(())
}

/// The files are read under the lock, so that an older text cannot overwrite a newer one.
fn import_again(paths: &Paths, root: &Path, walk: Walk) -> Result<()> {
    let mut writer = Writer::lock(paths)?;
    let record = ImportRecord::load(paths, root)?;
    let is_taken_back = !record.is_root && !record.has_unknown_root();
    if is_taken_back {
        return Ok(());
    }

    let mut discovery = Discovery::read(root, walk, &record.scope());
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
        if source.slimmed_path(paths).exists() {
            source.write_slimmed_copy(paths)?;
        }
    }
    Ok(())
}

fn files_beside(known: &[&ImportRecord]) -> Vec<PathBuf> {
    let folders: BTreeSet<&Path> = known.iter().filter_map(|file| file.path.parent()).collect();
    let entries = folders.into_iter().flat_map(fs::read_dir).flatten();
    entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| has_markdown_name(file) && file.is_file())
        .collect()
}

/// Hashes the names and the metadata of all the files that bear on an import.
fn state_of(walk: &Walk, known: &[&ImportRecord]) -> Result<String> {
    let found: BTreeSet<&PathBuf> = walk.files.iter().collect();
    let mut others = BTreeSet::new();
    for record in known {
        others.insert(record.path.clone());
        others.extend(loader::neighbours(&record.path));
    }

    let mut state = String::new();
    for file in found.into_iter().chain(&others) {
        state += &file.to_string_lossy();
        state += &serde_json::to_string(&files::stamp(file))?;
    }
    Ok(format!("{:016x}", fingerprint(&[&state])))
}
