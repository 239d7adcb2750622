//! Lets the user's feedback examples decide at moments like theirs, with no training.
//!
//! `oncue wrong` saves an example. New moments often resemble both that example and the note's
//! correct uses, so a cosine alone cannot decide. In doubtful cases the judge is asked too, with
//! the example in the place of a condition.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use oncue_base::text::excerpt;
use oncue_base::words::{Term, terms};
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::{Moment, Part, Prefix};
use oncue_inference::{Embedder, Judge};
use serde::{Deserialize, Serialize};

use crate::index::{Entry, Index};
use crate::vectors::dot;
use crate::views::Views;
use crate::{Candidate, Router};

/// Under this range of cosines a moment is not like an example, and over it the moment is.
const DOUBTFUL: Range<f32> = 0.25..0.9;
/// Within the range, where no regression decides: what the judge's logit and the scaled cosine
/// must add up to.
const LEAST_SUM: f32 = 3.7;
/// With no judge, the cosine decides alone.
const LEAST_COSINE: f32 = 0.56;
/// An example that has given its note a cue decides only from this cosine on, which is to say at
/// its own moment. The cue tells like cases from others better than the example can.
const SAME_MOMENT: f32 = 0.98;
/// Brings cosines into the range of logits.
const COSINE_SCALE: f32 = 10.0;
/// The log-odds that an example gives. They are past the threshold at any strictness.
const DECISIVE_LOG_ODDS: f32 = 6.0;

/// The examples, by their note's id.
#[derive(Default)]
pub struct Feedback(HashMap<String, Vec<EmbeddedExample>>);

struct EmbeddedExample {
    holds: bool,
    has_cue: bool,
    prefix: Prefix,
    parts: Vec<EmbeddedPart>,
}

struct EmbeddedPart {
    part: Part,
    text: String,
    vector: Vec<f32>,
}

/// The example that is nearest to a moment, and the part of each that makes it so.
struct Nearest<'a> {
    example: &'a EmbeddedExample,
    example_part: &'a EmbeddedPart,
    moment_part: &'a EmbeddedPart,
    cosine: f32,
}

/// What tells a moment that is like a wrong one from the note's correct uses. A note's subject is
/// its condition together with its text. Cosines are scaled.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FeedbackFeatures {
    // The judge's logits at the moment, with each of these in the place of a condition.
    example_logit: f32,
    subject_logit: f32,
    text_logit: f32,
    /// The judge's logit for the note's text at the example.
    text_logit_at_example: f32,
    /// The cosine of the moment and the example, with the subject's direction taken out of both.
    cosine_beyond_subject: f32,
    moment_to_subject: f32,
    moment_to_condition: f32,
    condition_to_subject: f32,
    /// Terms of the moment that the note's text has, and neither its condition nor the example.
    terms_of_text: f32,
    /// Terms that the moment shares with the example, and not with the subject.
    terms_of_example: f32,
}

#[derive(Deserialize)]
pub struct FeedbackRegression {
    weights: FeedbackFeatures,
    threshold: f32,
}

impl Router {
    /// Turns each verdict that the user has corrected at a moment like this one.
    pub(crate) fn apply_feedback(
        &mut self,
        moment: &Moment,
        candidates: &mut [Candidate],
        threshold: f32,
    ) -> Result<()> {
        // At most events no candidate has an example, and these are not needed.
        let parts = LazyCell::new(|| {
            let embedded =
                |(part, text)| EmbeddedPart::new(part, text, self.part_vectors[text].clone());
            moment.parts().into_iter().map(embedded).collect::<Vec<_>>()
        });

        for candidate in candidates
            .iter_mut()
            .filter(|candidate| candidate.is_open())
        {
            // A correction inherits the examples of what it replaces, until it has some of its own.
            let mut ids =
                std::iter::once(&candidate.note.id).chain(&candidate.note.metadata.replaces);
            let Some(examples) = ids.find_map(|id| self.feedback.0.get(id)) else {
                continue;
            };
            let mut entries = self.index.entries_of(&candidate.found.id);
            let Some(entry) = entries.nth(candidate.condition_index) else {
                continue;
            };

            let passes = candidate.passes(threshold);
            let nearest = Nearest::among(
                examples,
                &self.index.vector(&entry.views.condition)?,
                &parts,
            );
            let Some(nearest) = nearest.filter(|nearest| nearest.example.holds != passes) else {
                continue;
            };

            let prefix = moment.prefix(candidate.features.window);
            let judge = self
                .judge
                .as_mut()
                .filter(|_| DOUBTFUL.contains(&nearest.cosine));
            candidate.is_by_feedback = match judge {
                // The regression is fitted to wrong hints, with a prompt beside a prompt or a call
                // beside a call.
                Some(judge) if passes && nearest.example_part.part == nearest.moment_part.part => {
                    let features = nearest.features(entry, &self.index, &prefix, judge)?;
                    candidate.feedback_features = Some(features);
                    self.calibration.like_wrong.is_alike(&features)
                }
                Some(judge) => {
                    let [logit] = judge.verdicts(
                        &prefix.request,
                        &prefix.event,
                        [&nearest.example_part.text],
                    )?;
                    logit + COSINE_SCALE * nearest.cosine >= LEAST_SUM
                }
                None => nearest.cosine >= LEAST_COSINE,
            };
            if candidate.is_by_feedback {
                candidate.log_odds = Some(if passes {
                    -DECISIVE_LOG_ODDS
                } else {
                    DECISIVE_LOG_ODDS
                });
            }
        }
        Ok(())
    }
}

