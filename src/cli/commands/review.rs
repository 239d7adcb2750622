//! `oncue review`

use std::io::IsTerminal;

use anyhow::Result;
use indicatif::ProgressBar;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::excerpt;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::upkeep;
use oncue_notes::writer::Writer;
use oncue_operations::review::{self, Finding};

use super::forget;
use crate::output;

const SHOWN_TEXT: usize = 300;
const SHOWN_RULE: usize = 200;

#[derive(clap::Args)]
pub struct Review {
    /// Say that these notes still hold: renews their date and anchor, and turns on an imported rule
    #[arg(long, value_name = "ID", num_args = 1..)]
    confirm: Vec<String>,
    /// Give the first note the second's condition and triggers too, and forget the second
    #[arg(long, value_names = ["KEEP", "OTHER"], num_args = 2, action = clap::ArgAction::Set)]
    merge: Vec<String>,
    /// Make the second note replace the first
    #[arg(long, value_names = ["OLD", "NEW"], num_args = 2, action = clap::ArgAction::Set)]
    supersede: Vec<String>,
    /// Forget these notes
    #[arg(long, value_name = "ID", num_args = 1..)]
    forget: Vec<String>,
    /// Print the findings as a JSON array, and ask nothing
    #[arg(long, conflicts_with_all = ["confirm", "merge", "supersede", "forget"])]
    json: bool,
}

enum Decision<'a> {
    Confirm(&'a str),
    Merge { keep: &'a str, other: &'a str },
    Supersede { old: &'a str, new: &'a str },
    Forget(&'a str),
}

impl Review {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let here = Location::here(paths)?;

        let decisions = self.decisions(&Store::new(paths))?;
        if !decisions.is_empty() {
            return carry_out_all(paths, &here, decisions);
        }

        let findings = find(environment, &here)?;
        if self.json {
            output::json(&findings)
        } else if findings.is_empty() {
            say!("Nothing to review.");
            Ok(())
        } else if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
            ask_about_each(paths, &here, &findings)
        } else {
            show_all(&findings)
        }
    }

    /// Returns what the flags decide, once every id in them is known to be a note's.
    fn decisions(&self, store: &Store) -> Result<Vec<Decision<'_>>> {
        for id in [&self.confirm, &self.merge, &self.supersede, &self.forget]
            .into_iter()
            .flatten()
        {
            store.find(id)?;
        }

        let mut decisions: Vec<_> = self
            .confirm
            .iter()
            .map(|id| Decision::Confirm(id))
            .collect();
        if let [keep, other] = self.merge.as_slice() {
            decisions.push(Decision::Merge { keep, other });
        }
        if let [old, new] = self.supersede.as_slice() {
            decisions.push(Decision::Supersede { old, new });
        }
        decisions.extend(self.forget.iter().map(|id| Decision::Forget(id)));
        Ok(decisions)
    }
}

fn find(environment: &Environment, here: &Location) -> Result<Vec<Finding>> {
    let bar = ProgressBar::no_length();
    let report = review::review(environment, here, |compared, total| {
        bar.set_length(total as u64);
        bar.set_position(compared as u64);
    })?;
    bar.finish_and_clear();

    output::warn_of(&report.warnings);
    Ok(report.findings)
}

fn show_all(findings: &[Finding]) -> Result<()> {
    for finding in findings {
        show(finding)?;
        say!("");
    }
    say!("Settle them with --confirm ID, --merge KEEP OTHER, --supersede OLD NEW or --forget ID.");
    Ok(())
}

fn show(finding: &Finding) -> Result<()> {
    say!("{}: {}", finding.kind, finding.reason);
    for (number, note) in (1..).zip(&finding.notes) {
        say!(
            "  {number}. [{}] {}",
            note.label(),
            excerpt(&note.content, SHOWN_TEXT, 0)
        );
        say!("     when: {}", excerpt(&note.firing_rule(), SHOWN_RULE, 0));
    }
    Ok(())
}

fn ask_about_each(paths: &Paths, here: &Location, findings: &[Finding]) -> Result<()> {
    let store = Store::new(paths);
    for finding in findings {
        // An earlier answer may have forgotten one of the notes.
        if finding
            .notes
            .iter()
            .any(|note| store.existing(&note.id).is_none())
        {
            continue;
        }

        show(finding)?;
        let Some(decisions) = ask(&finding.notes, here)? else {
            break;
        };
        if let Err(error) = carry_out_all(paths, here, decisions) {
            output::warn_of(&[error]);
        }
        say!("");
    }
    Ok(())
}

/// Asks until the answer is one of the choices. Returns None if the user quits.
fn ask<'a>(notes: &'a [Note], here: &Location) -> Result<Option<Vec<Decision<'a>>>> {
    const FOR_A_PAIR: &str = "keep only [1] or [2] and supersede the other, [f1] [f2] forget";

    let choices = match notes {
        [first, second] if upkeep::merged(first.clone(), second, here).is_ok() => {
            format!("[c]onfirm both, [m]erge 2 into 1, {FOR_A_PAIR}")
        }
        [_, _] => format!("[c]onfirm both, {FOR_A_PAIR}"),
        _ => "[c]onfirm, [f]orget".to_owned(),
    };
    let ids: Vec<&str> = notes.iter().map(|note| note.id.as_str()).collect();

    loop {
        let answer = output::ask(&format!("{choices}, Enter to skip, [q]uit: "))?;
        let decisions = match (answer.as_deref(), ids.as_slice()) {
            (None | Some("q"), _) => return Ok(None),
            (Some(""), _) => Vec::new(),
            (Some("c"), _) => ids.iter().copied().map(Decision::Confirm).collect(),
            (Some("f"), [id]) | (Some("f1"), [id, _]) | (Some("f2"), [_, id]) => {
                vec![Decision::Forget(id)]
            }
            (Some("m"), [keep, other]) => vec![Decision::Merge { keep, other }],
            (Some("1"), [new, old]) | (Some("2"), [old, new]) => {
                vec![Decision::Supersede { old, new }]
            }
            _ => continue,
        };
        return Ok(Some(decisions));
    }
}

fn carry_out_all(paths: &Paths, here: &Location, decisions: Vec<Decision>) -> Result<()> {
    for decision in decisions {
        decision.carry_out(paths, here)?;
    }
    Ok(())
}

impl Decision<'_> {
    fn carry_out(self, paths: &Paths, here: &Location) -> Result<()> {
        match self {
            Self::Confirm(id) => {
                let note = upkeep::confirm(&mut Writer::lock(paths)?, here, id)?;
                say!("Confirmed {}", note.id);
            }
            Self::Merge { keep, other } => {
                let merged = upkeep::merge(&mut Writer::lock(paths)?, here, keep, other)?;
                let kept = merged.kept.id;
                let forgotten = merged.forgotten_id;
                say!("Merged {forgotten} into {kept}; `oncue restore` brings it back");
                if merged.became_global {
                    say!("{kept} now applies in every project, as {forgotten} did");
                }
            }
            Self::Supersede { old, new } => {
                let pair = upkeep::supersede(&mut Writer::lock(paths)?, here, old, new)?;
                say!("{} now replaces {}", pair.new.id, pair.old.id);
            }
            Self::Forget(id) => forget::forget_ids(paths, &[id.to_owned()])?,
        }
        Ok(())
    }
}
