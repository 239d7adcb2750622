//! What the tests of every crate share.

use std::path::{Path, PathBuf};

/// Returns the folder of the models that tests use, which is never the user's own.
///
/// It is `ONCUE_TEST_MODELS`, or else `target/test-models` under the workspace.
pub fn models_folder() -> PathBuf {
    match std::env::var_os("ONCUE_TEST_MODELS") {
        Some(folder) if !folder.is_empty() => PathBuf::from(folder),
        _ => Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/test-models"),
    }
}

/// Returns random text of up to `max_pieces` of the pieces that break careless code.
pub fn awkward(random: &mut fastrand::Rng, max_pieces: usize) -> String {
    let pieces = [
        "a", "word", " ", " ", "\n", "\t", "я", "語", "🙂", "\"", "'", ":", ": ", "#", "---", "*",
        "\\", "&&", "<<E", "\u{85}", "\u{2028}", "\u{1b}", "{", "- ", "null", "12",
    ];
    (0..random.usize(..=max_pieces))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}
