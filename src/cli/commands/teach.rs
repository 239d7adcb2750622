//! `oncue wrong` and `oncue missed`

use anyhow::{Context, Result, bail};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::Moment;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_operations::mending::{Case, PastEvent, Standing, command_line, teaching};

use super::feedback;
use super::past_event::{self, EventFlags};
use crate::arguments::free_text;
use crate::output;

#[derive(clap::Args)]
pub struct Teach {
    /// The note's id, or its first four or more characters
    id: String,
    #[command(flatten)]
    at: EventFlags,
    /// Use this prompt as the moment, instead of a recorded event
    #[arg(long, conflicts_with_all = ["event", "words"], allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Ask nothing. `missed` then adds the cue that it proposes, except to a team's note
    #[arg(long, short)]
    yes: bool,
    /// Take back the last such example for this note
    #[arg(long, conflicts_with_all = ["event", "prompt", "words"])]
    undo: bool,
}

#[derive(clap::Args)]
pub struct Missed {
    #[command(flatten)]
    teach: Teach,
    /// Add this cue, a short description of such moments: "adding a //nolint comment"
    #[arg(long, value_name = "SITUATION", conflicts_with = "undo")]
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    cue: Option<String>,
    /// Save only the example, and leave the note as it is
    #[arg(long, conflicts_with = "cue")]
    no_cue: bool,
}

/// A moment to learn from, and the event that it is of, unless the user typed it.
struct Lesson {
    example: Example,
    event: Option<PastEvent>,
}

impl Teach {
    pub fn wrong(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let note = Store::new(paths).get(&self.id)?;
        if self.undo {
            return feedback::undo(paths, |example| example.note == note.id && !example.holds);
        }

        let lesson = self.show_lesson(environment, &note, false)?;
        let is_guessed = !self.at.words.is_empty();
        if is_guessed && !self.is_confirmed(&format!("Was {} wrong here?", note.id))? {
            return print_unsaved("wrong", &lesson, None);
        }
        teaching::save(paths, &lesson.example)?;
        print_saved(&lesson.example)
    }

    /// Prints all the text that the example would keep.
    fn show_lesson(&self, environment: &Environment, note: &Note, holds: bool) -> Result<Lesson> {
        let paths = &environment.paths;
        if !teaching::is_judged(note, &Store::new(paths).list()?.notes) {
            bail!(
                "{} fires by exact triggers, which examples do not change: \
                 use `oncue edit` or `oncue mute`, or see what `oncue why` proposes",
                note.id
            );
        }
        if let Some(prompt) = &self.prompt {
            let project = Location::here(paths)?.name();
            let moment = Moment::of_prompt(prompt, &project).context("the prompt is empty")?;
            return Ok(Lesson {
                example: Example::new(&note.id, holds, moment),
                event: None,
            });
        }

        let event = self.at.choice().find(environment, |conversation| {
            if holds {
                return Ok(conversation.nearest_miss(note));
            }
            let given = conversation.last_given(&note.id);
            given.with_context(|| format!("this conversation was never given {}", note.id))
        })?;
        past_event::print_event(&event)?;

        let moment = event.moment.clone();
        let moment = moment.context("there is no moment to learn from: give one with --prompt")?;
        let example = Example::new(&note.id, holds, moment);
        for text in example.further_texts() {
            say!("  + {text}");
        }
        Ok(Lesson {
            example,
            event: Some(event),
        })
    }

    fn can_ask(&self) -> bool {
        !self.yes && output::is_dialogue()
    }

    /// A script saves at once, unless its words may have found another event than it meant.
    fn is_confirmed(&self, question: &str) -> Result<bool> {
        if self.can_ask() && self.prompt.is_none() {
            output::confirm(&format!("{question} The text above is then saved."))
        } else {
            Ok(self.yes || self.at.words.is_empty())
        }
    }
}

impl Missed {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let teach = &self.teach;
        let note = Store::new(paths).get(&teach.id)?;
        if teach.undo {
            return feedback::undo(paths, |example| example.note == note.id && example.holds);
        }

        let mut lesson = teach.show_lesson(environment, &note, true)?;
        let proposal = self.cue.clone().or_else(|| self.proposal(&note, &lesson));
        if !teach.is_confirmed(&format!("Should {} have come here?", note.id))? {
            return print_unsaved("missed", &lesson, proposal);
        }

        let is_open = self.cue.is_none() && !self.no_cue && !note.when.is_empty();
        if is_open && teach.can_ask() {
            save_with_chosen_cue(paths, &note, &mut lesson.example, proposal.as_deref())?;
        } else {
            let is_accepted = teach.yes && note.metadata.team.is_none();
            lesson.example.cue = proposal.clone().filter(|_| is_accepted || !is_open);
            teaching::save(paths, &lesson.example)?;
        }

