//! Groups the blocks of a long file into notes that stand alone.

use std::collections::HashMap;

use oncue_base::subject::own_subject;
use oncue_notes::note::{Metadata, Note, Off};

use super::outline::{self, Block, BlockKind, Section};
use super::tags::{self, HIGH_PRIORITY, TaggedText};
use super::{ParsedNote, condition, corrections};

/// The blocks of one section share a note up to this size.
const MAX_GROUP_BYTES: usize = 1200;

/// What a file's lists hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    /// The items of a list belong together, as they do in instructions.
    OneSubject,
    /// A list under a generic heading such as "Learnings" has a note in each item, as in a memory.
    MayBeMixed,
}

/// A block with its section and with what its tags say.
struct TaggedBlock<'a> {
    section: &'a Section,
    block: &'a Block,
    tagged: TaggedText,
    /// The block shares its note with no other.
    is_alone: bool,
}

pub fn notes(body: &str, lists: Lists) -> Vec<ParsedNote> {
    let sections = outline::sections(body);
    let mut blocks: Vec<TaggedBlock> = sections
        .iter()
        .flat_map(|section| read_tags(section, lists))
        .collect();

    // A corrected block becomes a note of its own, so that its neighbours stay in force.
    let texts: Vec<&TaggedText> = blocks.iter().map(|block| &block.tagged).collect();
    let corrected_by = corrections::link(&texts);
    for &old in corrected_by.values() {
        blocks[old].is_alone = true;
    }

    let groups = group(&blocks);
    let mut notes = Vec::new();
    let mut note_starting_at = HashMap::new();
    for group in &groups {
        let members: Vec<&TaggedBlock> = group.iter().map(|&index| &blocks[index]).collect();
        note_starting_at.insert(group[0], notes.len());
        notes.push(note_of(&members));
    }

    // A correction is always alone, and so is the first block of its group.
    for (note_index, group) in groups.iter().enumerate() {
        if let Some(old) = corrected_by.get(&group[0]) {
            notes[note_index].corrects.push(note_starting_at[old]);
        }
        if let Some(old_note) = note_of_old_wording(&blocks[group[0]]) {
            let old_index = notes.len();
            notes.push(old_note);
            notes[note_index].corrects.push(old_index);
        }
    }
    notes
}

fn read_tags(section: &Section, lists: Lists) -> Vec<TaggedBlock<'_>> {
    let is_generic = |heading: &String| own_subject(heading).is_none();
    let is_mixed = lists == Lists::MayBeMixed && section.headings.last().is_none_or(is_generic);
    let is_deprecated = section
        .headings
        .iter()
        .any(|heading| tags::read(&format!("{heading} ")).is_deprecated);

    let mut blocks = Vec::new();
    for block in &section.blocks {
        let mut tagged = tags::read(&block.text);
        tagged.is_deprecated |= is_deprecated;

        let is_mixed_item = is_mixed && block.kind == BlockKind::ListItem;
        let is_alone = tagged.is_correction || tagged.is_deprecated || is_mixed_item;
        blocks.push(TaggedBlock {
            section,
            block,
            tagged,
            is_alone,
        });
    }
    blocks
}

/// Returns the indexes of each note's blocks.
fn group(blocks: &[TaggedBlock]) -> Vec<Vec<usize>> {
    /// The group that may take more blocks. A block that is alone does not close it.
    struct OpenGroup<'a> {
        index: usize,
        section: &'a Section,
        size: usize,
    }

    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut open: Option<OpenGroup> = None;
    for (index, block) in blocks.iter().enumerate() {
        if block.is_alone {
            groups.push(vec![index]);
            continue;
        }

        let size = block.tagged.text.len();
        if let Some(open) = &mut open
            && std::ptr::eq(open.section, block.section)
            && open.size + size <= MAX_GROUP_BYTES
        {
            groups[open.index].push(index);
            open.size += size;
            continue;
        }

        open = Some(OpenGroup {
            index: groups.len(),
            section: block.section,
            size,
        });
        groups.push(vec![index]);
    }
    groups
}

