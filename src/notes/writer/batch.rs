//! Saving many notes at once, with one flush to the disk for all the new ones.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use oncue_base::files;
use tempfile::TempPath;

use super::{Writer, check_is_file_of};
use crate::store::{self, Listing, format};

/// What came of a batch of notes.
#[derive(Default)]
pub struct Imported {
    pub added: usize,
    /// Notes that took the place of a different one with their id.
    pub updated: usize,
    pub unchanged: usize,
    /// The listing's own errors, and then one for each note that could not be saved.
    pub errors: Vec<anyhow::Error>,
}

/// A new note's file, still under a hidden name.
struct Draft {
    file: TempPath,
    destination: PathBuf,
}

impl Writer<'_> {
    /// Saves each note in place of any with its id. Every file that is replaced is kept among the
    /// forgotten notes, since the new note may lack any of its fields.
    pub fn import(&mut self, listing: Listing) -> Result<Imported> {
        let mut report = Imported {
            errors: listing.errors,
            ..Imported::default()
        };
        self.renewal.require_refresh();

        let mut drafts = Vec::new();
        for mut note in listing.notes {
            self.register_project(&note)?;
            note.created.get_or_insert_with(store::now);
            let path = self.store.path_for(&note.id);
            let text = format::render(&note);
            if !path.exists() {
                drafts.push(Draft::write(path, &text)?);
                continue;
            }

            match check_is_file_of(&path, &note).and_then(|()| store::read(&path)) {
                Ok(old) if old.says_the_same(&note) => report.unchanged += 1,
                Ok(old) => match self.replace_keeping_copy(&path, &text) {
                    Ok(()) => {
                        report.updated += 1;
                        self.history(&note.id).record_update(&old, &note);
                    }
                    Err(error) => report.errors.push(error),
                },
                Err(error) => {
                    let error = error.context(format!("{} was left out", note.id));
                    report.errors.push(error);
                }
            }
        }

        if !drafts.is_empty() {
            let folder = self.store.folder();
            publish(folder, drafts, &mut report)
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        Ok(report)
    }

    fn replace_keeping_copy(&self, path: &Path, text: &str) -> Result<()> {
        self.keep_copy(path)?;
        files::replace(path, text.as_bytes())
    }
}

impl Draft {
    fn write(destination: PathBuf, text: &str) -> Result<Self> {
        let file = files::draft(&destination, text.as_bytes())
            .with_context(|| format!("cannot write {}", destination.display()))?;
        Ok(Self {
            file: file.into_temp_path(),
            destination,
        })
    }
}

/// Gives the drafts their names once all of them are on the disk.
fn publish(folder: &Path, drafts: Vec<Draft>, report: &mut Imported) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(folder)?)?;
    #[cfg(not(target_os = "linux"))]
    for draft in &drafts {
        rustix::fs::fsync(File::open(&draft.file)?)?;
    }

    for Draft { file, destination } in drafts {
        match file.persist_noclobber(&destination) {
            Ok(()) => report.added += 1,
            Err(failure) => {
                let error = anyhow!("cannot write {}: {}", destination.display(), failure.error);
                report.errors.push(error);
            }
        }
    }
    files::sync_folder(folder)
}
