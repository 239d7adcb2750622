//! The numbers that say how near a note is to a moment, short of judging it.
//!
//! Only the last four depend on the other notes, and only the verdict uses those.

use std::collections::HashSet;

use anyhow::Result;

use super::index::{Entry, Index, View};
use oncue_base::words::{Term, terms};
use oncue_conversation::moment::Part;
use oncue_inference::direction;

/// Cosines count from here, the level of unrelated texts, so a missing part is an unrelated one.
const UNRELATED: f32 = 0.15;

pub const NAMES: [&str; 29] = [
    "prompt",
    "gist",
    "action",
    "request",
    "words",
    "output",
    "prompt_text",
    "gist_text",
    "action_text",
    "request_text",
    "words_text",
    "output_text",
    "best",
    "best_event",
    "whole",
    "clause_event",
    "clause_context",
    "terms_event",
    "terms_all",
    "clause_terms_event",
    "clause_terms_all",
    "text_terms",
    "is_prompt",
    "condition_length",
    "has_clauses",
    "behind",
    "few_rivals",
    "many_notes",
    "behind_among_many",
];

/// A moment, embedded.
pub struct Probe<'a> {
    parts: Vec<(Part, &'a [f32])>,
    /// The direction of all parts together.
    whole: Vec<f32>,
    event_terms: HashSet<Term>,
    pub all_terms: HashSet<Term>,
}

pub struct Features {
    pub values: [f32; NAMES.len()],
    /// The window of a long prompt that is nearest to the condition.
    pub window: usize,
}

/// From 0 in a store of up to 100 notes to 1 in one of 1,000 or more.
pub fn crowding(notes: usize) -> f32 {
    (notes as f32 / 100.0).log10().clamp(0.0, 1.0)
}

impl Features {
    /// A note that trails another holds less often, except in a large store, where several often hold at once. Leading
    /// few rivals says little. `lag` is in log-odds, behind the best of so many `rivals`, itself among them.
    pub fn set_standing(&mut self, lag: f32, rivals: usize, notes: usize) {
        let (behind, many) = (lag.clamp(0.0, 2.0) / 4.0, crowding(notes));
        let few = 1.0 - ((rivals as f32).ln() / 24f32.ln()).clamp(0.0, 1.0);
        self.values[NAMES.len() - 4..].copy_from_slice(&[behind, few, many, behind * many]);
    }

    /// The condition's cosine with a part of the moment, above that of unrelated texts.
    pub fn nearness(&self, part: Part) -> f32 {
        self.values[part as usize]
    }
}

pub fn is_event(part: Part) -> bool {
    matches!(part, Part::Prompt | Part::Gist | Part::Action)
}

impl<'a> Probe<'a> {
    pub fn new(parts: &[(Part, &str)], vectors: Vec<&'a [f32]>) -> Self {
        let whole = direction(vectors.iter().copied());
        let terms_of = |event: bool| {
            parts
                .iter()
                .filter(move |(part, _)| is_event(*part) == event)
                .flat_map(|(_, text)| terms(text))
        };
        let event_terms: HashSet<Term> = terms_of(true).collect();
        let all_terms = terms_of(false).chain(event_terms.iter().copied()).collect();
        Self {
            parts: parts.iter().map(|(part, _)| *part).zip(vectors).collect(),
            whole,
            event_terms,
            all_terms,
        }
    }

    pub fn vectors(&self) -> Vec<&[f32]> {
        self.parts.iter().map(|(_, vector)| *vector).collect()
    }

    pub fn features(&self, entry: &Entry, index: &Index) -> Result<Features> {
        let vectors = entry
            .views
            .iter()
            .map(|view| index.vector(view))
            .collect::<Result<Vec<_>>>()?;
        let near = |view: usize, vector: &[f32]| {
            (dot(vectors[view].as_ref(), vector) - UNRELATED).max(0.0)
        };
        let best = |view: usize, wanted: &dyn Fn(Part) -> bool| {
            self.parts
                .iter()
                .filter(|(part, _)| wanted(*part))
                .map(|(_, vector)| near(view, vector))
                .fold(0.0, f32::max)
        };
        let by_part = |view| Part::ALL.map(|wanted| best(view, &|part| part == wanted));
        let clauses = || std::iter::once(0).chain(2..entry.views.len());
        let best_clause =
            |measure: &dyn Fn(usize) -> f32| clauses().map(measure).fold(0.0, f32::max);
        let (condition, with_text) = (&entry.views[0], &entry.views[1]);
        let to_condition = by_part(0);
        let rest = [
            to_condition.into_iter().fold(0.0, f32::max),
            best(0, &is_event),
            near(0, &self.whole),
            best_clause(&|view| best(view, &is_event)),
            best_clause(&|view| best(view, &|part| !is_event(part))),
            coverage(condition, &self.event_terms),
            coverage(condition, &self.all_terms),
            best_clause(&|view| coverage(&entry.views[view], &self.event_terms)),
            best_clause(&|view| coverage(&entry.views[view], &self.all_terms)),
            coverage(with_text, &self.all_terms),
            f32::from(self.parts.iter().any(|(part, _)| *part == Part::Prompt)),
            (condition.terms.len() as f32).ln_1p() / 4.0,
            f32::from(entry.views.len() > 2),
        ];
        let values = [to_condition.as_slice(), &by_part(1), &rest, &[0.0; 4]]
            .concat()
            .try_into()
            .expect("a value for each name");
        let windows = self
            .parts
            .iter()
            .take_while(|(part, _)| *part == Part::Prompt);
        let nearest = windows
            .map(|(_, vector)| best_clause(&|view| near(view, vector)))
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1));
        Ok(Features {
            values,
            window: nearest.map_or(0, |(window, _)| window),
        })
    }
}

/// The share of the view's terms that the moment has.
fn coverage(view: &View, present: &HashSet<Term>) -> f32 {
    view.terms
        .iter()
        .filter(|term| present.contains(term))
        .count() as f32
        / view.terms.len().max(1) as f32
}

/// Summed in eight lanes, which lets the compiler use vectors.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum()
}
