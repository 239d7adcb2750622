//! Makes all that is stored of a project follow it: notes, imports and team folders.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, ensure};
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::repository::{self, Registry, Relocation};
use oncue_notes::store::{self, Store};
use oncue_notes::team;
use oncue_notes::writer::Writer;

use crate::record::{ImportRecord, RecordedNote, edit_hash};

/// With more absent clones than this in the registry, those that have no notes are dropped.
const MOST_ABSENT_CLONES: usize = 64;

/// Rewrites what belongs to each project that has moved, or whose path another has taken. If there
/// is none, it neither locks the store nor reads a note.
pub fn follow_moves(paths: &Paths, here: &Location) -> Result<()> {
    if !paths.notes().exists() && !paths.repositories().exists() {
        return Ok(());
    }
    // A home that cannot be written, as in a sandbox, has no note to rewrite either.
    let Ok(registry) = repository::survey(paths, here) else {
        return Ok(());
    };
    let is_crowded = registry.absent_clones() > MOST_ABSENT_CLONES;
    if !registry.has_move() && !is_crowded {
        return Ok(());
    }

    let mut writer = Writer::lock(paths)?;
    while let Some(relocation) = repository::begin_move(paths)? {
        relocate(&mut writer, &relocation)?;
    }
    if is_crowded {
        repository::forget_unused(paths, &used_projects(paths)?)?;
    }
    Ok(())
}

/// Gives the notes of a project that is gone to another, and returns their number.
pub fn adopt(paths: &Paths, gone: &Path, project: &Path) -> Result<usize> {
    let mut writer = Writer::lock(paths)?;
    let registry = Registry::load(paths)?;
    let name = gone.display();
    ensure!(
        used_projects(paths)?.contains(gone),
        "no note belongs to {name}: `oncue status` names the projects that are gone"
    );
    ensure!(
        registry.is_gone(gone),
        "{name} is not gone: `oncue edit ID --project` moves one of its notes"
    );

    let mut relocation = registry.relocation(gone, project);
    relocation.is_other_clone = true;
    relocate(&mut writer, &relocation)
}

/// Each step can be repeated, and the registry learns last that the move is done.
fn relocate(writer: &mut Writer, relocation: &Relocation) -> Result<usize> {
    let paths = writer.paths();
    for before in ImportRecord::list(paths).records {
        let record = relocated(&before, slice::from_ref(relocation), writer.store());
        if record.path != before.path {
            save_joined(writer, record)?;
            before.delete(paths)?;
        } else if record != before {
            record.save(paths)?;
        }
    }
    team::relocate_folders(writer, relocation)?;

    let moved = writer.relocate(relocation)?;
    repository::end_move(paths, relocation)?;
    Ok(moved)
}

/// Returns the record with its paths rewritten. A note that was unedited still counts as that.
pub(crate) fn relocated(
    before: &ImportRecord,
    relocations: &[Relocation],
    store: &Store,
) -> ImportRecord {
    let mut record = before.clone();
    let others = record.roots.iter_mut().chain(&mut record.taken_back);
    for path in others.chain(&mut record.project).chain([&mut record.path]) {
        Relocation::apply(relocations, path);
    }

    if let Some(relocation) = relocations
        .iter()
        .find(|one| one.of(&before.path).is_some())
    {
        let was_read = before.was_read_at(&before.path);
        let is_same_file = if relocation.is_other_clone {
            record.path.exists() && (record.project.is_some() || !record.source_has_changed())
        } else {
            was_read
        };
        let mut places = before.read_at.clone().unwrap_or_default();
        places.retain(|place| *place != before.path);
        places.extend(is_same_file.then(|| record.path.clone()));
        record.read_at = Some(places);
    }

    if record.project != before.project {
        for recorded in &mut record.notes {
            let Some(mut note) = find_note(store, &recorded.id) else {
                continue;
            };
            note.project = before.project.clone();
            if edit_hash(&note) == recorded.edit_hash {
                note.project = record.project.clone();
                recorded.edit_hash = edit_hash(&note);
            }
        }
    }
    record
}

/// Saves a record that arrives at a path. If that file was imported there too, the record has the
/// notes of both imports, and following the file then forgets each twin that was never edited.
pub(crate) fn save_joined(writer: &Writer, arriving: ImportRecord) -> Result<()> {
    let paths = writer.paths();
    fs::remove_dir_all(paths.followed()).ok();

    let mut record = ImportRecord::load(paths, &arriving.path)?;
    if record.notes.is_empty() && record.roots.is_empty() && !record.is_root {
        return arriving.save(paths);
    }

    // Of two entries for one note, that one counts which describes it as it is now.
    let describes_note = |recorded: &RecordedNote| {
        find_note(writer.store(), &recorded.id)
            .is_some_and(|note| edit_hash(&note) == recorded.edit_hash)
    };
    let own_ids: HashSet<String> = record.notes.iter().map(|own| own.id.clone()).collect();
    let mut notes = arriving.notes;
    notes.retain(|recorded| !own_ids.contains(&recorded.id) || describes_note(recorded));
    let arriving_ids: HashSet<String> = notes.iter().map(|one| one.id.clone()).collect();
    record.notes.retain(|own| !arriving_ids.contains(&own.id));
    record.notes.splice(0..0, notes);

    record.is_root |= arriving.is_root;
    record.taken_back.extend(arriving.taken_back);
    for root in arriving.roots {
        if !record.was_found_from(&root) {
            record.roots.push(root);
        }
    }
    record.save(paths)
}

/// Finds a note even if it is forgotten.
fn find_note(store: &Store, id: &str) -> Option<Note> {
    let file = store.existing(id).or_else(|| store.bin().existing(id))?;
    store::read(&file).ok()
}

fn used_projects(paths: &Paths) -> Result<HashSet<PathBuf>> {
    let store = Store::new(paths);
    let notes = [store.list()?.notes, store.bin().list()?.notes].concat();
    let mut used: HashSet<PathBuf> = notes.into_iter().filter_map(|note| note.project).collect();

    let records = ImportRecord::list(paths).records;
    for path in records.iter().map(|record| &record.path) {
        used.extend(path.ancestors().map(Path::to_owned));
    }
    for folder in team::folders(paths)? {
        used.extend(folder.ancestors().map(Path::to_owned));
    }
    Ok(used)
}
