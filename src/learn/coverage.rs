//! Whether a note already says what the user said.

use std::collections::HashMap;

use anyhow::Result;
use oncue_conversation::statements::statements;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_router::Router;
use oncue_router::meaning::Meaning;

use crate::grouping::{Group, Member};
use crate::sameness::Sameness;

/// A wording is compared with so many of the notes nearest to it.
const NOTES_COMPARED: usize = 3;
/// So many of a group's wordings are looked up, the best first.
const WORDINGS_COMPARED: usize = 3;

pub struct Coverage<'a, 'r> {
    router: &'r Router,
    sameness: &'a mut Sameness<'r>,
    notes: HashMap<String, Note>,
    /// The meanings of each note's statements, once they have been needed.
    meanings: HashMap<String, Vec<Meaning>>,
}

impl<'a, 'r> Coverage<'a, 'r> {
    /// The router must hold the notes. A muted one counts too, since the user has decided on it.
    pub fn new(notes: Vec<Note>, router: &'r Router, sameness: &'a mut Sameness<'r>) -> Self {
        let by_id = notes.into_iter().map(|note| (note.id.clone(), note));
        Self {
            router,
            sameness,
            notes: by_id.collect(),
            meanings: HashMap::new(),
        }
    }

    /// A group is covered if its point is, at each location where it was made.
    pub fn covers(&mut self, group: &Group, locations: &[Location]) -> Result<bool> {
        if self.notes.is_empty() {
            return Ok(false);
        }
        for location in locations {
            if !self.covers_in(group, location)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn covers_in(&mut self, group: &Group, location: &Location) -> Result<bool> {
        for member in group.members.iter().take(WORDINGS_COMPARED) {
            let gist = &member.evidence.finding.gist;
            let nearest = self.router.nearest(gist, location, NOTES_COMPARED)?;
            for (id, _) in nearest.into_iter().take(NOTES_COMPARED) {
                if self.says(&id, member)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// A note may be a whole section of a rule file, so each of its statements is compared.
    fn says(&mut self, id: &str, member: &Member) -> Result<bool> {
        let text = &self.notes[id].content;
        if text.contains(&member.evidence.finding.gist) {
            return Ok(true);
        }

        if !self.meanings.contains_key(id) {
            let ranges = statements(text).into_iter();
            let mut parts: Vec<&str> = ranges.map(|range| &text[range]).collect();
            if parts != [text] {
                parts.push(text);
            }
            let meanings = self.router.meanings(&parts)?;
            self.meanings.insert(id.to_owned(), meanings);
        }
        for meaning in &self.meanings[id] {
            if self.sameness.holds(meaning, &member.meaning)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
