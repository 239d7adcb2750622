//! Reads a file's lines from the last to the first, at a cost that does not grow with the file.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

const CHUNK_BYTES: usize = 128 << 10;
const MAX_BYTES_READ: u64 = 16 << 20;
/// A longer line is an image or a dump, and is skipped.
const MAX_LINE_BYTES: usize = 1 << 20;

pub struct Tail {
    file: File,
    /// The part of the file that may still be read.
    unread: std::ops::Range<u64>,
    buffer: Vec<u8>,
    skipping: bool,
}

impl Tail {
    /// None unless the path is a plain file: opening a pipe would block.
    pub fn open(path: &Path) -> Option<Self> {
        Self::before(path, u64::MAX)
    }

    /// The tail that the file had at this length.
    pub fn before(path: &Path, length: u64) -> Option<Self> {
        let mut tail = Self::of(path, 0..length)?;
        tail.unread.start = tail.unread.end.saturating_sub(MAX_BYTES_READ);
        Some(tail)
    }

    pub fn of(path: &Path, bytes: std::ops::Range<u64>) -> Option<Self> {
        let end = fs::metadata(path)
            .ok()
            .filter(fs::Metadata::is_file)?
            .len()
            .min(bytes.end);
        let unread = bytes.start.min(end)..end;
        Some(Self {
            file: File::open(path).ok()?,
            unread,
            buffer: Vec::new(),
            skipping: false,
        })
    }
}

impl Iterator for Tail {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            if let Some(at) = self.buffer.iter().rposition(|&byte| byte == b'\n') {
                let line = self.buffer.split_off(at + 1);
                self.buffer.pop();
                if !std::mem::take(&mut self.skipping) && !line.is_empty() {
                    return Some(line);
                }
            } else if self.unread.is_empty() {
                let whole = self.unread.start == 0 && !self.skipping && !self.buffer.is_empty();
                return whole.then(|| std::mem::take(&mut self.buffer));
            } else {
                if self.skipping || self.buffer.len() > MAX_LINE_BYTES {
                    self.buffer.clear();
                    self.skipping = true;
                }
                let mut chunk =
                    vec![0; CHUNK_BYTES.min((self.unread.end - self.unread.start) as usize)];
                self.unread.end -= chunk.len() as u64;
                self.file.read_exact_at(&mut chunk, self.unread.end).ok()?;
                chunk.append(&mut self.buffer);
                self.buffer = chunk;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_every_line_but_the_huge_ones_in_reverse() {
        let mut random = fastrand::Rng::with_seed(3);
        let file = tempfile::NamedTempFile::new().unwrap();
        for _ in 0..30 {
            let sizes = [0, 1, 50, CHUNK_BYTES / 3, CHUNK_BYTES, MAX_LINE_BYTES / 2];
            let lines: Vec<String> = (0..random.usize(..8))
                .map(|_| "語".repeat(sizes[random.usize(..6)]))
                .collect();
            fs::write(&file, lines.join("\n")).unwrap();
            let kept = lines
                .iter()
                .rev()
                .filter(|line| (1..=MAX_LINE_BYTES).contains(&line.len()));
            assert!(
                Tail::open(file.path())
                    .unwrap()
                    .eq(kept.map(|line| line.as_bytes().to_vec()))
            );
        }
    }
}
