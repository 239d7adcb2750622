//! Cuts Markdown into sections, and each section into the smallest blocks that stand alone.

use std::ops::Range;

use oncue_base::text::head;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

/// A paragraph or item that starts with one of these continues the block before it.
const CONTINUATIONS: [&str; 16] = [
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
/// A continuation must stand within this many bytes of the start.
const OPENING_BYTES: usize = 24;

/// The text from one heading to the next.
#[derive(Default)]
pub struct Section {
    /// The headings above it, from the outermost in.
    pub headings: Vec<String>,
    pub blocks: Vec<Block>,
}

/// A paragraph, list or list item, with whatever belongs to it, such as its code.
pub struct Block {
    pub text: String,
    /// The line on which it starts, counted from 1.
    pub line: usize,
    pub last_line: usize,
    pub kind: BlockKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BlockKind {
    ListItem,
    Code,
    Prose,
}

impl BlockKind {
    /// Returns what stands between a block of this kind and the text before it.
    pub fn separator(self) -> &'static str {
        match self {
            Self::ListItem => "\n",
            Self::Code | Self::Prose => "\n\n",
        }
    }
}

/// Returns the sections that have any text.
pub fn sections(text: &str) -> Vec<Section> {
    let mut outline = Outline::new(text);
    let mut depth = 0;

    for (event, span) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                outline.start_element(&tag, depth, span);
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }

    outline.end_section();
    outline.finished
}

struct Outline<'a> {
    text: &'a str,
    finished: Vec<Section>,
    current: Section,
    /// This holds the level of each of the current section's headings.
    levels: Vec<HeadingLevel>,
    /// Each item of the latest list becomes a block of its own.
    is_splitting_list: bool,
    /// Lines have been counted up to this offset, which is on `line`.
    counted_to: usize,
    line: usize,
}

impl<'a> Outline<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            finished: Vec::new(),
            current: Section::default(),
            levels: Vec::new(),
            is_splitting_list: false,
            counted_to: 0,
            line: 1,
        }
    }

    fn start_element(&mut self, tag: &Tag, depth: usize, span: Range<usize>) {
        if depth == 1 && *tag == Tag::Item && self.is_splitting_list {
            self.add(span, BlockKind::ListItem);
            return;
        }
        if depth > 0 {
            return;
        }

        match tag {
            Tag::Heading { level, .. } => self.start_section(*level, span),
            Tag::List(first_number) => {
                // Numbered steps stay together, and a list stays with the text that introduces it.
                self.is_splitting_list = first_number.is_none() && !self.ends_with_colon();
                if !self.is_splitting_list {
                    self.add(span, BlockKind::Prose);
                }
            }
            Tag::CodeBlock(_) => self.add(span, BlockKind::Code),
            Tag::HtmlBlock if self.text[span.clone()].trim_start().starts_with("<!--") => {}
            _ => self.add(span, BlockKind::Prose),
        }
    }

    fn start_section(&mut self, level: HeadingLevel, span: Range<usize>) {
        self.levels.retain(|&outer| outer < level);
        let mut headings = self.current.headings[..self.levels.len()].to_vec();
        self.levels.push(level);

        let line = self.text[span].lines().next().unwrap_or_default();
        let title = line.trim_matches(['#', ' ']).replace(['\\', '*'], "");
        headings.push(title.trim_end_matches(':').to_owned());

        self.end_section();
        self.current.headings = headings;
    }

    fn end_section(&mut self) {
        let section = std::mem::take(&mut self.current);
        if !section.blocks.is_empty() {
            self.finished.push(section);
        }
    }

    /// Adds an element to the last block if it belongs there, and otherwise as a new block.
    fn add(&mut self, span: Range<usize>, kind: BlockKind) {
        self.count_lines_to(span.start);
        let text = self.text[span].trim();
        let last_line = self.line + text.matches('\n').count();

        let belongs_to_last = match kind {
            BlockKind::Code => true,
            BlockKind::Prose => self.ends_with_colon() || is_continuation(text),
            BlockKind::ListItem => is_continuation(text),
        };
        if belongs_to_last && let Some(last) = self.current.blocks.last_mut() {
            last.text += kind.separator();
            last.text += text;
            last.last_line = last_line;
            return;
        }

        self.current.blocks.push(Block {
            text: text.to_owned(),
            line: self.line,
            last_line,
            kind,
        });
    }

    fn count_lines_to(&mut self, offset: usize) {
        if offset > self.counted_to {
            self.line += self.text[self.counted_to..offset].matches('\n').count();
            self.counted_to = offset;
        }
    }

    /// Returns true if the last block introduces what follows it.
    fn ends_with_colon(&self) -> bool {
        let last = self.current.blocks.last();
        last.is_some_and(|block| block.text.trim_end_matches('*').ends_with(':'))
    }
}

fn is_continuation(text: &str) -> bool {
    let opening = head(text, OPENING_BYTES)
        .trim_start_matches(['-', '*', '+', ' '])
        .to_lowercase();
    CONTINUATIONS.iter().any(|start| opening.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::sections;

    const TEXT: &str = "# A\n<!-- no -->\n## B\nRun:\n```sh\n# no heading\n```\n\
        - one\n  - inner\n- Why: so\n- two\n\n# C\n1. x\n2. y\n";

    #[test]
    fn a_block_keeps_its_code_inner_list_and_continuation() {
        let sections = sections(TEXT);
        let blocks: Vec<_> = sections
            .iter()
            .flat_map(|section| &section.blocks)
            .map(|block| (block.line, block.text.as_str()))
            .collect();

        let expected = [
            (4, "Run:\n\n```sh\n# no heading\n```"),
            (8, "- one\n  - inner\n- Why: so"),
            (11, "- two"),
            (14, "1. x\n2. y"),
        ];
        assert_eq!(blocks, expected);
    }

    #[test]
    fn a_section_knows_the_headings_above_it() {
        let headings: Vec<_> = sections(TEXT)
            .iter()
            .map(|section| section.headings.join("/"))
            .collect();
        assert_eq!(headings, ["A/B", "C"]);
    }
}
