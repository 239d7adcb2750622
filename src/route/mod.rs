//! Routing: from a moment to the few notes whose conditions hold. It knows no socket and no agent.

mod breadth;
mod calibration;
mod features;
mod index;
mod select;
mod vectors;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

pub use breadth::is_too_broad;
pub use calibration::Calibration;
pub use features::NAMES as FEATURE_NAMES;

use crate::config::Config;
use crate::infer::{EXITS, Embedder, Judge};
use crate::lexical::terms;
use crate::moment::Moment;
use crate::note::{Key, Note, condition_line};
use crate::project::Place;
use features::{Features, Probe};
use index::{Entry, Index};
use vectors::Vectors;

/// Neighbours fetched for each part of a moment.
const NEIGHBOURS: usize = 32;
const REMEMBERED_PARTS: usize = 512;

pub struct Router {
    embedder: Embedder,
    /// Without one the embedder decides alone.
    pub judge: Option<Judge>,
    pub index: Index,
    calibration: Calibration,
    /// Embeddings of recent moments' parts, most of which the next event has too.
    parts: HashMap<String, Vec<f32>>,
    /// Of the last event.
    pub timings: Timings,
}

#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub embed: Duration,
    pub search: Duration,
    pub judge: Duration,
    pub total: Duration,
}

/// Which notes an event may be given.
#[derive(Default)]
pub struct Scope {
    pub place: Place,
    pub delivered: HashSet<Key>,
    /// The ids of the notes whose triggers the event meets. Any other note that has triggers is passed over.
    pub unlocked: HashSet<String>,
}

impl Scope {
    fn admits(&self, note: &Note) -> bool {
        !note.when.is_empty()
            && (!note.triggers.is_exact() || self.unlocked.contains(&note.id))
            && self.place.admits(note)
    }
}

/// A note that the search found, and what became of it.
pub struct Candidate {
    pub note: Arc<Note>,
    pub features: Features,
    /// Log-odds from the features alone.
    pub prior: f32,
    /// The logit of each of the judge's heads that it reached.
    pub logits: Vec<f32>,
    /// The calibrated verdict, if it got one.
    pub log_odds: Option<f32>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Delivered,
    NotShortlisted,
    Rejected,
    /// It passed, but better hints or its duplicate took the place.
    Crowded,
    Hinted,
}

impl Candidate {
    pub fn probability(&self) -> Option<f32> {
        self.log_odds.map(|log_odds| 1.0 / (1.0 + (-log_odds).exp()))
    }
}

impl Router {
    /// Starts from the vectors in `cache`, if that is sound and this embedder's.
    pub fn new(embedder: Embedder, calibration: Calibration, cache: Option<&Path>) -> Result<Self> {
        let vectors = cache.and_then(|path| Vectors::load(path).ok()).map_or_else(Vectors::new, Ok)?;
        Ok(Self {
            embedder,
            judge: None,
            index: Index::new(vectors),
            calibration,
            parts: HashMap::new(),
            timings: Timings::default(),
        })
    }

    /// Embeds up to `count` of the notes that wait for it.
    pub fn catch_up(&mut self, count: usize) -> Result<()> {
        self.index.catch_up(&self.embedder, count)
    }

