//! Saving a new note, from the command line or from an agent, and what its writer should be warned of.

use anyhow::Result;

use crate::hook::LONGEST_HINT;
use crate::note::Note;
use crate::paths::Paths;
use crate::project::Place;
use crate::route::is_too_broad;
use crate::store::Store;
use crate::triggers::compiled::{Change, Compiled};

const MOST_ALWAYS_ON: usize = 6;

/// Returns the line that says so, which the hook reads too, and any warnings.
pub fn save(paths: &Paths, note: Note) -> Result<(String, Vec<String>)> {
    note.clone().tidied()?;
    let change = Change::begin(paths);
    let (note, is_new) = Store::new(paths).add(note)?;
    let compiled = change.finish(std::slice::from_ref(&note.id));
    Ok((format!("{} {}", if is_new { "Saved" } else { "Already saved as" }, note.id), warnings(&note, &compiled)))
}

pub fn warnings(note: &Note, compiled: &Compiled) -> Vec<String> {
    let mut warnings = Vec::new();
    let letters = || note.when.chars().filter(|letter| letter.is_alphabetic());
    let is_latin = |letter: &char| *letter <= '\u{24f}';
    if 2 * letters().filter(is_latin).count() < letters().count() {
        warnings.push("the models read English, and will judge a condition in this script badly or not at all".into());
    }
    if !note.when.is_empty() && !note.triggers.is_exact() && is_too_broad(&note.when) {
        let advice = "name a topic, action or file, or make it an --always note";
        warnings.push(format!("this condition is so broad that it would hold nearly always: {advice}"));
    }
    if note.content.encode_utf16().count() > LONGEST_HINT {
        warnings
            .push(format!("a hint holds {LONGEST_HINT} characters, so the agent will only be pointed to this note"));
    }
    if note.triggers.always {
        let place = Place::of(&note.project.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default());
        let count =
            compiled.rules.iter().filter(|rule| rule.triggers.always && place.is_in(rule.project.as_deref())).count();
        if count > MOST_ALWAYS_ON {
            warnings.push(format!(
                "{count} notes are now always on here, and past {MOST_ALWAYS_ON} they crowd the agent's context: give some a condition"
            ));
        }
    }
    warnings
}
