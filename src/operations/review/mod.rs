//! Finds the notes that need a look. `oncue_notes::upkeep` carries out what the user then decides.

mod comparison;

use std::collections::{HashMap, HashSet};
use std::fmt;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_conversation::feedback::Feedback;
use oncue_conversation::journal::{EventLabel, Journal};
use oncue_daemon::Client;
use oncue_notes::eligibility::{Audience, Corrections, Eligibility, Exclusion};
use oncue_notes::note::{Note, Off};
use oncue_notes::project::Location;
use oncue_notes::store::{Listing, Store};
use oncue_router::conflict::{Conflict, Quote, Relation, is_comparable};
use serde::Serialize;

use comparison::Comparison;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const STALE_DAYS: i64 = 90;
/// A note has this long to fire, and a confirmation hides any finding on its use for as long.
const GRACE_DAYS: i64 = 14;
/// Fewer conversations say nothing of how often a note fires.
const FEWEST_CONVERSATIONS: usize = 10;
/// A note is noisy once the user has called it wrong so many times.
const WRONG_TIMES: usize = 2;

pub struct Report {
    /// The most pressing kind comes first.
    pub findings: Vec<Finding>,
    /// What could not be looked at, and why.
    pub warnings: Vec<anyhow::Error>,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub reason: String,
    /// One note, or the older and then the newer of a pair.
    pub notes: Vec<Note>,
    /// For a pair, this has the statement of each note in which the two conflict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<Quote>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Contradiction,
    Duplicate,
    Unconfirmed,
    Stale,
    Noisy,
    NeverFired,
}

/// What the journals and the feedback say of the notes.
#[derive(Default)]
struct Usage {
    /// The number of conversations with the user. A subagent's is not one of them.
    conversations: usize,
    /// For each note that was ever given, how many of those conversations it reached.
    reached: HashMap<String, usize>,
    /// For each note, the times at which the user called it wrong.
    called_wrong: HashMap<String, Vec<Timestamp>>,
}

/// Looks at every note. `on_progress` is told how many have been compared, of those that are new.
pub fn review(
    environment: &Environment,
    here: &Location,
    on_progress: impl Fn(usize, usize),
) -> Result<Report> {
    let Listing { notes, errors } = Store::new(&environment.paths).list()?;
    let mut report = Report {
        findings: Vec::new(),
        warnings: errors,
    };

    let usage = Usage::load(&environment.paths);
    let audience = Audience::anywhere();
    let corrections = Corrections::among(&notes);
    let mut comparable = Vec::new();
    for note in &notes {
        let eligibility = audience.eligibility(note, &corrections);
        if is_comparable(&eligibility) {
            comparable.push(note);
        } else if !matches!(eligibility, Eligibility::NotInForce(Exclusion::Expired)) {
            continue;
        }
        report.findings.extend(finding_on(note, &usage, here));
    }

    if comparable.len() > 1
        && let Err(error) = report.add_conflicts(environment, &comparable, on_progress)
    {
        report
            .warnings
            .push(error.context("duplicates and contradictions were not looked for"));
    }
    report.findings.sort_by_key(|finding| finding.kind);
    Ok(report)
}

impl Report {
    fn add_conflicts(
        &mut self,
        environment: &Environment,
        notes: &[&Note],
        on_progress: impl Fn(usize, usize),
    ) -> Result<()> {
        let client = Client::new(environment);
        let status = client.start_and_wait()?;
        if let Some(reason) = &status.judge_off {
            self.warnings.push(anyhow::anyhow!(
                "only notes with the very same text are compared, since {reason}"
            ));
        }

        let mut comparison = Comparison::load(&environment.paths, &status, notes);
        comparison.catch_up(&client, on_progress)?;
        let conflicts = comparison.conflicts().into_iter();
        self.findings.extend(conflicts.filter_map(finding_on_pair));
        Ok(())
    }
}

