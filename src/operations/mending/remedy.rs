//! Explains what became of a note at a past event, and finds the command that would change it.

use std::cell::OnceCell;
use std::collections::HashSet;

use oncue_agents::Agent;
use oncue_base::environment::Environment;
use oncue_base::settings::{MAX_DEADLINE_MS, MOST_HINTS, Settings};
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::journal::{EventLabel, EventRecord};
use oncue_conversation::moment::Focus;
use oncue_conversation::outcome::{Fate, Obstacle, Outcome, Route, Score};
use oncue_daemon::Client;
use oncue_inference::models::{Model, Models};
use oncue_notes::eligibility::{Audience, Corrections};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_pipeline::explain::{Explanation, Stage, explain_note};
use oncue_router::Query;

use super::events::PastEvent;
use super::steps::{Remedy, Steps, command_line};
use super::{scope, teaching, trigger};

const TO_HAVE_IT: &str = "To have it come at such moments";
const NO_FLAGS: &[&str] = &[];
/// A remedy for a late verdict waits at least this long.
const PATIENT_DEADLINE_MS: u64 = 4000;
/// A held note is not judged. With this probability from the embedder, it likely applied again.
const LIKELY: f32 = 0.5;

/// One note at one past event.
pub struct Case<'a> {
    environment: &'a Environment,
    settings: Settings,
    /// These are all the notes of the store.
    notes: &'a [Note],
    note: &'a Note,
    standing: Standing,
    /// There is no event if no conversation has been recorded.
    event: Option<&'a PastEvent>,
    focus: Focus,
    location: Location,
    score_now: OnceCell<Option<Score>>,
}

/// Where a note was found.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Stored,
    /// It is only a team's file so far.
    Untrusted,
    Forgotten,
}

impl<'a> Case<'a> {
    /// `words` are those by which the user found the event, if any.
    pub fn new(
        environment: &'a Environment,
        notes: &'a [Note],
        note: &'a Note,
        standing: Standing,
        event: Option<&'a PastEvent>,
        words: &[String],
    ) -> anyhow::Result<Self> {
        let paths = &environment.paths;
        let location = match event {
            Some(event) => Location::find(paths, &event.record().event.cwd),
            None => Location::here(paths)?,
        };
        Ok(Self {
            environment,
            settings: environment.settings()?,
            notes,
            note,
            standing,
            event,
            focus: teaching::focus(note, words),
            location,
            score_now: OnceCell::new(),
        })
    }

    /// Returns None if there is no event, and nothing keeps the note off.
    pub fn explanation(&self) -> Option<Explanation> {
        let off = |reason: &str| Explanation::missed(&self.note.id, Stage::Scope, reason);
        let corrections = Corrections::among(self.notes);
        match (self.standing, self.event) {
            (Standing::Forgotten, _) => Some(off("it is forgotten")),
            (Standing::Untrusted, _) => {
                Some(off("it is a team note, and is off until you trust it"))
            }
            (Standing::Stored, None) => {
                let eligibility = self.audience().eligibility(self.note, &corrections);
                eligibility.obstacle().as_deref().map(off)
            }
            (Standing::Stored, Some(event)) => Some(explain_note(
                &self.environment.paths,
                self.note,
                &corrections,
                &event.conversation.records[..=event.index],
                self.is_triggered() == Some(true),
                || self.score_now().cloned(),
            )),
        }
    }

    /// Returns what would have kept a given note back, or would have brought one that was not.
    pub fn remedies(&self) -> Vec<Remedy> {
        let id = &self.note.id;
        let given = self.event.filter(|event| event.record().gave(id));
        let Some(event) = given.filter(|_| self.standing == Standing::Stored) else {
            return Vec::from_iter(self.finish(self.steps_for_miss(), TO_HAVE_IT));
        };

        let mut remedies = Vec::from_iter(self.for_misfire(event));
        let later = &event.conversation.records[event.index + 1..];
        if let Some(offset) = later.iter().position(|record| self.was_held_back(record)) {
            let number = event.number() + 1 + offset;
            let mut steps = Steps::default();
            self.repeat(&mut steps);
            let purpose = format!("To have it come again, as it did not at event {number}");
            remedies.extend(self.finish(steps, &purpose));
        }
        remedies
    }

