//! Turns another tool's rule file into notes, with the triggers that its frontmatter asks for.

use std::path::Path;

use oncue_notes::note::{Off, Triggers};

use super::frontmatter::{Document, Frontmatter};
use super::split::{self, Lists};
use super::{MAX_FREQUENT_BYTES, MAX_WHOLE_BYTES, ParsedNote};
use super::{condition, fits_one_note, whole_file};
use crate::format::lower_case_name;

const GLOB_KEYS: [&str; 4] = ["paths", "globs", "applyto", "filematchpattern"];
const GLOBS_FOR_EVERY_FILE: [&str; 3] = ["*", "**", "**/*"];

/// When the rule's own tool puts it before the model.
#[derive(Clone, Copy, PartialEq)]
enum Activation {
    Always,
    /// The user has to ask for the rule.
    Manual,
    /// The rule's globs, keywords or description decide.
    Conditional,
}

pub fn notes(path: &Path, document: &Document) -> Vec<ParsedNote> {
    let Document { fields, body, .. } = document;

    let mut triggers = declared_triggers(fields);
    let activation = activation(path, fields, &triggers);
    if activation == Activation::Always {
        triggers = Triggers::default();
    }

    let max_bytes = if triggers.paths.is_empty() {
        MAX_WHOLE_BYTES
    } else {
        MAX_FREQUENT_BYTES
    };
    let mut notes = if fits_one_note(body, max_bytes) {
        triggers.always = activation == Activation::Always;
        vec![whole_rule(document, &triggers)]
    } else {
        split::notes(body, Lists::OneSubject)
    };

    for ParsedNote { note, .. } in &mut notes {
        note.triggers = triggers.clone();
        if activation != Activation::Conditional && note.metadata.off.is_none() {
            note.metadata.off = Some(Off::Unconfirmed);
        }
    }
    notes
}

/// Returns the rule's globs, or its keywords if it has no globs.
fn declared_triggers(fields: &Frontmatter) -> Triggers {
    let mut triggers = Triggers::default();
    for key in GLOB_KEYS {
        triggers.paths.extend(fields.list(key));
    }
    if triggers.paths.is_empty() {
        triggers.keywords = fields.list("triggers");
    } else if triggers.paths.iter().all(|glob| glob.starts_with('!')) {
        triggers.paths.insert(0, "**".to_owned());
    }
    triggers
}

fn activation(path: &Path, fields: &Frontmatter, triggers: &Triggers) -> Activation {
    let matches_every_file = |glob: &String| GLOBS_FOR_EVERY_FILE.contains(&glob.as_str());
    let has_exception = triggers.paths.iter().any(|glob| glob.starts_with('!'));
    let says_always = fields.is("alwaysapply", "true")
        || fields.is("trigger", "always_on")
        || fields.is("inclusion", "always")
        || (triggers.paths.iter().any(matches_every_file) && !has_exception);
    if says_always {
        return Activation::Always;
    }
    if fields.is("trigger", "manual") || fields.is("inclusion", "manual") {
        return Activation::Manual;
    }
    if triggers.is_exact() || !fields.description().is_empty() {
        return Activation::Conditional;
    }

    // A rule that does not say when it applies is manual in Cursor, and always on elsewhere.
    let is_for_cursor = lower_case_name(path).ends_with(".mdc") || fields.has("alwaysapply");
    if is_for_cursor {
        Activation::Manual
    } else {
        Activation::Always
    }
}

/// A rule with triggers needs no condition. Any other takes its description, or a derived one.
fn whole_rule(document: &Document, triggers: &Triggers) -> ParsedNote {
    let body = document.body;
    if triggers.always || triggers.is_exact() {
        return whole_file(body, body, String::new());
    }

    let description = document.fields.description();
    if !description.is_empty() {
        return whole_file(body, body, description);
    }

    let mut parsed = whole_file(body, body, condition::derive(&[], &[body]));
    parsed.note.metadata.derived = true;
    parsed
}
