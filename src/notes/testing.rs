//! A scratch home and repository for this crate's tests.

use std::fs;
use std::path::PathBuf;

use oncue_base::paths::Paths;
use serde_json::Value;
use tempfile::TempDir;

use crate::note::Note;
use crate::project::Location;
use crate::store::{Store, format};
use crate::writer::Writer;

pub struct Home {
    pub paths: Paths,
    /// The top of an empty git repository.
    pub here: Location,
    _folder: TempDir,
}

impl Home {
    /// Makes a home with these notes, each given as in JSONL.
    pub fn with(notes: impl IntoIterator<Item = Value>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let repository = folder.path().join("repository");
        fs::create_dir_all(repository.join(".git")).unwrap();
        let home = Self {
            paths: Paths {
                home: folder.path().join("home"),
                models: folder.path().join("models"),
            },
            here: Location::of(&repository),
            _folder: folder,
        };

        for fields in notes {
            home.writer().add(note(fields)).unwrap();
        }
        home
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer::lock(&self.paths).unwrap()
    }

    pub fn get(&self, id: &str) -> Note {
        Store::new(&self.paths).get(id).unwrap()
    }

    /// Saves a note's file as a user would, without the writer.
    pub fn save_by_hand(&self, id: &str, text: &str) -> PathBuf {
        let path = self.paths.notes().join(format!("{id}.md"));
        fs::create_dir_all(self.paths.notes()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn forgotten_texts(&self) -> Vec<String> {
        let forgotten = Store::new(&self.paths).bin().list().unwrap().notes;
        let mut texts: Vec<String> = forgotten.into_iter().map(|note| note.content).collect();
        texts.sort();
        texts
    }
}

/// Makes a note from its fields in JSONL. Its text is "text" unless they give one.
pub fn note(mut fields: Value) -> Note {
    let fields = fields.as_object_mut().unwrap();
    fields.entry("content").or_insert("text".into());
    format::from_fields(fields.clone())
        .unwrap()
        .tidied()
        .unwrap()
}
