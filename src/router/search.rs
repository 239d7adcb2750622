//! The first step of routing: finding the notes that are near a moment.

use std::collections::HashSet;

use anyhow::Result;
use oncue_conversation::outcome::Fate;
use oncue_notes::eligibility::{Audience, Eligibility};

use crate::features::EmbeddedMoment;
use crate::index::{Entry, Index};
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
            let found = &entry.note;
            if found.when.is_empty()
                || (found.triggers.narrows() && !query.unlocked.contains(&found.id))
            {
                return false;
            }
            match eligibility(entry) {
                Eligibility::InForce => found.at_end == query.moment.is_turn_end(),
                Eligibility::ReplacedBy(correction) => {
                    correction.at_end == query.moment.is_turn_end()
                }
                Eligibility::NotInForce(_) => false,
            }
        };

        // Notes that the conversation holds are found too, to silence their duplicates. They must
        // not crowd out the rest.
        let count = NEIGHBOURS + (2 * query.held.len()).min(4 * NEIGHBOURS);
        let search = if query.moment.is_turn_end() {
            Index::search_at_end
        } else {
            Index::search
        };
        let mut entries = search(
            &self.index,
            &moment.vectors(),
            &moment.terms,
            count,
            is_wanted,
        )?;
        for id in self.feedback.missed_notes().chain(&query.forced) {
            for entry in self.index.entries_of(id) {
                let is_new = !entries.iter().any(|other| std::ptr::eq(*other, entry));
                let is_forced = query.forced.as_ref() == Some(id);
                if is_new && (is_forced || is_wanted(entry)) {
                    entries.push(entry);
                }
            }
        }

        let mut candidates = Vec::new();
        for entry in entries {
            let mut candidate = self.candidate(entry, &moment)?;
            let mut key = entry.key;
            if let Eligibility::ReplacedBy(correction) = eligibility(entry) {
                candidate.note = correction.clone();
                key = correction.key();
            }
            if query.held.contains(&key) && !query.watched.contains(&key) {
                candidate.fate = Fate::Delivered;
            }
            candidates.push(candidate);
        }
        candidates.sort_by(|a, b| {
            b.retrieval
                .total_cmp(&a.retrieval)
                .then_with(|| a.note.id.cmp(&b.note.id))
        });
        drop_repeated_corrections(&mut candidates);
        Ok(candidates)
    }

    fn candidate(&self, entry: &Entry, moment: &EmbeddedMoment) -> Result<Candidate> {
        let features = moment.features(entry, &self.index)?;
        let regressions = &self.calibration.retrieval;
        let without_cues = regressions.without_cues.log_odds(&features);
        let retrieval = if entry.views.cues.is_empty() {
            without_cues
        } else {
            regressions.with_cues.log_odds(&features)
        };
        let has_exception = entry.views.has_exception;

        Ok(Candidate {
            note: entry.note.clone(),
            found: entry.note.clone(),
            condition_index: entry.condition_index,
            has_exception,
            features,
            retrieval,
            prior: if has_exception {
                without_cues
            } else {
                retrieval
            },
            ..Candidate::default()
        })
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
