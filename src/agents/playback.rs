//! A past conversation, as the events that its hooks would have had.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use oncue_conversation::event::{Event, EventKind, History, Turn};

use crate::{Agent, claude, folder_in};

pub struct Playback {
    pub agent: Agent,
    /// Each event, with the number of prompts and tool calls before it.
    pub events: Vec<(usize, Event)>,
    /// How many prompts and tool calls there are.
    pub numbered_events: usize,
}

impl Playback {
    /// Reads the transcript of whichever agent wrote it.
    pub fn read(transcript: &Path) -> Result<Self> {
        let name = transcript.display();
        let metadata = transcript
            .metadata()
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(metadata.is_file(), "{name} is not a plain file");

        let mut readings = Agent::ALL
            .into_iter()
            .map(|agent| (agent, agent.turns(transcript, 0..u64::MAX)));
        let (agent, turns) = readings
            .find(|(_, turns)| !turns.is_empty())
            .with_context(|| format!("{name} has no conversation of an agent that oncue knows"))?;
        let cwd = folder_in(transcript).map_or_else(std::env::current_dir, Ok)?;

        let mut playback = Self {
            agent,
            events: Vec::new(),
            numbered_events: 0,
        };
        match agent {
            Agent::Claude => claude::play_back(transcript, &cwd, &mut playback)?,
            _ => playback.add_turns(turns.into(), &cwd),
        }
        Ok(playback)
    }

    /// Adds a prompt or a tool call.
    pub(crate) fn add_numbered(&mut self, event: Event) {
        self.add(event);
        self.numbered_events += 1;
    }

    pub(crate) fn add(&mut self, event: Event) {
        self.events.push((self.numbered_events, event));
    }

    /// Adds an event for each prompt and tool call among the turns.
    fn add_turns(&mut self, turns: Arc<[Turn]>, cwd: &Path) {
        for (before, turn) in turns.iter().enumerate() {
            let kind = match turn {
                Turn::User(words) => EventKind::Prompt(words.clone()),
                Turn::Tool(result) => EventKind::Call(result.action.clone()),
                Turn::Agent(_) => continue,
            };
            let history = History::Turns {
                all: turns.clone(),
                before,
            };
            self.add_numbered(Event {
                history,
                ..Event::new(kind, PathBuf::from(cwd))
            });
        }
    }
}
