//! Keeps the ledger true to a conversation that was forked or rewound.
//!
//! A note counts as gone only if the transcript has it in a part that was removed. So a transcript
//! that lags, or is too long to be read whole, never makes a note come twice.

use std::collections::HashSet;
use std::path::Path;

use oncue_agents::{Agent, Rewind};
use oncue_conversation::event::{Event, EventKind, History, Turn};
use oncue_conversation::ledger::{Change, Mark};
use oncue_notes::note::TextKey;
use oncue_notes::project::Location;
use oncue_notes::store::Store;

use crate::draft::{Draft, DueNote};
use crate::exact::Matches;
use crate::{Context, opening, seen};

/// At a tool call, only this many of the transcript's last lines are searched for a rewind. That
/// is enough at a turn's first call, and the next prompt searches further.
const LINES_SEARCHED_AT_CALL: usize = 64;

/// An agent's transcript, as it was at an event.
struct Record<'a> {
    agent: Agent,
    path: &'a Path,
    length: u64,
}

/// Adds the notes that a fork inherited, and takes out what a rewind removed.
///
/// A rewind may show only after the prompt that follows it. Returns the notes which that prompt
/// would have been given, had the rewind been known.
pub fn update_state(
    context: &Context,
    event: &Event,
    location: &Location,
    draft: &mut Draft,
) -> Vec<DueNote> {
    let (Some(agent), History::Transcript { path, length }) = (context.agent, &event.history)
    else {
        return Vec::new();
    };
    let record = Record {
        agent,
        path,
        length: *length,
    };

    if event.kind == EventKind::Started {
        start_session(context, &record, draft);
    }

    match event.kind {
        EventKind::Started | EventKind::Prompt(_) => {
            undo_rewinds(context, &record, usize::MAX, draft);
            Vec::new()
        }
        EventKind::Call(_) => {
            let removed = undo_rewinds(context, &record, LINES_SEARCHED_AT_CALL, draft);
            if removed.is_empty() {
                return Vec::new();
            }
            let mut hints = hints_for_last_prompt(context, event, location, &record, draft);
            hints.retain(|due| removed.contains(&due.note.key()));
            hints
        }
        _ => Vec::new(),
    }
}

/// A fork starts with no ledger, and with its parent's turns. A resumed session may have lost some
/// of its hints.
fn start_session(context: &Context, record: &Record, draft: &mut Draft) {
    if draft.state_before_reply().keys().is_empty() {
        for key in seen::notes_in_replies(context.paths, &record.replies()) {
            draft.change(Change::Add(Mark::Said(key)));
        }
        return;
    }

    let lost = record
        .agent
        .replies_lost_on_resume(record.path, record.length);
    if !lost.is_empty() {
        let notes = seen::notes_in_replies(context.paths, &lost);
        remove_notes(
            context,
            notes.into_iter().collect(),
            &record.replies(),
            draft,
        );
    }
}

/// Each rewind is undone once, since its notes may have come again. Returns the notes that went.
fn undo_rewinds(
    context: &Context,
    record: &Record,
    most_lines: usize,
    draft: &mut Draft,
) -> HashSet<TextKey> {
    let mut rewinds = record.agent.rewinds(record.path, record.length, most_lines);
    rewinds.retain(|rewind| !draft.state_before_reply().has(&Mark::Rewind(rewind.id)));
    if rewinds.is_empty() {
        return HashSet::new();
    }

    let mut removed = HashSet::new();
    let mut is_opening_removed = false;
    for rewind in &rewinds {
        let replies = record.agent.removed_replies(rewind);
        is_opening_removed |= opening::is_among(&replies);
        removed.extend(seen::notes_in_replies(context.paths, &replies));
        removed.extend(notes_in_calls(context, record.agent, rewind));
        draft.change(Change::Add(Mark::Rewind(rewind.id)));
    }

    let kept = record.replies();
    if is_opening_removed && !opening::is_among(&kept) {
        draft.change(Change::Remove(Mark::OpeningGiven));
    }
    remove_notes(context, removed, &kept, draft)
}

/// Takes the notes out of the ledger, but for those that a kept reply has too. Returns the others.
fn remove_notes(
    context: &Context,
    mut notes: HashSet<TextKey>,
    kept: &[String],
    draft: &mut Draft,
) -> HashSet<TextKey> {
    for key in seen::notes_in_replies(context.paths, kept) {
        notes.remove(&key);
    }
    for key in &notes {
        draft.change(Change::Remove(Mark::Said(*key)));
    }
    notes
}

/// Returns the notes that the agent wrote or opened in the turns that were removed.
fn notes_in_calls(context: &Context, agent: Agent, rewind: &Rewind) -> Vec<TextKey> {
    let store = Store::new(context.paths);
    let mut keys = Vec::new();
    for turn in agent.turns(&rewind.path, rewind.bytes.clone()) {
        if let Turn::Tool(result) = turn {
            keys.extend(seen::notes_in_call(&store, &result.action, &result.output));
        }
    }
    keys
}

fn hints_for_last_prompt(
    context: &Context,
    event: &Event,
    location: &Location,
    record: &Record,
    draft: &Draft,
) -> Vec<DueNote> {
    let turns = record.agent.history(record.path, record.length);
    let Some(Turn::User(words)) = turns
        .into_iter()
        .rfind(|turn| matches!(turn, Turn::User(_)))
    else {
        return Vec::new();
    };

    let prompt = Event::new(EventKind::Prompt(words), event.cwd.clone());
    Matches::find(context, &prompt, location, draft.state_before_reply()).hints
}

impl Record<'_> {
    fn replies(&self) -> Vec<String> {
        self.agent.replies(self.path, self.length)
    }
}
