//! Takes the bodies of heredocs out of a script before it is parsed.
//!
//! The grammar fails on two heredocs in a line or a `;` after one, ends a body at any line that
//! starts with its delimiter, and takes quadratic time over a long line. So here each `<<WORD`
//! becomes a plain redirection. Only the parser can tell whether it stood in quotes or in a
//! comment, and the script is lifted again without those that did.

use std::collections::{BTreeMap, HashMap};

use tree_sitter::Tree;

use super::Quoting;

/// These characters end a delimiter that has no quotes.
const WORD_ENDS: &str = " \t\r\n;&|<>()`";

pub struct Lifted {
    /// The script without the bodies and their closing lines.
    pub code: String,
    /// The heredocs, by where their operators start in the code.
    pub heredocs: BTreeMap<usize, Heredoc>,
}

pub struct Heredoc {
    /// Where the delimiter ends in the code.
    pub operator_end: usize,
    /// Where the operator starts in the script.
    position: usize,
    pub body: String,
    pub quoting: Quoting,
}

/// An operator and its delimiter, such as `<<-'EOF'`.
struct Opening {
    length: usize,
    delimiter: String,
    strips_tabs: bool,
    quoting: Quoting,
}

impl Lifted {
    /// The operators at the `ignored` positions of the script stay as they are.
    pub fn from(script: &str, ignored: &[usize]) -> Self {
        let mut lifted = Self {
            code: String::new(),
            heredocs: BTreeMap::new(),
        };
        if !script.contains("<<") {
            lifted.code = script.to_owned();
            return lifted;
        }

        let mut lines = Lines::of(script);
        while let Some((position, line)) = lines.take_with_continuations() {
            for (offset, _) in line.match_indices("<<") {
                if !ignored.contains(&(position + offset)) {
                    lifted.lift(line, offset, position, &mut lines);
                }
            }
            lifted.code += line;
        }
        lifted
    }

    /// Lifts the heredoc that opens at this offset of a line, which is not yet in the code.
    fn lift(&mut self, line: &str, offset: usize, line_position: usize, lines: &mut Lines) {
        if line[..offset].ends_with('<') {
            return;
        }
        let Some(opening) = Opening::at_start_of(&line[offset..]) else {
            return;
        };
        let Some(body) = lines.take_body(&opening) else {
            return;
        };

        let start = self.code.len() + offset;
        let heredoc = Heredoc {
            operator_end: start + opening.length,
            position: line_position + offset,
            body,
            quoting: opening.quoting,
        };
        self.heredocs.insert(start, heredoc);
    }

    /// Returns the positions in the script of the operators that proved to be no redirection.
    pub fn false_heredocs(&self, tree: &Tree) -> Vec<usize> {
        let is_redirection = |start: usize| {
            let node = tree.root_node().descendant_for_byte_range(start, start + 1);
            let parent = node.and_then(|node| node.parent());
            parent.is_some_and(|parent| parent.kind() == "file_redirect")
                && node.is_some_and(|node| node.kind() == "<")
        };
        self.heredocs
            .iter()
            .filter(|(start, _)| !is_redirection(**start))
            .map(|(_, heredoc)| heredoc.position)
            .collect()
    }
}

impl Opening {
    fn at_start_of(text: &str) -> Option<Self> {
        let after_operator = text.strip_prefix("<<")?;
        let after_dash = after_operator.strip_prefix('-');
        let rest = after_dash
            .unwrap_or(after_operator)
            .trim_start_matches([' ', '\t']);

        let word_length = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].find(quote)? + 2,
            _ => rest
                .find(|letter| WORD_ENDS.contains(letter))
                .unwrap_or(rest.len()),
        };
        let word = &rest[..word_length];
        let delimiter = word.replace(['"', '\'', '\\'], "");

        let quoting = if delimiter == word {
            Quoting::Bare
        } else {
            Quoting::Quoted
        };
        (!delimiter.is_empty()).then(|| Self {
            length: text.len() - rest.len() + word_length,
            delimiter,
            strips_tabs: after_dash.is_some(),
            quoting,
        })
    }
}

/// The lines of a script that are still to be taken.
struct Lines<'a> {
    script: &'a str,
    position: usize,
    /// For each line's bare text, where the last such line starts. This spares searching for a
    /// delimiter that never comes, as after each `1 << n`.
    last_starts: HashMap<&'a str, usize>,
}

impl<'a> Lines<'a> {
    fn of(script: &'a str) -> Self {
        let mut last_starts = HashMap::new();
        let mut start = 0;
        for line in script.split_inclusive('\n') {
            last_starts.insert(bare(line), start);
            start += line.len();
        }
        Self {
            script,
            position: 0,
            last_starts,
        }
    }

    fn take(&mut self) -> Option<&'a str> {
        let line = self.script[self.position..].split_inclusive('\n').next()?;
        self.position += line.len();
        Some(line)
    }

    /// Returns a line and its position, together with the lines that backslashes join to it.
    fn take_with_continuations(&mut self) -> Option<(usize, &'a str)> {
        let start = self.position;
        let mut line = self.take()?;
        while line.ends_with("\\\n") {
            line = self.take().unwrap_or_default();
        }
        Some((start, &self.script[start..self.position]))
    }

    /// Takes a body and its closing line, unless no line closes it.
    fn take_body(&mut self, opening: &Opening) -> Option<String> {
        let last_start = *self.last_starts.get(opening.delimiter.as_str())?;
        if last_start < self.position {
            return None;
        }

        let mut body = String::new();
        while self.position < last_start {
            let mut line = self.take()?;
            if opening.strips_tabs {
                line = line.trim_start_matches('\t');
            }
            if line.trim_end_matches(['\r', '\n']) == opening.delimiter {
                return Some(body);
            }
            body += line;
        }
        self.take();
        Some(body)
    }
}

fn bare(line: &str) -> &str {
    line.trim_start_matches('\t').trim_end_matches(['\r', '\n'])
}
