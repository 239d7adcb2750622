//! Reads notes from JSONL, as `export` writes it.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use oncue_base::files;

use super::attachment::Attachment;
use super::{Listing, format};
use crate::note::Note;
use crate::secrets::SecretPolicy;

/// Where an id was first met.
struct FirstUse {
    line_number: usize,
    note_index: usize,
}

/// Returns the valid notes, and an error for each line that is neither a note nor an attachment.
/// Errors call the text `source`.
pub fn parse_jsonl(text: &str, source: &str) -> Listing {
    parse_jsonl_with(text, source, SecretPolicy::Allow)
}

/// Does the same, and a line with a secret that the policy refuses is an error too.
pub fn parse_jsonl_with(text: &str, source: &str, secrets: SecretPolicy) -> Listing {
    let mut listing = Listing::default();
    if text.trim_start().starts_with('[') {
        let error = anyhow!("{source} is a JSON array: put one note's object on each line instead");
        listing.errors.push(error);
        return listing;
    }

    let mut first_uses: HashMap<String, FirstUse> = HashMap::new();
    for (line_number, line) in files::numbered_lines(text) {
        if Attachment::parse(line).is_some() {
            continue;
        }

        let at_line = |error: anyhow::Error| error.context(format!("{source}, line {line_number}"));
        let note = match parse_line(line, secrets) {
            Ok(note) => note,
            Err(error) => {
                listing.errors.push(at_line(error));
                continue;
            }
        };

        match first_uses.get(&note.id) {
            Some(first) if listing.notes[first.note_index].says_the_same(&note) => {}
            Some(first) => {
                let error = anyhow!("line {} has the id {} too", first.line_number, note.id);
                listing.errors.push(at_line(error));
            }
            None => {
                let note_index = listing.notes.len();
                first_uses.insert(
                    note.id.clone(),
                    FirstUse {
                        line_number,
                        note_index,
                    },
                );
                listing.notes.push(note);
            }
        }
    }
    listing
}

fn parse_line(line: &str, secrets: SecretPolicy) -> Result<Note> {
    let fields = serde_json::from_str(line).context("not a JSON object")?;
    let note = format::from_fields(fields)?.tidied()?;
    secrets.check(&note, None)?;
    if !note.extra.is_empty() {
        format::parse(&note.id, &format::render(&note)).context("its own fields cannot be kept")?;
    }
    Ok(note)
}
