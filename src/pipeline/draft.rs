//! A decision in the making. It takes whole notes and remarks for as long as they fit the agent's
//! limit and the conversation's budget, and records why each other one was left out.

use std::collections::HashSet;
use std::sync::Arc;

use oncue_agents::reply::{CONTINUATION_HEADING, HINTS_HEADING, ReplyLimit};
use oncue_base::text::{excerpt, printable};
use oncue_conversation::event::Event;
use oncue_conversation::journal::EventId;
use oncue_conversation::ledger::{Change, ConversationState, Mark, RepeatMark};
use oncue_conversation::outcome::{Obstacle, Outcome, Route};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::upkeep;

use crate::{Context, Decision, Hint, NoteDecision, Reply, ReplyKind, repeat};

const BUDGET_NOTICE: &str = "oncue: this conversation's budget is spent, so notes are left out \
    until it is compacted. Guards still work. `oncue config set budget N` raises it.";
/// The part of the agent's limit that is kept for the heading, or for a refusal's own lines.
const FRAME_SIZE: usize = 250;

pub struct Draft<'a> {
    context: &'a Context<'a>,
    location: &'a Location,
    takes_context: bool,
    /// The conversation's state with the changes so far, but without what the reply holds.
    state: ConversationState,
    /// The marks of the notes and remarks in the reply.
    reply_marks: HashSet<Mark>,
    note_lines: Vec<String>,
    remarks: Vec<String>,
    /// The size of those lines and remarks together.
    size: usize,
    /// What the user is told, whatever `show_hints` says.
    notices: Vec<String>,
    decision: Decision,
}

/// A note whose trigger matched or whose condition held.
pub struct DueNote {
    pub note: Arc<Note>,
    route: Route,
    probability: Option<f32>,
    judged_at: Option<EventId>,
}

/// Words of oncue's own, such as the nudge.
pub struct Remark {
    pub text: String,
    /// A remark with a mark is made once between compactions.
    pub mark: Option<Mark>,
}

impl DueNote {
    pub fn exact(note: Note, route: Route) -> Self {
        Self {
            note: note.into(),
            route,
            probability: None,
            judged_at: None,
        }
    }

    pub fn broken_guard(hint: Hint) -> Self {
        Self {
            route: Route::Guard,
            ..Self::judged(hint)
        }
    }

    pub fn judged(hint: Hint) -> Self {
        Self {
            note: hint.note,
            route: Route::Condition,
            probability: Some(hint.probability),
            judged_at: hint.event,
        }
    }
}

impl<'a> Draft<'a> {
    pub fn new(
        context: &'a Context,
        event: &Event,
        location: &'a Location,
        state: ConversationState,
    ) -> Self {
        Self {
            context,
            location,
            takes_context: event.takes_context,
            state,
            reply_marks: HashSet::new(),
            note_lines: Vec::new(),
            remarks: Vec::new(),
            size: 0,
            notices: Vec::new(),
            decision: Decision::default(),
        }
    }

    pub fn state_before_reply(&self) -> &ConversationState {
        &self.state
    }

    /// Changes the conversation's state, unless it is so already.
    pub fn change(&mut self, change: Change) {
        let before = self.state.clone();
        self.state.apply(&change);
        if self.state != before {
            self.decision.changes.push(change);
        }
    }

    pub fn set_error(&mut self, error: anyhow::Error) {
        self.decision.error = Some(error);
    }

    pub fn set_late(&mut self, is_late: bool) {
        self.decision.is_late = is_late;
    }

    pub fn set_guard_late(&mut self, is_late: bool) {
        self.decision.is_guard_late = is_late;
    }

    pub fn notes_given(&self) -> usize {
        self.note_lines.len()
    }

    pub fn add_note(&mut self, due: DueNote) {
        let mark = Mark::Said(due.note.key());
        // This comes first, because making the note's line may hash its anchor.
        if self.holds(&mark) {
            // An always-on note matches at every event, which is not worth recording.
            if due.route != Route::AlwaysOn {
                self.withhold(due, Obstacle::AlreadyHeld);
            }
            return;
        }
        let line = self.line_of(&due.note);
        match self.reserve(&line, Some(mark)) {
            Ok(()) => {
                self.retract_outdated_texts(&due.note);
                self.give(due, line);
            }
            Err(obstacle) => self.withhold(due, obstacle),
        }
    }

    /// The agent no longer believes what this note corrects, so a return to that text is news.
    fn retract_outdated_texts(&mut self, note: &Note) {
        for key in upkeep::outdated_texts(&Store::new(self.context.paths), note) {
            self.change(Change::Remove(Mark::Said(key)));
        }
    }

    pub fn add_remark(&mut self, remark: Remark) {
        let is_repeat = remark.mark.as_ref().is_some_and(|mark| self.holds(mark));
        if !is_repeat && self.reserve(&remark.text, remark.mark).is_ok() {
            self.remarks.push(remark.text);
        }
    }

    pub fn tell_user(&mut self, notice: String) {
        self.notices.push(notice);
    }

    pub fn withhold(&mut self, due: DueNote, obstacle: Obstacle) {
        if due.note.repeat {
            repeat::record(RepeatMark::StillApplies(due.note.key()), self);
        }
        self.settle(due, Outcome::Withheld(obstacle));
    }

