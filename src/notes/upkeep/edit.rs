//! Changing a note's fields, by flags or as a file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use oncue_base::files;

use crate::note::{Note, Triggers, anchor_hash, parse_time};
use crate::project::{Location, located};
use crate::secrets::SecretPolicy;
use crate::store::{self, format};
use crate::team::{self, Shared};
use crate::writer::Writer;

/// The changes to make to a note. The default makes none.
#[derive(Default, PartialEq)]
pub struct Edit {
    pub text: Option<String>,
    pub when: Option<String>,
    /// These take the place of the note's own.
    pub cues: Option<Vec<String>>,
    pub taught_cues: Option<Vec<String>>,
    pub at_end: Option<bool>,
    pub repeat: Option<bool>,
    pub clears_triggers: bool,
    pub clears_guard: bool,
    /// Whether the condition and a trigger must both hold again.
    pub clears_either: bool,
    /// Each kind of trigger that is given here takes the place of the note's own.
    pub triggers: Triggers,
    pub scope: Option<Scope>,
    pub expiry: Option<Expiry>,
    pub anchor: Option<Anchor>,
    pub priority: Option<i8>,
}

#[derive(PartialEq)]
pub enum Scope {
    Global,
    Project(PathBuf),
}

#[derive(Debug, PartialEq)]
pub enum Expiry {
    Never,
    At(Timestamp),
}

#[derive(PartialEq)]
pub enum Anchor {
    None,
    File(PathBuf),
}

/// Makes the changes to a stored note, and returns it.
pub fn edit(
    writer: &mut Writer,
    here: &Location,
    id: &str,
    changes: Edit,
    secrets: SecretPolicy,
) -> Result<Note> {
    let stored = writer.store().get(id)?;
    let mut note = stored.clone();
    changes.apply(&mut note, here)?;

    secrets.check(&note, Some(&stored))?;
    super::save(writer, here, note, secrets)
}

/// Makes the changes to a stored note, and shares it with the team if it was the user's alone.
pub fn edit_and_share(
    writer: &mut Writer,
    here: &Location,
    id: &str,
    changes: Edit,
    secrets: SecretPolicy,
) -> Result<Shared> {
    let mut note = writer.store().get(id)?;
    changes.apply(&mut note, here)?;

    if note.metadata.team.is_some() {
        team::share(writer, here, note, secrets)
    } else {
        team::promote(writer, here, note, secrets)
    }
}

/// Saves what the user made of a file in an editor, unless the file is no longer `before`.
pub fn save_edited_file(
    writer: &mut Writer,
    path: &Path,
    before: &str,
    after: &str,
    secrets: SecretPolicy,
) -> Result<Note> {
    let id = store::id_of(path).unwrap_or_default();
    let note = format::parse(id, after)?;
    secrets.check(&note, format::parse(id, before).ok().as_ref())?;
    ensure!(
        files::read_text(path)? == before,
        "something else changed it meanwhile"
    );

    writer.overwrite(path, &note, after)?;
    Ok(note)
}

impl Edit {
    /// Changes the note in memory. `write` fills in a new note this way too.
    pub fn apply(self, note: &mut Note, here: &Location) -> Result<()> {
        let was_judged_guard = note.is_judged_guard();
        if let Some(text) = self.text {
            note.content = text;
            note.metadata.confirmed = Some(store::now());
            // The note no longer says what the agent reads in its source.
            note.metadata.loaded = None;
        }
        if let Some(when) = self.when {
            note.when = when;
            note.or_when.clear();
            note.metadata.derived = false;
        }
        if note.when.is_empty() {
            note.cues.clear();
            note.taught_cues.clear();
        }
        if let Some(cues) = self.cues {
            note.cues = cues;
        }
        if let Some(cues) = self.taught_cues {
            note.taught_cues = cues;
        }
        if let Some(at_end) = self.at_end {
            note.at_end = at_end;
        }
        if let Some(repeat) = self.repeat {
            note.repeat = repeat;
        }

        if self.clears_triggers {
            // A guard that has a condition does not need the triggers.
            note.triggers = Triggers {
                guard: was_judged_guard,
                ..Triggers::default()
            };
        }
        if self.clears_guard {
            note.triggers.guard = false;
        }
        if self.clears_either || note.when.is_empty() {
            note.triggers.either = false;
        }
        overlay(&mut note.triggers, self.triggers);

        if let Some(scope) = self.scope {
            set_scope(note, scope, here)?;
        }
        if let Some(anchor) = self.anchor {
            set_anchor(note, anchor, here)?;
        }
        match self.expiry {
            Some(Expiry::At(end)) => note.metadata.expires = Some(end),
            Some(Expiry::Never) => note.metadata.expires = None,
            None => {}
        }
        if let Some(priority) = self.priority {
            note.metadata.priority = priority;
        }
        Ok(())
    }
}

