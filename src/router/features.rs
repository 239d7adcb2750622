//! Features: the numbers that say how near a note is to a moment, before any judging.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use oncue_base::words::{Term, terms};
use oncue_conversation::moment::{Moment, Part};
use oncue_inference::direction;
use serde::{Deserialize, Serialize};

use crate::index::{Entry, Index};
use crate::vectors::dot;
use crate::views::View;

/// Unrelated texts have about this cosine. Nearness counts from here, so that a missing part is
/// the same as an unrelated one.
const UNRELATED: f32 = 0.15;

/// `models/calibration.json` has a weight under each of these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    // The condition's nearness to each part of the moment.
    Prompt,
    Summary,
    Action,
    Request,
    Words,
    Output,
    // The same for the condition together with the note's text.
    PromptText,
    SummaryText,
    ActionText,
    RequestText,
    WordsText,
    OutputText,
    // The condition's nearness to the nearest part, the nearest part of the event, and all parts.
    Best,
    BestEvent,
    Whole,
    // The nearness of the condition's nearest clause.
    ClauseEvent,
    ClauseContext,
    // The share of the condition's, best clause's or text's terms that the moment has.
    TermsEvent,
    TermsAll,
    ClauseTermsEvent,
    ClauseTermsAll,
    TextTerms,
    IsPrompt,
    ConditionLength,
    HasClauses,
    // The rank features. Only these depend on other notes, and only the verdict uses them.
    GapToBest,
    FewCandidates,
    LargeStore,
    GapInLargeStore,
}

/// For each part: the feature of the condition, and that of the condition with the text.
const PART_FEATURES: [(Part, Feature, Feature); 6] = [
    (Part::Prompt, Feature::Prompt, Feature::PromptText),
    (Part::Summary, Feature::Summary, Feature::SummaryText),
    (Part::Action, Feature::Action, Feature::ActionText),
    (Part::Request, Feature::Request, Feature::RequestText),
    (Part::Words, Feature::Words, Feature::WordsText),
    (Part::Output, Feature::Output, Feature::OutputText),
];

#[derive(Default)]
pub struct Features {
    pub values: Vec<(Feature, f32)>,
    /// The window of a long prompt that is nearest to the condition.
    pub window: usize,
}

pub struct EmbeddedMoment<'a> {
    parts: Vec<(Part, &'a [f32])>,
    /// The direction of all parts together.
    whole: Vec<f32>,
    event_terms: HashSet<Term>,
    pub all_terms: HashSet<Term>,
}

/// From 0 in a store of up to 100 conditions, to 1 in a store of 1,000 or more.
pub fn largeness(store_size: usize) -> f32 {
    (store_size as f32 / 100.0).log10().clamp(0.0, 1.0)
}

impl Features {
    pub fn get(&self, wanted: Feature) -> f32 {
        let found = self.values.iter().find(|(feature, _)| *feature == wanted);
        found.map_or(0.0, |(_, value)| *value)
    }

    /// Adds the rank features. A note that trails the best candidate holds less often, except in a
    /// large store, where several often hold at once. Being the best of a few says little.
    pub fn add_rank(&mut self, gap_to_best: f32, candidate_count: usize, store_size: usize) {
        let gap = gap_to_best.clamp(0.0, 2.0) / 4.0;
        let large = largeness(store_size);
        let few = 1.0 - ((candidate_count as f32).ln() / 24f32.ln()).clamp(0.0, 1.0);
        self.values.extend([
            (Feature::GapToBest, gap),
            (Feature::FewCandidates, few),
            (Feature::LargeStore, large),
            (Feature::GapInLargeStore, gap * large),
        ]);
    }
}

impl<'a> EmbeddedMoment<'a> {
    /// `vectors` must have the embedding of each of the moment's parts.
    pub fn new(moment: &Moment, vectors: &'a HashMap<String, Vec<f32>>) -> Self {
        let mut parts = Vec::new();
        let mut event_terms = HashSet::new();
        let mut all_terms = HashSet::new();
        for (part, text) in moment.parts() {
            parts.push((part, vectors[text].as_slice()));
            let terms = terms(text);
            if part.is_event() {
                event_terms.extend(&terms);
            }
            all_terms.extend(terms);
        }
        let whole = direction(parts.iter().map(|(_, vector)| *vector));
        Self {
            parts,
            whole,
            event_terms,
            all_terms,
        }
    }

