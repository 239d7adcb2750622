//! Real conversations: agents' own transcripts, labelled in a suite's `sessions.jsonl`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_agents::Playback;
use oncue_base::files;
use oncue_notes::note::Note;
use serde::Deserialize;

use crate::episode::{Due, Episode, LabelledEvent, Labels};

#[derive(Deserialize)]
struct Session {
    transcript: PathBuf,
    /// For each due note, the number of the event at which it first holds.
    due: BTreeMap<String, usize>,
    #[serde(default)]
    may: BTreeSet<String>,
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

    // Recall is reported for each value of the notes' own `style` field.
    let style = |id: &str| {
        let note = notes.iter().find(|note| note.id == id)?;
        note.extra.get("style")?.as_str().map(str::to_owned)
    };
    let due = session.due.into_iter().map(|(id, event)| {
        let kind = style(&id).unwrap_or_default();
        (id, Due { event, kind })
    });
    let events = playback
        .events
        .into_iter()
        .map(|(number, event)| LabelledEvent {
            number,
            event,
            labels: Labels::default(),
        });
    Ok(Episode {
        name,
        agent: playback.agent,
        is_conversation: true,
        events: events.collect(),
        numbered_events: playback.numbered_events,
        due: due.collect(),
        may: session.may,
        ..Episode::default()
    })
}
