//! Whether a note may go out here and now, and which note goes out in its place if it has been corrected.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::note::{Note, Off};
use crate::project::Location;
use oncue_base::files;

pub const TEAM_FOLDER: &str = ".oncue";
const LONGEST_CHAIN: usize = 64;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// It lasts for one event, and reads each file once.
#[derive(Default)]
pub struct Gate {
    pub place: Location,
    /// Whose event it is, if an agent's.
    agent: Option<String>,
    files: Mutex<HashMap<PathBuf, Option<Arc<str>>>>,
}

/// For each replaced note's id, the notes that say they replace it.
#[derive(Default)]
pub struct Successors(HashMap<String, Vec<Arc<Note>>>);

impl Successors {
    pub fn of<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Self {
        let mut successors = Self::default();
        notes.into_iter().for_each(|note| successors.add(note));
        successors
    }

    pub fn add(&mut self, note: &Note) {
        note.metadata.replaces.iter().for_each(|old| {
            self.0
                .entry(old.clone())
                .or_default()
                .push(note.clone().into())
        });
    }

    pub fn remove(&mut self, note: &Note) {
        for old in &note.metadata.replaces {
            self.0
                .entry(old.clone())
                .or_default()
                .retain(|new| new.id != note.id);
        }
    }

    pub fn is_replaced(&self, id: &str) -> bool {
        self.0.get(id).is_some_and(|newer| !newer.is_empty())
    }
}

impl Gate {
    pub fn new(place: Location, agent: Option<String>) -> Self {
        Self {
            place,
            agent,
            files: Mutex::default(),
        }
    }

    /// The note's latest correction if it has one; or why nothing goes out.
    pub fn pass<'a>(
        &self,
        note: &Note,
        successors: &'a Successors,
    ) -> Result<Option<&'a Arc<Note>>, &'static str> {
        self.applies(note)?;
        let successor = |id: &str| {
            successors
                .0
                .get(id)?
                .iter()
                .filter(|new| self.applies(new).is_ok())
                .max_by_key(|new| new.created)
        };
        let chain: Vec<_> = std::iter::successors(successor(&note.id), |last| successor(&last.id))
            .take(LONGEST_CHAIN)
            .collect();
        let latest = chain.last().map_or(note, |latest| latest);
        match latest.metadata.off {
            _ if chain.len() == LONGEST_CHAIN => Err("it and its corrections replace each other"),
            Some(Off::Muted) => Err("it is muted"),
            Some(Off::Unconfirmed) => {
                Err("it is off until you confirm it with `oncue review --confirm`")
            }
            Some(Off::Deprecated) => Err("its source marks it as deprecated"),
            None if latest.metadata.has_expired() => Err(if chain.is_empty() {
                "it has expired"
            } else {
                "its correction has expired"
            }),
            None if self.is_loaded(latest) => Err("the agent loads its source by itself"),
            None => Ok(chain.last().copied()),
        }
    }

    /// The note that goes out for this one, if any does.
    pub fn resolve(&self, note: Note, successors: &Successors) -> Option<Note> {
        Some(
            self.pass(&note, successors)
                .ok()?
                .map_or(note, |latest| Note::clone(latest)),
        )
    }

    fn applies(&self, note: &Note) -> Result<(), &'static str> {
        if !self.place.admits(note) {
            return Err("it belongs to another project");
        }
        let Some(team) = &note.metadata.team else {
            return Ok(());
        };
        let text = self.read(&self.place.top().join(TEAM_FOLDER).join(&team.file));
        if text.is_some_and(|text| team_hash(&text) == team.hash) {
            return Ok(());
        }
        Err("its file in .oncue is gone, or has changed since you trusted it")
    }

    fn is_loaded(&self, note: &Note) -> bool {
        let Some((loaded, source)) = note
            .metadata
            .loaded
            .as_ref()
            .zip(note.metadata.source.as_ref())
        else {
            return false;
        };
        self.agent.as_ref() == Some(&loaded.by)
            && !note.metadata.is_correction()
            && self.place.is_in(loaded.within.as_deref())
            && self
                .read(source)
                .is_some_and(|text| text.contains(&loaded.line))
    }

    fn read(&self, path: &Path) -> Option<Arc<str>> {
        let read = || {
            path.is_file()
                .then(|| files::read_text_up_to(path, MAX_FILE_BYTES).ok())
                .flatten()
                .map(Arc::from)
        };
        self.files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(path.to_owned())
            .or_insert_with(read)
            .clone()
    }
}

/// All 256 bits, since whoever can change the file might look for a collision.
pub fn team_hash(text: &str) -> String {
    files::sha256(text.trim().as_bytes()).expect("reading memory cannot fail")
}
