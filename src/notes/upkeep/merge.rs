//! Making one note of two that say the same.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::clauses::may_have_exception;
use crate::eligibility::{Audience, Corrections, Eligibility, Exclusion};
use crate::history::Happening;
use crate::note::{CONDITION_START, MOST_CUES, Metadata, Note, Triggers};
use crate::project::Location;
use crate::secrets::SecretPolicy;
use crate::writer::Writer;

const OR: &str = ", or ";

pub struct Merged {
    pub kept: Note,
    pub forgotten_id: String,
    /// Whether the kept note has left its project, because the other applied everywhere.
    pub became_global: bool,
}

/// The ways in which a note can fire. Only notes of one kind can be merged.
#[derive(PartialEq)]
enum RuleKind {
    Always,
    AtEnd,
    Triggers,
    Condition,
    ConditionOnTriggers,
    ConditionOrTriggers,
}

/// Makes the note `keep` fire wherever `other` did too, and forgets `other`.
pub fn merge(writer: &mut Writer, here: &Location, keep: &str, other: &str) -> Result<Merged> {
    let keep = writer.store().get(keep)?;
    let other = writer.store().get(other)?;
    ensure!(keep.id != other.id, "a note cannot be merged with itself");
    check_will_be_in_force(writer, &keep, &other)?;

    let had_project = keep.project.is_some();
    let kept = merged(keep, &other, here)?;
    let kept = super::save(writer, here, kept, SecretPolicy::Refuse)?;
    super::forget(writer, here, std::slice::from_ref(&other.id))?;
    writer.history(&kept.id).record(Happening::Merged {
        other: other.id.clone(),
    });

    Ok(Merged {
        became_global: had_project && kept.project.is_none(),
        kept,
        forgotten_id: other.id,
    })
}

/// The policy of merging: a note with the text of `keep`, which fires wherever either did.
pub fn merged(mut keep: Note, other: &Note, here: &Location) -> Result<Note> {
    check_can_fire_as_one(&keep, other)?;

    let project = merged_project(&keep, other, here)?;
    if project != keep.project {
        keep.metadata.anchor = keep.anchor_path(here);
    }
    add_conditions(&mut keep, &other.conditions());
    let mut metadata = merged_metadata(keep.metadata, &other.metadata);
    metadata.replaces.retain(|id| *id != keep.id);

    let note = Note {
        id: keep.id,
        content: keep.content,
        when: keep.when,
        or_when: keep.or_when,
        cues: merged_cues(keep.cues, &other.cues),
        taught_cues: merged_cues(keep.taught_cues, &other.taught_cues),
        at_end: keep.at_end,
        repeat: keep.repeat || other.repeat,
        triggers: merged_triggers(keep.triggers, &other.triggers),
        project,
        created: keep.created,
        metadata,
        extra: keep.extra,
    };
    note.tidied()
}

fn check_can_fire_as_one(keep: &Note, other: &Note) -> Result<()> {
    const REMEDY: &str = "use --supersede, which keeps both ways of firing";

    let kind = |note: &Note| match (note.triggers.guard, RuleKind::of(note)) {
        (true, RuleKind::Triggers) => "a guard".to_owned(),
        (true, kind) => format!("a guard with {kind}"),
        (false, kind) => kind.to_string(),
    };
    ensure!(
        kind(keep) == kind(other),
        "cannot merge {} ({}) with {} ({}): {REMEDY}",
        keep.id,
        kind(keep),
        other.id,
        kind(other)
    );

    // A note has one list of requirements, and one set of files for all that it finds added.
    let ours = &keep.triggers;
    let theirs = &other.triggers;
    let requirements_fit =
        ours.all_of.is_empty() || theirs.all_of.is_empty() || ours.all_of == theirs.all_of;
    let files_fit =
        ours.adds.is_empty() || theirs.adds.is_empty() || ours.adds_in == theirs.adds_in;
    ensure!(
        requirements_fit && files_fit,
        "cannot merge {} with {}, since one note cannot hold the patterns of both: {REMEDY}",
        keep.id,
        other.id
    );
    Ok(())
}

