//! Embeddings in a usearch index, each under the hash of its text, and their cache on disk.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use usearch::{IndexOptions, MetricKind, ScalarKind};

use oncue_base::files;
use oncue_inference::DIMENSIONS;
use oncue_inference::models::Model;

/// Up to this size vectors are added in order, so that a small store's graph is always the same.
const ORDERLY_SIZE: usize = 16_384;
/// So few new vectors are made again faster than a large index is saved.
const MOST_UNSAVED: usize = 64;

pub struct Vectors {
    index: usearch::Index,
    keys: HashSet<u64>,
    unsaved: usize,
}

impl Vectors {
    pub fn new() -> Result<Self> {
        let options = IndexOptions {
            dimensions: DIMENSIONS,
            metric: MetricKind::IP,
            quantization: ScalarKind::F16,
            expansion_add: 96,
            expansion_search: 96,
            ..IndexOptions::default()
        };
        Ok(Self {
            index: usearch::Index::new(&options)?,
            keys: HashSet::new(),
            unsaved: 0,
        })
    }

    /// Fails on a file that is damaged or is another model's. usearch would crash on such bytes.
    ///
    /// The file is usearch's own, then our stamp and the keys, then where those start, and a checksum of it all.
    pub fn load(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let length = file
            .metadata()?
            .len()
            .checked_sub(12)
            .context("the cache is empty")?;
        let (mut start, mut expected, mut ours) = ([0; 8], [0; 4], Vec::new());
        let found = files::crc32((&file).take(length))?;
        file.read_exact(&mut start)
            .and_then(|()| file.read_exact(&mut expected))?;
        ensure!(
            found == u32::from_le_bytes(expected),
            "the cache is damaged"
        );
        file.seek(SeekFrom::Start(u64::from_le_bytes(start)))
            .and_then(|_| file.read_to_end(&mut ours))?;
        let keys = ours
            .strip_prefix(stamp().as_bytes())
            .context("the cache is another model's")?;
        let vectors = Self {
            keys: postcard::from_bytes(keys)?,
            ..Self::new()?
        };
        vectors
            .index
            .load(path.to_str().context("the cache's path is not UTF-8")?)?;
        vectors.reserve(0)?;
        Ok(vectors)
    }

    /// Drops the vectors that are not `in_use`, and saves the rest, with no second copy in memory.
    pub fn save(&mut self, path: &Path, in_use: impl Fn(u64) -> bool) -> Result<()> {
        // Also after a failure: a full disk is not worth a retry at every pause.
        self.unsaved = 0;
        for key in self.keys.extract_if(|&key| !in_use(key)) {
            self.index.remove(key)?;
        }
        let mut draft = files::draft(path, &[])?;
        self.index.save(
            draft
                .path()
                .to_str()
                .context("the cache's path is not UTF-8")?,
        )?;
        let start = draft.seek(SeekFrom::End(0))?;
        draft.write_all(&postcard::to_extend(&self.keys, stamp().into_bytes())?)?;
        draft.rewind()?;
        let sum = files::crc32(&mut draft)?;
        draft.write_all(&[start.to_le_bytes().as_slice(), &sum.to_le_bytes()].concat())?;
        draft
            .persist(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(())
    }

    /// Whether saving now would gain nothing to speak of.
    pub fn is_saved(&self) -> bool {
        self.unsaved <= MOST_UNSAVED.min(self.keys.len() / 500)
    }

    pub fn contains(&self, key: u64) -> bool {
        self.keys.contains(&key)
    }

    pub fn insert(&mut self, vectors: Vec<(u64, Vec<f32>)>) -> Result<()> {
        if self.index.size() + vectors.len() >= self.index.capacity() {
            self.reserve(vectors.len() + self.index.size() / 2 + 256)?;
        }
        let together = if self.keys.len() < ORDERLY_SIZE {
            vectors.len().max(1)
        } else {
            1
        };
        vectors
            .par_iter()
            .with_min_len(together)
            .try_for_each(|(key, vector)| self.index.add(*key, vector))?;
        self.keys.extend(vectors.iter().map(|(key, _)| key));
        self.unsaved += vectors.len();
        Ok(())
    }

    /// Makes room for more vectors, and for all our threads to add or search at once.
    fn reserve(&self, more: usize) -> Result<()> {
        let capacity = self.index.capacity().max(self.index.size() + more);
        Ok(self
            .index
            .reserve_capacity_and_threads(capacity, rayon::current_num_threads() + 1)?)
    }

    pub fn get(&self, key: u64) -> Result<[f32; DIMENSIONS]> {
        let mut vector = [0.0; DIMENSIONS];
        self.index.get(key, &mut vector)?;
        Ok(vector)
    }

    pub fn nearest(
        &self,
        vector: &[f32],
        count: usize,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<Vec<u64>> {
        if self.keys.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.index.filtered_search(vector, count, wanted)?.keys)
    }
}

fn stamp() -> String {
    format!(
        "oncue vectors 2, usearch {}, embedder {}\n",
        usearch::version(),
        Model::Embedder.stamp()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sound_cache_of_another_model_with_the_same_dimensions_is_refused() {
        let (folder, mut vectors) = (tempfile::tempdir().unwrap(), Vectors::new().unwrap());
        let path = folder.path().join("vectors");
        vectors.insert(vec![(1, vec![0.05; DIMENSIONS])]).unwrap();
        vectors.save(&path, |_| true).unwrap();
        assert!(Vectors::load(&path).unwrap().contains(1));
        let mut bytes = std::fs::read(&path).unwrap();
        let (model, end) = (
            memchr::memmem::find(&bytes, Model::Embedder.stamp().as_bytes()).unwrap(),
            bytes.len(),
        );
        bytes[model] ^= 1;
        let sum = crc32fast::hash(&bytes[..end - 12]);
        bytes[end - 4..].copy_from_slice(&sum.to_le_bytes());
        std::fs::write(&path, bytes).unwrap();
        assert!(
            Vectors::load(&path).is_err_and(|error| error.to_string().contains("another model"))
        );
    }
}
