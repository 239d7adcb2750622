//! The store at a glance, for `oncue list`: each note's scope, kind and state, and filters on them.

use std::fmt;
use std::path::PathBuf;

use clap::ValueEnum;
use oncue_notes::eligibility::{Audience, Corrections, Eligibility, Exclusion};
use oncue_notes::note::{Note, Off};
use oncue_notes::project::Location;

const HEADING_SEPARATOR: &str = " > ";

/// Which notes to list. A note must pass each part that is given.
#[derive(Default)]
pub struct Filter {
    /// Any one of these will do.
    pub scopes: Vec<Scope>,
    pub source: Option<Source>,
    /// Any one of these will do.
    pub states: Vec<State>,
}

pub enum Scope {
    Global,
    /// The note is confined to a project, and applies at this location.
    Project(Location),
}

#[derive(Clone)]
pub enum Source {
    /// The user or an agent wrote the note.
    Written,
    Imported,
    Team,
    /// The note was imported from this file, or from one in this folder.
    Path(PathBuf),
}

/// How a note stands in its own project.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum State {
    /// It can fire
    Active,
    Muted,
    Expired,
    /// A correction goes out in its place
    Replaced,
    /// It is an imported rule that waits for `oncue review`
    Unconfirmed,
    /// Its source says that it is wrong
    Deprecated,
    /// It is a team's note that waits for `oncue trust`, or whose file is gone
    Untrusted,
}

/// Tells the state of any of a store's notes.
pub struct States {
    audience: Audience,
    corrections: Corrections,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty() && self.source.is_none() && self.states.is_empty()
    }

    pub fn admits(&self, note: &Note, state: State) -> bool {
        (self.scopes.is_empty() || self.scopes.iter().any(|scope| scope.has(note)))
            && self.source.as_ref().is_none_or(|source| source.gave(note))
            && (self.states.is_empty() || self.states.contains(&state))
    }
}

impl Scope {
    fn has(&self, note: &Note) -> bool {
        match self {
            Self::Global => note.project.is_none(),
            Self::Project(location) => note.project.is_some() && location.admits(note),
        }
    }
}

impl Source {
    fn gave(&self, note: &Note) -> bool {
        let file = note.metadata.source.as_ref();
        let is_teams = note.metadata.team.is_some();
        match self {
            Self::Written => file.is_none() && !is_teams,
            Self::Imported => file.is_some(),
            Self::Team => is_teams,
            Self::Path(path) => file.is_some_and(|file| file.starts_with(path)),
        }
    }
}

impl States {
    pub fn among(notes: &[Note]) -> Self {
        Self {
            audience: Audience::anywhere(),
            corrections: Corrections::among(notes),
        }
    }

    pub fn of(&self, note: &Note) -> State {
        let exclusion = match self.audience.eligibility(note, &self.corrections) {
            Eligibility::InForce => return State::Active,
            Eligibility::ReplacedBy(_) => return State::Replaced,
            Eligibility::NotInForce(exclusion) => exclusion,
        };
        match exclusion {
            // A muted team note need not be trusted.
            _ if note.metadata.off == Some(Off::Muted) => State::Muted,
            Exclusion::Muted => State::Muted,
            Exclusion::Expired => State::Expired,
            Exclusion::Unconfirmed => State::Unconfirmed,
            Exclusion::Deprecated => State::Deprecated,
            Exclusion::TeamFileGone => State::Untrusted,
            Exclusion::CorrectionCycle | Exclusion::CorrectionExpired => State::Replaced,
            // These depend on who asks, and where.
            Exclusion::OtherProject | Exclusion::LoadedByAgent | Exclusion::SourceChanged => {
                State::Active
            }
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Returns "global", or the name of the note's project.
pub fn scope_of(note: &Note) -> String {
    let name = match &note.project {
        Some(project) => Location::of(project).name(),
        None => "global".to_owned(),
    };
    if note.metadata.team.is_some() {
        format!("team:{name}")
    } else {
        name
    }
}

/// Returns the note's text. An imported one loses its file's title, which all of them share.
pub fn gist_of(note: &Note) -> &str {
    let first_line = note.content.lines().next().unwrap_or_default();
    let is_imported = note.metadata.source.is_some();
    match first_line.find(HEADING_SEPARATOR).filter(|_| is_imported) {
        Some(at) => &note.content[at + HEADING_SEPARATOR.len()..],
        None => &note.content,
    }
}

/// Returns a word for the way in which the note fires.
pub fn kind_of(note: &Note) -> &'static str {
    let triggers = &note.triggers;
    if triggers.guard {
        "guard"
    } else if triggers.always {
        "always"
    } else if note.at_end {
        "at-end"
    } else if note.when.is_empty() {
        "trigger"
    } else if triggers.either {
        "either"
    } else if triggers.is_exact() {
        "both"
    } else {
        "condition"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn note(fields: Value) -> Note {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_source_is_a_whole_file_or_folder_and_not_the_start_of_a_name() {
        let imported = note(json!({ "source": "/shop/docs/MEMORY.md" }));
        let is_from = |path: &str| Source::Path(path.into()).gave(&imported);
        let paths = ["/shop/docs/MEMORY.md", "/shop", "/shop/doc"];
        assert_eq!(paths.map(is_from), [true, true, false]);
    }

    #[test]
    fn each_note_has_one_state() {
        let notes = [
            note(json!({ "id": "old" })),
            note(json!({ "id": "new", "replaces": ["old"] })),
            note(json!({ "id": "quiet", "off": "muted" })),
            note(json!({ "id": "past", "expires": "2020-01-01" })),
        ];
        let states = States::among(&notes);
        assert_eq!(
            notes.each_ref().map(|note| states.of(note)),
            [State::Replaced, State::Active, State::Muted, State::Expired]
        );
    }
}
