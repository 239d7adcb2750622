//! Turns a long file into notes that stand alone, and links each explicit correction to what it corrects.

use std::collections::{HashMap, HashSet};

use super::derive;
use super::outline::{self, Section};
use super::tags::{self, Reading};
use oncue_base::words::{self, Term};
use oncue_notes::note::{Metadata, Note, Off};

/// A section up to this size is one note.
const SECTION_SIZE: usize = 1200;

/// A note before it has an id.
pub struct Part {
    pub note: Note,
    pub headings: Vec<String>,
    pub line: usize,
    /// As the source has it.
    pub raw: String,
    /// The places, in the same list, of the parts that it corrects.
    pub corrects: Vec<usize>,
}

struct Unit<'a> {
    section: &'a Section,
    piece: &'a outline::Piece,
    reading: Reading,
    corrects: Option<usize>,
    is_alone: bool,
}

/// In a memory file, a list under a heading such as "Learnings" has a note in each item.
pub fn parts(body: &str, is_memory: bool) -> Vec<Part> {
    let sections = outline::sections(body);
    let mut units: Vec<Unit> = Vec::new();
    for section in &sections {
        let is_mixed = is_memory
            && section
                .headings
                .last()
                .is_none_or(|heading| derive::own_subject(heading).is_none());
        let is_deprecated = section
            .headings
            .iter()
            .any(|heading| tags::read(&format!("{heading} ")).is_deprecated);
        units.extend(section.pieces.iter().map(|piece| {
            let mut reading = tags::read(&piece.text);
            reading.is_deprecated |= is_deprecated;
            let is_alone =
                reading.is_correction || reading.is_deprecated || (is_mixed && piece.is_item);
            Unit {
                section,
                piece,
                reading,
                corrects: None,
                is_alone,
            }
        }));
    }
    link(&mut units);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut open: Option<(usize, usize)> = None;
    for (number, unit) in units.iter().enumerate() {
        let size = unit.reading.text.len();
        let fits = |&(group, filled): &(usize, usize)| {
            std::ptr::eq(units[groups[group][0]].section, unit.section)
                && filled + size <= SECTION_SIZE
        };
        match open.filter(|open| !unit.is_alone && fits(open)) {
            Some((group, filled)) => {
                groups[group].push(number);
                open = Some((group, filled + size));
            }
            None => {
                open = if unit.is_alone {
                    open
                } else {
                    Some((groups.len(), size))
                };
                groups.push(vec![number]);
            }
        }
    }
    let place_of: HashMap<usize, usize> = groups
        .iter()
        .enumerate()
        .map(|(place, group)| (group[0], place))
        .collect();
    let mut parts: Vec<Part> = groups
        .iter()
        .map(|group| part(&group.iter().map(|&n| &units[n]).collect::<Vec<_>>()))
        .collect();
    for (place, group) in groups.iter().enumerate() {
        let unit = &units[group[0]];
        parts[place]
            .corrects
            .extend(unit.corrects.map(|old| place_of[&old]));
        // The old wording is what a user may still type, so it stays as a note that leads to the new one.
        if let Some(previously) = &unit.reading.previously {
            let reading = Reading {
                text: previously.clone(),
                is_deprecated: true,
                ..Reading::default()
            };
            let (old, end) = (part(&[&Unit { reading, ..*unit }]), parts.len());
            parts[place].corrects.push(end);
            parts.push(old);
        }
    }
    parts
}

