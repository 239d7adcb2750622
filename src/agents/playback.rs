//! A past conversation, as the events that its hooks would have had.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use oncue_conversation::event::{Event, EventKind, History, ToolStatus, Turn};
use oncue_notes::project::Location;

use crate::Agent;
use crate::transcript::{PlaybackMethod, Transcript};

pub struct Playback {
    pub agent: Agent,
    /// Each event, with the number of prompts and tool calls before it.
    pub events: Vec<(usize, Event)>,
    /// How many prompts and tool calls there are.
    pub numbered_events: usize,
    /// The results that the models are not asked about, which only a pattern for outputs needs.
    pub unrouted_results: Vec<UnroutedResult>,
}

pub struct UnroutedResult {
    events_before: usize,
    number: usize,
    event: Event,
}

impl Playback {
    /// Reads the transcript of whichever agent wrote it. A database gives its latest conversation.
    pub fn read(transcript: &Path) -> Result<Self> {
        // A fork of an agent writes the same format, and only the path can tell the two apart.
        let mut agents = Agent::ALL;
        let database = transcript.parent().and_then(Path::file_stem);
        agents.sort_by_key(|agent| database != Some(agent.name().as_ref()));

        for agent in agents {
            let turns = agent.turns(transcript, 0..u64::MAX);
            if !turns.is_empty() {
                return Self::of_agent(agent, transcript, turns);
            }
        }

        let name = transcript.display();
        let metadata = transcript
            .metadata()
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(metadata.is_file(), "{name} is not a plain file");

        let database = transcript.canonicalize().ok();
        let is_inside = |listed: &Transcript| {
            let holder = listed.path.parent();
            holder.and_then(|path| path.canonicalize().ok()) == database
        };
        match Transcript::all().into_iter().find(is_inside) {
            Some(latest) => Self::of(&latest),
            None => bail!("{name} has no conversation of an agent that oncue knows"),
        }
    }

    /// Reads a conversation that its agent has listed. It may have no event.
    pub fn of(transcript: &Transcript) -> Result<Self> {
        Self::of_agent(transcript.agent, &transcript.path, transcript.turns())
    }

    /// Puts the results of all calls among the events, which otherwise have only failures.
    pub fn with_all_results(mut self) -> Self {
        let mut routed = std::mem::take(&mut self.events).into_iter();
        let mut taken = 0;
        for result in std::mem::take(&mut self.unrouted_results) {
            self.events
                .extend(routed.by_ref().take(result.events_before - taken));
            taken = result.events_before;
            self.events.push((result.number, result.event));
        }
        self.events.extend(routed);
        self
    }

    /// Makes it a conversation of the project `here`, unless it began in that one or that is none.
    pub fn move_to(&mut self, here: &Location) {
        let Some((_, first)) = self.events.first() else {
            return;
        };
        let origin = first.location();
        if origin.project == here.project || here.project_for_notes().is_err() {
            return;
        }

        for (_, event) in &mut self.events {
            let mut location = here.clone();
            location.add_former_roots(&origin);
            location.add_former_roots(&event.location());
            event.played_at = Some(location);
        }
    }

    fn of_agent(agent: Agent, transcript: &Path, turns: Vec<Turn>) -> Result<Self> {
        let cwd = agent
            .first_cwd(transcript)
            .map_or_else(std::env::current_dir, Ok)?;
        let mut playback = Self {
            agent,
            events: Vec::new(),
            numbered_events: 0,
            unrouted_results: Vec::new(),
        };

        match agent.0.transcript.playback {
            PlaybackMethod::FromTurns => playback.add_turns(turns.into(), &cwd),
            PlaybackMethod::Own(add_events) => add_events(transcript, &cwd, &mut playback)?,
        }
        Ok(playback)
    }

    /// Adds a prompt or a tool call.
    pub(crate) fn add_numbered(&mut self, event: Event) {
        self.add(event);
        self.numbered_events += 1;
    }

    /// Adds an event that shares the number of the next prompt or tool call.
    pub(crate) fn add(&mut self, mut event: Event) {
        event.is_past = true;
        self.events.push((self.numbered_events, event));
    }

    pub(crate) fn add_unrouted_result(&mut self, event: Event) {
        self.unrouted_results.push(UnroutedResult {
            events_before: self.events.len(),
            number: self.numbered_events,
            event,
        });
    }

    fn add_turns(&mut self, turns: Arc<[Turn]>, cwd: &Path) {
        for (before, turn) in turns.iter().enumerate() {
            let event_of = |kind| Event {
                history: History::Turns {
                    all: turns.clone(),
                    before,
                },
                ..Event::new(kind, cwd.to_owned())
            };
            match turn {
                Turn::User(words) => self.add_numbered(event_of(EventKind::Prompt(words.clone()))),
                Turn::Tool(result) => {
                    self.add_numbered(Event {
                        actions: result.actions(),
                        ..event_of(EventKind::Call(result.action.clone()))
                    });
                    if result.status == ToolStatus::Failed {
                        self.add(event_of(EventKind::Failure(result.clone())));
                    } else {
                        self.add_unrouted_result(event_of(EventKind::Success(result.clone())));
                    }
                }
                Turn::Agent(words) => {
                    if matches!(turns.get(before + 1), None | Some(Turn::User(_))) {
                        self.add(event_of(EventKind::TurnEnd(words.clone())));
                    }
                }
            }
        }
    }

    /// Returns each event as its number and the first word of its kind, such as "0 Prompt".
    #[cfg(test)]
    pub(crate) fn outline(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (number, event) in &self.events {
            let kind = format!("{:?}", event.kind);
            let word = kind.split(['(', ' ']).next().unwrap();
            lines.push(format!("{number} {word}"));
        }
        lines
    }
}
