//! Follows a script as a shell would, and records its effects.
//!
//! Every branch counts as taken, and every command as successful. Text that is plainly known flows
//! through pipes, variables and files, so that `echo make | sh` runs `make`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::programs::arguments::Arguments;
use super::programs::wrappers::{self, Inner};
use super::programs::{files, name_of, writing};
use super::scope::Scope;
use super::syntax::{Parser, Part, Redirection, Statement, Token, Word, WriteMode, loose};
use super::{Command, Effects, NamedFile, Reach, Write};
use crate::path::joined;

/// Scripts, functions and wrappers run each other only so deep.
const MAX_NESTING: usize = 12;
/// Expansions, loops and calls may make so many bytes of text beyond a multiple of the script's.
const BASE_BUDGET: usize = 256 << 10;
const BUDGET_PER_BYTE: usize = 4;
/// These words can stand before a program in text that was not parsed.
const KEYWORDS: [&str; 9] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{",
];

pub fn effects(script: &str, cwd: &Path) -> Effects {
    let mut evaluator = Evaluator {
        parser: Parser::new(),
        effects: Effects::default(),
        functions: HashMap::new(),
        written_texts: HashMap::new(),
        budget: BASE_BUDGET + BUDGET_PER_BYTE * script.len(),
        nesting: 0,
        is_loose: false,
    };
    evaluator.run_script(script, &mut Scope::at(cwd.into()), None);
    evaluator.effects
}

pub struct Evaluator {
    parser: Parser,
    effects: Effects,
    functions: HashMap<String, Rc<Statement>>,
    /// What the script has written to each file, in case it goes on to run the file.
    written_texts: HashMap<PathBuf, String>,
    budget: usize,
    nesting: usize,
    /// Loose reading has looked into all quotes already, so a nested script is one command there.
    is_loose: bool,
}

/// A simple command's words, and where its redirections lead.
#[derive(Default)]
struct Invocation {
    assignments: Vec<String>,
    words: Vec<String>,
    input: Option<String>,
    output_file: Option<(PathBuf, WriteMode)>,
}

impl Evaluator {
    pub fn run_script(
        &mut self,
        script: &str,
        scope: &mut Scope,
        input: Option<String>,
    ) -> Option<String> {
        if self.is_loose {
            let words: Vec<String> = script.split_whitespace().map(str::to_owned).collect();
            return self.run_command(&words, scope, input);
        }
        if self.is_too_deep() {
            self.run_loosely(script, scope);
            return None;
        }

        let statement = self.parser.parse(script);
        self.run_nested(&statement, scope, input)
    }

    fn run_nested(
        &mut self,
        statement: &Statement,
        scope: &mut Scope,
        input: Option<String>,
    ) -> Option<String> {
        self.nesting += 1;
        let output = self.run(statement, scope, input);
        self.nesting -= 1;
        output
    }

    /// Takes the statement's standard input and returns its standard output, where they are known.
    pub fn run(
        &mut self,
        statement: &Statement,
        scope: &mut Scope,
        mut input: Option<String>,
    ) -> Option<String> {
        match statement {
            Statement::Simple(tokens) => {
                let invocation = self.invocation(tokens, scope);
                self.run_simple(invocation, scope, input)
            }
            Statement::Sequence(statements) => {
                let mut output = None;
                for statement in statements {
                    append(&mut output, self.run(statement, scope, input.take()));
                }
                output
            }
            Statement::Pipeline(statements) => {
                for statement in statements {
                    input = self.run(statement, &mut scope.clone(), input);
                }
                input
            }
            Statement::Subshell(statement) => self.run(statement, &mut scope.clone(), input),
            Statement::Redirected(statement, tokens) => {
                let invocation = self.invocation(tokens, scope);
                let output = self.run(statement, scope, invocation.input.or(input));
                self.redirect(output, invocation.output_file)
            }
            Statement::For {
                variable,
                values,
                body,
            } => self.run_loop(variable, values, body, scope),
            // A function counts as called, since a later call of the tool may do so.
            Statement::Function { name, body } => {
                self.run(body, &mut scope.clone(), None);
                self.functions.insert(name.clone(), body.clone());
                None
            }
            Statement::Unparsed(text) => {
                self.run_loosely(text, scope);
                None
            }
        }
    }

