//! Parses a shell script into the few kinds of statement that matter to triggers.
//!
//! `tree-sitter-bash` does the parsing. It needs no recursion and can be stopped, so no script can
//! overflow the stack or use more than its share of work. What it cannot parse is read `loose`ly.

mod heredocs;
pub mod loose;
mod tree;
mod words;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use tree_sitter::{ParseOptions, ParseState, Tree};

use heredocs::Lifted;

/// The parser reads so many bytes at a time, and each read is one unit of work.
const CHUNK_BYTES: usize = 128;
/// The parser reports after each hundred of its steps, which count as so many units.
const WORK_PER_REPORT: usize = 20;
/// One call's scripts share this much work, which is enough for some 5,000 words.
const MOST_WORK: usize = 8000;
/// A script is parsed again if it had a `<<` in quotes or in a comment, but only so often.
const MOST_ROUNDS: usize = 4;
/// No word of the grammar has this letter, so it can stand for any that the parser must not see.
const FILLER: u8 = b'_';

pub enum Statement {
    Simple(Vec<Token>),
    /// The branches of a condition count as a sequence, since any of them may run.
    Sequence(Vec<Statement>),
    Pipeline(Vec<Statement>),
    Subshell(Box<Statement>),
    /// A compound statement, and the redirections after it.
    Redirected(Box<Statement>, Vec<Token>),
    For {
        variable: String,
        values: Vec<Word>,
        body: Box<Statement>,
    },
    Function {
        name: String,
        body: Rc<Statement>,
    },
    /// This text did not parse.
    Unparsed(String),
}

pub enum Token {
    Word(Word),
    /// The next word is the redirection's target.
    Redirection(Redirection),
    /// The body of a heredoc.
    Heredoc(Word),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirection {
    Input,
    HereString,
    Output(WriteMode),
    /// A stream other than the standard output goes to a file.
    OtherOutput,
    /// The target is a descriptor, as in `2>&1`, unless it is no number.
    Duplicate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    Replace,
    Append,
}

pub type Word = Vec<Part>;

pub enum Part {
    Text(String, Quoting),
    /// The default is what stands after the operator in `${NAME:-default}` and its like.
    Variable {
        name: String,
        default: Word,
        quoting: Quoting,
    },
    Substitution(Statement, Quoting),
    /// A script that is parsed only when it is run, as that between backticks is.
    Script(String, Quoting),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Bare,
    Quoted,
}

pub struct Parser {
    parser: tree_sitter::Parser,
    work_done: Cell<usize>,
}

impl Parser {
    pub fn new() -> Self {
        let mut parser = tree_sitter::Parser::new();
        parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .expect("the grammar fits the library's version");
        Self {
            parser,
            work_done: Cell::new(0),
        }
    }

    pub fn parse(&mut self, script: &str) -> Statement {
        let mut false_heredocs = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let lifted = Lifted::from(script, &false_heredocs);
            let Some(tree) = self.tree_of(&mask(&lifted)) else {
                break;
            };

            let found = lifted.false_heredocs(&tree);
            if found.is_empty() {
                return tree::read(&tree, &lifted);
            }
            false_heredocs.extend(found);
        }
        Statement::Unparsed(script.to_owned())
    }

    /// Returns None if the code has an error, or if the work runs out.
    fn tree_of(&mut self, code: &[u8]) -> Option<Tree> {
        let work_done = &self.work_done;
        let has_work_left = |units: usize| {
            work_done.set(work_done.get() + units);
            work_done.get() <= MOST_WORK
        };
        let mut read = |offset: usize, _| match code.get(offset..) {
            Some(rest) if has_work_left(1) => &rest[..rest.len().min(CHUNK_BYTES)],
            _ => &[],
        };
        let mut report = |state: &ParseState| {
            if has_work_left(WORK_PER_REPORT) && !state.has_error() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };

        self.parser.reset();
        let options = ParseOptions::new().progress_callback(&mut report);
        let tree = self
            .parser
            .parse_with_options(&mut read, None, Some(options))?;
        (has_work_left(0) && !tree.root_node().has_error()).then_some(tree)
    }
}

/// Returns the code as the parser is to see it, with each byte in its place. The words are later
/// read from the code itself, so the mask need only keep their bounds.
///
/// The grammar's scanner reads out of bounds at some characters outside ASCII, takes a backslash at
/// a line's start for a continuation, and knows neither `<>` nor `<<<` in every place.
fn mask(lifted: &Lifted) -> Vec<u8> {
    let mut masked = lifted.code.as_bytes().to_vec();
    for (&start, heredoc) in &lifted.heredocs {
        masked[start + 1..heredoc.operator_end].fill(FILLER);
    }

    let mut may_be_comment = false;
    let mut index = 0;
    while index < masked.len() {
        let follows_space = index == 0 || masked[index - 1].is_ascii_whitespace();
        match masked[index] {
            b'#' => may_be_comment |= follows_space,
            b'\n' => may_be_comment = false,
            _ => {}
        }

        let replacement: &[u8] = match masked[index..] {
            // A backslash does not continue a comment.
            [b'\\', b'\n', ..] if may_be_comment => b"\\",
            [b'\\', b'\n', next, ..] if follows_space || next.is_ascii_whitespace() => b"  ",
            [b'\\', b'\n' | b'\\' | b' ' | b'a'..=b'z' | b'A'..=b'Z', ..] => &[FILLER; 2],
            [b'<', b'<', b'<', ..] => b"<  ",
            [b'<', b'>', ..] => b"> ",
            // Only at a word's start does `#` begin a comment, and `@` is never special there.
            [b'#' | b'@', ..] if !follows_space && masked[index - 1].is_ascii_alphanumeric() => {
                b"%"
            }
            [0 | 0x80.., ..] => &[FILLER],
            _ => {
                index += 1;
                continue;
            }
        };
        masked[index..index + replacement.len()].copy_from_slice(replacement);
        index += replacement.len();
    }
    masked.push(b'\n');
    masked
}

impl Redirection {
    /// Reads the operator that the text starts with. The descriptor is the number before it.
    fn at_start_of(text: &str, descriptor: &str) -> Self {
        let operator = text.trim_start_matches('&');
        if operator.starts_with("<<<") {
            Self::HereString
        } else if operator.starts_with(">&") || operator.starts_with("<&") {
            Self::Duplicate
        } else if operator.starts_with('<') {
            Self::Input
        } else if !matches!(descriptor, "" | "1") {
            Self::OtherOutput
        } else if operator.starts_with(">>") {
            Self::Output(WriteMode::Append)
        } else {
            Self::Output(WriteMode::Replace)
        }
    }
}
