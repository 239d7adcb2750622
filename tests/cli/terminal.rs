//! What every command has in common.

use regex::Regex;

use crate::support::*;

/// The exit code for a command line that does not parse.
const USAGE_ERROR: i32 = 2;
/// The exit code for a command that parses, and cannot be carried out.
const ERROR: i32 = 1;

#[test]
fn a_slip_on_the_command_line_changes_nothing() {
    let home = Home::new();
    home.write("slow", "Slowly", "heating the kiln");
    home.file("CLAUDE.md", "My rules");
    let before = home.json("list");

    for (line, code, cause) in [
        ("edit slow --when --global", USAGE_ERROR, "--when"),
        ("write --jsno --when a", USAGE_ERROR, "--jsno"),
        ("write --project . --always", ERROR, "text is missing"),
        ("write a", ERROR, "when"),
        ("export CLAUDE.md", ERROR, "CLAUDE.md"),
    ] {
        let output = home.attempt(line);
        let stderr = stderr_of(&output);
        assert_eq!(output.status.code(), Some(code), "{line}: {stderr}");
        assert_contains(&stderr, cause);
        assert_lacks(&stderr, "panicked");
        assert_eq!(stdout_of(&output), "", "{line}");
    }
    assert_eq!(home.json("list"), before);
    assert_eq!(home.read("CLAUDE.md"), "My rules");
}

#[test]
fn a_closed_pipe_is_no_error_and_no_colour_goes_into_one() {
    let home = Home::with_kiln_note();
    for line in [
        "list",
        "list --json",
        "show slow",
        "export",
        "status",
        "config",
        "topics",
        "models list",
        "man",
        "completions bash",
        "--help",
        "write --help",
    ] {
        assert_lacks(home.run(line), "\u{1b}");

        let output = home.command(line).stdout(closed_pipe()).output().unwrap();
        assert_eq!(stderr_of(&output), "", "{line}");
        assert!(output.status.success(), "{line}");
    }
}

#[test]
fn help_groups_the_commands_with_the_everyday_ones_first() {
    let help = Home::new().run("--help");
    let groups: Vec<&str> = help
        .split("\n\n")
        .filter(|part| part.contains(":\n  "))
        .collect();

    assert!(groups[0].starts_with("Everyday:\n  write "), "{help}");
    assert_lacks(groups[0], "\n  hook ");

    let for_agents = groups.iter().find(|group| group.starts_with("For agents"));
    assert_contains(for_agents.unwrap(), "\n  hook ");
}

#[test]
fn help_lists_each_command_once() {
    let home = Home::new();
    let sorted_matches = |pattern: &str, text: String| {
        let pattern = Regex::new(pattern).unwrap();
        let found = pattern
            .captures_iter(&text)
            .map(|found| found[1].to_owned());
        let mut names: Vec<String> = found.filter(|name| name != "help").collect();
        names.sort();
        names
    };

    let listed = sorted_matches(r"(?m)^  (\w+) ", home.run("--help"));
    let completed = sorted_matches(r#"(?m)^ +"?oncue,(\w+)"?\)$"#, home.run("completions bash"));
    assert_ne!(listed, NONE);
    assert_eq!(listed, completed);
}

#[test]
fn completions_and_the_manual_know_the_commands_flags() {
    let home = Home::new();
    for line in [
        "completions bash",
        "completions zsh",
        "completions fish",
        "man",
    ] {
        assert!(home.run(line).contains("keywords"), "{line}");
    }
}
