//! The notes that the agent itself is writing or opening, and so has no need to be told.

use std::path::Path;

use oncue_agents::{Event, Kind};
use oncue_base::paths::Paths;
use oncue_conversation::moment::{Action, Cue};
use oncue_notes::note::Key;
use oncue_notes::store::{self, Store};

pub fn notes_seen(paths: &Paths, event: &Event) -> Vec<Key> {
    let calls: Vec<(&Action, &str)> = match &event.kind {
        Kind::Cue(Cue::Call(action)) => vec![(action, "")],
        Kind::Succeeded(action, output) => vec![(action, output)],
        Kind::Results(results) => results
            .iter()
            .map(|(action, output)| (action, output.as_str()))
            .collect(),
        _ => return Vec::new(),
    };
    let store = Store::new(paths);
    let key_in = |path: &Path| store::read(path).ok().map(|note| note.key());
    let mut keys = Vec::new();
    for (action, output) in calls {
        if let Action::Read { path } | Action::Edit { path, .. } | Action::Write { path, .. } =
            action
        {
            keys.extend(
                Some(Path::new(path))
                    .filter(|path| path.starts_with(store.folder()))
                    .and_then(key_in),
            );
        }
        for arguments in action.own_calls() {
            let Some((command, rest)) = arguments.split_first() else {
                continue;
            };
            // Whichever argument is the note's text, its key is among these.
            let texts = rest.iter().map(|text| Key::of(text));
            match command.as_str() {
                "write" | "write_memory" => {
                    let saved = output
                        .lines()
                        .filter_map(|line| line.strip_prefix("Saved "));
                    keys.extend(texts.chain(saved.filter_map(|id| key_in(&store.existing(id)?))));
                }
                "edit" => keys.extend(texts),
                "show" | "read_memory" => {
                    let id = rest
                        .iter()
                        .find(|word| !word.is_empty() && !word.starts_with('-'));
                    keys.extend(id.and_then(|id| key_in(&store.find(id).ok()?)));
                }
                _ => {}
            }
        }
    }
    keys
}
