//! What every command has in common.

use crate::support::*;

#[test]
fn a_slip_on_the_command_line_changes_nothing() {
    let home = Home::without_models();
    home.write("slow", "Slowly", "heating the kiln");
    let other = home.file("CLAUDE.md", "My rules");
    for line in [
        "edit slow --when --global",
        "write --jsno --when a",
        "write --project . --always",
        "write a",
        "export CLAUDE.md",
    ] {
        assert!(
            !home
                .command(&line.split(' ').collect::<Vec<_>>())
                .output()
                .unwrap()
                .status
                .success(),
            "{line}"
        );
    }
    assert!(home.texts().len() == 1 && home.json(&["show", "slow"])["when"] == "heating the kiln");
    assert_eq!(std::fs::read_to_string(other).unwrap(), "My rules");
}

#[test]
fn a_closed_pipe_is_no_error_and_no_colour_goes_into_one() {
    let home = Home::without_models();
    home.run(&["write", "Slowly", "--keywords", "kiln", "--id", "slow"]);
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
        let arguments: Vec<&str> = line.split(' ').collect();
        assert!(!home.run(&arguments).contains('\u{1b}'), "{line}");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = home.command(&arguments).stdout(writer).output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{line}: {output:?}"
        );
    }
}