        print_saved(&lesson.example)?;
        match (&lesson.example.cue, proposal) {
            (Some(cue), _) => print_added_cue(paths, &note, cue)?,
            (None, Some(cue)) if !teach.can_ask() => {
                say!("A cue would reach like cases too, and is part of the note:");
                say!("  {}", self.command_with(&lesson, &cue));
            }
            (None, _) => {}
        }
        self.print_what_remains(environment, &note, &lesson)
    }

    fn proposal(&self, note: &Note, lesson: &Lesson) -> Option<String> {
        let whole_text = match &lesson.event {
            Some(event) => event.whole_text(),
            None => self.teach.prompt.clone()?,
        };
        let focus = teaching::focus(note, &self.teach.at.words);
        let cue = teaching::proposed_cue(note, &lesson.example.moment, &whole_text, &focus);
        cue.filter(|_| !self.no_cue)
    }

    fn command_with(&self, lesson: &Lesson, cue: &str) -> String {
        let mut flags = match &lesson.event {
            Some(event) => event.flags(),
            None => vec![format!(
                "--prompt={}",
                self.teach.prompt.as_deref().unwrap_or_default()
            )],
        };
        flags.extend(["--cue".to_owned(), cue.to_owned()]);
        command_line("missed", &[&lesson.example.note], &flags)
    }

    fn print_what_remains(
        &self,
        environment: &Environment,
        note: &Note,
        lesson: &Lesson,
    ) -> Result<()> {
        let words = &self.teach.at.words;
        if !words.is_empty() && !teaching::shows_any_of(&lesson.example.moment, words) {
            let warning = "the models read only part of so long an event, and those words are not \
                in it: an exact trigger, such as --adds or --keywords with --either, sees all";
            output::complain("warning", warning);
        }

        let notes = Store::new(&environment.paths).list()?.notes;
        let event = lesson.event.as_ref();
        let case = Case::new(environment, &notes, note, Standing::Stored, event, words)?;
        if let Some(remedy) = case.remedy_beside_teaching() {
            past_event::print_remedy(&remedy)?;
        }
        Ok(())
    }
}

/// Offers a cue, and asks again if the one that the user types is refused.
fn save_with_chosen_cue(
    paths: &Paths,
    note: &Note,
    example: &mut Example,
    proposal: Option<&str>,
) -> Result<()> {
    say!("A cue is a short description of such moments, and brings the note in like cases too.");
    if let Some(file) = team::file_of(note, &Location::here(paths)?) {
        say!("It goes into {}, which your team reads.", file.display());
    }
    let question = match proposal {
        Some(cue) => format!("  {cue}\nAdd this cue? [Y/n, or type a better one] "),
        None => "This event may hold a secret, so none is proposed. Type one, or nothing: ".into(),
    };

    loop {
        let answer = output::ask_for_text(&question)?.unwrap_or_else(|| "no".to_owned());
        example.cue = match answer.to_lowercase().as_str() {
            "" | "y" | "yes" => proposal.map(str::to_owned),
            "n" | "no" => None,
            _ => Some(answer),
        };
        match teaching::save(paths, example) {
            Err(error) if example.cue.is_some() => output::warn_of(&[error]),
            result => return result,
        }
    }
}

fn print_saved(example: &Example) -> Result<()> {
    let id = example.id();
    let effect = if example.holds {
        "be given"
    } else {
        "stay quiet"
    };
    say!(
        "Saved this moment's text as example {id}: {} will {effect} at moments like it. \
         `oncue feedback undo {id}` takes it back.",
        example.note
    );
    Ok(())
}

fn print_added_cue(paths: &Paths, note: &Note, cue: &str) -> Result<()> {
    say!("Added the cue: {cue}");
    if let Some(file) = team::file_of(note, &Location::here(paths)?) {
        say!("Commit {} to share it.", file.display());
    }
    Ok(())
}

fn print_unsaved(command: &str, lesson: &Lesson, cue: Option<String>) -> Result<()> {
    if output::is_dialogue() {
        say!("Nothing was saved. `oncue log --all` lists the events, and --event N chooses one.");
        return Ok(());
    }

    let mut flags: Vec<String> = lesson.event.iter().flat_map(PastEvent::flags).collect();
    if let Some(cue) = cue {
        flags.extend(["--cue".to_owned(), cue]);
    }
    say!("Nothing was saved. If this is the moment, add --yes, or run:");
    say!(
        "  {}",
        command_line(command, &[&lesson.example.note], &flags)
    );
    Ok(())
}
