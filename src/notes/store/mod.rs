//! Notes as files: one each, named after its id. They are the truth, and all else is a cache.

pub mod format;
pub mod import;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use crate::note::{MAX_TEXT_BYTES, Metadata, Note, check_id};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::version;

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

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.md"))
    }

    /// Saves a new note, and returns it with whether it is new. It never replaces another.
    pub fn add(&self, note: Note) -> Result<(Note, bool)> {
        let chosen_id = !note.id.is_empty();
        let mut note = Note {
            created: note.created.or_else(|| Some(now())),
            ..note
        }
        .tidied()?;
        loop {
            let path = self
                .existing(&note.id)
                .unwrap_or_else(|| self.path(&note.id));
            let failed = || format!("cannot write {}", path.display());
            let draft =
                files::draft(&path, format::render(&note).as_bytes()).with_context(failed)?;
            draft.as_file().sync_all().with_context(failed)?;
            match draft.persist_noclobber(&path) {
                Ok(_) => {
                    return files::sync_folder(&self.folder)
                        .with_context(failed)
                        .map(|()| (note, true));
                }
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failure.error).with_context(failed);
                }
                Err(_) => {}
            }
            // Muting or confirming a note does not make it another.
            let is_twin = |twin: &Note| {
                let metadata = Metadata {
                    off: twin.metadata.off,
                    confirmed: twin.metadata.confirmed,
                    ..note.metadata.clone()
                };
                twin.says_the_same(&Note {
                    metadata,
                    ..note.clone()
                })
            };
            if let Some(twin) = read(&path).ok().filter(is_twin) {
                return Ok((twin, false));
            }
            ensure!(
                !chosen_id,
                "the id {} is taken by {}: change that note with `oncue edit`",
                note.id,
                path.display()
            );
            // The note that this id was first derived from has been edited since.
            note.id.push('x');
        }
    }

    /// Saves a note in place of any with its id.
    pub fn put(&self, note: &Note) -> Result<()> {
        let path = self
            .existing(&note.id)
            .unwrap_or_else(|| self.path(&note.id));
        version::spare_newer(read(&path))?;
        files::replace(&path, format::render(note).as_bytes())
    }

    /// Moves a note's file to the bin, and returns its id there.
    pub fn forget(&self, path: &Path) -> Result<String> {
        version::spare_newer(read(path))?;
        let id = self.keep_copy(path)?;
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        Ok(id)
    }

    /// Copies a note's file into the bin under its id. An earlier note of that id there gets a number.
    fn keep_copy(&self, path: &Path) -> Result<String> {
        let (bin, id) = (self.bin(), id_of(path).context("not a note's file")?);
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        if let Some(earlier) = bin.existing(id) {
            let free = (1..)
                .map(|n| bin.path(&format!("{id}~{n}")))
                .find(|path| !path.exists());
            fs::rename(earlier, free.expect("numbers do not run out"))?;
        }
        files::replace(&bin.path(id), &bytes)?;
        Ok(id.to_owned())
    }

    /// Brings a note back from the bin, and returns its id.
    pub fn restore(&self, id: &str) -> Result<String> {
        let source = self.bin().find(id)?;
        let id = id_of(&source).context("not a note's file")?;
        if let Some(taken) = self.existing(id) {
            bail!(
                "the id {id} is taken by {}: the forgotten note stays in {}",
                taken.display(),
                source.display()
            );
        }
        files::replace(&self.path(id), &fs::read(&source)?)?;
        fs::remove_file(&source)?;
        Ok(id.to_owned())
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
