//! Counts what a router got right and wrong.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::records::{Episode, Labels};
use oncue_router::{Candidate, Fate};

/// In a conversation, a hint is timely from so many events before it falls due to so many after.
const EARLY: usize = 10;
pub const LATE: usize = 3;

#[derive(Default)]
pub struct Tally {
    events: usize,
    wrong: usize,
    /// Moments with nothing due, and those of them that got no wrong hint.
    quiet: Share,
    /// Hints due, and those given in time, for each kind of moment.
    kinds: BTreeMap<String, Share>,
    lost_at: BTreeMap<&'static str, usize>,
    mistakes: Vec<Mistake>,
}

#[derive(Clone, Copy, Default)]
struct Share {
    part: usize,
    whole: usize,
}

impl Share {
    fn count(&mut self, is_part: bool) {
        self.part += usize::from(is_part);
        self.whole += 1;
    }

    fn value(self) -> f64 {
        rounded(self.part as f64 / self.whole.max(1) as f64)
    }
}

#[derive(Serialize)]
pub struct Mistake {
    pub episode: String,
    pub note: String,
    /// "wrong", or the stage that lost a due note.
    pub fault: &'static str,
}

#[derive(Serialize)]
pub struct Figures {
    pub events: usize,
    pub due: usize,
    pub precision: f64,
    pub recall: f64,
    pub f05: f64,
    pub silence: Option<f64>,
    pub wrong_per_100: f64,
    pub recall_by_kind: BTreeMap<String, f64>,
    pub misses_by_stage: BTreeMap<&'static str, usize>,
    pub mistakes: Vec<Mistake>,
}

impl Tally {
    /// `routed` has the candidates of each of the episode's events.
    pub fn add(&mut self, episode: &Episode, routed: &[Vec<Candidate>]) {
        let labels: Vec<&Labels> = episode.events.iter().map(|event| &event.labels).collect();
        let mut due: BTreeMap<&str, usize> = BTreeMap::new();
        let mut given: HashMap<&str, usize> = HashMap::new();
        for (at, (labels, candidates)) in labels.iter().zip(routed).enumerate().rev() {
            due.extend(labels.holds.iter().map(|id| (id.as_str(), at)));
            let hints = candidates
                .iter()
                .filter(|candidate| candidate.fate == Fate::Hinted)
                .map(|hint| &hint.note.id);
            given.extend(
                hints
                    .filter(|id| {
                        labels
                            .judged
                            .as_ref()
                            .is_none_or(|known| known.contains(id))
                    })
                    .map(|id| (id.as_str(), at)),
            );
        }
        let defensible: HashSet<&str> = labels
            .iter()
            .flat_map(|labels| &labels.may)
            .map(String::as_str)
            .collect();
        let mut errors: Vec<(&str, &'static str)> = given
            .keys()
            .filter(|id| !due.contains_key(*id) && !defensible.contains(*id))
            .map(|id| (*id, "wrong"))
            .collect();
        errors.sort_unstable();
        self.events += labels.len();
        self.wrong += errors.len();
        if due.is_empty() && !episode.is_conversation {
            self.quiet.count(errors.is_empty());
        }
        for (id, at) in due {
            let is_timely = given
                .get(id)
                .is_some_and(|&when| at <= when + EARLY && when <= at + LATE);
            self.kinds
                .entry(labels[at].kind.clone())
                .or_default()
                .count(is_timely);
            if !is_timely {
                let stage = if given.contains_key(id) {
                    "timing"
                } else {
                    stage_that_lost(id, &routed[at])
                };
                *self.lost_at.entry(stage).or_default() += 1;
                errors.push((id, stage));
            }
        }
        let mistake = |(note, fault): (&str, _)| Mistake {
            episode: episode.name.clone(),
            note: note.to_owned(),
            fault,
        };
        self.mistakes.extend(errors.into_iter().map(mistake));
    }

    /// None if nothing was scored.
    pub fn figures(self) -> Option<Figures> {
        let right = self.kinds.values().map(|share| share.part).sum();
        let due = self.kinds.values().map(|share| share.whole).sum();
        let named = self.kinds.into_iter().filter(|(kind, _)| !kind.is_empty());
        (self.events > 0).then(|| Figures {
            events: self.events,
            due,
            precision: Share {
                part: right,
                whole: right + self.wrong,
            }
            .value(),
            recall: Share {
                part: right,
                whole: due,
            }
            .value(),
            f05: Share {
                part: 5 * right,
                whole: 4 * (right + self.wrong) + due,
            }
            .value(),
            silence: (self.quiet.whole > 0).then(|| self.quiet.value()),
            wrong_per_100: Share {
                part: 100 * self.wrong,
                whole: self.events,
            }
            .value(),
            recall_by_kind: named.map(|(kind, share)| (kind, share.value())).collect(),
            misses_by_stage: self.lost_at,
            mistakes: self.mistakes,
        })
    }
}

fn stage_that_lost(id: &str, candidates: &[Candidate]) -> &'static str {
    match candidates
        .iter()
        .find(|candidate| candidate.note.id == id)
        .map(|candidate| candidate.fate)
    {
        None => "search",
        Some(Fate::NotShortlisted) => "shortlist",
        Some(Fate::Rejected) => "verdict",
        Some(_) => "selection",
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
