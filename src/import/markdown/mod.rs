//! Turns the text of one Markdown file into notes.
//!
//! A short rule, skill or memory becomes one note. A longer file is cut into blocks (`outline`),
//! whose tags are read (`tags`) and whose corrections are linked (`corrections`). The blocks are
//! grouped into notes (`split`), and each note gets a derived condition (`condition`).

pub mod condition;
mod corrections;
pub mod frontmatter;
mod outline;
mod rule;
mod split;
mod tags;

use std::path::Path;

use anyhow::{Result, ensure};
use oncue_base::text::excerpt;
use oncue_base::words::terms;
use oncue_notes::note::parse_time;
use oncue_notes::note::{ALTERNATIVES, Metadata, Note, Off};

use crate::format::{Format, lower_case_name};
use frontmatter::{DATE_KEYS, Document};
use split::Lists;

/// A file up to this size can be one note.
const MAX_WHOLE_BYTES: usize = 4000;
/// A text that goes out often, as a skill or a rule with globs does, has this lower limit.
const MAX_FREQUENT_BYTES: usize = 1600;
/// A skill's condition keeps this much of the start and of the end of its description.
const DESCRIPTION_START_BYTES: usize = 1000;
const DESCRIPTION_END_BYTES: usize = 500;
const MAX_BLURB_BYTES: usize = 200;

/// A note as a file gives it, before it has an id or a project.
pub struct ParsedNote {
    pub note: Note,
    /// The headings above it, from the outermost in.
    pub headings: Vec<String>,
    /// The line on which it starts, counted from 1.
    pub line: usize,
    /// The numbers of all its lines, which need not follow each other.
    pub lines: Vec<usize>,
    /// Its text as the file has it, with any tags.
    pub raw: String,
    /// The indexes, among the file's notes, of those that it corrects.
    pub corrects: Vec<usize>,
}

/// `blurb` is what an index such as MEMORY.md says of the file, and may be empty.
pub fn parse(path: &Path, text: &str, format: Format, blurb: &str) -> Result<Vec<ParsedNote>> {
    let document = Document::parse(text)?;
    if document.body.trim().is_empty() {
        return Ok(Vec::new());
    }

    let body = document.body;
    let mut notes = match format {
        Format::Skill => Vec::from_iter(skill(path, &document)?),
        Format::Memory if fits_one_note(body, MAX_WHOLE_BYTES) => {
            vec![whole_file(body, body, document.fields.description())]
        }
        Format::Memory | Format::FlatMemory => split::notes(body, Lists::MayBeMixed),
        Format::Instructions => split::notes(body, Lists::OneSubject),
        Format::Rule => rule::notes(path, &document),
        Format::Hookify => unreachable!("such a rule is not read as Markdown"),
    };

    let file_date = DATE_KEYS
        .iter()
        .find_map(|key| parse_time(&document.fields.text(key)).ok());
    for parsed in &mut notes {
        parsed.line += document.lines_before_body;
        for line in &mut parsed.lines {
            *line += document.lines_before_body;
        }

        let metadata = &mut parsed.note.metadata;
        metadata.confirmed = metadata.confirmed.max(file_date);
        if metadata.derived {
            add_blurb_to_condition(parsed, blurb);
        }
    }
    Ok(notes)
}

/// A skill's note points to its file. A skill that only the user may invoke gives no note.
fn skill(path: &Path, document: &Document) -> Result<Option<ParsedNote>> {
    let Document { fields, body, .. } = document;
    if fields.is("disable-model-invocation", "true") {
        return Ok(None);
    }

    let description = fields.description();
    ensure!(!description.is_empty(), "the skill has no description");
    let when = excerpt(&description, DESCRIPTION_START_BYTES, DESCRIPTION_END_BYTES);

    let mut name = fields.text("name");
    if name.is_empty() {
        name = lower_case_name(path.parent().unwrap_or(path));
    }
    let mut content = format!("The skill `{name}` applies; it is in {}.\n", path.display());
    if body.len() <= MAX_FREQUENT_BYTES {
        content += body.trim();
    }

    let mut parsed = whole_file(body, &content, when);
    parsed.note.triggers.paths = fields.list("paths");
    Ok(Some(parsed))
}

fn fits_one_note(body: &str, max_bytes: usize) -> bool {
    body.len() <= max_bytes && !tags::is_partly_outdated(body)
}

/// Makes the one note of a file. The tags on the body's first line apply to all of it.
fn whole_file(body: &str, content: &str, when: String) -> ParsedNote {
    let lines = (1..=body.trim_end().lines().count()).collect();
    let body = body.trim();
    let first_line = tags::read(body.lines().next().unwrap_or_default());

    let content = if first_line.old_wording.is_some() {
        tags::read(content).text
    } else {
        content.to_owned()
    };
    let metadata = Metadata {
        correction: first_line.is_correction,
        off: first_line.is_deprecated.then_some(Off::Deprecated),
        ..Metadata::default()
    };

    ParsedNote {
        note: Note {
            content,
            when,
            metadata,
            ..Note::default()
        },
        headings: Vec::new(),
        line: 1,
        lines,
        raw: body.to_owned(),
        corrects: Vec::new(),
    }
}

/// A blurb describes the whole file. So a note takes only those of its items that are conditions,
/// or that share a word with the note's headings.
fn add_blurb_to_condition(parsed: &mut ParsedNote, blurb: &str) {
    let heading_terms = terms(&parsed.headings.join(" "));
    let condition = parsed.note.when.to_lowercase();

    let items: Vec<&str> = blurb
        .split(',')
        .map(str::trim)
        .filter(|item| item.starts_with("when ") || !terms(item).is_disjoint(&heading_terms))
        .filter(|item| !condition.contains(&item.to_lowercase()))
        .collect();

    if !items.is_empty() {
        parsed.note.when += ALTERNATIVES;
        parsed.note.when += &excerpt(&items.join(", "), MAX_BLURB_BYTES, 0);
    }
}
