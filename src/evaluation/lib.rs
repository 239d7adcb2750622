//! Scoring and timing. Both play labelled events through the same pipeline as the hook.

pub mod bench;
pub mod episode;
pub mod export;
pub mod records;
mod score;
mod sessions;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_conversation::feedback::Example;
use oncue_notes::note::Note;
use oncue_notes::store::import::parse_jsonl;
use oncue_pipeline::moment_of;
use oncue_pipeline::simulation::{Played, ScratchHome, Simulation};
use oncue_router::Router;

pub use score::{EARLY_EVENTS, Figures, LATE_EVENTS, Tally};

use episode::Episode;

const NOTES_FILE: &str = "notes.jsonl";
const MOMENTS_FILE: &str = "moments.jsonl";
const CONVERSATIONS_FILE: &str = "conversations.jsonl";
const SESSIONS_FILE: &str = "sessions.jsonl";
const FEEDBACK_FILE: &str = "taught.jsonl";

/// A store of notes, and episodes that are labelled with their ids. `docs/quality.md` has the
/// format.
pub struct Suite {
    pub name: String,
    pub notes: Vec<Note>,
    pub episodes: Vec<Episode>,
    /// What the router is told beforehand, as by `wrong` and `missed`.
    examples: Vec<Example>,
}

impl Suite {
    /// A transcript that is not in the suite's folder is looked for in `transcripts`.
    pub fn read(folder: &Path, transcripts: Option<&Path>, paths: &Paths) -> Result<Self> {
        let name = folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let notes_file = folder.join(NOTES_FILE);
        let notes = parse_notes(
            &files::read_text(&notes_file)?,
            &notes_file.display().to_string(),
        )?;
        let existing = |file: &str| -> Option<PathBuf> {
            Some(folder.join(file)).filter(|path| path.exists())
        };

        let mut episodes = Vec::new();
        for path in [MOMENTS_FILE, CONVERSATIONS_FILE, SESSIONS_FILE]
            .into_iter()
            .filter_map(existing)
        {
            let is_sessions = path.ends_with(SESSIONS_FILE);
            let read = if is_sessions {
                sessions::read(&path, transcripts, &notes)?
            } else {
                records::read(&path)?
            };
            for mut episode in read {
                for id in episode.due.keys().chain(&episode.may) {
                    let is_known = notes.iter().any(|note| note.id == *id);
                    ensure!(
                        is_known,
                        "{}, {}: no note has the id {id}",
                        path.display(),
                        episode.name
                    );
                }
                episode.name = format!("{name}/{}", episode.name);
                episodes.push(episode);
            }
        }
        ensure!(
            !episodes.is_empty(),
            "{} has nothing to score in {MOMENTS_FILE}, {CONVERSATIONS_FILE} or {SESSIONS_FILE}",
            folder.display()
        );

        let examples = existing(FEEDBACK_FILE)
            .map(|path| read_examples(&path, paths))
            .transpose()?;
        Ok(Self {
            name,
            notes,
            episodes,
            examples: examples.unwrap_or_default(),
        })
    }

    /// A suite that is compiled into the program.
    pub fn built_in(name: &str, notes: &str, conversations: &str) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            notes: parse_notes(notes, name)?,
            episodes: records::parse(conversations, name)?,
            examples: Vec::new(),
        })
    }

    /// Runs `play` on a simulation of a home that has only this suite's notes and examples.
    pub fn simulate<T>(
        &self,
        paths: &Paths,
        settings: &Settings,
        router: &mut Router,
        play: impl FnOnce(&mut Simulation) -> Result<T>,
    ) -> Result<T> {
        // An episode's folder is on someone else's machine, so no project could match it.
        let notes = self.notes.iter().map(|note| Note {
            project: None,
            ..note.clone()
        });
        let home = ScratchHome::new(paths, notes.collect(), &self.examples)?;
        play(&mut Simulation::new(&home.paths, settings, router)?)
    }
}

impl Episode {
    /// Plays the episode as a new conversation. `on_event` is called after each event.
    pub fn play(&self, simulation: &mut Simulation, on_event: impl Fn()) -> Result<Vec<Played>> {
        simulation.start_conversation();
        let mut played = Vec::new();
        for labelled in &self.events {
            played.push(simulation.play(self.agent, &labelled.event)?);
            on_event();
        }
        Ok(played)
    }
}

fn parse_notes(text: &str, source: &str) -> Result<Vec<Note>> {
    let listing = parse_jsonl(text, source);
    match listing.errors.into_iter().next() {
        Some(error) => Err(error),
        None => Ok(listing.notes),
    }
}

/// A moment's due notes become `missed` examples, and its other judged notes `wrong` ones.
fn read_examples(path: &Path, paths: &Paths) -> Result<Vec<Example>> {
    let mut examples = Vec::new();
    for labelled in records::read(path)?
        .into_iter()
        .flat_map(|episode| episode.events)
    {
        let Some(moment) = moment_of(paths, None, &labelled.event) else {
            continue;
        };
        let labels = &labelled.labels;
        for id in labels.judged.as_ref().unwrap_or(&labels.holds) {
            examples.push(Example::new(id, labels.holds.contains(id), moment.clone()));
        }
    }
    Ok(examples)
}
