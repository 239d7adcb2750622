//! Cues for a lesson, from what the agent was doing just before the user spoke.

use std::cmp::Reverse;
use std::path::Path;

use oncue_base::text::excerpt;
use oncue_base::words::{is_everyday, terms};
use oncue_conversation::action::Action;
use oncue_conversation::event::Turn;
use oncue_notes::note::MAX_CUE_CHARACTERS;
use oncue_notes::secrets;

/// So many of the agent's last calls may be what the user answers.
const CALLS_CONSIDERED: usize = 12;
const MOST_CUES: usize = 2;
const DETAIL_CHARACTERS: usize = 100;

struct Candidate {
    cue: String,
    /// How many telling words the call shares with the lesson.
    shared_words: usize,
    /// Whether the call ran a command or changed a file, and did not just look.
    has_effect: bool,
}

/// Returns the calls since the user's last message that the lesson has most words in common with.
/// If it has none with any, that is the last call with an effect.
pub fn before(earlier: &[Turn], lesson: &str, cwd: &Path) -> Vec<String> {
    let mut wanted = terms(lesson);
    wanted.retain(|&term| !is_everyday(term));

    let mut candidates = Vec::new();
    for action in last_calls(earlier).filter(|action| !holds_secret(action)) {
        let Some(cue) = cue_of(action, cwd) else {
            continue;
        };
        candidates.push(Candidate {
            shared_words: terms(&cue).intersection(&wanted).count(),
            has_effect: !matches!(action, Action::Read { .. } | Action::Other { .. }),
            cue,
        });
    }
    // The sort is stable, so the latest of equal calls stays first.
    candidates.sort_by_key(|call| Reverse((call.shared_words, call.has_effect)));
    candidates.dedup_by(|a, b| a.cue == b.cue);

    let related = candidates.iter().filter(|call| call.shared_words > 0);
    candidates.truncate(related.count().clamp(1, MOST_CUES));
    candidates.into_iter().map(|call| call.cue).collect()
}

/// Returns the call in the words in which the models see it, short enough for a cue.
pub fn cue_of(action: &Action, cwd: &Path) -> Option<String> {
    let description = match action {
        Action::Run { .. } => action.summary(cwd)?,
        _ => action.describe(cwd, DETAIL_CHARACTERS)?,
    };
    Some(excerpt(&description, MAX_CUE_CHARACTERS - 10, 0))
}

/// The whole call is checked, since a secret that is cut short no longer looks like one.
pub fn holds_secret(action: &Action) -> bool {
    let texts = match action {
        Action::Run { script, .. } => vec![script],
        Action::Edit { old, new, .. } => vec![old, new],
        Action::Write { content, .. } => vec![content],
        Action::Other { detail, .. } => vec![detail],
        Action::Read { .. } | Action::Own { .. } => Vec::new(),
    };
    let mut texts = texts.into_iter();
    texts.any(|text| secrets::lines_before(text).is_some())
}

/// The latest comes first. Messages that the user sent in a row count as one.
fn last_calls(earlier: &[Turn]) -> impl Iterator<Item = &Action> {
    let is_users = |turn: &&Turn| matches!(turn, Turn::User(_));
    let turns = earlier.iter().rev().skip_while(is_users);
    let since_last_message = turns.take_while(move |turn| !is_users(turn));

    let actions = since_last_message.filter_map(|turn| match turn {
        Turn::Tool(result) => Some(&result.action),
        _ => None,
    });
    actions.take(CALLS_CONSIDERED)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ran, user};

    fn cues(earlier: &[Turn], lesson: &str) -> Vec<String> {
        before(earlier, lesson, Path::new("/shop"))
    }

    #[test]
    fn the_call_that_the_lesson_names_is_its_cue() {
        let earlier = [ran("npm install zod"), ran("git status")];
        assert_eq!(cues(&earlier, "pnpm, not npm"), ["running npm install zod"]);
    }

    #[test]
    fn otherwise_it_is_the_last_call_since_the_last_message() {
        let earlier = [ran("npm ci"), user("go on"), ran("make"), ran("git push")];
        assert_eq!(cues(&earlier, "pnpm, not npm"), ["running git push"]);
    }

    #[test]
    fn a_call_with_a_secret_is_no_cue() {
        let earlier = [ran("curl -u admin:hunter2Hunter9 localhost")];
        assert!(cues(&earlier, "never use curl").is_empty());
    }
}
