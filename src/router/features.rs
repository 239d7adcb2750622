//! Features: the numbers that say how near a condition is to a moment, before any judging.
//!
//! Each depends only on the moment and the one note, and none falls as a condition grows longer.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use oncue_base::words::{Term, terms};
use oncue_conversation::moment::{Moment, Part};
use serde::{Deserialize, Serialize};

use crate::index::{Entry, Index};
use crate::vectors::{Vector, dot};
use crate::views::View;

/// Unrelated texts have about this cosine. Nearness counts from here, so that a missing part is
/// the same as an unrelated one.
const UNRELATED: f32 = 0.15;
/// So many shared terms count as all of a view's, however many it has.
const ENOUGH_TERMS: usize = 4;

/// `models/calibration.json` has a weight under each of these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    // The nearness of the condition, or of its nearest clause, to the moment's nearest part, to
    // its event and to its request; and the share of its terms that the moment has.
    Condition,
    ConditionToEvent,
    ConditionToRequest,
    ConditionTerms,
    // The same for the nearest cue.
    Cue,
    CueToEvent,
    CueToRequest,
    CueTerms,
    /// The nearness of the condition together with the note's text.
    Text,
    IsPrompt,
    IsTurnEnd,
}

#[derive(Default)]
pub struct Features {
    pub values: Vec<(Feature, f32)>,
    /// The window of a long prompt, or the piece of a call, that is nearest to the condition.
    pub window: usize,
    /// The indexes of the clause and of the cue that are nearest to the moment.
    pub nearest_clause: Option<usize>,
    pub nearest_cue: Option<usize>,
}

pub struct EmbeddedMoment<'a> {
    parts: Vec<(Part, &'a [f32])>,
    pub terms: HashSet<Term>,
}

impl<'a> EmbeddedMoment<'a> {
    /// `vectors` must have the embedding of each of the moment's parts.
    pub fn new(moment: &Moment, vectors: &'a HashMap<String, Vec<f32>>) -> Self {
        let parts = moment.parts();
        // The request's words would count again at each of a topic's events.
        let not_request = parts.iter().filter(|(part, _)| *part != Part::Request);
        Self {
            terms: not_request.flat_map(|(_, text)| terms(text)).collect(),
            parts: parts
                .iter()
                .map(|&(part, text)| (part, vectors[text].as_slice()))
                .collect(),
        }
    }

    pub fn vectors(&self) -> Vec<&[f32]> {
        self.parts.iter().map(|(_, vector)| *vector).collect()
    }

    pub fn features(&self, entry: &Entry, index: &Index) -> Result<Features> {
        let views = &entry.views;
        let conditions = views.condition_and_clauses().map(|view| index.vector(view));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        let cues = views
            .cues
            .iter()
            .map(|view| index.vector(view))
            .collect::<Result<Vec<_>>>()?;
        let with_text = [index.vector(&views.with_text)?];

        let is_request = |part| part == Part::Request;
        let has = |wanted| self.parts.iter().any(|(part, _)| *part == wanted);
        let values = vec![
            (Feature::Condition, self.nearness(&conditions, is_news)),
            (
                Feature::ConditionToEvent,
                self.nearness(&conditions, Part::is_event),
            ),
            (
                Feature::ConditionToRequest,
                self.nearness(&conditions, is_request),
            ),
            (
                Feature::ConditionTerms,
                self.coverage(views.condition_and_clauses()),
            ),
            (Feature::Cue, self.nearness(&cues, is_news)),
            (Feature::CueToEvent, self.nearness(&cues, Part::is_event)),
            (Feature::CueToRequest, self.nearness(&cues, is_request)),
            (Feature::CueTerms, self.coverage(views.cues.iter())),
            (Feature::Text, self.nearness(&with_text, is_news)),
            (Feature::IsPrompt, f32::from(has(Part::Prompt))),
            (Feature::IsTurnEnd, f32::from(has(Part::Ending))),
        ];

        let windows = self
            .parts
            .iter()
            .take_while(|(part, _)| *part == Part::Prompt);
        let to_window =
            |window: &[f32]| greatest(conditions.iter().chain(&cues).map(|view| dot(view, window)));
        let nearest = |views: &[Vector]| {
            index_of_greatest(views.chunks(1).map(|view| self.nearness(view, is_news)))
        };
        Ok(Features {
            values,
            window: index_of_greatest(windows.map(|(_, window)| to_window(window))).unwrap_or(0),
            nearest_clause: nearest(&conditions[1..]),
            nearest_cue: nearest(&cues),
        })
    }

    /// The nearness of the nearest pair of a view and a wanted part.
    fn nearness(&self, views: &[Vector], is_wanted: impl Fn(Part) -> bool) -> f32 {
        let wanted = self.parts.iter().filter(|(part, _)| is_wanted(*part));
        greatest(wanted.flat_map(|(_, part)| views.iter().map(|view| dot(view, part) - UNRELATED)))
    }

    /// The greatest share of one view's terms that the moment has.
    fn coverage<'v>(&self, views: impl Iterator<Item = &'v View>) -> f32 {
        greatest(views.map(|view| {
            let shared = view
                .terms
                .iter()
                .filter(|term| self.terms.contains(term))
                .count();
            shared.min(ENOUGH_TERMS) as f32 / view.terms.len().clamp(1, ENOUGH_TERMS) as f32
        }))
    }
}

/// Whether the part tells of something since the request.
fn is_news(part: Part) -> bool {
    part != Part::Request
}

/// At least 0.
fn greatest(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(0.0, f32::max)
}

fn index_of_greatest(values: impl Iterator<Item = f32>) -> Option<usize> {
    values
        .enumerate()
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
        .map(|(index, _)| index)
}
