//! The judges' part of routing. The small judge reads the shortlist, and the large judge reads
//! again the candidates that the small one was unsure of.

use std::collections::BTreeMap;

use anyhow::Result;
use oncue_conversation::moment::{Moment, Prefix};
use oncue_conversation::outcome::Fate;
use oncue_inference::Judge;

use crate::calibration::{LargeJudge, SmallJudge};
use crate::{Candidate, Query, select};

/// A candidate's condition or case, for a judge to read.
struct Request {
    index: usize,
    text: String,
    /// The logit that it needs at each early head to go on. Empty if it goes on whatever they say.
    min_logits: Vec<f32>,
}

/// Gives the shortlisted candidates their verdicts.
///
/// The judge reads the conditions first. A case weighs far less than its condition, so the judge
/// reads it only if it could turn the verdict. Otherwise it counts with its condition's logit.
pub fn judge_shortlist(
    judge: &mut Judge,
    calibration: &SmallJudge,
    query: &Query,
    candidates: &mut [Candidate],
    threshold: f32,
) -> Result<()> {
    let moment = &query.moment;
    let conditions = shortlist(calibration, query, candidates, threshold);
    for conditions in by_window(candidates, conditions) {
        let mut cases = Vec::new();
        for (request, logits) in read(judge, moment, candidates, conditions)? {
            let candidate = &mut candidates[request.index];
            let verdict = logits.get(judge.head_count() - 1).copied();
            candidate.logits = logits;
            candidate.fate = Fate::Rejected;
            let Some(logit) = verdict else {
                continue;
            };

            let kind = candidate.case_kind();
            let fusion = calibration.fusions.with(kind);
            let log_odds = fusion.log_odds(logit, logit, candidate.prior);
            candidate.log_odds = Some(log_odds);
            if fusion.case_can_move(log_odds - threshold, calibration.case_reach)
                && let Some(text) = kind.and_then(|kind| candidate.case(kind))
            {
                cases.push(Request { text, ..request });
            }
        }

        // A case that an early head ended counts with that head's logit.
        for (request, logits) in read(judge, moment, candidates, cases)? {
            let candidate = &mut candidates[request.index];
            let fusion = calibration.fusions.with(candidate.case_kind());
            let condition = deepest(&candidate.logits);
            candidate.log_odds =
                Some(fusion.log_odds(condition, deepest(&logits), candidate.prior));
        }
    }
    Ok(())
}

/// Chooses the conditions that the small judge reads.
fn shortlist(
    calibration: &SmallJudge,
    query: &Query,
    candidates: &[Candidate],
    threshold: f32,
) -> Vec<Request> {
    if let Some(id) = &query.forced {
        let index = candidates.iter().position(|one| one.note.id == *id);
        return Vec::from_iter(index.map(|index| Request::of_condition(candidates, index)));
    }

    // A prompt or the end of a turn may be a note's only chance, and is always judged.
    let is_call = !query.moment.is_prompt() && !query.moment.is_turn_end();
    let rejections = &query.rejections;
    if is_call && !rejections.is_worth_a_pass(&calibration.floor_at_call, candidates) {
        return Vec::new();
    }

    let with_min_logits = |index: usize| {
        let candidate = &candidates[index];
        let fusion = calibration.fusions.with(candidate.case_kind());
        let min_logit = |margin| fusion.logit_for(threshold - margin, candidate.prior);
        let margins = calibration.early_exit_margins.iter();
        Request {
            min_logits: margins.map(min_logit).collect(),
            ..Request::of_condition(candidates, index)
        }
    };
    let slots = calibration.slots.max(query.max_hints);
    let chosen = select::shortlist(candidates, calibration.floor, slots);
    chosen.into_iter().map(with_min_logits).collect()
}

/// The indexes of the candidates for the large judge, in the order that `choose_hints` leaves.
///
/// There are none at an event with a sure hint, so that such a hint never waits.
pub fn unsure(
    calibration: &LargeJudge,
    candidates: &[Candidate],
    threshold: f32,
    notes_in_store: usize,
) -> Vec<usize> {
    let width = unsure_width(notes_in_store);
    let sure = threshold + width * calibration.unsure_over;
    if candidates
        .iter()
        .any(|candidate| candidate.fate == Fate::Hinted && candidate.passes(sure))
    {
        return Vec::new();
    }
    let is_unsure = |candidate: &Candidate| {
        candidate.passes(threshold - width * calibration.unsure_under)
            && !candidate.passes(sure)
            && !candidate.is_by_feedback
    };
    let unsure = (0..candidates.len()).filter(|&index| is_unsure(&candidates[index]));
    unsure.take(calibration.slots).collect()
}

