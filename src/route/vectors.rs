//! Embeddings in a usearch index, each under the hash of its text, and their cache on disk.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use usearch::{IndexOptions, MetricKind, ScalarKind};

use crate::files;
use crate::infer::DIMENSIONS;
use crate::models::Model;

pub struct Vectors {
    index: usearch::Index,
    keys: HashSet<u64>,
    is_saved: bool,
}

impl Vectors {
    pub fn new() -> Result<Self> {
        let options = IndexOptions {
            dimensions: DIMENSIONS,
            metric: MetricKind::IP,
            quantization: ScalarKind::F16,
            expansion_search: 96,
            ..IndexOptions::default()
        };
        Ok(Self { index: usearch::Index::new(&options)?, keys: HashSet::new(), is_saved: true })
    }

    /// Fails on a file that is damaged or is another model's. usearch would crash on such bytes.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = fs::read(path)?;
        let (body, checksum) = bytes.split_last_chunk().context("the cache is empty")?;
        ensure!(crc32fast::hash(body) == u32::from_le_bytes(*checksum), "the cache is damaged");
        let body = body.strip_prefix(header().as_bytes()).context("the cache is another model's")?;
        let (keys, index): (HashSet<u64>, _) = postcard::take_from_bytes(body)?;
        let vectors = Self { keys, ..Self::new()? };
        vectors.index.load_from_buffer(index)?;
        Ok(vectors)
    }

    /// Drops the vectors that are not `in_use`, and saves the rest.
    pub fn save(&mut self, path: &Path, in_use: impl Fn(u64) -> bool) -> Result<()> {
        // Also after a failure: a full disk is not worth a retry at every pause.
        self.is_saved = true;
        for key in self.keys.extract_if(|&key| !in_use(key)) {
            self.index.remove(key)?;
        }
        let mut bytes = postcard::to_extend(&self.keys, header().into_bytes())?;
        let start = bytes.len();
        bytes.resize(start + self.index.serialized_length(), 0);
        self.index.save_to_buffer(&mut bytes[start..])?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        files::replace(path, &bytes)
    }

    pub fn is_saved(&self) -> bool {
        self.is_saved
    }

    pub fn contains(&self, key: u64) -> bool {
        self.keys.contains(&key)
    }

    pub fn insert(&mut self, key: u64, vector: &[f32]) -> Result<()> {
        if self.index.size() + 1 >= self.index.capacity() {
            self.index.reserve((self.index.capacity() * 3 / 2).max(256))?;
        }
        self.index.add(key, vector)?;
        self.keys.insert(key);
        self.is_saved = false;
        Ok(())
    }

    pub fn get(&self, key: u64) -> Result<[f32; DIMENSIONS]> {
        let mut vector = [0.0; DIMENSIONS];
        self.index.get(key, &mut vector)?;
        Ok(vector)
    }

    pub fn nearest(&self, vector: &[f32], count: usize, wanted: impl Fn(u64) -> bool) -> Result<Vec<u64>> {
        if self.keys.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.index.filtered_search(vector, count, wanted)?.keys)
    }
}

fn header() -> String {
    format!("oncue vectors 1, usearch {}, embedder {}\n", usearch::version(), Model::Embedder.stamp())
}
