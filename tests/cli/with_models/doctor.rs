//! `oncue doctor` on a whole installation.

use super::*;
use crate::support::*;

/// The steps share one daemon.
#[test]
fn doctor_runs_each_hook_through_a_shell_counts_what_hooks_did_and_names_remedies() {
    let mut home = home_with_models();
    home.path = home.path.join("it's $HOME");
    home.write("commit", COMMIT_NOTE, "about to commit");
    home.fails("doctor", "1 check failed");

    let binary = home.at("it's a 語 $HOME/oncue");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    home.command_of("cp", &["-p", BINARY])
        .arg(&binary)
        .succeeds();
    home.command_of(&binary, "init --offline --agent claude,codex,gemini")
        .succeeds();
    let report = home.run("doctor");
    assert_eq!(
        report.matches("no hook has been seen yet").count(),
        3,
        "{report}"
    );

    assert_hooks_are_counted(&home);

    fs::remove_file(binary).unwrap();
    fs::write(home.path.join("notes/broken.md"), "").unwrap();
    let output = home.attempt("doctor");
    let report = stdout_of(&output);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(report.matches("FAIL").count(), 7, "{report}");
    assert_contains(&report, "remedy: run `oncue init`");
    assert_contains(&report, "broken.md");
}

fn assert_hooks_are_counted(home: &Home) {
    home.hints(&commit_event("s"));
    home.command("hook").pipe("{");
    home.command("hook")
        .env("ONCUE_DEADLINE_MS", "0")
        .hints(&commit_event("t"));

    let activity = &home.json("doctor")["activity"]["claude"];
    assert_eq!(activity["hooks"], 3);
    assert_eq!(activity["hints"], 1);
    assert_eq!(activity["late"], 1);
    assert_eq!(activity["skipped"]["the event is not JSON"], 1);
    assert!(activity["last_seen"].is_string(), "{activity}");
}
