//! Routing: from a moment to the few notes whose conditions hold.
//!
//! [`Router::route`] takes four steps. It searches the index for notes near the moment, shortlists
//! the likeliest, has the small judge read those, and selects the hints. If the small judge was
//! unsure, [`Router::reconsider`] has the large judge decide. The router knows no socket and no
//! agent, and exact triggers are matched before it is asked.

mod breadth;
mod calibration;
mod candidate;
pub mod conflict;
mod features;
mod feedback;
pub mod guards;
mod index;
mod judging;
pub mod lesson;
pub mod meaning;
mod near;
mod regression;
mod rejections;
mod search;
mod select;
mod turn_end;
mod vectors;
mod views;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_base::settings::Settings;
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::Moment;
use oncue_conversation::outcome::Fate;
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Embedder, Judge, Placement};
use oncue_notes::note::{AgentName, Note, TextKey};
use oncue_notes::project::Location;
use serde::{Deserialize, Serialize};

pub use breadth::is_too_broad;
pub use candidate::{Candidate, CaseKind, probability};
pub use guards::GuardQuery;
pub use index::IndexedNotes;
pub use rejections::Rejections;
pub use turn_end::is_about_turn_end;
pub use vectors::Vectors;

use calibration::Calibration;
use feedback::Feedback;
use guards::Guards;
use index::Index;

/// The cache of embedded parts is emptied when it grows past this.
const MOST_CACHED_PARTS: usize = 512;

pub struct Router {
    embedder: Embedder,
    /// Without a judge, the embedder decides alone.
    judge: Option<Judge>,
    large_judge: Option<Judge>,
    index: Index,
    calibration: Calibration,
    feedback: Feedback,
    guards: Guards,
    /// The embeddings of recent moments' parts, most of which the next moment has too.
    part_vectors: HashMap<String, Vec<f32>>,
    conflict_cache: conflict::Cache,
}

