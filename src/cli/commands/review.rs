//! `oncue review`

use std::io::IsTerminal;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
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
const COMPARING_BAR: &str = "Comparing notes {wide_bar} {pos}/{len} {eta}";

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

/// One answer to a finding. The user types the part of its label that is in brackets.
struct Choice<'a> {
    label: &'static str,
    decisions: Vec<Decision<'a>>,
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
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(COMPARING_BAR)?);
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
    say!("These are for the user to settle, since the models can be wrong.");
    say!("The flags are --confirm ID, --merge KEEP OTHER, --supersede OLD NEW and --forget ID.");
    Ok(())
}

fn show(finding: &Finding) -> Result<()> {
    say!("{}: {}", finding.kind, finding.reason);
    for (index, note) in finding.notes.iter().enumerate() {
        let quote = finding.quotes.get(index);
        let part = quote.filter(|quote| quote.note_says_more);
        let text = part.map_or(&note.content, |quote| &quote.text);
        say!(
            "  {}. [{}] {}",
            index + 1,
            note.label(),
            excerpt(text, SHOWN_TEXT, 0)
        );
        say!("     when: {}", excerpt(&note.firing_rule(), SHOWN_RULE, 0));
        if part.is_some() {
            let id = shlex::try_quote(&note.id)?;
            say!("     The note says more than this. To change only this part: oncue edit {id}");
        }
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
        let Some(decisions) = ask(finding, here)? else {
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
fn ask<'a>(finding: &'a Finding, here: &Location) -> Result<Option<Vec<Decision<'a>>>> {
    let mut choices = choices(finding, here);
    let labels: Vec<&str> = choices.iter().map(|choice| choice.label).collect();
    let question = format!("{}, Enter to skip, [q]uit: ", labels.join(", "));

    loop {
        let answer = match output::ask(&question)?.as_deref() {
            None | Some("q") => return Ok(None),
            Some("") => return Ok(Some(Vec::new())),
            Some(answer) => format!("[{answer}]"),
        };
        let is_chosen = |choice: &Choice| choice.label.contains(&answer);
        if let Some(index) = choices.iter().position(is_chosen) {
            return Ok(Some(choices.swap_remove(index).decisions));
        }
    }
}

/// A note that says more than the conflicting statement is not offered for silencing.
fn choices<'a>(finding: &'a Finding, here: &Location) -> Vec<Choice<'a>> {
    let choice = |label, decision| Choice {
        label,
        decisions: vec![decision],
    };
    let [first, second] = finding.notes.as_slice() else {
        let id = &finding.notes[0].id;
        return vec![
            choice("[c]onfirm", Decision::Confirm(id)),
            choice("[f]orget", Decision::Forget(id)),
        ];
    };

    let mut choices = vec![Choice {
        label: "[c]onfirm both",
        decisions: vec![Decision::Confirm(&first.id), Decision::Confirm(&second.id)],
    }];
    if !finding.quotes[1].note_says_more {
        if upkeep::merged(first.clone(), second, here).is_ok() {
            let merge = Decision::Merge {
                keep: &first.id,
                other: &second.id,
            };
            choices.push(choice("[m]erge 2 into 1", merge));
        }
        choices.push(choice(
            "[1] supersedes 2",
            Decision::supersede(second, first),
        ));
        choices.push(choice("[f2] forget 2", Decision::Forget(&second.id)));
    }
    if !finding.quotes[0].note_says_more {
        choices.push(choice(
            "[2] supersedes 1",
            Decision::supersede(first, second),
        ));
        choices.push(choice("[f1] forget 1", Decision::Forget(&first.id)));
    }
    choices
}

fn carry_out_all(paths: &Paths, here: &Location, decisions: Vec<Decision>) -> Result<()> {
    for decision in decisions {
        decision.carry_out(paths, here)?;
    }
    Ok(())
}

impl<'a> Decision<'a> {
    fn supersede(old: &'a Note, new: &'a Note) -> Self {
        Self::Supersede {
            old: &old.id,
            new: &new.id,
        }
    }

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
