//! Splits a note into statements. Two notes conflict in one statement each, and the rest of a list
//! or a long text would only drown that.

use std::fmt;

use oncue_base::subject::own_subject;
use oncue_base::text::{excerpt, squeeze};
use oncue_notes::note::Note;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const MOST_STATEMENTS: usize = 32;
/// A paragraph of more characters is split into sentences, and a longer sentence is cut.
const LONGEST_STATEMENT: usize = 200;
const LONGEST_SUBJECT: usize = 60;
const LONGEST_LABEL: usize = 120;
/// Fewer words say nothing, unless they are the whole note.
const FEWEST_WORDS: usize = 3;
/// A line that ends in a colon needs this many words to be more than a label.
const FEWEST_WORDS_IN_LEAD_IN: usize = 6;
/// An import joins a note's headings with this.
const HEADING_SEPARATOR: &str = " > ";

/// A list item, a short paragraph or a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// This is the heading or the line that leads into it, or else the note's condition.
    pub subject: Option<String>,
    pub text: String,
    /// Whether the note has nothing else, not even a block of code.
    pub is_whole_note: bool,
}

/// Returns the note's statements. Code blocks, headings and addresses make none.
pub fn statements(note: &Note) -> Vec<Statement> {
    let has_short_condition = (1..=LONGEST_SUBJECT).contains(&note.when.len());
    let is_written = !note.metadata.derived;
    let mut reader = Reader {
        subject: (is_written && has_short_condition).then(|| squeeze(&note.when)),
        expects_headings: note.metadata.derived,
        ..Reader::default()
    };
    for event in Parser::new_ext(&note.content, Options::ENABLE_TABLES) {
        reader.read(event);
    }

    let mut statements = reader.statements;
    if let [only] = statements.as_mut_slice() {
        only.is_whole_note = !reader.has_code;
    } else {
        statements.retain(|statement| word_count(&statement.text) >= FEWEST_WORDS);
    }
    statements.truncate(MOST_STATEMENTS);
    statements
}

#[derive(Default)]
struct Reader {
    statements: Vec<Statement>,
    subject: Option<String>,
    /// These are the subjects to return to, one for each list that is open.
    outer_subjects: Vec<Option<String>>,
    /// The last block ended in a colon, and is the subject of a list that follows it.
    lead_in: Option<String>,
    /// An imported note starts with the headings that it stood under.
    expects_headings: bool,
    is_in_code: bool,
    has_code: bool,
    block: String,
}

impl Reader {
    fn read(&mut self, event: Event) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) if !self.is_in_code => {
                self.block += &text;
            }
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::TableCell) => {
                self.block.push(' ');
            }
            Event::Start(Tag::CodeBlock(_)) => {
                self.end_block();
                self.is_in_code = true;
                self.has_code = true;
            }
            Event::End(TagEnd::CodeBlock) => self.is_in_code = false,
            Event::Start(Tag::List(_)) => {
                self.end_block();
                self.outer_subjects.push(self.subject.clone());
                self.subject = self.lead_in.take().or(self.subject.take());
            }
            Event::End(TagEnd::List(_)) => self.subject = self.outer_subjects.pop().flatten(),
            Event::End(TagEnd::Heading(_)) => {
                let heading = std::mem::take(&mut self.block);
                self.subject = subject_of(&heading).or(self.subject.take());
            }
            Event::End(TagEnd::TableHead) => self.block.clear(),
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow) => self.end_block(),
            _ => {}
        }
    }

    fn end_block(&mut self) {
        let block = without_addresses(&std::mem::take(&mut self.block));
        if block.is_empty() {
            return;
        }
        self.lead_in = None;

        let mut text = block.as_str();
        if std::mem::take(&mut self.expects_headings)
            && let Some((headings, rest)) = split_label(text)
        {
            self.subject = headings
                .rsplit(HEADING_SEPARATOR)
                .next()
                .and_then(subject_of);
            text = rest;
        }
        // A label such as "Learnings" says nothing of what follows it.
        while let Some((label, rest)) = split_label(text)
            && own_subject(label).is_none()
        {
            text = rest;
        }

        if let Some(lead_in) = text.strip_suffix(':') {
            text = lead_in;
            if word_count(lead_in) < FEWEST_WORDS_IN_LEAD_IN {
                self.lead_in = Some(lead_in.to_owned());
                return;
            }
        }
        for sentence in sentences(text) {
            self.statements.push(Statement {
                subject: self.subject.clone(),
                text: excerpt(sentence, LONGEST_STATEMENT, 0),
                is_whole_note: false,
            });
        }
    }
}

