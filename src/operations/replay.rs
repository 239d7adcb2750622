//! Plays past conversations against today's notes, to see where those would have fired.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_agents::{Playback, Transcript};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::outcome::{Outcome, Route};
use oncue_inference::models::Models;
use oncue_notes::project::Location;
use oncue_pipeline::moment_of;
use oncue_pipeline::simulation::Simulation;
use oncue_router::Router;
use serde::Serialize;

/// A hint that would have been given. Always-on notes are not counted.
#[derive(Serialize)]
pub struct Hit {
    /// Prompts and tool calls are counted from 1. Any other event has the number of the last one.
    pub event: usize,
    pub moment: String,
    pub id: String,
    pub content: String,
    pub probability: Option<f32>,
    pub transcript: PathBuf,
}

/// One note's hits, summed up.
#[derive(Debug, PartialEq, Serialize)]
pub struct Total<'a> {
    pub id: &'a str,
    pub content: &'a str,
    pub hints: usize,
    pub conversations: usize,
}

/// A past conversation that is ready to be played.
pub struct Recording {
    pub playback: Playback,
    path: PathBuf,
}

/// As much of a replay as there was time for.
#[derive(Default)]
pub struct Glimpse {
    pub hits: Vec<Hit>,
    /// So many prompts and tool calls were played.
    pub played: usize,
    /// The conversation has so many. This is None if there was no time to read it.
    pub events: Option<usize>,
}

impl Recording {
    /// Reads the conversation as one of the project `here`.
    pub fn read(transcript: &Transcript, here: &Location) -> Result<Self> {
        let mut playback = Playback::of(transcript)?.with_all_results();
        playback.move_to(here);
        Ok(Self {
            playback,
            path: transcript.path.clone(),
        })
    }

    /// Plays the event with this index. `paths` are those of the simulation.
    pub fn play(
        &self,
        index: usize,
        simulation: &mut Simulation,
        paths: &Paths,
    ) -> Result<Vec<Hit>> {
        let agent = self.playback.agent;
        let (_, event) = &self.playback.events[index];
        let decision = simulation.play(agent, event)?.decision;

        let mut hits = Vec::new();
        for hint in decision.given() {
            if hint.outcome == Outcome::Given(Route::AlwaysOn) {
                continue;
            }
            hits.push(Hit {
                event: self.number_of(index),
                moment: self.headline(event, paths),
                id: hint.note.id.clone(),
                content: hint.note.content.clone(),
                probability: hint.probability,
                transcript: self.path.clone(),
            });
        }
        Ok(hits)
    }

    /// A result that is not routed has no moment, so its call stands for it.
    fn headline(&self, event: &Event, paths: &Paths) -> String {
        if let EventKind::Success(result) = &event.kind {
            let call = result.action.summary(&event.cwd).unwrap_or_default();
            return format!("the output of {call}");
        }
        let moment = moment_of(paths, Some(self.playback.agent), event).unwrap_or_default();
        moment.headline().to_owned()
    }

    fn number_of(&self, index: usize) -> usize {
        let (earlier_events, event) = &self.playback.events[index];
        let is_numbered = matches!(event.kind, EventKind::Prompt(_) | EventKind::Call(_));
        earlier_events + usize::from(is_numbered)
    }
}

/// The models run in this process, so that no hook waits behind them in the daemon.
pub fn open_router(paths: &Paths, settings: &Settings) -> Result<Router> {
    let models = Models::at(paths.models.clone());
    Router::open(&models, settings, Some(&paths.vectors()))
}

/// Sums up the hits by note, the most frequent first. One conversation's hits must be together.
pub fn totals(hits: &[Hit]) -> Vec<Total<'_>> {
    let mut by_note: BTreeMap<&str, Vec<&Hit>> = BTreeMap::new();
    for hit in hits {
        by_note.entry(&hit.id).or_default().push(hit);
    }

    let mut totals = Vec::new();
    for (id, hits) in by_note {
        totals.push(Total {
            id,
            content: &hits[0].content,
            hints: hits.len(),
            conversations: hits.chunk_by(|a, b| a.transcript == b.transcript).count(),
        });
    }
    totals.sort_by_key(|total| Reverse(total.hints));
    totals
}

impl Glimpse {
    /// Plays the conversation from its start, without the large judge, for no longer than `time`.
    ///
    /// Reading a transcript or embedding the notes can take longer by itself. So the work is done
    /// on a thread, which is left behind and ends with its present step.
    pub fn of(
        environment: &Environment,
        transcript: Transcript,
        here: &Location,
        time: Duration,
    ) -> Result<Self> {
        let until = Instant::now() + time;
        let paths = environment.paths.clone();
        let here = here.clone();
        let settings = Settings {
            large_judge: false,
            ..environment.settings()?
        };

        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            if let Err(error) = send_steps(&paths, &settings, &transcript, &here, &sender) {
                sender.send(Err(error)).ok();
            }
        });

        let mut glimpse = Self::default();
        while let Some(left) = until.checked_duration_since(Instant::now())
            && let Ok(step) = receiver.recv_timeout(left)
        {
            let mut step: Self = step?;
            glimpse.hits.append(&mut step.hits);
            glimpse.played = step.played;
            glimpse.events = step.events;
        }
        Ok(glimpse)
    }
}

/// Sends what each event adds to the glimpse, for as long as anyone listens.
fn send_steps(
    paths: &Paths,
    settings: &Settings,
    transcript: &Transcript,
    here: &Location,
    sender: &Sender<Result<Glimpse>>,
) -> Result<()> {
    let recording = Recording::read(transcript, here)?;
    let mut router = open_router(paths, settings)?;
    let mut simulation = Simulation::new(paths, settings, &mut router)?;

    for index in 0..recording.playback.events.len() {
        let step = Glimpse {
            hits: recording.play(index, &mut simulation, paths)?,
            played: recording.number_of(index),
            events: Some(recording.playback.numbered_events),
        };
        if sender.send(Ok(step)).is_err() {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hit(id: &str, transcript: &str) -> Hit {
        Hit {
            event: 1,
            moment: String::new(),
            id: id.to_owned(),
            content: String::new(),
            probability: None,
            transcript: transcript.into(),
        }
    }

    #[test]
    fn hints_and_conversations_are_counted_apart() {
        let hits = [
            hit("b", "one"),
            hit("a", "one"),
            hit("b", "one"),
            hit("b", "two"),
        ];
        let total = |id, hints, conversations| Total {
            id,
            content: "",
            hints,
            conversations,
        };
        assert_eq!(totals(&hits), [total("b", 3, 2), total("a", 1, 1)]);
    }
}
