//! Works out what an import would change, from its input, the store and the records. It writes
//! nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem;
use std::path::Path;

use anyhow::{Result, ensure};
use oncue_base::paths::Paths;
use oncue_notes::note::{Note, Off};
use oncue_notes::repository::Relocation;
use oncue_notes::secrets;
use oncue_notes::store::{self, Listing, Store};
use oncue_notes::upkeep;

use crate::discover::{Discovery, InvalidFile};
use crate::markdown::ParsedNote;
use crate::record::{self, ImportRecord, RecordedNote, Slimming};
use crate::{Input, Report, SourceFile, clones, identity, reimport};

pub struct Plan {
    /// The report lacks the counts of added and updated notes, which the commit finds out.
    pub report: Report,
    pub records: Records,
}

/// The records that the commit must save.
pub enum Records {
    /// Each Markdown file has a record of all its notes.
    OfSources(Vec<ImportRecord>),
    /// Of notes that bring their own ids, the record has only those ids that were new.
    OfNewIds {
        record: Box<ImportRecord>,
        /// The record gets the hash of each note's line once that note is saved.
        line_hashes: HashMap<String, u64>,
    },
    /// The input came from no file, or it changes nothing.
    None,
}

/// Why Markdown files are imported.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Asked,
    /// An earlier import is repeated, and none of the user's choices may change by that.
    Followed,
}

impl Plan {
    /// The relocations change the paths in an export's notes.
    pub fn new(paths: &Paths, input: Input, relocations: &[Relocation]) -> Result<Self> {
        match input {
            Input::Markdown(mut discovery) => {
                clones::join_earlier_import(paths, &mut discovery);
                plan_sources(paths, discovery, Occasion::Asked)
            }
            Input::Cmr { path, listing } => plan_cmr(paths, &path, listing),
            Input::Jsonl { path, listing, .. } => {
                plan_own_ids(paths, path.as_deref(), listing, relocations)
            }
        }
    }
}

/// cmr-memory never changes a note. So one that was imported before stays as the user has it now,
/// whether edited or forgotten.
fn plan_cmr(paths: &Paths, path: &Path, mut listing: Listing) -> Result<Plan> {
    let store = Store::new(paths);
    let forgotten = store.bin();

    let mut ids = HashSet::new();
    let mut known = 0;
    for note in mem::take(&mut listing.notes) {
        let is_repeat = !ids.insert(note.id.clone());
        let was_imported =
            store.existing(&note.id).is_some() || forgotten.existing(&note.id).is_some();
        if is_repeat || was_imported {
            known += 1;
        } else {
            listing.notes.push(note);
        }
    }

    let mut plan = plan_own_ids(paths, Some(path), listing, &[])?;
    plan.report.unchanged += known;
    Ok(plan)
}

/// Each note takes the place of any stored note with its id, though a mute stays, and a reworded
/// guard goes on guarding. A note that the same file gave before stays as the user has left it,
/// unless its line has changed.
fn plan_own_ids(
    paths: &Paths,
    path: Option<&Path>,
    listing: Listing,
    relocations: &[Relocation],
) -> Result<Plan> {
    let store = Store::new(paths);
    let mut report = Report {
        errors: listing.errors,
        ..Report::default()
    };
    let record = path
        .map(|path| ImportRecord::load(paths, path))
        .transpose()?;
    let recorded = record.iter().flat_map(|record| &record.notes);
    let earlier_hashes: HashMap<&str, u64> = recorded
        .map(|note| (note.id.as_str(), note.edit_hash))
        .collect();

    let mut new_ids = Vec::new();
    let mut line_hashes = HashMap::new();
    for mut note in listing.notes {
        let line_hash = record::text_hash(&serde_json::to_string(&note)?);
        Relocation::apply_to_note(relocations, &mut note);
        let earlier_hash = earlier_hashes.get(note.id.as_str()).copied();

        let stored = Stored::find(&store, &note.id);
        if let Stored::Valid(stored) = &stored
            && stored.metadata.off == Some(Off::Muted)
        {
            note.metadata.off.get_or_insert(Off::Muted);
        }
        if let Stored::Valid(stored) = &stored {
            upkeep::keep_guard(stored, &mut note);
        }

        match stored {
            Stored::Valid(stored) if stored.says_the_same(&note) => report.unchanged += 1,
            Stored::Valid(_) if earlier_hash == Some(line_hash) => report.kept += 1,
            Stored::Absent
                if earlier_hash.is_some() && store.bin().existing(&note.id).is_some() =>
            {
                report.kept += 1;
            }
            stored => {
                if matches!(stored, Stored::Absent) && earlier_hash.is_none() {
                    new_ids.push(RecordedNote {
                        id: note.id.clone(),
                        ..RecordedNote::default()
                    });
                }
                line_hashes.insert(note.id.clone(), line_hash);
                report.notes.push(note);
            }
        }
    }

    let records = match record {
        Some(mut record) if !report.notes.is_empty() => {
            record.notes.extend(new_ids);
            Records::OfNewIds {
                record: Box::new(record),
                line_hashes,
            }
        }
        _ => Records::None,
    };
    Ok(Plan { report, records })
}