    pub fn vectors(&self) -> Vec<&[f32]> {
        self.parts.iter().map(|(_, vector)| *vector).collect()
    }

    pub fn features(&self, entry: &Entry, index: &Index) -> Result<Features> {
        let views = &entry.views;
        let condition = index.vector(&views.condition)?;
        let with_text = index.vector(&views.with_text)?;
        let clauses = views.condition_and_clauses().map(|view| index.vector(view));
        let clauses = clauses.collect::<Result<Vec<_>>>()?;

        let mut values = Vec::new();
        for (wanted, feature, _) in PART_FEATURES {
            values.push((feature, self.nearness(&condition, |part| part == wanted)));
        }
        for (wanted, _, feature) in PART_FEATURES {
            values.push((feature, self.nearness(&with_text, |part| part == wanted)));
        }

        let clause_nearness = |is_wanted: fn(Part) -> bool| {
            greatest(
                clauses
                    .iter()
                    .map(|clause| self.nearness(clause, is_wanted)),
            )
        };
        let clause_coverage = |terms| {
            greatest(
                views
                    .condition_and_clauses()
                    .map(|view| coverage(view, terms)),
            )
        };
        let is_prompt = self.parts.iter().any(|(part, _)| *part == Part::Prompt);
        values.extend([
            (Feature::Best, self.nearness(&condition, |_| true)),
            (
                Feature::BestEvent,
                self.nearness(&condition, Part::is_event),
            ),
            (Feature::Whole, nearness(&condition, &self.whole)),
            (Feature::ClauseEvent, clause_nearness(Part::is_event)),
            (
                Feature::ClauseContext,
                clause_nearness(|part| !part.is_event()),
            ),
            (
                Feature::TermsEvent,
                coverage(&views.condition, &self.event_terms),
            ),
            (
                Feature::TermsAll,
                coverage(&views.condition, &self.all_terms),
            ),
            (
                Feature::ClauseTermsEvent,
                clause_coverage(&self.event_terms),
            ),
            (Feature::ClauseTermsAll, clause_coverage(&self.all_terms)),
            (
                Feature::TextTerms,
                coverage(&views.with_text, &self.all_terms),
            ),
            (Feature::IsPrompt, f32::from(is_prompt)),
            (
                Feature::ConditionLength,
                (views.condition.terms.len() as f32).ln_1p() / 4.0,
            ),
            (Feature::HasClauses, f32::from(!views.clauses.is_empty())),
        ]);

        let windows = self
            .parts
            .iter()
            .take_while(|(part, _)| *part == Part::Prompt);
        let nearest_window = windows
            .map(|(_, window)| greatest(clauses.iter().map(|clause| nearness(clause, window))))
            .enumerate()
            .max_by(|(_, a), (_, b)| a.total_cmp(b));
        Ok(Features {
            values,
            window: nearest_window.map_or(0, |(window, _)| window),
        })
    }

    /// The vector's nearness to the nearest of the wanted parts.
    fn nearness(&self, vector: &[f32], is_wanted: impl Fn(Part) -> bool) -> f32 {
        let wanted = self.parts.iter().filter(|(part, _)| is_wanted(*part));
        greatest(wanted.map(|(_, part)| nearness(vector, part)))
    }
}

fn nearness(a: &[f32], b: &[f32]) -> f32 {
    (dot(a, b) - UNRELATED).max(0.0)
}

fn greatest(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(0.0, f32::max)
}

/// The share of the view's terms that are present.
fn coverage(view: &View, present: &HashSet<Term>) -> f32 {
    let shared = view
        .terms
        .iter()
        .filter(|term| present.contains(term))
        .count();
    shared as f32 / view.terms.len().max(1) as f32
}
