//! Routing: from a moment to the few notes whose conditions hold. It knows no socket and no agent.

mod breadth;
mod calibration;
pub mod conflict;
mod features;
mod index;
mod near;
mod select;
mod taught;
mod vectors;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use breadth::is_too_broad;
pub use calibration::Calibration;
pub use features::{NAMES as FEATURE_NAMES, dot};

use features::{Features, Probe};
use index::{Entry, Index};
use oncue_base::settings::Settings;
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::Moment;
use oncue_inference::models::Models;
use oncue_inference::{Backend, Cuts, EXITS, Embedder, Judge, NO_CUTS};
use oncue_notes::eligibility::Gate;
use oncue_notes::note::{Key, Note, condition_line};
use taught::{Lessons, Signs};
use vectors::Vectors;

/// Neighbours fetched for each part of a moment.
const NEIGHBOURS: usize = 32;
/// The further places that the shortlist has in a large store.
const CROWDED_PLACES: f32 = 3.0;
/// The further places at a prompt, which has no use for those of an action and an output, and has a longer deadline.
const PROMPT_PLACES: usize = 3;
const REMEMBERED_PARTS: usize = 512;

pub struct Router {
    embedder: Embedder,
    /// Without one the embedder decides alone.
    pub judge: Option<Judge>,
    pub index: Index,
    pub calibration: Calibration,
    /// Embeddings of recent moments' parts, most of which the next event has too.
    parts: HashMap<String, Vec<f32>>,
    lessons: Lessons,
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
    pub gate: Gate,
    pub delivered: HashSet<Key>,
    /// The ids of the notes whose triggers the event meets. Any other note that has triggers is passed over.
    pub unlocked: HashSet<String>,
    /// For `why`: a note to judge, however far it is from the moment.
    pub forced: Option<String>,
}

/// A note that the search found, and what became of it.
pub struct Candidate {
    /// What would go out: the note that was found, or its correction.
    pub note: Arc<Note>,
    found: Arc<Note>,
    /// Which of the found note's conditions.
    place: usize,
    pub is_taught: bool,
    /// If it passed, and the judge was asked whether the moment is like one that the user called wrong.
    pub signs: Option<Signs>,
    pub features: Features,
    /// Log-odds from the features alone.
    pub prior: f32,
    /// The logit of each of the judge's heads that it reached.
    pub logits: Vec<f32>,
    /// The calibrated verdict, if it got one.
    pub log_odds: Option<f32>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
    fn condition(&self) -> String {
        condition_line(self.found.conditions()[self.place])
    }

    pub fn probability(&self) -> Option<f32> {
        self.log_odds.map(probability)
    }
}

