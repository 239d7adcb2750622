//! Writes the slimmed copy of a file that an agent loads by itself. If the user puts the copy in
//! the file's place, the imported notes arrive only when they apply.
//!
//! The copy is the file less the lines of some notes, so whatever is no note stays in it.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_notes::eligibility::SLIMMED_MARK;
use oncue_notes::note::{Note, Off};
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use regex::Regex;

use crate::markdown::ParsedNote;
use crate::markdown::frontmatter::Document;
use crate::{SourceFile, links, regex};

/// A section with one of these words in its heading applies at all times.
const GENERAL_HEADING_WORDS: [&str; 3] = ["overview", "preferences", "about"];
/// A file's introduction starts no later than this line.
const LAST_INTRODUCTION_LINE: usize = 5;

static ABSOLUTE_WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\b(?:always|never)\b"));

struct Heading {
    level: HeadingLevel,
    /// The index of its first line.
    start: usize,
    /// The index of the line after it.
    end: usize,
}

impl SourceFile {
    /// Writes the copy into oncue's home, and returns its path.
    pub fn write_slimmed_copy(&self, paths: &Paths) -> Result<PathBuf> {
        let copy = self.slimmed_path(paths);
        files::replace(&copy, self.slimmed_text().as_bytes())?;
        Ok(copy)
    }

    pub fn is_slimmed(&self) -> bool {
        self.text.contains(SLIMMED_MARK)
    }

    /// Returns true if the copy is any shorter than the file.
    pub fn can_be_slimmed(&self) -> bool {
        !self.slimmed_out.is_empty()
    }

    pub(crate) fn slimmed_path(&self, paths: &Paths) -> PathBuf {
        let short_hash = fingerprint(&[&self.path.to_string_lossy()]) >> u32::BITS;
        let folder = paths.slimmed().join(format!("{short_hash:08x}"));
        folder.join(self.path.file_name().unwrap_or_default())
    }

    /// Chooses the notes that the copy lacks, among those at the indexes in `stored`.
    pub(crate) fn choose_slimmed_out(&self, stored: &BTreeSet<usize>) -> BTreeSet<usize> {
        if self.is_slimmed() || self.loaded_notes().is_none() {
            return BTreeSet::new();
        }
        let corrected: HashSet<&usize> = self.notes.iter().flat_map(|new| &new.corrects).collect();

        let mut out = stored.clone();
        out.retain(|index| {
            let parsed = &self.notes[*index];
            let is_deprecated = parsed.note.metadata.off == Some(Off::Deprecated);
            is_deprecated || corrected.contains(index) || !must_stay(parsed)
        });

        // What stays must give the same notes as before. A section that would not stays whole.
        while let Some(changed) = self.first_changed_note(&out) {
            let count = out.len();
            out.retain(|&index| self.notes[index].headings != changed.headings);
            if out.len() == count {
                return BTreeSet::new();
            }
        }

        // An outdated note that stays needs its correction beside it.
        let is_left_uncorrected = |index: &usize| {
            let corrects = &self.notes[*index].corrects;
            corrects.iter().any(|old| !out.contains(old))
        };
        if out.iter().any(is_left_uncorrected) {
            return BTreeSet::new();
        }
        out
    }

    /// Returns a note that the copy would give, and that the file does not.
    fn first_changed_note(&self, out: &BTreeSet<usize>) -> Option<ParsedNote> {
        let wording = |note: &Note| fingerprint(&[&note.content, &note.firing_rule()]);
        let known: HashSet<u64> = self.notes.iter().map(|old| wording(&old.note)).collect();

        let rules = without_lines(&self.rules, &self.dropped_lines(out));
        let mut notes = self.parse(&rules).ok()?.into_iter();
        notes.find(|new| !known.contains(&wording(&new.note)))
    }

    /// The mark goes after any frontmatter, which an agent reads only at a file's very start.
    fn slimmed_text(&self) -> String {
        let text = without_lines(&self.text, &self.dropped_lines(&self.slimmed_out));
        let body = Document::parse(&text).map_or(text.as_str(), |document| document.body);
        let frontmatter = &text[..text.len() - body.len()];
        format!("{frontmatter}{SLIMMED_MARK}\n{body}")
    }

    /// Returns the indexes of the notes' lines, and of the headings that have nothing else.
    fn dropped_lines(&self, out: &BTreeSet<usize>) -> HashSet<usize> {
        let lines: Vec<&str> = self.text.lines().collect();
        let rules: Vec<&str> = self.rules.lines().collect();

        let mut dropped = HashSet::new();
        for &index in out {
            dropped.extend(self.notes[index].lines.iter().map(|number| number - 1));
        }
        // A line that has a comment or a link is more than a note's text.
        dropped.retain(|&index| lines.get(index) == rules.get(index));

        let headings = headings(&self.rules);
        for (index, heading) in headings.iter().enumerate().rev() {
            let mut later = headings[index + 1..].iter();
            let next = later.find(|next| next.level <= heading.level);
            let section = heading.end..next.map_or(lines.len(), |next| next.start);

            let is_gone =
                |line| dropped.contains(&line) || matches!(lines[line].trim(), "" | "---");
            let is_emptied =
                section.clone().any(|line| dropped.contains(&line)) && section.clone().all(is_gone);
            if is_emptied && lines[heading.start] == rules[heading.start] {
                dropped.extend(heading.start..section.end);
            }
        }
        dropped
    }
}

/// A note stays in the file if a missed hint would cost too much, or if no hint can stand for it.
fn must_stay(parsed: &ParsedNote) -> bool {
    let note = &parsed.note;
    let is_absolute = note.metadata.priority > 0
        || ABSOLUTE_WORD.is_match(&parsed.raw)
        || ABSOLUTE_WORD.is_match(&parsed.headings.join(" "));
    let is_sure_to_arrive = note.triggers.is_exact() && note.when.is_empty();

    (is_absolute && !is_sure_to_arrive)
        || note.metadata.off.is_some()
        || is_general(parsed)
        || links::may_include(&parsed.raw)
}

fn is_general(parsed: &ParsedNote) -> bool {
    let is_introduction = parsed.headings.len() <= 1
        && parsed.line <= LAST_INTRODUCTION_LINE
        && parsed.note.metadata.derived
        && !parsed.raw.starts_with(['-', '*']);

    is_introduction
        || parsed
            .headings
            .last()
            .is_some_and(|heading| is_general_heading(heading))
}

fn is_general_heading(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    GENERAL_HEADING_WORDS
        .iter()
        .any(|word| heading.contains(word))
}

/// Returns the headings of a text's body.
fn headings(text: &str) -> Vec<Heading> {
    let Ok(document) = Document::parse(text) else {
        return Vec::new();
    };
    let body = document.body;
    let breaks: Vec<usize> = body.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset| document.lines_before_body + breaks.partition_point(|&at| at < offset);

    let mut headings = Vec::new();
    for (event, span) in Parser::new(body).into_offset_iter() {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            headings.push(Heading {
                level,
                start: line_at(span.start),
                end: line_at(span.end - 1) + 1,
            });
        }
    }
    headings
}

fn without_lines(text: &str, dropped: &HashSet<usize>) -> String {
    let mut kept = String::new();
    for (index, line) in text.lines().enumerate() {
        if !dropped.contains(&index) {
            kept += line;
            kept.push('\n');
        }
    }
    kept
}
