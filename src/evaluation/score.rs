//! Counts what the pipeline got right and wrong.

use std::collections::BTreeMap;
use std::fmt;

use oncue_conversation::outcome::Fate;
use oncue_pipeline::simulation::Played;
use serde::Serialize;

use crate::episode::Episode;

/// In a conversation, a hint is timely from so many events before it falls due to so many after.
pub const EARLY_EVENTS: usize = 10;
pub const LATE_EVENTS: usize = 3;

#[derive(Default)]
pub struct Tally {
    events: usize,
    /// How many times the large judge ran.
    large_judge_runs: usize,
    /// Of the single moments with nothing due, those that got no wrong hint.
    quiet: Share,
    /// For each kind: of the notes due, those given in time.
    timely: BTreeMap<String, Share>,
    mistakes: Vec<Mistake>,
}

#[derive(Clone, Copy, Default)]
struct Share {
    part: usize,
    whole: usize,
}

#[derive(Serialize)]
pub struct Mistake {
    pub episode: String,
    pub note: String,
    pub fault: Fault,
}

/// A wrong hint, or the stage that lost a due note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Wrong,
    Search,
    Shortlist,
    Verdict,
    Selection,
    /// The note was given, but too early or too late.
    Timing,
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
    /// The runs of the large judge, as a share of the events.
    pub large_judge_share: f64,
    pub recall_by_kind: BTreeMap<String, f64>,
    pub misses_by_stage: BTreeMap<Fault, usize>,
    pub mistakes: Vec<Mistake>,
}

impl Tally {
    /// `played` has what came of each of the episode's events.
    pub fn add(&mut self, episode: &Episode, played: &[Played]) {
        let numbered = || {
            episode
                .events
                .iter()
                .map(|labelled| labelled.number)
                .zip(played)
        };
        let mut given: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (number, played) in numbered() {
            self.large_judge_runs += usize::from(!played.routing.timings.large_judge.is_zero());
            for hint in played.decision.given() {
                given.entry(&hint.note.id).or_default().push(number);
            }
        }
        let stage_that_lost = |id: &str, due_at: usize| {
            let at_due = numbered().filter(|(number, _)| *number == due_at);
            at_due
                .map(|(_, played)| furthest_stage(id, played))
                .max()
                .unwrap_or(Fault::Search)
        };
        self.add_hints(episode, &given, stage_that_lost);
    }

    /// `given` has, for each note that went out, the numbers of the events at which it did.
    fn add_hints(
        &mut self,
        episode: &Episode,
        given: &BTreeMap<&str, Vec<usize>>,
        stage_that_lost: impl Fn(&str, usize) -> Fault,
    ) {
        let mut faults: Vec<(&str, Fault)> = Vec::new();
        for &id in given.keys() {
            let is_known = episode
                .judged
                .as_ref()
                .is_none_or(|judged| judged.iter().any(|known| known == id));
            if is_known && !episode.due.contains_key(id) && !episode.may.contains(id) {
                faults.push((id, Fault::Wrong));
            }
        }
        self.events += episode.numbered_events;
        if episode.due.is_empty() && !episode.is_conversation {
            self.quiet.count(faults.is_empty());
        }

        for (id, due) in &episode.due {
            let window = due.event.saturating_sub(EARLY_EVENTS)..=due.event + LATE_EVENTS;
            let fault = match given.get(id.as_str()) {
                Some(numbers) if numbers.iter().any(|number| window.contains(number)) => None,
                Some(_) => Some(Fault::Timing),
                None => Some(stage_that_lost(id, due.event)),
            };
            self.timely
                .entry(due.kind.clone())
                .or_default()
                .count(fault.is_none());
            faults.extend(fault.map(|fault| (id.as_str(), fault)));
        }
        for (note, fault) in faults {
            self.mistakes.push(Mistake {
                episode: episode.name.clone(),
                note: note.to_owned(),
                fault,
            });
        }
    }

