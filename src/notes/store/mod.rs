//! Notes as files: one each, named after its id. They are the truth, and all else is a cache.

pub mod format;
pub mod import;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use crate::note::{MAX_TEXT_BYTES, Note, check_id};
use oncue_base::files;
use oncue_base::paths::Paths;

const MAX_FILE_BYTES: u64 = 4 * MAX_TEXT_BYTES as u64;
pub const SHORTEST_PREFIX: usize = 4;

pub struct Store {
    folder: PathBuf,
    forgotten: PathBuf,
}

/// The notes that could be read, and why each other file could not.
#[derive(Default)]
pub struct Listing {
    pub notes: Vec<Note>,
    pub errors: Vec<anyhow::Error>,
}

impl Store {
    pub fn new(paths: &Paths) -> Self {
        Self {
            folder: paths.notes(),
            forgotten: paths.forgotten(),
        }
    }

    /// The forgotten notes, as a store of their own.
    pub fn bin(&self) -> Self {
        Self {
            folder: self.forgotten.clone(),
            forgotten: self.forgotten.clone(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        Ok(entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| id_of(path).is_some())
            .collect())
    }

    /// Looks no further than the first note, so that a hook can afford to ask.
    pub fn is_empty(&self) -> bool {
        !fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| id_of(&entry.path()).is_some())
    }

    /// Newest first.
    pub fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for path in self.files()? {
            match read(&path) {
                Ok(note) => listing.notes.push(note),
                Err(error) => listing.errors.push(error),
            }
        }
        listing
            .notes
            .sort_by(|a, b| b.created.cmp(&a.created).then_with(|| a.id.cmp(&b.id)));
        Ok(listing)
    }

    /// The file of the note with this id, or of the only note whose id starts so.
    pub fn find(&self, id: &str) -> Result<PathBuf> {
        check_id(id)?;
        if let Some(path) = self.existing(id) {
            return Ok(path);
        }
        let mut matches = self.files()?;
        matches.retain(|path| {
            id.len() >= SHORTEST_PREFIX && id_of(path).is_some_and(|whole| whole.starts_with(id))
        });
        match matches.as_slice() {
            [] if self.folder != self.forgotten && self.bin().existing(id).is_some() => {
                bail!("no note has the id {id}, which is forgotten: `oncue restore` brings it back")
            }
            [] if id.len() < SHORTEST_PREFIX => {
                bail!(
                    "no note has the id {id}; the start of an id must have {SHORTEST_PREFIX} characters or more"
                )
            }
            [] => bail!("no note has the id {id} in {}", self.folder.display()),
            [path] => Ok(path.clone()),
            _ => bail!(
                "{} notes have an id that starts with {id}: give more of it",
                matches.len()
            ),
        }
    }

    /// The note that `find` finds.
    pub fn get(&self, id: &str) -> Result<Note> {
        read(&self.find(id)?)
    }

    pub fn existing(&self, id: &str) -> Option<PathBuf> {
        check_id(id).ok()?;
        ["md", "MD", "Md"]
            .iter()
            .map(|ending| self.folder.join(format!("{id}.{ending}")))
            .find(|path| path.exists())
    }

    /// The file that has this id, or else the one that a new note with it would get.
    pub(crate) fn path_for(&self, id: &str) -> PathBuf {
        self.existing(id)
            .unwrap_or_else(|| self.folder.join(format!("{id}.md")))
    }
}

/// The id of the note that a file of this name would hold. Hidden files are editors' and our drafts.
pub fn id_of(path: &Path) -> Option<&str> {
    let id = path.file_stem()?.to_str()?;
    (path.extension()?.eq_ignore_ascii_case("md") && !id.starts_with('.')).then_some(id)
}

pub fn read(path: &Path) -> Result<Note> {
    let parse = || {
        let meta = fs::metadata(path)?;
        ensure!(meta.is_file(), "it is not a plain file");
        let note = format::parse(
            id_of(path).unwrap_or_default(),
            &files::read_text_up_to(path, MAX_FILE_BYTES)?,
        )?;
        let saved = || {
            Timestamp::from_second(Timestamp::try_from(meta.modified().ok()?).ok()?.as_second())
                .ok()
        };
        Ok(Note {
            created: note.created.or_else(saved),
            ..note
        })
    };
    parse().with_context(|| format!("broken note {}", path.display()))
}

pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