/// Merging into a note that stays silent would silence both. An expiry is mended by the merge.
fn check_will_be_in_force(writer: &Writer, keep: &Note, other: &Note) -> Result<()> {
    let notes = writer.store().list()?.notes;
    let corrections = Corrections::among(notes.iter().filter(|note| note.id != other.id));

    let reason = match Audience::anywhere().eligibility(keep, &corrections) {
        Eligibility::InForce | Eligibility::NotInForce(Exclusion::Expired) => return Ok(()),
        // Saving checks the file in this checkout, which may not be the project's main one.
        Eligibility::NotInForce(Exclusion::TeamFileGone) if keep.metadata.off.is_none() => {
            return Ok(());
        }
        Eligibility::NotInForce(exclusion) => exclusion.to_string(),
        Eligibility::ReplacedBy(correction) => format!("{} replaces it", correction.id),
    };
    bail!(
        "cannot merge into {}, since {reason}: keep {} instead",
        keep.id,
        other.id
    )
}

fn merged_project(keep: &Note, other: &Note, here: &Location) -> Result<Option<PathBuf>> {
    let is_here = |note: &Note| {
        note.project
            .as_ref()
            .is_some_and(|own| here.is_project(own))
    };
    if keep.project == other.project || (is_here(keep) && is_here(other)) {
        return Ok(keep.project.clone());
    }
    let one_is_global = keep.project.is_none() || other.project.is_none();
    ensure!(
        one_is_global && keep.metadata.team.is_none(),
        "cannot merge {} with {}: they apply in different projects",
        keep.id,
        other.id
    );
    Ok(None)
}

/// Two short and plain conditions read well as one. Any others stay apart, to be judged alone.
fn add_conditions(note: &mut Note, conditions: &[&str]) {
    for condition in conditions {
        if has_condition(note, condition) {
            continue;
        }

        let joined = format!("{}{OR}{condition}", note.when);
        let are_two = conditions.len() == 1 && !note.metadata.derived;
        if are_two && !may_have_exception(&joined) && joined.len() <= CONDITION_START {
            note.when = joined;
        } else {
            note.or_when.push((*condition).to_owned());
        }
    }
}

fn has_condition(note: &Note, condition: &str) -> bool {
    let is_same = |own: &str| own.to_lowercase() == condition.to_lowercase();
    let covers =
        |own: &str| is_same(own) || (!may_have_exception(own) && own.split(OR).any(is_same));
    note.conditions().into_iter().any(covers)
}

/// Where there are too many, each note keeps an equal share.
fn merged_cues(mut keep: Vec<String>, other: &[String]) -> Vec<String> {
    keep.truncate(MOST_CUES - other.len().min(MOST_CUES / 2));
    let mut cues = union(keep, other);
    cues.truncate(MOST_CUES);
    cues
}

fn merged_triggers(keep: Triggers, other: &Triggers) -> Triggers {
    Triggers {
        always: keep.always,
        paths: union(keep.paths, &other.paths),
        keywords: union(keep.keywords, &other.keywords),
        commands: union(keep.commands, &other.commands),
        adds: union(keep.adds, &other.adds),
        adds_in: union(keep.adds_in, &other.adds_in),
        outputs: union(keep.outputs, &other.outputs),
        tools: union(keep.tools, &other.tools),
        all_of: union(keep.all_of, &other.all_of),
        either: keep.either,
        guard: keep.guard,
    }
}

fn merged_metadata(keep: Metadata, other: &Metadata) -> Metadata {
    let later_expiry = keep.expires.zip(other.expires).map(|(a, b)| a.max(b));
    Metadata {
        replaces: union(keep.replaces, &other.replaces),
        correction: keep.correction,
        priority: keep.priority.max(other.priority),
        confirmed: keep.confirmed,
        expires: later_expiry,
        anchor: keep.anchor,
        anchor_hash: keep.anchor_hash,
        off: keep.off,
        source: keep.source,
        derived: keep.derived,
        loaded: keep.loaded,
        team: keep.team,
    }
}

fn union<T: Clone + PartialEq>(mut items: Vec<T>, more: &[T]) -> Vec<T> {
    for item in more {
        if !items.contains(item) {
            items.push(item.clone());
        }
    }
    items
}

impl RuleKind {
    fn of(note: &Note) -> Self {
        if note.triggers.always {
            Self::Always
        } else if note.at_end {
            Self::AtEnd
        } else if note.when.is_empty() {
            Self::Triggers
        } else if note.triggers.either {
            Self::ConditionOrTriggers
        } else if note.triggers.is_exact() {
            Self::ConditionOnTriggers
        } else {
            Self::Condition
        }
    }
}

impl fmt::Display for RuleKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Always => "always on",
            Self::AtEnd => "for the end of a turn",
            Self::Triggers => "exact triggers",
            Self::Condition => "a condition",
            Self::ConditionOnTriggers => "a condition beside exact triggers",
            Self::ConditionOrTriggers => "a condition or exact triggers",
        })
    }
}
