//! Finds the pairs of statements that may be worth a judge's time.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use oncue_inference::{Embedder, direction};
use oncue_notes::eligibility::{Audience, Eligibility, Exclusion};
use oncue_notes::note::Note;

use super::scope::{share_a_file, share_a_project};
use super::statements::{Statement, statements};
use crate::Router;
use crate::vectors::dot;
use crate::views::vector_key;

/// A note's statements are compared with those of this many notes.
const NEIGHBOURS: usize = 8;
/// A statement's vector has this much of its subject's, beside all of its text's.
const SUBJECT_WEIGHT: f32 = 0.3;
/// The cache of vectors is emptied when it grows past this.
const MOST_CACHED_TEXTS: usize = 8192;
/// A statement this near to one of another note is taken to be in that note too.
const COVERING_COSINE: f32 = 0.6;

/// The nearest two statements of a note and of another.
pub struct Pair {
    pub other: Arc<Note>,
    pub own: Statement,
    pub theirs: Statement,
    pub cosine: f32,
    /// Whether one note would say little that the other does not, if the two statements agree.
    pub may_be_duplicate: bool,
}

/// The vectors of the subjects and texts that were compared lately.
#[derive(Default)]
pub struct TextVectors(HashMap<u64, Vec<f32>>);

struct Embedded {
    statement: Statement,
    vector: Vec<f32>,
}

impl Router {
    /// Pairs the note with each near note that it can meet, and puts the nearest pair first.
    pub fn pairs(&mut self, note: &Note, clones: &[PathBuf]) -> Result<Vec<Pair>> {
        let own = self.embed_statements(note)?;
        let mut pairs = Vec::new();
        for other in self.comparable_neighbours(note, clones, &own)? {
            if other.key() == note.key() {
                pairs.push(Pair::of_same_text(other));
            } else {
                let theirs = self.embed_statements(&other)?;
                pairs.extend(Pair::nearest(&own, &theirs, other));
            }
        }
        pairs.sort_by(|a, b| b.cosine.total_cmp(&a.cosine));
        Ok(pairs)
    }

    /// Pairs two given notes. Returns None if either makes no statement.
    pub fn pair(&mut self, note: &Note, other: Note) -> Result<Option<Pair>> {
        let own = self.embed_statements(note)?;
        let theirs = self.embed_statements(&other)?;
        Ok(Pair::nearest(&own, &theirs, Arc::new(other)))
    }

    fn comparable_neighbours(
        &self,
        note: &Note,
        clones: &[PathBuf],
        own: &[Embedded],
    ) -> Result<Vec<Arc<Note>>> {
        let vectors: Vec<&[f32]> = own.iter().map(|own| own.vector.as_slice()).collect();
        let is_wanted = |other: &Note| {
            other.id != note.id
                && !note.metadata.replaces.contains(&other.id)
                && share_a_project(note, clones, other)
        };
        let neighbours = self.neighbours(note, &vectors, is_wanted)?;

        // These checks cost too much to make at each step of the search.
        let audience = Audience::anywhere();
        let can_meet = |other: &Arc<Note>| {
            let eligibility = audience.eligibility(other, self.index.corrections());
            is_comparable(&eligibility) && share_a_file(note, other)
        };
        let comparable = neighbours.into_iter().filter(can_meet);
        Ok(comparable.take(NEIGHBOURS).collect())
    }

    fn embed_statements(&mut self, note: &Note) -> Result<Vec<Embedded>> {
        self.conflict_cache.vectors.embed(&self.embedder, note)
    }
}

/// A note can conflict with another if it is in force, or waits only for a confirmation.
pub fn is_comparable(eligibility: &Eligibility) -> bool {
    matches!(
        eligibility,
        Eligibility::InForce | Eligibility::NotInForce(Exclusion::Unconfirmed)
    )
}

impl Pair {
    fn nearest(own: &[Embedded], theirs: &[Embedded], other: Arc<Note>) -> Option<Self> {
        let all = own.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
        let with_cosines = all.map(|(a, b)| (a, b, dot(&a.vector, &b.vector)));
        let (a, b, cosine) = with_cosines.max_by(|(.., x), (.., y)| x.total_cmp(y))?;

        Some(Self {
            other,
            own: a.statement.clone(),
            theirs: b.statement.clone(),
            cosine,
            may_be_duplicate: is_mostly_in(own, theirs) || is_mostly_in(theirs, own),
        })
    }

    fn of_same_text(other: Arc<Note>) -> Self {
        let whole = Statement::whole(&other);
        Self {
            other,
            own: whole.clone(),
            theirs: whole,
            cosine: 1.0,
            may_be_duplicate: true,
        }
    }
}

/// Two lists that share one item are no duplicates. Of a single statement, the judge decides.
fn is_mostly_in(part: &[Embedded], whole: &[Embedded]) -> bool {
    let is_covered = |own: &&Embedded| {
        let mut cosines = whole.iter().map(|other| dot(&own.vector, &other.vector));
        cosines.any(|cosine| cosine >= COVERING_COSINE)
    };
    part.len() == 1 || 2 * part.iter().filter(is_covered).count() > part.len()
}

impl TextVectors {
    fn embed(&mut self, embedder: &Embedder, note: &Note) -> Result<Vec<Embedded>> {
        if self.0.len() > MOST_CACHED_TEXTS {
            self.0.clear();
        }
        let statements = statements(note);

        let mut missing = Vec::new();
        for statement in &statements {
            missing.push(statement.text.as_str());
            missing.extend(statement.subject.as_deref());
        }
        missing.sort_unstable();
        missing.dedup();
        missing.retain(|text| !self.0.contains_key(&vector_key(text)));
        let vectors = embedder.embed(&missing)?;
        self.0
            .extend(missing.into_iter().map(vector_key).zip(vectors));

        let with_vector = |statement: Statement| Embedded {
            vector: self.vector_of(&statement),
            statement,
        };
        Ok(statements.into_iter().map(with_vector).collect())
    }

    fn vector_of(&self, statement: &Statement) -> Vec<f32> {
        let mut vector = self.0[&vector_key(&statement.text)].clone();
        // A text that the embedder cannot read has a vector of zeros, and is near to no other.
        let is_readable = vector.iter().any(|&value| value != 0.0);
        if let Some(subject) = statement.subject.as_ref().filter(|_| is_readable) {
            for (value, added) in vector.iter_mut().zip(&self.0[&vector_key(subject)]) {
                *value += SUBJECT_WEIGHT * added;
            }
        }
        direction(std::iter::once(vector.as_slice()))
    }
}
