//! The judges' part of routing. The small judge reads the shortlist, and the large judge reads
//! again the candidates that the small one was unsure of.

use std::collections::BTreeMap;

use anyhow::Result;
use oncue_conversation::moment::{Moment, Prefix};
use oncue_conversation::outcome::Fate;
use oncue_inference::Judge;

use crate::calibration::{Fusions, LargeJudge, SmallJudge};
use crate::{Candidate, select};

/// A candidate for a judge to read.
struct Request {
    index: usize,
    /// The logit that it needs at each early head to go on. Empty if it goes on whatever they say.
    min_logits: Vec<f32>,
}

/// The logit of each head that a candidate's condition reached, and the same for its case.
struct Reading {
    index: usize,
    condition: Vec<f32>,
    case: Vec<f32>,
}

/// Gives the shortlisted candidates their verdicts.
pub fn judge_shortlist(
    judge: &mut Judge,
    calibration: &SmallJudge,
    moment: &Moment,
    candidates: &mut [Candidate],
    threshold: f32,
    shortlist: Shortlist,
) -> Result<()> {
    let requests = match shortlist {
        Shortlist::Forced(id) => {
            let index = candidates
                .iter()
                .position(|candidate| candidate.note.id == id);
            index
                .map(|index| Request {
                    index,
                    min_logits: Vec::new(),
                })
                .into_iter()
                .collect()
        }
        Shortlist::AtLeast(slots) => {
            let with_min_logits = |index: usize| {
                let candidate = &candidates[index];
                let fusion = calibration.fusions.with(candidate.case_kind());
                let margins = calibration.early_exit_margins.iter();
                let min_logits =
                    margins.map(|margin| fusion.logit_for(threshold - margin, candidate.prior));
                Request {
                    index,
                    min_logits: min_logits.collect(),
                }
            };
            let chosen =
                select::shortlist(candidates, calibration.floor, calibration.slots.max(slots));
            chosen.into_iter().map(with_min_logits).collect()
        }
    };

    let heads = judge.head_count();
    for reading in read(judge, moment, candidates, requests)? {
        let candidate = &mut candidates[reading.index];
        if reading.condition.len() == heads || reading.case.len() == heads {
            candidate.log_odds =
                Some(reading.log_odds(&calibration.fusions, candidate, candidate.prior));
        }
        candidate.logits = reading.condition;
        candidate.fate = Fate::Rejected;
    }
    Ok(())
}

pub enum Shortlist<'a> {
    /// The likeliest candidates, with at least so many slots.
    AtLeast(usize),
    /// The note with this id, however far it is from the moment.
    Forced(&'a str),
}

/// The indexes of the candidates for the large judge, in the order that `choose_hints` leaves.
///
/// There are none at an event with a sure hint, so that such a hint never waits.
pub fn unsure(calibration: &LargeJudge, candidates: &[Candidate], threshold: f32) -> Vec<usize> {
    let sure = threshold + calibration.unsure_over;
    if candidates
        .iter()
        .any(|candidate| candidate.fate == Fate::Hinted && candidate.passes(sure))
    {
        return Vec::new();
    }
    let is_unsure = |candidate: &Candidate| {
        candidate.passes(threshold - calibration.unsure_under)
            && !candidate.passes(sure)
            && !candidate.is_by_feedback
    };
    let unsure = (0..candidates.len()).filter(|&index| is_unsure(&candidates[index]));
    unsure.take(calibration.slots).collect()
}

/// Replaces the small judge's verdicts on the `unsure` candidates. After an error none has changed.
pub fn judge_again(
    judge: &mut Judge,
    calibration: &LargeJudge,
    moment: &Moment,
    candidates: &mut [Candidate],
    unsure: &[usize],
) -> Result<()> {
    let requests = unsure.iter().map(|&index| Request {
        index,
        min_logits: Vec::new(),
    });
    for reading in read(judge, moment, candidates, requests.collect())? {
        let candidate = &mut candidates[reading.index];
        let small_verdict = candidate.log_odds.unwrap_or_default();
        candidate.log_odds = Some(reading.log_odds(&calibration.fusions, candidate, small_verdict));
        candidate.large_logit = reading.condition.last().copied();
    }
    Ok(())
}

/// Has the judge read the candidates in one pass. A long prompt takes a pass for each window that
/// is some candidate's nearest.
fn read(
    judge: &mut Judge,
    moment: &Moment,
    candidates: &[Candidate],
    requests: Vec<Request>,
) -> Result<Vec<Reading>> {
    let mut by_window: BTreeMap<usize, Vec<Request>> = BTreeMap::new();
    for request in requests {
        by_window
            .entry(candidates[request.index].features.window)
            .or_default()
            .push(request);
    }

    let mut readings = Vec::new();
    for (window, requests) in by_window {
        let mut branches: Vec<(String, &[f32])> = Vec::new();
        for request in &requests {
            let candidate = &candidates[request.index];
            let case = candidate.case_kind().and_then(|kind| candidate.case(kind));
            for text in std::iter::once(candidate.condition()).chain(case) {
                branches.push((text, &request.min_logits));
            }
        }

        let (texts, min_logits): (Vec<&str>, Vec<&[f32]>) = branches
            .iter()
            .map(|(text, min)| (text.as_str(), *min))
            .unzip();
        let Prefix { request, event } = moment.prefix(window);
        let mut logits = judge
            .judge(&request, &event, &texts, &min_logits)?
            .into_iter();
        for Request { index, .. } in requests {
            let condition = logits.next().unwrap_or_default();
            let case = candidates[index]
                .case_kind()
                .and_then(|_| logits.next())
                .unwrap_or_default();
            readings.push(Reading {
                index,
                condition,
                case,
            });
        }
    }
    Ok(readings)
}

impl Reading {
    /// A branch that an early head ended counts with that head's logit.
    fn log_odds(&self, fusions: &Fusions, candidate: &Candidate, prior: f32) -> f32 {
        let deepest = |logits: &[f32]| logits.last().copied().unwrap_or(0.0);
        fusions.with(candidate.case_kind()).log_odds(
            deepest(&self.condition),
            deepest(&self.case),
            prior,
        )
    }
}
