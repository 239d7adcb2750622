//! `oncue log` and `oncue why`

use anyhow::Result;
use serde_json::json;

use super::conversation::{self, Which};
use crate::output;
use oncue_base::paths::Paths;
use oncue_base::settings::Settings;
use oncue_base::text::excerpt;
use oncue_conversation::moment::Moment;
use oncue_daemon::Client;
use oncue_daemon::journal::{Record, Score};
use oncue_notes::eligibility::{Gate, Successors};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::store::{self, Store};
use oncue_notes::team;
use oncue_router::{Calibration, Fate, probability};

#[derive(clap::Args)]
pub struct Log {
    #[command(flatten)]
    which: Which,
    /// Show the last N hints
    #[arg(long, value_name = "N", default_value = "20")]
    limit: usize,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Why {
    /// A note, which may or may not have fired. Without one, the notes that were nearest at the last event
    id: Option<String>,
    /// The event's number, as `log` shows it
    #[arg(long, value_name = "N")]
    event: Option<usize>,
    #[command(flatten)]
    which: Which,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let (records, store) = (
            self.which
                .records(paths)
                .inspect_err(|error| output::complain("note", &error.to_string()))
                .unwrap_or_default(),
            Store::new(paths),
        );
        let given: Vec<_> = (1..)
            .zip(&records)
            .flat_map(|(number, record)| record.given.iter().map(move |id| (number, record, id)))
            .collect();
        let mut rows = Vec::new();
        for &(number, record, id) in &given[given.len().saturating_sub(self.limit)..] {
            let content = store
                .existing(id)
                .and_then(|path| store::read(&path).ok())
                .map(|note| note.content);
            let chance = conversation::score_of(record, id)
                .filter(|score| score.fate == Fate::Hinted)
                .and_then(|score| score.probability);
            if !self.json {
                let (how, text) = (
                    chance.map_or_else(|| "exact".to_owned(), |chance| format!("{chance:.2}")),
                    content.as_deref().unwrap_or("(forgotten)"),
                );
                say!(
                    "{number:>4}  {:.0}  {:<7}  {how:<5}  {id}  {}",
                    record.event.at,
                    record.event.kind,
                    excerpt(text, 70, 0)
                );
            }
            rows.push(json!({ "event": number, "at": record.event.at, "kind": record.event.kind, "id": id, "probability": chance, "content": content }));
        }
        if rows.is_empty() && !self.json {
            say!(
                "No hints in {}.",
                oncue_base::text::counted(records.len(), "event")
            );
        }
        if self.json {
            output::json(&rows)
        } else {
            Ok(())
        }
    }
}

/// Which stage decided, and how.
struct Account {
    id: String,
    stage: &'static str,
    reason: String,
    score: Option<Score>,
}

impl Why {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let (records, store) = (self.which.records(paths)?, Store::new(paths));
        let (shared, _) = team::shared(paths, &Location::here()?);
        let find = |id: &str| {
            store
                .get(id)
                .map_err(|error| match team::named(&shared, id) {
                    Some(_) => anyhow::anyhow!(
                        "{id} is a team note, and is off until `oncue trust` has accepted it"
                    ),
                    None => error,
                })
        };
        let note = self.id.as_deref().map(find).transpose()?;
        let place = match (self.event, &note) {
            (Some(number), _) => conversation::numbered(&records, number)?,
            (None, Some(note)) => conversation::last_given(&records, &note.id)
                .unwrap_or_else(|| conversation::nearest_miss(&records, &note.id)),
            (None, None) => conversation::last_routed(&records),
        };
        let (record, moment) = (
            &records[place],
            conversation::moment_of(paths, &records[place]),
        );
        let accounts = match &note {
            Some(note) => vec![of_note(paths, note, &records[..=place], moment.as_ref())?],
            None => {
                let exact = record
                    .given
                    .iter()
                    .filter(|id| conversation::score_of(record, id).is_none())
                    .map(|id| by_trigger(id));
                // A derived note may have been scored for several of its conditions, the best first.
                let mut seen = std::collections::HashSet::new();
                exact
                    .chain(
                        record
                            .scores
                            .iter()
                            .flatten()
                            .filter(|score| seen.insert(&score.note))
                            .map(|score| of_score(score.clone(), record)),
                    )
                    .collect()
            }
        };
        let config = Settings::load(&paths.config())?;
        let threshold = probability(Calibration::built_in().threshold(config.judge, &config));
        if self.json {
            let row = |one: &Account| json!({ "id": one.id, "given": record.given.contains(&one.id), "stage": one.stage, "reason": one.reason, "scores": one.score });
            let (notes, moment): (Vec<_>, _) = (
                accounts.iter().map(row).collect(),
                moment.map(|moment| moment.to_string()),
            );
            return output::json(
                &json!({ "event": place + 1, "at": record.event.at, "kind": record.event.kind, "moment": moment, "threshold": threshold, "notes": notes }),
            );
        }
        conversation::show(place, record, moment.as_ref())?;
        for Account {
            id,
            stage,
            reason,
            score,
        } in &accounts
        {
            say!(
                "{id}: {}. Stage {stage}: {reason}",
                if record.given.contains(id) {
                    "given"
                } else {
                    "not given"
                }
            );
            if let Some(score) = score {
                let judge = score
                    .judge_logits
                    .last()
                    .map(|logit| format!(", judge's logit {logit:.1}"))
                    .unwrap_or_default();
                let verdict = score
                    .probability
                    .map(|chance| format!(", probability {chance:.2}, of {threshold:.2} needed"))
                    .unwrap_or_default();
                say!("  embedder alone {:.2}{judge}{verdict}", score.retrieval);
            }
        }
        if accounts.is_empty() {
            say!(
                "{}",
                if record.scores.is_some() {
                    "No note was near it."
                } else {
                    "The models never saw it: it lapsed, or no daemon answered."
                }
            );
        }
        Ok(())
    }
}

