//! Views: the texts under which one condition of a note is embedded and searched.

use oncue_base::text::{excerpt, fingerprint};
use oncue_base::words::{Term, terms};
use oncue_notes::note::{Note, condition_line};

const MOST_CLAUSES: usize = 8;
/// How many characters of the condition, and of the text, the view of both has.
const WITH_TEXT_SIZE: usize = 240;
/// A longer condition with full stops is a description, whose clauses are its sentences.
const LONGEST_LIST: usize = 160;

/// One condition's views: as texts, or once indexed as [`View`]s.
pub struct Views<T> {
    pub condition: T,
    /// The condition together with the note's text.
    pub with_text: T,
    /// Empty unless the condition has several clauses.
    pub clauses: Vec<T>,
}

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
    }

    pub fn condition_and_clauses(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.condition).chain(&self.clauses)
    }
}

impl Views<String> {
    /// The views of each of the note's conditions.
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
        conditions.iter().map(views).collect()
    }

    fn new(when: &str, text: &str) -> Self {
        let condition = condition_line(when);
        let with_text = format!(
            "{}: {}",
            excerpt(&condition, WITH_TEXT_SIZE, 0),
            excerpt(text, WITH_TEXT_SIZE, 0)
        );
        let mut clauses: Vec<String> = clauses(&condition).into_iter().map(str::to_owned).collect();
        clauses.truncate(if clauses.len() > 1 { MOST_CLAUSES } else { 0 });
        Self {
            condition,
            with_text,
            clauses,
        }
    }

    pub fn indexed(&self) -> Views<View> {
        Views {
            condition: View::of(&self.condition),
            with_text: View::of(&self.with_text),
            clauses: self.clauses.iter().map(|clause| View::of(clause)).collect(),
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

/// The items of a list, or the sentences of a description, up to the first exception.
pub fn clauses(condition: &str) -> Vec<&str> {
    const EXCEPTIONS: [&str; 6] = [
        "do not ", "don't ", "not ", "unless ", "except ", "but not ",
    ];
    let is_exception = |clause: &str| {
        EXCEPTIONS
            .iter()
            .any(|start| clause.to_lowercase().starts_with(start))
    };
    let pieces: Vec<&str> = if condition.len() > LONGEST_LIST && condition.contains(". ") {
        condition.split(". ").collect()
    } else {
        condition
            .split([',', ';'])
            .flat_map(|piece| piece.split(" or "))
            .collect()
    };
    pieces
        .into_iter()
        .map(str::trim)
        .take_while(|clause| !is_exception(clause))
        .filter(|clause| clause.len() > 1)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::clauses;

    #[test]
    fn clauses_end_at_an_exception() {
        let found = clauses("auth, tokens, or editing config.ts, unless in tests");
        assert_eq!(found, ["auth", "tokens", "editing config.ts"]);
    }
}
