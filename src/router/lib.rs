//! Routing: from a moment to the few notes whose conditions hold.
//!
//! [`Router::route`] takes four steps. It searches the index for notes near the moment, shortlists
//! the likeliest, has the judge read those, and selects the hints. The router knows no socket and
//! no agent, and exact triggers are matched before it is asked.

mod breadth;
mod calibration;
mod candidate;
pub mod conflict;
mod features;
mod feedback;
mod index;
mod near;
mod search;
mod select;
mod vectors;
mod views;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_base::settings::Settings;
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::Moment;
use oncue_conversation::outcome::Fate;
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Embedder, Judge};
use oncue_notes::note::{AgentName, Note, TextKey};
use oncue_notes::project::Location;
use serde::{Deserialize, Serialize};

pub use breadth::is_too_broad;
pub use calibration::Calibration;
pub use candidate::{Candidate, probability};

use feedback::Feedback;
use index::Index;
use vectors::Vectors;

/// The cache of embedded parts is emptied when it grows past this.
const MOST_CACHED_PARTS: usize = 512;

pub struct Router {
    embedder: Embedder,
    /// Without a judge, the embedder decides alone.
    judge: Option<Judge>,
    index: Index,
    calibration: Calibration,
    feedback: Feedback,
    /// The embeddings of recent moments' parts, most of which the next moment has too.
    part_vectors: HashMap<String, Vec<f32>>,
}

/// A moment to route, and which notes may be given there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Query {
    pub moment: Moment,
    pub location: Location,
    pub agent: Option<AgentName>,
    /// The keys of the texts that the conversation already holds.
    pub held: HashSet<TextKey>,
    /// The ids of the notes whose triggers the event matches. A note that has both triggers and a
    /// condition is passed over unless it is here.
    pub unlocked: HashSet<String>,
    pub max_hints: usize,
    /// Added to the threshold's log-odds.
    pub strictness: f32,
    /// For `why`: the one note to judge, however far it is from the moment.
    pub forced: Option<String>,
}

/// What the router made of one moment.
#[derive(Default)]
pub struct Routing {
    /// Every note that was considered, hints first.
    pub candidates: Vec<Candidate>,
    /// The probability that a hint needed.
    pub threshold: f32,
    pub timings: Timings,
}

#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub embed: Duration,
    pub search: Duration,
    pub judge: Duration,
    pub total: Duration,
}

impl Query {
    /// A query with the user's settings, for a conversation that holds nothing yet.
    pub fn new(moment: Moment, location: Location, settings: &Settings) -> Self {
        Self {
            moment,
            location,
            max_hints: settings.max_hints,
            strictness: settings.strictness as f32,
            ..Self::default()
        }
    }
}

impl Routing {
    pub fn hints(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates
            .iter()
            .filter(|candidate| candidate.fate == Fate::Hinted)
    }
}

impl Router {
    /// A router with no notes, on the device and with the models that the settings ask for.
    pub fn open(models: &Models, settings: &Settings, vector_cache: Option<&Path>) -> Result<Self> {
        oncue_inference::use_threads(settings.threads);
        let (backend, _) = Backend::open(settings.device)?;
        let mut router = Self::without_judge(models, &backend, vector_cache)?;
        if settings.judge {
            router.set_judge(Some(oncue_inference::load_judge(
                models,
                Model::Judge,
                &backend,
            )?));
        }
        Ok(router)
    }

    /// Starts from the vectors in the cache, unless that is damaged or is another embedder's.
    pub fn without_judge(
        models: &Models,
        backend: &Backend,
        vector_cache: Option<&Path>,
    ) -> Result<Self> {
        let cached = vector_cache.and_then(|path| Vectors::load(path).ok());
        Ok(Self {
            embedder: oncue_inference::load_embedder(models, backend)?,
            judge: None,
            index: Index::new(cached.map_or_else(Vectors::new, Ok)?),
            calibration: Calibration::built_in(),
            feedback: Feedback::default(),
            part_vectors: HashMap::new(),
        })
    }

    pub fn judge(&self) -> Option<&Judge> {
        self.judge.as_ref()
    }

    /// Returns the judge that the router had.
    pub fn set_judge(&mut self, judge: Option<Judge>) -> Option<Judge> {
        std::mem::replace(&mut self.judge, judge)
    }

    pub fn set_calibration(&mut self, calibration: Calibration) {
        self.calibration = calibration;
    }

    /// Replaces the feedback examples that the router knows.
    pub fn set_feedback(&mut self, examples: &[Example]) -> Result<()> {
        self.feedback = Feedback::new(examples, &self.embedder)?;
        Ok(())
    }

    /// Replaces all notes, and returns once each can be routed.
    pub fn set_notes(&mut self, notes: Vec<Note>) -> Result<()> {
        self.index.clear();
        for note in notes {
            self.index.put(note);
        }
        self.index_backlog(usize::MAX)
    }

    /// Adds or replaces a note. One that is not embedded yet waits in the backlog.
    pub fn put_note(&mut self, note: Note) {
        self.index.put(note);
    }

    pub fn remove_note(&mut self, id: &str) {
        self.index.remove(id);
    }

