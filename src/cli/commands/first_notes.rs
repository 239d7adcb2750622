//! The end of `oncue init`: what there is to make notes from, and what the notes would have done.

use std::time::Duration;

use anyhow::Result;
use oncue_agents::Transcript;
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_import::{StartingPoint, starting_points};
use oncue_inference::models::{Model, Models};
use oncue_learn::Selection;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_operations::mending::command_line;
use oncue_operations::replay::Glimpse;

use super::import::Import;
use super::{learn, replay};
use crate::output;

const GLIMPSE_TIME: Duration = Duration::from_secs(8);
const MOST_FILES_NAMED: usize = 3;
const MOST_HINTS_SHOWN: usize = 8;

/// Something that notes can be made from.
enum Offer {
    Files(StartingPoint),
    /// So many conversations took place in this project.
    Conversations(usize),
    /// There are so many, and none in this project.
    ConversationsElsewhere(usize),
}

/// oncue is set up by now, so what goes wrong here is only a warning.
pub fn conclude(environment: &Environment, is_dry_run: bool) -> Result<()> {
    if let Err(error) = offer(environment, is_dry_run) {
        output::warn_of(&[error]);
    }
    if !is_dry_run {
        say!(
            "\nRestart your agent. To save a note: oncue write \"TEXT\" --when \"CONDITION\". \
             `oncue doctor` checks the setup."
        );
    }
    Ok(())
}

/// Says what was found. At a terminal it offers to bring each in, and otherwise saves nothing.
fn offer(environment: &Environment, is_dry_run: bool) -> Result<()> {
    let here = Location::here(&environment.paths)?;
    let conversations = Selection::Project.transcripts(&here, &mut Vec::new());
    let offers = find_offers(environment, &here, conversations.len());

    if !offers.is_empty() {
        say!("\nFound to start from:");
    }
    let can_ask = output::is_dialogue() && !is_dry_run;
    for offer in &offers {
        say!("- {}", offer.description(&here));
        if !can_ask {
            say!("    {}", offer.command());
        }
    }
    for offer in offers.iter().filter(|_| can_ask) {
        if !output::confirm(&format!("\n{}", offer.question()))? {
            say!("To do so later: {}", offer.command());
        } else if let Err(error) = offer.take(environment, &here) {
            output::warn_of(&[error]);
        }
    }

    if let Some(last) = conversations.into_iter().next().filter(|_| !is_dry_run) {
        show_last_conversation(environment, &here, last)?;
    }
    Ok(())
}

fn find_offers(environment: &Environment, here: &Location, conversations: usize) -> Vec<Offer> {
    let points = starting_points(&environment.paths, here);
    let mut offers: Vec<Offer> = points.into_iter().map(Offer::Files).collect();

    if conversations > 0 {
        offers.push(Offer::Conversations(conversations));
    } else if let elsewhere @ 1.. = Transcript::all().len() {
        offers.push(Offer::ConversationsElsewhere(elsewhere));
    }
    offers
}

impl Offer {
    fn description(&self, here: &Location) -> String {
        match self {
            Self::Files(point) => {
                format!(
                    "{} in {}",
                    counted(point.new_notes, "note"),
                    name_files(point, here)
                )
            }
            Self::Conversations(count) => {
                format!("{} in this project", counted(*count, "past conversation"))
            }
            Self::ConversationsElsewhere(count) => format!(
                "{} in other projects, in each of which `oncue init` finds its files too",
                counted(*count, "past conversation")
            ),
        }
    }

    fn question(&self) -> String {
        match self {
            Self::Files(point) => format!(
                "Import {} from {}? No file is changed.",
                counted(point.new_notes, "note"),
                point.path.display()
            ),
            Self::Conversations(_) | Self::ConversationsElsewhere(_) => {
                "Look in the conversations for what you have had to tell your agent? \
                 You decide on each note."
                    .to_owned()
            }
        }
    }

    fn command(&self) -> String {
        match self {
            Self::Files(point) => {
                command_line("import", &[&point.path.to_string_lossy()], &[] as &[&str])
            }
            Self::Conversations(_) => "oncue learn".to_owned(),
            Self::ConversationsElsewhere(_) => "oncue learn --all".to_owned(),
        }
    }

    fn take(&self, environment: &Environment, here: &Location) -> Result<()> {
        let selection = match self {
            Self::Files(point) => return Import::of(point.path.clone()).run(environment),
            Self::Conversations(_) => Selection::Project,
            Self::ConversationsElsewhere(_) => Selection::All,
        };
        learn::propose(environment, here, &selection).map(drop)
    }
}

fn name_files(point: &StartingPoint, here: &Location) -> String {
    if point.files.len() > MOST_FILES_NAMED {
        let files = counted(point.files.len(), "file");
        return format!("{files} under {}", point.path.display());
    }

    let mut names = Vec::new();
    for file in &point.files {
        let name = file.strip_prefix(here.top()).unwrap_or(file);
        names.push(name.to_string_lossy());
    }
    names.join(", ")
}

fn show_last_conversation(
    environment: &Environment,
    here: &Location,
    last: Transcript,
) -> Result<()> {
    let paths = &environment.paths;
    let models = Models::at(paths.models.clone());
    let has_models = Model::REQUIRED
        .iter()
        .all(|&model| models.is_present(model));
    if Store::new(paths).is_empty() || !has_models {
        return Ok(());
    }

    let agent = last.agent.title();
    say!("\nWhat your notes would have done in your last conversation here, with {agent}:");
    let glimpse = Glimpse::of(environment, last, here, GLIMPSE_TIME)?;
    for hit in glimpse.hits.iter().take(MOST_HINTS_SHOWN) {
        replay::print_moment(hit)?;
        replay::print_note(hit)?;
    }

    let hints = counted(glimpse.hits.len(), "hint");
    match glimpse.events {
        None => say!("It takes longer than this to play: `oncue replay` does so."),
        Some(events) if glimpse.played < events => say!(
            "{hints} in the first {} of {events} events. `oncue replay` plays them all.",
            glimpse.played
        ),
        Some(events) if glimpse.hits.len() > MOST_HINTS_SHOWN => {
            say!(
                "{hints} in {}. `oncue replay` shows them all.",
                counted(events, "event")
            );
        }
        Some(events) => say!("{hints} in {}.", counted(events, "event")),
    }
    Ok(())
}