pub fn probability(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

impl Router {
    /// Starts from the vectors in `cache`, if that is sound and this embedder's.
    pub fn load(
        models: &Models,
        backend: &Backend,
        has_judge: bool,
        cache: Option<&Path>,
    ) -> Result<Self> {
        let vectors = cache
            .and_then(|path| Vectors::load(path).ok())
            .map_or_else(Vectors::new, Ok)?;
        Ok(Self {
            embedder: oncue_inference::load_embedder(models, backend)?,
            judge: has_judge
                .then(|| oncue_inference::load_judge(models, backend))
                .transpose()?,
            index: Index::new(vectors),
            calibration: Calibration::built_in(),
            parts: HashMap::new(),
            lessons: Lessons::default(),
            timings: Timings::default(),
        })
    }

    /// Embeds up to `count` of the notes that wait for it.
    pub fn catch_up(&mut self, count: usize) -> Result<()> {
        self.index.catch_up(&self.embedder, count)
    }

    /// Replaces the examples that it knows.
    pub fn teach<'a>(&mut self, examples: impl IntoIterator<Item = &'a Example>) -> Result<()> {
        self.lessons = Lessons::new(examples, &self.embedder)?;
        Ok(())
    }

    /// Every note that was considered, hints first.
    pub fn route(
        &mut self,
        moment: &Moment,
        scope: &Scope,
        config: &Settings,
    ) -> Result<Vec<Candidate>> {
        if self.index.indexed() == 0 {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        self.embed_parts(moment)?;
        let embedded = Instant::now();
        let mut candidates = self.search(moment, scope)?;
        let found = Instant::now();
        let threshold = self.calibration.threshold(self.judge.is_some(), config);
        if self.judge.is_some() {
            let crowded = (CROWDED_PLACES * features::crowding(self.index.conditions())) as usize;
            let places = self.calibration.places
                + crowded
                + if moment.is_prompt() { PROMPT_PLACES } else { 0 };
            let shortlist = match &scope.forced {
                Some(id) => Vec::from_iter(
                    candidates
                        .iter()
                        .position(|one| one.note.id == *id)
                        .map(|n| (n, NO_CUTS)),
                ),
                None => select::shortlist(
                    &candidates,
                    self.calibration.floor,
                    places.max(config.max_hints),
                )
                .into_iter()
                .filter_map(|n| {
                    Some((
                        n,
                        self.calibration.cuts(&candidates[n].features, threshold)?,
                    ))
                })
                .collect(),
            };
            self.judge_shortlist(moment, &mut candidates, shortlist)?;
            select::join_conditions(&mut candidates);
        } else {
            let open = candidates
                .iter_mut()
                .filter(|candidate| candidate.fate != Fate::Delivered);
            open.for_each(|candidate| candidate.log_odds = Some(candidate.prior));
        }
        self.apply_lessons(moment, &mut candidates, threshold)?;
        let judge = found.elapsed();
        select::choose(&mut candidates, threshold, config.max_hints);
        self.timings = Timings {
            embed: embedded - started,
            search: found - embedded,
            judge,
            total: started.elapsed(),
        };
        Ok(candidates)
    }

    fn embed_parts(&mut self, moment: &Moment) -> Result<()> {
        let parts = moment.parts();
        if self.parts.len() > REMEMBERED_PARTS {
            self.parts.clear();
        }
        let mut new: Vec<&str> = parts
            .iter()
            .map(|(_, text)| *text)
            .filter(|text| !self.parts.contains_key(*text))
            .collect();
        // A plain action is its own gist.
        new.dedup();
        self.parts.extend(
            new.iter()
                .map(|&text| text.to_owned())
                .zip(self.embedder.embed(&new)?),
        );
        Ok(())
    }

    /// The notes in scope that are near the moment, likeliest first.
    fn search(&self, moment: &Moment, scope: &Scope) -> Result<Vec<Candidate>> {
        let parts = moment.parts();
        let probe = Probe::new(
            &parts,
            parts
                .iter()
                .map(|(_, text)| self.parts[*text].as_slice())
                .collect(),
        );
        // Delivered notes are found too, to silence their duplicates, and must not crowd out the rest.
        let count = NEIGHBOURS + (2 * scope.delivered.len()).min(4 * NEIGHBOURS);
        let is_judged = |note: &Note| {
            !note.when.is_empty()
                && (!note.triggers.is_exact() || scope.unlocked.contains(&note.id))
        };
        let admits = |entry: &Entry| {
            is_judged(&entry.note) && scope.gate.pass(&entry.note, &self.index.successors).is_ok()
        };
        let mut entries = self
            .index
            .search(&probe.vectors(), &probe.all_terms, count, admits)?;
        for entry in self
            .lessons
            .missed_notes()
            .chain(&scope.forced)
            .flat_map(|id| self.index.get(id))
        {
            entries.extend(
                (admits(entry) && entries.iter().all(|other| !std::ptr::eq(*other, entry)))
                    .then_some(entry),
            );
        }
        let mut candidates = Vec::new();
        for entry in entries {
            let features = probe.features(entry, &self.index)?;
            let note = scope
                .gate
                .pass(&entry.note, &self.index.successors)
                .ok()
                .flatten()
                .unwrap_or(&entry.note);
            let key = if Arc::ptr_eq(note, &entry.note) {
                entry.key
            } else {
                note.key()
            };
            candidates.push(Candidate {
                note: note.clone(),
                found: entry.note.clone(),
                place: entry.place,
                is_taught: false,
                signs: None,
                prior: self.calibration.retrieval.log_odds(&features, 0.0),
                features,
                logits: Vec::new(),
                log_odds: None,
                fate: if scope.delivered.contains(&key) {
                    Fate::Delivered
                } else {
                    Fate::NotShortlisted
                },
            });
        }
        candidates.sort_by(|a, b| {
            b.prior
                .total_cmp(&a.prior)
                .then_with(|| a.note.id.cmp(&b.note.id))
        });
        // A correction usually has the condition of what it replaces, and needs only one place for both.
        let mut seen = HashSet::new();
        candidates.retain(|one| {
            !one.note.metadata.is_correction()
                || seen.insert((one.note.id.clone(), one.condition()))
        });
        let open: Vec<f32> = candidates
            .iter()
            .filter(|one| one.fate != Fate::Delivered)
            .map(|one| one.prior)
            .collect();
        for one in &mut candidates {
            one.features.set_standing(
                open.first().map_or(0.0, |best| best - one.prior),
                open.len(),
                self.index.conditions(),
            );
        }
        Ok(candidates)
    }

    /// One pass of the judge; or, for a long prompt, one for each window that a candidate is nearest to.
    fn judge_shortlist(
        &mut self,
        moment: &Moment,
        candidates: &mut [Candidate],
        shortlist: Vec<(usize, Cuts)>,
    ) -> Result<()> {
        let Some(judge) = &mut self.judge else {
            return Ok(());
        };
        let mut by_window: BTreeMap<usize, (Vec<usize>, Vec<Cuts>)> = BTreeMap::new();
        for (n, cuts) in shortlist {
            by_window
                .entry(candidates[n].features.window)
                .or_default()
                .extend([(n, cuts)]);
        }
        for (window, (group, cuts)) in by_window {
            let conditions: Vec<String> =
                group.iter().map(|&n| candidates[n].condition()).collect();
            let conditions: Vec<&str> = conditions.iter().map(String::as_str).collect();
            for (n, logits) in
                group
                    .into_iter()
                    .zip(judge.judge(&moment.prefix(window), &conditions, &cuts)?)
            {
                let candidate = &mut candidates[n];
                let verdict = logits.get(EXITS.len() - 1);
                candidate.log_odds = verdict
                    .map(|&logit| self.calibration.judged.log_odds(&candidate.features, logit));
                (candidate.logits, candidate.fate) = (logits, Fate::Rejected);
            }
        }
        Ok(())
    }
}
