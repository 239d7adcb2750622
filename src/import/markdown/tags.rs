//! Reads what a block says of itself: tags such as `[DEPRECATED]`, detail lines such as
//! `confidence: hardened`, and capitalized words such as CHANGED. The tags and detail lines are
//! those of distill, a tool that keeps an agent's memory in Markdown files.

use std::sync::LazyLock;

use jiff::Timestamp;
use oncue_notes::note::parse_time;
use regex::{Captures, Regex};

use crate::regex;

pub const HIGH_PRIORITY: i8 = 1;
const LOW_PRIORITY: i8 = -1;
/// After one of these words, a sentence speaks of a tag and does not carry it.
const MENTIONING_WORDS: [&str; 8] = [
    "marked", "tagged", "labelled", "labeled", "flagged", "as", "with", "the",
];

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)(?:\*\*)?\[",
        r"(?<name>UPDATED|CORRECTED|DEPRECATED|CONTEXT|PROVISIONAL|IMPORTANT",
        r"|NON-NEGOTIABLE|DIRECTIVE|PRINCIPLE|HISTORICAL)",
        r"(?: +(?<date>\d{4}-\d\d-\d\d)| (?:since|in|as of) [^\]\n]*)?",
        r"\]:?(?:\*\*)?[:.]?(?:\s+|$)",
    ))
});
static DEPRECATED_ITEM: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\n *(?:[-*+]|\d+[.)]) +\**\[DEPRECATED[^\]\n]*\].*(?:\n +[^\s*+\d-].*)*")
});
static DETAIL_LINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)\n\s+(?:- )?(?<key>confidence|last_validated|origin): *(?<value>\S*).*")
});
static PREVIOUSLY_AND_NOW: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)^(?<start>.*?)\b(?i:previously|was|old): *(?<old>.+?)\s+(?i:now|new): *(?<new>.+)")
});
static REPLACED_BY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)^(?<old>.+?)\s+(?:NOW:|(?i:replaced by|instead[:,]))\s*(?<new>.+)")
});
/// The word must announce a change, which the name of a status or of an event does not.
static CORRECTION_WORD: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\b(?:CHANGED|UPDATED|CORRECTED|CORRECTION)\b\**\s*",
        r"(?:[:()—–]|- |\d|(?:to|from|on|in|since|after)\b)",
    ))
});
static STRESS_WORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(MUST|NEVER|ALWAYS|CRITICAL|MANDATORY)\b"));

/// A block's text, and what its tags say of it.
#[derive(Default)]
pub struct TaggedText {
    /// The text has no tags, no detail lines and no old wording.
    pub text: String,
    /// The wording that the block corrects, if it quotes that.
    pub old_wording: Option<String>,
    pub is_correction: bool,
    pub is_deprecated: bool,
    pub priority: i8,
    pub confirmed: Option<Timestamp>,
}

pub fn read(block: &str) -> TaggedText {
    let mut tagged = TaggedText::default();
    if STRESS_WORD.is_match(block) {
        tagged.priority = HIGH_PRIORITY;
    }
    tagged.read_detail_lines(block);

    let text = without_deprecated_items(block);
    let text = DETAIL_LINE.replace_all(&text, "");
    let text = tagged.take_tags(&text);

    let first_line = text.lines().next().unwrap_or_default();
    tagged.is_correction |= CORRECTION_WORD.is_match(first_line);

    tagged.text = text.trim().to_owned();
    tagged.take_old_wording(&text);
    tagged
}

/// Returns true if a line after the first is deprecated or quotes an old wording. Such a text
/// cannot go out as it stands.
pub fn is_partly_outdated(text: &str) -> bool {
    let later_lines = text.trim().lines().skip(1);
    later_lines
        .filter(|line| TAG.is_match(line))
        .map(read)
        .any(|line| line.is_deprecated || line.old_wording.is_some())
}

/// Returns true if the tag is a part of its sentence, as in "a call that is marked [deprecated]".
fn is_mentioned(text: &str, tag: &Captures) -> bool {
    let whole = tag.get_match();
    let before = text[..whole.start()].trim_end_matches(' ');
    let mut words_before = before.rsplit(|letter: char| !letter.is_alphabetic());
    let previous_word = words_before.next().unwrap_or_default();

    let is_capitalized = !tag["name"].contains(char::is_lowercase);
    let is_within_sentence = !previous_word.is_empty()
        && whole.as_str().ends_with("] ")
        && text[whole.end()..].starts_with(char::is_lowercase);

    MENTIONING_WORDS.contains(&previous_word.to_lowercase().as_str())
        || (is_within_sentence && !is_capitalized)
}

/// Removes the deprecated items of a list that stays in one block.
fn without_deprecated_items(block: &str) -> String {
    // The pattern starts with a line break, which the first of several numbered steps lacks.
    let is_steps = block.starts_with(|first: char| first.is_ascii_digit()) && block.contains('\n');
    let text = if is_steps {
        format!("\n{block}")
    } else {
        block.to_owned()
    };
    DEPRECATED_ITEM.replace_all(&text, "").into_owned()
}