pub fn plan_sources(paths: &Paths, mut discovery: Discovery, occasion: Occasion) -> Result<Plan> {
    let store = Store::new(paths);
    let mut report = Report {
        errors: mem::take(&mut discovery.errors),
        ..Report::default()
    };

    let mut records = Vec::new();
    for mut source in mem::take(&mut discovery.sources) {
        let mut record = ImportRecord::load(paths, &source.path)?;
        let keeps_scope = match occasion {
            Occasion::Asked => record.is_scope_chosen && !source.is_scope_chosen,
            Occasion::Followed => record.text_hash.is_some(),
        };
        if keeps_scope {
            source.is_scope_chosen = record.is_scope_chosen;
            source.project = record.project.clone();
        }

        let place = discovery.place_of(&source.path);
        if is_namesake(&source, &record, &place) {
            for note in &mut record.notes {
                note.slimming = Slimming::Moved;
            }
        }
        record.mark_read_at(place);
        record.text_hash = Some(record::text_hash(&source.text));
        record.is_scope_chosen = source.is_scope_chosen;
        record.project = source.project.clone();
        if !record.was_found_from(&discovery.root) {
            record.roots.push(discovery.root.clone());
        }
        let errors_before = report.errors.len();
        record.notes =
            SourcePlanner::plan(&store, &mut source, record.notes, occasion, &mut report);
        let errors = report.errors[errors_before..].iter();
        record.problems = errors.map(|error| format!("{error:#}")).collect();

        records.push(record);
        report.sources.push(source);
    }

    for invalid in &discovery.invalid {
        records.extend(plan_invalid_file(paths, invalid, &mut report)?);
    }
    let lost = plan_lost_files(paths, &discovery, &mut report);
    records.extend(lost);
    ensure!(
        !records.is_empty() || !report.errors.is_empty() || occasion == Occasion::Followed,
        "{} has no memory or rule file that oncue knows; name a Markdown file to import it anyway",
        discovery.root.display()
    );

    if !records.is_empty() {
        record_root(paths, &discovery, occasion, &mut records)?;
    }
    Ok(Plan {
        report,
        records: Records::OfSources(records),
    })
}

/// Whether one of the user's own files only has the name of the one that was imported on another
/// machine. The notes then stay, as those do that slimming has moved out.
fn is_namesake(source: &SourceFile, record: &ImportRecord, place: &Path) -> bool {
    let is_recorded = |parsed: &ParsedNote| {
        let mut recorded = record.notes.iter();
        recorded.any(|note| note.content == parsed.note.content)
    };
    source.project.is_none() && !record.was_read_at(place) && !source.notes.iter().any(is_recorded)
}

/// Withdraws the notes of a file that has changed so that none of its rules can be read.
fn plan_invalid_file(
    paths: &Paths,
    file: &InvalidFile,
    report: &mut Report,
) -> Result<Option<ImportRecord>> {
    let mut record = ImportRecord::load(paths, &file.path)?;
    if record.text_hash.is_none() || record.text_hash == file.text_hash {
        return Ok(None);
    }

    let store = Store::new(paths);
    for note in &mut record.notes {
        if note.slimming != Slimming::Moved {
            withdraw(&store, note, report);
        }
    }
    record.problems = vec![file.problem.clone()];
    Ok(Some(record))
}

/// Forgets a note whose rule has changed and cannot be imported, unless the user has reworded it.
fn withdraw(store: &Store, recorded: &mut RecordedNote, report: &mut Report) {
    if let Stored::Valid(stored) = Stored::find(store, &recorded.id)
        && stored.content == recorded.content.trim()
    {
        recorded.is_withdrawn = true;
        report.removed.push(*stored);
    }
}

/// Marks the path that the user named as one to follow.
fn record_root(
    paths: &Paths,
    discovery: &Discovery,
    occasion: Occasion,
    records: &mut Vec<ImportRecord>,
) -> Result<()> {
    let index = records.iter().position(|file| file.path == discovery.root);
    let mut root = match index {
        Some(index) => records.remove(index),
        None => ImportRecord::load(paths, &discovery.root)?,
    };

    root.is_root = true;
    if occasion == Occasion::Asked {
        root.taken_back.clear();
        if discovery.scope.is_chosen() {
            root.is_scope_chosen = true;
            root.project = discovery.scope.chosen_project();
        }
    }

    // It is saved first, so that after a kill no file has a root that is not followed.
    records.insert(0, root);
    Ok(())
}

