//! Reads the notes of cmr-memory, which keeps them in numbered JSON files called chunks. Its
//! `config.json` holds an API key, and is never opened.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use oncue_base::files;
use oncue_notes::note::Note;
use oncue_notes::store::Listing;
use serde::Deserialize;
use serde_json::{Map, Value};

/// cmr-memory keeps its store in this folder of the user's home.
pub const FOLDER_NAME: &str = ".claude-memory";

#[derive(Deserialize)]
struct WireNote {
    #[serde(default)]
    id: String,
    content: String,
    when: String,
    /// The time is in milliseconds since 1970.
    timestamp: Option<i64>,
}

/// Returns the chunks in order, if the path is cmr-memory's store, its `chunks` folder or a chunk.
pub fn chunks_at(path: &Path) -> Option<Vec<PathBuf>> {
    if chunk_number(path).is_some() {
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
        .filter(|file| chunk_number(file).is_some())
        .collect();
    chunks.sort_by_key(|chunk| chunk_number(chunk));
    Some(chunks)
}

/// Returns the N of `chunk-N.json`.
fn chunk_number(path: &Path) -> Option<u64> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    let number = name.strip_prefix("chunk-")?.strip_suffix(".json")?;
    number.parse().ok()
}

/// Returns the valid notes, and an error for each chunk or note that is not valid.
pub(crate) fn read(chunks: &[PathBuf]) -> Listing {
    let mut listing = Listing::default();
    for chunk in chunks {
        if let Err(error) = read_chunk(chunk, &mut listing) {
            listing.errors.push(error);
        }
    }
    listing
}

fn read_chunk(chunk: &Path, listing: &mut Listing) -> Result<()> {
    let text = files::read_text(chunk)?;
    let values = notes_in(&text).with_context(|| format!("cannot read {}", chunk.display()))?;

    for (number, value) in (1..).zip(values) {
        match parse_note(value).with_context(|| format!("{}, note {number}", chunk.display())) {
            Ok(note) => listing.notes.push(note),
            Err(error) => listing.errors.push(error),
        }
    }
    Ok(())
}

fn notes_in(chunk: &str) -> Result<Vec<Value>> {
    let mut fields: Map<String, Value> = serde_json::from_str(chunk)?;
    if let Some(notes) = fields.remove("notes") {
        return Ok(serde_json::from_value(notes)?);
    }

    // An empty chunk has no `notes`, but at most `meta`.
    if let Some(other) = fields.keys().find(|&key| key != "meta") {
        bail!("it has {other:?}, but no \"notes\"");
    }
    Ok(Vec::new())
}

fn parse_note(value: Value) -> Result<Note> {
    let wire: WireNote = serde_json::from_value(value)?;
    let created = wire
        .timestamp
        .and_then(|milliseconds| Timestamp::from_millisecond(milliseconds).ok());

    let note = Note {
        id: wire.id,
        content: wire.content,
        when: wire.when,
        created,
        ..Note::default()
    };
    note.tidied()
}
