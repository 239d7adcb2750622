//! Recognises what a sync tool or git leaves behind when two versions of a note meet.

use anyhow::{Result, ensure};

/// Syncthing, Dropbox, Nextcloud and others put one of these in the name of the losing copy.
const COPY_MARKS: [&str; 6] = [
    ".sync-conflict-",
    "conflicted copy",
    "(case conflict",
    "(conflict",
    "_conflict-20",
    "(sfconflict",
];
/// Git puts lines that start so around the two versions, in this order.
const MERGE_MARKERS: [&str; 3] = ["<<<<<<< ", "=======", ">>>>>>> "];
const CODE_FENCES: [&str; 2] = ["```", "~~~"];

/// Such a note is broken, since either of its versions may be the outdated one.
pub fn check(id: &str, content: &str) -> Result<()> {
    let name = id.to_lowercase();
    ensure!(
        !COPY_MARKS.iter().any(|mark| name.contains(mark)),
        "its name is that of a sync tool's conflict copy: \
         move what you need into the original, and remove the copy"
    );
    ensure!(
        !has_merge_markers(content),
        "its text has git's conflict markers: resolve them, or put an example in a code fence"
    );
    Ok(())
}

fn has_merge_markers(content: &str) -> bool {
    let mut is_in_code = false;
    let mut markers_seen = 0;
    for line in content.lines() {
        if line.starts_with(MERGE_MARKERS[markers_seen]) && (!is_in_code || markers_seen > 0) {
            markers_seen += 1;
        } else if CODE_FENCES.iter().any(|fence| line.starts_with(fence)) {
            is_in_code = !is_in_code;
        }
        if markers_seen == MERGE_MARKERS.len() {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::check;

    const CONFLICT: &str = "<<<<<<< HEAD\nOpen it\n=======\nClose it\n>>>>>>> main";

    #[test]
    fn a_conflict_copy_is_refused() {
        for id in [
            "port.sync-conflict-20260101-090000-ABCDEFG",
            "port (Kim's conflicted copy 2026-01-01)",
        ] {
            assert!(check(id, "text").is_err(), "{id}");
        }
        assert!(check("merge-conflict-tips", "text").is_ok());
    }

    #[test]
    fn markers_are_refused_except_as_an_example() {
        assert!(check("a", CONFLICT).is_err());
        assert!(check("a", &format!("```\n{CONFLICT}\n```")).is_ok());
        assert!(check("a", "Heading\n=======\nSearch for <<<<<<< first").is_ok());
    }
}