/// Plans the files that an earlier import of this root found, and that are deleted or no longer
/// count as rules. Returns their new records. A file that is only out of reach is not among them.
fn plan_lost_files(paths: &Paths, discovery: &Discovery, report: &mut Report) -> Vec<ImportRecord> {
    let store = Store::new(paths);
    let root = &discovery.root;
    let found: HashSet<_> = report.sources.iter().map(|file| &file.path).collect();

    let mut lost = ImportRecord::list(paths).records;
    lost.retain(|record| !found.contains(&record.path));
    lost.retain(|record| {
        let place = discovery.place_of(&record.path);
        if record.was_found_from(root) {
            record.is_deleted_at(&place) || (discovery.is_complete && place.exists())
        } else {
            record.has_unknown_root() && record.path.starts_with(root) && record.source_is_deleted()
        }
    });

    for record in &mut lost {
        record.roots.retain(|other| other != root);
        let is_deleted = record.is_deleted_at(&discovery.place_of(&record.path));
        if !record.roots.is_empty() && !is_deleted {
            continue;
        }

        record.text_hash = None;
        record.problems.clear();
        for gone in mem::take(&mut record.notes) {
            record.notes.extend(plan_gone(&store, gone, false, report));
        }
    }
    lost
}

/// Plans a note that has left its file, and returns it if it stays in the record. It is removed
/// unless the user has edited it, or has put a slimmed copy in the file's place.
fn plan_gone(
    store: &Store,
    mut gone: RecordedNote,
    is_file_slimmed: bool,
    report: &mut Report,
) -> Option<RecordedNote> {
    let is_moved = gone.is_moved_out(is_file_slimmed);
    gone.slimming = if is_moved {
        Slimming::Moved
    } else {
        Slimming::Kept
    };

    let Stored::Valid(mut stored) = Stored::find(store, &gone.id) else {
        return Some(gone);
    };
    if !is_moved && record::edit_hash(&stored) == gone.edit_hash {
        report.removed.push(*stored);
        return None;
    }

    // A note that counts as loaded from a file which lacks it would be held back as outdated.
    if !is_file_slimmed && stored.metadata.loaded.is_some() {
        stored.metadata.loaded = None;
        report.notes.push(*stored);
    }
    Some(gone)
}

/// Compares three versions of each note of one file: the file's, the record's and the store's.
struct SourcePlanner<'a> {
    store: &'a Store,
    source: &'a SourceFile,
    /// This holds the id of each of the file's notes.
    ids: &'a [String],
    report: &'a mut Report,
    /// A report lists a file's changed notes after its new ones.
    changed: Vec<Note>,
    occasion: Occasion,
    /// These notes will be in the store with the file's text, and are not muted.
    stored_ids: HashSet<String>,
}

