//! Decides, field by field, what a new import takes from the file and what stays the user's.

use oncue_notes::note::{Metadata, Note, Off, Triggers};
use oncue_notes::store;

/// Returns the note that an import saves in place of a stored one which the user has not edited.
/// What `review`, `mute` and `edit` have set beside its text and condition stays.
///
/// `file_ids` are the ids of all the file's notes. The patterns here name every field, so that a
/// new field does not compile until its fate is decided.
pub fn merge(incoming: Note, stored: &Note, file_ids: &[String]) -> Note {
    let is_same_text = incoming.content == stored.content;
    let replaces = merged_links(&incoming, stored, file_ids);

    let Note {
        id,
        content,
        when,
        or_when: _,
        cues: _,
        taught_cues: _,
        at_end: _,
        repeat,
        triggers,
        project,
        created: _,
        metadata,
        extra: _,
    } = incoming;
    let Metadata {
        replaces: _,
        correction,
        priority,
        confirmed,
        expires: _,
        anchor: _,
        anchor_hash: _,
        off,
        source,
        derived,
        loaded,
        team,
    } = metadata;

    // A changed text takes the file's priority, and counts as confirmed by the change.
    let users = &stored.metadata;
    let priority = if is_same_text {
        users.priority
    } else {
        priority
    };
    let last_confirmed = if is_same_text {
        users.confirmed
    } else {
        Some(store::now())
    };

    // A rule that the user has confirmed is off again once its text changes.
    let off = match off {
        Some(Off::Unconfirmed) if is_same_text => users.off,
        None if users.off == Some(Off::Muted) => users.off,
        _ => off,
    };

    // Cues are cases of the condition that they were written for.
    let cues = if when == stored.when {
        stored.cues.clone()
    } else {
        Vec::new()
    };
    let taught_cues = if when.is_empty() {
        Vec::new()
    } else {
        stored.taught_cues.clone()
    };
    let at_end = stored.at_end && !when.is_empty() && triggers == Triggers::default();

    Note {
        id,
        content,
        when,
        or_when: stored.or_when.clone(),
        cues,
        taught_cues,
        at_end,
        repeat,
        triggers,
        project,
        created: stored.created,
        metadata: Metadata {
            replaces,
            correction,
            priority,
            confirmed: confirmed.max(last_confirmed),
            expires: users.expires,
            anchor: users.anchor.clone(),
            anchor_hash: users.anchor_hash.clone(),
            off,
            source,
            derived,
            loaded,
            team,
        },
        extra: stored.extra.clone(),
    }
}

/// A note goes on replacing what it replaced, since the user may have made the link, and dropping
/// it would put an outdated note back in force. Only a note that is rewritten so that it is no
/// longer a correction loses its links, and then only those within its file.
fn merged_links(incoming: &Note, stored: &Note, file_ids: &[String]) -> Vec<String> {
    let is_retracted = stored.metadata.correction
        && !incoming.metadata.correction
        && incoming.content != stored.content;

    let mut links = incoming.metadata.replaces.clone();
    for old_id in &stored.metadata.replaces {
        let is_dropped = is_retracted && file_ids.contains(old_id);
        if !is_dropped && !links.contains(old_id) {
            links.push(old_id.clone());
        }
    }
    links
}

/// Returns an edited note with what the file still decides, if that has changed: its text, unless
/// the user has reworded that, who loads the text, and whether it is deprecated. A better condition
/// does not keep an outdated text in force.
///
/// `imported_text` is the text that the file gave at its last import.
pub fn edited(incoming: &Note, stored: &Note, imported_text: &str) -> Option<Note> {
    let mut note = stored.clone();
    if stored.content == imported_text.trim() {
        note.content = incoming.content.clone();
    }

    let has_files_text = note.content == incoming.content;
    note.metadata.loaded = incoming.metadata.loaded.clone().filter(|_| has_files_text);
    if has_files_text && incoming.metadata.off == Some(Off::Deprecated) {
        note.metadata.off.get_or_insert(Off::Deprecated);
    }
    (note != *stored).then_some(note)
}
