//! Cues for a lesson, from what the agent was doing just before the user spoke.

use std::cmp::Reverse;
use std::path::Path;

use oncue_base::text::excerpt;
use oncue_base::words::{is_everyday, terms};
use oncue_conversation::action::Action;
use oncue_conversation::event::Turn;
use oncue_conversation::moment::{Focus, command_in_focus};
use oncue_notes::note::MAX_CUE_CHARACTERS;
use oncue_notes::secrets;

/// So many of the agent's last calls may be what the user answers.
const CALLS_CONSIDERED: usize = 12;
const MOST_CUES: usize = 2;
const DETAIL_CHARACTERS: usize = 100;
/// A program and its subcommand name a command.
const NAMING_WORDS: usize = 2;

struct Candidate<'a> {
    action: &'a Action,
    cue: String,
    /// How many telling words the call shares with the lesson.
    shared_words: usize,
    /// Whether the call ran a command or changed a file, and did not just look.
    has_effect: bool,
}

/// Returns the calls since the user's last message that the lesson has most words in common with.
/// If it has none with any, that is the last call with an effect.
pub fn before(earlier: &[Turn], lesson: &str, cwd: &Path) -> Vec<String> {
    let mut candidates = candidates(earlier, lesson, cwd);
    let related = candidates.iter().filter(|call| call.shared_words > 0);
    candidates.truncate(related.count().clamp(1, MOST_CUES));
    candidates.into_iter().map(|call| call.cue).collect()
}

/// Returns a taught cue for the call that the lesson answers, if it is plain which that is: the
/// lesson names it, or `is_retort` and the agent did nothing else.
///
/// A taught cue brings the note by itself, so a wrong one is worse than none.
pub fn taught(earlier: &[Turn], lesson: &str, is_retort: bool, cwd: &Path) -> Option<String> {
    let mut candidates = candidates(earlier, lesson, cwd);
    candidates.retain(|call| call.has_effect);
    let is_only_choice = is_retort && candidates.len() == 1;
    let best = candidates.into_iter().next()?;

    let Some(script) = best.action.script() else {
        return (is_only_choice || best.shared_words > 0).then_some(best.cue);
    };
    let focus = Focus::guessed_from(lesson);
    let command = command_in_focus(script, &focus);
    // A word of a title or of another operand is shared by chance.
    let mut opening = command.split(' ').take(NAMING_WORDS);
    let is_named = opening.any(|word| focus.count_in(word) > 0);
    let cue = format!("running {}", excerpt(&command, DETAIL_CHARACTERS, 0));
    (is_only_choice || is_named).then_some(cue)
}

/// The call that the lesson is likeliest to answer comes first.
fn candidates<'a>(earlier: &'a [Turn], lesson: &str, cwd: &Path) -> Vec<Candidate<'a>> {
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
            action,
            cue,
        });
    }
    // The sort is stable, so the latest of equal calls stays first.
    candidates.sort_by_key(|call| Reverse((call.shared_words, call.has_effect)));
    candidates.dedup_by(|a, b| a.cue == b.cue);
    candidates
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
    fn only_a_call_that_is_plainly_meant_is_taught() {
        let shop = Path::new("/shop");
        let calls = [ran("npm install zod"), ran("git push")];
        let named = taught(&calls, "pnpm, not npm", false, shop);
        assert!(named.unwrap().starts_with("running npm install"));

        let titled = [ran("gh pr create --title 'Drop a comment'")];
        assert_eq!(taught(&titled, "no comment there", false, shop), None);

        let retort = "you forgot the changelog";
        assert!(taught(&calls[1..], retort, true, shop).is_some());
        assert_eq!(taught(&calls, retort, true, shop), None);
        assert_eq!(taught(&calls[1..], "we never use tabs", false, shop), None);
    }

    #[test]
    fn a_call_with_a_secret_is_no_cue() {
        let earlier = [ran("curl -u admin:hunter2Hunter9 localhost")];
        assert!(cues(&earlier, "never use curl").is_empty());
    }
}
