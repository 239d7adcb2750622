//! Reading and writing files so that a crash loses nothing and an error names the file.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::text::plain_line_ends;

/// An import or a suite of this size has some 500,000 notes.
const MAX_TEXT_FILE_BYTES: u64 = 128 << 20;
const DRAFT_PREFIX: &str = ".draft-";
/// No writer is still at work on a draft of this age.
const DRAFT_LIFETIME: Duration = Duration::from_hours(24);
const STREAM_BUFFER_BYTES: usize = 1 << 18;
/// Nearly every note fits in one read of this size.
const FIRST_READ_BYTES: usize = 1000;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Reads a UTF-8 file, less its byte-order mark and with plain line ends.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MAX_TEXT_FILE_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Reads as `read_text` does, but leaves it to the caller to name the file in an error.
pub fn read_text_up_to(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::with_capacity(FIRST_READ_BYTES);
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "it is over the limit of {limit} bytes"
    );
    let text = String::from_utf8(bytes).context("it is not UTF-8 text: save it as that")?;
    Ok(plain_line_ends(text.trim_start_matches(BYTE_ORDER_MARK)))
}

/// The lines that are not blank, each with its number.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files that were joined have a byte-order mark at each one's start.
    (1..)
        .zip(
            text.lines()
                .map(|line| line.trim_start_matches(BYTE_ORDER_MARK)),
        )
        .filter(|(_, line)| !line.trim().is_empty())
}

/// Passes all of a large file to `take`, piece by piece.
fn stream(source: impl Read, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(STREAM_BUFFER_BYTES, source);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        take(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(())
}

pub fn sha256(source: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    stream(source, |bytes| hasher.update(bytes))?;
    Ok(hasher
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

pub fn crc32(source: impl Read) -> io::Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    stream(source, |bytes| hasher.update(bytes))?;
    Ok(hasher.finalize())
}

/// A file's inode, length and change time. It differs whenever the file is changed or replaced.
pub type FileStamp = [i64; 4];

pub fn stamp(path: &Path) -> Option<FileStamp> {
    fs::metadata(path).ok().as_ref().map(stamp_of)
}

pub fn stamp_of(metadata: &fs::Metadata) -> FileStamp {
    [
        metadata.ino().cast_signed(),
        metadata.len().cast_signed(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ]
}

/// Creates a folder, and any missing parents, that only the owner can enter.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Opens an owner-only file for reading and appending, creating it and its folder if need be.
pub fn open_private(path: &Path) -> Result<File> {
    let open = || {
        OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
    };
    if let Ok(file) = open() {
        return Ok(file);
    }
    create_private_dir(folder_of(path))?;
    open().with_context(|| format!("cannot open {}", path.display()))
}

/// Replaces the file whole or not at all. A symlink stays a link, and the file keeps its mode.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let write = || -> Result<()> {
        let draft = draft(&target, bytes)?;
        if let Ok(old) = fs::metadata(&target) {
            ensure!(old.is_file(), "it is not a plain file");
            ensure!(!old.permissions().readonly(), "the file is read-only");
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&target).map_err(|failure| failure.error)?;
        sync_folder(folder_of(&target))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes the bytes to a hidden file beside `path`, which is removed unless it is persisted.
pub fn draft(path: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    create_private_dir(folder_of(path))?;
    let mut draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .tempfile_in(folder_of(path))?;
    draft.as_file_mut().write_all(bytes)?;
    Ok(draft)
}

/// Removes the drafts that killed writers left in the folder.
pub fn remove_old_drafts(folder: &Path) {
    remove_old(folder, DRAFT_PREFIX, DRAFT_LIFETIME);
}

/// Removes the files whose names start so, and that have not changed for so long.
pub fn remove_old(folder: &Path, prefix: &str, kept_for: Duration) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries {
        let has_prefix = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes());
        if has_prefix && age_of(&entry).is_some_and(|age| age > kept_for) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn age_of(entry: &fs::DirEntry) -> Option<Duration> {
    let modified = entry.metadata().ok()?.modified().ok()?;
    modified.elapsed().ok()
}

/// Makes the folder's renames survive a power cut.
pub fn sync_folder(folder: &Path) -> Result<()> {
    Ok(File::open(folder)?.sync_all()?)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
