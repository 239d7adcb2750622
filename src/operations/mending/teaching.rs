//! Saves and takes back what `oncue missed` and `oncue wrong` teach.
//!
//! A lesson is an example, which stays on this machine and settles the very moment. A miss may
//! also give a taught cue, which is part of the note and reaches like cases.

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_base::text::squeeze;
use oncue_conversation::feedback::{self, Example, Feedback};
use oncue_conversation::moment::{Focus, Moment};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::secrets::{self, SecretPolicy};
use oncue_notes::upkeep::{self, Edit};
use oncue_notes::writer::Writer;

use super::events::count_in;

/// Whether the models decide on the note: it has a condition, or replaces a note that has.
pub fn is_judged(note: &Note, notes: &[Note]) -> bool {
    let replaced = notes
        .iter()
        .filter(|old| note.metadata.replaces.contains(&old.id));
    replaced.chain([note]).any(|note| !note.when.is_empty())
}

/// The user's words say what matters in an event. Without any, the note's own words do.
pub fn focus(note: &Note, words: &[String]) -> Focus {
    if words.is_empty() {
        Focus::guessed_from(&format!("{} {}", note.content, note.firing_rule()))
    } else {
        Focus::on(&words.join(" "))
    }
}

/// Returns a cue for the moment, unless the note can take none or the event holds a secret.
///
/// The event's `whole_text` is checked, since a secret that is cut short no longer looks like one.
pub fn proposed_cue(
    note: &Note,
    moment: &Moment,
    whole_text: &str,
    focus: &Focus,
) -> Option<String> {
    let cue = moment.as_cue(focus);
    let has_secret = |text: &str| secrets::lines_before(text).is_some();
    let is_safe = !has_secret(whole_text) && !has_secret(&cue);
    (is_safe && !note.when.is_empty()).then_some(cue)
}

/// Whether the models are shown any of the words. They read only a part of a long event.
pub fn shows_any_of(moment: &Moment, words: &[String]) -> bool {
    let words = words.join(" ").to_lowercase();
    let words: Vec<&str> = words.split_whitespace().collect();
    count_in(&moment.event_text(), &words) > 0
}

/// Saves the example, after adding its cue to the note. If the cue is refused, nothing is saved.
///
/// It replaces any example of the same note and moment, whose cue then leaves the note.
pub fn save(paths: &Paths, example: &Example) -> Result<()> {
    let mut examples = Feedback::load(paths).examples;
    let index = examples.iter().position(|other| other.id() == example.id());
    let replaced = index.map(|index| examples.remove(index));
    let dropped = replaced.as_ref().and_then(|old| sole_cue(old, &examples));

    change_cues(paths, &example.note, dropped, example.cue.as_deref())?;
    example.save(paths)
}

/// Removes the latest of the examples that are meant, and its cue. Returns the example.
pub fn undo(paths: &Paths, is_meant: impl Fn(&Example) -> bool) -> Result<Example> {
    let example = feedback::remove_latest(paths, is_meant)?;
    let others = Feedback::load(paths).examples;
    change_cues(paths, &example.note, sole_cue(&example, &others), None)?;
    Ok(example)
}

/// Returns the example's cue, unless another example has taught the note the same.
fn sole_cue<'a>(example: &'a Example, others: &[Example]) -> Option<&'a str> {
    let is_shared = |other: &Example| other.note == example.note && other.cue == example.cue;
    example
        .cue
        .as_deref()
        .filter(|_| !others.iter().any(is_shared))
}

fn change_cues(paths: &Paths, id: &str, dropped: Option<&str>, added: Option<&str>) -> Result<()> {
    if dropped.is_none() && added.is_none() {
        return Ok(());
    }
    let here = Location::here(paths)?;
    let mut writer = Writer::lock(paths)?;
    if added.is_none() && writer.store().existing(id).is_none() {
        return Ok(());
    }

    let mut cues = writer.store().get(id)?.taught_cues;
    cues.retain(|cue| Some(cue) != dropped.map(squeeze).as_ref());
    cues.extend(added.map(str::to_owned));
    let changes = Edit {
        taught_cues: Some(cues),
        ..Edit::default()
    };
    upkeep::edit(&mut writer, &here, id, changes, SecretPolicy::Refuse)?;
    Ok(())
}
