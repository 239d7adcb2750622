//! The notes that the agent is writing or opening, or that earlier replies hold.

use std::path::Path;

use oncue_base::paths::Paths;
use oncue_conversation::action::Action;
use oncue_conversation::event::EventKind;
use oncue_notes::note::TextKey;
use oncue_notes::store::{self, Store};

/// `write` and `write_memory` print this before the id of a note that they have saved.
pub const SAVED_PREFIX: &str = "Saved ";

pub fn notes_seen(paths: &Paths, kind: &EventKind) -> Vec<TextKey> {
    let store = Store::new(paths);
    let results = match kind {
        EventKind::Call(action) => return notes_in_call(&store, action, ""),
        EventKind::Success(result) => std::slice::from_ref(result),
        EventKind::Results { results, .. } => results,
        _ => &[],
    };
    results
        .iter()
        .flat_map(|result| notes_in_call(&store, &result.action, &result.output))
        .collect()
}

/// The notes whose present text is in one of these earlier replies.
pub fn notes_in_replies(paths: &Paths, replies: &[String]) -> Vec<TextKey> {
    let store = Store::new(paths);
    let mut keys = Vec::new();
    for reply in replies {
        let named = reply
            .lines()
            .filter_map(|line| store.get(hinted_id(line)?).ok());
        let unchanged = named.filter(|note| reply.contains(&note.content));
        keys.extend(unchanged.map(|note| note.key()));
    }
    keys
}

/// A hint's line begins with its note's label, which is an id and perhaps a date.
fn hinted_id(line: &str) -> Option<&str> {
    let (label, _) = line.strip_prefix("- [")?.split_once("] ")?;
    Some(label.rsplit_once(", ").map_or(label, |(id, _)| id))
}

pub fn notes_in_call(store: &Store, action: &Action, output: &str) -> Vec<TextKey> {
    let key_of_file = |path: &Path| store::read(path).ok().map(|note| note.key());
    let mut keys = Vec::new();

    if let Action::Read { path } | Action::Edit { path, .. } | Action::Write { path, .. } = action
        && Path::new(path).starts_with(store.folder())
    {
        keys.extend(key_of_file(Path::new(path)));
    }

    for call in action.oncue_calls() {
        let Some((command, arguments)) = call.split_first() else {
            continue;
        };
        // Whichever argument is the note's text, its key is among these.
        let argument_keys = arguments.iter().map(|argument| TextKey::of(argument));
        match command.as_str() {
            "write" | "write_memory" => {
                keys.extend(argument_keys);
                // A text that the shell expanded is known only from the saved note.
                let saved_ids = output
                    .lines()
                    .filter_map(|line| line.strip_prefix(SAVED_PREFIX));
                keys.extend(saved_ids.filter_map(|id| key_of_file(&store.existing(id)?)));
            }
            "edit" => keys.extend(argument_keys),
            "show" | "read_memory" => {
                let id = arguments
                    .iter()
                    .find(|word| !word.is_empty() && !word.starts_with('-'));
                keys.extend(id.and_then(|id| key_of_file(&store.find(id).ok()?)));
            }
            _ => {}
        }
    }
    keys
}
