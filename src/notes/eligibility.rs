//! The one rule for whether a note is in force, and which correction goes out in its place.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use oncue_base::files;
use serde::{Deserialize, Serialize};

use crate::note::{AgentName, Note, Off};
use crate::project::Location;

pub const TEAM_FOLDER: &str = ".oncue";
/// A slimmed source has this line. What it lacks was moved to oncue, and is not outdated.
pub const SLIMMED_MARK: &str =
    "<!-- The rest of this file was imported into oncue, and arrives when it applies. -->";
/// A longer chain of corrections is taken for a cycle.
const LONGEST_CHAIN: usize = 64;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What the rule says of one note.
#[derive(Debug)]
pub enum Eligibility<'a> {
    InForce,
    /// This correction is in force, and goes out wherever the note would have.
    ReplacedBy(&'a Arc<Note>),
    NotInForce(Exclusion),
}

/// Why a note is not in force.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exclusion {
    OtherProject,
    TeamFileGone,
    CorrectionCycle,
    Muted,
    Unconfirmed,
    Deprecated,
    Expired,
    CorrectionExpired,
    LoadedByAgent,
    SourceChanged,
}

/// Whom a note would be given to. An audience reads each file once, so make one for each event.
#[derive(Default)]
pub struct Audience {
    /// Without a location, each note is judged in its own project.
    location: Option<Location>,
    /// An agent is not given what it loads by itself.
    agent: Option<AgentName>,
    file_texts: Mutex<HashMap<PathBuf, Option<Arc<str>>>>,
}

/// For each replaced note's id, the notes that say they replace it.
#[derive(Default)]
pub struct Corrections(HashMap<String, Vec<Arc<Note>>>);

impl Audience {
    /// Whoever works at this location.
    pub fn at(location: Location, agent: Option<AgentName>) -> Self {
        Self {
            location: Some(location),
            agent,
            ..Self::default()
        }
    }

    /// Whoever works in each note's own project. This is for upkeep of the whole store.
    pub fn anywhere() -> Self {
        Self::default()
    }