    /// Returns what keeps the note from coming at the event, whatever it has been taught.
    pub fn remedy_beside_teaching(&self) -> Option<Remedy> {
        let steps = Steps {
            teaching: None,
            ..self.steps_for_miss()
        };
        self.finish(steps, "That alone will not bring it. It also needs this")
    }

    fn finish(&self, mut steps: Steps, purpose: &str) -> Option<Remedy> {
        let changes_note = !steps.edit_flags.is_empty() || steps.teaching.is_some();
        if self.note.metadata.team.is_some() && changes_note {
            steps
                .cautions
                .push("this changes the team's file".to_owned());
        }
        steps.into_remedy(&self.note.id, purpose)
    }

    fn for_misfire(&self, event: &PastEvent) -> Option<Remedy> {
        let Note { id, triggers, .. } = self.note;
        let record = event.record();
        let outcome = record.outcome_of(id)?;
        let is_judged = outcome != Outcome::Given(Route::Trigger) && record.score_of(id).is_some();
        let mut steps = Steps::default();

        let purpose = match outcome {
            Outcome::Given(Route::Trigger | Route::Guard) if triggers.either && !is_judged => {
                steps.edit(&["--both"]);
                "If that was wrong, have its condition checked too"
            }
            Outcome::Given(Route::Guard) if !self.note.is_judged_guard() && triggers.guard => {
                steps.edit(&["--no-guard"]);
                "If it should only hint, and refuse no call"
            }
            Outcome::Given(Route::Condition | Route::Guard)
                if event.moment.is_some() && teaching::is_judged(self.note, self.notes) =>
            {
                steps
                    .commands
                    .push(command_line("wrong", &[id], &event.flags()));
                "If that was wrong, keep it quiet at such moments"
            }
            _ => {
                steps.run("mute", &[id], NO_FLAGS);
                "If you do not want it, silence it everywhere"
            }
        };
        self.finish(steps, purpose)
    }

    fn steps_for_miss(&self) -> Steps {
        let mut steps = Steps::default();
        let mut note = self.note.clone();
        match self.standing {
            Standing::Stored => {}
            Standing::Forgotten => steps.run("restore", &[&note.id], NO_FLAGS),
            Standing::Untrusted => steps.run("trust", &[&note.id], NO_FLAGS),
        }
        // Both of those commands also settle a team note's file.
        if self.standing != Standing::Stored {
            note.metadata.team = None;
        }
        scope::add_steps(
            &note,
            self.notes,
            &self.audience(),
            &self.location,
            &mut steps,
        );

        // A note that was off has no scores, so a guess at its event is no ground for more.
        let event = self
            .event
            .filter(|event| event.is_named || steps.is_empty());
        let Some(event) = event else {
            return steps;
        };
        let record = event.record();
        match (record.outcome_of(&note.id), record.score_of(&note.id)) {
            (Some(Outcome::Withheld(obstacle)), _) => self.overcome(obstacle, event, &mut steps),
            (Some(Outcome::Given(_)), _) => {}
            (None, Some(score)) => self.improve_on(score, event, &mut steps),
            (None, None) => self.bring_near(event, &mut steps),
        }
        steps
    }

    /// The note was due, and something kept it from going out.
    fn overcome(&self, obstacle: Obstacle, event: &PastEvent, steps: &mut Steps) {
        match obstacle {
            Obstacle::AlreadyHeld => self.repeat(steps),
            Obstacle::OverBudget => {
                let budget = 2 * (self.settings.budget + self.note.content.len());
                steps.run("config set", &["budget", &budget.to_string()], NO_FLAGS);
            }
            Obstacle::TooManyHints => self.make_room(event.record(), steps),
            Obstacle::ReplyFull => self.put_first(steps),
            // Either the scope's steps have seen to it, or it comes by itself at a later event.
            Obstacle::NotInForce(_)
            | Obstacle::WrongEvent
            | Obstacle::Retry
            | Obstacle::CallRefused
            | Obstacle::NoContext => {}
        }
    }

