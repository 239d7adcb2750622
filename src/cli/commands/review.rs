//! `oncue review`

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::ProgressIterator;

use crate::output;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::excerpt;
use oncue_daemon::Client;
use oncue_notes::note::{Note, Off, anchor_hash};
use oncue_notes::project::Location;
use oncue_notes::store::{self, Store};
use oncue_notes::team;
use oncue_notes::writer::Writer;
use oncue_operations::review::{self, Finding};
use oncue_operations::saving;

const PATIENCE: Duration = Duration::from_secs(60);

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

enum Decision {
    Confirm(String),
    Merge { keep: String, other: String },
    Supersede { old: String, new: String },
    Forget(String),
}

impl Review {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let store = Store::new(paths);
        // Nothing is changed unless every id is known.
        [&self.confirm, &self.merge, &self.supersede, &self.forget]
            .into_iter()
            .flatten()
            .try_for_each(|id| store.find(id).map(drop))?;
        let mut decisions: Vec<Decision> =
            self.confirm.into_iter().map(Decision::Confirm).collect();
        decisions.extend(
            <[String; 2]>::try_from(self.merge)
                .map(|[keep, other]| Decision::Merge { keep, other }),
        );
        decisions.extend(
            <[String; 2]>::try_from(self.supersede)
                .map(|[old, new]| Decision::Supersede { old, new }),
        );
        decisions.extend(self.forget.into_iter().map(Decision::Forget));
        if !decisions.is_empty() {
            return decisions
                .into_iter()
                .try_for_each(|decision| decision.carry_out(paths));
        }
        let findings = find(environment)?;
        if self.json {
            return output::json(&findings);
        }
        let asks = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        for finding in &findings {
            if finding
                .notes
                .iter()
                .any(|note| store.existing(&note.id).is_none())
            {
                continue;
            }
            say!(
                "{}: {}",
                serde_json::json!(finding.kind).as_str().unwrap_or_default(),
                finding.reason
            );
            for (number, note) in (1..).zip(&finding.notes) {
                say!(
                    "  {number}. [{}] {}\n     when: {}",
                    note.label(),
                    excerpt(&note.content, 300, 0),
                    excerpt(&note.firing_rule(), 200, 0)
                );
            }
            let Some(decisions) = (if asks {
                ask(finding)?
            } else {
                Some(Vec::new())
            }) else {
                return Ok(());
            };
            output::warn_of(&Vec::from_iter(
                decisions
                    .into_iter()
                    .try_for_each(|decision| decision.carry_out(paths))
                    .err(),
            ));
            say!("");
        }
        match () {
            _ if findings.is_empty() => say!("Nothing to review."),
            _ if !asks => {
                say!(
                    "Settle them with --confirm ID, --merge KEEP OTHER, --supersede OLD NEW or --forget ID."
                )
            }
            _ => {}
        }
        Ok(())
    }
}

fn find(environment: &Environment) -> Result<Vec<Finding>> {
    let paths = &environment.paths;
    let listing = Store::new(paths).list()?;
    output::warn_of(&listing.errors);
    let (notes, client, mut conflicts) = (
        review::in_use(&listing.notes),
        Client::new(environment),
        Vec::new(),
    );
    let mut compare = || -> Result<()> {
        if let Some(reason) = client.start_and_wait()?.judge_off {
            output::complain(
                "warning",
                &format!("only notes with the very same text are compared, since {reason}"),
            );
        }
        for note in notes.iter().progress() {
            conflicts.extend(client.conflicts(note, Instant::now() + PATIENCE)?);
        }
        Ok(())
    };
    if let Some(error) = (notes.len() > 1).then(&mut compare).and_then(Result::err) {
        output::warn_of(&[error.context("duplicates and contradictions were not looked for")]);
    }
    Ok(review::findings(
        paths,
        &Location::here()?,
        &notes,
        conflicts,
    ))
}

