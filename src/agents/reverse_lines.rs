//! Reads a file's lines from the last to the first, at a cost that does not grow with the file.

use std::fs::{self, File};
use std::mem;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

const CHUNK_BYTES: usize = 128 << 10;
const MAX_BYTES_READ: u64 = 16 << 20;
/// A longer line is an image or a dump, and is skipped.
const MAX_LINE_BYTES: usize = 1 << 20;

/// A clone reads on from the same place, and leaves the original there.
#[derive(Clone)]
pub struct ReverseLines {
    file: Rc<File>,
    /// Where the line that was returned last begins.
    position: u64,
    /// The part of the file that may still be read.
    unread: Range<u64>,
    /// The bytes that follow `unread`, and have not been returned yet.
    buffer: Vec<u8>,
    /// Whether the buffer ends within a line that is too long.
    is_skipping: bool,
}

impl ReverseLines {
    /// Reads from the file's end.
    pub fn open(path: &Path) -> Option<Self> {
        Self::before(path, u64::MAX)
    }

    /// Reads from where the file ended when it had this length.
    pub fn before(path: &Path, length: u64) -> Option<Self> {
        let mut lines = Self::within(path, 0..length)?;
        lines.unread.start = lines.unread.end.saturating_sub(MAX_BYTES_READ);
        Some(lines)
    }

    /// Returns `None` unless the path is a plain file, since opening a pipe would block.
    pub fn within(path: &Path, bytes: Range<u64>) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let end = bytes.end.min(metadata.len());

        Some(Self {
            file: File::open(path).ok()?.into(),
            position: end,
            // The byte before the range tells whether a line begins at its start.
            unread: bytes.start.saturating_sub(1).min(end)..end,
            buffer: Vec::new(),
            is_skipping: false,
        })
    }

    /// Returns where the line that was returned last begins.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Goes on with the line before the one that begins at this earlier position.
    pub fn skip_to(&mut self, position: u64) {
        self.position = position;
        self.unread.end = position.max(self.unread.start);
        self.buffer.clear();
        self.is_skipping = false;
    }

    /// Puts the last unread chunk before the buffer.
    fn read_chunk(&mut self) -> std::io::Result<()> {
        if self.is_skipping || self.buffer.len() > MAX_LINE_BYTES {
            self.buffer.clear();
            self.is_skipping = true;
        }

        let length = (self.unread.end - self.unread.start).min(CHUNK_BYTES as u64);
        self.unread.end -= length;
        let mut chunk = vec![0; length as usize];
        self.file.read_exact_at(&mut chunk, self.unread.end)?;

        chunk.append(&mut self.buffer);
        self.buffer = chunk;
        Ok(())
    }
}

impl Iterator for ReverseLines {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            if let Some(line_break) = memchr::memrchr(b'\n', &self.buffer) {
                let line = self.buffer.split_off(line_break + 1);
                self.buffer.pop();
                let was_skipping = mem::take(&mut self.is_skipping);
                if !was_skipping && !line.is_empty() {
                    self.position = self.unread.end + line_break as u64 + 1;
                    return Some(line);
                }
            } else if self.unread.is_empty() {
                // What is left is a whole line only at the start of the file.
                let line = mem::take(&mut self.buffer);
                let is_whole = self.unread.start == 0 && !self.is_skipping;
                self.position = self.unread.start;
                return (is_whole && !line.is_empty()).then_some(line);
            } else {
                self.read_chunk().ok()?;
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
        let sizes = [0, 1, 50, CHUNK_BYTES / 3, CHUNK_BYTES, MAX_LINE_BYTES / 2];

        for _ in 0..30 {
            let lines: Vec<String> = (0..random.usize(..8))
                .map(|_| "語".repeat(sizes[random.usize(..sizes.len())]))
                .collect();
            fs::write(&file, lines.join("\n")).unwrap();

            let expected = lines
                .into_iter()
                .rev()
                .filter(|line| (1..=MAX_LINE_BYTES).contains(&line.len()))
                .map(String::into_bytes);
            assert!(ReverseLines::open(file.path()).unwrap().eq(expected));
        }
    }
}
