//! The one writer, through which every change to a note goes.
//!
//! A [`Writer`] holds the store's lock from its creation until it is dropped, so a note that is
//! read through it cannot change before it is written back. It keeps each text that it overwrites
//! among the forgotten notes, and it renews the trigger cache at its end, after an error too.
//!
//! Hold one only for as long as the change takes, and never while waiting for a person, an editor
//! or the daemon. A second writer in the same thread would wait for ever.

mod batch;
mod relocating;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::version;

pub use batch::Imported;

use crate::history::{Happening, History};
use crate::note::Note;
use crate::repository;
use crate::store::{self, Store, format};
use crate::trigger_cache::{Renewal, TriggerCache};

pub struct Writer<'a> {
    paths: &'a Paths,
    store: Store,
    renewal: Renewal<'a>,
    /// The projects whose repositories are known to be in the registry.
    registered: HashSet<PathBuf>,
    _lock: File,
}

/// What came of adding a note.
pub enum Added {
    New(Note),
    /// The store already had this note, which says the same.
    Twin(Note),
    /// The store already had this note, and it now has the new cues.
    TwinWithNewCues(Note),
}

impl<'a> Writer<'a> {
    /// Waits until no other writer is at work.
    pub fn lock(paths: &'a Paths) -> Result<Self> {
        let path = paths.write_lock();
        let lock = files::open_private(&path)?;
        lock.lock()
            .with_context(|| format!("cannot lock {}", path.display()))?;

        Ok(Self {
            paths,
            store: Store::new(paths),
            renewal: Renewal::begin(paths),
            registered: HashSet::new(),
            _lock: lock,
        })
    }

    /// Releases the lock, and returns the renewed trigger cache.
    pub fn finish(mut self) -> TriggerCache {
        self.renewal.finish()
    }