/// A moment to route, and which notes may be given there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Query {
    pub moment: Moment,
    pub location: Location,
    pub agent: Option<AgentName>,
    /// The keys of the texts that the conversation already holds.
    pub held: HashSet<TextKey>,
    /// These are judged even if they are held, to learn whether a note that repeats still applies.
    pub watched: HashSet<TextKey>,
    /// The ids of the notes whose triggers the event matches. A note that has both triggers and a
    /// condition is passed over unless it is here.
    pub unlocked: HashSet<String>,
    /// The router remembers no conversation, so the caller carries these from event to event.
    pub rejections: Rejections,
    pub max_hints: usize,
    /// Added to the threshold's log-odds.
    pub strictness: f32,
    /// For `why`: the one note to judge, however far it is from the moment, and even if it is off.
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
    /// The indexes of the candidates that wait for the large judge.
    unsure: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub embed: Duration,
    pub search: Duration,
    pub judge: Duration,
    /// Zero at an event that did not need the large judge.
    pub large_judge: Duration,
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
    /// Whether [`Router::reconsider`] has anything to do. Until it has run, the hints are the small
    /// judge's best guess.
    pub fn needs_large_judge(&self) -> bool {
        !self.unsure.is_empty()
    }

    /// Takes back the verdict on a note that has changed or gone.
    pub fn withdraw(&mut self, id: &str) {
        let is_kept = |candidate: &Candidate| candidate.note.id != id;
        let candidates = &self.candidates;
        self.unsure.retain(|&index| is_kept(&candidates[index]));
        for index in &mut self.unsure {
            *index = candidates[..*index]
                .iter()
                .filter(|before| is_kept(before))
                .count();
        }
        self.candidates.retain(is_kept);
    }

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
        let mut placement = Placement::choose(models, settings)?;
        let router = Self::load(models, settings, vector_cache, &mut placement);
        if placement.leave_failed_gpu()? {
            return Self::load(models, settings, vector_cache, &mut placement);
        }
        router
    }

    fn load(
        models: &Models,
        settings: &Settings,
        vector_cache: Option<&Path>,
        placement: &mut Placement,
    ) -> Result<Self> {
        let backend = placement.backend().clone();
        let mut router = Self::without_judge(models, &backend, vector_cache)?;
        if settings.judge {
            router.set_judge(Some(placement.load_judge(models)?));
        }
        if settings.judge && settings.large_judge && models.is_present(Model::LargeJudge) {
            // The small judge carries on without a damaged large one, which `status` names.
            let large_judge = oncue_inference::load_judge(models, Model::LargeJudge, &backend);
            router.set_large_judge(large_judge.ok());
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
            large_judge: None,
            index: Index::new(cached.map_or_else(Vectors::new, Ok)?),
            calibration: Calibration::built_in(),
            feedback: Feedback::default(),
            guards: Guards::new(),
            part_vectors: HashMap::new(),
            conflict_cache: conflict::Cache::default(),
        })
    }

    /// Takes the same embedder on another device. The notes stay indexed.
    pub fn set_embedder(&mut self, embedder: Embedder) {
        self.embedder = embedder;
    }

    pub fn judge(&self) -> Option<&Judge> {
        self.judge.as_ref()
    }

    /// Returns the judge that the router had.
    pub fn set_judge(&mut self, judge: Option<Judge>) -> Option<Judge> {
        std::mem::replace(&mut self.judge, judge)
    }

    pub fn has_large_judge(&self) -> bool {
        self.large_judge.is_some()
    }

    /// Returns the large judge that the router had.
    pub fn set_large_judge(&mut self, judge: Option<Judge>) -> Option<Judge> {
        std::mem::replace(&mut self.large_judge, judge)
    }

    /// Returns when the large judge last ran, unless it holds no memory that it could free.
    pub fn large_judge_last_used(&self) -> Option<Instant> {
        self.large_judge.as_ref()?.last_used()
    }

    /// Frees the large judge's memory until it is next needed.
    pub fn rest_large_judge(&mut self) {
        if let Some(judge) = &mut self.large_judge {
            judge.rest();
        }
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

    /// Starts afresh from vectors and notes that were saved. They need not be of the same age.
    pub fn restore_index(&mut self, vectors: Vectors, notes: IndexedNotes) {
        self.index = Index::restored(vectors, notes);
    }

    /// Returns what `restore_index` takes. It lacks the notes of the backlog.
    pub fn indexed_notes(&self) -> &IndexedNotes {
        self.index.notes()
    }

    /// Adds or replaces a note. One that is not embedded yet waits in the backlog.
    pub fn put_note(&mut self, note: Note) {
        self.index.put(note);
    }

    pub fn remove_note(&mut self, id: &str) {
        self.index.remove(id);
    }

    /// Embeds `count` notes of the backlog: judged guards first, and then the newest.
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
        let threshold = self.threshold(query);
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

        if let Some(judge) = &mut self.judge {
            let calibration = &self.calibration.small_judge;
            judging::judge_shortlist(judge, calibration, query, &mut candidates, threshold)?;
            select::combine_conditions(&mut candidates);
        } else {
            for candidate in candidates
                .iter_mut()
                .filter(|candidate| candidate.is_open())
            {
                candidate.log_odds = Some(candidate.prior);
            }
        }
        self.apply_feedback(&query.moment, &mut candidates, threshold)?;
        let judged = Instant::now();
        select::choose_hints(&mut candidates, threshold, query.max_hints);

        if self.judge.is_some() && self.large_judge.is_some() {
            let calibration = &self.calibration.large_judge;
            routing.unsure = judging::unsure(calibration, &candidates, threshold, self.indexed());
        }
        routing.candidates = candidates;
        routing.timings = Timings {
            embed: embedded - started,
            search: found - embedded,
            judge: judged - found,
            large_judge: Duration::ZERO,
            total: started.elapsed(),
        };
        Ok(routing)
    }

    /// Has the large judge decide on the candidates that the small one was unsure of, and selects
    /// the hints again. After an error of that judge, the routing is as it was.
    pub fn reconsider(&mut self, query: &Query, routing: &mut Routing) -> Result<()> {
        let started = Instant::now();
        let threshold = self.threshold(query);
        let Some(judge) = self
            .large_judge
            .as_mut()
            .filter(|_| routing.needs_large_judge())
        else {
            return Ok(());
        };
        let candidates = &mut routing.candidates;
        judging::judge_again(
            judge,
            &self.calibration.large_judge,
            &query.moment,
            candidates,
            &routing.unsure,
        )?;
        routing.unsure.clear();

        // Other moments may have been routed since this one, and pushed its parts out of the cache.
        self.embed_parts(&query.moment)?;
        self.apply_feedback(&query.moment, candidates, threshold)?;
        select::choose_hints(candidates, threshold, query.max_hints);
        routing.timings.large_judge = started.elapsed();
        routing.timings.total += routing.timings.large_judge;
        Ok(())
    }

    /// The log-odds that a hint needs.
    fn threshold(&self, query: &Query) -> f32 {
        let Calibration {
            retrieval,
            small_judge,
            ..
        } = &self.calibration;
        let usual = if self.judge.is_some() {
            small_judge.threshold
        } else {
            retrieval.threshold
        };
        usual + query.strictness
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
}
