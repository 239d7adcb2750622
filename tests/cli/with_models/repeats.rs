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