    pub fn eligibility<'a>(&self, note: &Note, corrections: &'a Corrections) -> Eligibility<'a> {
        match self.find_correction(note, corrections) {
            Ok(None) => Eligibility::InForce,
            Ok(Some(correction)) => Eligibility::ReplacedBy(correction),
            Err(exclusion) => Eligibility::NotInForce(exclusion),
        }
    }

    /// Whether the note itself goes out, and not a correction of it.
    pub fn is_in_force(&self, note: &Note, corrections: &Corrections) -> bool {
        matches!(self.eligibility(note, corrections), Eligibility::InForce)
    }

    /// The note that goes out for this one: itself or its correction.
    pub fn resolve(&self, note: Note, corrections: &Corrections) -> Result<Note, Exclusion> {
        let correction = self.find_correction(&note, corrections)?;
        Ok(correction.map_or(note, |correction| Note::clone(correction)))
    }

    /// The note's latest correction, if it has one; or why neither goes out.
    fn find_correction<'a>(
        &self,
        note: &Note,
        corrections: &'a Corrections,
    ) -> Result<Option<&'a Arc<Note>>, Exclusion> {
        let own_project;
        let location = match &self.location {
            Some(location) => location,
            None => {
                own_project = note
                    .project
                    .as_deref()
                    .map(Location::of)
                    .unwrap_or_default();
                &own_project
            }
        };
        self.check_scope(note, location)?;

        let next = |id: &str| {
            let newer = corrections.0.get(id)?.iter();
            let applicable = newer.filter(|newer| self.check_scope(newer, location).is_ok());
            applicable.max_by_key(|newer| newer.created)
        };
        let chain = std::iter::successors(next(&note.id), |last| next(&last.id));
        let correction = match chain.take(LONGEST_CHAIN).enumerate().last() {
            Some((index, _)) if index + 1 == LONGEST_CHAIN => {
                return Err(Exclusion::CorrectionCycle);
            }
            last => last.map(|(_, correction)| correction),
        };

        let latest = correction.map_or(note, |correction| correction);
        match latest.metadata.off {
            Some(Off::Muted) => Err(Exclusion::Muted),
            Some(Off::Unconfirmed) => Err(Exclusion::Unconfirmed),
            Some(Off::Deprecated) => Err(Exclusion::Deprecated),
            None if latest.metadata.has_expired() && correction.is_some() => {
                Err(Exclusion::CorrectionExpired)
            }
            None if latest.metadata.has_expired() => Err(Exclusion::Expired),
            None if self.agent_loads(latest, location) => Err(Exclusion::LoadedByAgent),
            None if self.has_left_source(latest, location) => Err(Exclusion::SourceChanged),
            None => Ok(correction),
        }
    }

    /// A note applies in its project, and a team's note only while the checkout has its file. If
    /// that file changes, the version that the user accepted stays in force. A guard outlasts its
    /// file, until the user accepts the removal.
    fn check_scope(&self, note: &Note, location: &Location) -> Result<(), Exclusion> {
        if !location.admits(note) {
            return Err(Exclusion::OtherProject);
        }
        let Some(team) = &note.metadata.team else {
            return Ok(());
        };
        let file = location.top().join(TEAM_FOLDER).join(&team.file);
        if team.was_trusted() && (note.triggers.guard || file.is_file()) {
            Ok(())
        } else {
            Err(Exclusion::TeamFileGone)
        }
    }

    /// Whether the agent reads the note's source by itself, and that still has the note's text.
    fn agent_loads(&self, note: &Note, location: &Location) -> bool {
        let (Some(loaded), Some(source)) = (&note.metadata.loaded, &note.metadata.source) else {
            return false;
        };
        let is_reader = |agent: &AgentName, within: Option<&Path>| {
            self.agent.as_ref() == Some(agent) && location.is_below(within)
        };
        let mut others = loaded.also.iter();
        let is_read = is_reader(&loaded.by, loaded.within.as_deref())
            || others.any(|other| is_reader(&other.by, other.within.as_deref()));

        let own_copy = location.own_copy_of(source);
        is_read
            && !note.metadata.is_correction()
            && self
                .read(own_copy.as_ref().unwrap_or(source))
                .is_some_and(|text| text.contains(&loaded.line))
    }

    /// Whether the note's text was changed in, or taken out of, a file that agents load, or is not
    /// in this checkout's version of its source. The note is then outdated here.
    fn has_left_source(&self, note: &Note, location: &Location) -> bool {
        let (Some(_), Some(source)) = (&self.agent, &note.metadata.source) else {
            return false;
        };
        let own_text = location.own_copy_of(source).and_then(|own| self.read(&own));
        let lacks = |text: &str, line: &str| !text.contains(line) && !text.contains(SLIMMED_MARK);

        if let Some(loaded) = &note.metadata.loaded {
            let text = own_text.or_else(|| self.read(source));
            return text.is_some_and(|text| lacks(&text, &loaded.line));
        }
        let Some(own_text) = own_text else {
            return false;
        };
        let imported_text = self.read(source).unwrap_or_default();
        let mut lines = note.content.lines().map(str::trim);
        lines.any(|line| imported_text.contains(line) && lacks(&own_text, line))
    }

    fn read(&self, path: &Path) -> Option<Arc<str>> {
        let read = || {
            // Opening a pipe would block.
            if !path.is_file() {
                return None;
            }
            files::read_text_up_to(path, MAX_FILE_BYTES)
                .ok()
                .map(Arc::from)
        };
        let mut texts = self
            .file_texts
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        texts.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

impl Eligibility<'_> {
    /// Says why the note itself does not go out, unless it does.
    pub fn obstacle(&self) -> Option<String> {
        match self {
            Self::InForce => None,
            Self::ReplacedBy(correction) => Some(format!("{} replaces it", correction.id)),
            Self::NotInForce(exclusion) => Some(exclusion.to_string()),
        }
    }
}

impl Corrections {
    pub fn among<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Self {
        let mut corrections = Self::default();
        for note in notes {
            corrections.add(note);
        }
        corrections
    }

    pub fn add(&mut self, note: &Note) {
        for old_id in &note.metadata.replaces {
            self.0
                .entry(old_id.clone())
                .or_default()
                .push(note.clone().into());
        }
    }

