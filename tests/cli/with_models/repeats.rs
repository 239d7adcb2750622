//! Notes that repeat, with the daemon's verdicts.

use super::*;
use crate::repeats::{commits_at, hinted_among};
use crate::support::*;

#[test]
fn a_condition_gives_its_note_again_only_when_it_newly_holds() {
    let home = home_with_models();
    home.run("write 'Sign each commit' --when 'running git commit' --repeat");

    let mut commands = vec![COMMIT_COMMAND; 13];
    commands.extend(commits_at(&[3, 6], 7));
    assert_eq!(hinted_among(&home, &commands), [0, 16]);
}

#[test]
fn a_replay_shows_each_repeat_of_a_pattern_for_outputs() {
    let home = home_with_models();
    home.run("write 'Sign each commit' --output footer --repeat");

    let mut records = Vec::new();
    for (place, command) in commits_at(&[0, 4, 12], 13).into_iter().enumerate() {
        records.push(bash_record(&place.to_string(), command));
        records.push(result_record(&place.to_string(), command));
    }
    let transcript = home.file("past.jsonl", jsonl(records));
    assert_eq!(home.column(&["replay", &transcript], "event"), [1, 13]);
}
