//! Matches a file against a note's globs, which are read as in `.gitignore`.

use std::env;
use std::ffi::OsStr;
use std::path::Path;

use fast_glob::glob_match;
use oncue_notes::project::{Location, resolve};

/// The folders from which a relative glob may start.
pub struct Roots<'a> {
    pub folders: Vec<&'a Path>,
    /// Whether a relative glob is kept from matching a file that is in none of them.
    pub is_confined: bool,
}

impl<'a> Roots<'a> {
    pub fn at(location: &'a Location) -> Self {
        Self {
            folders: location.roots().map(|root| root.as_path()).collect(),
            is_confined: false,
        }
    }
}

/// Returns true if a glob matches the file, and no glob that starts with `!` excludes it.
pub fn is_selected(globs: &[String], file: &Path, roots: &Roots) -> bool {
    including(globs).any(|glob| matches(glob, file, roots)) && !is_excluded(globs, file, roots)
}

/// Returns true if all that a glob matches lies within the folder, whose path may have wildcards.
pub fn is_within(globs: &[String], folder: &Path, roots: &Roots) -> bool {
    let holds_base = |glob: &str| {
        if let Some(glob) = glob.strip_prefix("~/") {
            return env::home_dir().is_some_and(|home| leads_to(folder, &resolve(&home), glob));
        }
        let is_anchored = glob.trim_end_matches('/').contains('/') && !glob.starts_with('*');
        let may_be_absolute = glob.starts_with('/') && leads_to(folder, Path::new("/"), glob);
        may_be_absolute
            || (is_anchored
                && roots
                    .folders
                    .iter()
                    .any(|root| leads_to(folder, root, glob)))
    };
    including(globs).any(holds_base) && !is_excluded(globs, folder, roots)
}

/// Whether the folder is on the way to the glob's first wildcard, when that starts at the root.
fn leads_to(folder: &Path, root: &Path, glob: &str) -> bool {
    let base = glob.split('/').take_while(|name| !name.contains('*'));
    let base = base.filter(|name| !matches!(*name, "" | "."));
    let mut way = root.iter().chain(base.map(OsStr::new));

    folder.iter().all(|name| {
        way.next().is_some_and(|step| {
            let (name, step) = (name.as_encoded_bytes(), step.as_encoded_bytes());
            name == step || glob_match(step, name) || shell_matches(name, step)
        })
    })
}

/// Whether a shell would expand the wildcards to this name, which they do not for a hidden one.
pub fn shell_matches(wildcards: &[u8], name: &[u8]) -> bool {
    const MOST_STARS: usize = 8;
    let stars = wildcards.iter().filter(|&&byte| byte == b'*').count();
    let is_plain =
        stars <= MOST_STARS && !wildcards.contains(&b'{') && !wildcards.starts_with(b"!");
    is_plain
        && (wildcards.starts_with(b".") || !name.starts_with(b"."))
        && glob_match(wildcards, name)
}

fn including(globs: &[String]) -> impl Iterator<Item = &str> {
    globs
        .iter()
        .map(String::as_str)
        .filter(|glob| !glob.starts_with('!'))
}

fn is_excluded(globs: &[String], file: &Path, roots: &Roots) -> bool {
    let mut excluding = globs.iter().filter_map(|glob| glob.strip_prefix('!'));
    excluding.any(|glob| matches(glob, file, roots))
}

/// Web frameworks have folders such as `[id]`, so brackets may also stand for themselves.
fn matches(glob: &str, file: &Path, roots: &Roots) -> bool {
    if matches_as_written(glob, file, roots) {
        return true;
    }
    if !glob.contains('[') {
        return false;
    }

    let escaped = |text: &str| text.replace('[', r"\[").replace(']', r"\]");
    let (folders, name) = glob.split_at(glob.rfind('/').unwrap_or(0));
    matches_as_written(&(escaped(folders) + name), file, roots)
        || matches_as_written(&escaped(glob), file, roots)
}

/// A glob with no slash inside it matches at any depth, and any other from a root. A glob that
/// matches a folder matches all that is in it, and `folder/**` matches the folder too.
fn matches_as_written(glob: &str, file: &Path, roots: &Roots) -> bool {
    let glob = glob.trim_end_matches('/');
    if let Some(glob) = glob.strip_prefix("~/") {
        return matches_in_home(glob, file);
    }

    let relative_paths: Vec<&Path> = roots
        .folders
        .iter()
        .filter_map(|root| file.strip_prefix(root).ok())
        .collect();
    let is_outside = relative_paths.is_empty();
    if is_outside && roots.is_confined && !glob.starts_with('/') {
        return false;
    }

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
    (is_outside || glob.starts_with('/')) && covers(glob, file)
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
    let is_match = |glob: &str, path: &Path| glob_match(glob, path.as_os_str().as_encoded_bytes());
    let folder = glob
        .strip_suffix("/**")
        .filter(|folder| !folder.ends_with('*'));

    folder.is_some_and(|folder| is_match(folder, path))
        || path.ancestors().any(|path| is_match(glob, path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::path::absolute;

    const TOP: &str = "/absent/migrations/shop";

    fn selects(globs: &[&str], file: &str) -> bool {
        let globs: Vec<String> = globs.iter().map(|glob| glob.to_string()).collect();
        let location = Location::of(TOP.as_ref());
        is_selected(&globs, &absolute(file, TOP.as_ref()), &Roots::at(&location))
    }

    #[test]
    fn globs_read_as_in_gitignore() {
        for glob in [
            "*.{sql,rs}",
            "db/**/*.sql",
            "./db/",
            "/db",
            "**/v1/*",
            "v1",
            "/absent/*/shop/db/**",
        ] {
            assert!(selects(&[glob], "web/../db/v1/a.sql"), "{glob}");
        }
        for glob in [
            "*.sq",
            "db/*.sql",
            "v1/a.sql",
            "migrations",
            "**/migrations/**",
        ] {
            assert!(!selects(&[glob], "db/v1/a.sql"), "{glob}");
        }
    }

    #[test]
    fn a_glob_with_an_exclamation_mark_excludes_its_files() {
        let selected = ["a.go", "gen/a.go", "a.rs"].map(|file| selects(&["!gen/**", "*.go"], file));
        assert_eq!(selected, [true, false, false]);
    }

    #[test]
    fn brackets_are_a_class_or_part_of_a_name() {
        for (glob, file) in [
            ("app/[lang]/**", "app/[lang]/page.tsx"),
            ("app/[[...slug]]/*.[jt]s", "app/[[...slug]]/route.ts"),
            ("pages/[user-id].tsx", "pages/[user-id].tsx"),
            ("app/(shop)/[id]", "app/(shop)/[id]/page.tsx"),
            ("*.[ch]", "src/a.c"),
        ] {
            assert!(selects(&[glob], file), "{glob}");
        }
        assert!(!selects(&["app/[lang]/**"], "app/[id]/page.tsx"));
    }
}