impl Statement {
    /// Returns one statement that stands for all of the note.
    pub fn whole(note: &Note) -> Self {
        Self {
            subject: None,
            text: excerpt(&note.content, LONGEST_STATEMENT, 0),
            is_whole_note: true,
        }
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Some(subject) => write!(out, "{subject}: {}", self.text),
            None => out.write_str(&self.text),
        }
    }
}

fn subject_of(heading: &str) -> Option<String> {
    Some(excerpt(&own_subject(heading)?, LONGEST_SUBJECT, 0))
}

/// Splits "Label: text" at its colon. The text may be empty.
fn split_label(text: &str) -> Option<(&str, &str)> {
    let (label, rest) = text
        .split_once(": ")
        .or_else(|| Some((text.strip_suffix(':')?, "")))?;
    (label.len() <= LONGEST_LABEL).then_some((label, rest))
}

/// A short paragraph stays whole, since its sentences lean on each other.
fn sentences(paragraph: &str) -> Vec<&str> {
    if paragraph.is_empty() {
        Vec::new()
    } else if paragraph.chars().count() <= LONGEST_STATEMENT {
        vec![paragraph]
    } else {
        paragraph.split_inclusive(". ").collect()
    }
}

fn without_addresses(text: &str) -> String {
    let words = text.split_whitespace().filter(|word| !word.contains("://"));
    words.collect::<Vec<_>>().join(" ")
}

fn word_count(text: &str) -> usize {
    text.split_whitespace().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(note: &Note, expected: &[&str]) {
        let shown: Vec<String> = statements(note).iter().map(Statement::to_string).collect();
        assert_eq!(shown, expected);
    }

    fn written(content: &str) -> Note {
        Note {
            content: content.into(),
            when: "firing".into(),
            ..Note::default()
        }
    }

    fn imported(content: &str) -> Note {
        let mut note = written(content);
        note.metadata.derived = true;
        note
    }

    #[test]
    fn a_written_note_is_about_its_condition() {
        check(
            &written("Heat **slowly**.\nIt cracks."),
            &["firing: Heat slowly. It cracks."],
        );
    }

    #[test]
    fn each_item_stands_under_its_nearest_heading() {
        check(
            &imported("Studio > Kiln rules:\n- Heat it slowly\n- Keep `door` shut"),
            &["Kiln: Heat it slowly", "Kiln: Keep door shut"],
        );
    }

    #[test]
    fn a_heading_that_names_no_subject_is_dropped() {
        check(
            &imported("Important: Recent learnings: Heat it slowly"),
            &["Heat it slowly"],
        );
    }

    #[test]
    fn a_lead_in_is_the_subject_of_its_own_list_only() {
        check(
            &imported("Kiln:\n- Never:\n  - open it hot\n- Wear thick gloves"),
            &["Never: open it hot", "Kiln: Wear thick gloves"],
        );
    }

    #[test]
    fn code_and_addresses_say_nothing() {
        check(
            &imported("Kiln:\n```\nheat --to 900 now\n```\n- https://example.com/kiln"),
            &[],
        );
    }

    #[test]
    fn a_statement_is_the_whole_note_only_if_nothing_else_is_there() {
        for (content, expected) in [
            ("Kiln: Heat it slowly", true),
            ("Kiln:\n- Heat it slowly\n- Gloves", false),
            ("Kiln: Heat it slowly\n```\nheat 900\n```", false),
        ] {
            let first = statements(&imported(content)).remove(0);
            assert_eq!(first.is_whole_note, expected, "{content}");
        }
    }

    #[test]
    fn a_long_paragraph_is_split_into_sentences() {
        let note = written(&"The glaze runs when it is too thick. ".repeat(6));
        assert_eq!(statements(&note).len(), 6);
    }
}