fn part(units: &[&Unit]) -> Part {
    let (first, headings) = (units[0], &units[0].section.headings);
    let texts: Vec<&str> = units
        .iter()
        .map(|unit| unit.reading.text.as_str())
        .collect();
    // The file's title only helps where the inner headings name no subject.
    let shown = &headings[headings.len().saturating_sub(2)..];
    let shown = if shown.len() == 2 && derive::own_subject(&shown[0]).is_none() {
        &shown[1..]
    } else {
        shown
    };
    let title = if shown.is_empty() {
        String::new()
    } else {
        format!("{}:", shown.join(" > "))
    };
    let body = match texts.as_slice() {
        [text] if !text.contains("\n-") && !text.starts_with(['`', '|', '1']) => format!(
            " {}",
            text.strip_prefix(['-', '*', '+'])
                .filter(|rest| rest.starts_with(' '))
                .unwrap_or(text)
                .trim()
        ),
        _ => units
            .iter()
            .map(|unit| {
                format!(
                    "{}{}",
                    if unit.piece.is_item { "\n" } else { "\n\n" },
                    unit.reading.text
                )
            })
            .collect::<String>()
            .replacen("\n\n", "\n", usize::from(!first.piece.is_item)),
    };
    let metadata = Metadata {
        correction: first.reading.is_correction,
        priority: units
            .iter()
            .map(|unit| unit.reading.priority)
            .max()
            .unwrap_or(0)
            .max(if title.contains("CRITICAL") {
                1
            } else {
                i8::MIN
            }),
        confirmed: units.iter().filter_map(|unit| unit.reading.confirmed).max(),
        off: first.reading.is_deprecated.then_some(Off::Deprecated),
        derived: true,
        ..Metadata::default()
    };
    let note = Note {
        content: title + &body,
        when: derive::condition(headings, &texts),
        metadata,
        ..Note::default()
    };
    let raw = units
        .iter()
        .map(|unit| unit.piece.text.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    Part {
        note,
        headings: headings.clone(),
        line: first.piece.line,
        raw,
        corrects: Vec::new(),
    }
}

/// Finds for each correction the one piece that is most clearly about the same thing, if any is.
fn link(units: &mut [Unit]) {
    let corrections: Vec<usize> = (0..units.len())
        .filter(|&n| units[n].reading.is_correction)
        .collect();
    if corrections.is_empty() {
        return;
    }
    let terms: Vec<HashSet<Term>> = units
        .iter()
        .map(|unit| words::terms(&unit.reading.text))
        .collect();
    let mut having: HashMap<Term, Vec<usize>> = HashMap::new();
    terms.iter().enumerate().for_each(|(n, terms)| {
        terms
            .iter()
            .for_each(|&term| having.entry(term).or_default().push(n))
    });
    for new in corrections {
        let reading = &units[new].reading;
        // "Deploy procedure CHANGED: …" names its subject, and "Previously: …" quotes the old words.
        let label = reading
            .text
            .split_once("CHANGED")
            .or(reading.text.split_once(':'))
            .map(|(label, _)| words::terms(label));
        let label = label
            .filter(|label| (1..=4).contains(&label.len()))
            .unwrap_or_default();
        let own = reading
            .previously
            .as_deref()
            .map_or_else(|| terms[new].clone(), words::terms);
        let likeness = |old: usize| {
            let shared = own.intersection(&terms[old]).count();
            let is_named = !label.is_empty() && label.is_subset(&terms[old]) && shared >= 2;
            shared as f32 / own.len().min(terms[old].len()).max(3) as f32
                + if is_named { 0.3 } else { 0.0 }
        };
        let near: HashSet<usize> = own
            .iter()
            .filter_map(|term| having.get(term))
            .filter(|list| list.len() <= 200)
            .flatten()
            .copied()
            .collect();
        // A quoted old wording may stand anywhere; otherwise what is corrected comes first.
        // A long piece that merely mentions the same things, such as an account of an incident, is not what is corrected.
        let near = near
            .into_iter()
            .filter(|&old| terms[old].len() <= 2 * own.len() + 2);
        let is_older = |&old: &usize| {
            old != new
                && (old < new
                    || (reading.previously.is_some() && !units[old].reading.is_correction)
                    || units[old].reading.is_deprecated)
        };
        let best = near
            .filter(is_older)
            .map(|old| (likeness(old), old))
            .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let least = if reading.previously.is_some() {
            0.75
        } else {
            0.6
        };
        if let Some((_, old)) = best.filter(|(likeness, _)| *likeness >= least) {
            (units[new].corrects, units[old].is_alone) = (Some(old), true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrected_item_leaves_its_section_and_mixed_lists_come_apart() {
        let text = "# Memory\n## Backups\n- Backup schedule: nightly at 2\n- Restores need a ticket\n- Keep 30 copies\n\
            ## Learnings\n- Fonts load late on Safari\n- Backup schedule CHANGED: hourly\n- [UPDATED] Previously: use make. NOW: Use just.";
        let parts = parts(text, true);
        let found: Vec<_> = parts
            .iter()
            .map(|part| (part.note.content.as_str(), part.corrects.as_slice()))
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
