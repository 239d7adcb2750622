//! Whether two notes can ever apply to the same work. If not, they may differ as they like.

use std::path::PathBuf;

use oncue_notes::note::{Note, Triggers};
use oncue_notes::project::Location;

const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

/// Returns true if some folder gets the notes of both projects. `a_clones` has the projects of the
/// clones of the first note's repository.
pub fn share_a_project(a: &Note, a_clones: &[PathBuf], b: &Note) -> bool {
    let (Some(a_project), Some(b_project)) = (&a.project, &b.project) else {
        return true;
    };
    a_project == b_project
        || a_clones.contains(b_project)
        || (a_project.starts_with(b_project) && Location::of(a_project).admits(b))
        || (b_project.starts_with(a_project) && Location::of(b_project).admits(a))
}

/// Returns false if each note is confined to files that the other's globs cannot match.
pub fn share_a_file(a: &Note, b: &Note) -> bool {
    let (Some(a), Some(b)) = (confining_globs(&a.triggers), confining_globs(&b.triggers)) else {
        return true;
    };
    a.iter().any(|a| b.iter().any(|b| may_overlap(a, b)))
}

/// Returns the globs with their braces expanded, if they are the note's only way of firing.
fn confining_globs(triggers: &Triggers) -> Option<Vec<String>> {
    let only_paths = Triggers {
        paths: triggers.paths.clone(),
        guard: triggers.guard,
        ..Triggers::default()
    };
    if triggers.paths.is_empty() || *triggers != only_paths {
        return None;
    }

    let including = triggers.paths.iter().filter(|glob| !glob.starts_with('!'));
    Some(including.flat_map(|glob| expand_braces(glob)).collect())
}

/// Nested braces stay as they are, and then count as wildcards.
fn expand_braces(glob: &str) -> Vec<String> {
    let Some((start, rest)) = glob.split_once('{') else {
        return vec![glob.to_owned()];
    };
    match rest.split_once('}') {
        Some((choices, end)) if !choices.contains('{') => choices
            .split(',')
            .flat_map(|choice| expand_braces(&format!("{start}{choice}{end}")))
            .collect(),
        _ => vec![glob.to_owned()],
    }
}

/// Two globs are known to be apart if they name different folders or different extensions.
fn may_overlap(a: &str, b: &str) -> bool {
    let differ = |(a, b): (&str, &str)| a != b;
    let in_other_folders = fixed_folders(a).zip(fixed_folders(b)).any(differ);
    let of_other_types = extension(a).zip(extension(b)).is_some_and(differ);
    !in_other_folders && !of_other_types
}

/// Returns the folders that every match is in, from the project's top.
fn fixed_folders(glob: &str) -> impl Iterator<Item = &str> {
    let is_absolute = glob.starts_with(['/', '~']);
    let from_top = glob.trim_start_matches("./").trim_end_matches('/');
    let folders = from_top.rsplit_once('/').filter(|_| !is_absolute);
    folders
        .into_iter()
        .flat_map(|(folders, _)| folders.split('/'))
        .take_while(|folder| !folder.contains(WILDCARDS))
}

/// A name that starts with its only dot, such as `.github`, may be a folder's.
fn extension(glob: &str) -> Option<&str> {
    let (stem, extension) = glob.rsplit('/').next()?.rsplit_once('.')?;
    (!stem.is_empty() && !extension.contains(WILDCARDS)).then_some(extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_paths(glob: &str) -> Note {
        let mut note = Note::default();
        note.triggers.paths = vec![glob.to_owned()];
        note
    }

    #[test]
    fn globs_are_apart_only_by_folder_or_by_extension() {
        for (a, b, expected) in [
            ("**/*.rs", "*.py", false),
            ("*.{ts,tsx}", "Cargo.toml", false),
            ("web/**", "api/**/*.ts", false),
            ("*.{ts,tsx}", "web/**/*.tsx", true),
            ("web/**", "web/admin/*.css", true),
            ("**/tests/**", "src/*.rs", true),
            (".github", "*.yml", true),
            ("/srv/shop/**", "web/**", true),
        ] {
            assert_eq!(
                share_a_file(&on_paths(a), &on_paths(b)),
                expected,
                "{a} {b}"
            );
        }
    }

    #[test]
    fn clones_share_a_project_and_other_repositories_do_not() {
        let [shop, clone, other] =
            ["/absent/shop", "/absent/two", "/absent/blog"].map(|path| Note {
                project: Some(path.into()),
                ..Note::default()
            });
        let clones = ["/absent/shop".into(), "/absent/two".into()];
        assert!(share_a_project(&shop, &clones, &clone));
        assert!(!share_a_project(&shop, &clones, &other));
    }

    #[test]
    fn a_note_with_another_trigger_is_not_confined_to_its_files() {
        let mut note = on_paths("*.rs");
        note.triggers.keywords = vec!["kiln".into()];
        assert!(share_a_file(&note, &on_paths("*.py")));
    }
}