    /// Embeds the newest `count` notes of the backlog.
    pub fn index_backlog(&mut self, count: usize) -> Result<()> {
        self.index
            .embed_backlog(count, |texts| self.embedder.embed(texts))
    }

    /// How many notes can be routed.
    pub fn indexed(&self) -> usize {
        self.index.indexed()
    }

    /// How many notes wait to be embedded.
    pub fn backlog(&self) -> usize {
        self.index.backlog()
    }

    pub fn has_unsaved_vectors(&self) -> bool {
        self.index.has_unsaved_vectors()
    }

    pub fn save_vectors(&mut self, path: &Path) -> Result<()> {
        self.index.save_vectors(path)
    }

    pub fn route(&mut self, query: &Query) -> Result<Routing> {
        let threshold = self.calibration.threshold(self.judge.is_some()) + query.strictness;
        let mut routing = Routing {
            threshold: probability(threshold),
            ..Routing::default()
        };
        if self.index.indexed() == 0 {
            return Ok(routing);
        }

        let started = Instant::now();
        self.embed_parts(&query.moment)?;
        let embedded = Instant::now();
        let mut candidates = self.find_candidates(query)?;
        let found = Instant::now();

        if self.judge.is_some() {
            let shortlist = self.shortlist(&candidates, query, threshold);
            self.judge_shortlist(&query.moment, &mut candidates, shortlist)?;
            select::combine_conditions(&mut candidates);
        } else {
            for candidate in candidates
                .iter_mut()
                .filter(|candidate| candidate.is_open())
            {
                candidate.log_odds = Some(candidate.retrieval);
            }
        }
        self.apply_feedback(&query.moment, &mut candidates, threshold)?;
        let judged = Instant::now();
        select::choose_hints(&mut candidates, threshold, query.max_hints);

        routing.candidates = candidates;
        routing.timings = Timings {
            embed: embedded - started,
            search: found - embedded,
            judge: judged - found,
            total: started.elapsed(),
        };
        Ok(routing)
    }

    fn embed_parts(&mut self, moment: &Moment) -> Result<()> {
        if self.part_vectors.len() > MOST_CACHED_PARTS {
            self.part_vectors.clear();
        }
        let mut texts: Vec<&str> = moment.parts().into_iter().map(|(_, text)| text).collect();
        texts.retain(|text| !self.part_vectors.contains_key(*text));
        // A short action is the same text as its summary.
        texts.dedup();

        let vectors = self.embedder.embed(&texts)?;
        self.part_vectors
            .extend(texts.into_iter().map(str::to_owned).zip(vectors));
        Ok(())
    }

    /// The index of each candidate to judge, with the logits that it needs at the early heads.
    fn shortlist(
        &self,
        candidates: &[Candidate],
        query: &Query,
        threshold: f32,
    ) -> Vec<(usize, Vec<f32>)> {
        if let Some(id) = &query.forced {
            let forced = candidates
                .iter()
                .position(|candidate| candidate.note.id == *id);
            return forced
                .map(|index| (index, Vec::new()))
                .into_iter()
                .collect();
        }
        let slots = self
            .calibration
            .shortlist_slots(self.index.conditions(), query.moment.is_prompt());
        let chosen = select::shortlist(
            candidates,
            self.calibration.floor,
            slots.max(query.max_hints),
        );
        let with_min_logits = |index: usize| {
            let min_logits = self
                .calibration
                .min_logits(&candidates[index].features, threshold)?;
            Some((index, min_logits))
        };
        chosen.into_iter().filter_map(with_min_logits).collect()
    }

    /// One pass of the judge; or, for a long prompt, one for each window that a candidate is
    /// nearest to.
    fn judge_shortlist(
        &mut self,
        moment: &Moment,
        candidates: &mut [Candidate],
        shortlist: Vec<(usize, Vec<f32>)>,
    ) -> Result<()> {
        let Some(judge) = &mut self.judge else {
            return Ok(());
        };
        let mut by_window: BTreeMap<usize, Vec<(usize, Vec<f32>)>> = BTreeMap::new();
        for (index, min_logits) in shortlist {
            by_window
                .entry(candidates[index].features.window)
                .or_default()
                .push((index, min_logits));
        }

        for (window, group) in by_window {
            let (indexes, min_logits): (Vec<usize>, Vec<Vec<f32>>) = group.into_iter().unzip();
            let conditions: Vec<String> = indexes
                .iter()
                .map(|&index| candidates[index].condition())
                .collect();
            let conditions: Vec<&str> = conditions.iter().map(String::as_str).collect();
            let prefix = moment.prefix(window);
            let all_logits =
                judge.judge(&prefix.request, &prefix.event, &conditions, &min_logits)?;

            for (index, logits) in indexes.into_iter().zip(all_logits) {
                let candidate = &mut candidates[index];
                if let Some(&verdict) = logits.get(judge.head_count() - 1) {
                    candidate.log_odds = Some(
                        self.calibration
                            .judged
                            .log_odds(&candidate.features, verdict),
                    );
                }
                candidate.logits = logits;
                candidate.fate = Fate::Rejected;
            }
        }
        Ok(())
    }
}