    fn run_loop(
        &mut self,
        variable: &str,
        words: &[Word],
        body: &Statement,
        scope: &mut Scope,
    ) -> Option<String> {
        let mut values: Vec<String> = words
            .iter()
            .flat_map(|word| self.fields(word, scope))
            .collect();
        if values.is_empty() {
            values.push(format!("${variable}"));
        }

        let mut output = None;
        for value in values {
            scope.set(variable, &value);
            append(&mut output, self.run(body, scope, None));
            if !self.has_budget() {
                break;
            }
        }
        output
    }

    /// Nothing tells how long a `cd` lasts in such text, so each command is tried in both folders.
    fn run_loosely(&mut self, text: &str, scope: &Scope) {
        let was_loose = std::mem::replace(&mut self.is_loose, true);
        let mut moving = scope.clone();
        for tokens in loose::commands(text) {
            let statement = Statement::Simple(tokens);
            if moving.folder != scope.folder {
                self.run(&statement, &mut scope.clone(), None);
            }
            self.run(&statement, &mut moving, None);
        }
        self.is_loose = was_loose;
    }

    /// Expands the words, and records the files of the redirections.
    fn invocation(&mut self, tokens: &[Token], scope: &Scope) -> Invocation {
        self.spend(1);
        let mut invocation = Invocation::default();
        let mut pending = None;
        for token in tokens {
            match (token, pending.take()) {
                (Token::Redirection(redirection), _) => pending = Some(*redirection),
                (Token::Heredoc(body), _) => invocation.input = Some(self.text(body, scope)),
                (Token::Word(word), Some(redirection)) => {
                    let target = self.text(word, scope);
                    self.add_redirection(&mut invocation, redirection, target, scope);
                }
                (Token::Word(word), None) if invocation.words.is_empty() && is_assignment(word) => {
                    invocation.assignments.push(self.text(word, scope));
                }
                (Token::Word(word), None) => {
                    invocation.words.extend(self.fields(word, scope));
                    if matches!(&invocation.words[..], [word] if KEYWORDS.contains(&word.as_str()))
                    {
                        invocation.words.clear();
                    }
                }
            }
        }
        invocation
    }

    fn add_redirection(
        &mut self,
        invocation: &mut Invocation,
        redirection: Redirection,
        target: String,
        scope: &Scope,
    ) {
        let path = joined(&target, &scope.folder);
        match redirection {
            Redirection::HereString => {
                invocation.input = Some(target + "\n");
                return;
            }
            Redirection::Duplicate if target.parse::<u32>().is_ok() => return,
            Redirection::Input => invocation.input = self.written_text(&path),
            Redirection::Output(mode) => invocation.output_file = Some((path.clone(), mode)),
            Redirection::Duplicate | Redirection::OtherOutput => {}
        }
        self.effects.files.push(NamedFile {
            path,
            reach: Reach::Itself,
        });
    }

    fn run_simple(
        &mut self,
        invocation: Invocation,
        scope: &mut Scope,
        input: Option<String>,
    ) -> Option<String> {
        let assignments = &invocation.assignments;
        let words = &invocation.words;
        if words.is_empty() {
            scope.assign(assignments);
        }
        // A trigger may name a variable with the command, as `HUSKY=0 git commit` does.
        if !assignments.is_empty() && words.first().is_some_and(|first| name_of(first) != "oncue") {
            self.record(&[&assignments[..], words].concat(), &scope.folder);
        }

        let output = self.run_command(words, scope, invocation.input.or(input));
        self.redirect(output, invocation.output_file)
    }

    fn run_command(
        &mut self,
        words: &[String],
        scope: &mut Scope,
        input: Option<String>,
    ) -> Option<String> {
        let is_at_limit = self.is_loose && self.is_too_deep();
        let words = if is_at_limit {
            wrappers::unwrapped(words)
        } else {
            words
        };
        let (first, rest) = words.split_first()?;
        let program = name_of(first);
        if program == "oncue" {
            return None;
        }

        let arguments = Arguments::of(words);
        let folder = files::folder_of(&arguments, &scope.folder);
        self.record(words, &folder);

        if let Some(body) = self.functions.get(first).cloned() {
            return self.call(&body, rest, scope, input);
        }
        if first.contains('/') {
            self.run_file(first, scope);
        }
        scope.apply_builtin(&program, rest);

        self.effects
            .files
            .extend(files::touched_by(&arguments, &folder));
        for write in writing::writes_of(&arguments, input.as_deref(), &folder) {
            self.add_write(write);
        }

        let inner_commands = wrappers::run_by(&arguments, input.as_deref());
        if inner_commands.is_empty() || is_at_limit {
            return writing::output_of(&arguments, input, &folder);
        }
        if self.is_too_deep() {
            self.run_loosely(&words.join(" "), scope);
            return None;
        }
        self.run_inner(inner_commands, folder, scope, input)
    }

