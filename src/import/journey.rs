//! What an export carries so that its notes go on as before on another machine.

use std::path::PathBuf;

use anyhow::{Context, Result};
use oncue_base::version;
use oncue_notes::note::Note;
use oncue_notes::repository::{Arrival, Relocation};
use oncue_notes::store::attachment::Attachment;
use oncue_notes::team;
use oncue_notes::writer::Writer;
use serde_json::{Value, json};

use crate::moving;
use crate::record::ImportRecord;

#[derive(Default)]
pub struct Journey {
    pub(crate) arrival: Arrival,
    records: Vec<Value>,
    team_folders: Vec<PathBuf>,
}

/// Returns the records of the imports that are followed, for an export.
pub fn exported_records(mut records: Vec<ImportRecord>) -> Vec<Attachment> {
    records.retain(|record| record.is_root || record.text_hash.is_some());
    let attach = |record| Attachment::Import(json!(record));
    records.iter().map(attach).collect()
}

impl Journey {
    /// Takes the notes' labels off them.
    pub(crate) fn of(notes: &mut [Note], attachments: &[Attachment]) -> Self {
        let mut journey = Self::default();
        let mut former_home = None;
        for attachment in attachments {
            match attachment {
                Attachment::Home(folder) => former_home = Some(folder.clone()),
                Attachment::Import(record) => journey.records.push(record.clone()),
                Attachment::TeamFolder(folder) => journey.team_folders.push(folder.clone()),
                Attachment::Example(_) | Attachment::Setting { .. } => {}
            }
        }
        journey.arrival = Arrival::of(notes, former_home);
        journey
    }

    /// Saves all that it can, and returns an error for each other part. The notes must be saved
    /// first, since a record of notes that are not there reads as if the user had forgotten them.
    pub(crate) fn restore(self, writer: &Writer, relocations: &[Relocation]) -> Vec<anyhow::Error> {
        let mut errors = Vec::new();
        for fields in self.records {
            let restored = restore_record(writer, fields, relocations);
            errors.extend(restored.context("the record of an import").err());
        }
        for mut folder in self.team_folders {
            Relocation::apply(relocations, &mut folder);
            errors.extend(team::add_folder(writer, folder).err());
        }
        errors
    }
}

fn restore_record(writer: &Writer, fields: Value, relocations: &[Relocation]) -> Result<()> {
    version::check(fields["format"].as_u64())?;
    let exported: ImportRecord = serde_json::from_value(fields)?;
    let record = moving::relocated(&exported, relocations, writer.store());
    moving::save_joined(writer, record)
}
