//! Cutting, hashing and printing text. Lengths count characters, so no cut lands inside one.

use sha2::{Digest, Sha256};

const GAP: &str = " … ";
/// A cut moves to the nearest space only if that drops fewer bytes than this.
const LONGEST_DROPPED_WORD: usize = 16;
/// An excerpt looks at this many times its own length of each end of a text.
const MARGIN_FACTOR: usize = 8;

/// The first `limit` characters.
pub fn head(text: &str, limit: usize) -> &str {
    text.char_indices()
        .nth(limit)
        .map_or(text, |(at, _)| &text[..at])
}

/// The last `limit` characters.
pub fn tail(text: &str, limit: usize) -> &str {
    let start = text.char_indices().rev().take(limit).last();
    start.map_or("", |(at, _)| &text[at..])
}

pub fn plain_line_ends(text: &str) -> String {
    if !text.contains('\r') {
        return text.to_owned();
    }
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The text on one line, with single spaces.
pub fn squeeze(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The text on one line: whole if it fits, or else about `start` characters of its start and
/// `end` of its end, cut between words where there are any.
pub fn excerpt(text: &str, start: usize, end: usize) -> String {
    // Squeezing megabytes to keep a line of them would be the hook's largest cost.
    let margin = MARGIN_FACTOR * (start + end);
    let line = if head(text, 2 * margin).len() < text.len() {
        squeeze(&format!("{} {}", head(text, margin), tail(text, margin)))
    } else {
        squeeze(text)
    };
    if line.chars().count() <= start + end + GAP.len() {
        return line;
    }

    let mut first = head(&line, start);
    if let Some((kept, dropped)) = first.rsplit_once(' ')
        && dropped.len() < LONGEST_DROPPED_WORD
    {
        first = kept;
    }
    let mut last = tail(&line, end);
    if let Some((dropped, kept)) = last.split_once(' ')
        && dropped.len() < LONGEST_DROPPED_WORD
    {
        last = kept;
    }
    format!("{first}{GAP}{last}").trim().to_owned()
}

/// At most `most` overlapping pieces of `size` characters. They cover the text if so many can,
/// and otherwise its two ends, where people put what they want.
pub fn windows(text: &str, size: usize, most: usize) -> Vec<String> {
    // Neighbouring pieces overlap by a sixth.
    let step = size * 5 / 6;
    let line = excerpt(text, step * most / 2, step * most / 2);
    let letters: Vec<char> = line.chars().collect();
    if letters.is_empty() {
        return Vec::new();
    }
    if letters.len() <= size {
        return vec![line];
    }

    let slack = letters.len() - size;
    let gaps = slack.div_ceil(step).min(most - 1).max(1);
    (0..=gaps)
        .map(|n| letters[n * slack / gaps..][..size].iter().collect())
        .collect()
}

/// The text less each `<TAG>…</TAG>`. The opening tag may have attributes.
pub fn without_elements(text: &str, tags: &[&str]) -> String {
    let mut text = text.to_owned();
    for tag in tags {
        text = without_element(&text, tag);
    }
    text
}

/// An element that is never closed loses only its opening tag.
fn without_element(text: &str, tag: &str) -> String {
    let open = format!("<{tag}");
    let close = format!("</{tag}>");

    let mut pieces = text.split(&open);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let opening = piece.split_once('>');
        let Some((_, content)) = opening.filter(|_| piece.starts_with(['>', ' '])) else {
            kept += &open;
            kept += piece;
            continue;
        };
        kept += content
            .split_once(&close)
            .map_or(content, |(_, after)| after);
    }
    kept
}

/// A hash of some texts that is the same in every release.
pub fn fingerprint(parts: &[&str]) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    let digest = hasher.finalize();
    u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}

/// The text with its control characters spelled out, so that it cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if can_hide_text(letter) || (letter.is_control() && !matches!(letter, '\n' | '\t')) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// These characters reorder a line or are invisible. They could hide part of a note from whoever is
/// asked to trust it.
fn can_hide_text(letter: char) -> bool {
    matches!(
        letter,
        '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}'
    )
}

pub fn is_latin(letter: char) -> bool {
    matches!(letter, '\0'..='\u{24f}' | '\u{1e00}'..='\u{1eff}')
}

/// Counts as in "1 note" and "2 notes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::testing::awkward;

    #[test]
    fn every_cut_keeps_to_its_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text = awkward(&mut random, 200);
            let limit = random.usize(..40);
            let kept = limit.min(text.chars().count());
            assert_eq!(head(&text, limit).chars().count(), kept);
            assert_eq!(tail(&text, limit).chars().count(), kept);
            assert!(excerpt(&text, limit, limit).chars().count() <= 2 * limit + GAP.len());
            let pieces = windows(&text, limit + 6, 4);
            assert!(pieces.len() <= 4);
            assert!(
                pieces
                    .iter()
                    .all(|piece| piece.chars().count() <= limit + 6)
            );
        }
    }

    #[test]
    fn windows_reach_the_middle_and_the_end() {
        let filler = "lorem ipsum ".repeat(60);
        let pieces = windows(&format!("{filler}middle {filler}end"), 600, 6);
        assert!(pieces.iter().any(|piece| piece.contains("middle")));
        assert!(pieces.last().unwrap().ends_with("end"));
        assert!(
            windows(&format!("{}end", filler.repeat(500)), 600, 6)
                .last()
                .unwrap()
                .ends_with("end")
        );
    }

    #[test]
    fn escapes_do_not_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2J\r\nb"), "a\\u{1b}[2J\\r\nb");
    }
}