/// Returns the most pressing finding on one note by itself.
fn finding_on(note: &Note, usage: &Usage, here: &Location) -> Option<Finding> {
    let found = |kind, reason| {
        Some(Finding {
            kind,
            reason,
            notes: vec![note.clone()],
            quotes: Vec::new(),
        })
    };
    let metadata = &note.metadata;

    if metadata.off == Some(Off::Unconfirmed) {
        let reason = "it was another agent's always-on or manual rule, and is off until confirmed";
        return found(Kind::Unconfirmed, reason.to_owned());
    }
    if metadata.has_expired() {
        return found(Kind::Stale, "it has expired".to_owned());
    }
    if let Some(anchor) = metadata.doubt(here.top_of(note.project.as_deref())) {
        let reason = format!("{} has changed since it was confirmed", anchor.display());
        return found(Kind::Stale, reason);
    }

    let times_wrong = usage.times_wrong_since_confirmed(note);
    if times_wrong >= WRONG_TIMES {
        return found(
            Kind::Noisy,
            format!("you called it wrong {times_wrong} times"),
        );
    }

    let days = days_since_confirmed(note);
    let conversations = usage.conversations;
    let reached = usage.reached.get(&note.id);
    let is_well_observed = conversations >= FEWEST_CONVERSATIONS;
    let is_past_grace = days >= GRACE_DAYS;

    if let Some(reached) = reached
        && is_well_observed
        && 2 * reached > conversations
        && !note.triggers.always
        && (metadata.confirmed.is_none() || is_past_grace)
    {
        let reason = format!("it reached {reached} of {conversations} conversations");
        return found(Kind::Noisy, reason);
    }
    if days >= STALE_DAYS {
        return found(
            Kind::Stale,
            format!("it was last confirmed {days} days ago"),
        );
    }

    let may_well_be_silent = metadata.loaded.is_some() || note.triggers.guard;
    if reached.is_none() && is_well_observed && is_past_grace && !may_well_be_silent {
        let reason = format!("none of the {conversations} recorded conversations got it");
        return found(Kind::NeverFired, reason);
    }
    None
}

/// Returns None if the user has confirmed both notes since the later was written.
fn finding_on_pair(conflict: Conflict) -> Option<Finding> {
    let mut sides = [conflict.own, conflict.other];
    sides.sort_by_key(|side| (side.note.created, side.note.id.clone()));
    let [older, newer] = sides;
    let notes = vec![older.note, newer.note];
    let later_written = notes[1].created;
    if notes
        .iter()
        .all(|note| note.metadata.confirmed >= later_written)
    {
        return None;
    }

    let (kind, reason) = match conflict.relation {
        Relation::Contradiction => (Kind::Contradiction, "they seem to contradict each other"),
        Relation::Duplicate => (Kind::Duplicate, "they seem to say the same"),
    };
    Some(Finding {
        kind,
        reason: reason.to_owned(),
        notes,
        quotes: vec![older.quote, newer.quote],
    })
}

/// Writing a note counts as its first confirmation.
fn days_since_confirmed(note: &Note) -> i64 {
    let Some(time) = note.metadata.confirmed.or(note.created) else {
        return 0;
    };
    Timestamp::now().duration_since(time).as_secs() / DAY.as_secs()
}

impl Usage {
    fn load(paths: &Paths) -> Self {
        let mut usage = Self::default();
        for journal in Journal::all(paths) {
            let records = journal.records();
            let has_prompt = records
                .iter()
                .any(|record| record.event.kind == EventLabel::Prompt);
            let given = records.iter().flat_map(|record| record.given()).collect();
            usage.add_journal(given, has_prompt);
        }

        for example in Feedback::load(paths).examples {
            if !example.holds {
                usage
                    .called_wrong
                    .entry(example.note)
                    .or_default()
                    .push(example.created);
            }
        }
        usage
    }

    /// A journal with no prompt is a subagent's, or that of a session which was never used.
    fn add_journal(&mut self, given: HashSet<&str>, has_prompt: bool) {
        self.conversations += usize::from(has_prompt);
        for id in given {
            *self.reached.entry(id.to_owned()).or_default() += usize::from(has_prompt);
        }
    }

    fn times_wrong_since_confirmed(&self, note: &Note) -> usize {
        let times = self.called_wrong.get(&note.id).into_iter().flatten();
        times
            .filter(|&&time| Some(time) > note.metadata.confirmed)
            .count()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reviews a month-old note after ten conversations that did not get it, and `more` that did.
    fn finding_after(more: usize, has_prompt: bool) -> Option<Kind> {
        let mut usage = Usage::default();
        for _ in 0..FEWEST_CONVERSATIONS {
            usage.add_journal(HashSet::new(), true);
        }
        for _ in 0..more {
            usage.add_journal(HashSet::from(["a"]), has_prompt);
        }

        let note = Note {
            id: "a".into(),
            created: Some(Timestamp::now() - DAY * 30),
            ..Note::default()
        };
        Some(finding_on(&note, &usage, &Location::default())?.kind)
    }

    #[test]
    fn a_note_is_judged_by_the_conversations_that_it_reached() {
        assert_eq!(finding_after(0, true), Some(Kind::NeverFired));
        assert_eq!(finding_after(10, true), None);
        assert_eq!(finding_after(11, true), Some(Kind::Noisy));
    }

    #[test]
    fn a_note_that_only_subagents_got_is_neither_noisy_nor_unused() {
        assert_eq!(finding_after(30, false), None);
    }
}
