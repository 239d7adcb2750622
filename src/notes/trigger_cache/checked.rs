//! JSON files that end in a checksum, since a damaged byte may leave the JSON valid.

use std::fs;
use std::path::Path;

use oncue_base::files;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Returns None for a file that is missing, damaged or of another shape.
pub fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (json, checksum) = bytes.split_last_chunk()?;
    if crc32fast::hash(json) != u32::from_le_bytes(*checksum) {
        return None;
    }
    serde_json::from_slice(json).ok()
}

/// Errors are ignored, because a cache that cannot be saved is only slower.
pub fn write(path: &Path, value: &impl Serialize) {
    let Ok(mut bytes) = serde_json::to_vec(value) else {
        return;
    };
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());

    if let Ok(draft) = files::draft(path, &bytes) {
        draft.persist(path).ok();
    }
}
