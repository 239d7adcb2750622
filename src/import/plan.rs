//! Works out what an import would change, from its input, the store and the records. It writes
//! nothing.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::Path;

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::store::{self, Listing, Store};

use crate::discover::Discovery;
use crate::markdown::ParsedNote;
use crate::record::{self, ImportRecord, RecordedNote};
use crate::{Input, Report, SourceFile, identity, reimport};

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
    OfNewIds(ImportRecord),
    /// The input came from no file, or it changes nothing.
    None,
}

impl Plan {
    pub fn new(paths: &Paths, input: Input) -> Result<Self> {
        match input {
            Input::Markdown(discovery) => plan_sources(paths, discovery),
            Input::Cmr { path, listing } => plan_cmr(paths, &path, listing),
            Input::Jsonl { path, listing } => plan_own_ids(paths, path.as_deref(), listing),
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

    let mut plan = plan_own_ids(paths, Some(path), listing)?;
    plan.report.unchanged += known;
    Ok(plan)
}

/// Each note takes the place of any stored note with its id.
fn plan_own_ids(paths: &Paths, path: Option<&Path>, listing: Listing) -> Result<Plan> {
    let store = Store::new(paths);
    let mut report = Report {
        errors: listing.errors,
        ..Report::default()
    };

    let mut new_ids = Vec::new();
    for note in listing.notes {
        match Stored::find(&store, &note.id) {
            Stored::Valid(stored) if stored.says_the_same(&note) => report.unchanged += 1,
            Stored::Valid(_) | Stored::Broken => report.notes.push(note),
            Stored::Absent => {
                new_ids.push(RecordedNote {
                    id: note.id.clone(),
                    ..RecordedNote::default()
                });
                report.notes.push(note);
            }
        }
    }

    let records = match path {
        Some(path) if !report.notes.is_empty() => {
            let mut record = ImportRecord::load(paths, path)?;
            record.notes.extend(new_ids);
            Records::OfNewIds(record)
        }
        _ => Records::None,
    };
    Ok(Plan { report, records })
}

fn plan_sources(paths: &Paths, discovery: Discovery) -> Result<Plan> {
    let store = Store::new(paths);
    let mut report = Report {
        errors: discovery.errors,
        ..Report::default()
    };

    let mut records = Vec::new();
    for mut source in discovery.sources {
        let mut record = ImportRecord::load(paths, &source.path)?;
        if record.is_scope_chosen && !source.is_scope_chosen {
            source.is_scope_chosen = true;
            source.project = record.project.clone();
        }

        record.text_hash = Some(record::text_hash(&source.text));
        record.is_scope_chosen = source.is_scope_chosen;
        record.project = source.project.clone();
        record.notes = SourcePlanner::plan(&store, &source, record.notes, &mut report);

        records.push(record);
        report.sources.push(source);
    }

    Ok(Plan {
        report,
        records: Records::OfSources(records),
    })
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
}

impl SourcePlanner<'_> {
    /// Adds the file's changes to the report, and returns the notes of its new record.
    fn plan(
        store: &Store,
        source: &SourceFile,
        recorded: Vec<RecordedNote>,
        report: &mut Report,
    ) -> Vec<RecordedNote> {
        let ids = identity::assign_ids(source, &recorded);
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
        };

        let mut new_record = Vec::new();
        for (parsed, id) in source.notes.iter().zip(&ids) {
            let earlier = recorded.remove(id);
            new_record.extend(planner.plan_present(parsed, id, earlier));
        }
        for gone in recorded.into_values() {
            new_record.extend(planner.plan_gone(gone));
        }

        planner.report.notes.extend(planner.changed);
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
                let position = format!("{}, line {}", self.source.path.display(), parsed.line);
                self.report.errors.push(error.context(position));
                return earlier;
            }
        };

        let incoming_hash = record::edit_hash(&incoming);
        let earlier_hash = earlier.map(|earlier| earlier.edit_hash);
        let mut recorded_hash = incoming_hash;

        match Stored::find(self.store, id) {
            Stored::Absent if earlier_hash.is_none() => self.report.notes.push(incoming),
            Stored::Valid(stored) if is_unedited(&stored, earlier_hash, incoming_hash) => {
                let merged = reimport::merge(incoming, &stored, self.ids);
                if merged.says_the_same(&stored) {
                    self.report.unchanged += 1;
                } else {
                    self.changed.push(merged);
                }
            }
            // The user has edited or forgotten the note, and the record goes on showing that.
            stored => {
                if let Stored::Valid(edited) = stored {
                    self.changed
                        .extend(reimport::deprecated(&incoming, *edited));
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
        })
    }

    /// Plans a note that has left the file, and returns it if it stays in the record. It is
    /// removed unless the user has edited it, or has put a slimmed copy in the file's place.
    fn plan_gone(&mut self, gone: RecordedNote) -> Option<RecordedNote> {
        if !self.source.is_slimmed()
            && let Stored::Valid(stored) = Stored::find(self.store, &gone.id)
            && record::edit_hash(&stored) == gone.edit_hash
        {
            self.report.removed.push(*stored);
            return None;
        }
        Some(gone)
    }

    /// Gives a note its id, its project and the ids of the notes that it corrects, and checks it.
    fn complete(&self, parsed: &ParsedNote, id: &str) -> Result<Note> {
        let mut note = parsed.note.clone();
        note.id = id.to_owned();
        note.project = self.source.project.clone();
        for &index in &parsed.corrects {
            note.metadata.replaces.push(self.ids[index].clone());
        }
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
