//! `oncue replay`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressIterator;
use oncue_agents::Transcript;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_learn::Selection;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_operations::replay::{self, Hit, Recording};
use oncue_pipeline::simulation::{ScratchHome, Simulation};

use crate::arguments::free_text;
use crate::{output, table};

const MOMENT_CHARACTERS: usize = 100;
const NOTE_CHARACTERS: usize = 90;

#[derive(clap::Args)]
pub struct Replay {
    /// Agents' transcripts, or folders of them. By default, this project's last conversation
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Instead of your notes, try this condition, and show every event at which it holds
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true, value_parser = free_text)]
    when: Option<String>,
    /// Print only how often each note would have fired
    #[arg(long, conflicts_with = "when")]
    by_note: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

/// What has been played so far.
#[derive(Default)]
struct Played {
    hits: Vec<Hit>,
    events: usize,
    conversations: usize,
}

impl Replay {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let here = Location::here(&environment.paths)?;
        let transcripts = self.transcripts(&here)?;

        let settings = environment.settings()?;
        let when = self.when.as_deref();
        let preview = when.map(|when| preview_home(&environment.paths, when));
        let preview = preview.transpose()?;
        let paths = preview
            .as_ref()
            .map_or(&environment.paths, |home| &home.paths);
        let mut router = replay::open_router(paths, &settings)?;
        let mut simulation = Simulation::new(paths, &settings, &mut router)?;

        let is_many = transcripts.len() > 1 || self.paths.iter().any(|path| path.is_dir());
        let mut played = Played::default();
        for transcript in &transcripts {
            let recording = match Recording::read(transcript, &here) {
                Err(error) if is_many => {
                    output::warn_of(&[error]);
                    continue;
                }
                recording => recording?,
            };
            let hits = self.play(&recording, &mut simulation, paths)?;
            if !self.json && !self.by_note && !hits.is_empty() {
                self.print_conversation(transcript, &hits, is_many)?;
            }

            played.hits.extend(hits);
            played.events += recording.playback.numbered_events;
            played.conversations += 1;
        }
        self.print_sums(&played, is_many)
    }

    /// This fails only if there is no transcript that can be read.
    fn transcripts(&self, here: &Location) -> Result<Vec<Transcript>> {
        let mut errors = Vec::new();
        if self.paths.is_empty() {
            let mut transcripts = Selection::Project.transcripts(here, &mut errors);
            transcripts.truncate(1);
            ensure!(
                !transcripts.is_empty(),
                "no agent has had a conversation in {}: name a transcript or a folder",
                here.project.display()
            );
            return Ok(transcripts);
        }

        let transcripts = Selection::Paths(self.paths.clone()).transcripts(here, &mut errors);
        if transcripts.is_empty() {
            output::fail_with(errors)?;
        } else {
            output::warn_of(&errors);
        }
        Ok(transcripts)
    }

    fn play(
        &self,
        recording: &Recording,
        simulation: &mut Simulation,
        paths: &Paths,
    ) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        for index in (0..recording.playback.events.len()).progress() {
            // A condition that is tried is never held, so that it shows wherever it holds.
            if index == 0 || self.when.is_some() {
                simulation.start_conversation();
            }
            hits.extend(recording.play(index, simulation, paths)?);
        }
        Ok(hits)
    }

    fn print_conversation(
        &self,
        transcript: &Transcript,
        hits: &[Hit],
        is_named: bool,
    ) -> Result<()> {
        if is_named {
            say!("{}", transcript.path.display());
        }
        for hit in hits {
            print_moment(hit)?;
            if self.when.is_none() {
                print_note(hit)?;
            }
        }
        if is_named {
            say!("");
        }
        Ok(())
    }

    fn print_sums(&self, played: &Played, is_many: bool) -> Result<()> {
        let totals = replay::totals(&played.hits);
        if self.json && self.by_note {
            return output::json(&totals);
        }
        if self.json {
            return output::json(&played.hits);
        }

        let mut events = counted(played.events, "event");
        if is_many {
            events += &format!(" of {}", counted(played.conversations, "conversation"));
        }
        let count = played.hits.len();
        if self.when.is_some() {
            say!("It holds at {count} of {events}; a note would be given at the first.");
            return Ok(());
        }

        if (is_many || self.by_note) && count > 0 {
            let mut rows = Vec::new();
            for total in totals {
                rows.push([
                    total.id.to_owned(),
                    total.hints.to_string(),
                    total.conversations.to_string(),
                    excerpt(total.content, NOTE_CHARACTERS, 0),
                ]);
            }
            table::print(["ID", "HINTS", "CONVERSATIONS", "TEXT"], rows)?;
        }
        say!("{} in {events}.", counted(count, "hint"));
        Ok(())
    }
}

pub fn print_moment(hit: &Hit) -> Result<()> {
    let probability = output::probability(hit.probability);
    let moment = excerpt(&hit.moment, MOMENT_CHARACTERS, 0);
    say!("{:>4}  {probability:<5}  {moment}", hit.event);
    Ok(())
}

pub fn print_note(hit: &Hit) -> Result<()> {
    let text = excerpt(&hit.content, NOTE_CHARACTERS, 0);
    say!("{:13}[{}] {text}", "", hit.id);
    Ok(())
}

/// A home with one note, which has this condition.
fn preview_home(paths: &Paths, when: &str) -> Result<ScratchHome> {
    let note = Note {
        id: "preview".to_owned(),
        content: when.to_owned(),
        when: when.to_owned(),
        ..Note::default()
    };
    ScratchHome::new(paths, vec![note.tidied()?], &[])
}