    /// The router considered the note, and it did not go out.
    fn improve_on(&self, score: &Score, event: &PastEvent, steps: &mut Steps) {
        match score.fate {
            Fate::NotShortlisted | Fate::Rejected => self.teach(event, steps),
            Fate::Crowded => self.make_room(event.record(), steps),
            Fate::Hinted => self.wait_longer(event.record(), steps),
            Fate::Delivered => {
                self.repeat(steps);
                self.teach_unless_it_holds(event, steps);
            }
        }
    }

    /// Nothing was recorded of the note at the event.
    fn bring_near(&self, event: &PastEvent, steps: &mut Steps) {
        let note = self.note;
        let record = event.record();
        let earlier = &event.conversation.records[..event.index];
        if earlier.iter().any(|earlier| earlier.gave(&note.id)) {
            self.repeat(steps);
        }

        let is_turn_end = record.event.kind == EventLabel::Stop;
        let is_triggered = self.is_triggered() == Some(true);
        if note.triggers.always || (is_triggered && note.fires_on_trigger()) {
            return;
        } else if note.when.is_empty() {
            return self.add_trigger(steps);
        } else if note.at_end && !is_turn_end {
            steps.edit(&["--no-at-end"]);
        } else if is_turn_end && !note.at_end {
            self.move_to_turn_end(steps);
        } else if note.triggers.narrows() && !is_triggered {
            self.widen(steps);
        } else if record.scores.is_none() && steps.is_empty() {
            self.start_models(steps);
        } else if steps.is_empty() && note.created <= Some(record.event.at) {
            // The search passed it over, however it would have been judged.
            return self.teach(event, steps);
        }
        self.teach_unless_it_holds(event, steps);
    }

    fn repeat(&self, steps: &mut Steps) {
        if !self.note.repeat && !self.note.triggers.always {
            steps.edit(&["--repeat"]);
            let caution = "it then comes whenever it newly applies, ten events apart at least";
            steps.cautions.push(caution.to_owned());
        }
    }

    fn make_room(&self, record: &EventRecord, steps: &mut Steps) {
        let scores = record.scores.iter().flatten();
        let passing = scores.filter(|score| matches!(score.fate, Fate::Hinted | Fate::Crowded));
        let passing: HashSet<&str> = passing.map(|score| score.note.as_str()).collect();

        if passing.len() > MOST_HINTS || record.outcome_of(&self.note.id).is_some() {
            self.put_first(steps);
        } else if passing.len() > self.settings.max_hints {
            let count = passing.len().to_string();
            steps.run("config set", &["max_hints", &count], NO_FLAGS);
        } else {
            steps.run("review", &[], NO_FLAGS);
            steps
                .cautions
                .push("another note says the same, so merge the two".to_owned());
        }
    }

    fn put_first(&self, steps: &mut Steps) {
        let others = self.notes.iter().filter(|other| other.id != self.note.id);
        let highest = others.map(|other| other.metadata.priority).max();
        let priority = highest.unwrap_or(0).saturating_add(1);
        steps.edit(&["--priority", &priority.to_string()]);
    }

    fn wait_longer(&self, record: &EventRecord, steps: &mut Steps) {
        let (name, deadline) = match record.event.kind {
            EventLabel::Prompt => ("prompt_deadline_ms", self.settings.prompt_deadline_ms),
            _ => ("deadline_ms", self.settings.deadline_ms),
        };
        let longer = (2 * deadline).clamp(PATIENT_DEADLINE_MS, MAX_DEADLINE_MS);
        steps.run("config set", &[name, &longer.to_string()], NO_FLAGS);
    }

