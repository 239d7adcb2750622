//! Embeddings in a usearch index, each under the hash of its text, and their cache on disk.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use usearch::{IndexOptions, MetricKind, ScalarKind};

use oncue_base::files;
use oncue_inference::DIMENSIONS;
use oncue_inference::models::Model;

/// Up to this size vectors are added in order, so that a small store's graph is always the same.
const ORDERLY_SIZE: usize = 16_384;
/// A cache of more vectors than this is mapped into memory, since reading it would delay a start.
const MOST_READ_WHOLE: usize = ORDERLY_SIZE;
/// So few new vectors are made again faster than a large index is saved.
const MOST_UNSAVED: usize = 64;

pub type Vector = [f32; DIMENSIONS];

pub struct Vectors {
    /// A large cache as it was loaded. It cannot be changed, so new vectors go beside it.
    mapped: Option<usearch::Index>,
    /// All the vectors that are not mapped.
    index: usearch::Index,
    keys: HashSet<u64>,
    unsaved: usize,
}

impl Vectors {
    pub fn new() -> Result<Self> {
        Ok(Self {
            mapped: None,
            index: empty_index()?,
            keys: HashSet::default(),
            unsaved: 0,
        })
    }

    /// Fails on a file that is damaged or is another model's. usearch would crash on such bytes.
    ///
    /// The file starts with usearch's own format. Then come our header and the keys, the offset at
    /// which that header starts, and a checksum of all before the offset.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_or_map(path, MOST_READ_WHOLE)
    }

    fn load_or_map(path: &Path, most_read_whole: usize) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut offset = [0; 8];
        let mut expected_sum = [0; 4];
        let trailer = (offset.len() + expected_sum.len()) as u64;
        let length = file
            .metadata()?
            .len()
            .checked_sub(trailer)
            .context("the cache is empty")?;
        let sum = files::crc32((&file).take(length))?;
        file.read_exact(&mut offset)?;
        file.read_exact(&mut expected_sum)?;
        ensure!(
            sum == u32::from_le_bytes(expected_sum),
            "the cache is damaged"
        );

        let mut ours = Vec::new();
        file.seek(SeekFrom::Start(u64::from_le_bytes(offset)))?;
        file.read_to_end(&mut ours)?;
        let keys = ours
            .strip_prefix(header().as_bytes())
            .context("the cache is another model's")?;

        let mut vectors = Self {
            keys: postcard::from_bytes(keys)?,
            ..Self::new()?
        };
        let path = path.to_str().context("the cache's path is not UTF-8")?;
        if vectors.keys.len() > most_read_whole {
            let mapped = empty_index()?;
            mapped.view(path)?;
            vectors.mapped = Some(mapped);
        } else {
            vectors.index.load(path)?;
            reserve(&vectors.index, 0)?;
        }
        Ok(vectors)
    }

    /// Drops the vectors that are not in use, and saves the rest.
    pub fn save(&mut self, path: &Path, is_in_use: impl Fn(u64) -> bool) -> Result<()> {
        // This holds after a failure too: a full disk is not worth a retry at every pause.
        self.unsaved = 0;
        self.unmap()?;
        for key in self.keys.extract_if(|&key| !is_in_use(key)) {
            self.index.remove(key)?;
        }

        let mut draft = files::draft(path, &[])?;
        self.index.save(
            draft
                .path()
                .to_str()
                .context("the cache's path is not UTF-8")?,
        )?;
        let offset = draft.seek(SeekFrom::End(0))?;
        draft.write_all(&postcard::to_extend(&self.keys, header().into_bytes())?)?;
        draft.rewind()?;
        let sum = files::crc32(&mut draft)?;
        draft.write_all(&offset.to_le_bytes())?;
        draft.write_all(&sum.to_le_bytes())?;
        draft
            .persist(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(())
    }

    /// Makes one index of the mapped vectors and the new ones. The file itself may be gone by now.
    fn unmap(&mut self) -> Result<()> {
        let Some(mapped) = &self.mapped else {
            return Ok(());
        };
        let mut bytes = vec![0; mapped.serialized_length()];
        mapped.save_to_buffer(&mut bytes)?;
        let whole = empty_index()?;
        whole.load_from_buffer(&bytes)?;

        reserve(&whole, self.index.size())?;
        for &key in self.keys.iter().filter(|&&key| self.index.contains(key)) {
            whole.add(key, &self.get(key)?)?;
        }
        self.index = whole;
        self.mapped = None;
        Ok(())
    }

    /// Whether there are enough new vectors to make saving worth its time.
    pub fn has_unsaved(&self) -> bool {
        self.unsaved > MOST_UNSAVED.min(self.keys.len() / 500)
    }

    pub fn contains(&self, key: u64) -> bool {
        self.keys.contains(&key)
    }

    pub fn insert(&mut self, vectors: Vec<(u64, Vec<f32>)>) -> Result<()> {
        if self.index.size() + vectors.len() >= self.index.capacity() {
            reserve(&self.index, vectors.len() + self.index.size() / 2 + 256)?;
        }
        let batch_size = if self.keys.len() < ORDERLY_SIZE {
            vectors.len().max(1)
        } else {
            1
        };
        vectors
            .par_iter()
            .with_min_len(batch_size)
            .try_for_each(|(key, vector)| self.index.add(*key, vector))?;
        self.keys.extend(vectors.iter().map(|(key, _)| key));
        self.unsaved += vectors.len();
        Ok(())
    }

    pub fn get(&self, key: u64) -> Result<Vector> {
        let mut bits = [0; DIMENSIONS];
        for index in self.indexes() {
            if index.get(key, usearch::f16::from_mut_i16s(&mut bits))? > 0 {
                break;
            }
        }

        // usearch would widen the numbers one by one, and `half` uses SIMD.
        let halves = bits.map(|bits| half::f16::from_bits(bits.cast_unsigned()));
        let mut vector = [0.0; DIMENSIONS];
        halves.convert_to_f32_slice(&mut vector);
        Ok(vector)
    }

    pub fn nearest(
        &self,
        vector: &[f32],
        count: usize,
        is_wanted: impl Fn(u64) -> bool,
    ) -> Result<Vec<u64>> {
        let mut found = Vec::new();
        for index in self.indexes() {
            let matches = index.filtered_search(vector, count, &is_wanted)?;
            found.extend(matches.keys.into_iter().zip(matches.distances));
        }
        found.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        Ok(found.iter().take(count).map(|(key, _)| *key).collect())
    }

    /// Compares the vector with each that has one of the keys.
    pub fn nearest_among(
        &self,
        vector: &[f32],
        count: usize,
        keys: &BTreeSet<u64>,
    ) -> Result<Vec<u64>> {
        let mut cosines = Vec::new();
        for &key in keys {
            cosines.push((key, dot(&self.get(key)?, vector)));
        }
        cosines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        Ok(cosines.iter().take(count).map(|(key, _)| *key).collect())
    }

    /// Each vector is in one of these.
    fn indexes(&self) -> impl Iterator<Item = &usearch::Index> {
        let both = self.mapped.iter().chain([&self.index]);
        both.filter(|index| index.size() > 0)
    }
}

