//! `oncue wrong` and `oncue missed`

use anyhow::{Context, Result, ensure};
use oncue_base::environment::Environment;
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::Moment;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;

use super::feedback;
use super::past_event::{self, ConversationFlag};

#[derive(clap::Args)]
pub struct Teach {
    /// The note's id, or its first four or more characters
    id: String,
    /// The event's number, as `log` and `why` show it
    #[arg(long, value_name = "N")]
    event: Option<usize>,
    /// Use this prompt as the moment, instead of a recorded event
    #[arg(long, conflicts_with = "event", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Take back the last such example for this note
    #[arg(long, conflicts_with_all = ["event", "prompt"])]
    undo: bool,
    #[command(flatten)]
    which: ConversationFlag,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lesson {
    Wrong,
    Missed,
}

impl Teach {
    pub fn run(self, environment: &Environment, lesson: Lesson) -> Result<()> {
        let paths = &environment.paths;
        let store = Store::new(paths);
        let note = store.get(&self.id)?;
        let holds = lesson == Lesson::Missed;
        if self.undo {
            return feedback::undo(paths, |example| {
                example.note == note.id && example.holds == holds
            });
        }
        ensure!(
            is_judged(&note, &store),
            "{} fires by exact triggers, which examples do not change: \
             use `oncue edit` or `oncue mute`",
            note.id
        );

        let moment = match &self.prompt {
            Some(prompt) => Moment::of_prompt(prompt, &Location::here(paths)?.name())
                .context("the prompt is empty")?,
            None => self.show_recorded_moment(environment, &note, lesson)?,
        };
        let example = Example::new(&note.id, holds, moment);
        if self.prompt.is_none() {
            for text in example.further_texts() {
                say!("  + {text}");
            }
        }
        example.save(paths)?;

        let id = example.id();
        let effect = if holds { "be given" } else { "stay quiet" };
        say!(
            "Saved this moment's text as example {id}: {} will {effect} at moments like it. \
             `oncue feedback undo {id}` takes it back.",
            note.id
        );
        Ok(())
    }

    fn show_recorded_moment(
        &self,
        environment: &Environment,
        note: &Note,
        lesson: Lesson,
    ) -> Result<Moment> {
        let conversation = self.which.conversation(&environment.paths)?;
        let index = match (self.event, lesson) {
            (Some(number), _) => conversation.numbered(number)?,
            (None, Lesson::Missed) => conversation.nearest_miss(&note.id),
            (None, Lesson::Wrong) => conversation
                .last_given(&note.id)
                .with_context(|| format!("this conversation was never given {}", note.id))?,
        };
        let record = &conversation.records[index];
        let moment = past_event::moment_of(environment, &record.event);
        past_event::print_event(index, record, moment.as_ref())?;
        moment.context("there is no moment to learn from: give one with --prompt")
    }
}

/// Whether the models decide on the note: it has a condition, or replaces a note that has.
fn is_judged(note: &Note, store: &Store) -> bool {
    let has_condition = |note: &Note| !note.when.is_empty();
    has_condition(note)
        || note
            .metadata
            .replaces
            .iter()
            .any(|id| store.get(id).is_ok_and(|old| has_condition(&old)))
}
