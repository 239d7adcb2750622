//! The user's side of a moment: the new prompt, and the request that the agent is working on.

use std::path::Path;

use oncue_base::text::{excerpt, head, windows};

use crate::action::relative;
use crate::event::Turn;

// Sizes, in characters. A pair is how much of a text's start and of its end is kept.
const WINDOW: usize = 600;
const OUTER_LINE: usize = 200;
const REQUEST: (usize, usize) = (200, 110);
const REQUEST_BEFORE_FOLLOW_UP: (usize, usize) = (150, 70);
const FOLLOW_UP: usize = 120;

const MOST_WINDOWS: usize = 6;

/// A prompt of more characters, or of more words, starts a new topic.
const LONGEST_FOLLOW_UP: usize = 160;
const MOST_FOLLOW_UP_WORDS: usize = 6;
const MOST_WORDS_POINTING_BACK: usize = 16;
const POINTING_BACK: [&str; 22] = [
    "it", "its", "that", "this", "those", "these", "them", "they", "there", "same", "again", "too",
    "yes", "yeah", "yep", "ok", "okay", "sure", "no", "still", "one", "ahead",
];

/// Whether a prompt starts a new topic, unlike "yes, do it" or "why does that fail?".
pub fn stands_alone(prompt: &str) -> bool {
    if head(prompt, LONGEST_FOLLOW_UP).len() < prompt.len() {
        return true;
    }
    let prompt = prompt.to_lowercase();
    let mut bare_words = prompt.split(|letter: char| !letter.is_alphanumeric());
    let points_back = bare_words.any(|word| POINTING_BACK.contains(&word));
    let most_words = if points_back {
        MOST_WORDS_POINTING_BACK
    } else {
        MOST_FOLLOW_UP_WORDS
    };
    prompt.split_whitespace().count() > most_words
}

/// The prompt in overlapping windows.
///
/// A long prompt's first and last lines also get windows of their own: a request that stands
/// before or after a pasted log would drown in it.
pub(super) fn in_windows(prompt: &str) -> Vec<String> {
    let mut pieces = windows(prompt, WINDOW, MOST_WINDOWS);
    if pieces.len() > 1 {
        let mut lines = prompt.trim().lines();
        let first = lines.next().unwrap_or_default();
        let last = lines.next_back().unwrap_or(first);
        pieces.push(excerpt(first, OUTER_LINE, 0));
        pieces.push(excerpt(last, 0, OUTER_LINE));
    }
    pieces
}

/// The last prompt. If that is only a follow-up, the prompt that set the topic comes before it.
pub(super) fn request(history: &[Turn], cwd: &Path) -> Vec<String> {
    let mut prompts = history.iter().rev().filter_map(|turn| match turn {
        Turn::User(words) => Some(relative(words, cwd)),
        _ => None,
    });
    let Some(last) = prompts.next() else {
        return Vec::new();
    };
    if stands_alone(&last) {
        return vec![excerpt(&last, REQUEST.0, REQUEST.1)];
    }

    let earlier: Vec<String> = prompts.collect();
    let mut request = Vec::new();
    if let Some(topic) = earlier
        .iter()
        .find(|words| stands_alone(words))
        .or(earlier.first())
    {
        request.push(excerpt(
            topic,
            REQUEST_BEFORE_FOLLOW_UP.0,
            REQUEST_BEFORE_FOLLOW_UP.1,
        ));
    }
    request.push(excerpt(&last, FOLLOW_UP, 0));
    request
}
