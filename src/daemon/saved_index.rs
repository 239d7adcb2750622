//! The saved index: a large store's notes as the router holds them, with the stamps that their
//! files had. A new daemon starts from it, and reads only the files whose stamps differ.
//!
//! The file has the build that wrote it, the stamps, the notes, and a checksum of all that.

use std::fs;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_notes::store;
use oncue_router::{IndexedNotes, Vectors};
use serde::Deserialize;

use crate::protocol::Build;
use crate::watch::Stamps;

/// A smaller store is read in no time, so its texts are not copied to a cache.
const FEWEST_NOTES: usize = 500;

#[derive(Default, Deserialize)]
pub struct SavedIndex {
    pub stamps: Stamps,
    pub notes: IndexedNotes,
}

/// The caches, while they are read beside the models.
pub struct Loading {
    vectors: JoinHandle<Result<Vectors>>,
    index: JoinHandle<Result<SavedIndex>>,
}

impl SavedIndex {
    /// Fails on a file that is damaged, or is another build's, which may read notes differently.
    fn load(paths: &Paths, build: Build) -> Result<Self> {
        let bytes = fs::read(paths.saved_index())?;
        let (body, checksum) = bytes.split_last_chunk().context("the index is empty")?;
        ensure!(
            crc32fast::hash(body) == u32::from_le_bytes(*checksum),
            "the index is damaged"
        );

        let (writer, rest) = postcard::take_from_bytes::<Build>(body)?;
        ensure!(writer == build, "the index is another build's");
        Ok(postcard::from_bytes(rest)?)
    }
}

/// Saves the index of a large store. The last one goes first, so that its forgotten notes do not
/// stay on a disk that is full.
pub fn save(paths: &Paths, build: Build, stamps: &Stamps, notes: &IndexedNotes) -> Result<()> {
    let path = paths.saved_index();
    fs::remove_file(&path).ok();
    if notes.count() < FEWEST_NOTES {
        return Ok(());
    }

    // A file that could not be read gets no stamp, so that the next daemon tries it again.
    let is_indexed = |name: &str| store::id_of(name.as_ref()).is_some_and(|id| notes.contains(id));
    let stamps: Vec<_> = stamps.iter().filter(|(name, _)| is_indexed(name)).collect();

    let mut bytes = postcard::to_stdvec(&(build, stamps, notes))?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let write = || anyhow::Ok(files::draft(&path, &bytes)?.persist(&path)?);
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

impl Loading {
    pub fn start(paths: &Paths, build: Build) -> Self {
        let vector_cache = paths.vectors();
        let paths = paths.clone();
        Self {
            vectors: thread::spawn(move || Vectors::load(&vector_cache)),
            index: thread::spawn(move || SavedIndex::load(&paths, build)),
        }
    }

    /// Returns None without the vectors. If only the saved index cannot be used, that is empty.
    pub fn finish(self) -> Option<(Vectors, SavedIndex)> {
        let index = self.index.join().ok().and_then(Result::ok);
        let vectors = self.vectors.join().ok()?.ok()?;
        Some((vectors, index.unwrap_or_default()))
    }
}
