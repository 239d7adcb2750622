//! The steps that put a note in force. Several things may keep it off, so each step is tried on a
//! copy of the note, and the rule is then asked again.

use oncue_notes::eligibility::{Audience, Corrections, Eligibility, Exclusion};
use oncue_notes::note::{Note, Off};
use oncue_notes::project::Location;
use oncue_notes::team;

use super::steps::Steps;

const NO_FLAGS: &[&str] = &[];

/// Adds the steps that put the note in force for this audience, which is at `location`.
pub(super) fn add_steps(
    note: &Note,
    notes: &[Note],
    audience: &Audience,
    location: &Location,
    steps: &mut Steps,
) {
    let mut note = note.clone();
    let mut others = notes.to_vec();
    others.retain(|other| other.metadata.is_correction());

    loop {
        let corrections = Corrections::among(&others);
        let exclusion = match audience.eligibility(&note, &corrections) {
            Eligibility::InForce => return,
            Eligibility::ReplacedBy(_) => None,
            Eligibility::NotInForce(exclusion) => Some(exclusion),
        };

        // A note that is corrected is off for as long as its correction is.
        let is_own = matches!(
            exclusion,
            Some(Exclusion::OtherProject | Exclusion::TeamFileGone)
        );
        let corrects = |other: &Note| other.metadata.replaces.contains(&note.id);
        let correction = others
            .iter()
            .position(|other| corrects(other) && location.admits(other));
        if let Some(index) = correction.filter(|_| !is_own) {
            forget_corrections(others.remove(index).id, &note.id, &mut others, steps);
        } else if !exclusion.is_some_and(|exclusion| lift(exclusion, &mut note, location, steps)) {
            return;
        }
    }
}

/// Forgets a correction, and all that correct it in turn, which have its firing rule. The note
/// with the id `kept` is among those if they form a cycle.
fn forget_corrections(first: String, kept: &str, others: &mut Vec<Note>, steps: &mut Steps) {
    let mut ids = vec![first];
    while let Some(index) = others.iter().position(|other| {
        other.id != kept && other.metadata.replaces.iter().any(|id| ids.contains(id))
    }) {
        ids.push(others.remove(index).id);
    }

    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    steps.run("forget", &ids, NO_FLAGS);
    steps
        .cautions
        .push(format!("this forgets what corrects it: {}", ids.join(", ")));
}

/// Adds the step that ends one exclusion. Returns whether the note was changed to match, so that
/// the rule can be asked again.
fn lift(exclusion: Exclusion, note: &mut Note, location: &Location, steps: &mut Steps) -> bool {
    let id = note.id.clone();
    match exclusion {
        Exclusion::OtherProject if note.metadata.team.is_some() => {
            write_copy(note, location, steps);
            return false;
        }
        Exclusion::OtherProject => {
            steps.edit(&["--global"]);
            steps
                .cautions
                .push("it then applies in every project".to_owned());
            note.project = None;
        }
        Exclusion::TeamFileGone => return lift_for_team(note, location, steps),
        Exclusion::Muted => {
            steps.run("unmute", &[&id], NO_FLAGS);
            note.metadata.off = None;
        }
        Exclusion::Unconfirmed => {
            steps.run("review", &[], &[&format!("--confirm={id}")]);
            note.metadata.off = None;
        }
        Exclusion::Expired => {
            steps.edit(&["--expires", "never"]);
            note.metadata.expires = None;
        }
        // Its source decides these, and would again at the next import. A correction is the user's.
        Exclusion::Deprecated | Exclusion::LoadedByAgent => {
            steps.run("write", &[&note.content], &[&format!("--replaces={id}")]);
            steps
                .cautions
                .push("this saves it as a note of your own".to_owned());
            return false;
        }
        Exclusion::SourceChanged => {
            let source = note.metadata.source.clone().unwrap_or_default();
            steps.run("import", &[&source.to_string_lossy()], NO_FLAGS);
            steps
                .cautions
                .push("it then says what its source says now".to_owned());
            return false;
        }
        Exclusion::CorrectionCycle | Exclusion::CorrectionExpired => return false,
    }
    true
}

fn lift_for_team(note: &mut Note, location: &Location, steps: &mut Steps) -> bool {
    let has_file = team::file_of(note, location).is_some_and(|file| file.is_file());
    if !has_file {
        write_copy(note, location, steps);
        return false;
    }

    if note
        .metadata
        .off
        .take_if(|off| *off == Off::Muted)
        .is_some()
    {
        steps.run("unmute", &[&note.id], NO_FLAGS);
    }
    steps.run("trust", &[&note.id], NO_FLAGS);
    note.metadata.team = None;
    true
}

/// A team's note stays with its file, so only a copy can apply where that is not.
fn write_copy(note: &Note, location: &Location, steps: &mut Steps) {
    let triggers = &note.triggers;
    let mut flags = Vec::new();
    if !note.when.is_empty() {
        flags.extend(["--when", &note.when]);
    }
    for (flag, values) in [
        ("--cue", &note.cues),
        ("--paths", &triggers.paths),
        ("--keywords", &triggers.keywords),
        ("--command", &triggers.commands),
        ("--adds", &triggers.adds),
        ("--adds-in", &triggers.adds_in),
        ("--output", &triggers.outputs),
        ("--tool", &triggers.tools),
    ] {
        flags.extend(values.iter().flat_map(|value| [flag, value]));
    }
    for (flag, is_set) in [
        ("--always", triggers.always),
        ("--either", triggers.either),
        ("--guard", triggers.guard),
        ("--at-end", note.at_end),
        ("--repeat", note.repeat),
    ] {
        flags.extend(is_set.then_some(flag));
    }

    let project = location.project.to_string_lossy();
    if location.project_for_notes().is_ok() {
        flags.extend(["--project", &project]);
    }
    steps.run("write", &[&note.content], &flags);
    steps
        .cautions
        .push("this saves a copy of your own".to_owned());
}