impl SourcePlanner<'_> {
    /// Adds the file's changes to the report, and returns the notes of its new record.
    fn plan(
        store: &Store,
        source: &mut SourceFile,
        recorded: Vec<RecordedNote>,
        occasion: Occasion,
        report: &mut Report,
    ) -> Vec<RecordedNote> {
        let ids = identity::assign_ids(source, &recorded, store);
        let mut recorded: BTreeMap<String, RecordedNote> = recorded
            .into_iter()
            .map(|note| (note.id.clone(), note))
            .collect();
        let mut planner = SourcePlanner {
            store,
            source,
            ids: &ids,
            report,
            changed: Vec::new(),
            occasion,
            stored_ids: HashSet::new(),
        };

        let mut new_record = Vec::new();
        for (parsed, id) in source.notes.iter().zip(&ids) {
            let earlier = recorded.remove(id);
            new_record.extend(planner.plan_present(parsed, id, earlier));
        }
        planner.report.notes.extend(planner.changed);

        let stored: BTreeSet<usize> = (0..ids.len())
            .filter(|&index| planner.stored_ids.contains(&ids[index]))
            .collect();
        source.slimmed_out = source.choose_slimmed_out(&stored);

        let movable: HashSet<_> = source.slimmed_out.iter().map(|&at| &ids[at]).collect();
        for note in &mut new_record {
            if movable.contains(&note.id) {
                note.slimming = Slimming::Movable;
            }
        }

        for gone in recorded.into_values() {
            new_record.extend(plan_gone(store, gone, source.is_slimmed(), report));
        }
        new_record
    }

    /// Plans a note that is in the file, and returns what the record must say of it.
    fn plan_present(
        &mut self,
        parsed: &ParsedNote,
        id: &str,
        earlier: Option<RecordedNote>,
    ) -> Option<RecordedNote> {
        let incoming = match self.complete(parsed, id) {
            Ok(note) => note,
            Err(error) => {
                let line = parsed.line + secrets::lines_before(&parsed.raw).unwrap_or(0);
                let position = format!("{}, line {line}", self.source.path.display());
                self.report.errors.push(error.context(position));
                let mut earlier = earlier?;
                withdraw(self.store, &mut earlier, self.report);
                return Some(earlier);
            }
        };

        let incoming_hash = record::edit_hash(&incoming);
        let earlier_hash = earlier.as_ref().map(|earlier| earlier.edit_hash);
        let is_withdrawn = earlier.as_ref().is_some_and(|earlier| earlier.is_withdrawn);
        let earlier_text = earlier.map(|earlier| earlier.content).unwrap_or_default();
        let mut recorded_hash = incoming_hash;

        // A rule that is valid again gets its note back, with all that the user had set in it.
        let is_returning = is_withdrawn && self.store.existing(id).is_none();
        let stored = if is_returning {
            Stored::find(&self.store.bin(), id)
        } else {
            Stored::find(self.store, id)
        };

        match stored {
            Stored::Absent if earlier_hash.is_none() || is_returning => {
                let note = self.with_earlier_choices(incoming);
                self.count_as_stored(&note);
                self.report.notes.push(note);
            }
            Stored::Valid(stored) if is_unedited(&stored, earlier_hash, incoming_hash) => {
                let merged = reimport::merge(incoming, &stored, self.ids);
                self.count_as_stored(&merged);
                if merged.says_the_same(&stored) && !is_returning {
                    self.report.unchanged += 1;
                } else {
                    self.changed.push(merged);
                }
            }
            // The user has edited or forgotten the note, and the record goes on showing that.
            stored => {
                if let Stored::Valid(edited) = stored {
                    let updated = reimport::edited(&incoming, &edited, &earlier_text);
                    self.changed
                        .extend(updated.or(is_returning.then_some(*edited)));
                }
                self.report.kept += 1;
                recorded_hash = earlier_hash.unwrap_or(incoming_hash);
            }
        }

        Some(RecordedNote {
            id: id.to_owned(),
            headings: parsed.headings.clone(),
            content: parsed.note.content.clone(),
            edit_hash: recorded_hash,
            slimming: Slimming::Kept,
            is_withdrawn: false,
        })
    }

    fn count_as_stored(&mut self, note: &Note) {
        if note.metadata.off != Some(Off::Muted) && note.metadata.expires.is_none() {
            self.stored_ids.insert(note.id.clone());
        }
    }

    /// A rule leaves and comes back when branches are switched. It is then as muted or as confirmed
    /// as it was before.
    fn with_earlier_choices(&self, incoming: Note) -> Note {
        if self.occasion == Occasion::Followed
            && let Stored::Valid(earlier) = Stored::find(&self.store.bin(), &incoming.id)
            && record::edit_hash(&earlier) == record::edit_hash(&incoming)
        {
            return reimport::merge(incoming, &earlier, self.ids);
        }
        incoming
    }

    /// Gives a note its id, its project and the ids of the notes that it corrects, and checks it.
    fn complete(&self, parsed: &ParsedNote, id: &str) -> Result<Note> {
        let mut note = parsed.note.clone();
        note.id = id.to_owned();
        note.project = self.source.project.clone();
        for &index in &parsed.corrects {
            note.metadata.replaces.push(self.ids[index].clone());
        }

        let stored = self
            .store
            .existing(id)
            .and_then(|file| store::read(&file).ok());
        self.source.secrets.check(&note, stored.as_ref())?;
        note.tidied()
    }
}

/// A note is unedited if it is as the last import left it. An import that was killed before it
/// saved its record leaves a note that is not recorded, or that is already as the file has it.
fn is_unedited(stored: &Note, earlier_hash: Option<u64>, incoming_hash: u64) -> bool {
    let stored_hash = record::edit_hash(stored);
    stored_hash == incoming_hash || earlier_hash.is_none_or(|hash| hash == stored_hash)
}

/// What the store has under an id.
enum Stored {
    Absent,
    Valid(Box<Note>),
    Broken,
}

impl Stored {
    fn find(store: &Store, id: &str) -> Self {
        let Some(path) = store.existing(id) else {
            return Self::Absent;
        };
        match store::read(&path) {
            Ok(note) => Self::Valid(Box::new(note)),
            Err(_) => Self::Broken,
        }
    }
}
