//! Reads the notes of cmr-memory. Its `config.json` holds an API key, and is never opened.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use oncue_base::files;
use oncue_notes::note::Note;
use oncue_notes::store::{Listing, Store};

#[derive(Deserialize)]
struct Record {
    #[serde(default)]
    id: String,
    content: String,
    when: String,
    timestamp: Option<i64>,
}

/// The chunk files in order, if the path is such a store, its `chunks` folder or one chunk.
pub fn chunks_at(path: &Path) -> Option<Vec<PathBuf>> {
    let number = |path: &Path| {
        let name = path.file_name()?.to_str()?.to_lowercase();
        name.strip_prefix("chunk-")?
            .strip_suffix(".json")?
            .parse::<u64>()
            .ok()
    };
    if number(path).is_some() {
        return Some(vec![path.to_owned()]);
    }
    let folder = if path.ends_with("chunks") {
        path.to_owned()
    } else {
        path.join("chunks")
    };
    let mut chunks: Vec<PathBuf> = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    chunks.retain(|path| number(path).is_some());
    chunks.sort_by_key(|path| number(path));
    Some(chunks)
}

/// cmr-memory never changes a note, so one that came in before stays as the user has it now, edited or forgotten.
/// Returns the others, and the number of those.
pub fn read_new(chunks: &[PathBuf], store: &Store) -> (Listing, usize) {
    let (mut listing, mut known) = (Listing::default(), 0);
    let mut ids = std::collections::HashSet::new();
    for path in chunks {
        let parse = |text: String| {
            records_in(&text).with_context(|| format!("cannot read {}", path.display()))
        };
        let records = match files::read_text(path).and_then(parse) {
            Ok(records) => records,
            Err(error) => {
                listing.errors.push(error);
                continue;
            }
        };
        for (number, record) in (1..).zip(records) {
            match note_of(record).with_context(|| format!("{}, note {number}", path.display())) {
                Ok(note)
                    if store
                        .existing(&note.id)
                        .or_else(|| store.bin().existing(&note.id))
                        .is_some() =>
                {
                    known += 1
                }
                Ok(note) if !ids.insert(note.id.clone()) => known += 1,
                Ok(note) => listing.notes.push(note),
                Err(error) => listing.errors.push(error),
            }
        }
    }
    (listing, known)
}

/// An empty chunk may lack `notes`.
fn records_in(chunk: &str) -> Result<Vec<Value>> {
    let mut fields: Map<String, Value> = serde_json::from_str(chunk)?;
    match (
        fields.remove("notes"),
        fields.keys().find(|key| *key != "meta"),
    ) {
        (Some(notes), _) => Ok(serde_json::from_value(notes)?),
        (None, Some(other)) => bail!("it has {other:?}, but no \"notes\""),
        (None, None) => Ok(Vec::new()),
    }
}

fn note_of(record: Value) -> Result<Note> {
    let Record {
        id,
        content,
        when,
        timestamp,
    } = serde_json::from_value(record)?;
    let created = timestamp.and_then(|millis| Timestamp::from_millisecond(millis).ok());
    Note {
        id,
        content,
        when,
        created,
        ..Note::default()
    }
    .tidied()
}