    pub fn remove(&mut self, note: &Note) {
        for old_id in &note.metadata.replaces {
            if let Some(newer) = self.0.get_mut(old_id) {
                newer.retain(|newer| newer.id != note.id);
            }
        }
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::OtherProject => "it belongs to another project",
            Self::TeamFileGone => "its file in .oncue is gone, or you have not trusted it",
            Self::CorrectionCycle => "it and its corrections replace each other",
            Self::Muted => "it is muted",
            Self::Unconfirmed => "it is off until you confirm it with `oncue review --confirm`",
            Self::Deprecated => "its source marks it as deprecated",
            Self::Expired => "it has expired",
            Self::CorrectionExpired => "its correction has expired",
            Self::LoadedByAgent => "the agent loads its source by itself",
            Self::SourceChanged => "its source no longer has its text",
        })
    }
}

/// The hash of a team note's file. It has all 256 bits, since whoever can change the file might
/// look for a collision.
pub fn team_hash(text: &str) -> String {
    files::sha256(text.trim().as_bytes()).expect("reading memory cannot fail")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{Home, note};

    /// Returns the id of what Claude gets in `/shop` for the first of the notes, whose id is `a`.
    fn given<const N: usize>(notes: [Value; N]) -> Result<String, Exclusion> {
        let mut notes = notes.map(|mut fields| {
            fields["when"] = "x".into();
            note(fields)
        });
        notes[0].id = "a".into();

        let audience = Audience::at(Location::of("/shop".as_ref()), Some("claude".into()));
        let given = audience.resolve(notes[0].clone(), &Corrections::among(&notes))?;
        Ok(given.id)
    }

    #[test]
    fn each_exclusion_is_named() {
        for (fields, exclusion) in [
            (json!({"project": "/blog"}), Exclusion::OtherProject),
            (json!({"off": "muted"}), Exclusion::Muted),
            (json!({"off": "unconfirmed"}), Exclusion::Unconfirmed),
            (json!({"off": "deprecated"}), Exclusion::Deprecated),
            (json!({"expires": "2020-01-01"}), Exclusion::Expired),
            (
                json!({"team": {"file": "a.md", "hash": "0"}}),
                Exclusion::TeamFileGone,
            ),
        ] {
            assert_eq!(given([fields]), Err(exclusion));
        }
    }

    #[test]
    fn the_latest_correction_goes_out_even_for_an_expired_note() {
        let notes = [
            json!({"expires": "2020-01-01"}),
            json!({"id": "b", "replaces": "a"}),
            json!({"id": "c", "replaces": "b"}),
        ];
        assert_eq!(given(notes).unwrap(), "c");
    }

    #[test]
    fn another_projects_correction_does_not_count() {
        let correction = json!({"replaces": "a", "project": "/blog"});
        assert_eq!(given([json!({}), correction]).unwrap(), "a");
    }

    #[test]
    fn an_expired_correction_does_not_bring_back_the_old_note() {
        let correction = json!({"replaces": "a", "expires": "2020-01-01"});
        assert_eq!(
            given([json!({}), correction]),
            Err(Exclusion::CorrectionExpired)
        );
    }

    #[test]
    fn a_cycle_of_corrections_ends() {
        let notes = [
            json!({"replaces": "b"}),
            json!({"id": "b", "replaces": "a"}),
        ];
        assert_eq!(given(notes), Err(Exclusion::CorrectionCycle));
    }

    #[test]
    fn a_line_is_withheld_from_each_agent_that_loads_it() {
        let home = Home::with([]);
        let source = home.here.top().join("AGENTS.md");
        std::fs::write(&source, "- Use pnpm").unwrap();

        let loaded = json!({"by": "codex", "line": "Use pnpm", "also": [{"by": "claude"}]});
        let fields = json!({"source": source, "loaded": loaded});
        assert_eq!(given([fields]), Err(Exclusion::LoadedByAgent));
    }

    #[test]
    fn an_agent_is_not_given_a_line_while_it_loads_that_line() {
        let home = Home::with([]);
        let source = home.here.top().join("CLAUDE.md");
        let fields = json!({"source": source, "loaded": {"by": "claude", "line": "Use pnpm"}});

        std::fs::write(&source, "- Use pnpm").unwrap();
        assert_eq!(given([fields.clone()]), Err(Exclusion::LoadedByAgent));
        std::fs::write(&source, "- Use bun").unwrap();
        assert_eq!(given([fields.clone()]), Err(Exclusion::SourceChanged));
        std::fs::write(&source, SLIMMED_MARK).unwrap();
        assert_eq!(given([fields]).unwrap(), "a");
    }
}
