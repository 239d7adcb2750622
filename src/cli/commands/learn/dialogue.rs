//! Asks the user to accept, edit or reject each proposal. Each answer takes effect at once.

use std::slice;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_learn::{Proposal, rejections};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::secrets::SecretPolicy;
use oncue_operations::saving::{self, Destination};
use oncue_router::is_about_turn_end;

use super::display::describe;
use crate::output;

enum Outcome {
    Saved,
    NotSaved,
    Quit,
}

/// Returns how many notes were saved.
pub fn ask_about_each(
    environment: &Environment,
    here: &Location,
    proposals: &[Proposal],
) -> Result<usize> {
    let likely = proposals.partition_point(Proposal::is_likely);
    let mut saved = 0;
    for (index, proposal) in proposals.iter().enumerate() {
        if index > 0 && index == likely && !wants_more(proposals.len() - likely)? {
            break;
        }

        say!(
            "\n{} of {}: {}",
            index + 1,
            proposals.len(),
            describe(proposal, here)
        );
        match ask_about(environment, here, proposal)? {
            Outcome::Saved => saved += 1,
            Outcome::NotSaved => {}
            Outcome::Quit => break,
        }
    }

    if !proposals.is_empty() {
        let notes = counted(saved, "note");
        say!("\n{notes} saved. What you did not decide on comes again next time.");
    }
    Ok(saved)
}

fn wants_more(left: usize) -> Result<bool> {
    let question = format!("\nThe other {left} are less likely to be worth a note. Go on? [y/N] ");
    Ok(matches!(
        output::ask(&question)?.as_deref(),
        Some("y" | "yes")
    ))
}

fn ask_about(environment: &Environment, here: &Location, proposal: &Proposal) -> Result<Outcome> {
    loop {
        let answer = output::ask("[a]ccept, [e]dit, [r]eject, [s]kip or [q]uit? ")?;
        let note = match answer.as_deref() {
            Some("a" | "accept" | "y" | "yes") => Some(proposal.note(here)),
            Some("e" | "edit") => edited(proposal.note(here), here)?,
            Some("r" | "reject") => {
                settle(environment, proposal)?;
                return Ok(Outcome::NotSaved);
            }
            Some("s" | "skip" | "n" | "no" | "") => return Ok(Outcome::NotSaved),
            Some("q" | "quit") | None => return Ok(Outcome::Quit),
            Some(_) => continue,
        };
        let Some(note) = note else {
            return Ok(Outcome::Quit);
        };

        match saving::save(
            environment,
            note,
            Destination::Own,
            SecretPolicy::Refuse,
            here,
        ) {
            Ok(saved) => {
                output::saved(&saved)?;
                settle(environment, proposal)?;
                return Ok(Outcome::Saved);
            }
            Err(error) => output::complain("error", &format!("{error:#}")),
        }
    }
}

/// An accepted proposal is remembered too, since an edit may leave nothing of its words.
fn settle(environment: &Environment, proposal: &Proposal) -> Result<()> {
    rejections::reject(&environment.paths, slice::from_ref(&proposal.id))
}

/// Returns None at the end of input.
fn edited(mut note: Note, here: &Location) -> Result<Option<Note>> {
    say!("Press Enter to keep a field as it is.");
    let Some(text) = output::ask_for_text("text: ")? else {
        return Ok(None);
    };
    if !text.is_empty() {
        note.content = text;
    }

    let Some(when) = output::ask_for_text("when: ")? else {
        return Ok(None);
    };
    if !when.is_empty() {
        note.at_end = is_about_turn_end(&when);
        note.when = when;
        // The taught cue only made up for a condition that was guessed.
        note.taught_cues.clear();
    }

    if !note.cues.is_empty() {
        match output::ask("keep the cues? [Y/n] ")?.as_deref() {
            Some("n" | "no") => {
                note.cues.clear();
                note.taught_cues.clear();
            }
            Some(_) => {}
            None => return Ok(None),
        }
    }

    loop {
        match output::ask("scope, [p]roject or [g]lobal: ")?.as_deref() {
            Some("g" | "global") => note.project = None,
            Some("p" | "project") if note.project.is_none() => match here.project_for_notes() {
                Ok(project) => note.project = Some(project),
                Err(error) => {
                    output::complain("error", &format!("{error:#}"));
                    continue;
                }
            },
            Some("p" | "project" | "") => {}
            Some(_) => continue,
            None => return Ok(None),
        }
        return Ok(Some(note));
    }
}
