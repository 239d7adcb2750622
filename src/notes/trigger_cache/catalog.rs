//! The catalog: a summary of each note's file, so that a refresh reads only the files that changed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use oncue_base::files::FileStamp;
use oncue_base::parallel;
use oncue_base::paths::Paths;
use serde::{Deserialize, Serialize};

use super::{ProjectTopics, Repeating, Rule, checked, needs_rule};
use crate::eligibility::{Audience, Corrections};
use crate::note::{Metadata, Note, Off, Team, Triggers};
use crate::project::Location;
use crate::store::{self, StampedFile};
use crate::topics;

pub struct Catalog {
    /// The summaries, by file name.
    pub summaries: HashMap<String, Summary>,
    /// This is false if time ran out before every changed file was read.
    pub is_complete: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    stamp: FileStamp,
    triggers: Triggers,
    at_end: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    repeating: Option<Repeating>,
    /// A broken file counts as having a condition, since it may be fixed in place.
    pub has_condition: bool,
    topic_words: Vec<String>,
    standing: Standing,
}

/// The fields that decide whether a note is in force.
#[derive(Default, Serialize, Deserialize)]
struct Standing {
    project: Option<PathBuf>,
    created: Option<Timestamp>,
    replaces: Vec<String>,
    expires: Option<Timestamp>,
    off: Option<Off>,
    team: Option<Team>,
}

impl Catalog {
    /// Brings the stored catalog up to date with the files, reading as many as it can `until` then.
    pub fn update(paths: &Paths, files: Vec<StampedFile>, until: Option<Instant>) -> Self {
        let mut old: HashMap<String, Summary> = checked::read(&paths.catalog()).unwrap_or_default();
        let mut catalog = Self {
            summaries: HashMap::with_capacity(files.len()),
            is_complete: true,
        };

        let mut changed = Vec::new();
        for file in files {
            let Some(stamp) = file.stamp else {
                continue;
            };
            if let Some(summary) = old.remove(&file.name).filter(|old| old.stamp == stamp) {
                catalog.summaries.insert(file.name, summary);
            } else {
                changed.push((file.name, stamp));
            }
        }

        let folder = paths.notes();
        let summaries = parallel::map(&changed, |(name, stamp)| {
            let has_time = until.is_none_or(|until| Instant::now() <= until);
            has_time.then(|| Summary::read(&folder.join(name), *stamp))
        });
        let has_read_a_file = summaries.iter().any(Option::is_some);
        for ((name, _), summary) in changed.into_iter().zip(summaries) {
            if let Some(summary) = summary {
                catalog.summaries.insert(name, summary);
            } else {
                catalog.is_complete = false;
            }
        }

        if has_read_a_file || !old.is_empty() {
            checked::write(&paths.catalog(), &catalog.summaries);
        }
        catalog
    }

    /// The topics of the notes that are in force, for each project and for the global notes.
    pub fn topics(&self) -> Vec<ProjectTopics> {
        let mut corrections = Corrections::default();
        let mut by_project: HashMap<_, Vec<_>> = HashMap::new();
        for (file, summary) in &self.summaries {
            if !summary.standing.replaces.is_empty() {
                corrections.add(&summary.standing.as_note(file));
            }
            by_project
                .entry(&summary.standing.project)
                .or_default()
                .push((file, summary));
        }

        let mut all_topics = Vec::new();
        for (project, summaries) in by_project {
            let location = project.as_deref().map(Location::of).unwrap_or_default();
            let audience = Audience::at(location, None);
            let mut words = Vec::new();
            for (file, summary) in summaries {
                if audience.is_in_force(&summary.standing.as_note(file), &corrections) {
                    words.push(summary.topic_words.as_slice());
                }
            }
            all_topics.push(ProjectTopics {
                project: project.clone(),
                topics: topics::index(&words, topics::FEW),
            });
        }
        all_topics
    }

    /// The next time after `now` at which a note expires.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let expiries = self
            .summaries
            .values()
            .filter_map(|summary| summary.standing.expires);
        expiries.filter(|end| *end > now).min()
    }
}

impl Summary {
    pub fn read(path: &Path, stamp: FileStamp) -> Self {
        let Ok(note) = store::read(path) else {
            return Self {
                stamp,
                has_condition: true,
                ..Self::default()
            };
        };
        Self {
            stamp,
            has_condition: !note.when.is_empty(),
            topic_words: topics::words(&note),
            repeating: note.repeat.then(|| Repeating {
                key: note.key(),
                has_condition: !note.when.is_empty(),
            }),
            triggers: note.triggers,
            at_end: note.at_end,
            standing: Standing {
                project: note.project,
                created: note.created,
                replaces: note.metadata.replaces,
                expires: note.metadata.expires,
                off: note.metadata.off,
                team: note.metadata.team,
            },
        }
    }

    pub fn rule(&self, file: &str) -> Option<Rule> {
        let team_file = self.standing.team.as_ref().map(|team| team.file.clone());
        let is_ruled = self.repeating.is_some()
            || team_file.is_some()
            || needs_rule(&self.triggers, self.at_end, &self.standing.replaces);
        is_ruled.then(|| Rule {
            file: file.to_owned(),
            stamp: self.stamp,
            project: self.standing.project.clone(),
            triggers: self.triggers.clone(),
            is_judged_guard: self.triggers.guard && self.has_condition,
            at_end: self.at_end,
            repeating: self.repeating,
            replaces: self.standing.replaces.clone(),
            team_file,
        })
    }
}

impl Standing {
    /// Makes a note with no text, for the rule of eligibility to judge.
    fn as_note(&self, file: &str) -> Note {
        Note {
            id: store::id_of(file.as_ref()).unwrap_or_default().to_owned(),
            project: self.project.clone(),
            created: self.created,
            metadata: Metadata {
                replaces: self.replaces.clone(),
                expires: self.expires,
                off: self.off,
                team: self.team.clone(),
                ..Metadata::default()
            },
            ..Note::default()
        }
    }
}