/// None to quit.
fn ask(finding: &Finding) -> Result<Option<Vec<Decision>>> {
    let id = |place: usize| finding.notes[place].id.clone();
    let is_pair = finding.notes.len() == 2;
    let can_merge = is_pair && merged(finding.notes[0].clone(), &finding.notes[1]).is_ok();
    let choices = if can_merge {
        "[c]onfirm both, [m]erge 2 into 1, keep only [1] or [2] and supersede the other, [f1] [f2] forget"
    } else if is_pair {
        "[c]onfirm both, keep only [1] or [2] and supersede the other, [f1] [f2] forget"
    } else {
        "[c]onfirm, [f]orget"
    };
    loop {
        return Ok(Some(
            match (
                output::ask(&format!("{choices}, Enter to skip, [q]uit: "))?.as_deref(),
                is_pair,
            ) {
                (None | Some("q"), _) => return Ok(None),
                (Some(""), _) => Vec::new(),
                (Some("c"), _) => (0..finding.notes.len())
                    .map(|place| Decision::Confirm(id(place)))
                    .collect(),
                (Some("f"), false) | (Some("f1"), true) => vec![Decision::Forget(id(0))],
                (Some("f2"), true) => vec![Decision::Forget(id(1))],
                (Some("m"), _) if can_merge => vec![Decision::Merge {
                    keep: id(0),
                    other: id(1),
                }],
                (Some("1"), true) => vec![Decision::Supersede {
                    old: id(1),
                    new: id(0),
                }],
                (Some("2"), true) => vec![Decision::Supersede {
                    old: id(0),
                    new: id(1),
                }],
                _ => continue,
            },
        ));
    }
}

impl Decision {
    fn carry_out(self, paths: &Paths) -> Result<()> {
        let (store, here) = (Store::new(paths), Location::here()?);
        if let Self::Forget(id) = self {
            return super::forget::forget(paths, &[id]);
        }
        let mut writer = Writer::lock(paths)?;
        let read = |id: &str| store.get(id);
        let mut save = |note: Note| saving::update(&mut writer, note, &here, false);
        match self {
            Self::Confirm(id) => {
                let mut note = read(&id)?;
                let (metadata, now) = (&mut note.metadata, store::now());
                let anchor = metadata
                    .anchor
                    .as_ref()
                    .map(|anchor| here.top_of(note.project.as_deref()).join(anchor));
                metadata.anchor_hash = anchor.as_deref().map(anchor_hash).transpose()?;
                (metadata.confirmed, metadata.expires) =
                    (Some(now), metadata.expires.filter(|end| *end > now));
                metadata.off = metadata.off.filter(|off| *off != Off::Unconfirmed);
                say!("Confirmed {}", save(note)?.id);
            }
            Self::Merge { keep, other } => {
                let (kept, other) = (read(&keep)?, read(&other)?);
                ensure!(kept.id != other.id, "a note cannot be merged with itself");
                let kept = save(merged(kept, &other)?)?;
                team::forget(&mut writer, &store.find(&other.id)?, &here)?;
                say!(
                    "Merged {} into {}; `oncue restore` brings it back",
                    other.id,
                    kept.id
                );
            }
            Self::Supersede { old, new } => {
                let (old, mut new) = (read(&old)?, read(&new)?);
                ensure!(old.id != new.id, "a note cannot replace itself");
                ensure!(
                    !old.metadata.replaces.contains(&new.id),
                    "{} already replaces {}",
                    old.id,
                    new.id
                );
                new.metadata.replaces.retain(|id| *id != old.id);
                new.metadata.replaces.push(old.id.clone());
                say!("{} now replaces {}", save(new)?.id, old.id);
            }
            Self::Forget(_) => {}
        }

        Ok(())
    }
}

/// It fires wherever either did.
fn merged(mut kept: Note, other: &Note) -> Result<Note> {
    let layers = |note: &Note| {
        (
            note.when.is_empty(),
            note.triggers.is_exact(),
            note.triggers.always,
            note.triggers.guard,
        )
    };
    ensure!(
        layers(&kept) == layers(other),
        "they fire by different means, which one note cannot join: use --supersede, which keeps both"
    );
    let is_shared = kept.metadata.team.is_some();
    ensure!(
        kept.project == other.project
            || (!is_shared && (kept.project.is_none() || other.project.is_none())),
        "they apply in different projects, which one note cannot join"
    );
    if !kept
        .when
        .to_lowercase()
        .split(", or ")
        .any(|own| own == other.when.to_lowercase())
    {
        kept.when = format!("{}, or {}", kept.when, other.when);
    }
    let (own, theirs) = (&mut kept.triggers, &other.triggers);
    let lists = [
        (&mut own.paths, &theirs.paths),
        (&mut own.keywords, &theirs.keywords),
        (&mut own.commands, &theirs.commands),
    ];
    for (list, more) in lists
        .into_iter()
        .chain([(&mut kept.metadata.replaces, &other.metadata.replaces)])
    {
        list.extend(
            more.iter()
                .filter(|item| !list.contains(item) && **item != kept.id)
                .cloned()
                .collect::<Vec<_>>(),
        );
    }
    kept.project = kept
        .project
        .filter(|project| other.project.as_ref() == Some(project));
    kept.metadata.priority = kept.metadata.priority.max(other.metadata.priority);
    Ok(kept)
}
