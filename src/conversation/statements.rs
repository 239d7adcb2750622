//! The sentences of a prompt that the user wrote, as opposed to those pasted or made by a program.

use std::ops::Range;

use crate::pasted::own_lines;

/// A shorter sentence, such as "No.", is read together with its neighbour.
const LEAST_WORDS: usize = 4;
/// A longer sentence is cut at a comma or a space.
const MOST_BYTES: usize = 320;
/// A prompt with more statements keeps this many from each of its ends.
const KEPT_AT_EACH_END: usize = 30;
const ABBREVIATIONS: [&str; 5] = ["e.g.", "i.e.", "etc.", "vs.", "cf."];

/// Returns where in the prompt each statement stands, in order. A statement is about a sentence.
pub fn statements(prompt: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    for line in own_lines(prompt) {
        for sentence in sentences(prompt, line) {
            all.extend(pieces(prompt, sentence));
        }
    }

    all.retain(|range| word_count(&prompt[range.clone()]) > 1);
    if all.len() > 2 * KEPT_AT_EACH_END {
        all.drain(KEPT_AT_EACH_END..all.len() - KEPT_AT_EACH_END);
    }
    all
}

fn sentences(prompt: &str, line: Range<usize>) -> Vec<Range<usize>> {
    let mut sentences: Vec<Range<usize>> = Vec::new();
    let mut start = line.start;
    let mut end = line.start;
    let mut words = 0;
    for word in prompt[line.clone()].split_inclusive(char::is_whitespace) {
        end += word.len();
        words += word_count(word);
        if words >= LEAST_WORDS && ends_sentence(word.trim_end()) {
            sentences.push(start..end);
            start = end;
            words = 0;
        }
    }

    match sentences.last_mut() {
        Some(last) if words < LEAST_WORDS => last.end = line.end,
        _ => sentences.push(start..line.end),
    }
    sentences
}

fn ends_sentence(word: &str) -> bool {
    let is_abbreviation = ABBREVIATIONS.contains(&word.trim_start_matches('('));
    word.ends_with(['.', '!', '?']) && !is_abbreviation
}

/// Cuts a sentence that runs on, and trims each piece.
fn pieces(prompt: &str, sentence: Range<usize>) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut start = sentence.start;
    while start < sentence.end {
        let rest = &prompt[start..sentence.end];
        let piece = &rest[..first_cut(rest)];

        let trimmed_start = start + piece.len() - piece.trim_start().len();
        pieces.push(trimmed_start..trimmed_start + piece.trim().len());
        start += piece.len();
    }
    pieces
}

fn first_cut(text: &str) -> usize {
    if text.len() <= MOST_BYTES {
        return text.len();
    }
    let limit = text.floor_char_boundary(MOST_BYTES);
    let comma = text[..limit].rfind(", ").filter(|&at| at > limit / 2);
    comma
        .or(text[..limit].rfind(' '))
        .map_or(limit, |at| at + 1)
}

fn word_count(text: &str) -> usize {
    let words = text.split_whitespace();
    words
        .filter(|word| word.contains(char::is_alphabetic))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(prompt: &str) -> Vec<&str> {
        let ranges = statements(prompt).into_iter();
        ranges.map(|range| &prompt[range]).collect()
    }

    #[test]
    fn each_sentence_is_a_statement() {
        assert_eq!(
            split("Add a page for orders, e.g. a table.  We never use inline styles!\nThanks"),
            [
                "Add a page for orders, e.g. a table.",
                "We never use inline styles!"
            ]
        );
    }

    #[test]
    fn a_short_sentence_joins_its_neighbour() {
        assert_eq!(
            split("No. Use pnpm in this repo. Got it?"),
            ["No. Use pnpm in this repo. Got it?"]
        );
    }

    #[test]
    fn a_sentence_that_runs_on_is_cut_and_loses_no_word() {
        let prompt = "и ещё одно слово, ".repeat(40);
        assert_eq!(split(&prompt).join(" "), prompt.trim());
    }

    #[test]
    fn a_long_prompt_keeps_both_of_its_ends() {
        let prompt = "This is one more sentence. ".repeat(500) + "Never touch the lockfile.";
        let found = split(&prompt);
        assert_eq!(found.len(), 2 * KEPT_AT_EACH_END);
        assert_eq!(found.last(), Some(&"Never touch the lockfile."));
    }

    #[test]
    fn any_text_gives_ranges_in_order() {
        let parts = [
            "é", " ", "\n", ".", "word ", "```", "log:", "> ", "<a>", "</a>", "\u{a0}", "# ", "\"",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let prompt: String = (0..300).map(|_| random.choice(parts).unwrap()).collect();
            let ranges = statements(&prompt);
            assert!(ranges.is_sorted_by(|a, b| a.end <= b.start), "{prompt}");
        }
    }
}