    /// Every note that was considered, hints first.
    pub fn route(&mut self, moment: &Moment, scope: &Scope, config: &Config) -> Result<Vec<Candidate>> {
        if self.index.indexed() == 0 {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        self.embed_parts(moment)?;
        let embedded = Instant::now();
        let mut candidates = self.search(moment, scope)?;
        let found = Instant::now();
        let threshold = if self.judge.is_some() {
            self.judge_shortlist(moment, &mut candidates, config.max_hints)?;
            self.calibration.judged.threshold
        } else {
            let open = candidates.iter_mut().filter(|candidate| candidate.fate != Fate::Delivered);
            open.for_each(|candidate| candidate.log_odds = Some(candidate.prior));
            self.calibration.retrieval.threshold
        };
        let judge = found.elapsed();
        select::choose(&mut candidates, threshold + config.strictness as f32, config.max_hints);
        self.timings = Timings { embed: embedded - started, search: found - embedded, judge, total: started.elapsed() };
        Ok(candidates)
    }

    /// For a search: the ids of some notes near the query, by condition or by text, each with its cosine.
    pub fn nearest(&self, query: &str, place: &Place, count: usize) -> Result<Vec<(String, f32)>> {
        let vector = self.embedder.embed(&[query])?.remove(0);
        let count = count.min(self.index.indexed()) * 4 + NEIGHBOURS;
        let found = self.index.search(&[&vector], &terms(query), count, |entry| place.admits(&entry.note))?;
        let nearness = |entry: &Entry| {
            let cosines =
                entry.views[..2].iter().map(|view| Ok(features::dot(self.index.vector(view)?.as_ref(), &vector)));
            Ok((entry.note.id.clone(), cosines.collect::<Result<Vec<_>>>()?.into_iter().fold(f32::MIN, f32::max)))
        };
        found.into_iter().map(nearness).collect()
    }

    fn embed_parts(&mut self, moment: &Moment) -> Result<()> {
        let parts = moment.parts();
        if self.parts.len() > REMEMBERED_PARTS {
            self.parts.clear();
        }
        let mut new: Vec<&str> =
            parts.iter().map(|(_, text)| *text).filter(|text| !self.parts.contains_key(*text)).collect();
        // A plain action is its own gist.
        new.dedup();
        self.parts.extend(new.iter().map(|&text| text.to_owned()).zip(self.embedder.embed(&new)?));
        Ok(())
    }

    /// The notes in scope that are near the moment, likeliest first.
    fn search(&self, moment: &Moment, scope: &Scope) -> Result<Vec<Candidate>> {
        let parts = moment.parts();
        let probe = Probe::new(&parts, parts.iter().map(|(_, text)| self.parts[*text].as_slice()).collect());
        // Delivered notes are found too, to silence their duplicates, and must not crowd out the rest.
        let count = NEIGHBOURS + (2 * scope.delivered.len()).min(4 * NEIGHBOURS);
        let mut candidates = Vec::new();
        for entry in self.index.search(&probe.vectors(), &probe.all_terms, count, |entry| scope.admits(&entry.note))? {
            let features = probe.features(entry, &self.index)?;
            candidates.push(Candidate {
                note: entry.note.clone(),
                prior: self.calibration.retrieval.log_odds(&features, 0.0),
                features,
                logits: Vec::new(),
                log_odds: None,
                fate: if scope.delivered.contains(&entry.key) { Fate::Delivered } else { Fate::NotShortlisted },
            });
        }
        candidates.sort_by(|a, b| b.prior.total_cmp(&a.prior).then_with(|| a.note.id.cmp(&b.note.id)));
        Ok(candidates)
    }

    /// One pass of the judge; or, for a long prompt, one for each window that a candidate is nearest to.
    fn judge_shortlist(&mut self, moment: &Moment, candidates: &mut [Candidate], most_hints: usize) -> Result<()> {
        let Some(judge) = &mut self.judge else { return Ok(()) };
        let mut by_window: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for n in select::shortlist(candidates, &self.calibration, most_hints) {
            by_window.entry(candidates[n].features.window).or_default().push(n);
        }
        for (window, group) in by_window {
            let conditions: Vec<String> = group.iter().map(|&n| condition_line(&candidates[n].note.when)).collect();
            let conditions: Vec<&str> = conditions.iter().map(String::as_str).collect();
            for (n, logits) in
                group.into_iter().zip(judge.judge(&moment.prefix(window), &conditions, self.calibration.cuts)?)
            {
                let candidate = &mut candidates[n];
                let verdict = logits.get(EXITS.len() - 1);
                candidate.log_odds = verdict.map(|&logit| self.calibration.judged.log_odds(&candidate.features, logit));
                (candidate.logits, candidate.fate) = (logits, Fate::Rejected);
            }
        }
        Ok(())
    }
}
