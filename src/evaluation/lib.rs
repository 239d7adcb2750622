//! Scores routing on labelled suites, through the same `Router` as the daemon.

pub mod bench;
pub mod records;
mod score;

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub use score::{Figures, Tally};

use oncue_base::files;
use oncue_base::settings::Settings;
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::Moment;
use oncue_notes::note::Note;
use oncue_notes::store::import::parse_jsonl;
use oncue_router::{Candidate, FEATURE_NAMES, Fate, Router, Scope};
use records::Episode;

const EPISODE_FILES: [&str; 2] = ["moments.jsonl", "conversations.jsonl"];

/// A folder with `notes.jsonl`, and moments or conversations that are labelled with their ids.
pub struct Suite {
    name: String,
    notes: Vec<Note>,
    pub episodes: Vec<Episode>,
    /// From `taught.jsonl`: what the router is told beforehand, as by `wrong` and `missed`.
    examples: Vec<Example>,
}

/// When a note counts as delivered in a conversation.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    OnceHinted,
    /// For calibration, whose data must not depend on the threshold that it is to choose.
    OnceOverdue,
}

impl Suite {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("notes.jsonl");
        let listing = parse_jsonl(&files::read_text(&path)?, &path.display().to_string());
        if let Some(fault) = listing.errors.into_iter().next() {
            return Err(fault);
        }
        let (name, mut episodes) = (
            folder
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            Vec::new(),
        );
        for path in EPISODE_FILES
            .iter()
            .map(|file| folder.join(file))
            .filter(|path| path.exists())
        {
            for mut episode in records::read(&path)? {
                for id in episode
                    .events
                    .iter()
                    .flat_map(|event| event.labels.holds.iter().chain(&event.labels.may))
                {
                    let is_known = listing.notes.iter().any(|note| note.id == *id);
                    ensure!(
                        is_known,
                        "{}, {}: no note has the id {id}",
                        path.display(),
                        episode.name
                    );
                }
                episode.name = format!("{name}/{}", episode.name);
                episodes.push(episode);
            }
        }
        ensure!(
            !episodes.is_empty(),
            "{} has nothing to score in {}",
            folder.display(),
            EPISODE_FILES.join(" or ")
        );
        let taught = Some(folder.join("taught.jsonl"))
            .filter(|path| path.exists())
            .map(|path| records::read(&path))
            .transpose()?;
        let mut examples = Vec::new();
        for event in taught
            .into_iter()
            .flatten()
            .flat_map(|episode| episode.events)
        {
            let example = |id: &String| {
                Some(Example::new(
                    id,
                    event.labels.holds.contains(id),
                    event.moment.clone()?,
                ))
            };
            examples.extend(
                event
                    .labels
                    .judged
                    .as_ref()
                    .unwrap_or(&event.labels.holds)
                    .iter()
                    .filter_map(example),
            );
        }
        Ok(Self {
            name,
            notes: listing.notes,
            episodes,
            examples,
        })
    }

    /// Routes every event, and passes each episode to `take` with its events' candidates.
    pub fn play(
        &self,
        router: &mut Router,
        config: &Settings,
        delivery: Delivery,
        mut take: impl FnMut(&Episode, &[Vec<Candidate>]) -> Result<()>,
    ) -> Result<()> {
        self.notes.iter().for_each(|note| {
            router.index.put(Note {
                project: None,
                ..note.clone()
            })
        });
        router.catch_up(usize::MAX)?;
        router.teach(&self.examples)?;
        for episode in &self.episodes {
            let (mut scope, mut routed) = (Scope::default(), Vec::new());
            for (at, event) in episode.events.iter().enumerate() {
                let route = |moment| router.route(moment, &scope, config);
                let candidates = event
                    .moment
                    .as_ref()
                    .map(route)
                    .transpose()?
                    .unwrap_or_default();
                if delivery == Delivery::OnceHinted {
                    scope.delivered.extend(
                        candidates
                            .iter()
                            .filter(|candidate| candidate.fate == Fate::Hinted)
                            .map(|hint| hint.note.key()),
                    );
                } else if let Some(overdue) = at
                    .checked_sub(score::LATE)
                    .map(|earlier| &episode.events[earlier].labels.holds)
                {
                    scope.delivered.extend(
                        self.notes
                            .iter()
                            .filter(|note| overdue.contains(&note.id))
                            .map(Note::key),
                    );
                }
                routed.push(candidates);
            }
            take(episode, &routed)?;
        }
        self.notes
            .iter()
            .for_each(|note| router.index.remove(&note.id));
        Ok(())
    }

    /// Everything that calibration needs to know of an episode.
    pub fn describe(&self, episode: &Episode, routed: &[Vec<Candidate>]) -> Value {
        let candidate = |candidate: &Candidate| json!({ "id": candidate.note.id, "features": candidate.features.values, "logits": candidate.logits, "signs": candidate.signs });
        let events = episode.events.iter().zip(routed).map(|(event, candidates)| {
            let open: Vec<Value> =
                candidates.iter().filter(|open| open.fate != Fate::Delivered).map(candidate).collect();
            let (labels, parts) = (&event.labels, event.moment.as_ref().map(Moment::parts).unwrap_or_default());
            json!({ "holds": labels.holds, "may": labels.may, "judged": labels.judged, "kind": labels.kind, "parts": parts, "candidates": open })
        });
        json!({
            "suite": self.name,
            "is_conversation": episode.is_conversation,
            "feature_names": FEATURE_NAMES,
            "events": events.collect::<Vec<_>>(),
        })
    }
}
