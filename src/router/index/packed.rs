//! A note's entries as bytes, which are unpacked when they are first needed. Loading a large index
//! then takes little time and memory, since an event comes near only a few of its notes.

use std::sync::{Arc, OnceLock};

use oncue_notes::note::{Note, TextKey};
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::views::{View, Views};

#[derive(Serialize, Deserialize)]
pub struct PackedNote {
    #[serde(with = "serde_bytes")]
    bytes: Box<[u8]>,
    #[serde(skip)]
    entries: OnceLock<Box<[Entry]>>,
}

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    /// A note can be read only from a format that names its fields, which postcard does not.
    note_json: &'a str,
    key: TextKey,
    views: Vec<Views<View>>,
}

impl PackedNote {
    /// Takes the views of each of the note's conditions.
    pub fn new(note: &Note, views: Vec<Views<View>>) -> Self {
        let contents = Contents {
            note_json: &serde_json::to_string(note).expect("a valid note has a JSON form"),
            key: note.key(),
            views,
        };
        let bytes = postcard::to_stdvec(&contents).expect("postcard takes plain data");
        Self {
            bytes: bytes.into(),
            entries: OnceLock::new(),
        }
    }

    /// There is at least one.
    pub fn entries(&self) -> &[Entry] {
        self.entries.get_or_init(|| self.unpack())
    }

    pub fn note(&self) -> &Arc<Note> {
        &self.entries()[0].note
    }

    fn unpack(&self) -> Box<[Entry]> {
        const OWN_BYTES: &str = "this build packed these bytes";
        let contents: Contents = postcard::from_bytes(&self.bytes).expect(OWN_BYTES);
        let note: Arc<Note> = serde_json::from_str(contents.note_json).expect(OWN_BYTES);

        let entry_of = |(condition_index, views)| Entry {
            note: note.clone(),
            condition_index,
            key: contents.key,
            views,
        };
        contents
            .views
            .into_iter()
            .enumerate()
            .map(entry_of)
            .collect()
    }
}