fn overlay(triggers: &mut Triggers, given: Triggers) {
    let Triggers {
        always,
        paths,
        keywords,
        commands,
        adds,
        adds_in,
        outputs,
        tools,
        all_of,
        either,
        guard,
    } = given;
    triggers.always |= always;
    triggers.either |= either;
    triggers.guard |= guard;

    replace_if_given(&mut triggers.paths, paths);
    replace_if_given(&mut triggers.keywords, keywords);
    replace_if_given(&mut triggers.commands, commands);
    replace_if_given(&mut triggers.adds, adds);
    replace_if_given(&mut triggers.adds_in, adds_in);
    replace_if_given(&mut triggers.outputs, outputs);
    replace_if_given(&mut triggers.tools, tools);
    replace_if_given(&mut triggers.all_of, all_of);
}

fn replace_if_given<T>(list: &mut Vec<T>, given: Vec<T>) {
    if !given.is_empty() {
        *list = given;
    }
}

fn set_scope(note: &mut Note, scope: Scope, here: &Location) -> Result<()> {
    ensure!(
        note.metadata.team.is_none(),
        "a team's note stays with its repository"
    );

    let project = match scope {
        Scope::Global => None,
        Scope::Project(project) => Some(project),
    };

    // A relative anchor would name another file in another project. One that is gone has moved.
    let has_same_files = match (&note.project, &project) {
        (Some(old), Some(new)) => !old.exists() || (here.is_project(old) && here.is_project(new)),
        _ => false,
    };
    if !has_same_files {
        note.metadata.anchor = note.anchor_path(here);
    }
    note.project = project;
    Ok(())
}

/// An anchor inside the note's project is kept relative, so that it holds in every checkout.
fn set_anchor(note: &mut Note, anchor: Anchor, here: &Location) -> Result<()> {
    let Anchor::File(file) = anchor else {
        note.metadata.anchor = None;
        note.metadata.anchor_hash = None;
        return Ok(());
    };

    let file = located(&file)?;
    note.metadata.anchor_hash = Some(anchor_hash(&file)?);

    let top = note
        .project
        .as_deref()
        .map(|project| here.top_of(Some(project)));
    let relative = top.and_then(|top| file.strip_prefix(top).ok());
    note.metadata.anchor = Some(relative.unwrap_or(&file).to_owned());
    Ok(())
}

impl FromStr for Expiry {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "never" {
            return Ok(Self::Never);
        }
        ensure!(
            !has_unit_m(text),
            "--expires {text} could mean minutes or months: write `min` or `mo`"
        );

        let end = parse_moment(text).or_else(|_| parse_span(text)).ok();
        let end = end.with_context(|| {
            format!(
                "--expires takes a date such as 2027-03-01, a span such as 30d, or never, \
                 not {text:?}"
            )
        })?;
        Ok(Self::At(end))
    }
}

/// Whether the span is a number and `m`, which jiff takes for minutes and many people for months.
fn has_unit_m(span: &str) -> bool {
    let number = span.trim().strip_suffix('m');
    number.is_some_and(|number| number.trim().parse::<f64>().is_ok())
}

/// A time of day with no zone is read on the user's own clock.
fn parse_moment(text: &str) -> Result<Timestamp> {
    let is_local_time = text.contains(':') && text.parse::<Timestamp>().is_err();
    if !is_local_time {
        return parse_time(text);
    }
    let time = text.parse::<DateTime>()?;
    Ok(time.to_zoned_datetime(TimeZone::system())?.timestamp())
}

fn parse_span(text: &str) -> Result<Timestamp> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    Ok(now.checked_add(text.parse::<Span>()?)?.timestamp())
}
