//! Writes the user's feedback examples as a suite.

use std::path::Path;

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_conversation::feedback::Example;
use oncue_notes::note::{Metadata, Note, Triggers};
use serde_json::json;

use crate::{MOMENTS_FILE, NOTES_FILE};

/// Writes the examples whose notes have a condition, and those notes. Returns how many examples.
pub fn write_suite(folder: &Path, examples: &[Example], mut notes: Vec<Note>) -> Result<usize> {
    notes.retain(|note| {
        !note.when.is_empty() && examples.iter().any(|example| example.note == note.id)
    });
    let mut moments = Vec::new();
    for example in examples
        .iter()
        .filter(|example| notes.iter().any(|note| note.id == example.note))
    {
        let must = if example.holds {
            vec![&example.note]
        } else {
            Vec::new()
        };
        moments.push(json!({
            "id": example.id(),
            "moment": example.moment,
            "must": must,
            "judged": [example.note],
        }));
    }
    ensure!(!moments.is_empty(), "there are no examples to export");
    let count = moments.len();

    // Only the conditions are to be scored, wherever and whenever the suite is run.
    let notes = notes.into_iter().map(|note| {
        json!(Note {
            project: None,
            triggers: Triggers::default(),
            metadata: Metadata::default(),
            ..note
        })
    });
    let files = [
        (folder.join(NOTES_FILE), notes.collect()),
        (folder.join(MOMENTS_FILE), moments),
    ];
    for (path, _) in &files {
        ensure!(
            !path.exists(),
            "{} is there already: give another folder",
            path.display()
        );
    }
    for (path, records) in &files {
        let text: String = records.iter().map(|record| format!("{record}\n")).collect();
        files::replace(path, text.as_bytes())?;
    }
    Ok(count)
}