fn by_trigger(id: &str) -> Account {
    Account {
        id: id.to_owned(),
        stage: "trigger",
        reason: "an exact trigger matched, or it is always on".to_owned(),
        score: None,
    }
}

fn of_score(score: Score, record: &Record) -> Account {
    let (stage, reason) = match score.fate {
        Fate::Delivered => ("ledger", "the conversation already holds it"),
        Fate::Hinted if !record.given.contains(&score.note) => (
            "delivery",
            "it passed, but came too late, did not fit, or was already held",
        ),
        Fate::Hinted | Fate::Rejected if score.taught => {
            ("feedback", "the moment is like one of your examples")
        }
        Fate::NotShortlisted => ("shortlist", "it ranked too low to be judged"),
        Fate::Rejected if score.probability.is_none() => {
            ("judge", "an early head ended it as hopeless")
        }
        Fate::Crowded => (
            "selection",
            "it passed, but better hints or a duplicate took its place",
        ),
        fate => (
            if score.judge_logits.is_empty() {
                "embedder"
            } else {
                "judge"
            },
            if fate == Fate::Hinted {
                "its condition holds"
            } else {
                "it fell short of the threshold"
            },
        ),
    };
    Account {
        id: score.note.clone(),
        stage,
        reason: reason.to_owned(),
        score: Some(score),
    }
}

/// At the last of the records.
fn of_note(
    paths: &Paths,
    note: &Note,
    records: &[Record],
    moment: Option<&Moment>,
) -> Result<Account> {
    let record = &records[records.len() - 1];
    let account = |stage, reason: String| {
        Ok(Account {
            id: note.id.clone(),
            stage,
            reason,
            score: None,
        })
    };
    match conversation::score_of(record, &note.id) {
        Some(score) => return Ok(of_score(score.clone(), record)),
        None if record.given.contains(&note.id) => return Ok(by_trigger(&note.id)),
        None => {}
    }
    let (place, successors) = (
        Location::of(&record.event.cwd),
        Successors::of(&Store::new(paths).list()?.notes),
    );
    match Gate::new(place.clone(), Some(record.event.agent.name().to_owned()))
        .pass(note, &successors)
    {
        Err(reason) => account("scope", reason.to_owned()),
        Ok(Some(latest)) => account("scope", format!("{} replaces it", latest.id)),
        Ok(None) if conversation::last_given(records, &note.id).is_some() => {
            account("ledger", "the conversation got it earlier".to_owned())
        }
        Ok(None) if note.triggers.is_exact() || note.when.is_empty() => account(
            "trigger",
            format!("nothing here met: {}", note.firing_rule()),
        ),
        Ok(None) if record.scores.is_none() => account(
            "daemon",
            "the models never saw this event: it lapsed, or no daemon answered".to_owned(),
        ),
        Ok(None) => {
            let score = moment.and_then(|moment| {
                Client::new(paths)
                    .explain(moment, &place, &note.id)
                    .ok()
                    .flatten()
            });
            let reason = format!(
                "it was not among the notes nearest to the moment{}",
                if score.is_some() {
                    "; judged now, it scores"
                } else {
                    ""
                }
            );
            Ok(Account {
                id: note.id.clone(),
                stage: "search",
                reason,
                score,
            })
        }
    }
}
