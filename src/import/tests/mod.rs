//! Tests of whole imports, in a scratch home.

mod finding;
mod following;
mod slimming;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use oncue_base::paths::Paths;
use oncue_notes::note::{Note, Off};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::writer::Writer;
use tempfile::TempDir;

use crate::plan::{Plan, Records};
use crate::record::ImportRecord;
use crate::{Input, Report, Scope, undo};

const MEMORY: &str = "## Backups\nBackups run nightly at two from the replica.\n\
    ## Fonts\nFonts load late on Safari.\n";
const JSONL: &str = r#"{"id": "kiln", "content": "Vent the kiln", "when": "firing pots"}"#;

/// A home, and one file to import into it.
struct Scratch {
    paths: Paths,
    file: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    fn new(name: &str, text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let file = root.join(name);
        fs::write(&file, text).unwrap();

        let paths = Paths {
            home: root.join("home"),
            models: root.join("models"),
        };
        Self {
            paths,
            file,
            _folder: folder,
        }
    }

    /// Makes a repository with these files, which is imported as a whole.
    fn repository(files: &[(&str, &str)]) -> Self {
        let mut scratch = Self::new("unused", "");
        scratch.file.set_file_name("app");
        scratch.write(".git/HEAD", "");
        for (name, text) in files {
            scratch.write(name, text);
        }
        scratch
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.file.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn follow(&self) {
        self.follow_until(Instant::now() + Duration::from_hours(1));
    }

    fn follow_until(&self, until: Instant) {
        crate::follow(&self.paths, &Location::of(&self.file), until).unwrap();
    }

    fn texts(&self) -> Vec<String> {
        let mut texts: Vec<_> = self.notes().into_iter().map(|note| note.content).collect();
        texts.sort();
        texts
    }

    fn with_imported(text: &str) -> Self {
        let scratch = Self::new("memory.md", text);
        scratch.import();
        scratch
    }

    fn input(&self) -> Input {
        Input::read(&self.file, &Scope::FromSource).unwrap()
    }

    fn import(&self) -> Report {
        crate::import(&self.paths, self.input()).unwrap()
    }

    fn change_file(&self, from: &str, to: &str) {
        let text = fs::read_to_string(&self.file).unwrap();
        fs::write(&self.file, text.replace(from, to)).unwrap();
    }

    fn writer(&self) -> Writer<'_> {
        Writer::lock(&self.paths).unwrap()
    }

    fn notes(&self) -> Vec<Note> {
        Store::new(&self.paths).list().unwrap().notes
    }

    #[track_caller]
    fn note_with(&self, text: &str) -> Note {
        let mut notes = self.notes().into_iter();
        notes.find(|note| note.content.contains(text)).unwrap()
    }

    fn edit(&self, text: &str, change: impl FnOnce(&mut Note)) {
        let mut note = self.note_with(text);
        change(&mut note);
        self.writer().put(&note).unwrap();
    }

    fn take_back(&self) -> usize {
        let taken_back = undo::take_back(&mut self.writer(), &self.file).unwrap();
        taken_back.forgotten_notes
    }

    /// Leaves the home as a kill between the two steps of a commit would.
    fn import_until_killed(&self) {
        let Plan { report, records } = Plan::new(&self.paths, self.input(), &[]).unwrap();
        if let Records::OfNewIds { record, .. } = records {
            record.save(&self.paths).unwrap();
            return;
        }

        let records = Records::None;
        crate::commit::commit(&mut self.writer(), Plan { report, records }).unwrap();
    }
}

#[test]
fn a_preview_writes_nothing() {
    let scratch = Scratch::new("memory.md", MEMORY);

    let report = crate::preview(&scratch.paths, scratch.input()).unwrap();
    assert_eq!(report.added, 2);
    assert!(!scratch.paths.home.exists());
}

#[test]
fn a_second_import_changes_nothing() {
    let report = Scratch::with_imported(MEMORY).import();

    assert_eq!(report.notes, []);
    assert_eq!(report.unchanged, 2);
}

#[test]
fn a_changed_note_keeps_its_id_and_the_users_choices() {
    let scratch = Scratch::with_imported(MEMORY);
    let id = scratch.note_with("nightly").id;
    scratch.edit("nightly", |note| {
        note.metadata.off = Some(Off::Muted);
        note.extra.insert("owner".into(), "ops".into());
    });

    scratch.change_file("two", "three");
    assert_eq!(scratch.import().updated, 1);

    let note = scratch.note_with("at three");
    assert_eq!(note.id, id);
    assert_eq!(note.metadata.off, Some(Off::Muted));
    assert_eq!(note.extra["owner"], "ops");
}

#[test]
fn a_note_with_the_users_condition_takes_the_files_new_text() {
    let scratch = Scratch::with_imported(MEMORY);
    scratch.edit("nightly", |note| note.when = "restoring a backup".into());

    for (old, new) in [("two", "three"), ("three", "four")] {
        scratch.change_file(old, new);
        scratch.import();
        assert_eq!(scratch.note_with(new).when, "restoring a backup");
    }
}