/// Returns the share of the calibrated band in which the small judge counts as unsure.
///
/// A large store has more verdicts near the threshold. Its band is narrower, so that the large
/// judge runs at about the same share of events.
fn unsure_width(notes_in_store: usize) -> f32 {
    const SMALL_STORE: f32 = 1000.0;
    /// Each tenfold store from there has this much more of those verdicts.
    const CROWDING: f32 = 0.5;

    let tenfolds = (notes_in_store as f32 / SMALL_STORE).log10().max(0.0);
    (1.0 + CROWDING * tenfolds).recip()
}

/// Replaces the small judge's verdicts on the `unsure` candidates. After an error none has changed.
pub fn judge_again(
    judge: &mut Judge,
    calibration: &LargeJudge,
    moment: &Moment,
    candidates: &mut [Candidate],
    unsure: &[usize],
) -> Result<()> {
    let to_request = |&index: &usize| Request::of_condition(candidates, index);
    let mut readings = Vec::new();
    for requests in by_window(candidates, unsure.iter().map(to_request).collect()) {
        readings.extend(read(judge, moment, candidates, requests)?);
    }

    for (request, logits) in readings {
        let candidate = &mut candidates[request.index];
        let fusion = calibration.fusions.with(candidate.case_kind());
        let small_verdict = candidate.log_odds.unwrap_or_default();
        let logit = deepest(&logits);
        candidate.log_odds = Some(fusion.log_odds(logit, logit, small_verdict));
        candidate.large_logit = Some(logit);
    }
    Ok(())
}

impl Request {
    fn of_condition(candidates: &[Candidate], index: usize) -> Self {
        Self {
            index,
            text: candidates[index].condition(),
            min_logits: Vec::new(),
        }
    }
}

/// A long prompt takes a pass for each window that is some candidate's nearest.
fn by_window(candidates: &[Candidate], requests: Vec<Request>) -> Vec<Vec<Request>> {
    let mut groups: BTreeMap<usize, Vec<Request>> = BTreeMap::new();
    for request in requests {
        let window = candidates[request.index].features.window;
        groups.entry(window).or_default().push(request);
    }
    groups.into_values().collect()
}

/// Has the judge read one window's requests. Returns each with the logits of the heads it reached.
fn read(
    judge: &mut Judge,
    moment: &Moment,
    candidates: &[Candidate],
    requests: Vec<Request>,
) -> Result<Vec<(Request, Vec<f32>)>> {
    let Some(first) = requests.first() else {
        return Ok(Vec::new());
    };
    let Prefix { request, event } = moment.prefix(candidates[first.index].features.window);
    let texts: Vec<&str> = requests.iter().map(|one| one.text.as_str()).collect();
    let min_logits: Vec<&[f32]> = requests.iter().map(|one| &one.min_logits[..]).collect();

    let logits = judge.judge(&request, &event, &texts, &min_logits)?;
    Ok(requests.into_iter().zip(logits).collect())
}

fn deepest(logits: &[f32]) -> f32 {
    logits.last().copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calibration::Calibration;

    fn unsure_among(verdicts: &[f32], notes_in_store: usize) -> Vec<usize> {
        let to_candidate = |&log_odds: &f32| Candidate {
            log_odds: Some(log_odds),
            ..Candidate::default()
        };
        let mut candidates: Vec<Candidate> = verdicts.iter().map(to_candidate).collect();
        select::choose_hints(&mut candidates, 0.0, 3);
        let calibration = Calibration::built_in().large_judge;
        unsure(&calibration, &candidates, 0.0, notes_in_store)
    }

    fn shortlist_length(moment: Moment, retrievals: &[f32]) -> usize {
        let to_candidate = |&retrieval: &f32| Candidate {
            retrieval,
            ..Candidate::default()
        };
        let candidates: Vec<Candidate> = retrievals.iter().map(to_candidate).collect();
        let calibration = Calibration::built_in().small_judge;
        let query = Query {
            moment,
            ..Query::default()
        };
        shortlist(&calibration, &query, &candidates, 0.0).len()
    }

    #[test]
    fn at_a_call_an_unlikely_candidate_is_judged_only_beside_a_promising_one() {
        let call = Moment::default();
        assert_eq!(shortlist_length(call.clone(), &[-4.3, -4.3]), 0);
        assert_eq!(shortlist_length(call, &[-3.8, -4.3, -6.0]), 2);
    }

    #[test]
    fn at_a_prompt_an_unlikely_candidate_is_judged_alone() {
        let prompt: Moment = serde_json::from_str(r#"{"prompt": ["yes, do it"]}"#).unwrap();
        assert_eq!(shortlist_length(prompt, &[-4.3]), 1);
    }

    #[test]
    fn the_large_judge_gets_only_close_verdicts_and_none_beside_a_sure_hint() {
        assert_eq!(unsure_among(&[0.2, -0.8, -4.0], 100), [0, 1]);
        assert_eq!(unsure_among(&[4.0, 0.2], 100), [0; 0]);
    }

    #[test]
    fn in_a_large_store_a_verdict_must_be_closer() {
        assert_eq!(unsure_among(&[0.2, -0.8], 100_000), [0]);
    }
}
