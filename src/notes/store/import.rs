//! Imports notes from JSONL, as `export` writes it.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use tempfile::TempPath;

use super::{Listing, Store, format, now, read};
use crate::note::Note;
use oncue_base::files;

#[derive(Default)]
pub struct Imported {
    pub added: usize,
    /// Notes that had the id of an imported one and another text. Their old files are in the bin.
    pub updated: usize,
    pub unchanged: usize,
    pub errors: Vec<anyhow::Error>,
}

/// The sound records, and an error for each other line. `source` names the text in those.
pub fn parse_jsonl(text: &str, source: &str) -> Listing {
    let mut listing = Listing::default();
    let mut seen: HashMap<String, (usize, usize)> = HashMap::new();
    if text.trim_start().starts_with('[') {
        listing.errors.push(anyhow!(
            "{source} is a JSON array: put one note's object on each line instead"
        ));
        return listing;
    }
    for (number, line) in files::numbered_lines(text) {
        let mut take = || -> Result<()> {
            let note =
                format::from_fields(serde_json::from_str(line).context("not a JSON object")?)?
                    .tidied()?;
            if !note.extra.is_empty() {
                format::parse(&note.id, &format::render(&note))
                    .context("its own fields cannot be kept")?;
            }
            match seen.get(&note.id) {
                Some(&(_, at)) if listing.notes[at].says_the_same(&note) => {}
                Some((first, _)) => bail!("line {first} has the id {} too", note.id),
                None => {
                    seen.insert(note.id.clone(), (number, listing.notes.len()));
                    listing.notes.push(note);
                }
            }
            Ok(())
        };
        if let Err(error) = take() {
            listing
                .errors
                .push(error.context(format!("{source}, line {number}")));
        }
    }
    listing
}

impl Store {
    pub fn import(&self, listing: Listing) -> Result<Imported> {
        let mut report = Imported {
            errors: listing.errors,
            ..Imported::default()
        };
        let mut drafts: Vec<(TempPath, PathBuf)> = Vec::new();
        for note in listing.notes {
            let note = Note {
                created: note.created.or_else(|| Some(now())),
                ..note
            };
            let text = format::render(&note);
            let Some(path) = self.existing(&note.id) else {
                let path = self.path(&note.id);
                let draft = files::draft(&path, text.as_bytes())
                    .with_context(|| format!("cannot write {}", path.display()))?;
                drafts.push((draft.into_temp_path(), path));
                continue;
            };
            match read(&path) {
                Ok(old) if old.says_the_same(&note) => report.unchanged += 1,
                Ok(_) => match self
                    .keep_copy(&path)
                    .and_then(|_| files::replace(&path, text.as_bytes()))
                {
                    Ok(()) => report.updated += 1,
                    Err(error) => report.errors.push(error),
                },
                Err(error) => report
                    .errors
                    .push(error.context(format!("{} was left out", note.id))),
            }
        }
        if !drafts.is_empty() {
            publish(&self.folder, drafts, &mut report)
                .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        }
        Ok(report)
    }
}

/// Gives the drafts their names once all are on the disk. One flush for all is many times faster.
fn publish(folder: &Path, drafts: Vec<(TempPath, PathBuf)>, report: &mut Imported) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(folder)?)?;
    #[cfg(not(target_os = "linux"))]
    for (draft, _) in &drafts {
        rustix::fs::fsync(File::open(draft)?)?;
    }
    for (draft, path) in drafts {
        match draft.persist_noclobber(&path) {
            Ok(()) => report.added += 1,
            Err(failure) => report.errors.push(anyhow!(
                "cannot write {}: {}",
                path.display(),
                failure.error
            )),
        }
    }
    files::sync_folder(folder)
}
