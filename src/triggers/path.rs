//! Which files a command reads or changes, and whether a file meets a glob.

use std::path::{Component, Path, PathBuf};

use fast_glob::glob_match;

use super::command::{program, unwrapped};
use oncue_base::text::head;
use oncue_notes::project::{LONGEST_PATH, Location, resolve};

/// Programs whose operands are files that they read or change.
const FILE_PROGRAMS: &str =
    "cat bat head tail less more nl sed awk grep rg jq tee touch rm mv cp chmod patch diff source";
const MOST_FILES: usize = 200;

pub fn absolute(file: &str, cwd: &Path) -> PathBuf {
    let file = head(file, LONGEST_PATH);
    let at_home = file
        .strip_prefix("~/")
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let mut path = PathBuf::new();
    for part in at_home.unwrap_or_else(|| cwd.join(file)).components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    // The folder alone, so that a file that is a link keeps its own name.
    path.parent()
        .zip(path.file_name())
        .map_or_else(|| path.clone(), |(folder, name)| resolve(folder).join(name))
}

pub fn touched_by(commands: &[Vec<String>], cwd: &Path) -> Vec<PathBuf> {
    let (mut cwd, mut files) = (cwd.to_owned(), Vec::new());
    for words in commands {
        if let [name, folder] = words.as_slice()
            && name == "cd"
            && cwd.as_os_str().len() + folder.len() < LONGEST_PATH
        {
            cwd.push(folder);
        }
        let mut readers = unwrapped(words).filter(|words| {
            FILE_PROGRAMS
                .split(' ')
                .any(|name| name == program(&words[0]))
        });
        let operands = readers.next().into_iter().flat_map(|words| {
            let has_script = matches!(program(&words[0]), "sed" | "awk" | "grep" | "rg" | "jq");
            words[1..]
                .iter()
                .filter(|word| !word.starts_with(['-', '<', '>']))
                .skip(usize::from(has_script))
                .map(String::as_str)
        });
        let redirected = words.iter().enumerate().filter_map(|(n, word)| {
            let target = word.strip_prefix('>')?.trim_start_matches('>');
            if target.is_empty() {
                words.get(n + 1).map(String::as_str)
            } else {
                Some(target)
            }
        });
        files.extend(
            operands
                .chain(redirected)
                .take(MOST_FILES - files.len())
                .map(|file| absolute(file, &cwd)),
        );
    }
    files
}

/// As in `.gitignore`: a glob with no slash inside it matches at any depth, any other from the project's top, and one
/// that matches a folder matches all that is in it.
pub fn matches(glob: &str, file: &Path, place: &Location) -> bool {
    let glob = glob.trim_end_matches('/');
    let is_under = |glob: &str, path: &Path| {
        path.ancestors()
            .any(|path| glob_match(glob, path.as_os_str().as_encoded_bytes()))
    };
    if let Some(rest) = glob.strip_prefix("~/") {
        return std::env::home_dir()
            .and_then(|home| file.strip_prefix(resolve(&home)).ok())
            .is_some_and(|path| is_under(rest, path));
    }
    let mut inside = place
        .roots()
        .filter_map(|root| file.strip_prefix(root).ok())
        .peekable();
    if !glob.contains('/') {
        let names = inside
            .peek()
            .copied()
            .or(file.file_name().map(Path::new))
            .unwrap_or(file);
        return names
            .iter()
            .any(|name| glob_match(glob, name.as_encoded_bytes()));
    }
    if inside.peek().is_none() {
        return is_under(glob, file);
    }
    let anchored = glob.trim_start_matches("./").trim_start_matches('/');
    inside.any(|path| is_under(anchored, path)) || (glob.starts_with('/') && is_under(glob, file))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::all_in;

    const TOP: &str = "/absent/migrations/shop";

    #[test]
    fn globs_read_as_in_gitignore() {
        let meets = |glob, file| {
            matches(
                glob,
                &absolute(file, TOP.as_ref()),
                &Location::of(TOP.as_ref()),
            )
        };
        for glob in [
            "*.{sql,rs}",
            "db/**/*.sql",
            "./db/",
            "/db",
            "**/v1/*",
            "v1",
            "/absent/*/shop/db/**",
        ] {
            assert!(meets(glob, "web/../db/v1/a.sql"), "{glob}");
        }
        for glob in [
            "*.sq",
            "db/*.sql",
            "v1/a.sql",
            "migrations",
            "**/migrations/**",
        ] {
            assert!(!meets(glob, "db/v1/a.sql"), "{glob}");
        }
    }

    #[test]
    fn a_shell_touches_the_files_that_it_reads_or_writes() {
        let script = "cd db && sed -n 1p a.sql | sudo tee b; grep c.sql d; ls e; make >f";
        let expected = ["a.sql", "b", "d", "f"].map(|name| Path::new(TOP).join("db").join(name));
        assert_eq!(touched_by(&all_in(script), TOP.as_ref()), expected);
    }
}
