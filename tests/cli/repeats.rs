//! Notes that repeat, through the hooks that Claude Code runs for each call.

use serde_json::json;

use crate::support::*;

/// Plays the commands, each with itself as its output. Returns the places of those that got a hint.
pub fn hinted_among(home: &Home, commands: &[&str]) -> Vec<usize> {
    let mut hinted = Vec::new();
    for (place, command) in commands.iter().enumerate() {
        let response = json!({ "tool_response": { "stdout": command } });
        let after = with(after_bash("s", command), response);
        let batch = event("s", "PostToolBatch", json!({ "tool_calls": [after] }));

        let mut hints = home.command("hook --submit").hints(&bash("s", command));
        hints.extend(home.hints(&after));
        hints.extend(home.hints(&batch));
        hinted.extend(hints.iter().map(|_| place));
    }
    hinted
}

/// So many commands, which commit at these places.
pub fn commits_at(places: &[usize], count: usize) -> Vec<&'static str> {
    let command = |place| {
        if places.contains(&place) {
            COMMIT_COMMAND
        } else {
            "ls docs"
        }
    };
    (0..count).map(command).collect()
}

#[test]
fn a_note_comes_again_but_never_within_ten_events() {
    for trigger in ["--command 'git commit'", "--output footer"] {
        let home = Home::new();
        home.run(format!("write 'Sign it' --repeat {trigger}").as_str());
        let commands = commits_at(&[0, 4, 10, 19, 21], 22);
        assert_eq!(hinted_among(&home, &commands), [0, 10, 21], "{trigger}");
    }
}

#[test]
fn a_note_that_goes_on_applying_comes_once() {
    for trigger in ["--command 'git commit'", "--output footer"] {
        let home = Home::new();
        home.run(format!("write 'Sign it' --repeat {trigger}").as_str());
        assert_eq!(hinted_among(&home, &[COMMIT_COMMAND; 14]), [0], "{trigger}");
    }
}

#[test]
fn once_is_the_default_until_the_note_is_edited_to_repeat() {
    let home = Home::new();
    home.run("write 'Sign it' --command 'git commit' --id sign");
    assert_eq!(hinted_among(&home, &commits_at(&[0, 11], 12)), [0]);

    home.run("edit sign --repeat");
    assert_eq!(hinted_among(&home, &commits_at(&[11], 12)), [11]);
}

#[test]
fn a_compaction_starts_the_count_again() {
    let home = Home::new();
    home.run("write 'Sign it' --repeat --command 'git commit'");
    hinted_among(&home, &commits_at(&[0], 8));

    home.hints(&start("s", "compact"));
    assert_eq!(hinted_among(&home, &commits_at(&[0, 4], 5)), [0]);
}

#[test]
fn why_says_when_a_held_note_will_repeat() {
    let home = Home::new();
    home.run("write 'Sign it' --repeat --command 'git commit' --id sign");
    home.hints(&home.here(commit_event("s")));
    home.hints(&home.here(commit_event("s")));
    assert_contains(home.run("why sign --event 2"), "repeats only 10 events on");
}