    fn add_trigger(&self, steps: &mut Steps) {
        let flags = self.whole_event().and_then(|event| {
            trigger::flags_to_match(&self.note.triggers, &event, &self.location, &self.focus)
        });
        match flags {
            Some(flags) => steps.edit_flags.extend(flags),
            None if steps.is_empty() => {
                steps.run("edit", &[&self.note.id], NO_FLAGS);
                steps
                    .cautions
                    .push("add a trigger in your editor".to_owned());
            }
            None => {}
        }
    }

    fn move_to_turn_end(&self, steps: &mut Steps) {
        steps.edit(&["--at-end"]);
        if self.note.triggers.is_exact() {
            steps.edit(&["--no-triggers"]);
        }
        if self.note.triggers.guard {
            steps.edit(&["--no-guard"]);
        }
        steps
            .cautions
            .push("it then comes only at the end of a turn".to_owned());
    }

    /// Lets the condition do without a trigger. A guard's keywords can only narrow it.
    fn widen(&self, steps: &mut Steps) {
        let triggers = &self.note.triggers;
        if triggers.guard {
            steps.edit(&["--no-triggers"]);
        } else {
            steps.edit(&["--either"]);
            steps
                .cautions
                .push("a trigger alone then brings it too".to_owned());
        }
    }

    fn start_models(&self, steps: &mut Steps) {
        let models = Models::at(self.environment.paths.models.clone());
        if !Model::REQUIRED
            .iter()
            .all(|&model| models.is_present(model))
        {
            steps.run("models pull", &[], NO_FLAGS);
        } else if self.score_now().is_some() {
            steps.run("daemon start", &[], &["--wait"]);
        } else {
            steps.run("doctor", &[], NO_FLAGS);
        }
    }

    fn teach_unless_it_holds(&self, event: &PastEvent, steps: &mut Steps) {
        if self
            .score_now()
            .is_some_and(|score| score.fate == Fate::Rejected)
        {
            self.teach(event, steps);
        }
    }

    fn teach(&self, event: &PastEvent, steps: &mut Steps) {
        let id = &self.note.id;
        let Some(moment) = &event.moment else {
            steps.run("edit", &[id], NO_FLAGS);
            steps.cautions.push("add a cue in your editor".to_owned());
            return;
        };

        let mut flags = event.flags();
        if let Some(cue) =
            teaching::proposed_cue(self.note, moment, &event.whole_text(), &self.focus)
        {
            flags.extend(["--cue".to_owned(), cue]);
        }
        steps.teaching = Some(command_line("missed", &[id], &flags));
    }

    fn was_held_back(&self, record: &EventRecord) -> bool {
        let id = &self.note.id;
        let is_likely = |score: &Score| score.fate == Fate::Delivered && score.retrieval >= LIKELY;
        record.outcome_of(id) == Some(Outcome::Withheld(Obstacle::AlreadyHeld))
            || record.score_of(id).is_some_and(is_likely)
    }

    fn agent(&self) -> Option<Agent> {
        Agent::with_id(&self.event?.record().event.agent)
    }

    fn audience(&self) -> Audience {
        Audience::at(self.location.clone(), self.agent().map(Agent::id))
    }

    /// Returns the event as triggers see it, if the transcript has it.
    fn whole_event(&self) -> Option<Event> {
        let past = self.event?;
        let mut event = Event::new(past.kind.clone()?, past.record().event.cwd.clone());
        event.is_past = true;
        if let EventKind::Failure(result) = &event.kind {
            event.actions = vec![result.action.clone()];
        }
        Some(event)
    }

    /// Returns None if that cannot be known any more.
    fn is_triggered(&self) -> Option<bool> {
        let event = self.whole_event()?;
        Some(trigger::matches(
            &self.note.triggers,
            &event,
            self.agent()?,
            &self.location,
        ))
    }

    /// Returns the note's score when the judge is made to read it at the event.
    fn score_now(&self) -> Option<&Score> {
        let judge = || {
            let moment = self.event?.moment.clone()?;
            let mut query = Query::new(moment, self.location.clone(), &self.settings);
            query.forced = Some(self.note.id.clone());
            Client::new(self.environment).score(query).ok()?
        };
        self.score_now.get_or_init(judge).as_ref()
    }
}
