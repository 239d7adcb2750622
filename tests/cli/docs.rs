//! Keeps the manual true where a program can tell.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::*;

#[test]
fn every_command_and_setting_is_in_the_manual() {
    let home = Home::new();
    let usage = fs::read_to_string(Path::new(ROOT).join("docs/usage.md")).unwrap();

    let help = home.run("--help");
    let command = Regex::new(r"(?m)^  (\w+) ").unwrap();
    let mut names: Vec<_> = command
        .captures_iter(&help)
        .map(|found| found[1].to_owned())
        .collect();
    let settings = home.json("config");
    names.extend(settings.as_object().unwrap().keys().cloned());
    assert!(names.len() > 40, "{names:?}");

    names.retain(|name| name != "help" && !usage.contains(&format!("`{name}")));
    assert_eq!(names, NONE);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\((?<file>[^):#]*)(?:#(?<anchor>[^)]*))?\)").unwrap();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for found in link.captures_iter(&text) {
            let label = format!("{}: {}", page.display(), &found[0]);
            let target = match &found["file"] {
                "" => page.clone(),
                file => page.with_file_name(file),
            };

            assert!(target.exists(), "{label}");
            if let Some(anchor) = found.name("anchor") {
                assert!(has_heading(&target, anchor.as_str()), "{label}");
            }
        }
    }
}

fn pages() -> Vec<PathBuf> {
    let root = Path::new(ROOT);
    let mut pages = Vec::new();
    for folder in ["", "docs", "models"] {
        let entries = fs::read_dir(root.join(folder)).unwrap();
        pages.extend(entries.map(|entry| entry.unwrap().path()));
    }
    pages.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| anchor_of(heading) == anchor)
}

/// GitHub makes a heading's anchor of its words in lower case, joined by hyphens.
fn anchor_of(heading: &str) -> String {
    let mut words = heading.to_lowercase();
    words.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
    words.trim().replace(' ', "-")
}
