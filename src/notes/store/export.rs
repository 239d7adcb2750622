//! Writes notes to a file as JSONL, without losing what an earlier export there holds.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_base::text::counted;

use super::Store;
use super::attachment::Attachment;
use super::import::parse_jsonl;
use crate::note::Note;

/// Which earlier export a new one may replace. It never replaces any other file.
#[derive(Clone, Copy, PartialEq)]
pub enum Replace {
    UnlessFuller,
    AnyExport,
}

/// The notes of a store, and whatever else is to go with them.
pub struct Export {
    pub notes: Vec<Note>,
    pub attachments: Vec<Attachment>,
}

impl Export {
    pub fn lines(&self) -> Result<Vec<String>> {
        let notes = self.notes.iter().map(serde_json::to_string);
        let attachments = self.attachments.iter().map(serde_json::to_string);
        Ok(notes.chain(attachments).collect::<Result<_, _>>()?)
    }

    pub fn write(&self, store: &Store, file: &Path, replace: Replace) -> Result<()> {
        if file.is_file() {
            let earlier_text = files::read_text(file)?;
            let earlier = parse_jsonl(&earlier_text, "");
            ensure!(
                earlier.errors.is_empty(),
                "{} is there already, and is not an earlier export: give another file",
                file.display()
            );
            if replace == Replace::UnlessFuller {
                check_not_fuller(store, &self.notes, &earlier.notes, file)?;
                ensure!(
                    fullness(&self.attachments) >= fullness(&Attachment::all_in(&earlier_text)),
                    "{} has feedback or settings that this export would lack: \
                     give --all, another file, or --force to replace it",
                    file.display()
                );
            }
        }

        let text: String = self.lines()?.into_iter().map(|line| line + "\n").collect();
        files::replace(file, text.as_bytes())
    }
}

/// Counts the feedback and the settings, and one more if there is any attachment at all.
fn fullness(attachments: &[Attachment]) -> usize {
    let users_own = attachments.iter().filter(|one| one.is_users_own());
    users_own.count() + usize::from(!attachments.is_empty())
}

/// An export is fuller if it has more notes, or one that the store has not even forgotten.
fn check_not_fuller(store: &Store, notes: &[Note], earlier: &[Note], file: &Path) -> Result<()> {
    let ids: HashSet<&str> = notes.iter().map(|note| note.id.as_str()).collect();
    let mut lacking: Vec<&str> = earlier.iter().map(|note| note.id.as_str()).collect();
    lacking.retain(|id| !ids.contains(id));

    let forgotten = store.bin();
    let are_all_forgotten = lacking.iter().all(|id| forgotten.existing(id).is_some());
    ensure!(
        notes.len() >= earlier.len() && are_all_forgotten,
        "{} has {} that this export would lack: give another file, or --force to replace it",
        file.display(),
        counted(lacking.len(), "note")
    );
    Ok(())
}
