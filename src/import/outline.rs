//! Cuts Markdown into sections, and those into the smallest pieces that stand alone.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

/// A piece that starts so goes on from the one before.
const SEQUELS: [&str; 16] = [
    "why",
    "how to apply",
    "action item",
    "example",
    "e.g",
    "impact",
    "fix:",
    "lesson",
    "this ",
    "these ",
    "it ",
    "that ",
    "otherwise",
    "then ",
    "if yes",
    "now:",
];

pub struct Section {
    /// From the outermost in.
    pub headings: Vec<String>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone)]
pub struct Piece {
    pub text: String,
    /// Counted from 1, in the text that was given.
    pub line: usize,
    pub is_item: bool,
}

pub fn sections(text: &str) -> Vec<Section> {
    let mut outline = Outline {
        text,
        sections: vec![Section {
            headings: Vec::new(),
            pieces: Vec::new(),
        }],
        levels: Vec::new(),
        counted: (0, 1),
    };
    let (mut depth, mut is_splitting_list) = (0, false);
    for (event, span) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match (&event, depth) {
            (Event::Start(Tag::Heading { level, .. }), 0) => {
                outline.begin_section(*level as usize, span)
            }
            // Steps keep their order, and a list that was introduced keeps its introduction.
            (Event::Start(Tag::List(first_number)), 0) => {
                is_splitting_list = first_number.is_none() && !outline.is_introduced();
                if !is_splitting_list {
                    outline.add(span, false, outline.is_introduced());
                }
            }
            (Event::Start(Tag::Item), 1) if is_splitting_list => outline.add(span, true, false),
            (Event::Start(Tag::CodeBlock(_)), 0) => outline.add(span, false, true),
            (Event::Start(Tag::HtmlBlock), 0)
                if text[span.clone()].trim_start().starts_with("<!--") => {}
            (Event::Start(_), 0) => outline.add(span, false, outline.is_introduced()),
            _ => {}
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    outline
        .sections
        .retain(|section| !section.pieces.is_empty());
    outline.sections
}

struct Outline<'a> {
    text: &'a str,
    sections: Vec<Section>,
    /// The level of each of the last section's headings.
    levels: Vec<usize>,
    /// An offset, and its line.
    counted: (usize, usize),
}

impl Outline<'_> {
    fn last(&self) -> &Section {
        self.sections.last().expect("there is always one")
    }

    fn begin_section(&mut self, level: usize, span: Range<usize>) {
        self.levels.retain(|&outer| outer < level);
        let mut headings = self.last().headings[..self.levels.len()].to_vec();
        let title = self.text[span].lines().next().unwrap_or_default();
        headings.push(
            title
                .trim_matches(['#', ' '])
                .replace(['\\', '*'], "")
                .trim_end_matches(':')
                .to_owned(),
        );
        self.levels.push(level);
        self.sections.push(Section {
            headings,
            pieces: Vec::new(),
        });
    }

    fn is_introduced(&self) -> bool {
        self.last()
            .pieces
            .last()
            .is_some_and(|piece| piece.text.trim_end_matches('*').ends_with(':'))
    }

    fn add(&mut self, span: Range<usize>, is_item: bool, joins: bool) {
        let start = span.start.max(self.counted.0);
        self.counted = (
            start,
            self.counted.1 + self.text[self.counted.0..start].matches('\n').count(),
        );
        let (text, line) = (self.text[span].trim(), self.counted.1);
        let opening = oncue_base::text::head(text, 24)
            .trim_start_matches(['-', '*', '+', ' '])
            .to_lowercase();
        let pieces = &mut self
            .sections
            .last_mut()
            .expect("there is always one")
            .pieces;
        match pieces
            .last_mut()
            .filter(|_| joins || SEQUELS.iter().any(|start| opening.starts_with(start)))
        {
            Some(last) => last
                .text
                .extend([if is_item { "\n" } else { "\n\n" }, text]),
            None => pieces.push(Piece {
                text: text.to_owned(),
                line,
                is_item,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_piece_keeps_its_code_list_and_sequel() {
        let text = "# A\n<!-- no -->\n## B\nRun:\n```sh\n# no heading\n```\n- one\n  - inner\n- Why: so\n- two\n\n# C\n1. x\n2. y\n";
        let sections = super::sections(text);
        let pieces: Vec<_> = sections
            .iter()
            .flat_map(|section| &section.pieces)
            .map(|piece| (piece.line, piece.text.as_str()))
            .collect();
        assert_eq!(
            pieces,
            [
                (4, "Run:\n\n```sh\n# no heading\n```"),
                (8, "- one\n  - inner\n- Why: so"),
                (11, "- two"),
                (14, "1. x\n2. y")
            ]
        );
        assert_eq!(
            sections
                .iter()
                .map(|section| section.headings.join("/"))
                .collect::<Vec<_>>(),
            ["A/B", "C"]
        );
    }
}