/// A user may still type the wording that a correction quotes. So that wording stays as a
/// deprecated note, which leads to the new one.
fn note_of_old_wording(correction: &TaggedBlock) -> Option<ParsedNote> {
    let tagged = TaggedText {
        text: correction.tagged.old_wording.clone()?,
        is_deprecated: true,
        ..TaggedText::default()
    };
    let old = TaggedBlock {
        tagged,
        ..*correction
    };
    Some(note_of(&[&old]))
}

/// The blocks are of one section, and there is at least one.
fn note_of(blocks: &[&TaggedBlock]) -> ParsedNote {
    let first = blocks[0];
    let headings = &first.section.headings;
    let title = title(headings);

    let priorities = blocks.iter().map(|block| block.tagged.priority);
    let mut priority = priorities.max().unwrap_or_default();
    if title.contains("CRITICAL") {
        priority = priority.max(HIGH_PRIORITY);
    }
    let dates = blocks.iter().filter_map(|block| block.tagged.confirmed);
    let metadata = Metadata {
        correction: first.tagged.is_correction,
        priority,
        confirmed: dates.max(),
        off: first.tagged.is_deprecated.then_some(Off::Deprecated),
        derived: true,
        ..Metadata::default()
    };

    let texts: Vec<&str> = blocks.iter().map(|one| one.tagged.text.as_str()).collect();
    let raw: Vec<&str> = blocks.iter().map(|one| one.block.text.as_str()).collect();
    ParsedNote {
        note: Note {
            content: title + &text_after_title(blocks),
            when: condition::derive(headings, &texts),
            metadata,
            ..Note::default()
        },
        headings: headings.clone(),
        line: first.block.line,
        lines: blocks
            .iter()
            .flat_map(|one| one.block.line..=one.block.last_line)
            .collect(),
        raw: raw.join("\n"),
        corrects: Vec::new(),
    }
}

/// A title is the innermost heading, after the one above it if that names a subject.
fn title(headings: &[String]) -> String {
    match headings {
        [] => String::new(),
        [.., outer, inner] if own_subject(outer).is_some() => format!("{outer} > {inner}:"),
        [.., inner] => format!("{inner}:"),
    }
}

/// One plain block goes on the title's line, and anything else starts on the next.
fn text_after_title(blocks: &[&TaggedBlock]) -> String {
    let first = blocks[0].tagged.text.as_str();
    let needs_own_line = first.contains("\n-") || first.starts_with(['`', '|', '1']);
    if blocks.len() == 1 && !needs_own_line {
        return format!(" {}", without_bullet(first).trim());
    }

    let mut text = format!("\n{first}");
    for later in &blocks[1..] {
        text += later.block.kind.separator();
        text += &later.tagged.text;
    }
    text
}

fn without_bullet(text: &str) -> &str {
    match text.strip_prefix(['-', '*', '+']) {
        Some(rest) if rest.starts_with(' ') => rest,
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::{Lists, notes};

    #[test]
    fn a_corrected_item_leaves_its_section_and_mixed_lists_come_apart() {
        let text = "# Memory\n\
            ## Backups\n\
            - Backup schedule: nightly at 2\n\
            - Restores need a ticket\n\
            - Keep 30 copies\n\
            ## Learnings\n\
            - Fonts load late on Safari\n\
            - Backup schedule CHANGED: hourly\n\
            - [UPDATED] Previously: use make. NOW: Use just.";

        let notes = notes(text, Lists::MayBeMixed);
        let found: Vec<_> = notes
            .iter()
            .map(|parsed| (parsed.note.content.as_str(), parsed.corrects.as_slice()))
            .collect();

        let expected: [(_, &[usize]); 6] = [
            ("Backups: Backup schedule: nightly at 2", &[]),
            ("Backups:\n- Restores need a ticket\n- Keep 30 copies", &[]),
            ("Learnings: Fonts load late on Safari", &[]),
            ("Learnings: Backup schedule CHANGED: hourly", &[0]),
            ("Learnings: Use just.", &[5]),
            ("Learnings: use make.", &[]),
        ];
        assert_eq!(found, expected);
    }
}
