//! Judged guards: whether a tool call itself does what a guard's condition names.
//!
//! The call waits for this, so the embedder first settles most calls on its own: only a guard that
//! is near the call reaches a judge. Routing asks whether a moment is about a condition, and this
//! asks something narrower, so it has a map of the embeddings and heads of its own.

mod fitted;
mod nearness;
mod reading;

use std::sync::Arc;

use anyhow::Result;
use oncue_notes::eligibility::{Audience, Eligibility};
use oncue_notes::note::Note;
use serde::{Deserialize, Serialize};

pub(crate) use nearness::Guards;
pub use reading::read_call;

use crate::calibration::GuardLimits;
use crate::index::{Entry, Index};
use crate::{Candidate, Query, Router, Routing, probability, select};

/// The most guards that the small judge reads at one call, and the most that the large one does.
const SMALL_JUDGE_SLOTS: usize = 3;
const LARGE_JUDGE_SLOTS: usize = 2;

/// A tool call to judge before it runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GuardQuery {
    /// The call's texts, from `oncue_conversation::pieces`.
    pub pieces: Vec<String>,
    /// Says which notes may guard. Only feedback examples are compared with its moment.
    pub query: Query,
}

impl Router {
    /// The hints of the result are the guards that the call breaks. Without a judge there are none.
    pub fn judge_guards(&mut self, call: &GuardQuery) -> Result<Routing> {
        self.index_backlog(self.index.guards_in_backlog())?;
        let limits = self.guard_limits(&call.query);
        let mut routing = Routing {
            candidates: self.guards_near(call, limits.least_cosine)?,
            ..Routing::default()
        };
        let Some(judge) = &self.judge else {
            return Ok(Routing::default());
        };

        let candidates = routing.candidates.iter_mut().collect();
        let head = &self.guards.fitted.small_head;
        for (candidate, logit) in reading::read(judge, head, &call.pieces, candidates)? {
            let fusion = &self.calibration.guards.small_judge;
            candidate.logits = vec![logit];
            candidate.log_odds = Some(fusion.log_odds(logit, candidate.prior));
        }
        self.choose_broken_guards(&call.query, limits, &mut routing)?;

        if self.large_judge.is_some() {
            routing.unsure = self.unsure_guards(&routing.candidates);
        }
        Ok(routing)
    }

    /// Has the large judge decide on the guards that the small one was unsure of.
    pub fn reconsider_guards(&mut self, call: &GuardQuery, routing: &mut Routing) -> Result<()> {
        let limits = self.guard_limits(&call.query);
        let unsure = std::mem::take(&mut routing.unsure);
        let Some(judge) = self.large_judge.as_ref().filter(|_| !unsure.is_empty()) else {
            return Ok(());
        };

        let numbered = routing.candidates.iter_mut().enumerate();
        let candidates = numbered.filter_map(|(index, one)| unsure.contains(&index).then_some(one));
        let head = &self.guards.fitted.large_head;
        for (candidate, logit) in reading::read(judge, head, &call.pieces, candidates.collect())? {
            let small_verdict = candidate.log_odds.unwrap_or_default();
            let verdict = self
                .calibration
                .guards
                .large_judge
                .log_odds(logit, small_verdict);
            candidate.large_logit = Some(logit);
            // The verdict is shifted, so that one threshold serves all the candidates.
            candidate.log_odds = Some(verdict + limits.small_threshold - limits.large_threshold);
        }
        self.choose_broken_guards(&call.query, limits, routing)
    }

    fn guard_limits(&self, query: &Query) -> GuardLimits {
        let armed = armed_guards(&self.index, query);
        self.calibration.guards.limits(armed.len())
    }

    /// The few armed guards that are near the call, nearest first.
    fn guards_near(&mut self, call: &GuardQuery, least_cosine: f32) -> Result<Vec<Candidate>> {
        let armed = armed_guards(&self.index, &call.query);
        if armed.is_empty() {
            return Ok(Vec::new());
        }

        let texts: Vec<&str> = call.pieces.iter().map(String::as_str).collect();
        let mut pieces = Vec::new();
        for (text, vector) in texts.iter().zip(self.embedder.embed(&texts)?) {
            pieces.push(self.guards.fitted.map_call(&vector));
            // The call's own moment is routed next, and has some of the same texts.
            self.part_vectors.insert((*text).to_owned(), vector);
        }

        let penalty = self.calibration.guards.part_penalty;
        let mut candidates = Vec::new();
        for (entry, reason) in armed {
            let nearest = self.guards.nearest(entry, &self.index, &pieces, penalty)?;
            if let Some(nearest) = nearest.filter(|nearest| nearest.cosine >= least_cosine) {
                candidates.push(Candidate {
                    note: reason.clone(),
                    retrieval: self
                        .calibration
                        .guards
                        .embedder
                        .log_odds(0.0, nearest.cosine),
                    ..nearest.as_candidate(entry)
                });
            }
        }
        candidates.sort_by(|a, b| b.prior.total_cmp(&a.prior));
        candidates.truncate(SMALL_JUDGE_SLOTS);
        Ok(candidates)
    }

    /// The indexes of the candidates for the large judge. A sure refusal does not wait for it.
    fn unsure_guards(&self, candidates: &[Candidate]) -> Vec<usize> {
        let unsure = &self.calibration.guards.unsure;
        if candidates.iter().any(|one| one.passes(unsure.end)) {
            return Vec::new();
        }
        let is_unsure = |&index: &usize| {
            candidates[index].passes(unsure.start) && !candidates[index].is_by_feedback
        };
        let indexes = (0..candidates.len()).filter(is_unsure);
        indexes.take(LARGE_JUDGE_SLOTS).collect()
    }

    /// An example from `oncue wrong` can take a refusal back, but no example brings one about.
    fn choose_broken_guards(
        &mut self,
        query: &Query,
        limits: GuardLimits,
        routing: &mut Routing,
    ) -> Result<()> {
        let threshold = limits.small_threshold + query.strictness;
        routing.threshold = probability(threshold);
        let candidates = &mut routing.candidates;
        select::choose_hints(candidates, threshold, SMALL_JUDGE_SLOTS);

        let broken = candidates.partition_point(|candidate| candidate.passes(threshold));
        if broken > 0 && !self.feedback.is_empty() {
            self.embed_parts(&query.moment)?;
            self.apply_feedback(&query.moment, &mut candidates[..broken], threshold)?;
            select::choose_hints(candidates, threshold, SMALL_JUDGE_SLOTS);
        }
        Ok(())
    }
}

/// The guards that may refuse the query's call, each with the note that would be the reason.
fn armed_guards<'a>(index: &'a Index, query: &Query) -> Vec<(&'a Entry, &'a Arc<Note>)> {
    let audience = Audience::at(query.location.clone(), query.agent.clone());
    let mut armed = Vec::new();
    for entry in index.guards() {
        let guard = &entry.note;
        if guard.triggers.narrows() && !query.unlocked.contains(&guard.id) {
            continue;
        }
        match audience.eligibility(guard, index.corrections()) {
            Eligibility::InForce => armed.push((entry, guard)),
            // A corrected guard goes on refusing, with the correction as its reason.
            Eligibility::ReplacedBy(correction) if guard.is_armed_guard() => {
                armed.push((entry, correction))
            }
            _ => {}
        }
    }
    armed
}
