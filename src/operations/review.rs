//! The notes that need a look. This only finds them: nothing is changed unasked.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use oncue_base::paths::Paths;
use oncue_conversation::feedback::Feedback;
use oncue_conversation::journal::Journal;
use oncue_notes::eligibility::{Audience, Corrections, Eligibility, Exclusion};
use oncue_notes::note::{Note, Off};
use oncue_notes::project::Location;
use oncue_router::conflict::{Conflict, Relation};

const STALE_DAYS: i64 = 90;
/// A note has this long to fire, and a confirmation hides any finding on its use for as long.
const GRACE_DAYS: i64 = 14;
/// Fewer say nothing of how often a note fires.
const FEWEST_CONVERSATIONS: usize = 10;
const WRONG_TIMES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Contradiction,
    Duplicate,
    Unconfirmed,
    Stale,
    Noisy,
    NeverFired,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub reason: String,
    /// One, or of a pair the older and then the newer.
    pub notes: Vec<Note>,
}

/// Those that can go out, or could once confirmed.
pub fn in_use(notes: &[Note]) -> Vec<&Note> {
    let corrections = Corrections::among(notes);
    let audience = Audience::anywhere();
    let is_on = |note: &&Note| {
        matches!(
            audience.eligibility(note, &corrections),
            Eligibility::InForce
                | Eligibility::NotInForce(Exclusion::Unconfirmed | Exclusion::Expired)
        )
    };
    notes.iter().filter(is_on).collect()
}

pub fn findings(
    paths: &Paths,
    here: &Location,
    notes: &[&Note],
    conflicts: Vec<Conflict>,
) -> Vec<Finding> {
    let mut findings: Vec<Finding> = conflicts.into_iter().filter_map(pair).collect();
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        seen.insert(
            finding
                .notes
                .iter()
                .map(|note| note.id.clone())
                .collect::<Vec<_>>(),
        )
    });
    let conversations: Vec<HashSet<String>> = Journal::all(paths)
        .iter()
        .map(|journal| {
            journal
                .records()
                .into_iter()
                .flat_map(|record| record.given().map(str::to_owned).collect::<Vec<_>>())
                .collect()
        })
        .collect();
    let (mut reached, mut wrong): (HashMap<&str, usize>, HashMap<String, Vec<Timestamp>>) =
        Default::default();
    conversations
        .iter()
        .flatten()
        .for_each(|id| *reached.entry(id).or_default() += 1);
    for example in Feedback::load(paths)
        .examples
        .into_iter()
        .filter(|example| !example.holds)
    {
        wrong.entry(example.note).or_default().push(example.created);
    }
    for note in notes {
        let (metadata, reached) = (
            &note.metadata,
            reached.get(note.id.as_str()).copied().unwrap_or(0),
        );
        let days = metadata.confirmed.or(note.created).map_or(0, |time| {
            Timestamp::now().duration_since(time).as_secs()
                / SignedDuration::from_hours(24).as_secs()
        });
        let wrong = wrong
            .get(&note.id)
            .into_iter()
            .flatten()
            .filter(|&&time| Some(time) > metadata.confirmed)
            .count();
        let is_everywhere = conversations.len() >= FEWEST_CONVERSATIONS
            && 2 * reached > conversations.len()
            && !note.triggers.always;
        let found = if metadata.off == Some(Off::Unconfirmed) {
            (
                Kind::Unconfirmed,
                "it was another agent's always-on or manual rule, and is off until confirmed"
                    .to_owned(),
            )
        } else if metadata.has_expired() {
            (Kind::Stale, "it has expired".to_owned())
        } else if let Some(anchor) = metadata.doubt(here.top_of(note.project.as_deref())) {
            (
                Kind::Stale,
                format!("{} has changed since it was confirmed", anchor.display()),
            )
        } else if wrong >= WRONG_TIMES {
            (Kind::Noisy, format!("you called it wrong {wrong} times"))
        } else if is_everywhere && (metadata.confirmed.is_none() || days >= GRACE_DAYS) {
            (
                Kind::Noisy,
                format!(
                    "it reached {reached} of {} conversations",
                    conversations.len()
                ),
            )
        } else if days >= STALE_DAYS {
            (
                Kind::Stale,
                format!("it was last confirmed {days} days ago"),
            )
        } else if reached == 0
            && conversations.len() >= FEWEST_CONVERSATIONS
            && days >= GRACE_DAYS
            && metadata.loaded.is_none()
            && !note.triggers.guard
        {
            (
                Kind::NeverFired,
                format!(
                    "none of the {} recorded conversations got it",
                    conversations.len()
                ),
            )
        } else {
            continue;
        };
        findings.push(Finding {
            kind: found.0,
            reason: found.1,
            notes: vec![Note::clone(note)],
        });
    }
    findings.sort_by_key(|finding| finding.kind);
    findings
}

/// None if the user has confirmed both since the later was written.
fn pair(
    Conflict {
        relation,
        note,
        other,
    }: Conflict,
) -> Option<Finding> {
    let mut notes = vec![note, other];
    notes.sort_by(|a, b| (a.created, &a.id).cmp(&(b.created, &b.id)));
    let (kind, reason) = match relation {
        Relation::Contradiction => (Kind::Contradiction, "they seem to contradict each other"),
        Relation::Duplicate => (Kind::Duplicate, "they seem to say the same"),
    };
    notes
        .iter()
        .any(|note| note.metadata.confirmed < notes[1].created)
        .then(|| Finding {
            kind,
            reason: reason.to_owned(),
            notes,
        })
}
