//! Lets a user's examples decide at moments like theirs, with no training.
//!
//! A cosine alone cannot tell a paraphrase of the example from the note's right moments, which are near it too. So the
//! judge is asked as well, with the example in a condition's place.

use std::cell::LazyCell;
use std::collections::HashMap;

use anyhow::Result;

use super::features::{dot, is_event};
use super::index::{Entry, Index, view_texts};
use super::{Candidate, Fate, Router};
use oncue_base::text::excerpt;
use oncue_base::words::{Term, terms};
use oncue_conversation::feedback::Example;
use oncue_conversation::moment::{Moment, Part, Prefix};
use oncue_inference::{Embedder, Judge};

/// Under the first cosine a moment is not like an example, and over the second it is, whatever the judge says.
const DOUBTFUL: std::ops::Range<f32> = 0.25..0.9;
/// Between them, what the judge's logit and ten times the cosine must add up to, where no regression decides.
const LEAST_SUM: f32 = 3.7;
/// With no judge, the cosine decides alone.
const LEAST_COSINE: f32 = 0.56;
/// Past the threshold at any strictness.
const TAUGHT_LOG_ODDS: f32 = 6.0;

/// What tells a moment like a wrong one from the note's right moments: see `Nearest::signs`.
pub type Signs = [f32; 10];

/// By note.
#[derive(Default)]
pub struct Lessons(HashMap<String, Vec<Lesson>>);

struct Lesson {
    holds: bool,
    prefix: Prefix,
    parts: Vec<Embedded>,
}

/// A part of a moment.
struct Embedded {
    part: Part,
    text: String,
    vector: Vec<f32>,
}

/// The example that is nearest to a moment, and the part of each that makes it so.
struct Nearest<'a> {
    lesson: &'a Lesson,
    cosine: f32,
    then: &'a Embedded,
    now: &'a Embedded,
}

impl Router {
    /// Turns each verdict that the user has corrected at a moment like this one.
    pub(super) fn apply_lessons(
        &mut self,
        moment: &Moment,
        candidates: &mut [Candidate],
        threshold: f32,
    ) -> Result<()> {
        // At most events no candidate has an example.
        let embedded = |part: (Part, &str)| Embedded::new(part, self.parts[part.1].clone());
        let parts = LazyCell::new(|| moment.parts().into_iter().map(embedded).collect::<Vec<_>>());
        for candidate in candidates
            .iter_mut()
            .filter(|candidate| candidate.fate != Fate::Delivered)
        {
            // A correction inherits the examples of what it replaces, until it has some of its own.
            let mut ids =
                std::iter::once(&candidate.note.id).chain(&candidate.note.metadata.replaces);
            let Some(id) = ids.find(|id| self.lessons.has(id)) else {
                continue;
            };
            let Some(entry) = self.index.get(&candidate.found.id).nth(candidate.place) else {
                continue;
            };
            let condition = self.index.vector(&entry.views[0])?;
            let passes = candidate
                .log_odds
                .is_some_and(|log_odds| log_odds >= threshold);
            let nearest = self.lessons.nearest(id, condition.as_ref(), &parts);
            let Some(example) = nearest.filter(|example| example.lesson.holds != passes) else {
                continue;
            };
            let prefix = moment.prefix(candidate.features.window);
            candidate.is_taught = match self
                .judge
                .as_mut()
                .filter(|_| DOUBTFUL.contains(&example.cosine))
            {
                // The regression is fitted to wrong hints, on a prompt beside a prompt or a call beside a call.
                Some(judge) if passes && example.then.part == example.now.part => {
                    let signs = example.signs(entry, &self.index, &prefix, judge)?;
                    self.calibration
                        .like_wrong
                        .holds_for(candidate.signs.insert(signs))
                }
                Some(judge) => example.is_like_by_sum(&prefix, judge)?,
                None => example.cosine >= LEAST_COSINE,
            };
            if candidate.is_taught {
                candidate.log_odds = Some(if passes {
                    -TAUGHT_LOG_ODDS
                } else {
                    TAUGHT_LOG_ODDS
                });
            }
        }
        Ok(())
    }
}