    /// Adds a guard's note, whatever the conversation holds or has spent. Returns whether the reply
    /// has room for it.
    pub fn add_reason(&mut self, guard: DueNote) -> bool {
        let line = self.line_of(&guard.note);
        if self.note_lines.contains(&line) {
            return true;
        }
        if !self.has_room_for(&line) {
            self.withhold(guard, Obstacle::ReplyFull);
            return false;
        }

        self.size += self.size_of(&line) + 1;
        self.give(guard, line);
        true
    }

    pub fn notes_in_lines(&self) -> String {
        self.note_lines.join("\n")
    }

    pub fn into_hints(mut self) -> Decision {
        if self.decision.is_over_budget && !self.state.has(&Mark::BudgetNoticeShown) {
            self.change(Change::Add(Mark::BudgetNoticeShown));
            self.tell_user(BUDGET_NOTICE.to_owned());
        }

        let mut lines = self.note_lines.clone();
        if !lines.is_empty() {
            lines.insert(0, HINTS_HEADING.to_owned());
        }
        lines.extend(self.remarks.iter().cloned());
        if !lines.is_empty() {
            self.finish(ReplyKind::Context, lines.join("\n"))
        } else if !self.notices.is_empty() {
            self.finish(ReplyKind::Notice, String::new())
        } else {
            self.decision
        }
    }

    pub fn into_continuation(mut self) -> Decision {
        if self.note_lines.is_empty() {
            return self.decision;
        }
        self.change(Change::Add(Mark::TurnProlonged));
        let reason = format!("{CONTINUATION_HEADING}\n{}", self.notes_in_lines());
        self.finish(ReplyKind::Continuation, reason)
    }

    pub fn finish(mut self, kind: ReplyKind, text: String) -> Decision {
        let size = self.size_of(&text);
        let shown = self.shown_to_user();
        self.decision
            .changes
            .extend(self.reply_marks.into_iter().map(Change::Add));
        // Refusals have no limit, so they would use up what is meant for the other notes.
        if kind != ReplyKind::Refusal {
            self.decision.changes.push(Change::Spend(size));
        }
        self.decision.reply = Some(Reply { kind, text, shown });
        self.decision
    }

    fn holds(&self, mark: &Mark) -> bool {
        self.state.has(mark) || self.reply_marks.contains(mark)
    }

    /// Takes room in the reply for one more line, or says why there is none.
    fn reserve(&mut self, line: &str, mark: Option<Mark>) -> Result<(), Obstacle> {
        if !self.takes_context {
            return Err(Obstacle::NoContext);
        }
        if !self.has_room_for(line) {
            return Err(Obstacle::ReplyFull);
        }
        let size = self.size + self.size_of(line) + 1;
        if size
            > self
                .context
                .settings
                .budget
                .saturating_sub(self.state.spent.saturating_add(HINTS_HEADING.len()))
        {
            self.decision.is_over_budget = true;
            return Err(Obstacle::OverBudget);
        }
        self.size = size;
        self.reply_marks.extend(mark);
        Ok(())
    }

    fn has_room_for(&self, line: &str) -> bool {
        let room = self.limit().max_size - FRAME_SIZE;
        self.context.agent.is_none() || self.size + self.size_of(line) < room
    }

    /// With no agent, notes are measured as the default agent would measure them.
    fn limit(&self) -> ReplyLimit {
        self.context.agent.unwrap_or_default().reply_limit()
    }

    fn size_of(&self, text: &str) -> usize {
        self.limit().size_of(text)
    }

    fn give(&mut self, due: DueNote, line: String) {
        self.note_lines.push(line);
        let route = due.route;
        self.settle(due, Outcome::Given(route));
    }

    fn settle(
        &mut self,
        DueNote {
            note,
            probability,
            judged_at,
            ..
        }: DueNote,
        outcome: Outcome,
    ) {
        self.decision.notes.push(NoteDecision {
            note,
            outcome,
            probability,
            judged_at,
        });
    }

    /// The note as the model sees it.
    fn line_of(&self, note: &Note) -> String {
        let mut line = format!("- [{}] ", note.label());
        if !self.limit().holds_hint(&note.content) {
            return line
                + "This note is too long to show here; `oncue show` with its id prints it.";
        }
        if note.metadata.is_correction() {
            line += "Correction of an earlier note: ";
        }
        line += &note.content;
        if let Some(anchor) = note
            .metadata
            .doubt(self.location.top_of(note.project.as_deref()))
        {
            line += &format!(
                " (Doubtful: {} has changed since.)",
                excerpt(&anchor.to_string_lossy(), 0, 50)
            );
        }
        line
    }

    /// Any notices, and a line on each note that is given, as many as fit the agent's limit.
    fn shown_to_user(&self) -> Option<String> {
        let mut lines = self.notices.clone();
        if !self.context.settings.show_hints {
            return (!lines.is_empty()).then(|| lines.join("\n"));
        }

        let mut size: usize = lines.iter().map(String::len).sum();
        for NoteDecision { note, .. } in self.decision.given() {
            let line = printable(&format!(
                "oncue [{}] {}",
                note.label(),
                excerpt(&note.content, 90, 0)
            ));
            size += line.len() + 1;
            if size > self.limit().max_size {
                break;
            }
            lines.push(line);
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