impl Feedback {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn new(examples: &[Example], embedder: &Embedder) -> Result<Self> {
        let mut feedback = Self::default();
        for example in examples {
            let parts = example.moment.parts();
            let texts: Vec<&str> = parts.iter().map(|(_, text)| *text).collect();
            let parts = parts.iter().zip(embedder.embed(&texts)?);
            feedback
                .0
                .entry(example.note.clone())
                .or_default()
                .push(EmbeddedExample {
                    holds: example.holds,
                    has_cue: example.cue.is_some(),
                    prefix: example.moment.prefix(0),
                    parts: parts
                        .map(|(&(part, text), vector)| EmbeddedPart::new(part, text, vector))
                        .collect(),
                });
        }
        Ok(feedback)
    }

    /// The ids of the notes that were missed somewhere, which a search might miss again.
    pub fn missed_notes(&self) -> impl Iterator<Item = &String> {
        let missed = self
            .0
            .iter()
            .filter(|(_, examples)| examples.iter().any(|example| example.holds));
        missed.map(|(id, _)| id)
    }
}

impl EmbeddedPart {
    fn new(part: Part, text: &str, vector: Vec<f32>) -> Self {
        Self {
            part,
            text: excerpt(text, 200, 60),
            vector,
        }
    }
}

impl EmbeddedExample {
    /// The kinds of part that the example is about.
    ///
    /// That is its event, unless a wrong hint came from the context, or there is only the output
    /// of a failure.
    fn telling_parts(&self, condition: &[f32]) -> Vec<Part> {
        if !self.parts.iter().any(|embedded| embedded.part.is_event()) {
            return vec![Part::Output];
        }
        let nearness = |embedded: &EmbeddedPart| dot(&embedded.vector, condition);
        match self
            .parts
            .iter()
            .max_by(|a, b| nearness(a).total_cmp(&nearness(b)))
        {
            Some(nearest) if !self.holds && !nearest.part.is_event() => vec![nearest.part],
            _ => vec![Part::Prompt, Part::Action, Part::Ending],
        }
    }
}

impl<'a> Nearest<'a> {
    fn among(
        examples: &'a [EmbeddedExample],
        condition: &[f32],
        moment: &'a [EmbeddedPart],
    ) -> Option<Self> {
        let mut pairs = Vec::new();
        for example in examples {
            let telling_parts = example.telling_parts(condition);
            let is_telling = |embedded: &&EmbeddedPart| telling_parts.contains(&embedded.part);
            for example_part in example.parts.iter().filter(is_telling) {
                for moment_part in moment.iter().filter(is_telling) {
                    let cosine = dot(&example_part.vector, &moment_part.vector);
                    if example.has_cue && cosine < SAME_MOMENT {
                        continue;
                    }
                    pairs.push(Self {
                        example,
                        example_part,
                        moment_part,
                        cosine,
                    });
                }
            }
        }
        pairs
            .into_iter()
            .max_by(|a, b| a.cosine.total_cmp(&b.cosine))
    }

    fn features(
        &self,
        entry: &Entry,
        index: &Index,
        prefix: &Prefix,
        judge: &mut Judge,
    ) -> Result<FeedbackFeatures> {
        let topic = format!("the same topic as: {}", self.example_part.text);
        let subject = Views::of_note(&entry.note)
            .swap_remove(entry.condition_index)
            .with_text;
        let text = excerpt(&entry.note.content, 240, 0);
        let [example_logit, subject_logit, text_logit] =
            judge.verdicts(&prefix.request, &prefix.event, [&topic, &subject, &text])?;
        let example = &self.example.prefix;
        let [text_logit_at_example] = judge.verdicts(&example.request, &example.event, [&text])?;

        let condition = &entry.views.condition;
        let subject = &entry.views.with_text;
        let condition_vector = index.vector(condition)?;
        let subject_vector = index.vector(subject)?;
        let example_to_subject = dot(&self.example_part.vector, &subject_vector);
        let moment_to_subject = dot(&self.moment_part.vector, &subject_vector);
        let remaining = (1.0 - example_to_subject.powi(2)) * (1.0 - moment_to_subject.powi(2));
        let beyond_subject =
            (self.cosine - example_to_subject * moment_to_subject) / remaining.max(1e-6).sqrt();

        let example_terms = terms(&self.example_part.text);
        let moment_terms = terms(&self.moment_part.text);
        let is_only_in_text =
            |term: &&Term| subject.terms.contains(term) && !condition.terms.contains(term);
        let of_text = moment_terms
            .difference(&example_terms)
            .filter(is_only_in_text);
        let of_example = moment_terms
            .intersection(&example_terms)
            .filter(|term| !subject.terms.contains(term));

        Ok(FeedbackFeatures {
            example_logit,
            subject_logit,
            text_logit,
            text_logit_at_example,
            cosine_beyond_subject: COSINE_SCALE * beyond_subject,
            moment_to_subject: COSINE_SCALE * moment_to_subject,
            moment_to_condition: COSINE_SCALE * dot(&self.moment_part.vector, &condition_vector),
            condition_to_subject: COSINE_SCALE * dot(&condition_vector, &subject_vector),
            terms_of_text: of_text.take(2).count() as f32,
            terms_of_example: of_example.take(2).count() as f32,
        })
    }
}

impl FeedbackRegression {
    fn is_alike(&self, features: &FeedbackFeatures) -> bool {
        let terms = self.weights.values().into_iter().zip(features.values());
        terms.map(|(weight, value)| weight * value).sum::<f32>() >= self.threshold
    }
}

impl FeedbackFeatures {
    fn values(&self) -> [f32; 10] {
        [
            self.example_logit,
            self.subject_logit,
            self.text_logit,
            self.text_logit_at_example,
            self.cosine_beyond_subject,
            self.moment_to_subject,
            self.moment_to_condition,
            self.condition_to_subject,
            self.terms_of_text,
            self.terms_of_example,
        ]
    }
}