impl Lessons {
    pub fn new<'a>(
        examples: impl IntoIterator<Item = &'a Example>,
        embedder: &Embedder,
    ) -> Result<Self> {
        let mut lessons = Self::default();
        for example in examples {
            let parts = example.moment.parts();
            let vectors =
                embedder.embed(&parts.iter().map(|(_, text)| *text).collect::<Vec<_>>())?;
            let parts = parts
                .into_iter()
                .zip(vectors)
                .map(|(part, vector)| Embedded::new(part, vector));
            lessons
                .0
                .entry(example.note.clone())
                .or_default()
                .push(Lesson {
                    holds: example.holds,
                    prefix: example.moment.prefix(0),
                    parts: parts.collect(),
                });
        }
        Ok(lessons)
    }

    /// The notes that were missed somewhere, which a search might miss again.
    pub fn missed_notes(&self) -> impl Iterator<Item = &String> {
        self.0
            .iter()
            .filter(|(_, lessons)| lessons.iter().any(|lesson| lesson.holds))
            .map(|(note, _)| note)
    }

    fn has(&self, note: &str) -> bool {
        self.0.contains_key(note)
    }

    fn nearest<'a>(
        &'a self,
        note: &str,
        condition: &[f32],
        moment: &'a [Embedded],
    ) -> Option<Nearest<'a>> {
        let mut found = Vec::new();
        for lesson @ Lesson { holds, parts, .. } in self.0.get(note)? {
            // An example is about its event, unless a wrong hint came from the context, or there is only a failure's output.
            let nearness = |one: &Embedded| dot(&one.vector, condition);
            let likest = parts
                .iter()
                .max_by(|a, b| nearness(a).total_cmp(&nearness(b)))
                .map(|one| one.part);
            let has_event = parts.iter().any(|one| is_event(one.part));
            let context = if has_event {
                likest.filter(|part| !holds && !is_event(*part))
            } else {
                Some(Part::Output)
            };
            let counts = |one: &&Embedded| {
                context.map_or(matches!(one.part, Part::Prompt | Part::Action), |context| {
                    one.part == context
                })
            };
            for then in parts.iter().filter(counts) {
                let pair = |now: &'a Embedded| Nearest {
                    lesson,
                    cosine: dot(&then.vector, &now.vector),
                    then,
                    now,
                };
                found.extend(moment.iter().filter(counts).map(pair));
            }
        }
        found
            .into_iter()
            .max_by(|a, b| a.cosine.total_cmp(&b.cosine))
    }
}

impl Embedded {
    fn new((part, text): (Part, &str), vector: Vec<f32>) -> Self {
        Self {
            part,
            text: excerpt(text, 200, 60),
            vector,
        }
    }
}

impl Nearest<'_> {
    fn is_like_by_sum(&self, prefix: &Prefix, judge: &mut Judge) -> Result<bool> {
        let [as_example] = judge.verdicts(prefix, [&self.then.text])?;
        Ok(as_example + 10.0 * self.cosine >= LEAST_SUM)
    }

    /// A note's subject is its condition with its text. Cosines count tenfold, to be in the logits' range.
    fn signs(
        &self,
        entry: &Entry,
        index: &Index,
        prefix: &Prefix,
        judge: &mut Judge,
    ) -> Result<Signs> {
        let (condition, subject) = (&entry.views[0], &entry.views[1]);
        let topic = format!("the same topic as: {}", self.then.text);
        let (text, subject_text) = (
            excerpt(&entry.note.content, 240, 0),
            &view_texts(&entry.note)[entry.place][1],
        );
        let [as_example, as_subject, as_text] =
            judge.verdicts(prefix, [&topic, subject_text, &text])?;
        let [example_as_text] = judge.verdicts(&self.lesson.prefix, [&text])?;

        let (condition_vector, subject_vector) = (index.vector(condition)?, index.vector(subject)?);
        let [then, now] =
            [self.then, self.now].map(|one| dot(&one.vector, subject_vector.as_ref()));
        let beyond_subject =
            (self.cosine - then * now) / ((1.0 - then * then) * (1.0 - now * now)).max(1e-6).sqrt();

        let (then_terms, now_terms) = (terms(&self.then.text), terms(&self.now.text));
        let is_only_in_text =
            |term: &&Term| subject.terms.contains(term) && !condition.terms.contains(term);
        let words_of_text = now_terms.difference(&then_terms).filter(is_only_in_text);
        let words_of_example = now_terms
            .intersection(&then_terms)
            .filter(|term| !subject.terms.contains(term));
        Ok([
            as_example,
            as_subject,
            as_text,
            example_as_text,
            10.0 * beyond_subject,
            10.0 * now,
            10.0 * dot(&self.now.vector, condition_vector.as_ref()),
            10.0 * dot(condition_vector.as_ref(), subject_vector.as_ref()),
            words_of_text.take(2).count() as f32,
            words_of_example.take(2).count() as f32,
        ])
    }
}
