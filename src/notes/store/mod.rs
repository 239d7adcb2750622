//! Reading the notes: a file each, named after its id. They are the truth, and all else is a cache.

pub mod attachment;
pub mod export;
pub mod format;
pub mod import;

use std::cmp::Reverse;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use oncue_base::files::{self, FileStamp};
use oncue_base::parallel;
use oncue_base::paths::Paths;

use crate::note::{MAX_TEXT_BYTES, Note, check_id};

/// The start of an id names its note once it has so many characters.
pub const SHORTEST_PREFIX: usize = 4;
const MAX_FILE_BYTES: u64 = 4 * MAX_TEXT_BYTES as u64;
const EXTENSIONS: [&str; 4] = ["md", "MD", "Md", "mD"];

/// A folder of notes. Only a [`Writer`](crate::writer::Writer) changes it.
pub struct Store {
    folder: PathBuf,
    paths: Paths,
}

/// The notes that could be read, and why each other file could not.
#[derive(Default)]
pub struct Listing {
    pub notes: Vec<Note>,
    pub errors: Vec<anyhow::Error>,
}

/// How a file in the folder stands, as far as that can be told without reading it.
pub struct StampedFile {
    pub name: String,
    /// A link has the stamp of its target, or none if that is missing.
    pub stamp: Option<FileStamp>,
    pub is_link: bool,
}

impl Store {
    pub fn new(paths: &Paths) -> Self {
        Self {
            folder: paths.notes(),
            paths: paths.clone(),
        }
    }

    /// The forgotten notes, as a store of their own.
    pub fn bin(&self) -> Self {
        Self {
            folder: self.paths.forgotten(),
            paths: self.paths.clone(),
        }
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.entries()?.iter().map(fs::DirEntry::path).collect())
    }

    /// Looks at each note's file, and reads none.
    pub fn stamped_files(&self) -> Result<Vec<StampedFile>> {
        Ok(parallel::map(&self.entries()?, StampedFile::of))
    }

    fn entries(&self) -> Result<Vec<fs::DirEntry>> {
        match note_entries(&self.folder) {
            Ok(entries) => Ok(entries.collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => {
                Err(error).with_context(|| format!("cannot read {}", self.folder.display()))
            }
        }
    }

    /// Looks no further than the first note, so that a hook can afford to ask.
    pub fn is_empty(&self) -> bool {
        note_files(&self.folder)
            .into_iter()
            .flatten()
            .next()
            .is_none()
    }

    /// Reads every note, and puts the newest first.
    pub fn list(&self) -> Result<Listing> {
        let mut results = parallel::map(&self.files()?, |path| read(path));
        let failures = results.extract_if(.., |result| result.is_err());
        let errors = failures.filter_map(Result::err).collect();

        // A note is large. These two steps use the list's own memory, and move each note little.
        let mut notes: Vec<Note> = results.into_iter().filter_map(Result::ok).collect();
        notes.sort_by_cached_key(|note| (Reverse(note.created), note.id.clone()));
        Ok(Listing { notes, errors })
    }

    /// The file of the note with this id, or of the only note whose id starts so.
    pub fn find(&self, id: &str) -> Result<PathBuf> {
        check_id(id)?;
        if let Some(path) = self.existing(id) {
            return Ok(path);
        }

        // A forgotten note's whole id is not the start of another's.
        ensure!(
            self.bin().existing(id).is_none(),
            "no note has the id {id}, which is forgotten: `oncue restore` brings it back"
        );

        let mut matches = self.files()?;
        matches.retain(|path| id_of(path).is_some_and(|whole| is_prefix(id, whole)));
        match matches.as_slice() {
            [path] => Ok(path.clone()),
            [] if id.len() < SHORTEST_PREFIX => bail!(
                "no note has the id {id}; \
                 the start of an id must have {SHORTEST_PREFIX} characters or more"
            ),
            [] => bail!("no note has the id {id} in {}", self.folder.display()),
            _ => bail!(
                "{} notes have an id that starts with {id}: give more of it",
                matches.len()
            ),
        }
    }

    /// Reads the note that `find` finds.
    pub fn get(&self, id: &str) -> Result<Note> {
        read(&self.find(id)?)
    }

    /// The file of the note with this whole id. On a disk that ignores case, that note's own id may
    /// differ in case.
    pub fn existing(&self, id: &str) -> Option<PathBuf> {
        check_id(id).ok()?;
        let path_with = |extension| self.folder.join(format!("{id}.{extension}"));
        EXTENSIONS
            .into_iter()
            .map(path_with)
            .find(|path| path.exists())
            .map(spelled_as_on_disk)
    }

    /// The files among the forgotten notes that this id has had.
    pub fn earlier_versions(&self, id: &str) -> Vec<PathBuf> {
        let bin = self.bin();
        let numbered = (1..).map_while(|number| bin.existing(&format!("{id}~{number}")));
        numbered.chain(bin.existing(id)).collect()
    }

    /// The file that has this id, or else the one that a new note with it would get.
    pub(crate) fn path_for(&self, id: &str) -> PathBuf {
        self.existing(id)
            .unwrap_or_else(|| self.folder.join(format!("{id}.md")))
    }
}

