//! Finds the files that commands read or change, and matches a file against a glob.

use std::env;
use std::path::{Component, Path, PathBuf};

use fast_glob::glob_match;
use oncue_base::text::head;
use oncue_notes::project::{LONGEST_PATH, Location, resolve};

use crate::command::{program_name, with_wrapped};

/// The operands of these programs are files that they read or change.
const FILE_PROGRAMS: &str =
    "cat bat head tail less more nl sed awk grep rg jq tee touch rm mv cp chmod patch diff source";
/// The first operand of these programs is a script or a pattern, and not a file.
const PATTERN_PROGRAMS: [&str; 5] = ["sed", "awk", "grep", "rg", "jq"];
const MAX_FILES: usize = 200;

/// Returns true if a glob matches the file, and no glob that starts with `!` excludes it.
pub fn is_selected(globs: &[String], file: &Path, location: &Location) -> bool {
    let mut including = globs.iter().filter(|glob| !glob.starts_with('!'));
    let mut excluding = globs.iter().filter_map(|glob| glob.strip_prefix('!'));

    including.any(|glob| matches(glob, file, location))
        && !excluding.any(|glob| matches(glob, file, location))
}

/// Reads a glob as `.gitignore` does. A glob with no slash inside it matches at any depth, and any
/// other from the project's top. A glob that matches a folder matches all that is in it.
fn matches(glob: &str, file: &Path, location: &Location) -> bool {
    let glob = glob.trim_end_matches('/');
    if let Some(glob) = glob.strip_prefix("~/") {
        return matches_in_home(glob, file);
    }

    // A project may have several roots, and the file has a relative path from each that holds it.
    let relative_paths: Vec<&Path> = location
        .roots()
        .filter_map(|root| file.strip_prefix(root).ok())
        .collect();

    if !glob.contains('/') {
        // Outside the project, only the file's own name counts.
        let own_name = file.file_name().map_or(file, Path::new);
        let names = relative_paths.first().copied().unwrap_or(own_name);
        return names
            .iter()
            .any(|name| glob_match(glob, name.as_encoded_bytes()));
    }

    let from_top = glob.trim_start_matches("./").trim_start_matches('/');
    if relative_paths.iter().any(|path| covers(from_top, path)) {
        return true;
    }

    let may_be_absolute = relative_paths.is_empty() || glob.starts_with('/');
    may_be_absolute && covers(glob, file)
}

fn matches_in_home(glob: &str, file: &Path) -> bool {
    let Some(home) = env::home_dir() else {
        return false;
    };
    file.strip_prefix(resolve(&home))
        .is_ok_and(|path| covers(glob, path))
}

/// Returns true if the glob matches the path or any folder above it.
fn covers(glob: &str, path: &Path) -> bool {
    path.ancestors()
        .any(|path| glob_match(glob, path.as_os_str().as_encoded_bytes()))
}

/// Returns the files that a script's commands read or change, following each `cd` among them.
pub fn touched_by(commands: &[Vec<String>], cwd: &Path) -> Vec<PathBuf> {
    let mut cwd = cwd.to_owned();
    let mut files = Vec::new();

    for words in commands {
        if let [program, folder] = words.as_slice()
            && program == "cd"
            && cwd.as_os_str().len() + folder.len() < LONGEST_PATH
        {
            cwd.push(folder);
        }

        let mut names = file_operands(words);
        names.extend(redirection_targets(words));
        names.truncate(MAX_FILES - files.len());
        files.extend(names.into_iter().map(|name| absolute(name, &cwd)));
    }
    files
}

fn file_operands(words: &[String]) -> Vec<&str> {
    for command in with_wrapped(words) {
        let program = program_name(&command[0]);
        if !FILE_PROGRAMS.split(' ').any(|known| known == program) {
            continue;
        }

        let patterns = usize::from(PATTERN_PROGRAMS.contains(&program));
        return command[1..]
            .iter()
            .filter(|word| !word.starts_with(['-', '<', '>']))
            .skip(patterns)
            .map(String::as_str)
            .collect();
    }
    Vec::new()
}

/// Returns each FILE of `>FILE`, `> FILE`, `>>FILE` and `>> FILE`.
fn redirection_targets(words: &[String]) -> Vec<&str> {
    let mut targets = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if !word.starts_with('>') {
            continue;
        }

        let attached = word.trim_start_matches('>');
        if !attached.is_empty() {
            targets.push(attached);
        } else if let Some(next) = words.get(index + 1) {
            targets.push(next);
        }
    }
    targets
}

/// Returns the absolute path of a file as a command or a tool names it.
pub fn absolute(file: &str, cwd: &Path) -> PathBuf {
    let file = head(file, LONGEST_PATH);
    let joined = if let Some(rest) = file.strip_prefix("~/")
        && let Some(home) = env::home_dir()
    {
        home.join(rest)
    } else {
        cwd.join(file)
    };

    let mut path = PathBuf::new();
    for component in joined.components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }

    // Only the folder is resolved, so that a file that is a symbolic link keeps its own name.
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::commands;

    const TOP: &str = "/absent/migrations/shop";

    #[test]
    fn globs_read_as_in_gitignore() {
        let is_hit = |glob, file| {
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
            assert!(is_hit(glob, "web/../db/v1/a.sql"), "{glob}");
        }
        for glob in [
            "*.sq",
            "db/*.sql",
            "v1/a.sql",
            "migrations",
            "**/migrations/**",
        ] {
            assert!(!is_hit(glob, "db/v1/a.sql"), "{glob}");
        }
    }

    #[test]
    fn a_glob_with_an_exclamation_mark_excludes_its_files() {
        let globs = ["!gen/**", "*.go"].map(str::to_owned);
        let location = Location::of(TOP.as_ref());

        let selected = ["a.go", "gen/a.go", "a.rs"]
            .map(|file| is_selected(&globs, &absolute(file, TOP.as_ref()), &location));
        assert_eq!(selected, [true, false, false]);
    }

    #[test]
    fn a_shell_touches_the_files_that_it_reads_or_writes() {
        let script = "cd db && sed -n 1p a.sql | sudo tee b; grep c.sql d; ls e; make >f";
        let expected = ["a.sql", "b", "d", "f"].map(|name| Path::new(TOP).join("db").join(name));
        assert_eq!(touched_by(&commands(script), TOP.as_ref()), expected);
    }
}