    pub fn paths(&self) -> &'a Paths {
        self.paths
    }

    /// The store, which no other writer can change meanwhile.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Saves a new note. It never replaces another, though it gives its cues to a twin. Its cost
    /// does not grow with the store.
    pub fn add(&mut self, mut note: Note) -> Result<Added> {
        let has_chosen_id = !note.id.is_empty();
        note.created.get_or_insert_with(store::now);
        let mut note = note.tidied()?;
        self.register_project(&note)?;

        while !self.create(&note.id, format::render(&note).as_bytes())? {
            let path = self.store.path_for(&note.id);
            if let Ok(mut stored) = store::read(&path)
                && stored.is_twin_of(&note)
            {
                if note.cues.is_empty() || note.cues == stored.cues {
                    return Ok(Added::Twin(stored));
                }
                stored.cues = note.cues;
                self.put(&stored)?;
                return Ok(Added::TwinWithNewCues(stored));
            }
            ensure!(
                !has_chosen_id,
                "the id {} is taken by {}: change that note with `oncue edit`",
                note.id,
                path.display()
            );
            // The note that this id was first derived from has been edited since.
            note.id.push('x');
        }
        self.history(&note.id).start_afresh();
        Ok(Added::New(note))
    }

    /// Saves a note in place of any with its id. The file keeps its comments, and the fields that
    /// did not change stay as they were typed.
    pub fn put(&mut self, note: &Note) -> Result<()> {
        self.register_project(note)?;
        let rendered = format::render(note);
        if self.create(&note.id, rendered.as_bytes())? {
            return Ok(());
        }

        let path = self.store.path_for(&note.id);
        check_is_file_of(&path, note)?;
        let rewritten = match store::read(&path) {
            Ok(_) => format::rewrite(&files::read_text(&path)?, note),
            Err(_) => None,
        };
        self.overwrite(&path, note, &rewritten.unwrap_or(rendered))
    }

    /// Writes `text`, which holds `note`, over a file of the store.
    pub(crate) fn overwrite(&mut self, path: &Path, note: &Note, text: &str) -> Result<()> {
        let old = version::readable_or_broken(store::read(path))?;
        let loses_nothing = old.as_ref().is_some_and(|old| old.has_wording_of(note));
        if !loses_nothing && path.is_file() {
            self.keep_copy(path)?;
        }

        let replace = || files::replace(path, text.as_bytes());
        self.renewal.track_rewrite(path, replace)?;
        if let Some(old) = &old {
            self.history(&note.id).record_edit(old, note);
        }
        Ok(())
    }

    pub(crate) fn history(&self, id: &str) -> History {
        History::of(self.paths, id)
    }

    /// Moves a note's file to the forgotten notes, and returns its id.
    pub fn forget(&mut self, path: &Path) -> Result<String> {
        version::spare_newer(store::read(path))?;
        let id = self.keep_copy(path)?;
        self.remove(path)?;
        self.history(&id).record(Happening::Forgotten);
        Ok(id)
    }

    /// Forgets as many of the files as it can, and returns an error for each other.
    pub fn forget_each(&mut self, files: &[PathBuf]) -> Vec<anyhow::Error> {
        let mut errors = Vec::new();
        for path in files {
            if let Err(error) = self.forget(path) {
                errors.push(error);
            }
        }
        errors
    }

    /// Removes a note's file, and keeps no copy.
    pub(crate) fn remove(&mut self, path: &Path) -> Result<()> {
        let removed = self.renewal.track(path, || fs::remove_file(path));
        removed.with_context(|| format!("cannot remove {}", path.display()))
    }

    /// Brings a forgotten note back, and returns its id.
    pub(crate) fn restore(&mut self, id: &str) -> Result<String> {
        let source = self.store.bin().find(id)?;
        let id = store::id_of(&source).context("not a note's file")?;
        if !self.create(id, &read_bytes(&source)?)? {
            bail!(
                "the id {id} is taken by {}: the forgotten note stays in {}",
                self.store.path_for(id).display(),
                source.display()
            );
        }

        fs::remove_file(&source).with_context(|| format!("cannot remove {}", source.display()))?;
        self.history(id).record(Happening::Restored);
        Ok(id.to_owned())
    }

    /// A repository is recorded before its first note is saved, since it may move right after.
    fn register_project(&mut self, note: &Note) -> Result<()> {
        if let Some(project) = &note.project
            && !self.registered.contains(project)
        {
            repository::register(self.paths, project)?;
            self.registered.insert(project.clone());
        }
        Ok(())
    }

    /// Makes a note's file. Returns false, and writes nothing, if the id is taken.
    fn create(&mut self, id: &str, bytes: &[u8]) -> Result<bool> {
        let path = self.store.path_for(id);
        if path.exists() {
            return Ok(false);
        }

        let failed = || format!("cannot write {}", path.display());
        let draft = self.renewal.track(&path, || files::draft(&path, bytes));
        let draft = draft.with_context(failed)?;
        draft.as_file().sync_all().with_context(failed)?;

        match self.renewal.track(&path, || draft.persist_noclobber(&path)) {
            Ok(_) => {}
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            Err(failure) => return Err(failure.error).with_context(failed),
        }
        files::sync_folder(self.store.folder()).with_context(failed)?;
        Ok(true)
    }

    /// Copies a note's file to the forgotten notes, and returns its id. An earlier copy there gets
    /// a number after its id.
    fn keep_copy(&self, path: &Path) -> Result<String> {
        let bin = self.store.bin();
        let id = store::id_of(path).context("not a note's file")?;
        let bytes = read_bytes(path)?;

        if let Some(earlier) = bin.existing(id) {
            let mut numbered = (1..).map(|number| bin.path_for(&format!("{id}~{number}")));
            let free = numbered.find(|path| !path.exists());
            fs::rename(&earlier, free.expect("numbers do not run out"))
                .with_context(|| format!("cannot rename {}", earlier.display()))?;
        }
        files::replace(&bin.path_for(id), &bytes)?;
        Ok(id.to_owned())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if self.renewal.is_due() {
            self.renewal.finish();
        }
    }
}

/// On a disk that ignores case, one file answers to two ids, but belongs to only one of them.
fn check_is_file_of(path: &Path, note: &Note) -> Result<()> {
    ensure!(
        store::id_of(path) == Some(&note.id),
        "the id {} is taken by {}, since this disk ignores case",
        note.id,
        path.display()
    );
    Ok(())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
