//! How imported notes are routed.

use super::*;
use crate::support::*;

#[test]
fn an_imported_correction_answers_the_old_wording_and_a_deprecated_note_nothing() {
    let home = home_with_models();
    home.file("MEMORY.md", MEMORY);
    home.run("import MEMORY.md --global");

    let old_wording = prompt(
        "a",
        "Set up the nightly backup schedule to the office disk.",
    );
    let context = home.context(&old_wording);
    assert_contains(
        &context,
        "Correction of an earlier note: Learnings: Backup schedule CHANGED",
    );
    assert_lacks(&context, "nightly");

    assert_lacks(
        home.context(&prompt("b", "Vendor the icon set by hand")),
        "icon",
    );
}

#[test]
fn what_an_agent_loads_itself_is_not_hinted_until_the_slimmed_copy_is_in_place() {
    const RULES: &str = "# App\n\n## Overview\nA shop.\n\n\
        ## Committing\n- Sign each commit\n- Start a commit message with the ticket\n";
    let mut home = home_with_models();
    let source = home.file("app/CLAUDE.md", RULES);
    home.cwd = home.at("app");

    let printed = home.run("import CLAUDE.md");
    assert_contains(&printed, "claude loads 2 notes");
    assert_eq!(home.read("app/CLAUDE.md"), RULES);

    let commit = |session| home.here(commit_event(session));
    assert_eq!(home.hints(&commit("a")), NONE);
    assert_contains(home.context_for("codex", &commit("b")), "Sign each commit");

    let retrieve = |agent| home.run(&["retrieve", "commit these changes", "--agent", agent]);
    assert_lacks(retrieve("claude"), "Sign each commit");
    assert_contains(retrieve("codex"), "Sign each commit");

    let (_, copy_command) = printed.split_once(" cp ").unwrap();
    let (slimmed, _) = copy_command.split_once(' ').unwrap();
    fs::copy(slimmed, source).unwrap();
    assert_contains(home.read("app/CLAUDE.md"), "A shop.");
    assert_contains(home.run("import CLAUDE.md"), "0 new");
    assert_contains(home.context(&commit("c")), "Sign each commit");
}
