//! Views: the texts under which one condition of a note is embedded and searched.

use oncue_base::text::{excerpt, fingerprint};
use oncue_base::words::{Term, terms};
use oncue_notes::clauses::{clauses, has_exception};
use oncue_notes::note::{Note, condition_line};
use serde::{Deserialize, Serialize};

const MOST_CLAUSES: usize = 16;
/// How many characters of the condition, and of the text, the view of both has.
const WITH_TEXT_SIZE: usize = 240;

/// One condition's views: as texts, or once indexed as [`View`]s.
#[derive(Serialize, Deserialize)]
pub struct Views<T> {
    pub condition: T,
    /// The condition together with the note's text.
    pub with_text: T,
    /// Empty unless the condition has several clauses.
    pub clauses: Vec<T>,
    pub cues: Vec<T>,
    /// Whether the condition has an "unless" or the like.
    pub has_exception: bool,
}

#[derive(Serialize, Deserialize)]
pub struct View {
    /// The key of the view's vector.
    pub key: u64,
    pub terms: Vec<Term>,
}

impl View {
    pub fn of(text: &str) -> Self {
        Self {
            key: vector_key(text),
            terms: terms(text).into_iter().collect(),
        }
    }
}

/// Notes that share a text share its vector.
pub fn vector_key(text: &str) -> u64 {
    fingerprint(&[text])
}

impl<T> Views<T> {
    pub fn all(&self) -> impl Iterator<Item = &T> {
        [&self.condition, &self.with_text]
            .into_iter()
            .chain(&self.clauses)
            .chain(&self.cues)
    }

    pub fn condition_and_clauses(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.condition).chain(&self.clauses)
    }
}

impl Views<View> {
    /// The distinct terms under which BM25 finds the condition.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms: Vec<Term> = self
            .cues
            .iter()
            .chain([&self.with_text])
            .flat_map(|view| &view.terms)
            .copied()
            .collect();
        terms.sort_unstable();
        terms.dedup();
        terms
    }
}

impl Views<String> {
    /// The views of each of the note's conditions, and then of its taught cues. The first has the
    /// note's other cues.
    pub fn of_note(note: &Note) -> Vec<Self> {
        let conditions = note.conditions();
        let views = |when: &&str| {
            let text = if conditions.len() > 1 {
                line_about(when, &note.content)
            } else {
                &note.content
            };
            // A note that has only triggers is never routed, but a search must find it.
            if when.is_empty() {
                Self::new(&note.firing_rule(), text)
            } else {
                Self::new(when, text)
            }
        };
        let mut views: Vec<Self> = conditions.iter().map(views).collect();
        views[0].cues.clone_from(&note.cues);
        for cue in &note.taught_cues {
            views.push(Self {
                clauses: Vec::new(),
                ..Self::new(cue, &note.content)
            });
        }
        views
    }

    fn new(when: &str, text: &str) -> Self {
        let condition = condition_line(when);
        let with_text = format!(
            "{}: {}",
            excerpt(&condition, WITH_TEXT_SIZE, 0),
            excerpt(text, WITH_TEXT_SIZE, 0)
        );
        let mut clauses: Vec<String> = clauses(when).into_iter().map(condition_line).collect();
        clauses.truncate(if clauses.len() > 1 { MOST_CLAUSES } else { 0 });
        Self {
            condition,
            with_text,
            clauses,
            cues: Vec::new(),
            has_exception: has_exception(when),
        }
    }

    pub fn indexed(&self) -> Views<View> {
        let indexed = |texts: &[String]| texts.iter().map(|text| View::of(text)).collect();
        Views {
            condition: View::of(&self.condition),
            with_text: View::of(&self.with_text),
            clauses: indexed(&self.clauses),
            cues: indexed(&self.cues),
            has_exception: self.has_exception,
        }
    }
}

/// The line of an imported note that one of its conditions was derived from.
fn line_about<'a>(condition: &str, text: &'a str) -> &'a str {
    let wanted = terms(condition);
    let line = text
        .lines()
        .take(200)
        .max_by_key(|line| terms(line).intersection(&wanted).count());
    line.map_or(text, |line| line.trim_start_matches(['-', '*', ' ']))
}