impl TaggedText {
    fn read_detail_lines(&mut self, block: &str) {
        for detail in DETAIL_LINE.captures_iter(block) {
            match (&detail["key"], &detail["value"]) {
                ("last_validated", date) => self.confirmed = parse_time(date).ok(),
                ("confidence", "experimental" | "provisional") => self.priority = LOW_PRIORITY,
                ("confidence", "hardened") => self.priority = HIGH_PRIORITY,
                _ => {}
            }
        }
    }

    /// Applies each tag, and returns the text without the tags.
    fn take_tags(&mut self, text: &str) -> String {
        let mut plain = String::new();
        let mut copied_to = 0;
        let mut counted_to = 0;
        let mut backticks = 0;

        for tag in TAG.captures_iter(text) {
            let span = tag.get_match().range();
            backticks += text[counted_to..span.start].matches('`').count();
            counted_to = span.start;

            // Code has brackets of its own, such as `#[deprecated]`.
            let is_code = backticks % 2 == 1 || text[..span.start].ends_with('#');
            if is_code || is_mentioned(text, &tag) {
                continue;
            }

            plain += &text[copied_to..span.start];
            plain += &self.apply_tag(&tag);
            copied_to = span.end;
        }
        plain + &text[copied_to..]
    }

    /// Returns the text that stands in the tag's place.
    fn apply_tag(&mut self, tag: &Captures) -> String {
        if let Some(date) = tag.name("date") {
            self.confirmed = self.confirmed.max(parse_time(date.as_str()).ok());
        }

        match tag["name"].to_uppercase().as_str() {
            "UPDATED" | "CORRECTED" => self.is_correction = true,
            "DEPRECATED" => self.is_deprecated = true,
            "NON-NEGOTIABLE" | "DIRECTIVE" | "PRINCIPLE" => self.priority = HIGH_PRIORITY,
            "PROVISIONAL" | "HISTORICAL" => {
                self.priority = LOW_PRIORITY;
                return format!("({}) ", tag["name"].to_lowercase());
            }
            _ => {}
        }

        let whole = tag.get_match().as_str();
        let opens_bold_passage = whole.starts_with("**") && whole.matches("**").count() == 1;
        if opens_bold_passage {
            "**".to_owned()
        } else {
            String::new()
        }
    }

    /// Parts an outdated wording from the new one, if the text has both. The block is then a
    /// correction, even if its tag said that it is deprecated.
    fn take_old_wording(&mut self, text: &str) {
        if (self.is_correction || self.is_deprecated)
            && let Some(found) = PREVIOUSLY_AND_NOW.captures(text)
        {
            self.old_wording = Some(found["old"].to_owned());
            self.text = format!("{}{}", &found["start"], &found["new"]);
        } else if self.is_deprecated
            && let Some(found) = REPLACED_BY.captures(text)
        {
            let old = found["old"].trim_start_matches(['-', '*', ' ']);
            self.old_wording = Some(old.to_owned());
            self.text = found["new"].to_owned();
        } else {
            return;
        }

        self.is_correction = true;
        self.is_deprecated = false;
    }
}

#[cfg(test)]
mod tests {
    use super::{HIGH_PRIORITY, read};

    #[test]
    fn a_correction_sheds_its_old_wording_its_tag_and_its_details() {
        let tagged = read(
            "- [UPDATED 2026-03-01] Previously: use make.\n  NOW: Use just.\n  \
             confidence: hardened [4]",
        );

        assert_eq!(tagged.text, "- Use just.");
        assert_eq!(tagged.old_wording.as_deref(), Some("use make."));
        assert!(tagged.is_correction);
        assert_eq!(tagged.priority, HIGH_PRIORITY);
        assert!(tagged.confirmed.is_some());
    }

    #[test]
    fn only_a_capitalized_word_marks_a_correction() {
        assert!(read("- Port CHANGED to 81").is_correction);
        assert!(!read("- We changed nothing; see [updated](notes.md)").is_correction);
    }

    #[test]
    fn the_name_of_a_status_marks_no_correction() {
        assert!(!read("- A ticket in the CHANGED state needs a review").is_correction);
    }

    #[test]
    fn a_tag_has_several_spellings() {
        for text in [
            "- [DEPRECATED] Use make",
            "- [DEPRECATED]: a",
            "- a [DEPRECATED].",
            "- [DEPRECATED since v2]\ta",
        ] {
            assert!(read(text).is_deprecated, "{text}");
        }
    }

    #[test]
    fn a_deprecated_step_leaves_its_list() {
        let steps = "1. [DEPRECATED] Ask\n2. Tag\n3. [DEPRECATED] Wait,\n   long\n4. Push";
        assert_eq!(read(steps).text, "2. Tag\n4. Push");
    }

    #[test]
    fn bold_marks_stay_paired() {
        assert_eq!(read("- **[PRINCIPLE]** a").text, "- a");
        assert_eq!(read("- **[PRINCIPLE] a**").text, "- **a**");
    }

    #[test]
    fn what_only_looks_like_a_tag_or_an_old_wording_stays() {
        for text in [
            "- Skip each test that is tagged [DEPRECATED].",
            "- Remove [deprecated] fields after a year",
            "- Alert CHANGED, threshold: 5, now: 10",
            "Mark it #[deprecated] first:\n```\n[context]\n```",
        ] {
            let tagged = read(text);
            assert_eq!(tagged.text, text);
            assert!(!tagged.is_deprecated, "{text}");
        }
    }
}
