//! Finds the past conversation and event that `log`, `why`, `wrong` and `missed` are about.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_conversation::event::{ConversationId, Event, EventKind, History, ToolStatus, Turn};
use oncue_conversation::journal::{EventLabel, EventRecord, EventReference, Journal, content_hash};
use oncue_conversation::moment::Moment;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_router::is_about_turn_end;

use crate::moment_of;

/// A note that never fired is looked for in so many of the last events.
const RECENT_EVENTS: usize = 20;
/// A transcript lags behind the hooks, so an event is looked for this far around its recorded
/// place.
const LAG_BYTES: u64 = 8 << 20;

/// A conversation's journal. Users number its events from 1, and the methods here index them from
/// 0.
pub struct PastConversation {
    /// The name of its journal, which `--session` takes too.
    pub id: String,
    /// Oldest first, and never empty.
    pub records: Vec<EventRecord>,
}

impl PastConversation {
    /// `session` is the agent's own id for it, or else the conversation's.
    pub fn of_session(paths: &Paths, session: &str) -> Result<Self> {
        let by_own_id = || {
            let journals = Journal::all(paths);
            Self::of(journals.iter().find(|journal| journal.name() == session)?)
        };
        Self::of(&Journal::of(paths, ConversationId::new(session, "")))
            .or_else(by_own_id)
            .with_context(|| format!("no event of the session {session} is recorded"))
    }

    pub fn latest_in(paths: &Paths, location: &Location) -> Result<Self> {
        Self::all_in(paths, location).next().with_context(|| {
            format!(
                "no conversation in {} is recorded yet",
                location.project.display()
            )
        })
    }

    /// Returns the conversations of the location's project, the latest first.
    pub fn all_in(paths: &Paths, location: &Location) -> impl Iterator<Item = Self> {
        let is_here = |conversation: &Self| {
            let last = conversation.records.last();
            last.is_some_and(|last| {
                let there = Location::of(&last.event.cwd);
                let mut own_paths = location.clones().iter().chain([&location.project]);
                own_paths.any(|project| there.is_in(Some(project)))
            })
        };
        let journals = Journal::all(paths).into_iter();
        journals
            .filter_map(|journal| Self::of(&journal))
            .filter(is_here)
    }

    fn of(journal: &Journal) -> Option<Self> {
        let records = journal.records();
        let id = journal.name();
        (!records.is_empty()).then_some(Self { id, records })
    }

    /// The index of the event with this number.
    pub fn numbered(&self, number: usize) -> Result<usize> {
        ensure!(
            (1..=self.records.len()).contains(&number),
            "the events are numbered 1 to {}",
            self.records.len()
        );
        Ok(number - 1)
    }

    pub fn last_given(&self, id: &str) -> Option<usize> {
        self.records.iter().rposition(|record| record.gave(id))
    }

    /// The last event at which some note was considered.
    pub fn last_routed(&self) -> usize {
        let is_routed =
            |record: &EventRecord| record.scores.is_some() || !record.outcomes.is_empty();
        self.records
            .iter()
            .rposition(is_routed)
            .unwrap_or(self.records.len() - 1)
    }

    /// Since the last prompt, the event at which the note came nearest to going out. If it was
    /// never near, that prompt. For a note about the end of a turn, it is the last such end.
    pub fn nearest_miss(&self, note: &Note) -> usize {
        let is_turn_end = |record: &EventRecord| record.event.kind == EventLabel::Stop;
        if (note.at_end || is_about_turn_end(&note.when))
            && let Some(index) = self.records.iter().rposition(is_turn_end)
        {
            return index;
        }

        let id = &note.id;
        let first_recent = self.records.len().saturating_sub(RECENT_EVENTS);
        let last_prompt = self
            .records
            .iter()
            .rposition(|record| record.event.kind == EventLabel::Prompt);
        let last_prompt = last_prompt.filter(|&index| index >= first_recent);

        let nearness = |record: &EventRecord| {
            // A note that was due and withheld came nearer than any score.
            if record.outcome_of(id).is_some() {
                return Some(f32::MAX);
            }
            record
                .score_of(id)
                .map(|score| score.probability.unwrap_or(0.0).max(score.retrieval))
        };
        let recent = self
            .records
            .iter()
            .enumerate()
            .skip(last_prompt.unwrap_or(first_recent));
        let nearest = recent
            .filter_map(|(index, record)| Some((index, nearness(record)?)))
            .max_by(|(_, a), (_, b)| a.total_cmp(b));
        nearest
            .map(|(index, _)| index)
            .or(last_prompt)
            .unwrap_or_else(|| self.last_routed())
    }
}

