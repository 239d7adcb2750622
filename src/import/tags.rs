//! What a piece says of itself: distill's tags, and words such as CHANGED.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use oncue_notes::store::format::timestamp;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let names = "UPDATED|CORRECTED|DEPRECATED|CONTEXT|PROVISIONAL|IMPORTANT|NON-NEGOTIABLE|DIRECTIVE|PRINCIPLE|HISTORICAL";
    pattern(&format!(
        r"(?i)(?:\*\*)?\[({names})(?: +(\d{{4}}-\d\d-\d\d)| (?:since|in|as of) [^\]\n]*)?\]:?(?:\*\*)?[:.]?(?:\s+|$)"
    ))
});
static DEPRECATED_ITEM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\n *(?:[-*+]|\d+[.)]) +\**\[DEPRECATED[^\]\n]*\].*(?:\n +[^\s*+\d-].*)*")
});
static DETAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)\n\s+(?:- )?(confidence|last_validated|origin): *(\S*).*"));
static BEFORE_AND_NOW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^(.*?)\b(?i:previously|was|old): *(.+?)\s+(?i:now|new): *(.+)"));
static INSTEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^(.+?)\s+(?:NOW:|(?i:replaced by|instead[:,]))\s*(.+)"));
static CHANGED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(CHANGED|UPDATED|CORRECTED|CORRECTION)\b"));
static STRESSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(MUST|NEVER|ALWAYS|CRITICAL|MANDATORY)\b"));

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are valid")
}

#[derive(Default)]
pub struct Reading {
    /// Without its bookkeeping, and without the old wording that it corrects.
    pub text: String,
    /// That old wording, if it is quoted.
    pub previously: Option<String>,
    pub is_correction: bool,
    pub is_deprecated: bool,
    pub priority: i8,
    pub confirmed: Option<Timestamp>,
}

pub fn read(piece: &str) -> Reading {
    let mut reading = Reading {
        priority: STRESSED.is_match(piece).into(),
        ..Reading::default()
    };
    for detail in DETAIL.captures_iter(piece) {
        match (&detail[1], &detail[2]) {
            ("last_validated", date) => reading.confirmed = timestamp(date).ok(),
            ("confidence", "experimental" | "provisional") => reading.priority = -1,
            ("confidence", "hardened") => reading.priority = 1,
            _ => {}
        }
    }
    // Steps stay together, so one that is deprecated leaves its list, even the first.
    let is_steps =
        piece.starts_with(|letter: char| letter.is_ascii_digit()) && piece.contains('\n');
    let current = DEPRECATED_ITEM
        .replace_all(&format!("{}{piece}", if is_steps { "\n" } else { "" }), "")
        .into_owned();
    let without_details = DETAIL.replace_all(&current, "");
    let (mut ticks, mut seen) = (0, 0);
    let text = TAG.replace_all(&without_details, |tag: &regex::Captures| {
        let start = tag.get_match().start();
        ticks += without_details[std::mem::replace(&mut seen, start)..start]
            .matches('`')
            .count();
        // Code has its own brackets, such as `#[deprecated]`.
        if ticks % 2 == 1 || without_details[..start].ends_with('#') {
            return tag[0].to_owned();
        }
        reading.confirmed = reading
            .confirmed
            .max(tag.get(2).and_then(|date| timestamp(date.as_str()).ok()));
        match tag[1].to_uppercase().as_str() {
            "UPDATED" | "CORRECTED" => reading.is_correction = true,
            "DEPRECATED" => reading.is_deprecated = true,
            "NON-NEGOTIABLE" | "DIRECTIVE" | "PRINCIPLE" => reading.priority = 1,
            "PROVISIONAL" | "HISTORICAL" => {
                reading.priority = -1;
                return format!("({}) ", tag[1].to_lowercase());
            }
            _ => {}
        }
        // The tag may open a longer bold passage.
        if tag[0].matches("**").count() == 1 && tag[0].starts_with("**") {
            "**".to_owned()
        } else {
            String::new()
        }
    });
    reading.is_correction |= CHANGED.is_match(text.lines().next().unwrap_or_default());
    reading.text = text.trim().to_owned();
    if let Some(parts) = BEFORE_AND_NOW
        .captures(&text)
        .filter(|_| reading.is_correction || reading.is_deprecated)
    {
        (reading.previously, reading.text) = (
            Some(parts[2].to_owned()),
            format!("{}{}", &parts[1], &parts[3]),
        );
    } else if let Some(parts) = INSTEAD.captures(&text).filter(|_| reading.is_deprecated) {
        (reading.previously, reading.text) = (
            Some(parts[1].trim_start_matches(['-', '*', ' ']).to_owned()),
            parts[2].to_owned(),
        );
    }
    if reading.previously.is_some() {
        (reading.is_correction, reading.is_deprecated) = (true, false);
    }
    reading
}

/// Whether a line after the first is outdated or corrects another, so that the text cannot go out as it stands.
pub fn is_partly_outdated(text: &str) -> bool {
    let mut later = text
        .trim()
        .lines()
        .skip(1)
        .filter(|line| TAG.is_match(line))
        .map(read);
    later.any(|reading| reading.is_deprecated || reading.previously.is_some())
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn a_correction_sheds_its_old_wording_and_its_bookkeeping() {
        let reading = read(
            "- [UPDATED 2026-03-01] Previously: use make.\n  NOW: Use just.\n  confidence: hardened [4]",
        );
        assert_eq!(
            (reading.text.as_str(), reading.previously.as_deref()),
            ("- Use just.", Some("use make."))
        );
        assert!(reading.is_correction && reading.priority == 1 && reading.confirmed.is_some());
        assert!(
            read("- [DEPRECATED] Use make").is_deprecated
                && read("- Port CHANGED to 81").is_correction
        );
        assert!(!read("- We changed nothing; see [updated](notes.md)").is_correction);
        assert_eq!(
            read("1. [DEPRECATED] Ask\n2. Tag\n3. [DEPRECATED] Wait,\n   long\n4. Push").text,
            "2. Tag\n4. Push"
        );
        assert!(
            [
                "- [DEPRECATED]: a",
                "- a [DEPRECATED].",
                "- [DEPRECATED since v2]\ta"
            ]
            .iter()
            .all(|text| read(text).is_deprecated)
        );
        assert_eq!(
            ["- **[PRINCIPLE]** a", "- **[PRINCIPLE] a**"].map(|text| read(text).text),
            ["- a", "- **a**"]
        );
        for kept in [
            "- Alert CHANGED, threshold: 5, now: 10",
            "Mark it #[deprecated] first:\n```\n[context]\n```",
        ] {
            assert!(
                read(kept).text == kept && !read(kept).is_deprecated,
                "{kept}"
            );
        }
    }
}
