//! Lets a user's examples decide at moments like theirs, with no training.
//!
//! A cosine alone cannot tell a paraphrase of the example from the note's right moments, which are near it too. So the
//! judge is asked as well, with the example in a condition's place. The limits were chosen on `assets/feedback/fit`,
//! to keep 98% of the right hints there.

use std::collections::HashMap;

use anyhow::Result;

use super::features::{dot, is_event};
use crate::feedback::Example;
use crate::infer::{Embedder, Judge, NO_CUTS};
use crate::moment::{Moment, Part};
use crate::text::excerpt;

/// Under the first cosine a moment is not like an example, and over the second it is, whatever the judge says.
const DOUBTFUL: std::ops::Range<f32> = 0.25..0.9;
/// Between them, what the judge's logit and ten times the cosine must add up to; or with no judge, the cosine alone.
const LEAST_SUM: f32 = 3.7;
const LEAST_COSINE: f32 = 0.56;

/// By note.
#[derive(Default)]
pub struct Lessons(HashMap<String, Vec<Lesson>>);

struct Lesson {
    holds: bool,
    parts: Vec<(Part, String, Vec<f32>)>,
}

/// The example that is nearest to a moment.
pub struct Nearest<'a> {
    pub holds: bool,
    cosine: f32,
    text: &'a str,
}

impl Lessons {
    pub fn new<'a>(examples: impl IntoIterator<Item = &'a Example>, embedder: &Embedder) -> Result<Self> {
        let mut lessons = Self::default();
        for example in examples {
            let parts = example.moment.parts();
            let vectors = embedder.embed(&parts.iter().map(|(_, text)| *text).collect::<Vec<_>>())?;
            let parts =
                parts.into_iter().zip(vectors).map(|((part, text), vector)| (part, excerpt(text, 200, 60), vector));
            lessons
                .0
                .entry(example.note.clone())
                .or_default()
                .push(Lesson { holds: example.holds, parts: parts.collect() });
        }
        Ok(lessons)
    }

    /// The notes that were missed somewhere, which a search might miss again.
    pub fn missed_notes(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, lessons)| lessons.iter().any(|lesson| lesson.holds)).map(|(note, _)| note)
    }

    pub fn has(&self, note: &str) -> bool {
        self.0.contains_key(note)
    }

    pub fn nearest(&self, note: &str, condition: &[f32], moment: &[(Part, &[f32])]) -> Option<Nearest<'_>> {
        let mut found = Vec::new();
        for Lesson { holds, parts } in self.0.get(note)? {
            // An example is about its event, unless a wrong hint came from the context, or there is only a failure's output.
            let likest = parts
                .iter()
                .max_by(|a, b| dot(&a.2, condition).total_cmp(&dot(&b.2, condition)))
                .map(|(part, ..)| *part);
            let has_event = parts.iter().any(|(part, ..)| is_event(*part));
            let context = if has_event { likest.filter(|part| !holds && !is_event(*part)) } else { Some(Part::Output) };
            let counts =
                |part: Part| context.map_or(matches!(part, Part::Prompt | Part::Action), |context| part == context);
            for (_, text, taught) in parts.iter().filter(|(part, ..)| counts(*part)) {
                let cosines = moment.iter().filter(|(part, _)| counts(*part)).map(|(_, now)| dot(taught, now));
                found.extend(cosines.map(|cosine| Nearest { holds: *holds, cosine, text }));
            }
        }
        found.into_iter().max_by(|a, b| a.cosine.total_cmp(&b.cosine))
    }
}

impl Nearest<'_> {
    pub fn is_like(&self, moment: &Moment, window: usize, judge: Option<&mut Judge>) -> Result<bool> {
        let Some(judge) = judge.filter(|_| DOUBTFUL.contains(&self.cosine)) else {
            return Ok(self.cosine >= LEAST_COSINE);
        };
        let logits = judge.judge(&moment.prefix(window), &[self.text], NO_CUTS)?.remove(0);
        Ok(logits.last().is_some_and(|logit| logit + 10.0 * self.cosine >= LEAST_SUM))
    }
}
