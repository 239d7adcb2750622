//! What common programs make of their arguments. A program that is not named here is taken to
//! run no other, and to touch no file.

pub mod arguments;
pub mod files;
mod options;
pub mod wrappers;
pub mod writing;

pub use options::is_spelt_one_way;

/// Returns a program's name in lower case, without its folder, `.exe` or the version after `@`.
pub fn name_of(word: &str) -> String {
    let name = word.rsplit('/').next().unwrap_or(word).to_lowercase();
    let unpinned = name.split_once('@').map_or(&*name, |(name, _)| name);
    unpinned.trim_end_matches(".exe").to_owned()
}

/// Returns `python` for `python3.12`. Only the programs that are installed side by side have such
/// names.
pub fn without_version(name: &str) -> &str {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    if matches!(stem, "python" | "pip" | "pypy" | "ruby" | "php" | "perl") {
        stem
    } else {
        name
    }
}

/// Whether the word is in a list whose items are parted by spaces.
fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|item| item == word)
}