impl StampedFile {
    fn of(entry: &fs::DirEntry) -> Self {
        // The entry's own metadata is the quicker to get, since it needs no walk along the path.
        let metadata = entry.metadata().ok();
        let is_link = metadata.as_ref().is_some_and(fs::Metadata::is_symlink);
        let stamp = if is_link {
            files::stamp(&entry.path())
        } else {
            metadata.as_ref().map(files::stamp_of)
        };
        Self {
            name: entry.file_name().into_string().unwrap_or_default(),
            stamp,
            is_link,
        }
    }
}

/// Reads a note's file. If the note states no `created`, the file's own time stands for it.
pub fn read(path: &Path) -> Result<Note> {
    let parse = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a plain file");

        let text = files::read_text_up_to(path, MAX_FILE_BYTES)?;
        let mut note = format::parse(id_of(path).unwrap_or_default(), &text)?;
        note.created = note.created.or_else(|| modified_at(&metadata));
        Ok(note)
    };
    parse().with_context(|| format!("broken note {}", path.display()))
}

/// The id of the note that a file of this name would hold. Hidden files are drafts, and hold none.
pub fn id_of(path: &Path) -> Option<&str> {
    let id = path.file_stem()?.to_str()?;
    let is_markdown = path.extension()?.eq_ignore_ascii_case("md");
    (is_markdown && !id.starts_with('.')).then_some(id)
}

/// The present time, to the millisecond, as notes store it.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

pub(crate) fn note_files(folder: &Path) -> std::io::Result<impl Iterator<Item = PathBuf>> {
    Ok(note_entries(folder)?.map(|entry| entry.path()))
}

fn note_entries(folder: &Path) -> std::io::Result<impl Iterator<Item = fs::DirEntry>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries.filter(|entry| id_of(entry.file_name().as_ref()).is_some()))
}

/// Whether `start` is enough of the id to name its note.
pub(crate) fn is_prefix(start: &str, id: &str) -> bool {
    start.len() >= SHORTEST_PREFIX && id.starts_with(start)
}

/// A note takes its id from its file's name, so that must not be the name that was asked for.
fn spelled_as_on_disk(path: PathBuf) -> PathBuf {
    let lowercase_name = |path: &Path| Some(path.file_name()?.to_str()?.to_lowercase());
    match fs::canonicalize(&path) {
        Ok(real) if lowercase_name(&real) == lowercase_name(&path) => {
            let spelled = path.with_file_name(real.file_name().unwrap_or_default());
            if spelled.exists() { spelled } else { path }
        }
        _ => path,
    }
}

fn modified_at(metadata: &fs::Metadata) -> Option<Timestamp> {
    let time = Timestamp::try_from(metadata.modified().ok()?).ok()?;
    Timestamp::from_second(time.as_second()).ok()
}