fn empty_index() -> Result<usearch::Index> {
    let index = usearch::Index::new(&IndexOptions {
        dimensions: DIMENSIONS,
        metric: MetricKind::IP,
        quantization: ScalarKind::F16,
        expansion_add: 96,
        expansion_search: 96,
        ..IndexOptions::default()
    })?;
    reserve(&index, 1)?;
    Ok(index)
}

/// Makes room for more vectors, and for all our threads to add or search at once.
fn reserve(index: &usearch::Index, more: usize) -> Result<()> {
    let capacity = index.capacity().max(index.size() + more);
    Ok(index.reserve_capacity_and_threads(capacity, rayon::current_num_threads() + 1)?)
}

/// The cosine of two unit vectors. It is summed in eight lanes, which lets the compiler use SIMD.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum()
}

/// Changes with anything that would make a saved cache wrong.
fn header() -> String {
    format!(
        "oncue vectors 2, usearch {}, embedder {}\n",
        usearch::version(),
        Model::Embedder.version()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn along_axis(axis: u64) -> Vec<f32> {
        let mut vector = vec![0.0; DIMENSIONS];
        vector[axis as usize] = 1.0;
        vector
    }

    #[test]
    fn mapped_and_new_vectors_are_searched_and_saved_together_even_if_the_file_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vectors");
        let mut vectors = Vectors::new().unwrap();
        vectors
            .insert((0..3).map(|key| (key, along_axis(key))).collect())
            .unwrap();
        vectors.save(&path, |key| key != 0).unwrap();

        let check = |vectors: &Vectors| {
            for key in 1..=3 {
                let vector = along_axis(key);
                assert_eq!(vectors.nearest(&vector, 1, |_| true).unwrap(), [key]);
                assert_eq!(vectors.get(key).unwrap(), *vector);
            }
        };
        let mut vectors = Vectors::load_or_map(&path, 0).unwrap();
        std::fs::remove_file(&path).unwrap();
        vectors.insert(vec![(3, along_axis(3))]).unwrap();
        check(&vectors);

        vectors.save(&path, |_| true).unwrap();
        check(&vectors);
        check(&Vectors::load_or_map(&path, 0).unwrap());
    }

    #[test]
    fn an_undamaged_cache_of_another_model_with_the_same_dimensions_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let mut vectors = Vectors::new().unwrap();
        let path = folder.path().join("vectors");
        vectors.insert(vec![(1, vec![0.05; DIMENSIONS])]).unwrap();
        vectors.save(&path, |_| true).unwrap();
        assert!(Vectors::load(&path).unwrap().contains(1));
        let mut bytes = std::fs::read(&path).unwrap();
        let model = memchr::memmem::find(&bytes, Model::Embedder.version().as_bytes()).unwrap();
        let end = bytes.len();
        bytes[model] ^= 1;
        let sum = crc32fast::hash(&bytes[..end - 12]);
        bytes[end - 4..].copy_from_slice(&sum.to_le_bytes());
        std::fs::write(&path, bytes).unwrap();
        assert!(
            Vectors::load(&path).is_err_and(|error| error.to_string().contains("another model"))
        );
    }
}