    fn run_inner(
        &mut self,
        commands: Vec<Inner>,
        folder: Rc<Path>,
        scope: &mut Scope,
        mut input: Option<String>,
    ) -> Option<String> {
        let mut output = None;
        self.nesting += 1;
        for (number, inner) in commands.into_iter().enumerate() {
            // A wrapper's further readings could multiply from one level to the next.
            if number > 0 && !self.has_budget() {
                break;
            }
            let mut child = scope.clone();
            child.folder = folder.clone();
            let printed = match inner {
                Inner::Command(words) => self.run_command(&words, &mut child, input.take()),
                Inner::Builtin(words) => self.run_command(&words, scope, input.take()),
                Inner::Evaluated(script) => self.run_script(&script, scope, input.take()),
                Inner::Script { text, arguments } => {
                    child.arguments = Some(arguments.into());
                    self.run_script(&text, &mut child, input.take())
                }
                Inner::Input => {
                    let script = input.take().unwrap_or_default();
                    self.run_script(&script, &mut child, None)
                }
                Inner::File(name) => self.run_file(&name, &child),
                Inner::Statements(text) => {
                    if !self.is_loose {
                        self.run_loosely(&text, &child);
                    }
                    None
                }
            };
            append(&mut output, printed);
        }
        self.nesting -= 1;
        output
    }

    fn call(
        &mut self,
        body: &Statement,
        arguments: &[String],
        scope: &mut Scope,
        input: Option<String>,
    ) -> Option<String> {
        if !self.has_budget() || self.is_too_deep() {
            return None;
        }
        let callers_arguments = scope.arguments.replace(arguments.into());
        let output = self.run_nested(body, scope, input);
        scope.arguments = callers_arguments;
        output
    }

    /// Runs a file, if the script itself has written it.
    fn run_file(&mut self, name: &str, scope: &Scope) -> Option<String> {
        if self.is_loose {
            return None;
        }
        let script = self.written_text(&joined(name, &scope.folder))?;
        self.run_script(&script, &mut scope.clone(), None)
    }

    fn written_text(&mut self, path: &Path) -> Option<String> {
        let text = self
            .written_texts
            .get(path)
            .filter(|_| self.has_budget())?
            .clone();
        self.spend(text.len());
        Some(text)
    }

    /// Sends the output to the file, or else returns it.
    fn redirect(
        &mut self,
        output: Option<String>,
        file: Option<(PathBuf, WriteMode)>,
    ) -> Option<String> {
        let Some((path, mode)) = file else {
            return output;
        };
        self.add_write(Write {
            path,
            text: output?,
            replaced: mode.into(),
        });
        None
    }

    fn add_write(&mut self, write: Write) {
        if write.path.starts_with("/dev") || (!self.has_budget() && write.text.len() > BASE_BUDGET)
        {
            return;
        }
        self.spend(write.text.len());
        *self.written_texts.entry(write.path.clone()).or_default() += &write.text;
        self.effects.writes.push(write);
    }

    fn record(&mut self, words: &[String], folder: &Rc<Path>) {
        self.spend(words.iter().map(String::len).sum());
        self.effects.commands.push(Command {
            words: words.to_vec(),
            folder: folder.clone(),
        });
    }

    fn is_too_deep(&self) -> bool {
        self.nesting >= MAX_NESTING
    }

    /// Without budget, each statement is still followed once, but nothing is expanded or repeated.
    pub fn has_budget(&self) -> bool {
        self.budget > 0
    }

    pub fn spend(&mut self, bytes: usize) {
        self.budget = self.budget.saturating_sub(bytes);
    }
}

fn append(output: &mut Option<String>, more: Option<String>) {
    if let Some(more) = more {
        *output.get_or_insert_default() += &more;
    }
}

/// The parser gives the name and the `=` of an assignment as parts of their own.
fn is_assignment(word: &Word) -> bool {
    let mut start = String::new();
    for part in word.iter().take(2) {
        if let Part::Text(text, _) = part {
            start += text;
        }
    }
    wrappers::is_assignment(&start)
}