    /// None if nothing was scored.
    pub fn figures(self) -> Option<Figures> {
        if self.events == 0 {
            return None;
        }
        let right: usize = self.timely.values().map(|share| share.part).sum();
        let due: usize = self.timely.values().map(|share| share.whole).sum();
        let mut misses_by_stage = BTreeMap::new();
        for mistake in &self.mistakes {
            *misses_by_stage.entry(mistake.fault).or_default() += 1;
        }
        let wrong = misses_by_stage.remove(&Fault::Wrong).unwrap_or(0);
        let named_kinds = self.timely.into_iter().filter(|(kind, _)| !kind.is_empty());

        Some(Figures {
            events: self.events,
            due,
            precision: ratio(right, right + wrong),
            recall: ratio(right, due),
            f05: ratio(5 * right, 4 * (right + wrong) + due),
            silence: (self.quiet.whole > 0).then(|| ratio(self.quiet.part, self.quiet.whole)),
            wrong_per_100: ratio(100 * wrong, self.events),
            large_judge_share: ratio(self.large_judge_runs, self.events),
            recall_by_kind: named_kinds
                .map(|(kind, share)| (kind, ratio(share.part, share.whole)))
                .collect(),
            misses_by_stage,
            mistakes: self.mistakes,
        })
    }
}

fn furthest_stage(id: &str, played: &Played) -> Fault {
    let candidates = played
        .routing
        .candidates
        .iter()
        .filter(|candidate| candidate.note.id == id);
    let stages = candidates.map(|candidate| match candidate.fate {
        Fate::NotShortlisted => Fault::Shortlist,
        Fate::Rejected => Fault::Verdict,
        Fate::Delivered | Fate::Crowded | Fate::Hinted => Fault::Selection,
    });
    stages.max().unwrap_or(Fault::Search)
}

impl Share {
    fn count(&mut self, is_part: bool) {
        self.part += usize::from(is_part);
        self.whole += 1;
    }
}

/// Rounded to three decimals.
fn ratio(part: usize, whole: usize) -> f64 {
    (1000.0 * part as f64 / whole.max(1) as f64).round() / 1000.0
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::episode::Due;

    #[test]
    fn a_conversation_with_known_answers_gets_its_figures() {
        let due = [
            "earliest",
            "latest",
            "too-early",
            "too-late",
            "again",
            "missed",
        ];
        let episode = Episode {
            is_conversation: true,
            numbered_events: 50,
            due: due
                .map(|id| {
                    (
                        id.to_owned(),
                        Due {
                            event: 20,
                            kind: String::new(),
                        },
                    )
                })
                .into(),
            may: ["defensible".to_owned()].into(),
            ..Episode::default()
        };
        let given = BTreeMap::from([
            ("earliest", vec![10]),
            ("latest", vec![23]),
            ("too-early", vec![9]),
            ("too-late", vec![24]),
            // A compaction lets a note come a second time.
            ("again", vec![1, 20]),
            ("defensible", vec![5]),
            ("unrelated", vec![5, 30]),
        ]);
        let mut tally = Tally::default();
        tally.add_hints(&episode, &given, |_, _| Fault::Verdict);

        let figures = tally.figures().unwrap();
        assert_eq!(
            (figures.precision, figures.recall, figures.f05),
            (0.75, 0.5, 0.682)
        );
        assert_eq!((figures.wrong_per_100, figures.silence), (2.0, None));
        assert_eq!(
            figures.misses_by_stage,
            BTreeMap::from([(Fault::Verdict, 1), (Fault::Timing, 2)])
        );
    }

    #[test]
    fn a_note_whose_label_is_unknown_does_not_break_a_silence() {
        let mut tally = Tally::default();
        for judged in [Some(vec!["other".to_owned()]), None] {
            let episode = Episode {
                numbered_events: 1,
                judged,
                ..Episode::default()
            };
            tally.add_hints(&episode, &BTreeMap::from([("a", vec![0])]), |_, _| {
                Fault::Search
            });
        }
        assert_eq!(tally.figures().unwrap().silence, Some(0.5));
    }
}
