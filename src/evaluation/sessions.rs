//! Real conversations: agents' own transcripts, labelled in a suite's `sessions.jsonl`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_agents::Playback;
use oncue_base::files;
use oncue_conversation::event::EventKind;
use oncue_notes::note::Note;
use serde::Deserialize;

use crate::episode::{Due, Episode, LabelledEvent, Labels};

#[derive(Deserialize)]
struct Session {
    transcript: PathBuf,
    /// For each due note, the number of the event at which it first holds.
    due: BTreeMap<String, usize>,
    /// For training: the numbers of some later events at which a due note holds again.
    #[serde(default)]
    again: BTreeMap<String, Vec<usize>>,
    #[serde(default)]
    may: BTreeSet<String>,
}

impl Session {
    /// A failure or a turn's end shares its number with the next event, so a label on that number
    /// belongs to it only if the note is of its kind.
    fn holds(&self, note: &Note, number: usize, kind: &EventKind) -> bool {
        let is_of_its_kind = match kind {
            EventKind::Failure(_) => style(note) == "symptom",
            _ => note.at_end == matches!(kind, EventKind::TurnEnd(_)),
        };
        let mut numbers = self
            .due
            .get(&note.id)
            .into_iter()
            .chain(self.again.get(&note.id).into_iter().flatten());
        is_of_its_kind && numbers.any(|&labelled| labelled == number)
    }
}

/// The note's own `style` field, for each value of which recall is reported.
fn style(note: &Note) -> &str {
    note.extra
        .get("style")
        .and_then(|style| style.as_str())
        .unwrap_or_default()
}

pub fn read(path: &Path, transcripts: Option<&Path>, notes: &[Note]) -> Result<Vec<Episode>> {
    let folders: Vec<&Path> = path.parent().into_iter().chain(transcripts).collect();
    let text = files::read_text(path)?;
    let episodes = files::numbered_lines(&text).map(|(number, line)| {
        read_session(line, &folders, notes)
            .with_context(|| format!("{}, line {number}", path.display()))
    });
    episodes.collect()
}

fn read_session(line: &str, folders: &[&Path], notes: &[Note]) -> Result<Episode> {
    let session: Session = serde_json::from_str(line)?;
    let name = session.transcript.display().to_string();
    let mut paths = folders
        .iter()
        .map(|folder| folder.join(&session.transcript));
    let path = paths.find(|path| path.is_file()).with_context(|| {
        format!("cannot find {name}: give the folder that has it with --transcripts")
    })?;
    let playback = Playback::read(&path)?;

    let style_of = |id: &String| {
        notes
            .iter()
            .find(|note| note.id == *id)
            .map_or("", style)
            .to_owned()
    };
    let due = session.due.iter().map(|(id, &event)| {
        (
            id.clone(),
            Due {
                event,
                kind: style_of(id),
            },
        )
    });
    let events = playback.events.into_iter().map(|(number, event)| {
        let holds = notes
            .iter()
            .filter(|note| session.holds(note, number, &event.kind));
        let labels = Labels {
            holds: holds.map(|note| note.id.clone()).collect(),
            ..Labels::default()
        };
        LabelledEvent {
            number,
            event,
            labels,
        }
    });
    Ok(Episode {
        name,
        agent: playback.agent,
        is_conversation: true,
        events: events.collect(),
        numbered_events: playback.numbered_events,
        due: due.collect(),
        may: session.may.clone(),
        ..Episode::default()
    })
}