/// Returns the event of each record that the transcript still has. The transcript is read once.
///
/// Failures of one command are told apart only by their order.
pub fn rebuild_kinds(records: &[EventRecord]) -> Vec<Option<EventKind>> {
    let mut events = HashMap::new();
    let mut failures: HashMap<_, Vec<EventKind>> = HashMap::new();
    for turn in turns_around(records).unwrap_or_default() {
        if matches!(&turn, Turn::Tool(result) if result.status == ToolStatus::Failed) {
            let failure = kind_of(turn.clone(), true);
            failures
                .entry(content_hash(&failure))
                .or_default()
                .push(failure);
        }
        let kind = kind_of(turn, false);
        events.insert((EventLabel::of(&kind), content_hash(&kind)), kind);
    }

    let mut kinds = Vec::new();
    for EventRecord { event, .. } in records.iter().rev() {
        kinds.push(match event.kind {
            EventLabel::Failure => failures.get_mut(&event.hash).and_then(Vec::pop),
            label => events.get(&(label, event.hash)).cloned(),
        });
    }
    kinds.reverse();
    kinds
}

fn turns_around(records: &[EventRecord]) -> Option<Vec<Turn>> {
    let events = records.iter().map(|record| &record.event);
    let last = events.clone().rfind(|event| event.transcript.is_some())?;
    let start = events.map(|event| event.length).min()?;

    let lengths = start.saturating_sub(LAG_BYTES)..last.length + LAG_BYTES;
    Some(Agent::with_id(&last.agent)?.turns(last.transcript.as_deref()?, lengths))
}

/// A tool's turn stands for its call, and for its failure too.
fn kind_of(turn: Turn, is_failure: bool) -> EventKind {
    match turn {
        Turn::User(words) => EventKind::Prompt(words),
        Turn::Tool(result) if is_failure => EventKind::Failure(result),
        Turn::Tool(result) => EventKind::Call(result.action),
        Turn::Agent(words) => EventKind::TurnEnd(words),
    }
}

/// The moment as the hook saw it, if the agent's transcript still has the event.
pub fn rebuild_moment(paths: &Paths, reference: &EventReference) -> Option<Moment> {
    let agent = Agent::with_id(&reference.agent)?;
    let path = reference.transcript.as_deref()?;
    let hash = reference.hash?;
    let same_events_up_to = |end: u64| -> Vec<Event> {
        let turns = agent.turns(path, reference.length.saturating_sub(LAG_BYTES)..end);
        let events = turns.into_iter().map(|turn| event_of(turn, reference));
        events
            .filter(|event| content_hash(&event.kind) == Some(hash))
            .collect()
    };

    // A command may have failed many times, with other outputs. This failure is the first that had
    // no output in the transcript yet.
    let has_output = |event: &&Event| {
        let mut results = event.kind.results().iter();
        results.any(|result| !result.output.is_empty())
    };
    let earlier_failures = same_events_up_to(reference.length)
        .iter()
        .filter(has_output)
        .count();
    let mut event = same_events_up_to(reference.length + LAG_BYTES)
        .into_iter()
        .take(earlier_failures + 1)
        .next_back()?;

    event.history = History::Transcript {
        path: path.to_owned(),
        length: reference.length,
    };
    moment_of(paths, Some(agent), &event)
}

/// Returns the event of the reference's kind that this turn would have made.
fn event_of(turn: Turn, reference: &EventReference) -> Event {
    let actions = match &turn {
        Turn::Tool(result) if reference.kind != EventLabel::Failure => result.actions(),
        _ => Vec::new(),
    };
    let kind = kind_of(turn, reference.kind == EventLabel::Failure);
    Event {
        actions,
        ..Event::new(kind, reference.cwd.clone())
    }
}
