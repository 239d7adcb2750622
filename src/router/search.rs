//! The first step of routing: finding the notes that are near a moment.

use std::collections::HashSet;

use anyhow::Result;
use oncue_conversation::outcome::Fate;
use oncue_notes::eligibility::{Audience, Eligibility};

use crate::features::EmbeddedMoment;
use crate::index::Entry;
use crate::{Candidate, Query, Router};

/// How many neighbours are fetched for each part of a moment.
pub const NEIGHBOURS: usize = 32;

impl Router {
    /// The conditions near the moment, of notes that may be given there, likeliest first.
    pub(crate) fn find_candidates(&self, query: &Query) -> Result<Vec<Candidate>> {
        let moment = EmbeddedMoment::new(&query.moment, &self.part_vectors);
        let audience = Audience::at(query.location.clone(), query.agent.clone());
        let eligibility =
            |entry: &Entry| audience.eligibility(&entry.note, self.index.corrections());
        let is_wanted = |entry: &Entry| {
            let note = &entry.note;
            let is_unlocked = !note.triggers.is_exact() || query.unlocked.contains(&note.id);
            !note.when.is_empty()
                && is_unlocked
                && !matches!(eligibility(entry), Eligibility::NotInForce(_))
        };

        // Notes that the conversation holds are found too, to silence their duplicates. They must
        // not crowd out the rest.
        let count = NEIGHBOURS + (2 * query.held.len()).min(4 * NEIGHBOURS);
        let mut entries =
            self.index
                .search(&moment.vectors(), &moment.all_terms, count, is_wanted)?;
        for id in self.feedback.missed_notes().chain(&query.forced) {
            for entry in self.index.entries_of(id) {
                let is_new = !entries.iter().any(|other| std::ptr::eq(*other, entry));
                if is_new && is_wanted(entry) {
                    entries.push(entry);
                }
            }
        }

        let mut candidates = Vec::new();
        for entry in entries {
            let (note, key) = match eligibility(entry) {
                Eligibility::ReplacedBy(correction) => (correction.clone(), correction.key()),
                _ => (entry.note.clone(), entry.key),
            };
            let features = moment.features(entry, &self.index)?;
            candidates.push(Candidate {
                note,
                found: entry.note.clone(),
                condition_index: entry.condition_index,
                retrieval: self.calibration.retrieval.log_odds(&features, 0.0),
                features,
                logits: Vec::new(),
                log_odds: None,
                is_by_feedback: false,
                feedback_features: None,
                fate: if query.held.contains(&key) {
                    Fate::Delivered
                } else {
                    Fate::NotShortlisted
                },
            });
        }
        candidates.sort_by(|a, b| {
            b.retrieval
                .total_cmp(&a.retrieval)
                .then_with(|| a.note.id.cmp(&b.note.id))
        });
        drop_repeated_corrections(&mut candidates);
        add_rank_features(&mut candidates, self.index.conditions());
        Ok(candidates)
    }
}

/// A correction usually has the condition of the note that it replaces, so it is found twice.
fn drop_repeated_corrections(candidates: &mut Vec<Candidate>) {
    let mut seen = HashSet::new();
    candidates.retain(|candidate| {
        !candidate.note.metadata.is_correction()
            || seen.insert((candidate.note.id.clone(), candidate.condition()))
    });
}

/// The candidates must be sorted, likeliest first.
fn add_rank_features(candidates: &mut [Candidate], store_size: usize) {
    let open = || candidates.iter().filter(|candidate| candidate.is_open());
    let best = open().next().map(|candidate| candidate.retrieval);
    let candidate_count = open().count();
    for candidate in candidates {
        let gap_to_best = best.map_or(0.0, |best| best - candidate.retrieval);
        candidate
            .features
            .add_rank(gap_to_best, candidate_count, store_size);
    }
}