#[test]
fn a_reworded_note_stays_as_the_user_has_it() {
    let scratch = Scratch::with_imported(MEMORY);
    scratch.edit("nightly", |note| note.content += " Check them.");
    let edited = scratch.note_with("nightly");

    scratch.change_file("two", "three");
    assert_eq!(scratch.import().kept, 1);
    assert_eq!(scratch.import().kept, 1);
    assert_eq!(scratch.note_with("nightly"), edited);
}

#[test]
fn a_forgotten_note_stays_forgotten() {
    let scratch = Scratch::with_imported(MEMORY);
    let id = scratch.note_with("Safari").id;
    let file = Store::new(&scratch.paths).find(&id).unwrap();
    scratch.writer().forget(&file).unwrap();

    assert_eq!(scratch.import().kept, 1);
    assert_eq!(scratch.notes().len(), 1);
}

#[test]
fn a_note_leaves_with_its_text_unless_it_was_edited() {
    let scratch = Scratch::with_imported(MEMORY);
    scratch.edit("Safari", |note| note.when = "changing a font".into());
    let edited = scratch.note_with("Safari");

    scratch.change_file(MEMORY, "");
    assert_eq!(scratch.import().removed.len(), 1);
    assert_eq!(scratch.notes(), [edited]);
}

#[test]
fn a_changed_note_still_replaces_what_the_user_superseded() {
    let scratch = Scratch::with_imported(MEMORY);
    let superseded = vec!["older".to_owned(), scratch.note_with("Safari").id];
    scratch.edit("nightly", |note| {
        note.metadata.replaces = superseded.clone()
    });

    scratch.change_file("two", "three");
    scratch.import();
    assert_eq!(scratch.note_with("at three").metadata.replaces, superseded);
}

#[test]
fn a_note_that_is_no_longer_a_correction_replaces_nothing_in_its_file() {
    let scratch = Scratch::with_imported(
        "- Backup schedule: nightly at 2\n- Backup schedule CHANGED: hourly from the replica\n",
    );
    assert_eq!(scratch.note_with("hourly").metadata.replaces.len(), 1);

    scratch.change_file(" CHANGED", " for logs");
    assert_eq!(scratch.import().updated, 1);
    assert_eq!(scratch.note_with("hourly").metadata.replaces.len(), 0);
}

#[test]
fn a_chosen_scope_holds_for_later_imports() {
    let scratch = Scratch::new("memory.md", MEMORY);
    let input = Input::read(&scratch.file, &Scope::Global).unwrap();
    crate::import(&scratch.paths, input).unwrap();

    scratch.change_file("two", "three");
    scratch.import();
    assert_eq!(scratch.note_with("at three").project, None);
}

#[test]
fn importing_the_slimmed_copy_removes_no_note() {
    let scratch = Scratch::new(
        "AGENTS.md",
        &format!("# Shop\nThis is a web shop.\n{MEMORY}"),
    );
    let report = scratch.import();

    let copy = report.sources[0]
        .write_slimmed_copy(&scratch.paths)
        .unwrap();
    let slimmed = fs::read_to_string(&copy).unwrap();
    assert!(slimmed.contains("web shop"), "{slimmed}");
    assert!(!slimmed.contains("Safari"), "{slimmed}");

    fs::copy(copy, &scratch.file).unwrap();
    scratch.import();
    assert_eq!(scratch.notes().len(), 3);
}

#[test]
fn a_killed_first_import_is_finished_by_the_next() {
    let scratch = Scratch::new("memory.md", MEMORY);
    scratch.import_until_killed();

    assert_eq!(scratch.import().unchanged, 2);
    assert_eq!(scratch.take_back(), 2);
}

#[test]
fn a_killed_update_is_not_taken_for_the_users_edit() {
    let scratch = Scratch::with_imported(MEMORY);
    scratch.change_file("two", "three");
    scratch.import_until_killed();
    assert_eq!(scratch.import().kept, 0);

    scratch.change_file("three", "four");
    assert_eq!(scratch.import().updated, 1);
}

#[test]
fn a_killed_import_of_jsonl_is_finished_by_the_next() {
    let scratch = Scratch::new("notes.jsonl", JSONL);
    scratch.import_until_killed();

    assert_eq!(scratch.import().added, 1);
    assert_eq!(scratch.take_back(), 1);
}

#[test]
fn taking_jsonl_back_spares_a_note_that_was_there_before() {
    let scratch = Scratch::new("notes.jsonl", JSONL);
    let own: Note = serde_json::from_str(&JSONL.replace("Vent", "Cool")).unwrap();
    scratch.writer().put(&own).unwrap();

    assert_eq!(scratch.import().updated, 1);
    assert_eq!(scratch.take_back(), 0);
}

#[test]
fn a_file_that_was_taken_back_can_be_imported_afresh() {
    let scratch = Scratch::with_imported(MEMORY);

    assert_eq!(scratch.take_back(), 2);
    assert_eq!(scratch.import().added, 2);
}

#[test]
fn deleting_the_records_leaves_none() {
    let scratch = Scratch::with_imported(MEMORY);
    assert_eq!(ImportRecord::list(&scratch.paths).records.len(), 1);

    undo::delete_records(&mut scratch.writer()).unwrap();
    assert_eq!(ImportRecord::list(&scratch.paths).records.len(), 0);
}
