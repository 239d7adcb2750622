//! Whether one note contradicts or repeats another.
//!
//! Few notes in a store do, so most of the work is to leave pairs out. A note is split into
//! statements, the embedder pairs them with those of near notes that can apply to the same work,
//! and the judges read only the nearest pairs.

mod pairing;
mod scope;
mod shortlist;
mod statements;
mod verdict;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use oncue_notes::note::Note;
use serde::{Deserialize, Serialize};

use crate::Router;
use pairing::TextVectors;
use shortlist::shortlist_length;
use statements::Statement;
use verdict::{Judges, Question};

pub use pairing::{Pair, is_comparable};
pub use verdict::{read_pair, version};

/// The cache of verdicts is emptied when it grows past this.
const MOST_CACHED_VERDICTS: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub relation: Relation,
    /// This is the note that was asked about.
    pub own: Side,
    pub other: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    Contradiction,
    Duplicate,
}

/// One of the two notes in a conflict.
#[derive(Clone, Serialize, Deserialize)]
pub struct Side {
    pub note: Note,
    pub quote: Quote,
}

/// The statement in which a note conflicts with another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub text: String,
    /// Whether the note says anything else, which would be lost with it.
    pub note_says_more: bool,
}

/// What one comparison leaves for the next. Most pairs come up once for each of their notes.
#[derive(Default)]
pub(crate) struct Cache {
    vectors: TextVectors,
    verdicts: HashMap<Question, Option<Relation>>,
    had_large_judge: bool,
}

impl Router {
    /// Returns the note's conflicts with its nearest neighbours. `clones` has the projects of the
    /// clones of the note's repository, whose notes it meets too.
    pub fn conflicts(&mut self, note: &Note, clones: &[PathBuf]) -> Result<Vec<Conflict>> {
        let pairs = self.pairs(note, clones)?;
        let cosines: Vec<f32> = pairs.iter().map(|pair| pair.cosine).collect();
        let shortlisted = shortlist_length(&cosines, self.indexed());

        let mut conflicts = Vec::new();
        for (rank, pair) in pairs.into_iter().enumerate() {
            let relation = if pair.other.key() == note.key() {
                Some(Relation::Duplicate)
            } else if rank < shortlisted {
                self.relation(Question::new(note, &pair))?
            } else {
                None
            };
            let Some(relation) = relation else {
                continue;
            };

            conflicts.push(Conflict {
                relation,
                own: Side::new(note, pair.own),
                other: Side::new(&pair.other, pair.theirs),
            });
        }
        Ok(conflicts)
    }

    fn relation(&mut self, question: Question) -> Result<Option<Relation>> {
        let Some(small) = &self.judge else {
            return Ok(None);
        };
        let judges = Judges {
            small,
            large: self.large_judge.as_ref(),
        };

        let cache = &mut self.conflict_cache;
        let has_other_judges = cache.had_large_judge != judges.large.is_some();
        if has_other_judges || cache.verdicts.len() > MOST_CACHED_VERDICTS {
            cache.verdicts.clear();
            cache.had_large_judge = judges.large.is_some();
        }
        if let Some(verdict) = cache.verdicts.get(&question) {
            return Ok(*verdict);
        }

        let verdict = judges.decide(&question)?;
        cache.verdicts.insert(question, verdict);
        Ok(verdict)
    }
}

impl Side {
    fn new(note: &Note, statement: Statement) -> Self {
        Self {
            note: note.clone(),
            quote: Quote {
                text: statement.text,
                note_says_more: !statement.is_whole_note,
            },
        }
    }
}
