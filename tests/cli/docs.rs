//! Keeps the manual true where a program can tell.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(name)).unwrap()
}

#[test]
fn every_command_and_setting_is_in_the_manual() {
    let (home, usage) = (Home::without_models(), page("docs/usage.md"));
    let help = home.run(&["--help"]);
    let listed = Regex::new(r"(?m)^  (\w+) ").unwrap();
    let mut names: Vec<String> = listed
        .captures_iter(&help)
        .map(|found| found[1].to_owned())
        .collect();
    names.extend(home.json(&["config"]).as_object().unwrap().keys().cloned());
    assert!(names.len() > 40);
    names.retain(|name| name != "help" && !usage.contains(&format!("`{name}")));
    assert_eq!(names, NONE);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let docs = fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let others =
        ["README.md", "CONTRIBUTING.md", "models/README.md"].map(|name| Path::new(ROOT).join(name));
    for file in docs
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain(others)
    {
        for found in link.captures_iter(&fs::read_to_string(&file).unwrap()) {
            let target = if found[1].is_empty() {
                file.clone()
            } else {
                file.with_file_name(&found[1])
            };
            let has_heading = |anchor: regex::Match| {
                let heading = format!("# {}", anchor.as_str().replace('-', " "));
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.to_lowercase().ends_with(&heading))
            };
            assert!(
                target.exists() && found.get(2).is_none_or(has_heading),
                "{}: {}",
                file.display(),
                &found[0]
            );
        }
    }
}
